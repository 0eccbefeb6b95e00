// The page of a run with variants.

import { byline, count, el, icon, leftOut, masthead, section, set, table } from "./dom.js";
import { sharedAxis } from "./interval.js";
import { gateCard, noticeList, publicationSection, worseSection } from "./sections.js";

/**
 * A link to the variant's own page, if it has one. The address is always relative.
 * @param {Variant | undefined} variant
 * @param {string} text
 */
const linkTo = (variant, text) =>
  variant?.link &&
  set(el("a", text), { href: [".", ...variant.link.map(encodeURIComponent)].join("/") });

/**
 * @param {RankedTable} ranked
 * @param {Variant[]} variants
 */
function rankedTable({ columns, rows }, variants) {
  const bars = rows.flatMap((row) => row.bar ?? []);
  const axis = bars[0] && sharedAxis(bars[0], bars);
  /**
   * @param {"th" | "td"} tag
   * @param {(column: RankedTable["columns"][0], at: number) => Child} content
   */
  const line = (tag, content) =>
    el(
      "tr",
      columns.map((column, at) =>
        set(el(`${tag}.is-${column.kind}`, content(column, at)), { "data-title": column.title }),
      ),
    );
  const head = line("th", ({ kind, title }) =>
    kind === "drawing" ? el("div.flags", axis?.flag()) : title,
  );
  const body = rows.map(({ cells, decision, bar }, row) =>
    line("td", ({ kind }, at) => {
      const text = cells[at] ?? "";
      if (kind === "name") return linkTo(variants[row], text) ?? text;
      if (kind === "words") return text && el(`span.standing.${decision}`, text);
      return kind === "drawing" ? axis?.rail(bar) : text;
    }),
  );
  const isDrawn = columns.some(({ kind }) => kind === "drawing");
  const foot = isDrawn && line("td", ({ kind }) => kind === "drawing" && axis?.numbers(4));
  return el("table.ranking", el("thead", head), el("tbody", body), el("tfoot", foot));
}

/**
 * @param {Variant} variant
 * @param {Decision} decision
 */
function variantDetails(variant, decision) {
  const { about, gates, worst, errors } = variant;
  const cases = worst.first.map(({ id, result, why }) => [id, why, result]);
  const messages = errors.first.map(({ message, ended, retried }) => [
    el("code", message),
    count(ended),
    count(retried),
  ]);
  const link = linkTo(variant, "Every trial, in its own report");
  return el(
    "details.variant",
    el("summary", icon(decision), el("b", about.variant), el("span.muted", about.extent)),
    gates.map((gate) => gateCard(gate, "")),
    worst.total > 0 && table(["Worst cases", "Why", "#Result"], cases),
    leftOut(worst.total - cases.length, "case"),
    errors.total > 0 && table(["Errors", "#Final", "#Retried"], messages),
    leftOut(errors.total - messages.length, "message"),
    worst.total === 0 && el("p.tally.muted", "No trial failed."),
    link && el("p.tally", link),
  );
}

/** @param {Variants} run */
export function variantsPage(run) {
  const { about, variants } = run;
  const isDrawn = run.table.columns.some(({ kind }) => kind === "drawing");
  const key = isDrawn && " The dot is what was seen, and a bar is where the truth plausibly lies.";
  const replays = variants.map(
    ({ about, replay }) => replay && el("p.notice", `In ${about.variant}, ${replay}.`),
  );
  const details = run.table.rows.map(
    ({ decision }, at) => variants[at] && variantDetails(variants[at], decision),
  );
  return [
    masthead(about.experiment, byline(about), run, run.facts),
    replays,
    noticeList(run),
    section(
      "Variants",
      [`In the table, ${run.table.legend}.`, key],
      rankedTable(run.table, variants),
    ),
    worseSection(run.worse),
    section("Each variant", "Its gates, worst cases and errors.", details),
    publicationSection(run.publication),
  ];
}
