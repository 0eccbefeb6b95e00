// Shows the trial that the address names, and steps through those that the filter keeps.

import { address, caseKey, go } from "./address.js";
import { choice } from "./controls.js";
import { entryAt } from "./details.js";
import { button, el } from "./dom.js";
import { FIRST_CELLS, withStatus } from "./filter.js";
import { trialAddress } from "./grid.js";
import { caseTitle, firstToRead, square, tagList, trialName, trialNumber } from "./marks.js";
import { panel } from "./panel.js";
import { oneTrial, twoTrials } from "./trial.js";

/**
 * @param {Match} whole
 * @param {string | undefined} number
 */
const columnOf = ({ row, columns }, number) =>
  columns.find((column) => `${trialNumber(row, column)}` === number);

/**
 * @param {Line} line
 * @param {number} column
 */
const trialHeading = (line, column) => [
  square("span", line.scored.marks.charAt(column)),
  trialName(line, column),
];

/**
 * @param {Grid} grid
 * @param {(line: number, at: number) => void} focus Is told where in the grid the reader ended.
 */
export function trialReader({ expectedFields }, focus) {
  /** @type {Match[]} */
  let matches = [];
  /** The place of the open trial in `matches`, which is -1 if the filter does not keep it. */
  let [line, at] = [-1, -1];

  const { show, hide } = panel((step) => {
    const isInRow = matches[line]?.columns[at + step] !== undefined;
    const next = matches[isInRow ? line : line + step];
    const column = isInRow ? next?.columns[at + step] : next?.columns.at(step > 0 ? 0 : -1);
    if (!next || column === undefined) return;
    go(
      { ...trialAddress(next.row, column), beside: isInRow ? address().beside : "" },
      "replaceState",
    );
  });
  const beside = choice("Compare with", (number) => go({ beside: number }, "replaceState"));

  /**
   * @param {Match} whole The case, with all its trials.
   * @param {number} column
   * @param {number | undefined} other
   */
  const open = (whole, column, other) => {
    const { row, index } = whole;
    const input = entryAt(index)?.[3] ?? undefined;
    const side = (/** @type {number} */ it) => ({
      heading: el("h3", trialHeading(whole, it)),
      trial: entryAt(index, it)?.[2],
    });
    const others = (withStatus([whole], "")[0]?.columns ?? []).filter((it) => it !== column);
    const options = others
      .slice(0, FIRST_CELLS)
      .map((it) => [`${trialNumber(row, it)}`, trialName(whole, it)]);
    beside.offer([["", "Compare with…"], ...options], other === undefined ? "" : address().beside);
    const only = {
      only: caseKey(row),
      case: "",
      trial: "",
      beside: "",
      status: "",
      error: "",
      search: "",
      tag: "",
    };
    show({
      title: caseTitle(row.id),
      note: [trialHeading(whole, column), tagList(row)],
      controls: [
        others.length > 0 && beside.element,
        button("button.quiet", "Only this case", () => go(only)),
      ],
      content:
        other === undefined
          ? oneTrial(input, expectedFields, side(column).trial)
          : twoTrials(input, expectedFields, [side(column), side(other)]),
    });
  };

  /**
   * @param {Match[]} all
   * @param {Match[]} kept
   */
  return (all, kept) => {
    const { case: key, trial, beside: number } = address();
    const whole = key ? all.find(({ row }) => caseKey(row) === key) : undefined;
    if (!whole) {
      // With another filter, the place of the last trial means nothing.
      if (kept !== matches) [line, at] = [0, 0];
      if (hide()) focus(line, at);
      return;
    }
    const column = columnOf(whole, trial) ?? firstToRead(whole.scored, whole.columns);
    const other = columnOf(whole, number);
    matches = kept;
    line = kept.findIndex(({ index }) => index === whole.index);
    at = kept[line]?.columns.indexOf(column) ?? -1;
    open(whole, column, other === column ? undefined : other);
  };
}
