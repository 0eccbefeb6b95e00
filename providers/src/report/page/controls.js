// Controls with behaviour of their own: copying, choosing, and lists that are drawn in parts.

import { button, counted, fill, set } from "./dom.js";

/**
 * Gives whether `text` reached the clipboard.
 * @param {string} text
 */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page that is served over plain HTTP, as by many CI servers, has only the older way.
    const supply = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return isCopied;
  }
}

/**
 * A button that puts a text on the clipboard.
 * @param {string} label
 * @param {() => string} text
 */
export function copyButton(label, text) {
  const element = button("button.quiet", label, async () => {
    fill(element, (await copy(text())) ? "Copied" : "Not copied");
    element.addEventListener("blur", () => fill(element, label), { once: true });
  });
  return element;
}

/**
 * A list to choose from.
 * @param {string} label
 * @param {(value: string) => void} choose
 */
export function choice(label, choose) {
  const element = set(document.createElement("select"), { "aria-label": label });
  element.addEventListener("change", () => choose(element.value));
  return {
    element,
    /**
     * @param {string[][]} options A value and its text.
     * @param {string} [chosen]
     */
    offer(options, chosen) {
      fill(
        element,
        options.map(([value, text]) => new Option(text, value, false, value === chosen)),
      );
    },
  };
}

/**
 * The first of `total` things, and a button that draws ten times as many more.
 * @param {HTMLElement} parent
 * @param {{total: number, first: number, noun: string}} amounts
 * @param {(index: number) => HTMLElement} draw
 */
export function paged(parent, { total, first, noun }, draw) {
  let drawn = 0;
  const extend = (/** @type {number} */ by) => {
    const added = Array.from({ length: Math.min(by, total - drawn) }, (_, at) => draw(drawn + at));
    drawn += added.length;
    parent.append(...added);
    if (drawn < total) parent.append(fill(more, counted(total - drawn, `more ${noun}`)));
    else more.remove();
    return added[0];
  };
  const more = button("button.more", "", () => {
    const added = extend(10 * first);
    (added?.querySelector("button") ?? added)?.focus();
  });
  parent.replaceChildren();
  extend(first);
  return parent;
}

/** To reach a thing further down a list than this, too many would have to be drawn. */
const FURTHEST = 1000;

/**
 * The thing at `index` in a list that is `paged`, which draws more until it has that thing.
 * @param {Element | null | undefined} parent
 * @param {number} index
 */
export function reveal(parent, index) {
  const more = parent?.querySelector(":scope > .more");
  const isDrawn = () => !more?.isConnected || index < (parent?.children.length ?? 0) - 1;
  while (more instanceof HTMLElement && index < FURTHEST && !isDrawn()) more.click();
  return /** @type {HTMLElement | undefined} */ (parent?.children[index]);
}
