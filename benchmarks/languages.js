// The JavaScript side of languages.py: node languages.js PACKAGE_FOLDER TEXTS_FILE
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [folder, textsFile] = process.argv.slice(2);
const { texts, long_texts: longTexts } = JSON.parse(readFileSync(textsFile, "utf8"));
const { load } = await import(pathToFileURL(`${folder}/index.js`));
const model = await load();

function seconds(some) {
  const start = process.cpuUsage();
  model.predict(some);
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1e6;
}

function peakKilobytes() {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]);
}

const timings = {
  first: seconds(texts),
  all: Array.from({ length: 9 }, () => seconds(texts)),
  each: texts.map((text) => seconds([text])),
  long: [],
  peaks: [peakKilobytes()],
};
for (const sameSize of longTexts) {
  timings.long.push(sameSize.map((text) => seconds([text])));
  timings.peaks.push(peakKilobytes());
}
console.log(JSON.stringify({ labels: model.predict(texts), ...timings }));
