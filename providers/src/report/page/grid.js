// The grid of cases × trials and its filters. Only what is on show becomes elements.

import { button, count, counted, el, embedded, fill, section, set, WHOLE } from "./dom.js";
import {
  caseTitle,
  excerpt,
  MARKS,
  markName,
  panel,
  square,
  trialParts,
  wasRetried,
} from "./trial.js";

/**
 * @typedef {{row: Row, index: number, columns: number[]}} Match The trials that a filter keeps.
 * @typedef {{input: Excerpt, trials: Map<number, Trial>}} Opened
 */

/** How many rows, and cells of a row, are drawn at first. Each "more" draws ten times that. */
const FIRST_ROWS = 15;
const FIRST_CELLS = 250;

/** @type {Map<number, Opened> | undefined} */
let openedRows;

/** @type {string | undefined} */
let trialLines;

/**
 * The first entry at a row, or at a row and a column, without parsing the others.
 * @param {...number} position
 * @returns {TrialEntry | undefined}
 */
function entryAt(...position) {
  trialLines ??= document.getElementById("trials-data")?.textContent ?? "";
  const start = trialLines.indexOf(`\n[${position.join()},`);
  if (start < 0) return undefined;
  return JSON.parse(trialLines.slice(start, trialLines.indexOf("\n", start + 1)));
}

/**
 * What is behind the cells of a row. It is most of the file, so the first search parses it.
 * @param {number} index
 */
function opened(index) {
  if (!openedRows) {
    openedRows = new Map();
    for (const [row, column, trial, input] of /** @type {TrialEntry[]} */ (embedded("trials"))) {
      if (input) openedRows.set(row, { input, trials: new Map() });
      openedRows.get(row)?.trials.set(column, trial);
    }
  }
  return openedRows.get(index);
}

/**
 * @param {Trial | undefined} trial
 * @param {(text: string | undefined) => boolean} has
 */
const mentions = (trial, has) =>
  trial &&
  (has(trial.output?.text) ||
    has(trial.error) ||
    trial.metrics?.some(({ value, notes }) => has(value) || notes?.some(has)) ||
    trial.attempts.some(({ failed }) => has(failed?.[1])));

/**
 * @param {string} mark
 * @param {string} status A letter of `MARKS`, `r` for a retry, or nothing for any.
 */
const hasStatus = (mark, status) =>
  status === "r" ? wasRetried(mark) : !status || mark.toLowerCase() === status;

/**
 * @param {Row[]} rows
 * @param {{status: string, tag: string, text: string}} filter
 * @returns {Match[]}
 */
function matching(rows, { status, tag, text }) {
  // A search box drops line breaks, so any white space matches any other.
  const words = text.trim().split(/\s+/);
  const literal = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(literal.join("\\s+"), "i");
  const has = (/** @type {string | undefined} */ it) => it !== undefined && pattern.test(it);
  return rows.flatMap((row, index) => {
    if (tag && !row.tags?.includes(tag)) return [];
    const isWhole = has(row.id) || row.tags?.some(has) || has(opened(index)?.input.text);
    /** @type {number[]} */
    const columns = [];
    for (let column = 0; column < row.marks.length; column += 1) {
      if (!hasStatus(row.marks.charAt(column), status)) continue;
      if (isWhole || mentions(opened(index)?.trials.get(column), has)) columns.push(column);
    }
    // A row that is too long to draw whole must not hide its failures behind "more".
    const passed = (/** @type {number} */ column) =>
      Number(hasStatus(row.marks.charAt(column), "p"));
    if (columns.length > FIRST_CELLS) columns.sort((a, b) => passed(a) - passed(b));
    return columns.length > 0 ? [{ row, index, columns }] : [];
  });
}

/**
 * @param {Row} row
 * @param {number} column
 */
const trialName = (row, column) =>
  `Trial ${row.numbers?.[column] ?? column + 1}: ${markName(row.marks.charAt(column))}`;

/**
 * Opens a trial, and lets the reader step on through those that the filter keeps.
 * @param {() => Match[]} current
 */
function trialPanel(current) {
  let [line, at] = [0, 0];
  const show = panel("dialog", (step) => {
    const [matches, next] = [current(), at + step];
    const neighbour = matches[line + step];
    if (matches[line]?.columns[next] !== undefined) open(line, next);
    else if (neighbour) open(line + step, step > 0 ? 0 : neighbour.columns.length - 1);
  });
  const open = (/** @type {number} */ newLine, /** @type {number} */ newAt) => {
    [line, at] = [newLine, newAt];
    const match = current()[line];
    const column = match?.columns[at];
    if (!match || column === undefined) return;
    const { row } = match;
    const [input, trial] = [entryAt(match.index)?.[3], entryAt(match.index, column)?.[2]];
    show(
      caseTitle(row.id),
      [square("span", row.marks.charAt(column)), trialName(row, column), tagList(row)],
      [
        input && excerpt("Input", input),
        trial
          ? trialParts(trial)
          : el("p.notice", `This trial is not in the page. It is ${WHOLE}.`),
      ],
    );
  };
  return open;
}

/** @param {Row} row */
const tagList = ({ tags = [] }) => [...new Set(tags)].map((tag) => el("span.tag", tag));

/**
 * The first of `total` things, and a button that draws more of them.
 * @param {HTMLElement} parent
 * @param {{total: number, first: number, noun: string}} amounts
 * @param {(index: number) => HTMLElement} draw
 */
export function paged(parent, { total, first, noun }, draw) {
  let drawn = 0;
  const extend = (/** @type {number} */ by) => {
    const added = Array.from({ length: Math.min(by, total - drawn) }, (_, at) => draw(drawn + at));
    drawn += added.length;
    parent.append(...added);
    if (drawn < total) parent.append(fill(more, counted(total - drawn, `more ${noun}`)));
    else more.remove();
    return added[0];
  };
  const more = button("button.more", "", () => {
    const added = extend(10 * first);
    (added?.querySelector("button") ?? added)?.focus();
  });
  parent.replaceChildren();
  extend(first);
  return parent;
}

/**
 * @param {Match} match
 * @param {(at: number) => void} open
 */
function gridRow({ row, columns }, open) {
  const cell = (/** @type {number} */ at) => {
    const column = columns[at] ?? 0;
    const title = trialName(row, column);
    const attributes = { type: "button", title, "aria-label": title, tabindex: at ? -1 : 0 };
    const element = set(square("button", row.marks.charAt(column)), attributes);
    element.addEventListener("click", () => open(at));
    return element;
  };
  const cells = set(el("div.cells"), { role: "group", "aria-label": `Trials of ${row.id}` });
  return el(
    "div.row",
    el("div.case", set(el("span.name", row.id), { title: row.id }), tagList(row)),
    el("div.result", row.result),
    paged(cells, { total: columns.length, first: FIRST_CELLS, noun: "trial" }, cell),
    set(el("div.why", row.why), { title: row.why ?? "" }),
  );
}

/**
 * Tab reaches each row, and the arrow keys move among the cells.
 * @param {KeyboardEvent} event
 */
function moveFocus(event) {
  const cell = /** @type {HTMLElement} */ (event.target);
  const [row, cells] = [cell.closest(".row"), [...(cell.parentElement?.children ?? [])]];
  const beside = (/** @type {Element | null | undefined} */ other) => {
    const others = other?.querySelectorAll(".cell") ?? [];
    return others[Math.min(cells.indexOf(cell), others.length - 1)];
  };
  const target = {
    ArrowLeft: cell.previousElementSibling,
    ArrowRight: cell.nextElementSibling,
    ArrowUp: beside(row?.previousElementSibling),
    ArrowDown: beside(row?.nextElementSibling),
    Home: cells[0],
    End: cells.at(-1),
  }[event.key];
  if (!row || !(target instanceof HTMLElement)) return;
  event.preventDefault();
  target.focus();
}

/**
 * A button for each status that occurs, which is also the key to the squares.
 * @param {Row[]} rows
 * @param {(status: string) => void} choose
 */
function statusButtons(rows, choose) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const { marks } of rows) {
    for (const mark of marks) totals.set(mark, (totals.get(mark) ?? 0) + 1);
  }
  const statuses = [["", "All"], ...Object.entries(MARKS), ["r", "Retried"]];
  return statuses.flatMap(([status = "", name]) => {
    const total = [...totals].reduce(
      (sum, [mark, n]) => sum + (hasStatus(mark, status) ? n : 0),
      0,
    );
    const sample = status && square("span", status === "r" ? "P" : status);
    const label = [sample, `${name} `, el("span.muted", count(total))];
    const chip = button("button.chip", label, () => choose(status));
    return total > 0 ? [set(chip, { "data-status": status })] : [];
  });
}

/** @param {Grid} grid */
function omissions({ unlistedCases, unopenedTrials }) {
  const notes = [
    unlistedCases > 0 && `The best ${counted(unlistedCases, "case")} are not listed.`,
    unopenedTrials > 0 &&
      `${counted(unopenedTrials, "trial")} cannot be opened or searched here; those that did not pass were kept first.`,
  ].filter(Boolean);
  const text = `To keep this page quick, some of the run is left out. ${notes.join(" ")}`;
  return notes.length > 0 && el("p.notice", `${text} All of it is ${WHOLE}.`);
}

/**
 * The section, and a way to search it from elsewhere on the page.
 * @param {Grid} grid
 */
export function caseGrid(grid) {
  const { rows, metric } = grid;
  const filter = { status: "", tag: "", text: "" };
  /** @type {Match[]} */
  let matches = [];
  const open = trialPanel(() => matches);
  const list = el("div.grid");
  const tally = set(el("p.tally.muted"), { role: "status" });
  const widest = rows.reduce((most, { marks }) => Math.max(most, marks.length), 1);
  list.style.setProperty("--columns", `${Math.min(widest, 25)}`);
  list.classList.toggle("unexplained", !rows.some((row) => row.why));
  list.addEventListener("keydown", moveFocus);

  const update = (/** @type {Partial<typeof filter>} */ change) => {
    matches = matching(rows, Object.assign(filter, change));
    const trials = matches.reduce((sum, { columns }) => sum + columns.length, 0);
    const found = `${counted(trials, "trial")} of ${counted(matches.length, "case")}`;
    fill(tally, trials > 0 ? found : "No trial matches");
    for (const chip of chips)
      set(chip, { "aria-pressed": `${chip.dataset.status === filter.status}` });
    paged(list, { total: matches.length, first: FIRST_ROWS, noun: "case" }, (line) =>
      gridRow(/** @type {Match} */ (matches[line]), (at) => open(line, at)),
    );
  };
  const chips = statusButtons(rows, (status) => update({ status }));

  const tags = [...new Set(rows.flatMap((row) => row.tags ?? []))].sort().slice(0, 1000);
  const options = [new Option("All tags", ""), tags.map((tag) => new Option(tag, tag))];
  const select = set(fill(document.createElement("select"), options), { "aria-label": "Tag" });
  select.addEventListener("change", () => update({ tag: select.value }));
  const box = { type: "search", placeholder: "Search cases and outputs", "aria-label": "Search" };
  const input = set(document.createElement("input"), box);
  input.addEventListener("input", () => update({ text: input.value }));
  update({});

  const scale = metric === null ? "whether the task succeeded" : el("code", metric);
  const element = section(
    "Cases",
    ["Worst first, by ", scale, ". Each square opens a trial."],
    el("div.filters", el("div.chips", chips), tags.length > 0 && select, input),
    omissions(grid),
    list,
    tally,
  );
  const search = (/** @type {string} */ text) => {
    [input.value, select.value] = [text.replace(/\s+/g, " "), ""];
    update({ status: "", tag: "", text });
    element.scrollIntoView();
    input.focus();
  };
  return { element, search };
}
