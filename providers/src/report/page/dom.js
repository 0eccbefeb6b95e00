// Elements and the parts that all pages share. Text enters the page as text nodes alone.

/**
 * An element, from a tag with its classes, as in `p.note.muted`.
 * @param {string} selector
 * @param {...Child} children
 */
export function el(selector, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children);
}

/**
 * Replaces what is in `element`.
 * @template {Element} T
 * @param {T} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) element.append(child);
  };
  element.replaceChildren();
  add(children);
  return element;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number>} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/**
 * Sizes or places an element, by shares of its parent.
 * @param {HTMLElement} element
 * @param {Partial<Record<"left" | "width" | "bottom" | "height", number>>} shares
 */
export function place(element, shares) {
  for (const [side, share] of Object.entries(shares)) {
    element.style.setProperty(side, `${100 * share}%`);
  }
  return element;
}

/**
 * @param {string} selector
 * @param {Child} label
 * @param {() => void} action
 */
export function button(selector, label, action) {
  const element = set(el(selector, label), { type: "button" });
  element.addEventListener("click", action);
  return element;
}

/**
 * A link within the report, or only its text if it leads nowhere.
 * @param {string} text
 * @param {string | undefined} href
 */
export const linked = (text, href) => (href ? set(el("a", text), { href }) : text);

/**
 * The JSON in the block with this name, if the page has one.
 * @param {string} name
 */
export function embedded(name) {
  return JSON.parse(document.getElementById(`${name}-data`)?.textContent ?? "null");
}

const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });

/** @param {number} number */
export const count = (number) => numberFormat.format(number);

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  const short = (/** @type {number} */ value) => Number(value.toPrecision(3));
  const seconds = Math.round(ms / 1000);
  if (ms === 0) return "0s";
  if (ms < 0.9995) return `${short(ms * 1000)}µs`;
  if (ms < 999.5) return `${short(ms)}ms`;
  if (seconds < 60) return `${short(ms / 1000)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

/**
 * A clause that starts with the name of a metric keeps its spelling.
 * @param {string} clause
 */
export const sentence = (clause) =>
  `${clause.replace(/^(the|this|no|every|policy) /, (word) => word.charAt(0).toUpperCase() + word.slice(1))}.`;

/** @type {Record<Decision, string>} */
export const VERDICTS = {
  passed: "Passed",
  failed: "Failed",
  inconclusive: "Inconclusive",
  notEvaluated: "No verdict",
};

/**
 * A disc whose sign tells the decision without its colour.
 * @param {Decision} decision
 */
export const icon = (decision) =>
  set(el(`span.icon.${decision}`), { role: "img", "aria-label": VERDICTS[decision] });

/**
 * @param {string} title
 * @param {Child} hint
 * @param {...Child} content
 */
export const section = (title, hint, ...content) =>
  el("section", el("header", el("h2", title), el("p.muted", hint)), el("div.card", content));

/**
 * A table. A title that starts with `#` is that of a column of numbers.
 * @param {string[]} titles
 * @param {Child[][]} rows
 */
export function table(titles, rows) {
  const kind = (/** @type {number} */ column) => (titles[column]?.startsWith("#") ? ".number" : "");
  const head = titles.map((title, column) => el(`th${kind(column)}`, title.replace("#", "")));
  const line = (/** @type {Child[]} */ cells) =>
    el(
      "tr",
      cells.map((cell, column) => el(`td${kind(column)}`, cell)),
    );
  return el("table", el("thead", el("tr", head)), el("tbody", rows.map(line)));
}

/** Where to find what a page leaves out. */
export const WHOLE = "in the run's outcome.json";

/**
 * A card's last line, which counts what it does not list.
 * @param {number} rest
 * @param {string} noun
 */
export const leftOut = (rest, noun) =>
  rest > 0 && el("p.tally.muted", `And ${counted(rest, `more ${noun}`)}, ${WHOLE}.`);
