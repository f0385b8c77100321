"""Two guesses at why some of Kim's cells are below the paper.

    python benchmarks/kim_gaps.py scale --vectors glove-840b-subset.txt.gz
    python benchmarks/kim_gaps.py neutral [--seeds N]

`scale` runs two variants on MR and CR, with the vectors multiplied to the word2vec sample's size.
`neutral` corrects the answers of SST-1's `rand` for the classes' shares among its training phrases.
Each finished fit is written to data/results/ and is not run again.
"""

import os
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from corpora import options, recorder
from gensim.models import KeyedVectors

from crepe_kim import KimClassifier, load_benchmark, load_vectors, replicate, results_table
from crepe_kim.experiments.protocols import cell_settings, corpus_vocabulary

# On MR's words, the standard deviation of the word2vec sample's values over the GloVe subset's.
SCALE = 0.14 / 0.38
EARLY_STOPPING = {"stopping_patience": 5}


def scale(vector_file, datasets, out):
    source = load_vectors(vector_file)
    rescaled = KeyedVectors(source.dimension)
    rescaled.add_vectors(list(source.words), source.lookup(source.words)[0] * np.float32(SCALE))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "glove-rescaled.bin")
        rescaled.save_word2vec_format(str(path), binary=True)
        variants = ["non-static", "multichannel"]
        cells = replicate("kim", datasets, variants, vectors=path, out=out, **EARLY_STOPPING)
    print(results_table(cells).render())


def neutral(seed):
    """Swap the phrases' class shares for those of the validation sentences, by Bayes's rule."""
    sst = load_benchmark("sst1")
    settings = cell_settings("kim", "sst1", "rand", EARLY_STOPPING | {"random_state": seed})
    classifier = KimClassifier.from_preset("paper", **settings)
    classifier.set_params(vocabulary=corpus_vocabulary(sst, classifier.word_rules))
    classes = classifier.fit(*sst.train, sst.validation).classes_

    def shares(labels):
        counts = Counter(labels)
        return np.array([counts[name] for name in classes]) / len(labels)

    def outcome(factors):
        figures = {}
        for name, (texts, labels) in {"validation": sst.validation, "test": sst.test}.items():
            answers = classes[(classifier.predict_proba(texts) * factors).argmax(axis=1)]
            figures[name] = float(np.mean(answers == np.array(labels)))
        return figures | {"test_answers": Counter(answers.tolist())}

    return {
        "as trained": outcome(1.0),
        "corrected": outcome(shares(sst.validation.labels) / shares(sst.train.labels)),
        "test_labels": Counter(sst.test.labels),
    }


def main():
    parser = options(__doc__)
    parser.add_argument("guess", choices=["scale", "neutral"])
    parser.add_argument("--vectors", help="the GloVe subset")
    parser.add_argument("--datasets", nargs="+", default=["cr", "mr"])
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    if given.guess == "neutral":
        for seed in range(given.seeds):
            recorder("neutral_phrases.json", given)(f"seed {seed}", partial(neutral, seed))
    elif given.vectors:
        scale(given.vectors, given.datasets, given.out)
    else:
        parser.error("scale needs --vectors")


if __name__ == "__main__":
    main()
