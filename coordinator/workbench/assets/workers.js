// The registered workers, with those that take no leases first.

import { drainButton, managesMachines } from './actions.js';
import { h } from './dom.js';
import { count } from './format.js';
import { badge } from './looks.js';
import { empty, labelList, meter, panel, poolLink, quoted, table } from './parts.js';

const maxRows = 200;

const healthLooks = { healthy: 'held', degraded: 'lapsed', unhealthy: 'failed' };
const circuits = { closed: ['held', 'circuit closed'], trial: ['offered', 'on trial'], open: ['failed', 'circuit open: takes no leases'] };

const tenantCircuits = (worker) => (worker.tenant_circuits ?? []).filter(({ circuit }) => circuit !== 'closed');

const tenantBadge = ({ tenant, circuit }) => badge(circuits[circuit][0], `${circuit === 'open' ? 'open' : 'on trial'} for ${tenant}`);

function circuitBadges(worker) {
  if (worker.circuit_tenant) return tenantBadge({ tenant: worker.circuit_tenant, circuit: worker.circuit });
  return [badge(...circuits[worker.circuit]), ...tenantCircuits(worker).map(tenantBadge)];
}

const inService = (worker) => !worker.silent && !worker.draining && worker.circuit === 'closed' && tenantCircuits(worker).length === 0 && (worker.health ?? 'healthy') === 'healthy';

const health = ({ silent, health: said = 'healthy' }) => (silent ? badge('lapsed', 'silent') : badge(healthLooks[said], said));

export function workersPanel(app, { workers }, { showPool, limit }) {
  const rows = workers.toSorted((a, b) => inService(a) - inService(b)).slice(0, maxRows);
  const unwell = workers.filter((worker) => !inService(worker)).length;
  const summary = [workers.length < limit ? `${count(workers.length)} listed` : `Only the first ${count(limit)} were read`, unwell > 0 && `, ${count(unwell)} not in full service`, workers.length > maxRows && `; these are the first ${maxRows}`];
  return panel('workers', 'Workers', summary,
    rows.length === 0 ? empty('No worker is registered, so every lease waits.') : table('Workers', [
      ['Worker', (worker) => [quoted(worker.id), worker.regions && h('small', worker.regions.join(', '))], 'text'],
      showPool && ['Pool', (worker) => poolLink(worker.pool)],
      ['Health', (worker) => h('span.badges', health(worker), worker.draining && badge('stopping', worker.used > 0 ? 'draining' : 'drained'))],
      ['Circuit', (worker) => h('span.badges', circuitBadges(worker))],
      ['Units in use', (worker) => meter(worker.used, worker.capacity)],
      ['Own queue', (worker) => count(worker.queue_depth), 'number'],
      ['Failures', (worker) => worker.failures, 'number'],
      workers.some((worker) => worker.labels) && ['Labels', (worker) => labelList(worker.labels), 'list'],
      managesMachines() && ['', (worker) => drainButton(app, worker), 'actions'],
    ], rows, (worker) => `${worker.pool} ${worker.id}`));
}
