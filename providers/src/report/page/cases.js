// The section of cases: the filters, the grid and the panel, all of which follow the address.

import { address, caseKey, follow, go } from "./address.js";
import { choice } from "./controls.js";
import { button, count, counted, el, fill, section, set, WHOLE } from "./dom.js";
import { FILTERS, filtered, STATUSES, scoredBy, statusCounts, withStatus } from "./filter.js";
import { caseGrid } from "./grid.js";
import { square } from "./marks.js";
import { trialReader } from "./reader.js";

/** A button for each status, which is also the key to the squares. */
function statusChips() {
  const chips = Object.entries(STATUSES).map(([key, status]) => {
    const total = el("span.muted");
    const label = [status.sample && square("span", status.sample), `${status.name} `, total];
    return { key, status, total, chip: button("button.chip", label, () => go({ status: key })) };
  });
  return {
    element: el(
      "div.chips",
      chips.map(({ chip }) => chip),
    ),
    /**
     * Those that the whole run lacks are hidden, so the others keep their places.
     * @param {Match[]} all
     * @param {Match[]} kept
     */
    update(all, kept) {
      const inAll = statusCounts(all);
      const inKept = statusCounts(kept);
      for (const { key, status, total, chip } of chips) {
        const isChosen = key === (address().status ?? "");
        total.textContent = count(inKept(status));
        set(chip, { "aria-pressed": `${isChosen}` }).hidden = inAll(status) === 0 && !isChosen;
      }
    },
  };
}

function searchBox() {
  const box = { type: "search", placeholder: "Search, or “case ID”", "aria-label": "Search" };
  const input = set(document.createElement("input"), box);
  // Back undoes a whole search, and not each letter of it.
  input.addEventListener("input", () =>
    go({ search: input.value }, address().search ? "replaceState" : "pushState"),
  );
  return input;
}

/**
 * The filters that were chosen elsewhere on the page, each with a button that drops it.
 * @param {Grid} grid
 * @param {Run["errors"]} errors
 */
function chosenElsewhere(grid, errors) {
  const { error, only } = address();
  const message = errors.first[grid.errors.findIndex(({ key }) => key === error)]?.message;
  const id = only && (grid.rows.find((row) => caseKey(row) === only)?.id ?? only);
  /** @type {(label: string, text: string, change: Address) => Child} */
  const chosen = (label, text, change) =>
    el(
      "p.chosen",
      el("span", label, el("code", text)),
      button("button.quiet", "Clear", () => go(change)),
    );
  return [
    error && chosen("Trials with the error ", message ?? error, { error: "" }),
    id && chosen("Only the case ", id, { only: "" }),
  ];
}

/** @param {Grid} grid */
function omissions({ unlistedCases, unopenedTrials }) {
  const notes = [
    unlistedCases > 0 && `The best ${counted(unlistedCases, "case")} are not listed.`,
    unopenedTrials > 0 &&
      `${counted(unopenedTrials, "trial")} cannot be opened or searched here; those that did not pass were kept first.`,
  ].filter(Boolean);
  const text = `To keep this page quick, some of the run is left out. ${notes.join(" ")}`;
  return notes.length > 0 && el("p.notice", `${text} All of it is ${WHOLE}.`);
}

/**
 * @param {Grid} grid
 * @param {Run} run
 */
export function caseSection(grid, { errors }) {
  const [chips, search, list] = [statusChips(), searchBox(), caseGrid(grid.rows)];
  const [chosen, tally] = [el("div"), set(el("p.tally.muted"), { role: "status" })];
  const read = trialReader(grid, list.focus);

  const tags = [...new Set(grid.rows.flatMap((row) => row.tags ?? []))].sort().slice(0, 1000);
  const tag = choice("Tag", (tag) => go({ tag }));
  const metric = choice("Metric", (metric) => go({ metric }));
  const metrics = [
    ...(grid.allGates
      ? [
          ["", "all gates"],
          [grid.metric, grid.metric],
        ]
      : [["", grid.metric]]),
    ...grid.otherMetrics.map(([name]) => [name, name]),
  ];
  const element = section(
    "Cases",
    [
      "Worst first, by ",
      metrics.length > 1 ? metric.element : el("code", grid.metric),
      ". ",
      "A row or a square opens a trial.",
    ],
    el("div.filters", chips.element, tags.length > 0 && tag.element, search),
    chosen,
    omissions(grid),
    list.element,
    tally,
  );

  /** @type {Match[]} */
  let all = [];
  /** @type {Match[]} */
  let matches = [];
  /** @type {Address | undefined} */
  let drawn;
  const draw = (/** @type {Address} */ choices) => {
    if (!drawn || drawn.metric !== choices.metric) all = scoredBy(grid, choices.metric);
    const kept = filtered(grid, all, choices);
    matches = withStatus(kept, choices.status ?? "");
    const trials = matches.reduce((sum, { columns }) => sum + columns.length, 0);
    const found = `${counted(trials, "trial")} of ${counted(matches.length, "case")}`;
    fill(tally, trials > 0 ? found : "No trial matches");
    fill(chosen, chosenElsewhere(grid, errors));
    chips.update(all, kept);
    tag.offer([["", "All tags"], ...tags.map((name) => [name, name])], choices.tag);
    metric.offer(metrics, choices.metric);
    if (search.value !== (choices.search ?? "")) search.value = choices.search ?? "";
    list.draw(matches);
  };
  follow((choices) => {
    const differs = (/** @type {keyof Address} */ key) =>
      (drawn?.[key] ?? "") !== (choices[key] ?? "");
    if (!drawn || FILTERS.some(differs) || differs("metric")) draw(choices);
    // A link to a filter leads to its result.
    if (!drawn && FILTERS.some(differs)) element.scrollIntoView();
    drawn = choices;
    read(all, matches);
  });
  return element;
}
