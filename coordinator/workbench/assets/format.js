// Numbers, times and names as people read them.

export const count = (n) => n.toLocaleString('en');

/** Formats a measure, with fewer decimals the larger it is. */
export const amount = (n) => n.toLocaleString('en', n < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: n < 100 ? 1 : 0 });

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** Turns a stable word such as pool_full into "pool full". */
export const words = (name) => name.replaceAll('_', ' ');

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Formats milliseconds in the two largest units, such as "3m 20s", which never break across lines. */
export function span(ms) {
  const s = Math.max(0, Math.floor(ms / 1000));
  const pair = (big, bigUnit, small, smallUnit) => `${Math.floor(big)}${bigUnit}${small >= 1 ? `\u00a0${Math.floor(small)}${smallUnit}` : ''}`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return pair(s / 60, 'm', s % 60, 's');
  if (s < 86400) return pair(s / 3600, 'h', (s % 3600) / 60, 'm');
  return pair(s / 86400, 'd', (s % 86400) / 3600, 'h');
}

/** Like span, but keeps the fractions of a short time. */
export const fineSpan = (ms) => (ms < 1000 ? `${Math.round(ms)}ms` : ms < 10_000 ? `${(ms / 1000).toFixed(1)}s` : span(ms));

export const age = (time, now) => span(now - Date.parse(time));

const timeOfDay = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const dayAndTime = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'long' });
const day = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short' });
const dayInUTC = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short', timeZone: 'UTC' });
const dayAndHour = new Intl.DateTimeFormat('en-GB', { weekday: 'short', hour: '2-digit', minute: '2-digit' });

export const utcDay = (time) => dayInUTC.format(time);

/** The local day of the week, and time. */
export const hourOf = (time) => dayAndHour.format(time);

/** The local time of day, with the day too unless it is today. */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return today ? timeOfDay.format(date) : `${day.format(date)} ${timeOfDay.format(date)}`;
}

/** The date, the local time and its zone. */
export const moment = (time) => dayAndTime.format(new Date(time));

const unitMs = { h: 3_600_000, m: 60_000, s: 1000, ms: 1, µs: 1e-3, ns: 1e-6 };

/** Reads a duration of the API, such as "1m30.5s", as milliseconds. */
export function parseDuration(text = '') {
  return [...text.matchAll(/([\d.]+)(ms|µs|ns|h|m|s)/g)].reduce((sum, [, n, unit]) => sum + n * unitMs[unit], 0);
}

/** Drops the empty units of such a duration, so that "5m0s" reads "5m". */
export const duration = (text) => text.replace(/(?<=[hm])0[ms]/g, '');

export const percent = (part, whole) => `${(100 * Math.min(1, Math.max(0, whole ? part / whole : 0))).toFixed(2)}%`;

/** Names a tenant and a workspace, or nothing for those that local mode fills in. */
export function scope({ tenant, workspace }) {
  return [tenant !== 'local' && tenant, workspace !== 'local-workspace' && workspace].filter(Boolean).join('/');
}

export const looksLikeLeaseID = (text) => /^[\w.-]+-[a-z0-9]{16}$/.test(text);
