// Runs a text classifier that crepe_kim trained. Its docs/format.md describes the model's files.

/** @import { Files, Model, Predictions, Source } from "./index.js" */
/** @typedef {{ shape: number[], data: Float32Array }} Tensor Whole numbers are a Float64Array. */
/** @typedef {(name: string) => Tensor} Arrays */
/** @typedef {(text: string) => { scores: Float64Array, known: boolean }} Part */

const FORMAT_VERSION = 4;

/** @type {typeof import("./index.js").load} */
export async function load(from) {
  const files = locate(from);
  const [json, weights] = await Promise.all([read(files.description), read(files.weights)]);
  const description = parseDescription(json);
  await checkWeights(weights, description.files["weights.safetensors"]);
  return makeModel(description, await readArrays(weights));
}

/** @type {typeof import("./index.js").selfCheck} */
export async function selfCheck(model) {
  const file = await read(new URL("./self-check.json", import.meta.url));
  for (const expected of parseJson(file)) {
    const { labels, probabilities } = model.scoreTexts([expected.text]);
    const answer = expected.labels ?? expected.label;
    const isClose = probabilities[0].every(
      (p, n) => Math.abs(p - expected.probabilities[n]) < 1e-5,
    );
    if (!isClose || JSON.stringify(labels[0]) !== JSON.stringify(answer)) {
      throw new Error(`The outputs for ${JSON.stringify(expected.text)} are not Python's.`);
    }
  }
}

// Files

/** @type {(from?: URL | string | Files) => Files} */
function locate(from) {
  if (from === undefined) {
    // Bundlers know this form, and copy the files.
    return {
      description: new URL("./model.json", import.meta.url),
      weights: new URL("./weights.safetensors", import.meta.url),
    };
  }
  if (typeof from === "string" || from instanceof URL) {
    const folder = String(from).replace(/\/$/, "");
    return { description: `${folder}/model.json`, weights: `${folder}/weights.safetensors` };
  }
  if (!from?.description || !from.weights) {
    throw new TypeError("load takes a folder's address, or { description, weights }.");
  }
  return from;
}

/** @type {(source: Source) => Promise<ArrayBuffer>} */
async function read(source) {
  if (typeof source !== "string" && !(source instanceof URL)) {
    return ArrayBuffer.isView(source) ? new Uint8Array(source).buffer : source.slice(0); // a copy
  }
  const address = String(source);
  const fs = /** @type {any} */ (globalThis).process?.getBuiltinModule?.("fs/promises");
  if (fs && !/^(https?|data|blob):/.test(address)) {
    return read(await fs.readFile(address.startsWith("file:") ? new URL(address) : address));
  }
  const response = await fetch(address);
  if (!response.ok) throw new Error(`${address} could not be fetched (${response.status}).`);
  return response.arrayBuffer();
}

/** @type {(bytes: ArrayBuffer) => any} */
const parseJson = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

/** @param {ArrayBuffer} bytes */
function parseDescription(bytes) {
  let description;
  try {
    description = parseJson(bytes);
  } catch (cause) {
    throw new Error("model.json is not JSON; check its address, or export again.", { cause });
  }
  if (description?.format_version !== FORMAT_VERSION) {
    throw new Error(`model.json is not of format ${FORMAT_VERSION}; export the model again.`);
  }
  return description;
}

/** @type {(weights: ArrayBuffer, checksum: string) => Promise<void>} */
async function checkWeights(weights, checksum) {
  if (!globalThis.crypto?.subtle) return; // browsers withhold it from pages without HTTPS
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", weights));
  const digits = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0"));
  if (digits.join("") !== checksum) {
    throw new Error("weights.safetensors is cut short, or belongs to another model.json.");
  }
}

/** @type {(file: ArrayBuffer) => Promise<Arrays>} */
async function readArrays(file) {
  let stored = readSafetensors(file);
  if (stored.deflated) {
    const bytes = new Response(stored.deflated.data).body;
    const inflated = bytes?.pipeThrough(new DecompressionStream("deflate"));
    stored = readSafetensors(await new Response(inflated).arrayBuffer());
  }
  return (name) => {
    if (stored[`${name}.codes`]) return scale(stored[`${name}.codes`], stored[`${name}.scales`]);
    if (stored[`${name}.gaps`]) return runningSum(stored[`${name}.gaps`]);
    return stored[name];
  };
}

/** @type {Record<string, any>} */
const DTYPES = { F32: Float32Array, I64: BigInt64Array, I8: Int8Array, U8: Uint8Array };

/** @param {ArrayBuffer} file */
function readSafetensors(file) {
  const headerEnd = 8 + new DataView(file).getUint32(0, true);
  /** @type {Record<string, any>} */
  const arrays = {};
  for (const [name, entry] of Object.entries(parseJson(file.slice(8, headerEnd)))) {
    const Type = DTYPES[entry.dtype];
    if (!Type) continue; // the fingerprints, which change no answer
    const [start, end] = entry.data_offsets;
    let data = new Type(file, headerEnd + start, (end - start) / Type.BYTES_PER_ELEMENT);
    if (Type === BigInt64Array) data = Float64Array.from(data, Number); // keys have 42 bits
    arrays[name] = { shape: entry.shape, data };
  }
  return arrays;
}

/** @type {(codes: Tensor, scales: Tensor) => Tensor} */
function scale(codes, scales) {
  const data = new Float32Array(codes.data);
  // There is a scale for each row, or one for each column.
  const run = scales.shape.at(-1) === 1 ? data.length / scales.data.length : 1;
  for (let start = 0; start < data.length; start += run) {
    const factor = scales.data[(start / run) % scales.data.length];
    for (let n = start; n < start + run; n++) data[n] *= factor;
  }
  return { shape: codes.shape, data };
}

/** @type {(gaps: Tensor) => Tensor} */
function runningSum({ shape, data }) {
  let sum = 0;
  return { shape, data: data.map((gap) => (sum += gap)) };
}

// Text steps

/** @type {Record<string, (step: any) => (text: string) => string>} */
const STEPS = {
  lowercase: () => (text) => text.toLowerCase(),
  normalize: () => (text) => text.replace(/\p{M}{30,}/gu, sortMarks).normalize("NFC"),
  translate(step) {
    const sources = [...step.from];
    const targets = [...step.to];
    const table = new Map(sources.map((source, n) => [source, targets[n]]));
    const pattern = new RegExp(`[${sources.map(escaped).join("")}]`, "gu");
    return (text) => text.replace(pattern, (source) => table.get(source));
  },
  replace(step) {
    const pattern = new RegExp(fromRe2(step.pattern), "gu");
    const unless = step.unless && new RegExp(`^(?:${fromRe2(step.unless)})$`, "u");
    const pieces = step.with.split("\\0");
    return (text) => text.replace(pattern, (all) => (unless?.test(all) ? all : pieces.join(all)));
  },
};

/** @type {(steps: any[]) => (text: string) => string} */
function compileSteps(steps) {
  const changes = steps.map((step) => choose(STEPS, step.step, "text step")(step));
  return (text) => {
    text = text.replace(/\p{Surrogate}/gu, "\ufffd").replaceAll("\0", "\x01");
    for (const change of changes) text = change(text);
    return text;
  };
}

/** @param {string} character */
const escaped = (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`;

/**
 * Respells an RE2 pattern for JavaScript's u flag.
 * @param {string} pattern
 */
function fromRe2(pattern) {
  // The i flag would change \b, so each letter becomes a class. Such a group holds no other.
  const cased = pattern.replace(/^\(\?i\)(.*)|\(\?i:(.*?)\)/gs, (_, rest, group) => {
    return `(?:${(rest ?? group).replace(/\\.|[a-z]/gi, anyCase)})`;
  });
  return cased.replace(/\\([pP])(?:\{(\w+)\}|(\w))|\\(\W|_)/g, (_, p, name, letter, sign) => {
    if (sign) return escaped(sign);
    const isScript = name?.length > 2;
    return isScript ? `\\${p}{Script=${name}}` : `\\${p}{${name ?? letter}}`;
  });
}

/** @param {string} letter */
function anyCase(letter) {
  if (letter.startsWith("\\")) return letter;
  const small = letter.toLowerCase();
  const third = { s: "\u017f", k: "\u212a" }[small] ?? ""; // the long s, and the Kelvin sign
  return `[${small}${small.toUpperCase()}${third}]`;
}

/**
 * Puts a long run of combining marks in order, which takes `normalize` quadratic time.
 * @param {string} run
 */
function sortMarks(run) {
  const marks = [...run].flatMap((mark) => [...mark.normalize("NFD")]);
  // JavaScript tells a mark's combining class only by how `normalize` moves the mark.
  /** @type {(a: string, b: string) => number} */
  const swaps = (a, b) => Number((a + b).normalize("NFD") !== a + b);
  const moving = [...new Set(marks)].filter((m) => swaps(m, "\u0334") || swaps("\u0345", m));
  moving.sort((a, b) => swaps(a, b) - swaps(b, a));
  const ranks = new Map();
  let rank = 0;
  for (const [n, mark] of moving.entries()) {
    if (n > 0) rank += swaps(mark, moving[n - 1]);
    ranks.set(mark, rank);
  }

  let sorted = "";
  /** @type {string[]} */
  let byRank = [];
  for (const mark of marks) {
    if (ranks.has(mark)) {
      byRank[ranks.get(mark)] = (byRank[ranks.get(mark)] ?? "") + mark;
    } else {
      sorted += byRank.join("") + mark; // no mark moves past this one
      byRank = [];
    }
  }
  return sorted + byRank.join("");
}

/** @param {string} text */
const wordsOf = (text) => text.split(" ").filter(Boolean);

// Arithmetic

/**
 * Adds some `rows` of a `matrix` to the `sums`, each times its factor. Six at once is quicker.
 * @type {(sums: Float64Array, matrix: Float32Array, rows: number[], factors: Float64Array) => void}
 */
function addRows(sums, matrix, rows, factors) {
  const width = sums.length;
  let n = 0;
  for (; n + 6 <= rows.length; n += 6) {
    const a = rows[n] * width;
    const b = rows[n + 1] * width;
    const c = rows[n + 2] * width;
    const d = rows[n + 3] * width;
    const e = rows[n + 4] * width;
    const f = rows[n + 5] * width;
    const p = factors[n];
    const q = factors[n + 1];
    const r = factors[n + 2];
    const s = factors[n + 3];
    const t = factors[n + 4];
    const u = factors[n + 5];
    for (let j = 0; j < width; j++) {
      const half = p * matrix[a + j] + q * matrix[b + j] + r * matrix[c + j];
      sums[j] += half + (s * matrix[d + j] + t * matrix[e + j] + u * matrix[f + j]);
    }
  }
  for (; n < rows.length; n++) {
    const start = rows[n] * width;
    const factor = factors[n];
    for (let j = 0; j < width; j++) sums[j] += factor * matrix[start + j];
  }
}

/** @typedef {(x: Float64Array) => Float64Array} Layer */

/** @type {(kernel: Float32Array, bias: Float32Array) => Layer} */
function dense(kernel, bias) {
  const rows = [...new Array(kernel.length / bias.length).keys()];
  return (x) => {
    const sums = new Float64Array(bias);
    addRows(sums, kernel, rows, x);
    return sums;
  };
}

/** @type {(arrays: Arrays, name: string) => Layer} */
const denseLayer = (arrays, name) =>
  dense(arrays(`${name}/kernel`).data, arrays(`${name}/bias`).data);

/** @typedef {(x: number) => number} Activation */
/** @type {Activation} */
const relu = (x) => Math.max(x, 0);
/** @type {Activation} */
const sigmoid = (x) => 1 / (1 + Math.exp(-x));

/** @type {Activation} */
function erf(x) {
  if (Math.abs(x) > 4.5) return Math.sign(x);
  let sum = 0;
  let term = x;
  for (let n = 3; Math.abs(term) > 1e-10; n += 2) {
    sum += term;
    term *= (2 * x * x) / n;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

/** @type {Record<string, Activation>} */
const ACTIVATIONS = {
  relu,
  sigmoid,
  tanh: Math.tanh,
  linear: (x) => x,
  elu: (x) => (x > 0 ? x : Math.expm1(x)),
  selu: (x) => 1.05070098 * (x > 0 ? x : 1.67326324 * Math.expm1(x)),
  softplus: (x) => relu(x) + Math.log1p(Math.exp(-Math.abs(x))),
  leaky_relu: (x) => Math.max(x, 0.2 * x),
  gelu: (x) => (x * (1 + erf(x / Math.SQRT2))) / 2,
  silu: (x) => x * sigmoid(x),
};

// The n-grams

const MODULUS = 2 ** 41 - 21;
const BASE = 2 ** 21 + 17;
const LETTER_FACTORS = Array.from({ length: 64 }, (_, n) => {
  return Number(1359118249351n ** BigInt(n + 1) % BigInt(MODULUS));
});

/**
 * Returns (large × small + item) modulo MODULUS. It is exact in doubles, since 2^41 counts as 21.
 * @type {(large: number, small: number, item: number) => number}
 */
function multiplyAdd(large, small, item) {
  const high = Math.floor(large / 2 ** 20);
  const low = large - high * 2 ** 20;
  const carry = Math.floor((high * small) / 2 ** 21);
  const sum = 21 * carry + (high * small - carry * 2 ** 21) * 2 ** 20 + low * small + item;
  return sum - Math.floor(sum / MODULUS) * MODULUS;
}

/**
 * Returns the words' hashes, and the code points of the words with a space around each.
 * @param {string[]} words
 */
function ngramItems(words) {
  const hashes = [];
  const codes = [32];
  for (const word of words) {
    let hash = 0;
    let place = 0;
    for (const character of word) {
      const code = /** @type {number} */ (character.codePointAt(0));
      hash = multiplyAdd(LETTER_FACTORS[place++ % 64], code, hash);
      codes.push(code);
    }
    hashes.push(hash);
    codes.push(32);
  }
  return { hashes, codes };
}

/**
 * Returns a function that finds a key's position, or -1. It is quicker and smaller than a Map.
 * @type {(keys: Tensor["data"]) => (key: number) => number}
 */
function indexKeys(keys) {
  const bits = Math.ceil(Math.log2(keys.length)) + 2;
  const positions = new Int32Array(2 ** bits).fill(-1);
  /** @param {number} key */
  function slotOf(key) {
    let slot = Math.imul(key, 0x9e3779b1) >>> (32 - bits);
    while (positions[slot] >= 0 && keys[positions[slot]] !== key) {
      slot = (slot + 1) & (positions.length - 1);
    }
    return slot;
  }
  keys.forEach((key, position) => (positions[slotOf(key)] = position));
  return (key) => positions[slotOf(key)];
}

/** @type {(config: any, arrays: Arrays) => Part} */
function ngramPart(config, arrays) {
  const find = indexKeys(arrays("keys").data);
  const idf = arrays("idf").data;
  const kernel = arrays("kernel").data;
  const bias = arrays("bias").data;
  const counts = new Int32Array(idf.length); // all zero between texts
  const values = new Float64Array(idf.length);

  /** @type {(items: number[], shortest: number, longest: number, parity: number) => number[]} */
  function countRuns(items, shortest, longest, parity) {
    const features = [];
    const hashes = new Array(items.length).fill(0); // of the runs that start at each item
    for (let order = 1; order <= longest; order++) {
      const runs = items.length - order + 1;
      for (let n = 0; n < runs; n++) {
        hashes[n] = multiplyAdd(hashes[n], BASE, items[n + order - 1]);
      }
      if (order < shortest) continue;
      for (let n = 0; n < runs; n++) {
        const feature = find(2 * hashes[n] + parity);
        if (feature >= 0 && counts[feature]++ === 0) features.push(feature);
      }
    }
    return features;
  }

  /** @param {number[]} features */
  function weigh(features) {
    let squares = 0;
    for (let n = 0; n < features.length; n++) {
      const feature = features[n];
      const count = counts[feature];
      values[n] = count === 1 ? idf[feature] : (1 + Math.log(count)) * idf[feature];
      squares += values[n] * values[n];
      counts[feature] = 0;
    }
    const length = Math.sqrt(squares);
    for (let n = 0; n < features.length; n++) values[n] /= length;
    return values;
  }

  return (text) => {
    const { hashes, codes } = ngramItems(wordsOf(text));
    const halves = [countRuns(hashes, 1, 2, 0), countRuns(codes, 2, 5, 1)];
    const scores = new Float64Array(bias);
    for (const features of halves) addRows(scores, kernel, features, weigh(features));
    return { scores, known: halves.some((features) => features.length > 0) };
  };
}

// Kim's network

const PRODUCTS_KEPT = 8e6; // 32 MB

/**
 * Returns a function from a word's id to its *products*: its vector times each row of each kernel,
 * [kernel rows, filters]. A window's score is a sum of products, so they are kept for next time.
 * @type {(config: any, arrays: Arrays) => (id: number) => Float32Array}
 */
function wordProducts({ channels, widths }, arrays) {
  /** @type {Tensor[]} */
  const tables = channels.map((/** @type {string} */ name) => arrays(`${name}/embeddings`));
  const dimension = tables[0].shape[1];
  const [, , inputs, filters] = arrays(`convolution_${widths[0]}/kernel`).shape;
  const noBias = new Float32Array(filters);
  /** @type {Layer[]} */
  const rows = []; // each multiplies by [depth × channels, filters]
  for (const width of widths) {
    const { data } = arrays(`convolution_${width}/kernel`);
    const size = inputs * filters;
    for (let n = 0; n < width; n++)
      rows.push(dense(data.subarray(n * size, (n + 1) * size), noBias));
  }
  const kept = new Map();

  return (id) => {
    if (kept.has(id)) return kept.get(id);
    const vector = new Float64Array(inputs).map((_, input) => {
      const depth = Math.floor(input / tables.length);
      if (depth === dimension) return id === 0 ? 1 : 0; // this input marks a pad
      return id === 0 ? 0 : tables[input % tables.length].data[id * dimension + depth];
    });
    const products = new Float32Array(rows.length * filters + 3); // `pool` reads in fours
    rows.forEach((row, n) => products.set(row(vector), n * filters));
    if (kept.size * products.length > PRODUCTS_KEPT) kept.clear();
    kept.set(id, products);
    return products;
  };
}

/** @typedef {{ start: number, width: number, bias: Float32Array }} Kernel */

const FLOOR = -1e6; // below any score

/** @type {(a: number, b: number) => number} */
const greater = (a, b) => (a + b + Math.abs(a - b)) * 0.5; // quicker than a branch

/**
 * Returns each filter's highest score among a kernel's windows. With a `sign` of -1, it is the
 * highest of the negated scores. Four filters at once is quicker.
 * @type {(ids: number[], productsOf: (id: number) => Float32Array, kernel: Kernel, sign: number) => number[]}
 */
function pool(ids, productsOf, { start, width, bias }, sign) {
  const filters = bias.length;
  const maxima = new Array(filters + 3).fill(FLOOR);
  const window = new Array(width).fill(productsOf(0));
  for (let place = 0; place < ids.length + width; place++) {
    window.shift();
    window.push(productsOf(place < ids.length ? ids[place] : 0));
    for (let j = 0; j < filters; j += 4) {
      let a = 0;
      let b = 0;
      let c = 0;
      let d = 0;
      for (let row = 0; row < width; row++) {
        const products = window[row];
        const at = start + row * filters + j;
        a += products[at];
        b += products[at + 1];
        c += products[at + 2];
        d += products[at + 3];
      }
      maxima[j] = greater(maxima[j], sign * a);
      maxima[j + 1] = greater(maxima[j + 1], sign * b);
      maxima[j + 2] = greater(maxima[j + 2], sign * c);
      maxima[j + 3] = greater(maxima[j + 3], sign * d);
    }
  }
  return maxima;
}

/** @type {(config: any, arrays: Arrays) => Part} */
function kimPart(config, arrays) {
  const { vocabulary, unknown_words, max_length } = config.encoder;
  const unknownId = unknown_words === "vector" ? 1 : 0; // as 0, the word is dropped
  const idOf = new Map();
  for (const [n, word] of vocabulary.entries()) idOf.set(word, unknownId + 1 + n);
  const productsOf = wordProducts(config, arrays);
  const activation = choose(ACTIVATIONS, config.activation, "activation");
  const dips = ["gelu", "silu"].includes(config.activation); // so the lowest window may win
  const logits = denseLayer(arrays, "logits");
  /** @type {Kernel[]} */
  const kernels = [];
  let start = 0;
  for (const width of config.widths) {
    const bias = arrays(`convolution_${width}/bias`).data;
    kernels.push({ start, width, bias });
    start += width * bias.length;
  }
  const features = new Float64Array(kernels.length * kernels[0].bias.length);

  return (text) => {
    const found = wordsOf(text).map((word) => idOf.get(word) ?? unknownId);
    const ids = found.filter(Boolean).slice(0, max_length || Infinity);
    let feature = 0;
    for (const kernel of kernels) {
      const highest = pool(ids, productsOf, kernel, 1);
      const negated = dips ? pool(ids, productsOf, kernel, -1) : null;
      for (let j = 0; j < kernel.bias.length; j++) {
        let best = activation(kernel.bias[j] + highest[j]);
        if (negated) best = Math.max(best, activation(kernel.bias[j] - negated[j]));
        features[feature++] = best * config.keep_rate;
      }
    }
    return { scores: logits(features), known: ids.some((id) => id > unknownId) };
  };
}

// Crepe's residual layout. A text is a list of columns, and one that stands for pads is left out.

/** @type {(columns: Float64Array[]) => Float64Array} */
const maximum = (columns) => columns.reduce((a, b) => a.map((x, j) => Math.max(x, b[j])));

/** @type {(arrays: Arrays, layer: number, size: number) => (x: Float64Array[]) => Float64Array[]} */
function residualLayer(arrays, layer, size) {
  const [width, depth] = arrays(`convolution_${layer}/kernel`).shape;
  const convolution = denseLayer(arrays, `convolution_${layer}`);
  const window = new Float64Array(width * depth);

  /** @type {(columns: Float64Array[], place: number) => Float64Array} */
  function convolve(columns, place) {
    window.fill(0);
    for (let n = 0; n < width; n++) {
      window.set(columns[place + n - Math.floor(width / 2)] ?? [], n * depth);
    }
    const output = convolution(window).map(relu);
    if (layer === 1 || place >= columns.length) return output;
    return output.map((x, j) => x + columns[place][j]);
  }

  return (columns) => {
    const pooled = [];
    for (let start = 0; start < columns.length; start += size) {
      pooled.push(maximum(Array.from({ length: size }, (_, n) => convolve(columns, start + n))));
    }
    return pooled;
  };
}

/** @type {(config: any, arrays: Arrays) => Part} */
function residualPart({ encoder, pool_sizes }, arrays) {
  const { shape, data: embedding } = arrays("embedding/embeddings");
  const layers = [1, 2, 3, 4, 5, 6].map((n) => residualLayer(arrays, n, pool_sizes[n - 1]));
  const zeros = new Float64Array(arrays("convolution_1/bias").shape[0]);
  const hidden = arrays("dense_7/bias") ? ["dense_7", "dense_8"] : [];
  const head = [...hidden, "logits"].map((name) => denseLayer(arrays, name));

  return (text) => {
    // A code point takes at most two of a string's units.
    const frame = [...text.slice(-2 * encoder.frame_length)].slice(-encoder.frame_length);
    const bytes = [...new TextEncoder().encode(frame.join(""))];
    /** @type {Float64Array[]} */
    let columns = bytes.map((byte) => {
      return new Float64Array(embedding.subarray((byte + 1) * shape[1], (byte + 2) * shape[1]));
    });
    const maxima = [];
    for (const [n, layer] of layers.entries()) {
      columns = layer(columns);
      if ([1, 2, 6].includes(n + 1)) maxima.push(...maximum([zeros, ...columns]));
    }
    /** @type {Float64Array} */
    let scores = new Float64Array(maxima);
    for (const layer of head) scores = layer(scores.map(relu)); // no maximum is negative
    return { scores, known: bytes.some((byte) => byte > 32) };
  };
}

const PARTS = { ngrams: ngramPart, kim: kimPart, residual: residualPart };

// The decision

/** @type {(numbers: number | number[], position: number) => number} */
const forClass = (numbers, position) => (Array.isArray(numbers) ? numbers[position] : numbers);

/** @type {(numbers: number[]) => number} */
const highestOf = (numbers) => numbers.reduce((a, b) => Math.max(a, b));

/** @type {(numbers: number[]) => number} */
const sumOf = (numbers) => numbers.reduce((a, b) => a + b);

/** @typedef {(decision: any, scores: number[], isReadable: boolean) => any} Decide */

/** @type {Decide} */
function oneLabel(decision, scores, isReadable) {
  const { classes, thresholds, score_curve, min_confidence } = decision;
  /** @type {number[]} */
  const targeted = decision.targeted;
  const top = highestOf(scores);
  const odds = scores.map((score) => Math.exp(score - top));
  const total = sumOf(odds);
  const probabilities = odds.map((odd) => odd / total);

  const others = scores.map((score, n) => (targeted.includes(n) ? -Infinity : score));
  const reached = targeted.find((n) => probabilities[n] >= forClass(thresholds, n));
  const best = reached ?? others.indexOf(highestOf(others));
  let confidence = probabilities[best];
  if (score_curve) {
    const [slope, intercept] = score_curve;
    const centre = decision.is_centred ? sumOf(scores) / scores.length : 0;
    confidence = sigmoid(slope * (top - centre) + intercept);
  }
  const answered = !min_confidence || (confidence >= min_confidence && isReadable);
  return { answer: answered ? classes[best] : null, probabilities, confidence, answered };
}

const KNOTS = [-Infinity, -5, -3, -1, 1, Infinity];

/** @type {(curve: number[], score: number) => number} */
function logOdds([atZero, ...slopes], score) {
  const pieces = slopes.map((slope, n) => {
    const clip = (/** @type {number} */ x) => Math.min(Math.max(x, KNOTS[n]), KNOTS[n + 1]);
    return slope * (clip(score) - clip(0));
  });
  return atZero + sumOf(pieces);
}

/** @type {Decide} */
function severalLabels({ classes, thresholds, score_curve, min_confidence }, scores) {
  const probabilities = scores.map((x) => sigmoid(score_curve ? logOdds(score_curve, x) : x));
  const answer = [];
  for (const [n, probability] of probabilities.entries()) {
    const least = Math.max(forClass(thresholds, n), min_confidence ?? 0);
    if (probability >= least) answer.push(classes[n]);
  }
  return { answer, probabilities, confidence: highestOf(probabilities), answered: true };
}

const DECISIONS = { "one label": oneLabel, "several labels": severalLabels };

// The whole model

// eslint-disable-next-line no-control-regex -- these are white space to Python
const NOT_BLANK = /[^\p{Z}\t-\r\x1c-\x1f\x85]/u;

/** @type {<T>(table: Record<string, T>, name: string, what: string) => T} */
function choose(table, name, what) {
  if (Object.hasOwn(table, name)) return table[name];
  throw new Error(`The model has the ${what} "${name}", which this package cannot run.`);
}

/** @param {readonly string[]} texts */
function checkTexts(texts) {
  if (!Array.isArray(texts)) throw new TypeError("Expected an array of texts; pass [text].");
  const row = texts.findIndex((text) => typeof text !== "string");
  if (row >= 0) throw new TypeError(`Text ${row} is not a string; drop or convert it.`);
}

/** @type {(description: { decision: any, text_steps: any[], parts: any[] }, arrays: Arrays) => Model} */
function makeModel({ decision, text_steps, parts }, arrays) {
  const classes = Object.freeze(decision.classes);
  const decide = choose(DECISIONS, decision.name, "decision");
  const readers = text_steps.map(compileSteps);
  const scorers = parts.map(({ name, kind, config }) => {
    choose({ float32: true }, config.precision ?? "float32", "precision");
    return choose(PARTS, kind, "part")(config, (key) => arrays(`${name}/${key}`));
  });

  /** @param {string} text */
  function scoreText(text) {
    const readings = readers.map((reader) => reader(text));
    const blend = [];
    for (let n = 0; n < classes.length; n++) blend.push(forClass(decision.offsets, n));
    let isKnown = false;
    for (const [position, { reads, weight }] of parts.entries()) {
      const { scores, known } = scorers[position](readings[reads]);
      for (let n = 0; n < blend.length; n++) blend[n] += forClass(weight, n) * scores[n];
      if (known) isKnown = true;
    }
    return decide(decision, blend, isKnown && NOT_BLANK.test(text));
  }

  /** @type {(texts: readonly string[]) => Predictions} */
  function scoreTexts(texts) {
    checkTexts(texts);
    const rows = texts.map(scoreText);
    return {
      labels: rows.map((row) => row.answer),
      probabilities: rows.map((row) => row.probabilities),
      confidence: rows.map((row) => row.confidence),
      answered: rows.map((row) => row.answered),
    };
  }

  return {
    classes,
    scoreTexts,
    predict: (texts) => scoreTexts(texts).labels,
    predictProba: (texts) => scoreTexts(texts).probabilities,
  };
}
