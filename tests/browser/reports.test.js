// What every page does: it leads with its verdict, draws intervals, keeps text inert and stays quick.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { check, listed, panel, press, SAMPLES } from "./harness.js";

for (const [sample, verdict] of Object.entries({
  passed: "Passed",
  failed: "Failed",
  inconclusive: "Inconclusive",
  sequential: "Passed",
  foundry: "Failed",
  empty: "Inconclusive",
  markup: "Failed",
  comparison: "Inconclusive",
  variants: "Failed",
  best: "Passed",
  shard: "No verdict",
  "markup-variants": "Inconclusive",
  conversations: "No verdict",
  "crashed-scorer": "Inconclusive",
  "two-gates": "Failed",
  "no-margin": "Worse",
  unfinished: "Unfinished",
  "unfinished-variants": "Unfinished",
})) {
  check(`${sample} leads with its verdict, and fits a phone`, sample, async (page) => {
    await page.setViewportSize({ width: 360, height: 740 });
    assert.equal(await page.locator("h2").first().innerText(), verdict);
    assert.doesNotMatch(await page.locator("main").innerText(), /NaN|undefined|Infinity/);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  });
}

for (const [sample, sides] of Object.entries({
  passed: [1, 1],
  failed: [-1, -1],
  inconclusive: [-1, 1],
})) {
  check(`the interval of ${sample} is drawn on its side of the bound`, sample, async (page) => {
    const range = await page.locator(".range").first().boundingBox();
    const bound = await page.locator(".bound").first().boundingBox();
    assert(range && bound);
    const ends = [range.x, range.x + range.width];
    assert.deepEqual(
      ends.map((end) => Math.sign(end - bound.x)),
      sides,
    );
  });
}

check("a sequential gate shows how the evidence grew", "sequential", async (page) => {
  assert.match(await page.locator(".evidence").innerText(), /Decided at trial \d+ of 240 planned/);
  assert.equal(await page.locator(".evidence path").count(), 2);
});

check("cases are filtered by status, tag and text, alone and together", "passed", async (page) => {
  assert.deepEqual((await listed(page)).slice(0, 2), ["sum-23", "sum-22"]);
  await page.getByRole("button", { name: "9 more cases" }).click();
  assert.equal((await listed(page)).length, 24);

  await page.getByRole("button", { name: "Timed out 1" }).click();
  assert.deepEqual(await listed(page), ["sum-7"]);
  await page.getByRole("button", { name: "Retried 6" }).click();
  assert.deepEqual(await listed(page), ["sum-5", "sum-7", "sum-3", "sum-9"]);
  await page.getByLabel("Tag").selectOption("long");
  assert.equal(await page.getByRole("status").innerText(), "No trial matches");
  await page.getByRole("button", { name: "All 40" }).click();
  assert.deepEqual(await listed(page), ["sum-23", "sum-22", "sum-21", "sum-20"]);
  await page.getByLabel("Search").fill("MAKES 31.");
  assert.equal(await page.getByRole("status").innerText(), "4 trials of 1 case");
  await page.getByLabel("Search").fill("is 21 + 7?");
  assert.deepEqual(await listed(page), ["sum-21"]);
});

check("an error finds its trials, and a cell shows its attempts", "passed", async (page) => {
  await page.getByRole("button", { name: "the connection was reset" }).click();
  assert.deepEqual(await listed(page), ["sum-5", "sum-3", "sum-9"]);
  await page.getByRole("button", { name: "Trial 2: Passed, after a retry" }).first().click();
  const shown =
    /sum-3.*expected 10.*What is 3 \+ 7.*That makes 10.*was reset.*Succeeded.*240 tokens/s;
  assert.match(await panel(page), shown);
});

check("the keyboard alone opens a trial and steps on", "passed", async (page) => {
  await page.getByLabel("Search").focus();
  await press(page, "Tab", "ArrowDown", "End", "Enter");
  assert.match(await panel(page), /^sum-22\s+Trial 10: Failed/);
  await press(page, "ArrowRight");
  assert.match(await panel(page), /^sum-21\s+Trial 1:/);
  await press(page, "Escape");
  assert.equal(await page.locator(".row:has(.cell:first-child:focus) .name").innerText(), "sum-21");
});

check("the theme follows the system, can be switched, and is kept", "passed", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.getByRole("button", { name: "Light / dark" }).click();
  assert.equal(await background(), light);
  await page.reload();
  assert.equal(await background(), light);
});

for (const [sample, opener] of Object.entries({
  markup: ".row .cell",
  "markup-comparison": ".change",
})) {
  check(`markup stays inert in ${sample}`, sample, async (page) => {
    await page.locator(opener).last().click();
    const markup = '</script><!--<script><img src=x onerror="window.ran=1">]]>&amp;';
    assert((await page.locator("dialog h2").innerText()).includes(markup));
    assert((await page.locator("dialog .box").last().innerText()).includes(markup));
    assert.equal(await page.locator("img, a").count(), 0);
    assert.equal(await page.evaluate(() => "ran" in window), false);
  });
}

check("only a web address becomes a link", "traced", async (page) => {
  await page.getByRole("group", { name: "Trials of refund" }).getByRole("button").first().click();
  assert.equal(await page.getByRole("link").getAttribute("href"), "https://example.com/trace/1");
  assert.match(await panel(page), /javascript:window/);
});

check("a comparison opens a changed case with both outputs", "comparison", async (page) => {
  assert.equal(await page.locator(".change").count(), 4);
  await page.locator(".change").first().click();
  assert.match(await panel(page), /^sum-23.*10\/10 to 6\/10.*Base.*makes 30.*New.*makes 31/s);
});

check("a comparison draws both of its intervals", "comparison", async (page) => {
  const names = await page.locator(".track:has(.range) .name").allInnerTexts();
  assert.deepEqual(names, ["On these cases", "On other cases like these"]);
});

for (const width of [1200, 360]) {
  // For each variant, the side of the margin on which each end of its interval is.
  for (const [sample, { margin, sides }] of Object.entries({
    variants: {
      margin: -1,
      sides: { "step by step": [1, 1], terse: [-1, 1], "small model": [-1, -1] },
    },
    best: { margin: 1, sides: { main: [-1, -1], terse: [-1, -1], "small model": [-1, -1] } },
  })) {
    check(`the intervals of ${sample} share one axis at ${width} pixels`, sample, async (page) => {
      await page.setViewportSize({ width, height: 740 });
      const lefts = (/** @type {string} */ selector) =>
        page.$$eval(selector, (all) => [...new Set(all.map((it) => it.getBoundingClientRect().x))]);
      const [bounds, zeros] = [await lefts(".ranking .bound"), await lefts(".ranking .zero")];
      assert.deepEqual([bounds.length, zeros.length], [1, 1]);
      const [bound = 0, zero = 0] = [...bounds, ...zeros];
      assert.equal(Math.sign(bound - zero), margin);
      for (const [name, expected] of Object.entries(sides)) {
        const row = page.locator(".ranking tr", { hasText: name });
        const range = await row.locator(".range").boundingBox();
        assert(range);
        const ends = [range.x, range.x + range.width].map((end) => Math.sign(end - bound));
        assert.deepEqual(ends, expected, name);
      }
      const overflow = await page.$eval(
        ".card:has(.ranking)",
        (it) => it.scrollWidth - it.clientWidth,
      );
      assert.equal(overflow, 0);
    });
  }
}

check("a variant opens to its gates, worst cases and errors", "variants", async (page) => {
  const details = page.locator(".variant", { hasText: "the model is overloaded" });
  await details.locator("summary").click();
  const shown = /^small model.*On these cases.*Worst cases.*must be right.*overloaded/s;
  assert.match((await details.innerText()).trim(), shown);
});

check("a name leads to the variant's page, which draws its change", "variants", async (page) => {
  const own = await page.context().browser()?.newPage({ offline: true });
  assert(own);
  const link = page.getByRole("link", { name: "small model" });
  await own.goto(await link.evaluate((it) => /** @type {HTMLAnchorElement} */ (it).href));
  assert.equal(await own.locator("h1").innerText(), "prompts, variant small model");
  assert.equal(await own.locator(".gate .failed .range").count(), 1);
  assert.equal(await own.locator(".loss").count(), 8);
  await own.close();
});

check("a page with no folder has no links", "best", async (page) => {
  assert.equal(await page.locator("a").count(), 0);
});

check("markup stays inert in the names of variants", "markup-variants", async (page) => {
  assert((await page.locator(".ranking").innerText()).includes("<img src=x onerror="));
  const links = await page.$$eval("a", (all) => all.map((it) => it.href));
  const folder = pathToFileURL(`${SAMPLES}/markup-variants/`).href;
  assert(links.every((link) => link.startsWith(folder)));
  assert.equal(links.filter((link) => !link.includes("#case=")).length, 4);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.evaluate(() => "ran" in window), false);
});

check("a long row shows its failures first", "flaky", async (page) => {
  const first = page.locator(".row .cell").first();
  assert.equal(await first.getAttribute("aria-label"), "Trial 400: Error");
  await page.getByRole("button", { name: "150 more trials" }).click();
  assert.equal(await page.locator(".row .cell").count(), 400);
});

check("a mean is drawn against its limit, and its worst case is first", "mean", async (page) => {
  assert.match(await page.locator(".gate").innerText(), /at most 3\b/);
  assert.deepEqual(await page.locator(".row .result").allInnerTexts(), ["4.5", "2", "0.5"]);
  await page.getByRole("button", { name: "Failed 5" }).click();
  assert.deepEqual(await listed(page), ["2"]);
});

for (const sample of ["1000x100", "110000x1"]) {
  check(`a run of ${sample} draws little, and all of it is in reach`, sample, async (page) => {
    await page.locator(".row .cell").first().click();
    assert.match(await panel(page), /A long answer, 3\./);
    const usable = await page.evaluate(() => Math.round(performance.now()));
    console.log(`${sample}: the first trial was open after ${usable} ms`);
    assert((await page.locator("main *").count()) < 5000);
    await page.keyboard.press("Escape");
    await page.getByLabel("Search").fill("answer, 993.");
    assert.deepEqual(await listed(page), ["994"]);
    const notices = await page.locator(".notice").allInnerTexts();
    if (sample === "1000x100") assert.deepEqual(notices, []);
    else assert.match(notices.join(), /10,000 cases are not listed.*10,000 trials.*outcome\.json/);
  });
}
