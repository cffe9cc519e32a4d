// What a launched worker has printed.

import { get } from './api.js';
import { h } from './dom.js';
import { sentence } from './format.js';
import { commandOn, empty, panel } from './parts.js';
import { may } from './visitor.js';

const keptCharacters = 200_000;
const readBytes = 1 << 20;

// Colours and cursor movements, which only a terminal understands.
const escapeSequence = /\u001b\[[0-?]*[ -/]*[@-~]/g;

export class Log {
  #app;
  #text = '';
  /** The last page that was read. */
  #page = null;
  #cut = false;
  #error = null;
  #reading = false;

  constructor(app) {
    this.#app = app;
  }

  /** Reads on, in the background: a provider may be slow, and the rest of the page should not wait for it. */
  async update(lease, signal) {
    const neverThere = this.#error?.status === 404 && lease.state === 'ended';
    if (!lease.provisioner || !lease.worker || !may('logs') || this.#reading || this.#page?.complete || neverThere) return;
    this.#reading = true;
    try {
      do {
        this.#add(await get(`v1/leases/${encodeURIComponent(lease.id)}/logs`, { from: this.#page?.next, worker: this.#page?.worker, limit: readBytes }, signal));
      } while (this.#page.more);
    } catch (error) {
      if (!signal.aborted) this.#error = error;
    }
    this.#reading = false;
    this.#app.draw();
  }

  #add(page) {
    const sameWorker = page.worker === this.#page?.worker;
    const text = (sameWorker ? this.#text : '') + page.text.replace(escapeSequence, '');
    const skipped = page.start > (sameWorker ? this.#page?.next ?? 0 : 0);
    this.#cut = (sameWorker && this.#cut) || skipped || text.length > keptCharacters;
    [this.#text, this.#page, this.#error] = [text.slice(-keptCharacters), page, null];
  }

  view(lease) {
    if (!lease.provisioner || !lease.worker) return false;
    if (!may('logs')) return panel('log', 'Log', '', empty('Reading a worker’s output takes the logs grant, which your token lacks.'));
    const progress = this.#page && (this.#page.complete ? 'complete' : 'following');
    return panel('log', 'Log', this.#cut ? `only its end · ${progress}` : progress,
      this.#text && h('div.log', { tabindex: 0, role: 'group', 'aria-label': 'Output' }, h('pre', this.#text)),
      this.#error ? empty(`${sentence(this.#error.message)}.`) : !this.#text && empty(this.#page ? 'The worker has printed nothing.' : 'Loading…'),
      commandOn('logs', lease.id));
  }
}
