// One lease: where it stands, how it got there, and what ended it.

import { revokeButton } from './actions.js';
import { jobsHref } from './address.js';
import { get } from './api.js';
import { h } from './dom.js';
import { ending } from './events.js';
import { evidencePanel } from './evidence.js';
import { age, duration, fineSpan, moment, parseDuration, sentence, span, words } from './format.js';
import { allFrozenBanner, frozenBanner } from './frozen.js';
import { Log } from './log.js';
import { badge, lookOf } from './looks.js';
import { wrapped } from './names.js';
import { facts, heading, joined, labelList, leaseLink, outsideLink, panel, poolLink, quoted, table } from './parts.js';
import { quotaName } from './quotas.js';
import { leasesIn, reopenSteps } from './remedies.js';
import { Story } from './story.js';

export function leasePage(app, id) {
  const log = new Log(app);
  const story = new Story(id);

  async function load(signal, events) {
    const lease = await get(`v1/leases/${encodeURIComponent(id)}`, {}, signal);
    // The snapshot is fetched only for the pool and the server's time, so it asks for as little else as it can.
    const [data] = await Promise.all([get('v1/snapshot', { pool: lease.pool, state: 'ended', limit: 1 }, signal), story.load(events, signal)]);
    log.update(lease, signal);
    return { ...data, lease, failed: await leasesIn('failed', data.pools.filter((pool) => pool.freeze), signal) };
  }

  function view({ data: { lease, failed, pools: [pool] }, events, now }) {
    const live = lease.state !== 'ended';
    return [
      heading(wrapped(lease.job), ['lease ', h('code', lease.id), ' in ', poolLink(lease.pool)],
        lease.attempt > 1 && h('a.button', { href: jobsHref({ job: lease.job, pool: lease.pool }) }, 'Other attempts'), revokeButton(app, lease)),
      standing(lease, pool),
      live && pool?.freeze && frozenBanner(pool, failed, now),
      live && pool?.all_pools_freeze && allFrozenBanner(pool.all_pools_freeze, now),
      lease.with && jointPanel(lease),
      log.view(lease),
      h('div.columns', panel('facts', 'Facts', '', facts([...holdFacts(lease, now), ...requestFacts(lease)])), story.view(events, lease)),
      lease.reopen === 'proof' && evidencePanel(lease),
    ];
  }

  return { title: id, section: 'Jobs', events: story.filter, load, view };
}

function standing(lease, pool) {
  const stuck = lease.state === 'lapsed' || lease.quarantined_for;
  return h('section.panel.standing', { id: 'standing' },
    h('p', badge(lookOf(lease)), h('span', quoted(`${sentence(lease.message)}.`)), lease.position && h('strong', `Place ${lease.position} in line.`)),
    lease.stop && stopNotice(lease),
    lease.evicting && evictionNotice(lease.evicting),
    lease.member_of && h('p', h('span', 'It is part of the joint claim of ', leaseLink(lease.member_of), ', and was asked for together with that.')),
    stuck && pool && !pool.freeze && h('div', h('h3', 'How to reopen its slot'), reopenSteps(pool, [lease])));
}

function stopNotice({ state, stop }) {
  const left = parseDuration(stop.in);
  const grace = left > 0 ? `Its grace ends in ${span(left)}.` : 'Its grace is over, and its slot has not reopened yet.';
  return h('p', state !== 'ended' && h('span', `It was told to stop. ${grace}`), stop.note && h('span', 'Note: ', quoted(stop.note)));
}

function evictionNotice({ victims = [], more }) {
  return victims.length > 0 && h('p', h('span', 'Told to stop, to make room for it: ', joined(...victims.map((victim) => leaseLink(victim)), more && 'others')));
}

function jointPanel(lease) {
  return panel('joint', 'Joint claim', 'granted all at once, or not at all', table('Joint claim', [
    ['Pool', (member) => poolLink(member.pool)],
    ['Lease', (member) => (member === lease ? 'this one' : leaseLink(member.id)), 'prose'],
    ['State', (member) => [badge(lookOf(member)), lease.waits_for === member.pool && h('small', 'the claim waits for this pool')]],
    ['Has', (member) => member.resource?.name ?? member.worker ?? (member.slot === undefined ? '–' : `slot #${member.slot}`)],
    ['Units', (member) => member.units || '', 'number'],
  ], [lease, ...lease.with], (member) => member.id));
}

const text = (value) => value && quoted(value);

function holdFacts(lease, now) {
  const when = (time) => time && `${moment(time)} (${age(time, now)} ago)`;
  const { runner } = lease;
  return [
    ['Ending', text(ending(lease))],
    ['Outcome', lease.outcome ?? (lease.state === 'ended' && 'none was reported')],
    ['Reason', h('code', lease.reason)],
    ['Quarantined for', lease.quarantined_for && h('code', lease.quarantined_for)],
    ['Waits for quota', lease.quota && quoted(quotaName(lease.quota))],
    ['Rate allows it in', lease.rate_wait && `at least ${span(parseDuration(lease.rate_wait))}`],
    ['Runner', runner && h('a', { href: '#/runners' }, `${runner.state}, in the set ${runner.set}`)],
    ['CI job', runner?.job && joined(outsideLink(runner.job.url, runner.job.name ?? 'a job'), text(runner.job.repository), runner.job.result)],
    ['Slot', lease.slot !== undefined && `#${lease.slot}, generation ${lease.generation}`],
    ['Resource', lease.resource ? [lease.resource.name, ' ', labelList(lease.resource.labels)] : lease.asked_resource],
    ['Fence', lease.fence],
    ['Holder', text(lease.holder)],
    ['Held on', text(lease.hints?.held_on)],
    ['Worker', text(lease.worker && lease.worker_state ? `${lease.worker} (${lease.worker_state})` : lease.worker)],
    ['Provisioner', text(lease.provisioner)],
    ['Instance type', text(lease.instance_type)],
    ['Market', text(lease.market)],
    ['Run', text(lease.run && `${lease.run} (${lease.run_state})`)],
    ['Failed launches', lease.failed_launches > 0 && lease.failed_launches],
    ['Next launch', lease.launch_after && moment(lease.launch_after)],
    ['Volumes left', text(lease.volumes?.join(', '))],
    ['Asked', when(lease.asked_at)],
    ['Waited', lease.admitted_at && fineSpan(Math.max(0, Date.parse(lease.admitted_at) - Date.parse(lease.asked_at)))],
    ['Admitted', when(lease.admitted_at)],
    ['Started', when(lease.started_at)],
    ['Ended', when(lease.ended_at)],
  ];
}

function requestFacts(lease) {
  return [
    ['Scope', `${lease.platform} / ${lease.tenant} / ${lease.workspace}`],
    ['Plan', [quoted(lease.plan), `, attempt ${lease.attempt}`]],
    ['Class', `${words(lease.class)}, priority ${lease.priority}${lease.preemptible ? ', preemptible' : ''}`],
    ['Units', lease.units],
    ['TTL', duration(lease.ttl)],
    ['Key', text(lease.key)],
    ['Labels', labelList(lease.labels)],
    ['Provider', lease.provider],
    ['Runtime', lease.runtime],
    ['Region', lease.region],
    ['Residency', lease.residency?.join(', ')],
    ['Secret names', lease.secrets?.join(', ')],
    ['Hints', lease.hints && h('ul', Object.entries(lease.hints).map(([name, value]) => h('li', quoted(name), ': ', quoted(value))))],
    ['Truncated', lease.truncated && `Some entries are left out of: ${lease.truncated.join(', ')}`],
  ];
}
