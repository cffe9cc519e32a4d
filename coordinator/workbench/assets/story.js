// A lease's events from first to last, with repeats folded. A long wait for capacity leaves thousands.

import { get } from './api.js';
import { h } from './dom.js';
import { ending, eventBadge, eventReason, eventTime } from './events.js';
import { clock, count, span, words } from './format.js';
import { command, empty, joined, panel, quoted, table } from './parts.js';

const keptFirst = 200;
const keptLatest = 1000;
// Of a stretch of repeats, the last few stay on show.
const shownRepeats = 3;

export class Story {
  /** The filter of the lease's latest events. */
  filter;

  #first = [];

  constructor(lease) {
    this.filter = { lease, limit: keptLatest };
  }

  /** Reads the first events, if the latest ones may not reach back to them. */
  async load(latest, signal) {
    if (latest.length < keptLatest) this.#first = [];
    else if (this.#first.length === 0) this.#first = (await get('v1/events', { ...this.filter, limit: keptFirst }, signal)).events;
  }

  view(latest, { id, outcome }) {
    const overlap = this.#first.findIndex((event) => event.cursor === latest[0]?.cursor);
    const hasGap = this.#first.length > 0 && overlap < 0;
    const events = [...(hasGap ? this.#first : this.#first.slice(0, overlap)), ...latest];
    const rows = fold(events.map((event) => (event.state === 'ended' ? { ...event, outcome } : event)), hasGap ? this.#first.length : -1);
    return panel('history', 'History', 'oldest first',
      rows.length === 0 ? empty('No event of this lease is in reach.') : table('History', [
        ['Time', (row) => eventTime(row.repeats?.[0] ?? row)],
        ['Event', (row) => (row.repeats ? h('span.badge.plain', '⋯ repeated') : eventBadge(row))],
        ['By', (row) => (row.repeats ? describeRepeats(row) : describe(row)), 'prose'],
      ], rows, (row) => row.cursor),
      rows.some((row) => row.repeats) && h('details', h('summary', 'To read every event'), command('leasehold events --lease', id)));
  }
}

// Notes of the same step differ only in names and numbers, such as those of runs and pauses.
function gist({ kind, state, reason, cause, run, note = '' }) {
  return [kind, state, reason, cause, (run ? note.replaceAll(run, '') : note).replace(/\S*\d\S*/g, '')].join('\n');
}

/** Replaces each stretch of events that only repeat earlier ones by {repeats, hasGap}. Events are missing before the one at `gapAt`. */
function fold(events, gapAt) {
  const seen = new Set();
  const rows = [];
  let repeats = [];
  let hasGap = false;
  function endStretch() {
    const folded = hasGap ? Math.max(1, repeats.length - shownRepeats) : repeats.length - shownRepeats;
    if (hasGap || folded > 1) rows.push({ cursor: repeats[0].cursor, repeats: repeats.splice(0, folded), hasGap });
    rows.push(...repeats);
    [repeats, hasGap] = [[], false];
  }
  events.forEach((event, i) => {
    hasGap ||= i === gapAt;
    if (seen.has(gist(event)) || i === gapAt) {
      repeats.push(event);
    } else {
      endStretch();
      rows.push(event);
      seen.add(gist(event));
    }
  });
  endStretch();
  return rows;
}

function describe(event) {
  const namesRun = ['run_named', 'run_refused'].includes(event.kind);
  const details = joined(eventReason(event), ending(event), event.kind !== 'retired' && event.note, namesRun && `run ${event.run}`);
  return [quoted(event.by), h('small', h('bdi', details))];
}

function describeRepeats({ repeats, hasGap }) {
  const [from, to] = [repeats[0], repeats.at(-1)].map((event) => Date.parse(event.at));
  const kinds = [...Map.groupBy(repeats, (event) => event.kind)].map(([kind, same]) => `${words(kind)} ×\u00a0${count(same.length)}`);
  return [
    `${hasGap ? 'Over ' : ''}${count(repeats.length)} more events in ${span(to - from)}, until ${clock(to)}`,
    h('small', joined(...kinds, hasGap && 'and others that this page did not read')),
  ];
}
