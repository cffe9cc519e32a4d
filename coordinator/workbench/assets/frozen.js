// What froze a pool, whom to call, and how to unfreeze it. The page shows the operator's commands for that, and has no button.

import { runbookHref } from './address.js';
import { h } from './dom.js';
import { age, count, looksLikeLeaseID, moment, words } from './format.js';
import { glyph } from './looks.js';
import { facts, leaseLink, poolLink, quoted } from './parts.js';
import { unfreezeAllSteps, unfreezeSteps } from './remedies.js';
import { visitor } from './visitor.js';

/** How many frozen pools get a banner of their own. One more banner names all the others. */
export const maxBanners = 20;

const meanings = {
  acquire_ambiguous: 'A claim could not be settled, so a worker may exist that the ledger does not count.',
  receipt_invalid: 'A holder sent a retirement receipt that did not verify, or did not match its lease.',
  worker_unproven: 'There is no proof that a worker and its root volume are gone.',
  replacement_ambiguous: 'It could not be settled whether a slot reopened.',
  lifecycle_failure: 'A worker’s launch or retirement went wrong in a way that may have left it running.',
  orphan_found: 'A worker or a volume exists that no lease accounts for.',
  ledger_drift: 'A key in etcd does not parse, or was changed behind the ledger’s back.',
  restored: 'The store went back in time, so workers may exist that it does not know.',
  operator: 'Somebody froze it by hand.',
};

/** The banners of all the pools that have a freeze of their own. Where there are several, each is folded into a line. */
export function frozenBanners(pools, failed, now) {
  const frozen = pools.filter((pool) => pool.freeze);
  const rest = frozen.slice(maxBanners);
  return h('div.stack.banners',
    frozen.slice(0, maxBanners).map((pool) => frozenBanner(pool, failed, now, frozen.length > 1)),
    rest.length > 0 && h('details.frozen', { key: 'rest' }, h('summary', h('h2', glyph('frozen'), `${count(rest.length)} more pools are frozen`)),
      h('p.badges', rest.map((pool) => poolLink(pool.name)))),
    frozen.length > 1 && !visitor().tenant && h('p.hint', 'The runbook shows how to ', h('a', { href: runbookHref('open-many-pools') }, 'open many pools at once'), '.'));
}

export function frozenBanner(pool, failed, now, folded = false) {
  const owner = pool.owner ?? 'nobody is named in the config';
  return banner({ key: pool.name, title: [poolLink(pool.name), ' is frozen'], freeze: pool.freeze, owner, steps: unfreezeSteps(pool, failed), folded }, now);
}

export function allFrozenBanner(freeze, now) {
  return banner({ key: '*', title: 'All pools are frozen', freeze, steps: unfreezeAllSteps() }, now);
}

function banner({ key, title, freeze: { causes: [first, ...later] }, owner, steps, folded }, now) {
  const headline = h('h2', glyph('frozen'), title);
  const body = h('div.columns',
    h('div',
      h('p.meaning', meanings[first.reason]),
      facts([
        ['Reason', h('code', first.reason)],
        ['Since', first.at && `${moment(first.at)} (${age(first.at, now)} ago)`],
        ['Cause', (first.subject || first.note) && cause(first)],
        ['Frozen by', first.by && quoted(first.by)],
        ['Owner', owner && h('strong', quoted(owner))],
        ['Since then', later.length > 0 && h('ul', later.map((next) => h('li', `${words(next.reason)} `, cause(next))))],
      ]),
      h('p', h('a', { href: runbookHref(first.reason) }, 'What the runbook says about this'))),
    // A tenant cannot see the leases that block, so any commands shown to one would be incomplete.
    h('div', h('h3', 'The way back'), visitor().tenant ? h('p', 'Only an operator can open it. Your waiters keep their places until then.') : steps));
  if (folded) {
    const gist = [words(first.reason), first.at && `${age(first.at, now)} ago`].filter(Boolean).join(' · ');
    return h('details.frozen', { key: `frozen ${key}` }, h('summary', headline, h('span', gist)), body);
  }
  return h('section.frozen', { key: `frozen ${key}` },
    h('header', { role: 'alert' }, headline, h('span', 'Nothing new starts. Holders can still renew and finish.')), body);
}

function cause({ subject = '', note }) {
  return [note && quoted(note), note && subject && h('br'), looksLikeLeaseID(subject) ? ['lease ', leaseLink(subject)] : subject && quoted(subject)];
}
