// Which job held which slot, for the slots whose tiles are on show.

import { leaseHref } from './address.js';
import { timeAxis } from './charts.js';
import { h } from './dom.js';
import { clock, percent } from './format.js';
import { arrowKeys } from './keyboard.js';
import { glyph, looks } from './looks.js';
import { oneLine, shortener } from './names.js';
import { empty, panel } from './parts.js';

const maxRows = 16;
const maxHoldsInRow = 100;

export function timelinePanel(past, slots) {
  const bySlot = Map.groupBy(past.holds, (hold) => hold.slot);
  const used = slots.filter(({ slot }) => bySlot.has(slot));
  const rows = used.slice(0, maxRows).map((slot) => [slot, bySlot.get(slot.slot).slice(-maxHoldsInRow)]);
  const short = shortener(rows.flatMap(([, holds]) => holds.map((hold) => hold.job)));
  const entry = rows[0]?.[1][0];
  return panel('timeline', 'Who held which slot', used.length > maxRows && `The first ${maxRows} of the slots above`,
    rows.length === 0 ? empty('No slot was held in this time.') : h('div.timeline', { class: used[0].resource && 'named', onkeydown: arrowKeys },
      rows.map(([{ slot, resource }, holds]) => h('div.timeline-row', { key: slot },
        h('span.muted', oneLine(resource ?? `#${slot}`)), h('div.track', holds.map((hold) => holdBar(hold, short(hold.job), past, hold === entry))))),
      timeAxis(past.from)));
}

function holdBar(hold, name, { from, to }, entry) {
  const start = Math.max(hold.from, from);
  const until = hold.over ? `until ${clock(hold.to)}, ${looks[hold.look].label}` : looks[hold.look].label;
  const title = `${hold.job}: slot ${hold.slot}, ${hold.from ? `from ${clock(hold.from)}, ` : ''}${until}`;
  return h('a.hold', {
    key: `${hold.lease} ${hold.from}`, href: leaseHref(hold.lease), class: looks[hold.look].tone, title, 'aria-label': title, tabindex: entry ? 0 : -1,
    style: { right: percent(to - hold.to, to - from), width: percent(hold.to - start, to - from) },
  }, glyph(hold.look), oneLine(name));
}
