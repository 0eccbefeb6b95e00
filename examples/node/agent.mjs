// @ts-check
// A worker: reads a request from each line of stdin, and prints a reply to it.
import { createInterface } from "node:readline";

/**
 * Stands in for a model that routes tickets.
 * @param {string} ticket
 * @returns {Promise<{team: string}>}
 */
async function route(ticket) {
  return { team: /refund|invoice/i.test(ticket) ? "billing" : "support" };
}

for await (const line of createInterface({ input: process.stdin })) {
  /** @type {{id: number, case: {ticket: string}}} */
  const request = JSON.parse(line);
  const reply = await route(request.case.ticket).then(
    (output) => ({ output }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify({ id: request.id, ...reply }));
}
