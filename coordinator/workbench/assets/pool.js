// One pool: its slots, its queue, and how they came to be.

import { freezeButton } from './actions.js';
import { jobsHref } from './address.js';
import { get, maxListed } from './api.js';
import { h } from './dom.js';
import { eventsPanel } from './events.js';
import { age, count, duration, plural, sentence } from './format.js';
import { allFrozenBanner, frozenBanner } from './frozen.js';
import { reconstruct } from './history.js';
import { latelyPanel, loadTotals, recentSpan } from './lately.js';
import { badge, lookOf } from './looks.js';
import { Outcomes } from './outcomes.js';
import { heading, joined, leaseLink, panel, quoted } from './parts.js';
import { preemptionsPanel } from './preemptions.js';
import { queuePanel, queueQuery } from './queue.js';
import { quotasPanel } from './quotas.js';
import { leasesIn, reopenSteps } from './remedies.js';
import { loadResources, resourcesPanel } from './resources.js';
import { shortageBanner } from './shortage.js';
import { Slots } from './slots.js';
import { timelinePanel } from './timeline.js';
import { workersPanel } from './workers.js';

const keptEvents = 2000;

export function poolPage(app, name) {
  const slots = new Slots(app);
  const outcomes = new Outcomes({ pool: name, limit: 200 });
  let totals = null;

  async function load(signal, events) {
    const snapshot = (query) => get('v1/snapshot', { pool: name, ...query }, signal);
    // A snapshot has no ended leases, so asking for those gets the slots without a lease for each.
    const [data, waiting] = await Promise.all([snapshot({ state: 'ended', limit: maxListed }), snapshot(queueQuery()), outcomes.load(events, signal)]);
    const pool = data.pools[0] ?? await get(`v1/pools/${encodeURIComponent(name)}`, {}, signal);
    const [failed, lapsed, resources] = await Promise.all([leasesIn('failed', [pool], signal), leasesIn('lapsed', [pool], signal), loadResources(pool, signal)]);
    totals = await loadTotals(name, Date.parse(data.at), totals, signal);
    return { ...data, pool, waiting, failed, lapsed, resources, totals };
  }

  function view({ data, events: heard, now }) {
    const { pool } = data;
    const events = outcomes.addTo(heard);
    const past = reconstruct(data, events, now - recentSpan(), now);
    return [
      heading(pool.name, summary(pool), h('a.button', { href: jobsHref({ pool: name }) }, 'Ended jobs'), !pool.freeze && freezeButton(app, pool)),
      data.shortage && shortageBanner(data.shortage),
      pool.freeze && frozenBanner(pool, data.failed, now),
      pool.all_pools_freeze && allFrozenBanner(pool.all_pools_freeze, now),
      troubledPanel(data, now),
      h('div.columns.lead', slots.view(data, now), queuePanel(app, data, now)),
      pool.resources && resourcesPanel(app, data),
      (pool.placed || data.workers.length > 0) && !data.tenant && workersPanel(app, data, { limit: maxListed }),
      latelyPanel(app, data, past),
      timelinePanel(past, slots.shown),
      preemptionsPanel(data.waiting.leases, events),
      h('div.columns', quotasPanel(data), eventsPanel(events, {})),
    ];
  }

  return { title: name, section: 'Pools', events: { pool: name, limit: keptEvents }, load, view };
}

function summary(pool) {
  return joined(
    plural(pool.slots, pool.resources ? 'resource' : 'slot'),
    pool.reopen === 'proof' ? 'reopens on proof' : 'reopens on release',
    `ttl ${duration(pool.ttl)}`,
    pool.provisioned && 'launches its own workers',
    pool.owner && ['owner ', quoted(pool.owner)],
  );
}

function troubledPanel({ pool, failed, lapsed }, now) {
  const troubled = [...failed, ...lapsed];
  const total = pool.failed + pool.lapsed;
  return troubled.length > 0 && panel('troubled', 'Closed until someone acts', total > troubled.length && `${troubled.length} of ${count(total)}`,
    h('ul.troubled', troubled.map((lease) => h('li', { key: lease.id },
      badge(lookOf(lease)), leaseLink(lease.id, lease.job),
      h('span', `slot #${lease.slot}, taken ${age(lease.admitted_at ?? lease.asked_at, now)} ago`),
      h('span.muted', `${sentence(lease.message)}.`)))),
    !pool.freeze && h('details.remedy', h('summary', troubled.length > 1 ? 'How to reopen these slots' : 'How to reopen this slot'), reopenSteps(pool, troubled)));
}
