// The operator's commands that lead from a freeze, or from a closed slot, back to an open one.

import { get } from './api.js';
import { h } from './dom.js';
import { count } from './format.js';
import { command, commandOn, leaseLink, placeholder } from './parts.js';

/** How many of a pool's leases get a step of their own. */
export const maxRemedied = 5;

// The program refuses these very words, so that nobody attests by pasting.
const attest = ['--attest', ["'", placeholder('HOW YOU KNOW'), "'"]];

/** Returns the first leases of some pools that are in a state, which is failed or lapsed. */
export async function leasesIn(state, pools, signal) {
  const ofPool = async ({ name }) => (await get('v1/leases', { pool: name, state, limit: maxRemedied }, signal)).leases;
  return (await Promise.all(pools.filter((pool) => pool[state] > 0).map(ofPool))).flat();
}

const step = (text, ...commands) => h('li', text, commands);

/** The steps that reopen the slots of failed or lapsed leases, in a pool that is open. */
export const reopenSteps = (pool, leases) => steps(clearing(pool, leases));

/** The steps that open a frozen pool. `failed` are its first failed leases. */
export function unfreezeSteps(pool, failed) {
  const reasons = pool.freeze.causes.map((cause) => cause.reason);
  const blocking = failed.filter((lease) => lease.pool === pool.name && lease.reason !== 'quarantined');
  const unlisted = pool.failed - (pool.quarantined ?? 0) - blocking.length;
  const countInDoubt = reasons.includes('restored') || reasons.includes('ledger_drift');
  return steps([
    step('See what is uncertain. This changes nothing.', commandOn('reconcile', pool.name, '--dry-run')),
    pool.provisioned && (countInDoubt || reasons.includes('orphan_found')) && blocking.length === 0 && terminating(pool),
    countInDoubt && step('Make sure that no worker exists beyond those of the leases, and say how you know.', commandOn('reconcile', pool.name, ...attest)),
    clearing(pool, blocking),
    unlisted > 0 && step(`Do the same for ${count(unlisted)} more. They show here as you clear the others.`),
    pool.needs_approval ? [
      step('Store the report, signed by one approver.', commandOn('reconcile', pool.name, '--key', placeholder('FIRST-APPROVER.key'))),
      step('Have a second approver sign it.', commandOn('approve', pool.name, '--key', placeholder('SECOND-APPROVER.key'))),
    ] : step('Store the report. If anything still blocks, it says how to clear that.', commandOn('reconcile', pool.name)),
    step('Open the pool.', commandOn('unfreeze', pool.name)),
  ]);
}

export const unfreezeAllSteps = () => steps(step('Lift it. A pool with a freeze of its own stays frozen.', command('leasehold unfreeze --all')));

function steps(items) {
  return [
    h('ol.steps', items),
    h('p.hint', 'These need an operator’s access to etcd: set ETCDCTL_ENDPOINTS, or add --endpoints or --data-dir. Replace any words ', placeholder('LIKE THESE'), '.'),
  ];
}

const terminating = (pool) => step('Terminate the workers that are in doubt or have no lease, and wait until they are gone.', commandOn('reconcile', pool.name, '--terminate-orphans'));

function clearing(pool, leases) {
  const byWord = (lease) => commandOn('reconcile', pool.name, '--lease', lease.id, ...attest);
  if (leases.length === 0) return [];
  if (pool.provisioned) {
    return [terminating(pool), step('Only if that leaves a lease: look for its worker at the provider, and say how you know that it is gone.', leases.map(byWord))];
  }
  return leases.map((lease) => step(['Make sure that the worker of ', leaseLink(lease.id, lease.job), ' is gone, and say how you know.'],
    byWord(lease), pool.reopen === 'proof' && byEvidence(pool, lease)));
}

function byEvidence(pool, { id }) {
  const sign = (statement, key, file) => {
    const flags = ['--key', placeholder(key), '--worker', placeholder('WORKER-ID')];
    return command('leasehold sign', statement, ...(id.startsWith('-') ? [...flags, '--', id] : [id, ...flags]), '>', file);
  };
  return h('details.evidence', h('summary', 'Or with signed evidence, in place of your word'),
    sign('receipt', 'RECEIPT.key', 'receipt.jwt'), sign('worker-proof', 'WITNESS.key', 'proof.jwt'),
    commandOn('reconcile', pool.name, '--receipt', 'receipt.jwt', '--worker-proof', 'proof.jwt'));
}
