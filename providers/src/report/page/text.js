// A titled part of the panel that holds a case, an output or another text, which can be copied.

import { copyButton } from "./controls.js";
import { button, el, fill, set, WHOLE } from "./dom.js";
import { decoded } from "./json.js";
import { drawValue, plainText } from "./value.js";

/** The names of fields that hold an expected answer by custom. */
const ANSWER =
  /^(expected.*|(gold|reference|correct|ideal)?_?answers?|reference|gold|ideal|ground_?truth|target|label)$/i;

/**
 * @param {string} title
 * @param {...Child} content
 */
export const part = (title, ...content) =>
  el("section.part", el("header", el("h3", title)), content);

/**
 * A value in its box. A conversation needs none.
 * @param {Value} value
 * @param {ValueOptions} options
 */
export function boxed(value, options) {
  const drawn = drawValue(value, options);
  return drawn.matches(".chat") ? drawn : el("div.box", drawn);
}

/**
 * @param {string} title
 * @param {PageText} whole
 * @param {ValueOptions & {value?: Value}} options `value` is what to show of the text, if not all.
 */
export function textPart(title, { text, cut }, { value = decoded(text), ...options } = {}) {
  const readable = boxed(value, options);
  const body = el("div", readable);
  const raw = button("button.quiet", "Raw", () => {
    const isRaw = readable.isConnected;
    fill(body, isRaw ? el("div.box", plainText(text)) : readable);
    set(raw, { "aria-pressed": `${isRaw}` });
  });
  const isPlain = readable.matches(".box:has(> pre)");
  return el(
    "section.part",
    el(
      "header",
      el("h3", title),
      !isPlain && set(raw, { "aria-pressed": "false" }),
      copyButton("Copy", () => text),
    ),
    cut &&
      el(
        "p.notice",
        `This is too long for the page, so part of it is left out where marked. All of it is ${WHOLE}.`,
      ),
    body,
  );
}

/**
 * A case as two parts: what was asked, and what was expected, if it has fields for that.
 * @param {PageText | undefined} input
 * @param {string[]} checked The fields that checks expect the output to match.
 */
export function caseParts(input, checked) {
  if (!input) return {};
  const value = decoded(input.text);
  const fields = value instanceof Map ? [...value] : [];
  const answers = fields.filter(([key]) => checked.includes(key) || ANSWER.test(key));
  const rest = fields.filter((field) => !answers.includes(field));
  const [only] = answers.length === 1 ? answers : [];
  return {
    input: textPart("Input", input, {
      folds: true,
      value: rest.length > 0 ? new Map(rest) : value,
    }),
    expected:
      answers.length > 0 &&
      part(
        only && only[0] !== "expected" ? `Expected (${only[0]})` : "Expected",
        boxed(only?.[1] ?? new Map(answers), {}),
      ),
  };
}
