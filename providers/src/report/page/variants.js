// The page of a run with variants.

import { address, caseKey, follow, fragment, go } from "./address.js";
import { count, el, icon, leftOut, linked, section, set, table } from "./dom.js";
import { sharedAxis } from "./interval.js";
import { byline, masthead } from "./masthead.js";
import { gateCard, noticeList, publicationSection, worseSection } from "./sections.js";

/**
 * The relative address of the variant's own page, if it has one, or of a case in it.
 * @param {Variant | undefined} variant
 * @param {CaseId} [id]
 */
function ownPage(variant, id) {
  if (!variant?.link) return undefined;
  const path = [".", ...variant.link.map(encodeURIComponent)].join("/");
  return id ? path + fragment({ case: caseKey(id) }) : path;
}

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
      if (kind === "name") return linked(text, ownPage(variants[row]));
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
  const cases = worst.first.map((it) => [linked(it.id, ownPage(variant, it)), it.why, it.result]);
  const messages = errors.first.map(({ message, ended, retried }) => [
    el("code", message),
    count(ended),
    count(retried),
  ]);
  const page = ownPage(variant);
  const details = el(
    "details.variant",
    el("summary", icon(decision), el("b", about.variant), el("span.muted", about.extent)),
    gates.map((gate) => gateCard(gate, "")),
    worst.total > 0 && table(["Worst cases", "Why", "#Result"], cases),
    leftOut(worst.total - cases.length, "case"),
    errors.total > 0 && table(["Errors", "#Final", "#Retried"], messages),
    leftOut(errors.total - messages.length, "message"),
    worst.total === 0 && el("p.tally.muted", "No finished trial has failed."),
    page && el("p.tally", linked("Every trial, in its own report", page)),
  );
  // The address holds the variant that was opened last.
  const name = about.variant ?? "";
  details.addEventListener("toggle", () => {
    if (details.hasAttribute("open")) go({ variant: name }, "replaceState");
    else if (address().variant === name) go({ variant: "" }, "replaceState");
  });
  follow((choices) => {
    if (choices.variant !== name || details.hasAttribute("open")) return;
    set(details, { open: "" }).scrollIntoView();
  });
  return details;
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
    worseSection(run.worse, (it) =>
      ownPage(
        variants.find(({ about }) => about.variant === it.variant),
        it,
      ),
    ),
    section("Each variant", "Its gates, worst cases and errors.", details),
    publicationSection(run.publication),
  ];
}
