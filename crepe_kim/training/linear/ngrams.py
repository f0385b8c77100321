"""Fitting the n-gram part: a linear SVM on TF-IDF of words and characters."""

import math
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix, vstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.sparsefuncs import inplace_column_scale

from crepe_kim.errors import InputError
from crepe_kim.models.seeds import Stream, generator
from crepe_kim.progress import Progress
from crepe_kim.runtime.ngrams import NgramPart, ngram_keys, tfidf
from crepe_kim.runtime.parts import PartDescription
from crepe_kim.runtime.rules import WordRules
from crepe_kim.runtime.texts import spans
from crepe_kim.runtime.tokens import Batch
from crepe_kim.training.devices import usable_threads
from crepe_kim.training.linear.solvers import one_label_svms, several_label_svms, svms_in_batches
from crepe_kim.training.part_fitter import PartFitter
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import TrainableTask
from crepe_kim.training.settings import Settings

# Up to both of these the SVM sees all rows at once. Beyond, it is fitted batch by batch.
ROWS_AT_ONCE = 200_000
CHARACTERS_AT_ONCE = 25_000_000
ROWS_IN_BATCH = 5_000
PASSES = 2
CHARACTERS_COUNTED_AT_ONCE = 200_000
MAX_WEIGHTS = 15_000_000  # features times classes: 60 MB
# A fit in a thread cannot be interrupted, and its memory adds to the CNN's. So only one of a few
# seconds runs there, by the measure of its characters times its classes, or times 20 if more.
MOST_WORK_BESIDE = 100_000_000


class Counts(NamedTuple):
    """The n-grams of some texts. There may be keys that none of them has."""

    keys: np.ndarray  # sorted
    occurrences: csr_matrix  # [texts, keys]

    def features(self, keys: np.ndarray, idf: np.ndarray) -> csr_matrix:
        """Return the texts' TF-IDF, [texts, keys], for the sorted `keys` that have this `idf`."""
        _, ours, theirs = np.intersect1d(self.keys, keys, assume_unique=True, return_indices=True)
        counts = self.occurrences[:, ours]
        rows = np.arange(counts.shape[0], dtype=np.int32).repeat(np.diff(counts.indptr))
        columns = theirs.astype(np.int32)[counts.indices]
        values = tfidf(counts.data, rows, columns, idf, (keys % 2).astype(np.int8))
        return csr_matrix((values, columns, counts.indptr), (counts.shape[0], len(keys)))


class NgramFitter(PartFitter):
    """Fits n-gram parts under some `settings`, and counts a text once for all of those fits."""

    name = "ngrams"

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._row_of: dict[str, int] = {}  # in `_counted`
        self._counted = Counts(np.zeros(0, np.int64), csr_matrix((0, 0), dtype=np.uint8))
        self._begun: dict[TrainingData, Future[NgramPart]] = {}

    @contextmanager
    def fit_in_background(self, splits: list[TrainingData]) -> Iterator[None]:
        """Begin the `splits`, if they are small, on the core that a CNN's steps leave idle."""
        largest = splits[-1]
        work = sum(map(len, largest.train.texts)) * max(len(largest.task.classes), 20)
        pool = ThreadPoolExecutor(1)
        # All threads share the filters of warnings, so this one sets them and puts them back.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                if work <= MOST_WORK_BESIDE and usable_threads() > 1:
                    distinct = dict.fromkeys(splits)
                    self._begun = {data: pool.submit(self.solve, data) for data in distinct}
                yield
            finally:
                pool.shutdown(cancel_futures=True)
                self._begun = {}

    def fit(self, data: TrainingData, progress: Progress, *, is_fold: bool = False) -> NgramPart:
        if data in self._begun:
            return self._begun[data].result()
        return self.solve(data)

    def solve(self, data: TrainingData) -> NgramPart:
        """Return the n-gram part for the training rows of `data`."""
        task = data.task
        rows = data.weighted(data.train, self.settings.class_weight)
        rules = self.settings.word_rules
        rng = generator(data.seed, Stream.NGRAMS)

        # The features come from as many rows as fit in memory at once, which is usually all.
        characters = max(sum(map(len, rows.texts)), 1)
        at_once = min(ROWS_AT_ONCE, max(len(rows) * CHARACTERS_AT_ONCE // characters, 1))
        fits_at_once = at_once >= len(rows)
        if fits_at_once:
            sample = rows
            counts = self._count(rows.texts)
        else:
            sample = rows.take(rng.permutation(len(rows))[:at_once])
            counts = count_ngrams(sample.texts, rules)
        keys, idf = self._choose_ngrams(counts, sample, task)
        features = counts.features(keys, idf)  # [rows, keys]
        members = task.members(sample.targets)
        scale = naive_bayes_scale(features, members)

        def batches() -> Iterator[tuple[csr_matrix, csr_matrix, np.ndarray]]:
            count = math.ceil(len(rows) / min(ROWS_IN_BATCH, at_once))
            for _ in range(PASSES):
                for batch in map(rows.take, np.array_split(rng.permutation(len(rows)), count)):
                    features = count_ngrams(batch.texts, rules).features(keys, idf)
                    inplace_column_scale(features, scale)
                    yield features, task.members(batch.targets), batch.weights_or_ones

        if fits_at_once:
            inplace_column_scale(features, scale)
            fit_svms = one_label_svms if task.is_exclusive else several_label_svms
            kernel, bias = fit_svms(features, members, rows.weights_or_ones, data.seed)
        else:
            del features, counts
            shape = len(rows), len(task.classes)
            kernel, bias = svms_in_batches(batches(), shape, data.seed, exclusive=task.is_exclusive)
        arrays = {
            "keys": keys,
            "idf": idf,
            "kernel": np.ascontiguousarray(kernel * scale[:, None], np.float32),  # for plain TF-IDF
            "bias": bias.astype(np.float32),
        }
        return NgramPart(PartDescription("ngrams", rules.steps, {}, arrays), len(task.classes))

    def _count(self, texts: list[str]) -> Counts:
        """Count the n-grams of the `texts`, or look them up if an earlier split had them."""
        new = [text for text in dict.fromkeys(texts) if text not in self._row_of]
        if new:
            self._counted = _stacked([self._counted, count_ngrams(new, self.settings.word_rules)])
            self._row_of |= {text: row for row, text in enumerate(new, len(self._row_of))}
        keys, occurrences = self._counted
        return Counts(keys, occurrences[[self._row_of[text] for text in texts]])

    def _choose_ngrams(
        self, counts: Counts, rows: Rows, task: TrainableTask
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the keys and idf of the commonest n-grams that enough groups have."""
        is_present = counts.occurrences.astype(bool)  # [rows, keys]
        in_group = csr_matrix((np.ones(len(rows), bool), (rows.group_ids, np.arange(len(rows)))))
        groups_with = (in_group @ is_present).getnnz(axis=0)
        texts_with = is_present.getnnz(axis=0)
        kept = np.flatnonzero(groups_with >= self.settings.min_groups)
        if not len(kept):
            raise InputError("No two unlike texts share an n-gram; add rows, or set min_groups=1.")
        # Among equally rare n-grams, words go before characters.
        commonest_first = np.lexsort([counts.keys[kept] % 2, -texts_with[kept]])
        kept = kept[commonest_first[: self.settings.max_ngrams]]

        room = MAX_WEIGHTS // len(task.classes)
        if len(kept) > room and not task.is_exclusive:
            # The commonest would leave out the words that tell a rare label. The root keeps a
            # common label's many n-grams from crowding out the rest.
            together = task.members(rows.targets).T @ is_present[:, kept]  # [classes, n-grams]
            roots = np.maximum(task.counts(rows.targets), 1)[:, None] ** 0.5
            worth = together.power(2).multiply(1 / roots).max(axis=0).toarray()[0]
            kept = kept[np.argsort(-worth / (texts_with[kept] + 1), kind="stable")]
        kept = np.sort(kept[:room])
        idf = 1 + np.log((1 + len(rows)) / (1 + texts_with[kept]))
        return counts.keys[kept], idf.astype(np.float32)


def naive_bayes_scale(features: csr_matrix, members: csr_matrix) -> np.ndarray:
    """Return a scale for each feature, which lets the SVM lean on those that tell classes apart.

    It is the root of the naive Bayes log ratio (Wang and Manning 2012) of the most telling class.
    """
    inside = (members.T @ features.sign()).toarray() + np.float32(1e-6)  # [classes, features]
    outside = inside.sum(axis=0) - inside
    share = inside.sum(axis=1, keepdims=True) / inside.sum()
    ratios = (inside / share + 2) / (outside / np.maximum(1 - share, 1e-6) + 2)
    scale = np.sqrt(np.log(np.maximum(ratios.max(axis=0), 1 / ratios.min(axis=0))))
    # Rows keep their mean squared length of two: one for words, one for characters.
    mean_square = (features.power(2) @ scale**2).mean()
    return scale * np.sqrt(2 / mean_square) if mean_square else np.ones_like(scale)


def count_ngrams(texts: Sequence[str], rules: WordRules) -> Counts:
    """Count the n-grams of the words that the `rules` find in each of the `texts`."""
    chunks = spans(texts, CHARACTERS_COUNTED_AT_ONCE)
    return _stacked([_count(texts[start:end], rules) for start, end in chunks])


def _count(texts: Sequence[str], rules: WordRules) -> Counts:
    """Count by sorting, which takes a fraction of the memory of a hash table."""
    tallies = [
        np.unique((keys * len(texts) + rows)[keys >= 0], return_counts=True)
        for keys, rows in ngram_keys(Batch(list(texts)).spaced(rules))
    ]
    cells, counts = (np.concatenate(field) for field in zip(*tallies, strict=True))
    order = cells.argsort(kind="stable")  # which only has to merge the sorted tallies
    keys, rows = np.divmod(cells[order], len(texts))
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    by_key = csc_matrix(
        (counts[order], rows, np.append(starts, len(keys))), (len(texts), len(starts))
    )
    by_key.sum_duplicates()  # of n-grams of two lengths that share a key
    return Counts(
        keys[starts], by_key.astype(np.min_scalar_type(by_key.data.max(initial=1))).tocsr()
    )


def _stacked(chunks: list[Counts]) -> Counts:
    keys = np.sort(np.concatenate([chunk.keys for chunk in chunks]))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    blocks = []
    for chunk_keys, cells in chunks:
        columns = keys.searchsorted(chunk_keys).astype(np.int32)[cells.indices]
        blocks.append(csr_matrix((cells.data, columns, cells.indptr), (cells.shape[0], len(keys))))
    return Counts(keys, vstack(blocks, "csr"))
