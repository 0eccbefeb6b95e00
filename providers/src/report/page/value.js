// Any value, laid out for reading: text, Markdown, a conversation, or fields and lists.

import { paged } from "./controls.js";
import { conversation, messagesOf } from "./conversation.js";
import { button, el, set } from "./dom.js";
import { decoded } from "./json.js";
import { isMarkdown, markdown } from "./markdown.js";

/** A text with more characters or lines than this is long. */
const LONG = { characters: 2500, lines: 18 };

/**
 * Shows the start of `element` if its `text` is long, with a button for the rest.
 * @param {HTMLElement} element
 * @param {string} text
 */
function folded(element, text) {
  if (text.length <= LONG.characters && text.split("\n").length <= LONG.lines) return element;
  const clip = el("div.folded", element);
  const toggle = button("button.more", "Show all", () => {
    const isFolded = clip.classList.toggle("folded");
    toggle.textContent = isFolded ? "Show all" : "Show less";
    if (isFolded) toggle.scrollIntoView({ block: "nearest" });
  });
  return el("div", clip, toggle);
}

/**
 * Exactly these characters, with each line in its own direction.
 * @param {string} text
 */
export const plainText = (text) => set(el("pre", text || el("i.muted", "empty")), { dir: "auto" });

/**
 * @param {Value} value
 * @returns {value is Fields | Value[]}
 */
const isNested = (value) => value instanceof Map || Array.isArray(value);

/**
 * Whether `value` fits on the line of its key.
 * @param {Value} value
 */
const isShort = (value) =>
  typeof value === "string"
    ? value.length < 60 && !value.includes("\n") && decoded(value) === value
    : !isNested(value);

/**
 * @param {Fields | Value[]} value
 * @param {ValueOptions} options
 */
function members(value, options) {
  const entries = [...value.entries()];
  if (entries.length === 0) return el("code.literal", Array.isArray(value) ? "[]" : "{}");
  if (Array.isArray(value) && value.length <= 100 && value.every(isShort)) {
    const shown = value.map((it) =>
      typeof it === "object" && "literal" in it ? it.literal : JSON.stringify(it),
    );
    return el("code.literal", `[${shown.join(", ")}]`);
  }
  const member = (/** @type {number} */ at) => {
    const [key, inner] = /** @type {[string | number, Value]} */ (entries[at]);
    const name = typeof key === "number" ? `${key + 1}.` : key;
    const isBlock =
      isNested(inner) && typeof key === "string" && !(Array.isArray(inner) && inner.every(isShort));
    return el(
      isBlock ? "div.field.block" : "div.field",
      el("dt", name),
      el("dd", drawValue(inner, options)),
    );
  };
  return paged(el("dl.fields"), { total: entries.length, first: 200, noun: "value" }, member);
}

/**
 * @param {Value} value
 * @param {ValueOptions} options
 * @returns {HTMLElement}
 */
export function drawValue(value, options) {
  if (options.isExact && typeof value === "string") return plainText(value);
  const inner = typeof value === "string" ? decoded(value) : value;
  if (typeof inner === "string") {
    const element =
      inner && (options.isProse || isMarkdown(inner)) ? markdown(inner) : plainText(inner);
    return options.folds ? folded(element, inner) : element;
  }
  if (!isNested(inner)) return el("code.literal", inner.literal);
  const messages = messagesOf(inner);
  return messages ? conversation(messages, drawValue) : members(inner, { folds: options.folds });
}
