// The front of a pool's queue. Only what is on show is fetched, however long the queue is.

import { params } from './address.js';
import { h } from './dom.js';
import { age, count, scope, words } from './format.js';
import { badge } from './looks.js';
import { choice, empty, joined, leaseLink, panel, table } from './parts.js';

const firstRows = 50;
const maxRows = 800;

/** The snapshot that has the waiters to show. */
export function queueQuery() {
  const { rows, tenant = '' } = params();
  return { state: 'queued', limit: Math.min(maxRows, Math.max(firstRows, parseInt(rows, 10) || 0)), tenant };
}

export function queuePanel(app, { pool, quotas, waiting, tenant: ownTenant }, now) {
  const { leases } = waiting;
  const { limit, tenant } = queueQuery();
  const total = waiting.pools[0]?.queued ?? 0;
  const tenants = [...new Set([...quotas.filter((use) => use.queued > 0).map((use) => use.tenant), tenant])].filter(Boolean);
  const shared = !ownTenant && (tenants.length > 1 || tenant !== '');
  const onchange = ({ target }) => app.ask({ tenant: target.value, rows: '' });
  const more = limit < maxRows ? h('button', { type: 'button', onclick: () => app.ask({ rows: 2 * limit }) }, 'Show more') : h('span.muted', 'Find any other by its name.');
  return panel('queue', 'Queue', [h('strong', count(pool.queued)), ownTenant ? ' of yours waiting' : ' waiting'],
    shared && h('div.tools', h('span.muted', 'Each tenant has its own line.'),
      choice({ 'aria-label': 'Tenant', onchange }, [['', 'All tenants'], ...tenants.map((name) => [name, name])], tenant)),
    leases.length === 0 ? empty(nobodyWaits(ownTenant, tenant)) : table('Waiters', [
      [shared || ownTenant ? 'Own place' : 'Place', (lease) => lease.position, 'number'],
      ['Job', (lease) => [leaseLink(lease.id, lease.job), h('small', h('bdi', details(lease)))], 'text'],
      ['Waits because', waitsBecause],
      ['For', (lease) => age(lease.asked_at, now), 'number'],
    ], leases, (lease) => lease.id),
    total > leases.length && h('div.pager', h('span.muted', `The first ${count(leases.length)} of ${count(total)}`), more));
}

function nobodyWaits(ownTenant, chosenTenant) {
  if (ownTenant) return 'None of yours is waiting. Others may be: you see only your own.';
  return chosenTenant ? `None of ${chosenTenant} is waiting.` : 'Nobody is waiting.';
}

function waitsBecause(lease) {
  const elsewhere = lease.waits_for && lease.waits_for !== lease.pool;
  return [h('span', { title: lease.message }, badge('queued', lease.evicting ? 'making room' : words(lease.reason))), elsewhere && h('small', `in ${lease.waits_for}`)];
}

function details(lease) {
  return joined(scope(lease), lease.with && `with ${lease.with.map((member) => member.pool).join(', ')}`, lease.member_of && 'part of a joint claim',
    lease.key && `key ${lease.key}`, lease.priority !== 0 && `priority ${lease.priority}`, lease.units > 1 && `${lease.units} units`);
}
