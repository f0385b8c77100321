/** A class, as the training rows had it. */
export type Label = string | number | boolean;

/** A label, or null where a threshold withholds it. A model of several labels gives a list. */
export type Answer = Label | null | Label[];

/** What a model makes of some texts. Each list has an entry for each text. */
export interface Predictions {
  labels: Answer[];
  /** In the order of the model's `classes`. */
  probabilities: number[][];
  /** From 0 to 1: what a threshold is compared with. */
  confidence: number[];
  /** False where a threshold withholds the answer. */
  answered: boolean[];
}

/** A trained text classifier. */
export interface Model {
  /** The labels, in the order of the probabilities. */
  readonly classes: readonly Label[];
  /** Returns an answer for each of the `texts`. */
  predict(texts: readonly string[]): Answer[];
  /** Returns each class's probability, for each of the `texts`. */
  predictProba(texts: readonly string[]): number[][];
  /** Returns the answers to the `texts`, with their probabilities and confidence. */
  scoreTexts(texts: readonly string[]): Predictions;
}

/** A file's bytes or its address. In Node, a path will do too. */
export type Source = ArrayBuffer | Uint8Array | URL | string;

/** The files model.json and weights.safetensors. */
export interface Files {
  description: Source;
  weights: Source;
}

/** Returns this package's model, or the one `from` a folder's address or from two files. */
export function load(from?: URL | string | Files): Promise<Model>;

/** Rejects unless this package's `model` gives Python's outputs for a few made-up texts. */
export function selfCheck(model: Model): Promise<void>;
