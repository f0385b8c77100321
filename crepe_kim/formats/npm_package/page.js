import { load } from "./index.js";

/** @import { Model } from "./index.js" */

const CLASSES_SHOWN = 5;

/** @type {(selector: string) => any} */
const find = (selector) => document.querySelector(selector);

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @type {(answer: string, note: string) => void} */
function say(answer, note) {
  find("#answer").textContent = answer;
  find("#note").textContent = note;
}

/** @param {Model} model */
function show(model) {
  const text = find("#text").value;
  find("table").hidden = text === "";
  if (text === "") return say("", "The answer appears here as you type.");

  const { labels, probabilities, confidence, answered } = model.scoreTexts([text]);
  const names = [labels[0]].flat();
  if (!answered[0]) say("No answer", "The model's threshold withholds it.");
  else if (names.length === 0) say("No label", "None reaches its threshold.");
  else say(names.join(", "), `Confidence: ${percent(confidence[0])}`);

  const ranked = [...probabilities[0].entries()].sort((a, b) => b[1] - a[1]);
  const rows = ranked.slice(0, CLASSES_SHOWN).map(([position, probability]) => {
    const row = find("template").content.cloneNode(true);
    row.querySelector("bdi").textContent = model.classes[position];
    row.querySelector("progress").value = probability;
    row.querySelector("td:last-child").textContent = percent(probability);
    return row;
  });
  find("tbody").replaceChildren(...rows);
}

say("", "Loading the model…");
try {
  const model = await load();
  find("#text").addEventListener("input", () => show(model));
  show(model);
} catch (error) {
  say("The model did not load", String(error));
}
