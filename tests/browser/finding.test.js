// Finding a trial: filters, errors, the keyboard and the address.

import assert from "node:assert/strict";
import { box, check, listed, panel, press, tally } from "./harness.js";

/** @import { Page } from "playwright-core" */

/** Goes back, and waits until the page has heard of it. */
const back = (/** @type {Page} */ page) =>
  page.evaluate(
    () =>
      new Promise((done) => {
        addEventListener("hashchange", () => done(null));
        history.back();
      }),
  );

check("the address holds the filter, the case and the trial", "passed", async (page) => {
  await page.getByRole("button", { name: "Failed 10" }).click();
  await page.getByLabel("Tag").selectOption("long");
  await page.getByLabel("Search").pressSequentially("makes 31");
  await page.getByRole("button", { name: "Trial 4: Failed" }).click();
  assert.match(page.url(), /#status=failed&tag=long&search=makes\+31&case=sum-23&trial=4$/);
  await page.reload();
  assert.match(await panel(page), /^sum-23\s+Trial 4: Failed/);
  assert.equal(await page.getByLabel("Search").inputValue(), "makes 31");

  await back(page);
  assert.equal(await page.getByRole("dialog").count(), 0);
  assert.equal(await tally(page), "4 trials of 1 case");
  await back(page);
  assert.equal(await tally(page), "10 trials of 4 cases");
  assert.equal(await page.getByLabel("Tag").inputValue(), "long");
});

check("the address of a comparison holds the case", "comparison", async (page) => {
  await page.locator(".change").first().click();
  await press(page, "ArrowRight");
  await page.reload();
  assert.match(await panel(page), /^sum-22/);
  await back(page);
  assert.equal(await page.getByRole("dialog").count(), 0);
  assert.match(await page.locator(":focus").innerText(), /^sum-22/);
});

check("a variant stays open, and links to each of its worst cases", "variants", async (page) => {
  await page.locator("summary", { hasText: "small model" }).click();
  await page.waitForURL(/#variant=small\+model$/);
  await page.reload();
  const link = page.locator(".variant[open] td a").first();
  assert((await link.getAttribute("href"))?.endsWith(`.html#case=${await link.innerText()}`));
});

check(
  "an address that names nothing is harmless",
  "passed#case=x&status=y&metric=z&trial=%",
  async (page) => {
    assert.equal(await tally(page), "240 trials of 24 cases");
    assert.equal(await page.getByRole("dialog").count(), 0);
  },
);

check("choosing an error lists exactly the trials of its row", "errors", async (page) => {
  await page.getByRole("button", { name: "rate limited", exact: true }).click();
  assert.equal(await tally(page), "33 trials of 33 cases");
  await page.reload();
  assert.equal(await tally(page), "33 trials of 33 cases");
  await page.getByRole("button", { name: "Clear" }).click();
  await page.getByLabel("Search").fill("rate limited");
  assert.equal(await tally(page), "68 trials of 68 cases");
});

check("like errors are grouped, under the exception's own line", "errors", async (page) => {
  assert.deepEqual(await page.locator("tr:has(.message)").allInnerTexts(), [
    "request … gave up after … ms\t58\t58\t0",
    "rate limited\t33\t33\t0",
    "rate limited for the day\t19\t19\t0",
    "KeyError: 'city'\t4\t4\t0",
    "ValueError: no city\t2\t2\t0",
  ]);
  await page.getByRole("button", { name: "KeyError" }).click();
  assert.deepEqual(await page.locator(".why").allInnerTexts(), Array(4).fill("KeyError: 'city'"));
});

check("the counts of the statuses follow the other filters", "passed", async (page) => {
  const counts = async () => (await page.locator(".chip:visible").allTextContents()).join(", ");
  await page.getByLabel("Tag").selectOption("long");
  assert.equal(
    await counts(),
    "All 40, Passed 30, Failed 10, Error 0, Timed out 0, Retried 0, Flaky cases 4",
  );
  await page.getByLabel("Search").fill("makes 31");
  assert.match(await counts(), /^All 4, Passed 0, Failed 4,/);
});

check("flaky cases can be picked", "passed", async (page) => {
  await page.getByRole("button", { name: "Flaky cases 6" }).click();
  assert.deepEqual((await listed(page)).sort(), [
    "sum-20",
    "sum-21",
    "sum-22",
    "sum-23",
    "sum-5",
    "sum-7",
  ]);
  assert.match(await page.locator(".facts").innerText(), /Flaky cases for correct\s+6\b/);
});

check(
  "search skips the keys of JSON, and an exact case can be picked",
  "conversations",
  async (page) => {
    for (const key of ["question", "tool_calls"]) {
      await page.getByLabel("Search").fill(key);
      assert.equal(await tally(page), "No trial matches");
    }
    await page.getByLabel("Search").fill("Case 17");
    assert.deepEqual(await listed(page), ["17"]);
    await page.getByLabel("Search").fill("17");
    await page.getByText("170", { exact: true }).click();
    await page.getByRole("button", { name: "Only this case" }).click();
    assert.deepEqual(await listed(page), ["170"]);
  },
);

check(
  "stepping goes on from inside a trial, and focus follows it",
  "conversations#case=markdown&trial=1",
  async (page) => {
    await page.locator(".body").focus();
    await press(page, "Tab", "ArrowRight", "Tab", "ArrowRight", "ArrowRight");
    assert.match(await panel(page), /^printed\s+Trial 2/);
    await press(page, "Escape");
    assert.equal(await page.locator(".row:has(:focus) .name").innerText(), "printed");
    assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Trial 2: Failed");
  },
);

check(
  "focus follows to a row that was not yet drawn",
  "passed#case=sum-19&trial=3",
  async (page) => {
    await press(page, "Escape");
    assert.equal(await page.locator(".row:has(:focus) .name").innerText(), "sum-19");
  },
);

check("the whole row opens its first trial that did not pass", "passed", async (page) => {
  await page.getByText("sum-22", { exact: true }).click();
  assert.match(await panel(page), /^sum-22\s+Trial 4: Failed/);
});

check("only a click that began outside the panel closes it", "passed#case=sum-22", async (page) => {
  const { x, y } = await box(page.getByText("That makes 30."));
  await page.mouse.move(x + 60, y + 8);
  await page.mouse.down();
  await page.mouse.move(20, y + 8);
  await page.mouse.up();
  assert.equal(await page.getByRole("dialog").count(), 1);
  await page.mouse.click(20, y);
  assert.equal(await page.getByRole("dialog").count(), 0);
});

check(
  "long IDs are shown to their end, and each opens its own case",
  "conversations",
  async (page) => {
    const name = page.locator(".name", { hasText: "[second]" });
    assert(await name.evaluate((it) => it.scrollWidth <= it.clientWidth));
    await page.locator(".row", { hasText: "left out" }).last().click();
    await page.reload();
    assert.match(await panel(page), /What about x{150}bx{150}\?/);
  },
);
