// The page that compares two runs.

import { address, caseKey, follow, go } from "./address.js";
import { paged, reveal } from "./controls.js";
import { button, count, counted, el, leftOut, section, set, table } from "./dom.js";
import { intervals } from "./interval.js";
import { caseTitle, markName, square } from "./marks.js";
import { byline, masthead } from "./masthead.js";
import { panel } from "./panel.js";
import { twoTrials } from "./trial.js";

/** @param {Side} side */
const outcomeOf = ({ marks, result }) =>
  el(
    "span.side",
    [...marks].map((mark) => set(square("span", mark), { title: markName(mark) })),
    el("span.result", result),
  );

/**
 * Shows the case that the address names with the two runs side by side, and steps through the others.
 * @param {Comparison} comparison
 */
function followChanges({ regressed, improved, expectedFields }) {
  const changes = [...regressed.first, ...improved.first];
  let at = -1;
  const { show, hide } = panel((step) => {
    const next = changes[at + step];
    if (next) go({ case: caseKey(next) }, "replaceState");
  });
  const column = (/** @type {string} */ name, /** @type {Side} */ side) => ({
    heading: [el("h3", `${name}, trial ${side.number}`), outcomeOf(side)],
    trial: side.trial,
  });
  const focusLast = () => {
    const [worse, better] = document.querySelectorAll(".changes");
    const { length } = regressed.first;
    (at < length ? reveal(worse, at) : reveal(better, at - length))?.focus();
  };
  follow(() => {
    const change = changes.find((it) => caseKey(it) === address().case);
    if (!change) return hide() && focusLast();
    const { id, input, base, new: next } = change;
    at = changes.indexOf(change);
    show({
      title: caseTitle(id),
      note: `From ${base.result} to ${next.result}`,
      content: twoTrials(input, expectedFields, [column("Base", base), column("New", next)]),
    });
  });
}

/**
 * @param {string} title
 * @param {Listed<Changed>} list
 */
function changeList(title, { first, total }) {
  const line = (/** @type {number} */ at) => {
    const change = /** @type {Changed} */ (first[at]);
    const sides = [outcomeOf(change.base), el("span.muted", "→"), outcomeOf(change.new)];
    return button("button.change", [el("span.name", change.id), sides], () =>
      go({ case: caseKey(change) }),
    );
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
  followChanges(comparison);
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
    el("div.columns", changeList("Regressed", regressed), changeList("Improved", improved)),
    comparison.table && agreement(comparison.table),
    nameList("Removed", "only in the base run", comparison.onlyInBase),
    nameList("Added", "only in the new run", comparison.onlyInNew),
    nameList("Edited", "with another value in the new run", comparison.edited),
  ];
}
