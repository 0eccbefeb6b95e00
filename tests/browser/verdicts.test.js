// Verdicts that need explaining.

import assert from "node:assert/strict";
import { check, listed, panel, tally, verdict } from "./harness.js";

check("a run that stopped says so, and has one rate", "stopped", async (page) => {
  const said = await verdict(page);
  const counted = /(\d+) of \1 trials \(100%\)/.exec(said)?.[1];
  assert.match(said, /stopped early, after \d+ of 200 planned trials/);
  assert.match(
    said,
    new RegExp(`counts the first ${counted} trials to start, and not the \\d+ later`),
  );
  assert((await page.locator(".row .is-f").count()) > 0);
  const others = await page.locator(".facts, .flow").allInnerTexts();
  assert.deepEqual(others.join().match(/[\d.]+%/g), ["100%"]);
  const chart = await page.locator(".evidence").innerText();
  assert.match(chart, /decides as soon as a line reaches the top.*enough to decide/s);
});

check(
  "no trial that fails a gate looks passed, and the metric can be chosen",
  "two-gates",
  async (page) => {
    assert.match(await page.locator(".facts").innerText(), /for correct\s+94%.*for polite\s+40%/s);
    await page.getByRole("button", { name: "Failed 63" }).click();
    for (const [metric, failed] of Object.entries({ correct: 6, polite: 60 })) {
      await page.getByLabel("Metric").selectOption(metric);
      assert.equal(await tally(page), `${failed} trials of ${failed} cases`);
    }
    await page.getByLabel("Metric").selectOption("short");
    await page.reload();
    assert.deepEqual(await listed(page), ["100"]);
  },
);

check(
  "an inconclusive run gives the cause, the error and what to run",
  "crashed-scorer",
  async (page) => {
    const said =
      /2 trials could not be scored, which may.*case 4, trial 1: KeyError: 'city'.*resume RUN --retry-errors.*score RUN/s;
    assert.match(await verdict(page), said);
    assert.match(await page.locator(".track").innerText(), /Without the 2 trials not scored/);
    await page.getByRole("button", { name: "correct: KeyError" }).click();
    assert.deepEqual(await listed(page), ["4", "5"]);
  },
);

check("a trial says what its number is held against", "graded#case=1", async (page) => {
  const reason = '"grade" is 3, and a gate requires a mean of at least 3.5';
  assert.match(await panel(page), /Trial 1: Failed/);
  assert.equal(await page.locator(".shortfall").innerText(), `${reason}.`);
  assert.equal(await page.locator(".why").first().innerText(), reason);
});

check("a comparison with no margin says which run is worse", "no-margin", async (page) => {
  assert.match(await verdict(page), /^Worse\n.*from 90% to 74%.*make it a gate.*--margin 0\.05/s);
  assert.equal(await page.locator(".verdict.failed").count(), 1);
});

for (const [sample, howFar] of Object.entries({
  unfinished: "30 of 240 trials",
  "unfinished-variants": "120 of 1,600 trials",
})) {
  check(`${sample} says how far it is, and gives no verdict`, sample, async (page) => {
    assert.match(await verdict(page), new RegExp(`^Unfinished\\s+${howFar} finished so far`));
    assert.match(await page.title(), /^Unfinished/);
    assert.equal(await page.locator("main :is(.passed, .failed, .gate)").count(), 0);
  });
}

check("the timeline says that its times are sums", "passed", async (page) => {
  const timeline = page.locator("figure", { hasText: "Attempts running" });
  assert.match(await timeline.innerText(), /Waiting for a retry.*summed over all trials/s);
});
