// Finds jobs by name, and lists those that have ended.

import { jobsHref, leaseHref, params } from './address.js';
import { get, refusalOf } from './api.js';
import { h } from './dom.js';
import { ending } from './events.js';
import { clock, fineSpan, looksLikeLeaseID, moment, plural, scope, words } from './format.js';
import { badge, lookOf } from './looks.js';
import { choice, empty, heading, joined, leaseLink, panel, poolLink, problem, quoted, table } from './parts.js';
import { visitor } from './visitor.js';

const pageSize = 50;
// A page of the API can be short and still have a next one. This many are read to fill a page here.
const maxReads = 10;
const typingPause = 250;

const selections = {
  ended: { label: 'Ended', state: 'ended' },
  success: { label: 'Succeeded', state: 'ended', outcome: 'success' },
  failure: { label: 'Failed', state: 'ended', outcome: 'failure' },
  held: { label: 'Holding a slot', state: 'held' },
  queued: { label: 'Waiting', state: 'queued' },
  lapsed: { label: 'Lapsed', state: 'lapsed' },
  failed: { label: 'Worker in doubt', state: 'failed' },
};

export function jobsPage(app) {
  let typing;

  function filters(pools) {
    const { job, show, pool, tenant, workspace, from, to } = params();
    const apply = ({ isConnected, elements }) => {
      const values = [...elements].map(({ name, value }) => [name, value.trim()]);
      if (isConnected) app.ask({ ...Object.fromEntries(values), after: '' });
    };
    const applySoon = (pause) => (event) => {
      if (event.type === 'submit') event.preventDefault();
      clearTimeout(typing);
      typing = setTimeout(apply, pause, event.currentTarget);
    };
    const field = (label, name, value, props) => h('label', { class: name }, label, h('input', { id: name, name, value, autocomplete: 'off', ...props }));
    const shown = Object.entries(selections).filter(([name]) => job || name !== 'ended').map(([name, { label }]) => [name, label]);
    return h('form.filters', { key: 'filters', role: 'search', 'aria-label': 'Filter jobs', oninput: applySoon(typingPause), onsubmit: applySoon(0) },
      field('Name starts with', 'job', job, { type: 'search' }),
      h('label', 'Show', choice({ id: 'show', name: 'show' }, [['', job ? 'Live and ended' : 'Ended'], ...shown], show)),
      h('label', 'Pool', choice({ id: 'pool', name: 'pool' }, [['', 'Any'], ...[...new Set([...pools.map(({ name }) => name), pool])].filter(Boolean).map((name) => [name, name])], pool)),
      !visitor().tenant && field('Tenant', 'tenant', tenant, { placeholder: 'Any' }),
      !visitor().workspace && field('Workspace', 'workspace', workspace, { placeholder: 'Any' }),
      field('From', 'from', from, { type: 'date' }),
      field('To', 'to', to, { type: 'date' }));
  }

  function view({ data, now }) {
    return [heading('Jobs', 'Find any job by the start of its name. One that has ended is kept for its pool’s retention.'), filters(data.pools), results(data, now)];
  }

  return { title: 'Jobs', section: 'Jobs', reloadEvery: 10_000, load, view };
}

async function load(signal) {
  const asked = params();
  // The snapshot is fetched only for the pools and the server's time.
  const { pools, at } = await get('v1/snapshot', { state: 'ended', limit: 1 }, signal);
  const { job = '' } = asked;
  if (looksLikeLeaseID(job) && pools.some(({ name }) => job.slice(0, job.lastIndexOf('-')) === name)) {
    const lease = await get(`v1/leases/${encodeURIComponent(job)}`, {}, signal).catch(refusalOf);
    if (lease.id) location.replace(leaseHref(lease.id));
  }
  return { pools, at, asked, ...await readPage(queryOf(asked), signal).catch(refusalOf) };
}

function queryOf({ job, show, pool, tenant, workspace, from, to, after }) {
  const { state, outcome } = selections[show] ?? (job ? {} : selections.ended);
  return { job, state, outcome, pool, tenant, workspace, after, since: midnight(from, 0), until: midnight(to, 1), reverse: state === 'ended' && !job };
}

/** Returns the local midnight that comes some days after the start of a date, or nothing if that is no date. */
function midnight(date, daysLater) {
  const time = new Date(`${date}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toJSON();
}

async function readPage(query, signal) {
  const leases = new Map();
  let { after } = query;
  for (let reads = 0; reads < maxReads; reads++) {
    const page = await get('v1/leases', { ...query, after, limit: pageSize - leases.size }, signal);
    for (const lease of page.leases) leases.set(lease.id, lease);
    after = page.next;
    if (!after || leases.size >= pageSize) break;
  }
  return { leases: [...leases.values()], next: after, reverse: query.reverse };
}

function results({ asked, refusal, leases, next, reverse }, now) {
  if (refusal) return panel('jobs', 'No list', '', problem(refusal));
  const order = reverse ? 'last to end first' : asked.job && 'live first, then by name';
  const title = leases.length === 0 ? 'No jobs' : `${plural(leases.length, 'job')}${next || asked.after ? ' on this page' : ''}`;
  return panel('jobs', title, leases.length > 1 && order,
    leases.length === 0 ? empty(nothingFound(asked, next)) : table('Jobs', [
      ['Job', (lease) => [leaseLink(lease.id, lease.job), h('small', h('bdi', details(lease)))], 'text'],
      ['State', (lease) => [badge(lookOf(lease)), h('small', quoted(explanation(lease)))], 'prose'],
      ['Pool', (lease) => poolLink(lease.pool)],
      ['Waited', (lease) => between(lease.asked_at, lease.admitted_at ?? lease.ended_at, now), 'number'],
      ['Held', (lease) => (lease.admitted_at ? between(lease.admitted_at, lease.ended_at, now) : '–'), 'number'],
      ['Ended', ({ ended_at: at }) => (at ? h('time', { datetime: at, title: moment(at) }, clock(at)) : '–'), 'number'],
    ], leases, (lease) => lease.id),
    (next || asked.after) && h('div.pager',
      asked.after ? h('a.button', { href: jobsHref({ ...asked, after: '' }) }, 'First page') : h('span'),
      next && h('a.button', { href: jobsHref({ ...asked, after: next }) }, 'Next page')));
}

function nothingFound(asked, next) {
  if (next) return 'None matches so far, and there is more to look through on the next page.';
  if (asked.job) return ['No job’s name starts with “', quoted(asked.job), '”, among those that pass the filters. Capitals count.'];
  return Object.keys(asked).length > 0 ? 'No job passes these filters.' : 'No job has ended yet, or none within the retention window.';
}

const between = (from, to, now) => fineSpan(Math.max(0, (to ? Date.parse(to) : now) - Date.parse(from)));

const details = (lease) => joined(scope(lease), lease.attempt > 1 && `attempt ${lease.attempt}`, lease.runner?.job?.name, lease.member_of && 'part of a joint claim');

const explanation = (lease) => (lease.state === 'queued' ? words(lease.reason) : ending(lease) || (lease.stop?.note ?? ''));
