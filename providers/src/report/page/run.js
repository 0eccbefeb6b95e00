// The page of one run.

import { evidenceChart, latencyChart, timelineChart } from "./charts.js";
import {
  button,
  byline,
  count,
  el,
  icon,
  leftOut,
  masthead,
  place,
  section,
  sentence,
  table,
  VERDICTS,
} from "./dom.js";
import { caseGrid } from "./grid.js";
import { intervals } from "./interval.js";
import { measurements } from "./trial.js";

/**
 * @param {Gate} gate
 * @param {string} said The reason that the page has already given.
 */
function gateCard({ name, required, decision, reason, method, bars, notes, detail }, said) {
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

/**
 * @param {Run["errors"]} errors
 * @param {(text: string) => void} search
 */
function errorSection({ first, total }, search) {
  const rows = first.map(({ message, ended, retried }) => [
    button("button.message", message, () => search(message.slice(0, 200).replace(/…$/, ""))),
    count(ended),
    count(retried),
  ]);

  return section(
    "Errors",
    "A final error ended its trial. Choose a message to find its trials.",
    table(["Message", "#Final", "#Retried"], rows),
    leftOut(total - first.length, "message"),
  );
}

/**
 * @param {string} title
 * @param {string} noun
 * @param {Listed<Line>} lines
 */
function scoreSection(title, noun, { first, total }) {
  const rows = first.map(({ name, value, rate, samples }) => [
    name,
    rate !== null && el("div.meter", place(el("span.working"), { width: rate })),
    rate === null && value !== "unknown" ? `mean ${value}` : value,
    samples,
  ]);
  const content = [
    table([noun, "", "#Result", "#Trials"], rows),
    leftOut(total - rows.length, noun.toLowerCase()),
  ];
  return total > 0 && section(title, "", content);
}

/** @param {Run["evaluations"][0]} evaluation */
function evaluationCard([name, { first, total }]) {
  const order = new Intl.Collator("en", { numeric: true });
  return el(
    "details.card",
    el("summary", el("b", name), el("span.muted", " The metrics of a run evaluator")),
    measurements(first.sort((a, b) => order.compare(a.name, b.name))),
    leftOut(total - first.length, "metric"),
  );
}

/** @param {Run["publication"]} publication */
function publicationSection({ status, targets }) {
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

/**
 * @param {Run} run
 * @param {Grid} grid
 */
export function runPage(run, grid) {
  const { about, gates, errors, latency, timeline } = run;
  const cases = caseGrid(grid);
  const unpublished =
    run.publication.status === "failed" && "A required publication failed; see below.";
  const scale = latency?.isLog ? ", on a logarithmic scale" : "";
  return [
    masthead(about.experiment, byline(about), run, run.facts),
    run.replay && el("p.notice", sentence(run.replay)),
    [unpublished, ...run.notices].map((text) => text && el("p.notice", text)),
    gates.length > 0 &&
      section(
        "Gates",
        "The dot is what was seen, and a bar is where the truth plausibly lies.",
        gates.map((gate) => gateCard(gate, run.reason)),
      ),
    grid.rows.length > 0 && cases.element,
    errors.total > 0 && errorSection(errors, cases.search),
    timeline && section("Timeline", "Where the time went.", timelineChart(timeline)),
    el(
      "div.flow",
      latency && section("Latency", `Each trial's last attempt${scale}.`, latencyChart(latency)),
      scoreSection("Metrics", "Metric", run.metrics),
      scoreSection("Tags", "Tag", run.tags),
    ),
    publicationSection(run.publication),
    run.evaluations.map(evaluationCard),
  ];
}
