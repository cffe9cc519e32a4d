// Keeps one page's data fresh. Each event triggers a load. A slow poll also picks up changes that leave no
// event, and notices a replica that has stopped answering.

import { follow, get, StreamTimeout } from './api.js';
import { checkVisitor, forgetVisitor } from './visitor.js';

const pollEvery = 5000;
const maxPause = 5000;
const minPause = 400;
const retryAfter = 2000;
const overdueAfter = 3000;
const staleAfter = 15_000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// After a restore, the store lacks some of the events that came before this one.
const isRestore = (event) => event.kind === 'frozen' && event.reason === 'restored';

export class Live {
  /** What the page loaded last, or null. */
  data = null;
  /** Why the last load failed, or null. */
  error = null;
  /** The latest events, oldest first, up to the limit in the page's filter. */
  events = [];
  /** When the data arrived, on this browser's clock. */
  loadedAt = 0;
  /** Set while the data is still that of an earlier choice on the page. */
  reloading = false;
  /** Set while the stream of events is open. */
  streaming = false;
  /** When a stream that hung was last heard, until another one is. Otherwise it is 0. */
  silentSince = 0;

  #page;
  #changed;
  #polling = null;
  #listening = null;
  #wake = () => {};
  #clockOffset = 0;
  /** When the replica last answered, and when the poll that is under way began. */
  #answeredAt = 0;
  #askedAt = 0;

  constructor(page, changed) {
    this.#page = page;
    this.#changed = changed;
  }

  start() {
    this.stop();
    this.#startPolling();
  }

  stop() {
    this.#polling?.abort();
    this.#stopListening();
  }

  /** Drops a load that is under way, and loads again at once. */
  reload() {
    this.reloading = true;
    this.#startPolling();
  }

  /** Whether what is on show may no longer be true. */
  get stale() {
    return this.outdated || (this.data !== null && this.silentSince > 0);
  }

  /** Whether the data is stale, and not only the events. */
  get outdated() {
    const unanswered = Date.now() - this.#answeredAt > pollEvery + staleAfter;
    return this.data !== null && !this.#page.open && (this.error !== null || unanswered);
  }

  /** Whether the replica is taking so long that the data cannot be called live. */
  get overdue() {
    return this.#askedAt > 0 && Date.now() - this.#askedAt > overdueAfter;
  }

  /** The server's time, which stands still while the data is stale. */
  get now() {
    return (this.outdated ? this.loadedAt : Date.now()) + this.#clockOffset;
  }

  #startPolling() {
    this.#polling?.abort();
    this.#polling = new AbortController();
    this.#poll(this.#polling.signal);
  }

  async #poll(signal) {
    while (!signal.aborted && this.error?.status !== 401) {
      const woken = new Promise((resolve) => (this.#wake = resolve));
      const began = performance.now();
      await this.#update(signal);
      // Pausing in proportion to the time that the load took keeps a huge pool from taking over the replica or the browser.
      await sleep(Math.min(maxPause, Math.max(minPause, 3 * (performance.now() - began))));
      await Promise.race([woken, sleep(this.error ? retryAfter : pollEvery)]);
    }
  }

  async #update(signal) {
    this.#askedAt = Date.now();
    const [{ value: data, reason: error }] = await Promise.allSettled([this.#load(signal)]);
    if (signal.aborted) return;
    [this.error, this.reloading, this.#askedAt] = [error ?? null, false, 0];
    if (error) this.#refuse(error);
    else this.#accept(data);
    this.#changed();
  }

  async #load(signal) {
    const { open, events, reloadEvery } = this.#page;
    if (!open) await checkVisitor(signal);
    if (events && !this.#listening) await this.#startListening(signal);
    const stillGood = this.data && !events && !this.error && !this.reloading && Date.now() - this.loadedAt < reloadEvery;
    return stillGood ? this.data : this.#page.load(signal, this.events);
  }

  #accept(data) {
    this.#answeredAt = Date.now();
    if (data === this.data) return;
    if (data.revision < this.data?.revision) {
      // The store is another one, or an earlier one.
      this.#stopListening();
      this.#hear([]);
    }
    this.data = data;
    this.loadedAt = Date.now();
    if (data.at) this.#clockOffset = Date.parse(data.at) - this.loadedAt;
  }

  #refuse({ status }) {
    if (![401, 403, 404].includes(status)) return;
    // What the visitor may no longer see does not stay on the screen.
    this.#stopListening();
    [this.data, this.events] = [null, []];
    if (status === 401) forgetVisitor();
  }

  // The page waits for its first events, or it would say for a moment that there are none. It can do without them.
  async #startListening(signal) {
    const cursor = await this.#readLatest(signal).catch(() => null);
    if (signal.aborted) return;
    this.#listening = new AbortController();
    this.#listen(cursor, this.#listening.signal);
  }

  #stopListening() {
    this.#listening?.abort();
    [this.#listening, this.streaming] = [null, false];
  }

  // Each later stream starts from a new list, because the store may have been restored or replaced since the last one.
  async #listen(firstCursor, signal) {
    for (let cursor = firstCursor; !signal.aborted; cursor = null) {
      const [{ reason: error }] = await Promise.allSettled([this.#readStream(cursor, signal)]);
      if (signal.aborted) return;
      if (error instanceof StreamTimeout) this.silentSince ||= error.heardAt;
      this.streaming = false;
      this.#wake();
      await sleep(retryAfter);
    }
  }

  /** Replaces the events, and returns the cursor that follows them. */
  async #readLatest(signal) {
    const { events, next } = await get('v1/events', { ...this.#page.events, latest: true }, signal);
    this.events = events;
    return events.at(-1)?.cursor ?? next;
  }

  async #readStream(cursor, signal) {
    const filter = this.#page.events;
    const after = cursor ?? await this.#readLatest(signal);
    if (!cursor) this.#wake();
    for await (const batch of follow({ ...filter, after }, signal)) {
      if (batch.some(isRestore)) return;
      [this.streaming, this.silentSince] = [true, 0];
      if (batch.length) this.#hear(this.events.concat(batch).slice(-filter.limit));
    }
  }

  #hear(events) {
    this.events = events;
    this.#wake();
  }
}
