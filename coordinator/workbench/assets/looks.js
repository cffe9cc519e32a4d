// How each state is drawn. A look has a glyph and a word as well as a colour, so that nobody has to rely on the colour.

import { h } from './dom.js';

export const looks = {
  failed: { glyph: '✕', label: 'failed', tone: 'bad' },
  quarantined: { glyph: '✕', label: 'quarantined', tone: 'bad' },
  lapsed: { glyph: '▲', label: 'lapsed', tone: 'warn' },
  retrying: { glyph: '↻', label: 'launch failed', tone: 'warn' },
  stopping: { glyph: '▼', label: 'told to stop', tone: 'warn' },
  capacity: { glyph: '◔', label: 'waiting for capacity', tone: 'wait' },
  offered: { glyph: '◐', label: 'offered', tone: 'wait' },
  cleaning: { glyph: '◐', label: 'cleaning', tone: 'wait' },
  held: { glyph: '●', label: 'held', tone: 'good' },
  disabled: { glyph: '⊘', label: 'disabled', tone: 'plain' },
  closed: { glyph: '■', label: 'closed', tone: 'plain' },
  open: { glyph: '○', label: 'open', tone: 'plain' },
  queued: { glyph: '◇', label: 'queued', tone: 'wait' },
  frozen: { glyph: '❄\uFE0E', label: 'frozen', tone: 'bad' },

  succeeded: { glyph: '✓', label: 'succeeded', tone: 'good' },
  ended: { glyph: '▪', label: 'ended', tone: 'plain' },
  unsuccessful: { glyph: '✗', label: 'job failed', tone: 'bad' },
  unlaunched: { glyph: '⊗', label: 'never launched', tone: 'bad' },
  unfinished: { glyph: '⊗', label: 'did not finish', tone: 'bad' },
  expired: { glyph: '⊗', label: 'expired', tone: 'bad' },
  attested: { glyph: '▲', label: 'cleared by an operator', tone: 'warn' },
  revoked: { glyph: '⊘', label: 'revoked', tone: 'warn' },
  preempted: { glyph: '⊘', label: 'preempted', tone: 'warn' },
  stopped: { glyph: '⊘', label: 'stopped', tone: 'warn' },
  cancelled: { glyph: '⊘', label: 'cancelled', tone: 'plain' },
};

const heldLooks = {
  revoked: 'stopping', preempted: 'stopping', scaled_down: 'stopping', runner_dropped: 'stopping', runner_failed: 'stopping',
  waiting_for_capacity: 'capacity', waiting_for_provider: 'capacity', launch_failed: 'retrying', launch_exhausted: 'retrying',
};

const looksOfEndReasons = {
  revoked: 'revoked', preempted: 'preempted', expired: 'expired', attested: 'attested', cancelled: 'cancelled',
  launch_exhausted: 'unlaunched', runner_failed: 'unfinished', runner_dropped: 'stopped', scaled_down: 'cancelled',
};

const looksOfCauses = {
  launch_refused: 'unlaunched', never_started: 'unlaunched', interrupted: 'unfinished', timed_out: 'unfinished', stopped: 'stopped', cancelled: 'cancelled',
};

/** Returns the name of the look of a lease, a slot or an event. */
export function lookOf(subject) {
  const { open, state, reason, resource_state: resourceState } = subject;
  if (state === 'ended') return lookOfEnding(subject);
  if (state === 'held') return heldLooks[reason] ?? 'held';
  if (reason === 'quarantined') return 'quarantined';
  if (state in looks) return state;
  if (['cleaning', 'quarantined', 'disabled'].includes(resourceState)) return resourceState;
  return open ? 'open' : 'closed';
}

// Only a job that is known to have gone well gets a tick.
function lookOfEnding({ reason, cause, exit_status: status, outcome }) {
  const early = looksOfEndReasons[reason] ?? looksOfCauses[cause];
  if (early) return early;
  if (outcome) return outcome === 'success' ? 'succeeded' : 'unsuccessful';
  if (status === undefined) return 'ended';
  return status === 0 ? 'succeeded' : 'unsuccessful';
}

/** How many of a pool's slots have a lease. Its `held` also counts the resources that are being cleaned or are out of use. */
export const leased = (pool) => pool.resources?.held ?? pool.held;

export const glyph = (look) => h('span.glyph', { 'aria-hidden': 'true' }, looks[look].glyph);

export const badge = (look, label = looks[look].label) => h('span.badge', { class: looks[look].tone }, glyph(look), label);
