// The leases of a pool that were lately told to stop, to make room for a waiter.

import { h } from './dom.js';
import { eventTime } from './events.js';
import { count, scope } from './format.js';
import { badge, lookOf } from './looks.js';
import { leaseLink, panel, table } from './parts.js';

const maxRows = 20;

/** It shows nothing in a pool whose latest events have no preemption. */
export function preemptionsPanel(waiters, events) {
  const notices = events.filter((event) => event.kind === 'stopping' && event.reason === 'preempted');
  if (notices.length === 0) return false;
  const latest = new Map(events.map((event) => [event.lease, event]));
  const bindings = events.filter((event) => event.kind === 'room_bound');
  // The commit that stops a victim also binds its room, in an event that names the victim.
  function waiterFor(notice) {
    const binding = bindings.find((event) => event.revision === notice.revision && event.note?.includes(notice.lease));
    if (binding) return leaseLink(binding.lease, binding.job);
    const waiter = waiters.find((lease) => lease.evicting?.victims?.includes(notice.lease));
    return waiter ? leaseLink(waiter.id, waiter.job) : h('span.muted', 'another waiter');
  }
  return panel('preemptions', 'Preemptions', `${count(notices.length)} in the latest events`, table('Preemptions', [
    ['Evicted', (notice) => [leaseLink(notice.lease, notice.job), h('small', scope(notice))], 'text'],
    ['To make room for', waiterFor, 'text'],
    ['Units', (notice) => notice.units, 'number'],
    ['At', eventTime],
    ['Now', (notice) => badge(lookOf(latest.get(notice.lease)))],
  ], notices.slice(-maxRows).reverse(), (notice) => notice.cursor));
}
