// What surrounds every page: the links, the search box, who is looking, and how fresh the data is.

import { jobsHref } from './address.js';
import { token } from './api.js';
import { h } from './dom.js';
import { clock } from './format.js';
import { visitor } from './visitor.js';

const sections = [['Pools', '#/'], ['Jobs', '#/jobs'], ['Usage', '#/usage'], ['Runners', '#/runners'], ['Readiness', '#/contract'], ['Runbook', '#/runbook']];

export function topBar(page, live, forgetToken) {
  return [
    h('a.brand', { href: '#/' }, h('img', { src: 'assets/icon.svg', alt: '', width: 18, height: 18 }), 'Leasehold'),
    h('nav', { 'aria-label': 'Pages' }, sections.map(([name, href]) => h('a', { href, 'aria-current': name === page.section && 'page' }, name))),
    h('form', { role: 'search', onsubmit: find },
      h('input', { id: 'find', name: 'text', placeholder: 'Find a job or a lease  ( / )', 'aria-label': 'Find a job by its name, or a lease by its id', autocomplete: 'off', required: true })),
    h('div.session',
      scopeBadge(visitor() ?? {}),
      token.get() && h('button.quiet', { id: 'forget', type: 'button', title: visitor() && `You are ${visitor().name}`, onclick: forgetToken }, 'Forget token'),
      !page.open && freshness(page, live)),
  ];
}

function find(event) {
  event.preventDefault();
  location.hash = jobsHref({ job: event.target.elements.text.value.trim() });
  event.target.reset();
}

function scopeBadge({ tenant, workspace, pools }) {
  const scope = [tenant, workspace].filter(Boolean).join('/') || (pools && (pools.length === 1 ? `pool ${pools[0]}` : `${pools.length} pools`));
  return scope && h('span.badge.plain', { id: 'scope' }, `only ${scope}`);
}

function freshness(page, live) {
  const show = (tone, text) => h('span.connection', { id: 'connection', class: tone }, text);
  if (live.stale) return show('warn', '▲ stale');
  if (!live.data) return show('plain', live.error ? '○ no data' : '○ connecting');
  if (!page.events || live.overdue) return show('plain', `as of ${clock(live.loadedAt)}`);
  return live.streaming ? show('good', '● live') : show('wait', '◐ polling');
}

export function staleNotice(live) {
  const why = live.error?.message ?? 'the replica is slow to answer';
  const what = live.outdated
    ? `This is how things stood at ${clock(live.loadedAt)}: ${why}.`
    : `The stream of events has been silent since ${clock(live.silentSince)}, so events and charts may be behind.`;
  return h('p', h('strong', '▲ Stale. '), `${what} Trying again.`);
}
