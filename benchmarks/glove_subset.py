"""Cut the GloVe subset of the manual's tables from spaCy's `en_core_web_lg` 3.8.

pip install spacy && python -m spacy download en_core_web_lg
python benchmarks/glove_subset.py glove-840b-subset.txt.gz
"""

import argparse
import gzip

import spacy

from crepe_kim import KimClassifier, load_benchmark
from crepe_kim.experiments.protocols import DATASETS, cell_settings, corpus_vocabulary

COMMONEST = 40_000


def benchmark_words(name):
    rules = KimClassifier(**cell_settings("kim", name, "rand")).word_rules
    words = corpus_vocabulary(load_benchmark(name), rules)
    return [*words, *map(str.lower, words)]  # TREC keeps its capitals


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", help="the gzipped file to write, in GloVe's text format")
    parser.add_argument("--package", default="en_core_web_lg", help="its name or its folder")
    given = parser.parse_args()

    vocab = spacy.load(given.package).vocab
    words = [vocab.strings[key] for key in vocab.vectors.key2row]  # the commonest first
    wanted = set([word for word in words if word == word.lower()][:COMMONEST])
    wanted.update(*map(benchmark_words, DATASETS["kim"]))
    with gzip.open(given.out, "wt", encoding="utf-8", newline="\n") as file:
        for word in words:
            if word in wanted and word.split() == [word]:
                print(word, *(f"{value:.3f}" for value in vocab.get_vector(word)), file=file)


if __name__ == "__main__":
    main()
