// Reading a trial: its case, its output and its attempts.

import assert from "node:assert/strict";
import { box, check, listed, panel, part, press, tally } from "./harness.js";

/** @import { Page } from "playwright-core" */

/** The text of each turn, on one line. */
const turns = async (/** @type {Page} */ page) =>
  (await page.locator(".turn").allInnerTexts()).map((it) => it.replace(/\s+/g, " "));

/** What pasting gives. */
async function pasted(/** @type {Page} */ page) {
  await page.getByRole("button", { name: "Copied", exact: true }).waitFor();
  await press(page, "Escape");
  await page.getByLabel("Search").focus();
  await press(page, "Control+V");
  return page.getByLabel("Search").inputValue();
}

check("escaped JSON is shown and searched as its real text", "conversations", async (page) => {
  for (const [text, cases] of Object.entries({
    "Janet’s": ["openai", "long"],
    予約: ["openai", "long"],
    "Zürich 😀": ["printed"],
  })) {
    await page.getByLabel("Search").fill(text);
    assert.deepEqual(await listed(page), cases);
    await page.locator(".row").first().click();
    assert((await panel(page)).includes(text));
    await press(page, "Escape");
  }
});

check(
  "OpenAI's messages are turns with readable calls",
  "conversations#case=openai",
  async (page) => {
    assert.deepEqual(await turns(page), [
      "System Be brief.",
      "User Change Janet’s flight.",
      "Assistant Calls find_booking c1 name 予約 number 12345678901234567891",
      "Result from find_booking c1 log Found it\\u{202e}.",
      "Assistant The wrong answer. latency 0.25",
    ]);
  },
);

check("so are Anthropic's, also inside an object", "conversations#case=anthropic", async (page) => {
  assert.deepEqual(await turns(page), [
    "User Change my flight.",
    "Assistant Thinking I need the booking. Calls find_booking t1 name Janet",
    "Error from find_booking t1 No such booking.",
    "Assistant The wrong answer.",
  ]);
  assert.match(await part(page, "Output").innerText(), /reward\s+1/);
});

check(
  "long Markdown is laid out, and only the panel scrolls",
  "conversations#case=markdown",
  async (page) => {
    const output = part(page, "Output");
    for (const [selector, text] of Object.entries({
      h4: "Your options",
      b: "free to change",
      td: "HAT170",
      pre: "# no heading\nbook --now",
    })) {
      assert.equal(await output.locator(selector).first().innerText(), text);
    }
    assert.match(await output.innerText(), /2 \* 3 \* 4.*\[another\]\(https:.*<img src=x/s);
    assert.equal(await page.locator("a, img").count(), 0);
    const scrolling = await page.$$eval("dialog *", (all) =>
      all
        .filter((it) => it.scrollHeight > it.clientHeight + 4 && it.clientHeight > 0)
        .map((it) => it.className),
    );
    assert.deepEqual(scrolling, ["body"]);
    await output.getByRole("button", { name: "Raw" }).click();
    assert.match(await output.innerText(), /## Your options/);
  },
);

for (const [id, title] of Object.entries({ 17: "Output", openai: "Last reply" })) {
  check(
    `the expected answer is beside the ${title.toLowerCase()}`,
    `conversations#case=${id}`,
    async (page) => {
      const [expected, actual] = [part(page, "Expected"), part(page, title)];
      assert.match(await expected.innerText(), /The right answer\.$/);
      assert.match(await actual.innerText(), /The wrong answer\.$/);
      const [left, right] = [await box(expected), await box(actual)];
      assert(left.y === right.y && left.x < right.x);
    },
  );
}

check(
  "an output is copied exactly, also as over plain HTTP",
  "conversations#case=printed",
  async (page) => {
    await page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
    await part(page, "Output").getByRole("button", { name: "Copy" }).click();
    assert.equal(
      await pasted(page),
      '{"city":"Z\\u00fcrich \\ud83d\\ude00","said":"The wrong answer."}',
    );
  },
);

check(
  "two trials open side by side, and a link to them is copied",
  "conversations#case=openai",
  async (page) => {
    await page.getByLabel("Compare with").selectOption("1");
    await page.getByRole("button", { name: "Copy link" }).click();
    const link = await pasted(page);
    await page.goto("about:blank");
    await page.goto(link);
    assert.match(
      await panel(page),
      /Trial 2: Failed.*wrong answer.*Trial 1: Passed.*right answer/s,
    );
    const [left, right] = [
      await box(page.locator(".chat").first()),
      await box(page.locator(".chat").last()),
    ];
    assert(left.y === right.y && left.x + left.width < right.x);
  },
);

check("long texts are whole while the page has room", "conversations#case=long", async (page) => {
  assert.doesNotMatch(await panel(page), /left out/);
  assert.match(await part(page, "Input").innerText(), /What about long\?/);
  const log = page.locator(".answer");
  assert((await box(log)).height < 400);
  await log.getByRole("button", { name: "Show all" }).click();
  assert((await box(log)).height > 1300 * 15);
  await press(page, "Escape");
  await page.getByLabel("Search").fill("about long?");
  assert.deepEqual(await listed(page), ["long"]);
  await page.getByLabel("Search").fill("wrong answer");
  assert.equal(await tally(page), "12 trials of 12 cases");
});

check("a text with no room keeps its start and its end", "huge#case=text", async (page) => {
  const output = await part(page, "Output").innerText();
  assert.match(output.slice(0, 300), /left out where marked.*outcome\.json.*The start\./s);
  assert(/\[… [\d,]+ bytes left out …\]/.test(output) && output.endsWith("The wrong answer."));
});

check("a conversation with no room keeps every turn", "huge#case=chat", async (page) => {
  const shown = await turns(page);
  assert.deepEqual(
    shown.map((it) => it.includes("bytes left out")),
    [false, false, false, true, false],
  );
  assert.match(shown[4] ?? "", /The wrong answer/);
});

check("each line runs in its own direction", "conversations#case=hebrew", async (page) => {
  const gaps = await part(page, "Output")
    .locator("pre")
    .evaluate((pre) => {
      const range = document.createRange();
      range.selectNodeContents(pre);
      const [text, all] = [range.getBoundingClientRect(), pre.getBoundingClientRect()];
      // Neither line is long enough to reach both edges.
      return [all.right - text.right, text.left - all.left];
    });
  assert.deepEqual(gaps.map(Math.round), [0, 0]);
});

check("a small cost is not shown as zero", "conversations#case=17", async (page) => {
  assert.match(await panel(page), /cost 0\.0000004$/);
});

check("on a phone, an attempt's error has the panel's width", "passed#case=sum-5", async (page) => {
  await page.setViewportSize({ width: 360, height: 740 });
  assert((await box(page.locator(".attempts p").first())).width > 300);
});

for (const id of ["openai", "anthropic", "markdown", "openai&beside=1"]) {
  check(`${id} fits a phone`, `conversations#case=${id}`, async (page) => {
    await page.setViewportSize({ width: 360, height: 740 });
    assert.equal(await page.$eval(".body", (it) => it.scrollWidth - it.clientWidth), 0);
  });
}
