// The public HTTP API. Paths are relative, so that the page also works behind a path prefix.

import { withQuery } from './address.js';
import { sentence } from './format.js';

const tokenKey = 'leasehold-token';
const timeout = 30_000;
// This outlasts a replica's default time to settle a write.
const writeTimeout = 90_000;
// A replica sends a keep-alive on a stream every 10 s.
const streamIdleTimeout = 25_000;

/** The longest list that the server gives at once. */
export const maxListed = 10_000;

/** The visitor's token. It lasts as long as the tab, and is never put in a URL. */
export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

/** A refusal by the server. Its status is 0 when there was no answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Turns the server's refusal of a query into {refusal}, for a page to show in place of the answer. It throws any other error on. */
export function refusalOf(error) {
  if (![400, 404, 409, 413, 422].includes(error.status)) throw error;
  return { refusal: `${sentence(error.message)}.` };
}

/** The end of a stream that stayed open, and said nothing after `heardAt`. */
export class StreamTimeout extends Error {
  heardAt = Date.now() - streamIdleTimeout;
}

async function send(path, query, { headers, ...init }) {
  if (token.get()) headers = { ...headers, Authorization: `Bearer ${token.get()}` };
  let response;
  try {
    response = await fetch(withQuery(path, query), { ...init, headers, cache: 'no-store' });
  } catch {
    throw new ApiError(0, 'the replica does not answer');
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? problem.message ?? `the replica answered ${response.status}`);
}

const read = (path, query, signal) => send(path, query, { signal: AbortSignal.any([signal, AbortSignal.timeout(timeout)]) });

/** Returns the JSON at path. Empty values of the query are left out. */
export const get = async (path, query, signal) => (await read(path, query, signal)).json();

export const getText = async (path, signal) => (await read(path, {}, signal)).text();

/** Sends a JSON body, or none if that is undefined, and resolves once the server has accepted it. */
export async function post(path, body) {
  const headers = { 'Content-Type': 'application/json' };
  await send(path, {}, { method: 'POST', headers, body: JSON.stringify(body), signal: AbortSignal.timeout(writeTimeout) });
}

/** Yields batches of events, which may be empty, until the stream ends. It throws a StreamTimeout if the stream hangs. */
export async function* follow(query, signal) {
  const watchdog = new AbortController();
  const watch = () => setTimeout(() => watchdog.abort(), streamIdleTimeout);
  let timer = watch();
  try {
    for await (const batch of stream(query, AbortSignal.any([signal, watchdog.signal]))) {
      clearTimeout(timer);
      timer = watch();
      yield batch;
    }
  } catch (error) {
    throw watchdog.signal.aborted ? new StreamTimeout() : error;
  } finally {
    clearTimeout(timer);
  }
}

// EventSource cannot send a token, so this uses fetch.
async function* stream(query, signal) {
  const response = await send('v1/events', query, { signal, headers: { Accept: 'text/event-stream' } });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partial + chunk.value).split('\n');
    partial = lines.pop();
    const messages = lines.filter((line) => line.startsWith('data:')).map((line) => JSON.parse(line.slice('data:'.length)));
    yield messages.filter((message) => message.cursor);
  }
}
