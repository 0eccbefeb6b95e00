// The evidence of a sequential gate, the latencies and the timeline.
//
// Shapes are stretched to the width of the page and labels are laid over them, so that text keeps
// its size on any screen. Positions are shares of the plot, from its bottom left.

import { count, counted, duration, el, fill, place, set } from "./dom.js";
import { labelAt, ticks } from "./interval.js";

/** @typedef {[x: number, y: number]} Point */

const SVG = "http://www.w3.org/2000/svg";

/**
 * @param {string} style
 * @param {Point[]} points
 */
function shape(style, points) {
  const path = points.map(([x, y]) => `${(1000 * x).toFixed(1)},${(100 - 100 * y).toFixed(2)}`);
  return set(document.createElementNS(SVG, "path"), { class: style, d: `M${path.join("L")}` });
}

/**
 * @param {string} selector
 * @param {string} description
 * @param {SVGElement[]} shapes
 * @param {...Child} labels
 */
function plot(selector, description, shapes, ...labels) {
  const frame = { viewBox: "0 0 1000 100", preserveAspectRatio: "none" };
  const picture = fill(set(document.createElementNS(SVG, "svg"), frame), shapes);
  return set(el(selector, picture, labels), { role: "img", "aria-label": description });
}

/** @param {[style: string, label: string, value?: string][]} entries */
function legend(entries) {
  const entry = (/** @type {typeof entries[0]} */ [style, label, value]) =>
    el("li", el(`span.swatch.${style}`), label, value && el("b", value));
  return el("ul.legend", entries.map(entry));
}

/**
 * How the evidence for passing and for failing grew, against the level that decides.
 * @param {Sequential} sequential
 * @param {Decision} decision
 */
export function evidenceChart({ steps, decisive, early, budget }, decision) {
  const last = steps.at(-1);
  if (!last) return null;
  const top = Math.max(decisive * 1.35, ...steps.flatMap((step) => [step.pass, step.fail]));
  const floor = -decisive * 0.75;
  const y = (/** @type {number} */ level) => (level - floor) / (top - floor);
  const line = (/** @type {"pass" | "fail"} */ side) => {
    const points = [{ trials: 0, pass: 0, fail: 0 }, ...steps];
    return shape(
      `line for-${side}`,
      points.map((step) => [step.trials / last.trials, y(step[side])]),
    );
  };
  const progress = `trial ${count(last.trials)} of ${count(budget)} planned`;
  const outcome = early ? `Decided at ${progress}` : `No early decision by ${progress}`;
  const marks = ticks(0, last.trials, 6).filter(Number.isInteger);
  return el(
    "figure.evidence",
    el(
      "figcaption",
      el("b", outcome),
      el(
        "p.muted",
        "Each trial adds evidence for one side. The gate decides as soon as a line reaches the top.",
      ),
    ),
    plot(
      "div.plot",
      `The evidence, trial by trial. ${outcome}.`,
      [line("pass"), line("fail")],
      place(el("span.level.strong", "enough to decide"), { bottom: y(decisive) }),
      place(el("span.level", "no evidence"), { bottom: y(0) }),
      early &&
        place(el(`span.estimate.${decision}`), {
          left: 1,
          bottom: y(Math.max(last.pass, last.fail)),
        }),
    ),
    el(
      "div.axis",
      marks.map((trials) =>
        labelAt("span", trials / last.trials, trials ? count(trials) : "0 trials"),
      ),
    ),
    legend([
      ["for-pass", "Evidence for passing"],
      ["for-fail", "Evidence for failing"],
    ]),
  );
}

/** @param {Histogram} histogram */
export function latencyChart({ least, most, isLog, counts, median, p90 }) {
  const [scale, unscale] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const width = scale(most) - scale(least);
  const x = (/** @type {number} */ ms) => (scale(Math.max(ms, least)) - scale(least)) / width;
  const at = (/** @type {number} */ share) => duration(unscale(scale(least) + share * width));
  const tallest = Math.max(...counts);
  const bins = counts.map((trials, bin) => {
    const range = `${at(bin / counts.length)} to ${at((bin + 1) / counts.length)}`;
    const bar = place(el(trials ? "span.bin" : "span"), { height: trials / tallest });
    return set(bar, { title: `${counted(trials, "trial")}, ${range}` });
  });
  const description = `Latency from ${at(0)} to ${at(1)}, with a median of ${duration(median)}.`;
  const marker = (/** @type {string} */ name, /** @type {number} */ ms) => [
    place(el("span.marker"), { left: x(ms) }),
    labelAt("span.flag", x(ms), name),
  ];
  return el(
    "figure",
    set(
      el(
        "div.plot.bins",
        bins,
        marker("median", median),
        x(p90) - x(median) > 0.1 && marker("p90", p90),
      ),
      { role: "img", "aria-label": description },
    ),
    el(
      "div.axis",
      [0, 0.25, 0.5, 0.75, 1].map((share) => labelAt("span", share, at(share))),
    ),
  );
}

/**
 * The area under a level for each slice.
 * @param {string} style
 * @param {number[]} levels
 * @param {number} top
 */
function area(style, levels, top) {
  /** @type {Point[]} */
  const steps = levels.flatMap((level, slice) => [
    [slice / levels.length, level / top],
    [(slice + 1) / levels.length, level / top],
  ]);
  return shape(style, [[0, 0], ...steps, [1, 0]]);
}

/** @param {Timeline} timeline */
export function timelineChart({ span, succeeded, failed, parked, paused }) {
  // A band for each stretch of slices that were mostly paused, or as paused as any was.
  const enough = Math.min(0.5, Math.max(...paused.levels) || 1);
  const slices = paused.levels.map((share) => (share >= enough ? "#" : " ")).join("");
  const pauses = () =>
    [...slices.matchAll(/#+/g)].map(({ 0: band, index }) =>
      place(el("span.pause"), { left: index / slices.length, width: band.length / slices.length }),
    );
  /**
   * @param {string} selector
   * @param {string} name
   * @param {[style: string, levels: number[]][]} layers From the tallest.
   */
  const strip = (selector, name, layers) => {
    const top = Math.max(1, Math.ceil(Math.max(...layers.flatMap(([, levels]) => levels)) - 0.01));
    const caption = `${name}, up to ${count(top)}`;
    const shapes = layers.map(([style, levels]) => area(style, levels, top));
    return [el("figcaption.muted", caption), plot(selector, caption, shapes, pauses())];
  };
  const running = succeeded.levels.map((level, slice) => level + (failed.levels[slice] ?? 0));
  const unit = [3.6e6, 6e4].find((ms) => span > 3 * ms) ?? 1;
  const marks = ticks(0, span / unit, 4).map((value) => value * unit);
  /** @type {[string, string, Series][]} */
  const totals = [
    ["working", "Attempts that succeeded", succeeded],
    ["wasted", "Attempts that did not", failed],
    ["parked", "Waiting for a retry", parked],
    ["pause", "Run paused by a rate limit", paused],
  ];
  return el(
    "figure",
    strip("div.plot", "Attempts running", [
      ["wasted", running],
      ["working", succeeded.levels],
    ]),
    parked.total > 0 &&
      strip("div.plot.low", "Trials waiting for a retry", [["parked", parked.levels]]),
    el(
      "div.axis",
      marks.map((ms) => labelAt("span", ms / span, duration(ms).replace(/ 0[sm]$/, ""))),
    ),
    legend(
      totals
        .filter(([, , { total }]) => total > 0)
        .map(([style, label, { total }]) => [style, label, duration(total)]),
    ),
    el(
      "p.muted",
      "The times of attempts and of waiting are summed over all trials, so they can be longer than the run.",
    ),
  );
}
