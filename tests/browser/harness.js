// Opens the sample reports in headless Chromium. `scripts/reports` writes them and runs the tests.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import { Page } from "playwright-core" */

export const { CHROMIUM, SAMPLES } = process.env;
const browser = await chromium.launch({ executablePath: CHROMIUM });
after(() => browser.close());

/**
 * A test of one sample, which also fails on any console message, error or request.
 * @param {string} title
 * @param {string} sample Its name, and perhaps a `#` and the rest of its address.
 * @param {(page: Page) => Promise<void>} steps
 */
export function check(title, sample, steps) {
  test(title, async () => {
    const [name, choices] = sample.split("#");
    const address = pathToFileURL(`${SAMPLES}/${name}.html`).href;
    const page = await browser.newPage({ offline: true });
    /** @type {string[]} */
    const problems = [];
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (it) => it.url().split("#")[0] === address || problems.push(it.url()));
    try {
      await page.goto(choices ? `${address}#${choices}` : address);
      await steps(page);
    } finally {
      await page.close();
      assert.deepEqual(problems, []);
    }
  });
}

/** @typedef {(page: Page) => Promise<string>} Reader */

/** @type {Reader} */
export const panel = (page) => page.getByRole("dialog").innerText();

/** @type {Reader} */
export const tally = (page) => page.getByRole("status").innerText();

/** @type {Reader} */
export const verdict = (page) => page.locator(".headline").innerText();

/** @param {Page} page */
export const listed = (page) => page.locator(".row .name").allTextContents();

/**
 * The part of the panel that has this title.
 * @param {Page} page
 * @param {string} name
 */
export const part = (page, name) =>
  page.locator(".part", { has: page.getByRole("heading", { name, exact: true }) });

/**
 * @param {Page} page
 * @param {...string} keys
 */
export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** @param {import("playwright-core").Locator} locator */
export async function box(locator) {
  const found = await locator.boundingBox();
  assert(found);
  return found;
}
