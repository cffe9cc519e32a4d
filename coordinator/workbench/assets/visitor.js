// Who is looking, as the server says. A page offers only what the visitor's grants allow, and the server checks again.

import { ApiError, get } from './api.js';

const recheckAfter = 4000;

let identity = null;
let checkedAt = 0;

/** The visitor's identity, or null until it is known. */
export const visitor = () => identity;

export const may = (grant) => identity?.grants.includes(grant) ?? false;

/** Whether the visitor reaches every tenant and every pool. */
export const unconfined = () => identity !== null && !identity.tenant && !identity.pools;

export function forgetVisitor() {
  [identity, checkedAt] = [null, 0];
}

/** Asks the server who the visitor is, unless it has just said. It throws if the visitor may not read. */
export async function checkVisitor(signal) {
  if (Date.now() - checkedAt > recheckAfter) {
    identity = await get('v1/identity', {}, signal);
    checkedAt = Date.now();
  }
  if (!may('read')) throw new ApiError(403, `this page needs the read grant, and the identity ${identity.name} has only: ${identity.grants.join(', ')}`);
}
