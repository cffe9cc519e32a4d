// The readiness report and the slot controller's contract, both from /v1/contract.

import { get } from './api.js';
import { h } from './dom.js';
import { count, moment, words } from './format.js';
import { badge } from './looks.js';
import { heading, panel, poolLink, quoted, table } from './parts.js';
import { statesPanel } from './states.js';

const verdictLooks = { met: 'held', unmet: 'failed', unknown: 'lapsed' };

export function contractPage() {
  // The report asks etcd many questions, and its answers seldom change.
  return { title: 'Readiness', section: 'Readiness', reloadEvery: 30_000, load: (signal) => get('v1/contract', {}, signal), view };
}

function view({ data }) {
  return h('div.stack.contract',
    heading('Readiness and contract', `Leasehold ${data.release} · contract version ${data.version}`),
    readiness(data.readiness),
    statesPanel(data.transitions),
    h('div.columns',
      panel('invariants', 'What always holds', '', h('ol', data.invariants.map(({ id, statement }) => h('li', { value: id }, statement)))),
      panel('failures', 'Failure classes', '', table('Failure classes', [
        ['Code', (failure) => h('code', failure.code)],
        ['Calls for', (failure) => failure.action, 'prose'],
      ], data.failure_classes))),
    panel('cases', 'Conformance cases', '', h('details', h('summary', `All ${data.cases.length}`), table('Conformance cases', [
      ['Case', (each) => each.id],
      ['Given', (each) => [each.given, each.note && h('small', each.note)], 'prose'],
      ['Result', (each) => h('code', each.result)],
      ['Does not apply', (each) => Object.entries(each.excused ?? {}).map(([path, why]) => h('small', `${path}: ${why}`)), 'prose'],
    ], data.cases))));
}

function readiness({ ready, at, driver, prerequisites, pools, advice }) {
  // A confined visitor gets the verdicts alone, and a tenant no counts of events.
  const detailed = prerequisites.some((check) => check.observed);
  const counted = (title, field) => pools.some((pool) => field in pool) && [title, (pool) => count(pool[field] ?? 0), 'number'];
  const met = prerequisites.filter(({ status }) => status === 'met').length;
  const verdict = badge(ready ? 'held' : 'lapsed', `${ready ? 'ready' : 'not yet'}: ${met} of ${prerequisites.length} met`);
  return [
    panel('readiness', 'Ready for production?', verdict,
      table('Prerequisites', [
        ['Prerequisite', (check) => words(check.id)],
        ['Stands', (check) => badge(verdictLooks[check.status], check.status)],
        detailed && ['Observed', (check) => [quoted(check.observed), check.fix && h('small', `To fix: ${check.fix}`)], 'prose'],
      ], prerequisites),
      advice?.map((text) => h('p', h('strong', 'Worth doing: '), quoted(text))),
      h('p.hint', `Observed by this replica at ${moment(at)}. Driver: ${driver}.`, !detailed && ' What was observed covers the whole installation, and your token does not.')),
    pools?.length > 0 && panel('activity', 'What the latest events show', '', table('Activity', [
      ['Pool', (pool) => [poolLink(pool.name), ' ', pool.frozen && badge('frozen')]],
      ['In use', (pool) => `${count(pool.held)} / ${count(pool.slots)}`, 'number'],
      counted('Acquisitions', 'acquisitions'),
      counted('Replacements', 'replacements'),
      counted('Freezes', 'freezes'),
    ], pools)),
  ];
}
