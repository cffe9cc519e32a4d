// The sets of CI runners: what their CI systems ask for, and what they have.

import { jobsHref, runbookHref } from './address.js';
import { get } from './api.js';
import { h } from './dom.js';
import { age, count, moment, percent, plural, scope, words } from './format.js';
import { badge, glyph, looks } from './looks.js';
import { empty, facts, heading, outsideLink, panel, poolLink, quoted } from './parts.js';

const stateLooks = { failing: 'failed', backing_off: 'lapsed', winding_down: 'stopping', starting: 'offered', listening: 'held' };
const states = Object.keys(stateLooks);
const runbookSections = { failing: 'leaseholdrunnersetfailing', backing_off: 'leaseholdrunnersetbackingoff', winding_down: 'leaseholdrunnersetstillwindingdown' };
const runnerLooks = { busy: 'held', idle: 'open', starting: 'offered', queued: 'queued', done: 'stopping' };
const systems = { github: 'GitHub', gitea: 'Gitea' };

export function runnersPage() {
  return { title: 'Runners', section: 'Runners', events: { limit: 1 }, load: (signal) => get('v1/runners', {}, signal), view };
}

function view({ data, now }) {
  const sets = (data.runners ?? []).toSorted((a, b) => states.indexOf(a.state) - states.indexOf(b.state));
  const demand = sets.reduce((sum, set) => sum + set.demand, 0);
  return [
    heading('Runners', `${plural(sets.length, 'runner set')} · ${plural(demand, 'job')} waiting or running at the CI systems`),
    sets.length === 0 && panel('none', 'No runner sets', '',
      empty('A runner set launches one runner for each job at GitHub Actions or Gitea. The config’s ', h('code', 'runners'), ' has none, or none that you may see.')),
    h('div.cards.roomy', sets.map((set) => card(set, now))),
  ];
}

function card(set, now) {
  const kinds = Object.entries(runnerLooks).map(([state, look]) => ({ state, look, n: set.runners[state] })).filter(({ n }) => n > 0);
  const total = kinds.reduce((sum, { n }) => sum + n, 0);
  return h('section.panel.runner-set', { key: set.name },
    h('header', h('h2', set.name), badge(stateLooks[set.state] ?? 'closed', words(set.state))),
    h('p.figure', h('strong', count(set.demand)), set.demand === 1 ? ' job wants a runner' : ' jobs want a runner', set.state !== 'listening' && ', as last heard'),
    set.system === 'github' && h('p.muted', 'More may wait at GitHub, which counts only the jobs that the set has room for.'),
    h('span.bar.split', { 'aria-hidden': 'true' }, kinds.map(({ look, n }) => h('span', { class: looks[look].tone, style: { width: percent(n, Math.max(total, set.demand)) } }))),
    h('p.badges', total === 0 ? h('span.muted', 'No runners') : kinds.map(({ state, look, n }) => h('span', h('span', { class: looks[look].tone }, glyph(look)), `${count(n)} ${state}`))),
    set.budget_spent_until && h('p.problem', `✕ Its budget is spent, so it launches no runners until ${moment(set.budget_spent_until)}.`),
    set.last_error && h('p.problem', '✕ ', quoted(set.last_error), set.error_since && ` (for ${age(set.error_since, now)})`),
    facts([
      [systems[set.system] ?? set.system, set.url && outsideLink(set.url, set.url)],
      ['Labels', set.labels && quoted(set.labels.join(', '))],
      ['Pool', poolLink(set.pool)],
      ['Counts as', scope(set)],
      ['Size', `at most ${count(set.max)}, with ${count(set.idle)} kept ready`],
      ['Listener', set.listener && quoted(set.listener)],
      ['Failures', set.failures > 0 && `${plural(set.failures, 'runner')} in a row took no job`],
    ]),
    h('p.links', h('a', { href: jobsHref({ pool: set.pool, tenant: set.tenant, workspace: set.workspace }) }, 'Ended runners'),
      set.state in runbookSections && h('a', { href: runbookHref(runbookSections[set.state]) }, 'What the runbook says')));
}
