// The signed statements that reopened a proof slot.

import { h } from './dom.js';
import { moment, words } from './format.js';
import { command, empty, facts, panel, quoted } from './parts.js';

export function evidencePanel({ evidence, receipt_digest: digest, state, reason }) {
  if (evidence) {
    return panel('evidence', 'Evidence', 'what reopened the slot',
      h('div.columns', statement('Retirement receipt', evidence.receipt), evidence.worker_proof && statement('Worker proof', evidence.worker_proof)),
      facts([['Receipt digest', h('code', digest)]]));
  }
  const none = state === 'ended' ? `None: the lease ended as “${words(reason)}”.` : 'None yet. A slot of this pool reopens on a signed receipt and a worker proof.';
  return panel('evidence', 'Evidence', '', empty(none));
}

function statement(title, jws) {
  const [header, payload] = jws.split('.', 2).map(decode);
  // A signer may put any number there, and one that is no date must not break the page.
  const shown = (name, value) => (name === 'iat' && value < 1e11 && value > 0 ? moment(1000 * value) : value);
  const claims = Object.entries({ ...payload, alg: header.alg }).map(([name, value]) => [name, quoted(shown(name, value))]);
  return h('div', h('h3', title), facts(claims), h('details', h('summary', 'The signed token'), command(jws)));
}

function decode(part) {
  const bytes = Uint8Array.from(atob(part.replaceAll('-', '+').replaceAll('_', '/')), (c) => c.charCodeAt(0));
  return JSON.parse(new TextDecoder().decode(bytes));
}
