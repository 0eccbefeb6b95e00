// The details of the trials. They are most of the file, so they are parsed only when needed.

import { embedded } from "./dom.js";

/** @type {string | undefined} */
let trialLines;

/** @type {Map<number, {input: PageText, trials: Map<number, Trial>}> | undefined} */
let detailsByRow;

/**
 * The first entry at a row, or at a row and a column, without parsing the others.
 * @param {...number} position
 * @returns {TrialEntry | undefined}
 */
export function entryAt(...position) {
  trialLines ??= document.getElementById("trials-data")?.textContent ?? "";
  const start = trialLines.indexOf(`\n[${position.join()},`);
  if (start < 0) return undefined;
  return JSON.parse(trialLines.slice(start, trialLines.indexOf("\n", start + 1)));
}

/**
 * The case and the trials of a row. The first call parses those of all rows.
 * @param {number} index
 */
export function rowDetails(index) {
  if (!detailsByRow) {
    detailsByRow = new Map();
    for (const [row, column, trial, input] of /** @type {TrialEntry[]} */ (embedded("trials"))) {
      if (input) detailsByRow.set(row, { input, trials: new Map() });
      detailsByRow.get(row)?.trials.set(column, trial);
    }
  }
  return detailsByRow.get(index);
}
