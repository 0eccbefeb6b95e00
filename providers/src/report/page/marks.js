// The square of a trial. Its mark is a letter for its result, as a capital if it needed a retry.

import { el } from "./dom.js";

/** @type {Record<string, string>} */
export const MARKS = { p: "Passed", f: "Failed", e: "Error", t: "Timed out", u: "Not scored" };

/** @param {string} mark */
export const wasRetried = (mark) => mark < "a";

/** @param {string} mark */
export const hasPassed = (mark) => mark === "p" || mark === "P";

/** @param {string} mark */
export const markName = (mark) =>
  `${MARKS[mark.toLowerCase()]}${wasRetried(mark) ? ", after a retry" : ""}`;

/**
 * @param {string} tag
 * @param {string} mark
 */
export const square = (tag, mark) =>
  el(`${tag}.cell.is-${mark.toLowerCase()}${wasRetried(mark) ? ".retried" : ""}`);

/**
 * @param {Row} row
 * @param {number} column
 */
export const trialNumber = (row, column) => row.numbers?.[column] ?? column + 1;

/**
 * @param {Line} line
 * @param {number} column
 */
export const trialName = ({ row, scored }, column) =>
  `Trial ${trialNumber(row, column)}: ${markName(scored.marks.charAt(column))}`;

/**
 * The first of `columns` whose trial did not pass, or else the first.
 * @param {Scored} scored
 * @param {number[]} columns
 */
export const firstToRead = ({ marks }, columns) =>
  columns.find((column) => !hasPassed(marks.charAt(column))) ?? columns[0] ?? 0;

/** @param {string} id */
export const caseTitle = (id) => (/^\d+$/.test(id) ? `Case ${id}` : id);

/** @param {Row} row */
export const tagList = ({ tags = [] }) => [...new Set(tags)].map((tag) => el("span.tag", tag));
