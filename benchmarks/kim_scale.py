"""Two of Kim's variants on MR and CR, with GloVe as it is and at the size of word2vec's values.

    python benchmarks/kim_scale.py --vectors glove-840b-subset.txt.gz

Each finished fit is written to data/results/ and is not run again.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from corpora import options
from gensim.models import KeyedVectors

from crepe_kim import load_vectors, replicate, results_table

# On MR's words, the standard deviation of the word2vec sample's values over the GloVe subset's.
SCALE = 0.14 / 0.38


def scale(vector_file, datasets, out):
    source = load_vectors(vector_file)
    rescaled = KeyedVectors(source.dimension)
    rescaled.add_vectors(list(source.words), source.lookup(source.words)[0] * np.float32(SCALE))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "glove-rescaled.bin")
        rescaled.save_word2vec_format(str(path), binary=True)
        variants = ["non-static", "multichannel"]
        run = partial(replicate, "kim", datasets, variants, out=out, stopping_patience=5)
        cells = run(vectors=vector_file) + run(vectors=path)
    print(results_table(cells).render())


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--vectors", required=True, help="the GloVe subset")
    parser.add_argument("--datasets", nargs="+", default=["cr", "mr"])
    given = parser.parse_args()
    scale(given.vectors, given.datasets, given.out)
