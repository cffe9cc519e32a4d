// Works out a pool's past from its present and its latest events.

import { parseDuration } from './format.js';
import { leased, lookOf } from './looks.js';

const occupies = (state) => state !== undefined && state !== 'queued' && state !== 'ended';

/**
 * Returns, for the time from `from` to `to`: `held` and `queued` as steps of {at, value}, `waits` as
 * the {at, value} of each admission, and `holds` as {slot, lease, job, look, over, from, to}. The window
 * starts no earlier than the first event, since nothing is known of the time before it.
 */
export function reconstruct(data, events, earliest, now) {
  const changes = stateChanges(events.filter((event) => event.revision <= data.revision), data.pool);
  const from = Math.min(now - 1, events.length ? Math.max(earliest, Date.parse(events[0].at)) : earliest);
  const recent = changes.filter((change) => change.at >= from);
  // A tenant hears only of its own leases, so only those can be counted backwards.
  const held = data.tenant ? data.slots.filter((slot) => slot.lease).length : leased(data.pool);
  return {
    from,
    to: now,
    held: steps(recent, held, occupies, from),
    queued: steps(recent, data.pool.queued, (state) => state === 'queued', from),
    waits: recent.filter(({ event }) => event.kind === 'admitted').map(({ at, event }) => ({ at, value: parseDuration(event.waited) })),
    holds: holds(changes, data.slots, now).filter((hold) => hold.to >= from),
  };
}

function stateChanges(events, pool) {
  const states = new Map();
  return events.filter((event) => event.lease && event.state).map((event) => {
    const before = states.get(event.lease) ?? stateBefore(event, pool);
    states.set(event.lease, event.state);
    return { at: Date.parse(event.at), event, before, after: event.state };
  });
}

/** Infers a lease's state before an event, when the page does not have its earlier events. */
function stateBefore(event, pool) {
  switch (event.kind) {
    case 'queued':
      return undefined;
    case 'offered':
      return 'queued';
    case 'admitted':
      if (!event.waited) return undefined;
      return pool.reopen === 'proof' && !pool.provisioned ? 'offered' : 'queued';
    default:
      return event.slot === undefined ? 'queued' : 'held';
  }
}

function steps(changes, present, counts, from) {
  const points = [];
  let value = present;
  for (const { at, before, after } of changes.toReversed()) {
    const change = counts(after) - counts(before);
    // The changes of one commit are one step: nobody ever saw the values between them.
    if (change !== 0 && points.at(-1)?.at !== at) points.push({ at, value: Math.max(0, value) });
    value -= change;
  }
  return [...points, { at: from, value: Math.max(0, value) }].reverse();
}

function holds(changes, slots, now) {
  const began = new Map();
  const all = [];
  for (const { at, event, before, after } of changes) {
    if (!occupies(before) && occupies(after)) began.set(event.lease, at);
    if (occupies(before) && !occupies(after)) {
      all.push({ slot: event.slot, lease: event.lease, job: event.job, look: lookOf(event), over: true, from: began.get(event.lease) ?? 0, to: at });
    }
  }
  for (const slot of slots.filter(({ lease }) => lease)) {
    const from = began.get(slot.lease) ?? (slot.since ? Date.parse(slot.since) : 0);
    all.push({ slot: slot.slot, lease: slot.lease, job: slot.job, look: lookOf(slot), from, to: now });
  }
  return all;
}
