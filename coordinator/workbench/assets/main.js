// Picks the page that the address names, keeps it up to date, and draws it.
//
// A page is {title, section, load(signal, events), view(live)}. It has either `events`, the filter of the
// stream that keeps it live, or `reloadEvery`, in milliseconds. An `open` page needs no token.

import { address, keepPlace, restorePlace, setParams } from './address.js';
import { token } from './api.js';
import { contractPage } from './contract.js';
import { h, patch } from './dom.js';
import { sentence } from './format.js';
import { staleNotice, topBar } from './frame.js';
import { jobsPage } from './jobs.js';
import { leasePage } from './lease.js';
import { Live } from './live.js';
import { overviewPage } from './overview.js';
import { empty } from './parts.js';
import { poolPage } from './pool.js';
import { runbookPage } from './runbook.js';
import { runnersPage } from './runners.js';
import { tokenForm } from './token.js';
import { usagePage } from './usage.js';
import { forgetVisitor } from './visitor.js';

const element = (id) => document.getElementById(id);
let page;
let live;

/** What a page may ask of the frame. `show` and `ask` both change the address, and `ask` also loads the page's data again. */
const app = {
  draw,
  refresh: () => live.reload(),
  show(params) {
    setParams(params);
    draw();
  },
  ask(params) {
    setParams(params);
    live.reload();
    draw();
  },
};

function route() {
  const { kind, name } = address();
  if (kind === 'pools' && name) return poolPage(app, name);
  if (kind === 'leases' && name) return leasePage(app, name);
  const pages = new Map([['jobs', jobsPage], ['usage', usagePage], ['runners', runnersPage], ['contract', contractPage], ['runbook', runbookPage]]);
  return (pages.get(kind) ?? overviewPage)(app);
}

function open() {
  live?.stop();
  element('dialog').close();
  page = route();
  live = new Live(page, draw);
  live.start();
  patch(element('page'));
  draw();
}

function changeToken(value) {
  if (value) token.set(value);
  else token.forget();
  forgetVisitor();
  open();
}

function draw() {
  const frozen = live.data?.pools?.some((pool) => pool.frozen);
  document.title = [live.stale && 'STALE', frozen && 'FROZEN', page.title, 'Leasehold'].filter(Boolean).join(' · ');
  document.body.classList.toggle('stale', live.stale);
  document.body.classList.toggle('loading', live.reloading);
  patch(element('bar'), topBar(page, live, () => changeToken('')));
  patch(element('notice'), live.stale && staleNotice(live));
  patch(element('page'), content());
  if (live.data) restorePlace();
}

function content() {
  if (live.data) return page.view(live);
  if (!live.error) return empty('Loading…');
  if (live.error.status === 401) return tokenForm(changeToken);
  const title = { 403: 'Not allowed', 404: 'Not found' }[live.error.status] ?? 'Cannot load this page';
  return h('section.panel.narrow', { key: 'problem', role: 'alert' },
    h('h1', title), h('p', `${sentence(live.error.message)}.`),
    h('p', live.error.status === 403 && token.get() ? 'To use another token, forget this one first.' : h('a', { href: '#/' }, 'Back to the pools')));
}

addEventListener('hashchange', () => {
  keepPlace();
  element('page').focus({ preventScroll: true });
  open();
});
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target.matches('input, textarea, select')) return;
  event.preventDefault();
  element('find').focus();
});
// A browser allows a server six connections, so tabs in the background give up their streams.
document.addEventListener('visibilitychange', () => (document.hidden ? live.stop() : live.start()));
element('skip').onclick = () => element('page').focus();
setInterval(() => document.hidden || draw(), 1000);
open();
