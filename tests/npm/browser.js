// The browser's side of test_browser.py: node browser.js FOLDER ADDRESS_OF_THAT_FOLDER LABEL
import assert from "node:assert/strict";
import { build } from "vite";
import { launch } from "./chromium.js";

const [folder, site, hostileLabel] = process.argv.slice(2);
await build({ root: folder, base: "./", logLevel: "error", worker: { format: "es" } });

const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 320, height: 640 } });
  const surprises = [];
  page.on("request", (request) => {
    if (!request.url().startsWith(site)) surprises.push(request.url());
  });
  page.on("pageerror", (error) => surprises.push(error.message));
  page.on("console", (message) => surprises.push(message.text()));

  async function open(name) {
    await page.goto(`${site}/node_modules/${name}/`);
    await page.getByText("appears here").waitFor();
  }

  async function answerTo(text) {
    await page.keyboard.press("ControlOrMeta+A");
    await page.keyboard.insertText(text);
    return page.locator("#answer").textContent();
  }

  await open("tickets");
  await page.keyboard.press("Tab"); // out of the field, and back
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.type("my cat");
  assert.equal(await page.locator("#answer").textContent(), hostileLabel);
  assert.equal(await page.getByRole("rowheader").first().textContent(), hostileLabel);
  assert.equal(await page.getByRole("row").count(), 3);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  assert.equal(await answerTo("a fig"), "fruit");
  assert.equal(await page.getByRole("rowheader").first().textContent(), "fruit");
  assert.equal(await answerTo(" "), "No answer");
  await answerTo(`</textarea>${hostileLabel} cat`);
  assert.equal(await page.locator("img").count(), 0);

  await open("tags");
  assert.equal(await answerTo("my old cat"), "animal, old");

  for (const path of ["/", "/dist/"]) {
    await page.goto(site + path); // by plain import, and then from the bundler
    await page.waitForFunction(() => globalThis.answers);
    assert.deepEqual(await page.evaluate(() => globalThis.answers), ["fruit", "fruit", "fruit"]);
  }
  assert.deepEqual(surprises, []);

  await page.route("**/weights.safetensors", (route) => route.fulfill({ status: 404 }));
  await page.goto(`${site}/node_modules/tickets/`);
  await page.getByText("weights.safetensors could not be fetched (404)").waitFor();
} finally {
  await browser.close();
}
