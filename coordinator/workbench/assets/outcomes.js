// Adds to the event of a lease's end how its work went, which only the lease itself says.

import { get, refusalOf } from './api.js';

export class Outcomes {
  #byLease = new Map();
  #askedFor;
  #filter;

  /** `filter` selects the leases, and limits how many of the latest to end are read at once. */
  constructor(filter) {
    this.#filter = filter;
  }

  /** Reads the leases that ended last, unless none has ended since it last did. */
  async load(events, signal) {
    const endings = events.filter((event) => event.state === 'ended');
    const last = endings.at(-1)?.cursor;
    if (last === this.#askedFor) return;
    const { leases = [] } = await get('v1/leases', { ...this.#filter, state: 'ended', reverse: true }, signal).catch(refusalOf);
    const known = new Map([...this.#byLease, ...leases.map((lease) => [lease.id, lease.outcome])]);
    this.#byLease = new Map(endings.map((event) => [event.lease, known.get(event.lease)]));
    this.#askedFor = last;
  }

  addTo(events) {
    return events.map((event) => (event.state === 'ended' ? { ...event, outcome: this.#byLease.get(event.lease) } : event));
  }
}
