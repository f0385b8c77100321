// Photographs a report and an npm package's page, for pictures.py.
//
//   node benchmarks/screenshots.js REPORT PACKAGE OUT
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { preview } from "vite";
import { launch } from "../tests/npm/chromium.js";

const TEXT = "I sent the shoes back, where is my money?";

const [reportFile, packageFolder, out] = process.argv.slice(2);
const browser = await launch();

const report = await browser.newPage({ viewport: { width: 1000, height: 760 } });
await report.goto(pathToFileURL(reportFile).href);
await report.screenshot({ path: join(out, "report.png") });

const server = await preview({ build: { outDir: packageFolder }, preview: { host: "127.0.0.1" } });
const page = await browser.newPage({ viewport: { width: 560, height: 400 }, deviceScaleFactor: 2 });
await page.goto(server.resolvedUrls.local[0]);
await page.getByRole("textbox").fill(TEXT);
await page.getByRole("table").waitFor();
await page.screenshot({ path: join(out, "page.png"), fullPage: true });

await browser.close();
await server.close();
