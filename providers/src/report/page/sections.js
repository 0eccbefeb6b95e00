// The parts that the page of a run and the page of its variants share.

import { evidenceChart } from "./charts.js";
import { paged } from "./controls.js";
import { count, el, icon, leftOut, linked, section, sentence, table, VERDICTS } from "./dom.js";
import { intervals } from "./interval.js";

/**
 * @param {Gate} gate
 * @param {string} said The reason that the page has already given.
 */
export function gateCard({ name, required, decision, reason, method, bars, notes, detail }, said) {
  // Fixed thresholds are on different metrics, so each needs an axis of its own.
  const axes = bars.some(({ axis }) => JSON.stringify(axis) !== JSON.stringify(bars[0]?.axis));
  const facts = [VERDICTS[decision], !required && "optional", method].filter(Boolean);
  return el(
    "article.gate",
    el("header", icon(decision), el("h3", name), el("p.muted", facts.join(" · "))),
    reason !== said && el("p.explanation", sentence(reason)),
    axes ? bars.map((bar) => intervals([bar])) : intervals(bars),
    notes.map((note) => el("p.explanation.muted", note)),
    detail?.sequential && evidenceChart(detail.sequential, decision),
  );
}

/** @param {Pick<Run, "publication" | "notices">} run */
export function noticeList({ publication, notices }) {
  const unpublished =
    publication.status === "failed" && "A required publication failed; see below.";
  return [unpublished, ...notices].map((text) => text && el("p.notice", text));
}

/**
 * @param {Listed<WorseCase>} worse
 * @param {(worse: WorseCase) => string | undefined} link Where the case can be read.
 */
export function worseSection({ first, total }, link) {
  const line = (/** @type {number} */ at) => {
    const worse = /** @type {WorseCase} */ (first[at]);
    const { variant, id, base, new: next } = worse;
    return el(
      "p.loss",
      el("span.name", linked(id, link(worse))),
      variant !== null && el("span.tag.name", variant),
      el("span.number", `${base} → ${next}`),
    );
  };
  return (
    total > 0 &&
    section(
      "Cases that got worse",
      "From the score in the base to the new one.",
      paged(el("div"), { total: first.length, first: 8, noun: "case" }, line),
      leftOut(total - first.length, "case"),
    )
  );
}

/** @param {Run["publication"]} publication */
export function publicationSection({ status, targets }) {
  if (status === "notRequested") return null;
  const health = {
    succeeded: "Everything arrived.",
    partiallyFailed: "An optional publication failed.",
    failed: "A required publication failed.",
  };
  const rows = targets.map(({ name, required, arrived, failed, error }) => [
    [el("b", name), required ? "" : " (optional)", error && el("p.muted", error)],
    count(arrived),
    count(failed),
  ]);
  const hint = `${health[status]} This never changes the verdict.`;
  return section("Publication", hint, table(["To", "#Arrived", "#Failed"], rows));
}
