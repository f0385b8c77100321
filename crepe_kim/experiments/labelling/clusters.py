"""Clustering texts by k-means, to find the one that best stands for each cluster."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from crepe_kim.progress import Progress
from crepe_kim.runtime.fingerprints import words_of
from crepe_kim.training.pseudo_labels import embed_all
from crepe_kim.training.teachers import Teacher

SAMPLE = 20_000  # texts that place the centres, which bounds the time and the memory
TEXTS_A_CLUSTER = 5  # the least that the sample holds
MOST_EXTRA_CLUSTERS = 500
FEW_CLUSTERS = 50  # with fewer, one bad start of k-means would show, and starts are cheap
MANY_STARTS = 10
ITERATIONS = 20
COMPONENTS = 256  # of TF-IDF
MOST_WORDS = 30_000
CHARACTERS_READ = 2_000
TEXTS_AT_ONCE = 2_000

Embed = Callable[[list[str]], np.ndarray]  # gives [texts, dimension]


def central_texts(
    texts: list[str],
    copies: np.ndarray,
    count: int,
    *,
    labelled: list[str],
    teacher: Teacher | None,
    seed: int,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the text nearest the centre of each of the clusters that most need a label.

    Each labelled text adds a cluster, and the clusters that hold such texts are the last to be
    taken, as in TypiClust (Hacohen, Dekel and Weinshall 2022).

    Args:
        texts: Distinct texts.
        copies: How many rows each of them has.
        count: How many to find. There are fewer if the texts fill fewer clusters.
        labelled: The texts whose clusters are to be avoided.
        teacher: What embeds a text. Without one, TF-IDF does.
        seed: Of the sample and the first centres.
        progress: Where to show it.

    Returns:
        The texts' positions and the rows in their clusters, the largest cluster first.
    """
    clusters = min(count + min(len(labelled), MOST_EXTRA_CLUSTERS), len(texts))
    order = np.random.default_rng(seed).permutation(len(texts))
    sample = order[: max(SAMPLE, TEXTS_A_CLUSTER * clusters)]
    sample_texts = [texts[row] for row in sample]
    if teacher is not None:
        embed_all(teacher, texts + labelled, progress)

    progress.begin("Finding clusters")
    embed: Embed = _fit_tfidf(sample_texts, seed) if teacher is None else teacher.embed
    starts = MANY_STARTS if clusters < FEW_CLUSTERS else 1
    k_means = KMeans(clusters, n_init=starts, max_iter=ITERATIONS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of empty ones
        k_means.fit(embed(sample_texts), sample_weight=copies[sample])

    progress.begin("Sorting the texts into clusters", len(texts) + len(labelled))
    cluster_of, distances = _assign(texts + labelled, embed, k_means.cluster_centers_, progress)
    labels_in = np.bincount(cluster_of[len(texts) :], minlength=clusters)
    cluster_of = cluster_of[: len(texts)]
    sizes = np.bincount(cluster_of, copies, minlength=clusters).astype(int)

    # Two texts alone are equally far from their centre, and rounding errors must not decide.
    nearest_first = np.argsort(distances[: len(texts)].round(4), kind="stable")
    filled, first = np.unique(cluster_of[nearest_first], return_index=True)
    centres = nearest_first[first]  # [filled clusters], like all that follows
    sizes = sizes[filled]
    neediest = np.lexsort([-sizes, labels_in[filled] / sizes])[:count]
    largest_first = neediest[np.argsort(-sizes[neediest], kind="stable")]
    return centres[largest_first], sizes[largest_first]


def _fit_tfidf(sample: list[str], seed: int) -> Embed:
    """Return what embeds texts in the first components of a `sample`'s TF-IDF of words."""
    vectorizer = TfidfVectorizer(
        analyzer=_words, max_features=MOST_WORDS, sublinear_tf=True, dtype=np.float32
    )
    tfidf = vectorizer.fit_transform(sample)
    *_, components = randomized_svd(tfidf, COMPONENTS, n_iter=2, random_state=seed)
    projection = np.ascontiguousarray(components.T)  # [words, components]
    return lambda texts: normalize(vectorizer.transform(texts) @ projection)


def _words(text: str) -> list[str]:
    words = words_of(text[:CHARACTERS_READ])
    return words if words else [text]


def _assign(
    texts: list[str], embed: Embed, centres: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of each text's nearest centre, and its distance from that."""
    nearest = np.empty(len(texts), int)
    distances = np.empty(len(texts))
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        chunk = slice(start, start + TEXTS_AT_ONCE)
        embeddings = embed(texts[chunk])
        nearest[chunk], distances[chunk] = pairwise_distances_argmin_min(embeddings, centres)
        progress.advance(len(embeddings))
    return nearest, distances
