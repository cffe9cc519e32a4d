// A pool's slots as a grid of tiles. A large pool gets a map of all of them, and its tiles a page at a time.

import { leaseHref, params } from './address.js';
import { maxListed } from './api.js';
import { h } from './dom.js';
import { age, count, scope, words } from './format.js';
import { arrowKeys } from './keyboard.js';
import { glyph, leased, lookOf, looks } from './looks.js';
import { shortener, wrapped } from './names.js';
import { empty, panel, quoted, toggle } from './parts.js';

const pageSize = 24;

export class Slots {
  /** The slots whose tiles are on show. */
  shown = [];

  #app;
  #look;
  #search;
  #page;
  #drawn = {};

  constructor(app) {
    this.#app = app;
  }

  view(data, now) {
    if (this.#drawn.data !== data) {
      const all = everySlot(data);
      this.#drawn = { data, all, byLook: Map.groupBy(all, lookOf), map: all.length > pageSize && this.#map(all) };
    }
    const { pool } = data;
    const { look, slot: search = '', page } = params();
    [this.#look, this.#search] = [look in looks ? look : '', search];
    const { all, byLook, map } = this.#drawn;
    const found = this.#found(this.#look ? byLook.get(this.#look) ?? [] : all);
    this.#page = Math.max(0, Math.min(parseInt(page, 10) || 0, Math.ceil(found.length / pageSize) - 1));
    this.shown = found.slice(this.#page * pageSize, (this.#page + 1) * pageSize);
    const entry = this.shown.find((slot) => slot.lease);
    const short = shortener(this.shown.flatMap((slot) => slot.job ?? []));
    return panel('slots', 'Slots', [h('strong', count(leased(pool))), ` of ${count(pool.slots)} in use`],
      h('div.tools', h('div.chips', this.#chips(byLook)), all.length > pageSize && this.#searchBox()),
      map,
      h('div.tiles', { onkeydown: arrowKeys }, this.shown.map((slot) => tile(slot, pool, short, slot === entry, now))),
      data.tenant && byLook.has('closed') && h('p.hint', 'A closed slot is in use by somebody else. You see only your own jobs.'),
      found.length === 0 && empty(all.length ? 'No slot matches.' : 'The pool has no slots, so it admits nothing.'),
      found.length > pageSize && this.#pager(found.length),
      pool.slots > maxListed && empty(`These are the first ${count(maxListed)} slots. The number in use covers all.`));
  }

  #found(slots) {
    if (!this.#search) return slots;
    return slots.filter((slot) => `#${slot.slot} ${slot.resource ?? ''} ${slot.job ?? ''} ${slot.holder ?? ''} ${slot.tenant ?? ''} ${slot.lease ?? ''}`.toLowerCase().includes(this.#search.trim().toLowerCase()));
  }

  #show(look, search, page) {
    this.#app.show({ look, slot: search, page });
  }

  #chips(byLook) {
    return Object.keys(looks).filter((look) => byLook.has(look) || look === this.#look).map((look) => {
      const pressed = look === this.#look;
      return toggle(pressed, () => this.#show(pressed ? '' : look, this.#search, 0),
        h('span', { class: looks[look].tone }, glyph(look)), `${count(byLook.get(look)?.length ?? 0)} ${looks[look].label}`);
    });
  }

  #searchBox() {
    const oninput = ({ target }) => this.#show(this.#look, target.value, 0);
    return h('input', { id: 'slot-search', type: 'search', placeholder: 'Job, holder or #slot', 'aria-label': 'Filter slots', value: this.#search, oninput });
  }

  #pager(total) {
    const first = this.#page * pageSize;
    const pageButton = (by, label, possible) => h('button', {
      type: 'button', 'aria-disabled': String(!possible), onclick: () => this.#show(this.#look, this.#search, this.#page + by),
    }, label);
    return h('div.pager', pageButton(-1, 'Previous', first > 0),
      h('span.muted', `${count(first + 1)}–${count(first + this.shown.length)} of ${count(total)}`), pageButton(1, 'Next', first + pageSize < total));
  }

  // One path for each look keeps ten thousand slots at a handful of elements.
  #map(all) {
    const columns = Math.max(2 * pageSize, Math.ceil(Math.sqrt(all.length * 4)));
    const paths = {};
    all.forEach((slot, i) => (paths[lookOf(slot)] ??= []).push(`M${10 * (i % columns)} ${10 * Math.floor(i / columns)}${shapes[lookOf(slot)] ?? shapes.closed}`));
    const onclick = ({ currentTarget, clientX, clientY }) => {
      const box = currentTarget.getBoundingClientRect();
      const cell = (offset) => Math.floor((offset * columns) / box.width);
      document.getElementById('slot-search').value = '';
      this.#show('', '', Math.floor((cell(clientY - box.top) * columns + cell(clientX - box.left)) / pageSize));
    };
    const viewBox = `0 0 ${10 * columns} ${10 * Math.ceil(all.length / columns)}`;
    return h('svg.map', { viewBox, onclick, role: 'img' }, h('title', `A map of ${count(all.length)} slots. Click to go to a place.`),
      Object.entries(paths).map(([look, parts]) => h('path', { class: looks[look].tone, d: parts.join('') })));
  }
}

// The outlines on the map, each in a cell of ten by ten.
const cross = 'm-2 0l2-2 5 5 5-5 2 2-5 5 5 5-2 2-5-5-5 5-2-2 5-5z';
const shapes = {
  open: 'm4 4h2v2h-2z',
  held: 'm1 1h8v8h-8z',
  closed: 'm2 2h6v6h-6z',
  offered: 'm1 1h4v8h-4z',
  capacity: 'm1 5h8v4h-8z',
  stopping: 'm0 1h10l-5 9z',
  lapsed: 'm5 -2l7 13h-14z',
  failed: cross,
  quarantined: cross,
};

/** Adds the slots that were never used, and drops the open ones beyond a pool that shrank. */
function everySlot({ pool, slots, resources }) {
  const all = slots.filter((slot) => !slot.open || (pool.resources ? slot.resource_state : slot.slot < pool.slots));
  const first = (slots.at(-1)?.slot ?? -1) + 1;
  // A resource keeps its slot's number, so those say nothing of how many have yet to get one.
  const end = Math.min(pool.resources ? first + pool.slots - all.length : pool.slots, maxListed);
  const named = new Set(all.map((slot) => slot.resource));
  const unnumbered = resources.filter(({ name }) => !named.has(name));
  for (let n = first; n < end; n++) {
    const resource = unnumbered[n - first];
    all.push({ slot: n, generation: 0, open: true, resource: resource?.name, resource_state: resource?.state });
  }
  return all;
}

function tile(slot, pool, short, entry, now) {
  const look = lookOf(slot);
  const top = h('span.top', h('span', slot.resource_state ? slot.resource : `#${slot.slot}`), h('span', { title: 'Generation: how often the slot has reopened' }, `gen ${slot.generation}`));
  const label = look === 'held' && slot.reason !== 'admitted' ? words(slot.reason) : looks[look].label;
  const state = h('span.state', glyph(look), look === 'open' && pool.frozen ? 'open, but frozen' : label);
  const props = { key: slot.slot, class: `${looks[look].tone} is-${look}` };
  if (!slot.lease) return h('div.tile', props, top, state);
  const who = [scope(slot), slot.holder].filter(Boolean).join(' · ');
  return h('a.tile', { ...props, href: leaseHref(slot.lease), title: `${slot.job}, ${who}`, tabindex: entry ? 0 : -1 },
    top, h('span.job', wrapped(short(slot.job))), state,
    h('span.top', h('span', quoted(who)), h('span', slot.since && age(slot.since, now))));
}
