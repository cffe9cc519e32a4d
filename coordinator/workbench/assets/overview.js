// Every pool at a glance, with the frozen and troubled ones first.

import { freezeButton } from './actions.js';
import { params, poolHref } from './address.js';
import { get } from './api.js';
import { h } from './dom.js';
import { eventsPanel, shownEvents } from './events.js';
import { age, count, plural, words } from './format.js';
import { allFrozenBanner, frozenBanners, maxBanners } from './frozen.js';
import { badge, glyph, leased, lookOf, looks } from './looks.js';
import { oneLine, shortener } from './names.js';
import { Outcomes } from './outcomes.js';
import { bar, command, empty, heading, panel, quoted } from './parts.js';
import { quotasPanel } from './quotas.js';
import { leasesIn } from './remedies.js';
import { shortageBanner } from './shortage.js';
import { workersPanel } from './workers.js';

const maxCards = 60;
const maxHolders = 4;
const maxListed = 500;

export function overviewPage(app) {
  const outcomes = new Outcomes({ limit: shownEvents });

  async function load(signal, events) {
    const [data] = await Promise.all([loadPools(signal), outcomes.load(events, signal)]);
    return { ...data, failed: await leasesIn('failed', data.pools.filter((pool) => pool.freeze).slice(0, maxBanners), signal) };
  }

  function view({ data, events, now }) {
    const { pools, tenant } = data;
    const { name: search = '' } = params();
    const sum = (valueOf) => count(pools.reduce((total, pool) => total + valueOf(pool), 0));
    const found = pools.filter((pool) => `${pool.name} ${pool.owner ?? ''}`.toLowerCase().includes(search.trim().toLowerCase()));
    const holders = Map.groupBy(data.slots.filter((slot) => slot.lease), (slot) => slot.pool);
    const allFreeze = pools[0]?.all_pools_freeze;
    const oninput = ({ target }) => app.show({ name: target.value });
    return [
      heading('Pools', `${sum(leased)} of ${sum((pool) => pool.slots)} slots in use · ${sum((pool) => pool.queued)}\u00a0${tenant ? 'of yours ' : ''}waiting`,
        (pools.length > 8 || search !== '') && h('input', { type: 'search', placeholder: 'Name or owner', 'aria-label': 'Filter pools', value: search, oninput }),
        pools.length > 1 && !allFreeze && freezeButton(app, null)),
      data.shortage && shortageBanner(data.shortage),
      allFreeze && allFrozenBanner(allFreeze, now),
      frozenBanners(pools, data.failed, now),
      pools.length === 0 && panel('none', 'No pools', '', empty('No pool is configured, or none that you may see. To add one:'), command('leasehold apply -f leasehold.yaml')),
      h('div.cards', found.sort(byUrgency).slice(0, maxCards).map((pool) => card(pool, holders.get(pool.name) ?? [], tenant, now))),
      pools.length > 0 && found.length === 0 && empty('No pool matches.'),
      found.length > maxCards && empty(`${count(found.length - maxCards)} more pools. Filter by name to find one.`),
      h('div.columns', quotasPanel(data), eventsPanel(outcomes.addTo(events), { showPool: true })),
      data.workers.length > 0 && workersPanel(app, data, { showPool: true, limit: maxListed }),
    ];
  }

  return { title: 'Pools', section: 'Pools', events: { limit: shownEvents }, load, view };
}

async function loadPools(signal) {
  // A snapshot has no ended leases, so asking for those gets the slots without a lease for each.
  const slots = (query) => get('v1/snapshot', { state: 'ended', limit: maxListed, ...query }, signal);
  const data = await slots({});
  // One large pool fills the list, so the cards after it ask for their own slots.
  const listed = new Set(data.slots.map((slot) => slot.pool));
  const crowdedOut = data.pools.toSorted(byUrgency).slice(0, maxCards).filter((pool) => pool.held > 0 && !listed.has(pool.name));
  const more = await Promise.all(crowdedOut.map((pool) => slots({ pool: pool.name, limit: 10 * maxHolders })));
  return { ...data, slots: data.slots.concat(more.flatMap((each) => each.slots)) };
}

const quarantined = (pool) => (pool.quarantined ?? 0) + (pool.resources?.quarantined ?? 0);
const urgency = (pool) => (pool.frozen ? 2 : pool.failed + pool.lapsed + quarantined(pool) > 0 ? 1 : 0);
const byUrgency = (a, b) => urgency(b) - urgency(a);

const trouble = (slot) => ({ failed: 2, lapsed: 1 })[slot.state] ?? 0;

function card(pool, slots, tenant, now) {
  const holders = slots.toSorted((a, b) => trouble(b) - trouble(a)).slice(0, maxHolders);
  const short = shortener(holders.map((slot) => slot.job));
  const inUse = leased(pool);
  return h('a.panel.card', { key: pool.name, href: poolHref(pool.name), class: pool.frozen && 'is-frozen' },
    h('header', h('h2', pool.name), h('span.muted', quoted(pool.owner))),
    h('p.figure', h('strong', count(inUse)), ` of ${plural(pool.slots, pool.resources ? 'resource' : 'slot')} in use`),
    bar(inUse, pool.slots),
    h('p.badges', poolBadges(pool, tenant)),
    h('ul.holders', holders.map((slot) => holder(slot, short, now)),
      holders.length > 0 && inUse > holders.length && h('li.muted', `and ${count(inUse - holders.length)} more`)));
}

function holder(slot, short, now) {
  const look = lookOf(slot);
  return h('li', { title: slot.job }, h('span', { class: looks[look].tone, title: looks[look].label }, glyph(look)), oneLine(short(slot.job)),
    h('span.muted', slot.since ? age(slot.since, now) : looks[look].label));
}

function poolBadges(pool, tenant) {
  const counted = (look, n) => n > 0 && badge(look, `${count(n)} ${looks[look].label}`);
  const badges = [
    pool.frozen && badge('frozen', `frozen: ${words(pool.freeze_reason)}`),
    counted('failed', pool.failed - (pool.quarantined ?? 0)),
    counted('quarantined', quarantined(pool)),
    counted('lapsed', pool.lapsed),
    counted('queued', pool.queued),
    counted('capacity', pool.waiting_for_capacity),
    counted('cleaning', pool.resources?.cleaning),
    counted('disabled', pool.resources?.disabled),
    pool.slots === 0 && badge('closed', 'draining'),
  ];
  return badges.some(Boolean) ? badges : badge('open', tenant ? 'none of yours waits' : 'nobody waits');
}
