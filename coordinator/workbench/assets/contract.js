// The readiness report and the slot controller's contract.

import { get } from './api.js';
import { h } from './dom.js';

export function contractPage() {
  return { title: 'Readiness', load: (signal) => get('v1/contract', {}, signal), view: ({ data }) => h('pre', JSON.stringify(data, null, 2)) };
}
