// One trial in full, or two side by side.

import { lastReply } from "./conversation.js";
import { count, duration, el, icon, place, sentence, set, WHOLE } from "./dom.js";
import { decoded } from "./json.js";
import { boxed, caseParts, part, textPart } from "./text.js";

const costFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });

/** @param {Measurement[]} metrics */
export function measurements(metrics) {
  const line = (/** @type {Measurement} */ { name, passed, value, notes = [] }) =>
    el(
      "li",
      passed === undefined ? el("span.icon.blank") : icon(passed ? "passed" : "failed"),
      el(
        "div",
        el("b", name),
        (value !== undefined || passed === undefined) && el("span.value", value ?? "no value"),
        notes.map((note) => el("p.muted", note)),
      ),
    );
  return el("ul.checks", metrics.map(line));
}

/** @param {Attempt[]} attempts */
function attemptList(attempts) {
  const start = attempts[0]?.at ?? 0;
  const span = Math.max(...attempts.map(({ at, took }) => at + took - start)) || 1;
  const endings = { failed: "Failed", timedOut: "Timed out", canceled: "Canceled" };
  const line = (/** @type {Attempt} */ { number = 1, at, took, failed, throttled }) => {
    const bar = el(failed ? "span.wasted" : "span.working");
    return el(
      "li",
      el("b", `${number}. ${throttled ? "Throttled" : failed ? endings[failed[0]] : "Succeeded"}`),
      el("span.muted", `began at ${duration(at)}, took ${duration(took)}`),
      attempts.length > 1 &&
        el("div.meter", place(bar, { left: (at - start) / span, width: took / span })),
      failed && el("p.muted", failed[1]),
    );
  };
  return el("ul.attempts", attempts.map(line));
}

/** @param {[label: string, value: string]} link */
function trace([label, value]) {
  const isAddress = /^https?:\/\/\S+$/i.test(value);
  const link = { href: value, target: "_blank", rel: "noopener noreferrer" };
  return el("p", `${label}: `, isAddress ? set(el("a", value), link) : el("code", value));
}

/**
 * Why it passed or did not.
 * @param {Trial} trial
 */
const findings = ({ error, shortfalls = [], metrics }) => [
  shortfalls.map((it) => el("p.shortfall.failed", icon("failed"), el("span", sentence(it)))),
  error !== undefined &&
    el("div.crash", textPart("Error", { text: error }, { value: error, isExact: true })),
  metrics && part("Checks", measurements(metrics)),
];

/**
 * How it ran.
 * @param {Trial} trial
 */
function record({ attempts, usage, links }) {
  const tokens = usage && `${count(usage.inputTokens)} tokens in, ${count(usage.outputTokens)} out`;
  const cost = usage && usage.cost !== 0 && `; cost ${costFormat.format(usage.cost)}`;
  return [
    attempts.map(({ number = 1, annotations = [] }) =>
      annotations.map(([name, text]) =>
        textPart(attempts.length > 1 ? `${name}, attempt ${number}` : name, text, { folds: true }),
      ),
    ),
    attempts.length > 0 && part("Attempts", attemptList(attempts)),
    usage && part("Usage", el("p", tokens, cost)),
    links && part("Traces", links.map(trace)),
  ];
}

/**
 * The output, beside what was expected. Of a conversation, the last reply stands there.
 * @param {PageText | undefined} output
 * @param {Child} expected
 */
function outputBeside(output, expected) {
  if (!output) return expected;
  const value = decoded(output.text);
  const [whole, reply] = [textPart("Output", output, { value }), lastReply(value)];
  if (!expected) return whole;
  if (reply === undefined) return el("div.pair", expected, whole);
  return [el("div.pair", expected, part("Last reply", boxed(reply, { folds: true }))), whole];
}

const absent = () => el("p.notice", `This trial is not in the page. It is ${WHOLE}.`);

/**
 * @param {PageText | undefined} text The case.
 * @param {string[]} expectedFields
 * @param {Trial | undefined} trial
 */
export function oneTrial(text, expectedFields, trial) {
  const { input, expected } = caseParts(text, expectedFields);
  if (!trial) return [absent(), input, expected];
  return [findings(trial), input, outputBeside(trial.output, expected), record(trial)];
}

/**
 * @param {PageText | undefined} text The case.
 * @param {string[]} expectedFields
 * @param {{heading: Child, trial: Trial | undefined}[]} sides
 */
export function twoTrials(text, expectedFields, sides) {
  const { input, expected } = caseParts(text, expectedFields);
  const columns = sides.map(({ heading, trial }) =>
    el(
      "div",
      el("header", heading),
      el("div", trial ? findings(trial) : absent()),
      el("div", trial?.output && textPart("Output", trial.output)),
      el("div", trial && record(trial)),
    ),
  );
  return [input, expected, el("div.pair.sides", columns)];
}
