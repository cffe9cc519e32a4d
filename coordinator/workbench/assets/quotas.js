// How much of each quota is in use. A quota spans all pools, unless it names some.

import { h } from './dom.js';
import { amount, count, duration } from './format.js';
import { empty, meter, panel, quoted, table } from './parts.js';
import { unconfined, visitor } from './visitor.js';

const maxRows = 200;

/** Names a quota. One that counts within each tenant by itself, as that of a key does, is told apart from one that names the tenant. */
export function quotaName({ tenant, workspace, pools, class: workClass, provider, runtime, key, entry }) {
  const namesTenant = !entry || entry.tenant;
  const parts = [
    namesTenant ? [tenant, workspace].filter(Boolean).join(' / ') : workspace && `workspace ${workspace}`,
    pools && `pools [${pools.join(', ')}]`, workClass && `class ${workClass}`,
    provider && `provider ${provider}`, runtime && `runtime ${runtime}`, key && `key ${key}`,
  ].filter(Boolean).join(', ');
  return (parts || 'whole platform') + (tenant && !namesTenant ? ` of ${tenant}` : '');
}

const pressure = (use) => (use.active_limit === undefined ? -1 : use.active / Math.max(1, use.active_limit));

const limitLine = (text, usedUp) => h('small', { class: usedUp && 'used-up warn' }, usedUp && '▲ ', text);

function otherLimits({ active, guaranteed, rate, budget }) {
  return [
    guaranteed > 0 && limitLine(`${count(guaranteed)} guaranteed${active > guaranteed ? `, borrows ${count(active - guaranteed)}` : ''}`),
    rate && limitLine(`rate: ${count(rate.granted)} of ${count(rate.units)} in ${duration(rate.per)}`, rate.granted >= rate.units),
    budget && limitLine(`budget: ${amount(budget.spent)} of ${amount(budget.unit_hours)} unit-hours a ${budget.per}`, budget.spent >= budget.unit_hours),
  ];
}

export function quotasPanel({ quotas }) {
  const many = quotas.length > maxRows;
  const rows = many ? quotas.toSorted((a, b) => pressure(b) - pressure(a)).slice(0, maxRows) : quotas;
  const hidden = !unconfined() && !visitor().tenant;
  return panel('quotas', 'Quotas', many ? `The ${maxRows} fullest of ${count(quotas.length)} listed` : 'across all pools',
    rows.length === 0 ? empty(hidden ? 'Quotas span pools that your token does not reach.' : 'No quota is in use.') : table('Quotas', [
      ['Of', (use) => [quoted(quotaName(use)), otherLimits(use)], 'text'],
      ['Active units', (use) => meter(use.active, use.active_limit)],
      ['Queued', (use) => count(use.queued) + (use.queued_limit === undefined ? '' : ` / ${count(use.queued_limit)}`), 'number'],
    ], rows));
}
