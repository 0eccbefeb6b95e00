// The grid of cases × trials. Only what is on show becomes elements.

import { caseKey, go } from "./address.js";
import { paged, reveal } from "./controls.js";
import { el, set } from "./dom.js";
import { FIRST_CELLS } from "./filter.js";
import { firstToRead, square, tagList, trialName, trialNumber } from "./marks.js";

const FIRST_ROWS = 15;

/**
 * The choices that open a trial.
 * @param {Row} row
 * @param {number} column
 */
export const trialAddress = (row, column) => ({
  case: caseKey(row),
  trial: `${trialNumber(row, column)}`,
});

/** @param {Match} match */
function gridRow(match) {
  const { row, scored, columns } = match;
  const cell = (/** @type {number} */ at) => {
    const column = columns[at] ?? 0;
    const title = trialName(match, column);
    const attributes = { type: "button", title, "aria-label": title, tabindex: at ? -1 : 0 };
    const element = set(square("button", scored.marks.charAt(column)), attributes);
    element.addEventListener("click", () => go(trialAddress(row, column)));
    return element;
  };
  const cells = set(el("div.cells"), { role: "group", "aria-label": `Trials of ${row.id}` });
  const element = el(
    "div.row",
    el("div.case", el("span.name", row.id), tagList(row)),
    el("div.result", scored.result),
    paged(cells, { total: columns.length, first: FIRST_CELLS, noun: "trial" }, cell),
    set(el("div.why", scored.why), { title: scored.why ?? "" }),
  );
  element.addEventListener("click", ({ target }) => {
    const isTaken = target instanceof HTMLButtonElement || getSelection()?.toString();
    if (!isTaken) go(trialAddress(row, firstToRead(scored, columns)));
  });
  return element;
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
  if (!row || event.altKey || event.metaKey || !(target instanceof HTMLElement)) return;
  event.preventDefault();
  target.focus();
}

/** @param {Row[]} rows */
export function caseGrid(rows) {
  const element = el("div.grid");
  const widest = rows.reduce((most, { marks }) => Math.max(most, marks.length), 1);
  element.style.setProperty("--columns", `${Math.min(widest, 25)}`);
  element.addEventListener("keydown", moveFocus);
  return {
    element,
    /** @param {Match[]} matches */
    draw(matches) {
      element.classList.toggle("unexplained", !matches.some(({ scored }) => scored.why));
      const amounts = { total: matches.length, first: FIRST_ROWS, noun: "case" };
      paged(element, amounts, (line) => gridRow(/** @type {Match} */ (matches[line])));
    },
    /**
     * @param {number} line
     * @param {number} at
     */
    focus(line, at) {
      reveal(reveal(element, line)?.querySelector(".cells"), at)?.focus();
    },
  };
}
