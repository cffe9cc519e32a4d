// The latest events, newest first.

import { h } from './dom.js';
import { clock, moment, words } from './format.js';
import { badge, lookOf } from './looks.js';
import { empty, joined, leaseLink, panel, quoted, table } from './parts.js';
import { quotaName } from './quotas.js';

/** How many events the panel shows. */
export const shownEvents = 40;

// Any other event looks like the state in which it left its lease.
const kindLooks = {
  frozen: 'frozen', run_ended: 'ended', denied: 'failed', launch_failed: 'unsuccessful', run_refused: 'capacity', quarantined: 'quarantined', resource_quarantined: 'quarantined',
  clean_started: 'cleaning', cleaned: 'succeeded', clean_failed: 'unsuccessful', clean_interrupted: 'stopped', resource_disabled: 'disabled',
  budget_nearly_spent: 'lapsed', budget_spent: 'failed',
};

export const eventTime = (event) => h('time', { datetime: event.at, title: moment(event.at) }, clock(event.at));

export function eventBadge(event) {
  // The end of a job comes before that of its lease, and should not look healthy if it went wrong.
  const ofJob = event.state === 'held' && event.cause ? { ...event, state: 'ended' } : event;
  return badge(kindLooks[event.kind] ?? (event.state ? lookOf(ofJob) : 'open'), words(event.kind === 'progress' && event.cause ? event.cause : event.kind));
}

/** The event's reason, unless that adds nothing to its kind. */
export const eventReason = ({ kind, reason = kind }) => (reason === kind || reason === 'admitted' ? '' : words(reason));

/** How the job of a lease or an event ended, or why its last launch failed. */
export const ending = ({ cause, exit_status: status, detail }) => [cause && words(cause), status !== undefined && `status ${status}`, detail].filter(Boolean).join(', ');

function subject(event) {
  if (event.lease) return leaseLink(event.lease, event.job);
  if (event.budget) return `budget of ${quotaName({ ...event.quota, tenant: event.tenant, workspace: event.workspace })}`;
  return h('span.clipped', { title: event.note }, quoted(event.resource ?? event.worker ?? event.note ?? ''));
}

export function eventsPanel(events, { showPool }) {
  const details = (event) => joined(showPool && event.pool, eventReason(event), ending(event) || event.outcome, event.by && `by ${event.by}`);
  return panel('events', 'Events', 'newest first',
    events.length === 0 ? empty('Nothing has happened yet.') : table('Events', [
      ['Time', eventTime],
      ['Event', eventBadge],
      ['About', (event) => [subject(event), h('small.clipped', h('bdi', details(event)))], 'text'],
    ], events.slice(-shownEvents).reverse(), (event) => event.cursor));
}
