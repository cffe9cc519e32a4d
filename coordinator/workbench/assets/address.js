// The address, which names a page and what is chosen on it, and the place to which Back returns.

/** Reads an address such as #/pools/ci?rows=100. */
export function address() {
  const [, kind = '', name = '', query = ''] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  return { kind, name: decoded(name), params: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

export const params = () => address().params;

/** Adds a query to a path, without the values that are empty. */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** Changes some parameters, without adding a step to the browser's history. */
export function setParams(changes) {
  history.replaceState(history.state, '', withQuery(location.hash.split('?')[0] || '#/', { ...params(), ...changes }));
}

export const poolHref = (name) => `#/pools/${encodeURIComponent(name)}`;
export const leaseHref = (id) => `#/leases/${encodeURIComponent(id)}`;
export const jobsHref = (query) => withQuery('#/jobs', query);
export const usageHref = (query) => withQuery('#/usage', query);
export const runbookHref = (section) => `#/runbook/${section}`;

// The browser would restore a position before the page has its data, and would forget those of the tables.
history.scrollRestoration = 'manual';

const places = new Map();
const tables = () => [...document.querySelectorAll('.scroll[aria-label]')];
let step = currentStep();
let arriving = true;

/** Returns a name for the current step of the browser's history. */
function currentStep() {
  if (!history.state) history.replaceState({ step: Math.random() }, '');
  return history.state.step;
}

/** Notes how far the page that is being left was scrolled. */
export function keepPlace() {
  if (!arriving) places.set(step, { top: scrollY, tables: new Map(tables().map((table) => [table.ariaLabel, table.scrollTop])) });
  step = currentStep();
  arriving = true;
}

/** Scrolls a page that has just been drawn for the first time: to where the visitor left it, or else to its target or its top. */
export function restorePlace() {
  if (!arriving) return;
  arriving = false;
  const place = places.get(step);
  for (const table of tables()) table.scrollTop = place?.tables.get(table.ariaLabel) ?? 0;
  scrollTo(0, place?.top ?? 0);
  if (!place) document.querySelector('.target')?.scrollIntoView();
}
