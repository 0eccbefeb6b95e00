// Which trials the choices in the address keep.

import { caseKey } from "./address.js";
import { rowDetails } from "./details.js";
import { leaves } from "./json.js";
import { hasPassed, MARKS, wasRetried } from "./marks.js";

/** The choices that filter. */
export const FILTERS = /** @type {const} */ (["status", "tag", "search", "error", "only"]);

/** How many cells of a row are drawn at first. */
export const FIRST_CELLS = 250;

/** @type {WeakMap<PageText, string>} */
const searchedTexts = new WeakMap();

/**
 * The values in `whole` as the panel shows them, without the keys and escapes of JSON.
 * @param {PageText | undefined} whole
 */
function searched(whole) {
  if (!whole || !/^\s*[{[]/.test(whole.text)) return whole?.text;
  if (!searchedTexts.has(whole)) searchedTexts.set(whole, leaves(whole.text).join("\0"));
  return searchedTexts.get(whole);
}

/**
 * Keeps the columns whose case or trial holds `search`.
 * @param {string} search
 * @returns {(match: Match) => number[]}
 */
function bySearch(search) {
  // A search box drops line breaks, so any white space matches any other.
  const words = search.split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(words.join("\\s+"), "i");
  const has = (/** @type {string | undefined} */ it) => it !== undefined && pattern.test(it);
  const mentions = (/** @type {Trial | undefined} */ trial) =>
    trial &&
    (has(searched(trial.output)) ||
      has(trial.error) ||
      trial.metrics?.some(({ value, notes }) => has(value) || notes?.some(has)) ||
      trial.attempts.some(
        ({ failed, annotations }) =>
          has(failed?.[1]) || annotations?.some(([, text]) => has(searched(text))),
      ));
  return ({ row, index, columns }) => {
    const details = rowDetails(index);
    if (has(row.id) || row.tags?.some(has) || has(searched(details?.input))) return columns;
    return columns.filter((column) => mentions(details?.trials.get(column)));
  };
}

/**
 * @param {Match[]} matches
 * @param {(match: Match) => number[]} keep
 */
function narrowed(matches, keep) {
  const kept = [];
  for (const match of matches) {
    const columns = keep(match);
    if (columns.length > 0) kept.push(columns === match.columns ? match : { ...match, columns });
  }
  return kept;
}

/**
 * Every case from the worst, with all its trials, as the chosen metric scores them.
 * @param {Grid} grid
 * @param {string | undefined} metric
 * @returns {Match[]}
 */
export function scoredBy({ rows, allGates, otherMetrics, metric: first }, metric) {
  const chosen = otherMetrics.find(([name]) => name === metric)?.[1];
  const reading = chosen ?? (metric === first ? null : allGates);
  /** Rows of one length share their columns. @type {number[][]} */
  const byLength = [];
  const whole = (/** @type {number} */ index, /** @type {Scored} */ scored) => {
    const { length } = scored.marks;
    byLength[length] ??= [...Array(length).keys()];
    return { index, row: /** @type {Row} */ (rows[index]), scored, columns: byLength[length] };
  };
  return reading?.map(([index, it]) => whole(index, it)) ?? rows.map((row, at) => whole(at, row));
}

/**
 * What every filter keeps but that of the status.
 * @param {Grid} grid
 * @param {Match[]} all
 * @param {Address} choices
 */
export function filtered({ errors }, all, { tag, error, only, search = "" }) {
  const named = /^case\s+(.+)/i.exec(search.trim())?.[1];
  const isNamed = named !== undefined && all.some(({ row }) => row.id === named);
  let kept = all.filter(
    ({ row }) =>
      (!tag || row.tags?.includes(tag)) &&
      (!only || caseKey(row) === only) &&
      (!isNamed || row.id === named),
  );
  if (error) {
    const cells = new Map(errors.find(({ key }) => key === error)?.cells);
    kept = narrowed(kept, ({ index }) => cells.get(index) ?? []);
  }
  return isNamed || !search.trim() ? kept : narrowed(kept, bySearch(search.trim()));
}

/** @type {Record<string, Status>} */
export const STATUSES = {
  "": { name: "All", has: () => true },
  ...Object.fromEntries(
    Object.entries(MARKS).map(([letter, name]) => [
      name.toLowerCase().replace(" ", "-"),
      { name, sample: letter, has: (/** @type {string} */ mark) => mark.toLowerCase() === letter },
    ]),
  ),
  retried: { name: "Retried", sample: "P", has: wasRetried },
  flaky: { name: "Flaky cases" },
};

/**
 * How many trials each status has among `matches`, or for `flaky`, how many cases.
 * @param {Match[]} matches
 */
export function statusCounts(matches) {
  /** @type {Map<string, number>} */
  const marks = new Map();
  for (const { scored, columns } of matches) {
    for (const column of columns) {
      const mark = scored.marks.charAt(column);
      marks.set(mark, (marks.get(mark) ?? 0) + 1);
    }
  }
  return (/** @type {Status} */ { has }) =>
    has
      ? [...marks].reduce((sum, [mark, trials]) => sum + (has(mark) ? trials : 0), 0)
      : matches.filter(({ scored }) => scored.flaky).length;
}

/**
 * @param {Match[]} matches
 * @param {string} status
 */
export function withStatus(matches, status) {
  const has = STATUSES[status]?.has;
  return narrowed(matches, ({ scored: { marks, flaky }, columns }) => {
    if (status === "flaky" && !flaky) return [];
    const kept = status && has ? columns.filter((column) => has(marks.charAt(column))) : columns;
    // A row that is too long to draw whole must not hide its failures behind "more".
    const passed = (/** @type {number} */ column) => Number(hasPassed(marks.charAt(column)));
    return kept.length > FIRST_CELLS ? kept.toSorted((a, b) => passed(a) - passed(b)) : kept;
  });
}
