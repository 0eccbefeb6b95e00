// One trial in full, and the panel that it opens in.

import { button, count, duration, el, fill, icon, place, set, table, WHOLE } from "./dom.js";

/** @type {Record<string, string>} */
export const MARKS = { p: "Passed", f: "Failed", e: "Error", t: "Timed out", u: "Not scored" };

/** @param {string} mark */
export const wasRetried = (mark) => mark < "a";

/** @param {string} mark */
export const markName = (mark) =>
  `${MARKS[mark.toLowerCase()]}${wasRetried(mark) ? ", after a retry" : ""}`;

/** @param {string} id */
export const caseTitle = (id) => (/^\d+$/.test(id) ? `Case ${id}` : id);

/**
 * The square of one trial.
 * @param {string} tag
 * @param {string} mark
 */
export const square = (tag, mark) =>
  el(`${tag}.cell.is-${mark.toLowerCase()}${wasRetried(mark) ? ".retried" : ""}`);

/**
 * Lays JSON out without parsing it, so that long numbers stay exact and a cut text still shows.
 * @param {string} json
 */
function indented(json) {
  const tokens = json.match(/"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g) ?? [];
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, 20)))}`;
  return tokens.map((token, index) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (token === "{" || token === "[" || token === ",") return token + newline();
    if (token === "}" || token === "]") return newline() + token;
    if (tokens[index + 1] === ":") return el("span.key", token);
    return token === ":"
      ? ": "
      : token.replace(/\\./g, (pair) => (pair === "\\n" ? "\\n\n" : pair));
  });
}

/**
 * @param {string} title
 * @param {...Child} content
 */
const part = (title, ...content) => el("section.part", el("h3", title), content);

/**
 * @param {string} title
 * @param {Excerpt} excerpt
 */
export const excerpt = (title, { text, json, cut }) =>
  part(
    title,
    el("pre", json ? indented(text) : text || el("i.muted", "empty"), cut && "…"),
    cut && el("p.muted", `Cut here. The whole text is ${WHOLE}.`),
  );

/** @param {Measurement[]} metrics */
export function measurements(metrics) {
  const line = (/** @type {Measurement} */ { name, passed, value, notes = [] }) => {
    const decision = passed ? "passed" : "failed";
    return el(
      "li",
      passed === undefined ? el("span.icon.blank") : icon(decision),
      el(
        "div",
        el("b", name),
        passed === undefined && el("span.value", value ?? "no value"),
        notes.map((note) => el("p.muted", note)),
      ),
    );
  };
  return el("ul.checks", metrics.map(line));
}

/** @param {Attempt[]} attempts */
function attemptTable(attempts) {
  const start = attempts[0]?.at ?? 0;
  const span = Math.max(...attempts.map(({ at, took }) => at + took - start)) || 1;
  const endings = { failed: "Failed", timedOut: "Timed out", canceled: "Canceled" };
  const line = (/** @type {Attempt} */ { number = 1, at, took, failed, throttled }) => {
    const bar = el(failed ? "span.wasted" : "span.working");
    return [
      `${number}`,
      [
        throttled ? "Throttled" : failed ? endings[failed[0]] : "Succeeded",
        failed && el("p.muted", failed[1]),
      ],
      duration(at),
      duration(took),
      attempts.length > 1 &&
        el("div.meter", place(bar, { left: (at - start) / span, width: took / span })),
    ];
  };
  return table(["No.", "Ending", "#Began at", "#Took", ""], attempts.map(line));
}

/** @param {[label: string, value: string]} link */
function trace([label, value]) {
  const isAddress = /^https?:\/\/\S+$/i.test(value);
  const link = { href: value, target: "_blank", rel: "noopener noreferrer" };
  return el("p", `${label}: `, isAddress ? set(el("a", value), link) : el("code", value));
}

/** @param {Trial} trial */
export function trialParts({ output, error, metrics, attempts, usage, links }) {
  const tokens = usage && `${count(usage.inputTokens)} tokens in, ${count(usage.outputTokens)} out`;
  return [
    error !== undefined && part("Error", el("pre.error", error)),
    output && excerpt("Output", output),
    attempts.map(({ number = 1, annotations = [] }) =>
      annotations.map(([name, text]) =>
        excerpt(attempts.length > 1 ? `${name}, attempt ${number}` : name, text),
      ),
    ),
    metrics && part("Checks", measurements(metrics)),
    attempts.length > 0 && part("Attempts", attemptTable(attempts)),
    usage && part("Usage", el("p", tokens, usage.cost !== 0 && `; cost ${count(usage.cost)}`)),
    links && part("Traces", links.map(trace)),
  ];
}

/**
 * A panel at the side of the page. The left and right keys step through what it can show.
 * @param {string} selector
 * @param {(step: number) => void} go
 */
export function panel(selector, go) {
  const [heading, body] = [el("div"), set(el("div.body"), { tabindex: 0, autofocus: "" })];
  const dialog = /** @type {HTMLDialogElement} */ (el(selector));
  /** @type {[sign: string, name: string, action: () => void][]} */
  const controls = [
    ["‹", "Previous", () => go(-1)],
    ["›", "Next", () => go(1)],
    ["×", "Close", () => dialog.close()],
  ];
  const buttons = controls.map(([sign, name, action]) =>
    set(button("button.square", sign, action), { "aria-label": name, title: name }),
  );
  set(heading, { id: "panel-title", "aria-live": "polite" });
  fill(set(dialog, { "aria-labelledby": "panel-title" }), el("header", heading, buttons), body);
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  dialog.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") go(key === "ArrowLeft" ? -1 : 1);
  });
  document.body.append(dialog);
  return (/** @type {string} */ title, /** @type {Child} */ note, /** @type {Child} */ content) => {
    fill(heading, el("h2", title), el("p.muted", note));
    fill(body, content).scrollTop = 0;
    if (!dialog.open) dialog.showModal();
  };
}
