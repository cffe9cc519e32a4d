// How each budget was spent in its current period.

import { get, refusalOf } from './api.js';
import { axis, frame, place, slope } from './charts.js';
import { h } from './dom.js';
import { amount, count, span, utcDay } from './format.js';
import { badge } from './looks.js';
import { empty, panel, quoted } from './parts.js';
import { quotaName } from './quotas.js';
import { byStep, stepMs, unitHours } from './totals.js';

const maxCharts = 12;
const nearlySpent = 0.8;

const share = ({ budget }) => budget.spent / budget.unit_hours;

/** Returns the quotas whose budgets are most spent, each with the usage of its period, and how many others there are. */
export async function loadBudgets(quotas, signal) {
  const all = quotas.filter((use) => use.budget).sort((a, b) => share(b) - share(a));
  async function withUsage(use) {
    const step = use.budget.per === 'month' ? 'day' : 'hour';
    const query = { tenant: use.tenant, workspace: use.workspace, by: 'pool', since: use.budget.since, step };
    return { ...use, usage: { ...await get('v1/usage', query, signal).catch(refusalOf), step } };
  }
  return { charted: await Promise.all(all.slice(0, maxCharts).map(withUsage)), others: Math.max(0, all.length - maxCharts) };
}

export function budgetsPanel({ charted, others }, now) {
  return panel('budgets', 'Budgets', charted.length > 0 && 'unit-hours spent in the current period',
    charted.length === 0 ? empty('No quota that you may see has a budget.') : h('div.charts.fixed', charted.map((use) => budgetChart(use, now))),
    others > 0 && empty(`${count(others)} more have spent a smaller share. The quotas on the Pools page show them.`));
}

function budgetChart(use, now) {
  const { unit_hours: limit, spent, per, since, turns_at: turnsAt } = use.budget;
  const period = { from: Date.parse(since), to: Date.parse(turnsAt) };
  const top = Math.max(limit, spent);
  const [tone, warning] = standing(share(use));
  const [{ y: limitY }] = place([{ at: period.from, value: limit }], period, top);
  const labels = per === 'day' ? axis('00:00 UTC', '24:00') : axis(utcDay(period.from), utcDay(period.to - 1));
  return h('div.budget',
    frame({ title: quoted(quotaName(use)), summary: `${amount(spent)} of ${amount(limit)} a ${per}`, tone, top, format: amount, labels },
      [slope(place(spending(use, now), period, top)), h('path.limit', { d: `M0 ${limitY}H100` })]),
    h('p.badges', warning, h('span.muted', `Starts afresh in ${span(period.to - now)}.`)));
}

function standing(spentShare) {
  const spent = `${Math.floor(100 * spentShare)}% spent`;
  if (spentShare >= 1) return ['bad', badge('failed', 'spent: nothing new starts')];
  return spentShare >= nearlySpent ? ['warn', badge('lapsed', spent)] : ['good', badge('held', spent)];
}

/** Returns what had been spent by the end of each step that is over, and by now. */
function spending({ usage, pools, budget }, now) {
  const points = [];
  let value = 0;
  for (const { start, rows } of usage.refusal ? [] : byStep(usage)) {
    value += unitHours(rows.filter((row) => !pools || pools.includes(row.pool)));
    if (start + stepMs[usage.step] < now) points.push({ at: start + stepMs[usage.step], value });
  }
  return [...points, { at: now, value: budget.spent }];
}
