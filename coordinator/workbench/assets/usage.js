// Who used how much, and how the budgets stand.

import { params } from './address.js';
import { get, refusalOf } from './api.js';
import { budgetsPanel, loadBudgets } from './budgets.js';
import { h } from './dom.js';
import { amount, count, moment, plural, span } from './format.js';
import { bar, choice, command, empty, heading, panel, problem, quoted, table, toggle } from './parts.js';
import { leasesChart, startOf, stepMs, sum, unitHours, unitHoursChart, waitingChart } from './totals.js';
import { visitor } from './visitor.js';

const maxSeries = 5;
const maxRows = 200;
const maxQuotas = 2000;

const last = (length, step) => (now) => ({ since: startOf(step, now) - (length - 1) * stepMs[step], step });
const monthStart = (now, monthsLater) => Date.UTC(new Date(now).getUTCFullYear(), new Date(now).getUTCMonth() + monthsLater);

const periods = [
  { name: 'day', label: '24 hours', range: last(24, 'hour') },
  { name: 'week', label: '7 days', range: last(7, 'day') },
  { name: '', label: 'This month', range: (now) => ({ since: monthStart(now, 0), step: 'day' }) },
  { name: 'last-month', label: 'Last month', range: (now) => ({ since: monthStart(now, -1), until: monthStart(now, 0), step: 'day' }) },
  { name: 'year', label: '365 days', range: last(365, 'day') },
];

const splits = [
  { name: 'tenant', label: 'Tenant', by: 'tenant', nameOf: (row) => row.tenant },
  { name: 'workspace', label: 'Workspace', by: 'tenant,workspace', nameOf: (row) => `${row.tenant} / ${row.workspace}` },
  { name: 'pool', label: 'Pool', by: 'pool', nameOf: (row) => row.pool },
  { name: 'provisioner', label: 'Provisioner', by: 'provisioner', nameOf: (row) => row.provisioner ?? '(none)' },
];

const offeredSplits = () => (visitor().tenant ? splits.slice(1) : splits);

function chosen() {
  const { period, by, pool } = params();
  return { period: periods.find(({ name }) => name === period) ?? periods[2], split: offeredSplits().find(({ name }) => name === by) ?? offeredSplits()[0], pool };
}

export function usagePage(app) {
  function tools(pools) {
    const { period, split, pool } = chosen();
    const select = (name, options, value) => choice({ id: name, onchange: ({ target }) => app.ask({ [name]: target.value }) }, options, value);
    return h('div.tools',
      h('div.chips', { id: 'period' }, periods.map((each) => toggle(each === period, () => app.ask({ period: each.name }), each.label))),
      h('div.inline',
        h('label', 'By', select('by', offeredSplits().map(({ name, label }) => [name, label]), split.name)),
        h('label', 'Pool', select('pool', [['', 'All'], ...pools.map(({ name }) => [name, name])], pool))));
  }

  function view({ data }) {
    return [
      heading('Usage', 'A unit-hour is one unit held for one hour. Days and months are those of UTC.'),
      tools(data.pools),
      data.totals.refusal ? panel('usage', 'No totals', '', problem(data.totals.refusal)) : usagePanels(data),
      budgetsPanel(data.budgets, Date.parse(data.at)),
    ];
  }

  return { title: 'Usage', section: 'Usage', reloadEvery: 30_000, load, view };
}

async function load(signal) {
  const { period, split, pool } = chosen();
  const { pools, quotas, at } = await get('v1/snapshot', { state: 'ended', limit: maxQuotas }, signal);
  const { since, until, step } = period.range(Date.parse(at));
  const query = { by: split.by, pool, since: new Date(since).toJSON(), until: until && new Date(until).toJSON() };
  // The totals are asked for by themselves, since the rows of all steps may be more than the server gives.
  const [totals, steps, budgets] = await Promise.all([
    get('v1/usage', query, signal).catch(refusalOf), get('v1/usage', { ...query, step }, signal).catch(refusalOf), loadBudgets(quotas, signal),
  ]);
  return { pools, at, query, split, totals, steps: { ...steps, step }, budgets };
}

function usagePanels({ query, split, totals, steps }) {
  if (totals.rows.length === 0) return panel('usage', 'Nothing was used', '', empty(`No lease was held, waited or was refused between ${moment(totals.since)} and ${moment(totals.until)}.`));
  const rows = totals.rows.toSorted((a, b) => b.unit_seconds - a.unit_seconds);
  const leaders = rows.slice(0, maxSeries).map(split.nameOf);
  const series = leaders.map((name, i) => ({ name, tone: `series-${i}`, has: (row) => split.nameOf(row) === name }));
  if (rows.length > maxSeries) series.push({ name: `${count(rows.length - maxSeries)} more`, tone: 'plain', has: (row) => !leaders.includes(split.nameOf(row)) });
  return [
    figures(rows),
    panel('usage', 'Over time', h('span.legend', series.map(({ name, tone }) => h('span', h('span.swatch', { class: tone }), quoted(name)))),
      steps.refusal ? problem(steps.refusal) : [h('div.tall', unitHoursChart(steps, series)), h('div.charts', leasesChart(steps), waitingChart(steps))]),
    panel('shares', `By ${split.name}`, rows.length > maxRows && `The ${maxRows} largest of ${count(rows.length)}`,
      sharesTable(rows, split, (row) => series.find(({ has }) => has(row)).tone),
      h('details', h('summary', 'For a spreadsheet'), command('leasehold usage', ...Object.entries(query).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : [])), '-o csv'))),
  ];
}

function figures(rows) {
  const figure = (value, label) => h('p.panel.figure', h('strong', value), label);
  return h('div.figures', { id: 'figures' },
    figure(amount(unitHours(rows)), 'unit-hours'),
    figure(count(sum(rows, 'leases')), 'leases admitted'),
    figure(count(sum(rows, 'failed')), 'failed'),
    figure(span(1000 * sum(rows, 'waited_seconds')), `waited, and ${plural(sum(rows, 'refused'), 'ask')} refused`));
}

function sharesTable(rows, split, toneOf) {
  const whole = sum(rows, 'unit_seconds');
  return table('Usage', [
    [split.label, (row) => quoted(split.nameOf(row)), 'text'],
    ['Share', (row) => h('span.meter', h('span', `${whole ? Math.round((100 * row.unit_seconds) / whole) : 0}%`), bar(row.unit_seconds, whole, toneOf(row))), 'share'],
    ['Unit-hours', (row) => amount(unitHours([row])), 'number'],
    ['Leases', (row) => count(row.leases), 'number'],
    ['Failed', (row) => count(row.failed), 'number'],
    ['Refused', (row) => count(row.refused), 'number'],
    ['Waited', (row) => span(1000 * row.waited_seconds), 'number'],
  ], rows.slice(0, maxRows), split.nameOf);
}
