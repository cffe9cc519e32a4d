// The small pieces that every view is made of.

import { leaseHref, poolHref } from './address.js';
import { h } from './dom.js';
import { count, percent } from './format.js';
import { wrapped } from './names.js';

/** Text or JSON that a user supplied. The bdi element keeps right-to-left text from reordering what is around it. */
export const quoted = (value = '') => h('bdi', typeof value === 'string' ? value : JSON.stringify(value));

export const poolLink = (name) => h('a', { href: poolHref(name) }, name);
export const leaseLink = (id, text = id) => h('a', { href: leaseHref(id) }, wrapped(text));

/** A link to an address that came from the config or a CI system. Anything but a web page stays text. */
export const outsideLink = (url, text) => (/^https?:\/\//.test(url) ? h('a', { href: url, target: '_blank', rel: 'noreferrer' }, quoted(text)) : quoted(text));

export const heading = (title, subtitle, ...tools) => h('div.heading', h('div', h('h1', title), h('p.muted', subtitle)), h('div.buttons', tools));

export function panel(id, title, aside, ...content) {
  return h('section.panel', { id, key: id, 'aria-labelledby': `${id}-title` },
    h('header', h('h2', { id: `${id}-title` }, title), h('div.aside', aside)), content);
}

export const empty = (...text) => h('p.empty', text);

export const problem = (text) => h('p.problem', { role: 'alert' }, `✕ ${text}`);

/** Joins the parts of a line of details, without those that are missing. */
export const joined = (...parts) => parts.filter(Boolean).flatMap((part, i) => [i > 0 && ' · ', part]);

/**
 * A table of rows. A column is [heading, cell of a row, class], or false to leave it out. On a phone, each
 * row of a table with prose or many columns becomes a block.
 */
export function table(label, allColumns, rows, keyOf = () => undefined) {
  const columns = allColumns.filter(Boolean);
  const wide = columns.length > 4 || columns.some(([, , kind]) => kind === 'prose');
  return h('div.scroll', { tabindex: 0, role: 'group', 'aria-label': label }, h('table', { class: wide && 'wide' },
    h('thead', h('tr', columns.map(([title, , kind]) => h('th', { scope: 'col', class: kind }, title)))),
    h('tbody', rows.map((row) => h('tr', { key: keyOf(row) }, columns.map(([title, cell, kind]) => h('td', { class: kind, 'data-label': typeof title === 'string' && title }, cell(row))))))));
}

/** A list of [name, value], without the values that are missing. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h('dl.facts', known.map(([name, value]) => [h('dt', name), h('dd', value)]));
}

export const labelList = (labels) => labels && h('span.labels', Object.entries(labels).map(([key, value]) => h('span', quoted(`${key}=${value}`))));

export const bar = (used, limit, tone = 'good') => h('span.bar', { class: tone, 'aria-hidden': 'true' }, h('span', { style: { width: percent(used, limit) } }));

/** How much of a limit is used. An undefined limit is unlimited. */
export function meter(used, limit) {
  if (limit === undefined) return h('span.meter', h('span', count(used)), h('span.muted', 'no limit'));
  return h('span.meter', h('span', `${count(used)} / ${count(limit)}`), bar(used, limit), h('span.muted', used >= limit && 'full'));
}

export function toggle(pressed, onclick, ...label) {
  return h('button.chip', { type: 'button', 'aria-pressed': String(pressed), onclick }, label);
}

/** A list to choose from. An option is [value, label]. */
export function choice(props, options, chosen = '') {
  return h('select', props, options.map(([value, label]) => h('option', { key: value, value, selected: value === chosen }, label)));
}

/** A word of a command that the reader has to replace. */
export const placeholder = (text) => h('var', { title: 'Replace this' }, text);

// A line would otherwise break at the hyphens of a flag.
const unbroken = (words) => (typeof words === 'string' ? words.split(/(\s+)/).map((word) => (word.includes('-') ? h('span', word) : word)) : words);

/** A shell command with a button that copies it. Browsers give only secure pages a clipboard, so it is selected too. */
export function command(...words) {
  async function copy({ currentTarget: button }) {
    getSelection().selectAllChildren(button.previousSibling);
    await navigator.clipboard?.writeText(button.previousSibling.textContent).catch(() => {});
  }
  return h('div.command', h('code', words.map((word, i) => [i > 0 && ' ', unbroken(word)])), h('button', { type: 'button', onclick: copy, 'aria-label': 'Copy the command' }, 'Copy'));
}

/** A command on a pool or a lease. Their names are safe in a shell, but may look like flags. */
export function commandOn(verb, name, ...flags) {
  return command('leasehold', verb, ...(name.startsWith('-') ? [...flags, '--', name] : [name, ...flags]));
}
