// The runbook, which the replica has built in. It needs no token, and no etcd.

import { address, runbookHref } from './address.js';
import { getText } from './api.js';
import { h } from './dom.js';
import { anchorOf, blocksOf, drawBlock } from './markdown.js';

export function runbookPage() {
  const target = address().name;
  // The text never changes, so it is drawn once.
  async function load(signal) {
    const blocks = blocksOf(await getText('assets/runbook.md', signal));
    return { drawn: h('div.runbook', contents(blocks, target), h('article.panel', blocks.map((block) => (block.level ? title(block, target) : drawBlock(block, link))))) };
  }
  return { title: 'Runbook', section: 'Runbook', open: true, reloadEvery: Infinity, load, view: ({ data }) => data.drawn };
}

const title = (block, target) => h(`h${block.level}`, { class: anchorOf(block.title) === target && 'target' }, block.title);

// The other pages of the manual are not built in, so a link to one says where to find it.
function link(label, target) {
  if (target.startsWith('#')) return h('a', { href: runbookHref(target.slice(1)) }, label);
  const path = new URL(target, 'file:///docs/operations/').pathname.slice(1);
  return h('span.elsewhere', { title: `In Leasehold’s source: ${path}` }, label);
}

function contents(blocks, target) {
  return h('nav', { 'aria-label': 'Contents' }, blocks.filter(({ level }) => level > 1).map(({ level, title: text }) =>
    h('a', { href: runbookHref(anchorOf(text)), class: `level-${level}`, 'aria-current': anchorOf(text) === target && 'location' }, text)));
}
