// The page that compares two runs.

import {
  button,
  byline,
  count,
  counted,
  el,
  leftOut,
  masthead,
  section,
  set,
  table,
} from "./dom.js";
import { paged } from "./grid.js";
import { intervals } from "./interval.js";
import { caseTitle, excerpt, markName, panel, square, trialParts } from "./trial.js";

/** @param {Side} side */
const outcomeOf = ({ marks, result }) =>
  el(
    "span.side",
    [...marks].map((mark) => set(square("span", mark), { title: markName(mark) })),
    el("span.result", result),
  );

/**
 * Opens a case with the two runs side by side, and steps through the others.
 * @param {Changed[]} changes
 */
function changePanel(changes) {
  let at = 0;
  const show = panel("dialog.wide", (step) => open(changes[at + step]));
  const column = (/** @type {string} */ name, /** @type {Side} */ side) =>
    el(
      "div",
      el("header", el("h3", `${name}, trial ${side.number}`), outcomeOf(side)),
      trialParts(side.trial),
    );
  const open = (/** @type {Changed | undefined} */ change) => {
    if (!change) return;
    at = changes.indexOf(change);
    show(caseTitle(change.id), `From ${change.base.result} to ${change.new.result}`, [
      excerpt("Input", change.input),
      el("div.columns.sides", column("Base", change.base), column("New", change.new)),
    ]);
  };
  return open;
}

/**
 * @param {string} title
 * @param {Listed<Changed>} list
 * @param {(change: Changed) => void} open
 */
function changeList(title, { first, total }, open) {
  const line = (/** @type {number} */ at) => {
    const change = /** @type {Changed} */ (first[at]);
    const sides = [outcomeOf(change.base), el("span.muted", "→"), outcomeOf(change.new)];
    return button("button.change", [el("span.name", change.id), sides], () => open(change));
  };
  return section(
    title,
    total > 0 && `${counted(total, "case")}, largest change first.`,
    paged(el("div.changes"), { total: first.length, first: 15, noun: "case" }, line),
    total === 0 && el("p.tally.muted", "No case"),
    leftOut(total - first.length, "case"),
  );
}

/**
 * @param {string} title
 * @param {string} hint
 * @param {Listed<string>} list
 */
function nameList(title, hint, { first, total }) {
  const rest = total > first.length && `and ${count(total - first.length)} more`;
  const names = first.map((name) => el("span.tag", name));
  return (
    total > 0 && section(title, `${counted(total, "case")} ${hint}.`, el("p.names", names, rest))
  );
}

/** @param {NonNullable<Comparison["table"]>} table */
function agreement([[both, baseOnly, newOnly, neither], p]) {
  const rows = [
    ["Passed in the base run", count(both), count(baseOnly)],
    ["Failed in the base run", count(newOnly), count(neither)],
  ];
  const titles = ["Cases", "#Now pass", "#Now fail"];
  return section("Agreement", `Exact McNemar test, two-sided: p = ${p}.`, table(titles, rows));
}

/** @param {Comparison} comparison */
export function comparisonPage(comparison) {
  const { base, new: next, means, bars, regressed, improved } = comparison;
  const difference = bars.find((bar) => bar.decision === comparison.decision) ?? bars[0];
  const open = changePanel([...regressed.first, ...improved.first]);
  const unit = difference?.axis.isRate ? " points" : "";
  const span = difference?.interval?.map((end) => end.text).join(" to ");
  const same = comparison.cases - regressed.total - improved.total;
  const facts = [
    { label: "Base", value: means?.[0] ?? "unknown", notes: [base.runId] },
    { label: "New", value: means?.[1] ?? "unknown", notes: [next.runId] },
    {
      label: "Difference",
      value: difference ? difference.estimate.text + unit : "unknown",
      notes: span ? [span] : [],
    },
    {
      label: "Cases that changed",
      value: count(regressed.total + improved.total),
      notes: [
        `${count(regressed.total)} worse, ${count(improved.total)} better, ${count(same)} the same`,
      ],
    },
  ];
  const names = new Set([base.experiment, next.experiment]);
  const about = [byline(base, "Base"), byline(next, "New")];
  return [
    masthead(`${[...names].join(" and ")}, compared`, about, comparison, facts),
    difference &&
      section(
        "Difference",
        `Change from the base run${unit && ", in percentage points"}, paired by case.`,
        el("article.gate", intervals(bars)),
      ),
    el(
      "div.columns",
      changeList("Regressed", regressed, open),
      changeList("Improved", improved, open),
    ),
    comparison.table && agreement(comparison.table),
    nameList("Removed", "only in the base run", comparison.onlyInBase),
    nameList("Added", "only in the new run", comparison.onlyInNew),
    nameList("Edited", "with another value in the new run", comparison.edited),
  ];
}
