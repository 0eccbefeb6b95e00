// The page of one run.

import { latencyChart, timelineChart } from "./charts.js";
import {
  button,
  byline,
  count,
  el,
  leftOut,
  masthead,
  place,
  section,
  sentence,
  table,
} from "./dom.js";
import { caseGrid } from "./grid.js";
import { gateCard, noticeList, publicationSection, worseSection } from "./sections.js";
import { measurements } from "./trial.js";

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

/**
 * @param {Run} run
 * @param {Grid} grid
 */
export function runPage(run, grid) {
  const { about, gates, errors, latency, timeline } = run;
  const cases = caseGrid(grid);
  const title = about.experiment + (about.variant === null ? "" : `, variant ${about.variant}`);
  const scale = latency?.isLog ? ", on a logarithmic scale" : "";
  return [
    masthead(title, byline(about), run, run.facts),
    run.replay && el("p.notice", sentence(run.replay)),
    noticeList(run),
    gates.length > 0 &&
      section(
        "Gates",
        "The dot is what was seen, and a bar is where the truth plausibly lies.",
        gates.map((gate) => gateCard(gate, run.reason)),
      ),
    worseSection(run.worse),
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
