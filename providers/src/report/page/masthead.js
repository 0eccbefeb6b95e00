// The top of a page: which run it is, the verdict and the headline figures.

import { button, el, icon, place, sentence, set } from "./dom.js";

const THEME = "trialrun-theme";

/** A button that switches the theme. The choice is kept, where the browser allows that. */
function themeButton() {
  const root = document.documentElement;
  try {
    root.dataset.theme = localStorage.getItem(THEME) ?? "";
  } catch {
    // The system's theme applies.
  }
  return button("button.quiet.theme", "Light / dark", () => {
    const isDark = getComputedStyle(root).getPropertyValue("--is-dark") === "1";
    root.dataset.theme = isDark ? "light" : "dark";
    try {
      localStorage.setItem(THEME, root.dataset.theme);
    } catch {
      // It lasts until the page is closed.
    }
  });
}

/** @param {Fact} fact */
const tile = ({ label, metric, value, notes }) =>
  el(
    "div",
    el("dt", label, metric && [" for ", el("code", metric)]),
    el("dd.value", value),
    notes.map((note) => el("dd.muted", note)),
  );

/** @param {Remark} remark */
const remark = ({ text, quote, command }) =>
  el("p.remark", text, command && [" ", el("code", command)], quote && el("samp", quote));

/** @param {[finished: number, planned: number]} progress */
const progressBar = ([finished, planned]) =>
  el("div.meter.progress", place(el("span"), { width: finished / Math.max(planned, 1) }));

/**
 * @param {string} name
 * @param {Child} about
 * @param {Verdict} verdict
 * @param {Fact[]} facts
 */
export function masthead(name, about, { decision, reason, title, tone, progress, remarks }, facts) {
  document.title = `${title} · ${name} · trialrun`;
  return [
    el("header.top", el("p.brand", "trialrun"), el("h1", name), about, themeButton()),
    el(
      `section.card.verdict.${tone}`,
      el(
        "div.headline",
        set(icon(decision), { "aria-hidden": "true" }),
        el(
          "div",
          el("h2", title),
          el("p.reason", sentence(reason)),
          progress && progressBar(progress),
          remarks.map(remark),
        ),
      ),
      el("dl.facts", facts.map(tile)),
    ),
  ];
}

/**
 * One line on which run it is.
 * @param {About} about
 * @param {string} [role]
 */
export function byline({ runId, extent, source, startedAt }, role) {
  const started = `${startedAt.slice(0, 16).replace("T", " ")} UTC`;
  const parts = [[role && `${role} `, el("code", runId)], extent, source, started];
  return el(
    "p.byline",
    parts.map((part) => el("span", part)),
  );
}
