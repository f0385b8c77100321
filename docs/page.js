// Makes page.png, the README's picture. From the repository's root, after npm ci:
//
//   crepe-kim train data/example.csv --out runs/support
//   crepe-kim export runs/support dist --format npm --name support
//   tar -xzf dist/support-*.tgz -C dist
//   node docs/page.js dist/package
import { join } from "node:path";
import { preview } from "vite";
import { launch } from "../tests/npm/chromium.js";

const TEXT = "I sent the shoes back, where is my money?";

const server = await preview({
  build: { outDir: process.argv[2] },
  preview: { host: "127.0.0.1" },
});
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 560, height: 400 }, deviceScaleFactor: 2 });
await page.goto(server.resolvedUrls.local[0]);
await page.getByRole("textbox").fill(TEXT);
await page.getByRole("table").waitFor();
await page.screenshot({ path: join(import.meta.dirname, "page.png"), fullPage: true });
await browser.close();
await server.close();
