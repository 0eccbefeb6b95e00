// The page of one run.

import { caseKey, fragment, go } from "./address.js";
import { caseSection } from "./cases.js";
import { latencyChart, timelineChart } from "./charts.js";
import { button, count, el, leftOut, place, section, sentence, table } from "./dom.js";
import { byline, masthead } from "./masthead.js";
import { gateCard, noticeList, publicationSection, worseSection } from "./sections.js";
import { measurements } from "./trial.js";

/**
 * @param {Run["errors"]} errors
 * @param {Grid["errors"]} trials Those that had each error.
 * @param {HTMLElement} cases The section that lists them.
 */
function errorSection({ first, total }, trials, cases) {
  const rows = first.map(({ message, ended, retried }, at) => {
    const { key, count: found = 0 } = trials[at] ?? {};
    const choose = () => {
      go({ error: key, status: "", tag: "", search: "", only: "" });
      cases.scrollIntoView();
      /** @type {HTMLElement | null} */ (cases.querySelector(".row .cell"))?.focus();
    };
    const label = found > 0 ? button("button.message", message, choose) : el("code", message);
    return [label, count(found), count(ended), count(retried)];
  });
  return section(
    "Errors",
    "A final error ended its trial or a check. Choose a message to list its trials.",
    el("div.messages", table(["Message", "#Trials", "#Final", "#Retried"], rows)),
    leftOut(total - first.length, "message"),
  );
}

/**
 * @param {string} title
 * @param {string} noun
 * @param {Listed<ScoreLine>} lines
 * @param {Child} [hint]
 */
function scoreSection(title, noun, { first, total }, hint) {
  const rows = first.map(({ name, value, rate, samples }) => [
    name,
    rate !== null && el("div.meter", place(el("span.working"), { width: rate })),
    value,
    samples,
  ]);
  const content = [
    table([noun, "", "#Result", "#Trials"], rows),
    leftOut(total - rows.length, noun.toLowerCase()),
  ];
  return total > 0 && section(title, hint, content);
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

/** @param {Run["tests"]} tests */
function testSection({ first, total }) {
  const rows = first.map(({ name, passed, rate, message }) => [
    [el("code", name), el("p.muted", message)],
    passed,
    rate,
  ]);
  return section(
    "Tests",
    "Those that did not always pass, the flaky ones first.",
    table(["Test", "#Passed", "#True rate"], rows),
    leftOut(total - first.length, "test"),
  );
}

/**
 * @param {Run} run
 * @param {Grid} grid
 */
export function runPage(run, grid) {
  const { about, gates, errors, latency, timeline } = run;
  const cases = caseSection(grid, run);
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
    worseSection(run.worse, (it) => fragment({ case: caseKey(it) })),
    run.tests.total > 0 && testSection(run.tests),
    grid.rows.length > 0 && cases,
    errors.total > 0 && errorSection(errors, grid.errors, cases),
    timeline && section("Timeline", "Where the time went.", timelineChart(timeline)),
    el(
      "div.flow",
      latency && section("Latency", `Each trial's last attempt${scale}.`, latencyChart(latency)),
      scoreSection("Metrics", "Metric", run.metrics),
      scoreSection("Tags", "Tag", run.tags, ["By ", el("code", grid.metric), "."]),
    ),
    publicationSection(run.publication),
    run.evaluations.map(evaluationCard),
  ];
}
