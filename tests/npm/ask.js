// Answers each line of input, {folder, texts}, with what the model in that folder makes of them.
import { createInterface } from "node:readline";
import { load } from "../../crepe_kim/formats/npm_package/index.js";

for await (const line of createInterface({ input: process.stdin })) {
  const { folder, texts } = JSON.parse(line);
  try {
    const model = await load(folder);
    console.log(JSON.stringify(model.scoreTexts(texts)));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
