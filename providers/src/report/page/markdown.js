// The Markdown that models write, as elements. Links, images and HTML stay as they were written.

import { el, set } from "./dom.js";

const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^#{1,6} +(.*)/;
const LIST_ITEM = /^( *)([-*+]|\d{1,9}[.)]) +(.*)/;
const QUOTE = /^> ?/;
const RULE = /^(-{3,}|\*{3,})$/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[-:| ]+$/;
/** Code, bold and italics. A star beside a space or inside a word may be arithmetic. */
const SPAN =
  /(`[^`\n]+`|(?<![\w*])\*\*[^\s*][^*\n]*\*\*(?!\w)|(?<![\w*])\*\p{L}[^*\n]*(?<=\S)\*(?![\w*]))/u;

/**
 * Whether `text` has marks that plain text and logs seldom have.
 * @param {string} text
 */
export const isMarkdown = (text) =>
  /^(```|#{2,6} |\|? ?:?---+:? ?\|)|(?<!\w)\*\*\p{L}[^*\n]*\*\*/mu.test(text);

/**
 * @param {string} text
 * @returns {Child}
 */
const spans = (text) =>
  text.split(SPAN).map((piece, at) => {
    if (at % 2 === 0) return piece;
    if (piece.startsWith("`")) return el("code", piece.slice(1, -1));
    return piece.startsWith("**")
      ? el("b", spans(piece.slice(2, -2)))
      : el("i", piece.slice(1, -1));
  });

/** @param {string[]} lines The titles, the rule and the rows. */
function markdownTable([titles = "", , ...rows]) {
  const row = (/** @type {string} */ tag, /** @type {string} */ line) => {
    const cells = line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/);
    return el(
      "tr",
      cells.map((cell) => el(tag, spans(cell.trim()))),
    );
  };
  return el(
    "div.scrolls",
    el(
      "table",
      row("th", titles),
      rows.map((line) => row("td", line)),
    ),
  );
}

/** @param {RegExpExecArray} item */
function listItem([, indent = "", marker = "", text = ""]) {
  const item = el("p.item", el("span", /\d/.test(marker) ? marker : "•"), el("span", spans(text)));
  item.style.marginInlineStart = `${Math.min(indent.length, 12) * 0.6}em`;
  return item;
}

/** @param {string} text */
export function markdown(text) {
  const lines = text.split(/\r?\n/);
  let at = 0;
  /** The lines from here that pass `test`. */
  const take = (/** @type {(line: string) => boolean} */ test) => {
    const start = at;
    while (at < lines.length && test(lines[at] ?? "")) at += 1;
    return lines.slice(start, at);
  };
  const startsTable = () => lines[at]?.includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");
  const isProse = (/** @type {string} */ line) =>
    line.trim() !== "" &&
    !startsTable() &&
    ![FENCE, HEADING, LIST_ITEM, QUOTE, RULE].some((start) => start.test(line));

  const block = (/** @type {string} */ line) => {
    if (isProse(line)) return el("p", spans(take(isProse).join("\n")));
    if (startsTable()) return markdownTable(take((row) => row.includes("|")));
    if (QUOTE.test(line)) {
      const quoted = take((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
      return el("blockquote", spans(quoted.join("\n")));
    }
    at += 1;
    const [fence, heading, item] = [FENCE, HEADING, LIST_ITEM].map((start) => start.exec(line));
    if (fence) {
      const code = take((next) => !next.trimStart().startsWith(fence[1] ?? ""));
      at += 1;
      return el("pre", code.join("\n"));
    }
    if (heading) return el("h4", spans(heading[1] ?? ""));
    return item ? listItem(item) : RULE.test(line) ? el("hr") : null;
  };
  const blocks = [];
  while (at < lines.length) blocks.push(block(lines[at] ?? ""));
  return el(
    "div.markdown",
    blocks.map((it) => it && set(it, { dir: "auto" })),
  );
}
