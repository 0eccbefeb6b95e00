// An estimate and its interval, drawn against a bound.

import { el, place, set } from "./dom.js";

/**
 * Round numbers from `least` to `most`, about `wanted` steps apart.
 * @param {number} least
 * @param {number} most
 * @param {number} wanted
 */
export function ticks(least, most, wanted) {
  const rough = (most - least) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((times) => times * power >= rough * 0.8) ?? 10);
  const first = Math.ceil(least / step - 1e-9);
  const length = Math.min(Math.floor(most / step + 1e-9) - first + 1, 20);
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

/**
 * A label at a share of the width, which stays inside at either end.
 * @param {string} selector
 * @param {number} left
 * @param {string} text
 */
export function labelAt(selector, left, text) {
  const edge = left < 0.06 ? ".start" : left > 0.94 ? ".end" : "";
  return place(el(`${selector}${edge}`, text), { left });
}

/**
 * The part of the axis that holds all of `bars`, with some room around it.
 * @param {Bar[]} bars
 * @param {Bar["axis"]} axis
 */
function extent(bars, axis) {
  const figures = bars.flatMap((bar) => [bar.estimate, bar.bound ?? [], bar.interval ?? []].flat());
  const values = figures.map((figure) => figure.value).concat(axis.isChange ? [0] : []);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const room = (most - least) * 0.45 || Math.abs(most) * 0.1 || 0.1;
  const [floor, ceiling] = axis.range ?? [least < 0 ? -Infinity : 0, Infinity];
  return { from: Math.max(least - room, floor), to: Math.min(most + room, ceiling) };
}

/**
 * The parts from which to draw bars that share the axis and the bound of the first.
 * @param {Bar} first
 * @param {Bar[]} bars
 */
export function sharedAxis({ axis, bound }, bars) {
  const { from, to } = extent(bars, axis);
  const x = (/** @type {number} */ value) => (value - from) / (to - from);
  const isFloor = axis.bound?.atLeast !== undefined;
  const requirement = bound && `${isFloor ? "at least" : "at most"} ${bound.text}`;

  const tick = (/** @type {number} */ value) => {
    const shown = Number((axis.isRate ? value * 100 : value).toPrecision(10));
    const sign = axis.isChange && value > 0 ? "+" : "";
    const unit = axis.isRate && !axis.isChange ? "%" : "";
    return labelAt("span", x(value), `${sign}${shown}${unit}`);
  };
  const edge = bound ? x(bound.value) : 0;
  const allowed = isFloor ? { left: edge, width: 1 - edge } : { left: 0, width: edge };
  return {
    /** The label of the bound. It is shifted by as much as keeps it inside the rail. */
    flag() {
      if (!requirement) return null;
      const label = place(el("span.flag", requirement), { left: edge });
      label.style.translate = `${-100 * edge}%`;
      return label;
    },
    /** @param {number} wanted About how many steps to number. */
    numbers: (wanted) =>
      set(el("div.axis", ticks(from, to, wanted).map(tick)), { "aria-hidden": "true" }),
    /**
     * @param {Bar | null} bar
     * @param {Child} [label]
     */
    rail(bar, label) {
      const [left = 0, right = 0] = bar?.interval?.map((end) => x(end.value)) ?? [];
      return el(
        `div.rail.${bar?.decision ?? "notEvaluated"}`,
        bound && [place(el("span.allowed"), allowed), place(el("span.bound"), { left: edge })],
        label,
        axis.isChange && place(el("span.zero"), { left: x(0) }),
        bar?.interval && place(el("span.range"), { left, width: right - left }),
        bar && place(el("span.estimate"), { left: x(bar.estimate.value) }),
      );
    },
  };
}

/**
 * Bars that share an axis and a bound, each with its figures.
 * @param {Bar[]} bars
 */
export function intervals(bars) {
  const [first] = bars;
  if (!first) return null;
  const { flag, numbers, rail } = sharedAxis(first, bars);
  const track = (/** @type {Bar} */ bar) => {
    const { label, estimate, interval } = bar;
    const span = interval && `${interval[0].text} to ${interval[1].text}`;
    return el(
      "div.track",
      el(
        "p.reading",
        label && el("span.name", label),
        el("b", estimate.text),
        span && el("span.muted", span),
      ),
      rail(bar, bar === first && flag()),
    );
  };
  return el("div.intervals", bars.map(track), numbers(6));
}
