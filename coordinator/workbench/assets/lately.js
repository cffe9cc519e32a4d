// A pool's charts. Those of the last minutes come from its events, and those of a day or a month from the usage totals.

import { params, usageHref } from './address.js';
import { get, refusalOf } from './api.js';
import { frame, peak, pins, place, steps, timeAxis } from './charts.js';
import { h } from './dom.js';
import { count, fineSpan } from './format.js';
import { empty, panel, problem, toggle } from './parts.js';
import { leasesChart, startOf, stepMs, unitHoursChart, waitingChart } from './totals.js';

const ranges = [
  { name: 'minutes', label: '5 min', ms: 300_000 },
  { name: '', label: '1 hour', ms: stepMs.hour },
  { name: 'day', label: '1 day', step: 'hour', steps: 24 },
  { name: 'month', label: '30 days', step: 'day', steps: 30 },
];
const reloadTotalsAfter = 30_000;

const chosenRange = () => ranges.find(({ name }) => name === params().range) ?? ranges[1];

/** How far back the charts and the timeline that come from events reach. */
export const recentSpan = () => chosenRange().ms ?? stepMs.hour;

/** Returns the totals for the chosen range, or null if it needs none. They change slowly, so `previous` may do. */
export async function loadTotals(pool, now, previous, signal) {
  const { step, steps: length } = chosenRange();
  if (!step) return null;
  if (previous?.step === step && now - previous.loadedAt < reloadTotalsAfter) return previous;
  const since = new Date(startOf(step, now) - (length - 1) * stepMs[step]).toJSON();
  return { ...await get('v1/usage', { pool, by: 'pool', step, since }, signal).catch(refusalOf), step, loadedAt: now };
}

export function latelyPanel(app, data, past) {
  const range = chosenRange();
  return panel('charts', 'Lately', h('div.chips', ranges.map((each) => toggle(each === range, () => app.ask({ range: each.name }), each.label))),
    range.step ? totalCharts(data, range) : eventCharts(data, past));
}

function totalCharts({ totals, pool }, range) {
  if (totals?.step !== range.step) return empty('Loading…');
  if (totals.refusal) return problem(totals.refusal);
  return [
    h('div.charts', unitHoursChart(totals), leasesChart(totals), waitingChart(totals)),
    h('p.hint', range.step === 'day' && 'Days are those of UTC. ', h('a', { href: usageHref({ pool: pool.name }) }, 'Who used this pool')),
  ];
}

function eventCharts({ pool, tenant }, past) {
  const waits = past.waits.map((wait) => wait.value).sort((a, b) => a - b);
  const median = waits[Math.floor((waits.length - 1) / 2)];
  const level = (points) => `now ${count(points.at(-1).value)} · peak ${count(peak(points))}`;
  const chart = (points, draw, look) => frame({ format: count, labels: timeAxis(past.from), ...look }, draw(place(points, past, look.top)));
  return h('div.charts',
    chart(past.held, steps, { title: tenant ? 'Your slots in use' : 'Slots in use', summary: level(past.held), tone: 'good', top: Math.max(1, pool.slots, peak(past.held)) }),
    chart(past.queued, steps, { title: tenant ? 'Your waiters' : 'Queue depth', summary: level(past.queued), tone: 'wait', top: Math.max(1, peak(past.queued)) }),
    chart(past.waits, pins, {
      title: 'Waiting time', summary: waits.length ? `median ${fineSpan(median)} · longest ${fineSpan(waits.at(-1))}` : 'nobody was admitted',
      tone: 'wait', top: Math.max(1000, peak(past.waits)), format: fineSpan,
    }));
}
