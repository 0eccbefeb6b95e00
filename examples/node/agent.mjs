// @ts-check
// A worker that holds many requests: it reads one from each line of stdin, and replies when it is done.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * Stands in for a model that routes tickets.
 * @param {string} ticket
 * @param {AbortSignal} signal
 * @returns {Promise<{team: string}>}
 */
async function route(ticket, signal) {
  await sleep(100, undefined, { signal });
  return { team: /refund|invoice/i.test(ticket) ? "billing" : "support" };
}

/** @param {object} message */
const send = (message) => console.log(JSON.stringify(message));

/** @type {Map<number, AbortController>} */
const running = new Map();

// With these heartbeats, a call that blocks the event loop does not make the others time out.
setInterval(() => running.size > 0 && send({ alive: true }), 100).unref();
send({ alive: true });

for await (const line of createInterface({ input: process.stdin })) {
  /** @type {{id: number, cancel?: true, case: {ticket: string}}} */
  const { id, cancel, case: input } = JSON.parse(line);
  if (cancel) {
    running.get(id)?.abort();
    continue;
  }
  const controller = new AbortController();
  running.set(id, controller);
  route(input.ticket, controller.signal)
    .then((output) => send({ id, output }))
    .catch((error) => send({ id, error: String(error) }))
    .finally(() => running.delete(id));
}
