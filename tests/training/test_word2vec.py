"""Word vectors from unlabelled texts, where there is no teacher."""

import keras
import numpy as np
import pytest
import tiny
from sklearn.base import clone

import crepe_kim
from crepe_kim import CrepeClassifier, DataWarning, InputError, KimClassifier, NgramClassifier
from crepe_kim.training.cnn import word2vec
from crepe_kim.training.rows.preparation import prepare_fit
from crepe_kim.training.rows.reading import read_rows

TEXTS, LABELS = tiny.rows()
NEW_CUES = {"animal": "wolf", "colour": "pink", "fruit": "pear"}  # in no labelled row
SECRET = "qwertyuiop"


def pile(count=1_200):
    """Short texts, each of one class's cues and two words that keep it from being a copy."""
    rng = np.random.default_rng(0)
    fillers = [f"{first}{second}x" for first in "bcdfghjk" for second in "aeiou"]
    texts = []
    for label in rng.choice(list(tiny.CUES), count):
        cues = rng.choice([*tiny.CUES[label], NEW_CUES[label]], 3)
        texts.append(" ".join([*cues, *rng.choice(fillers, 2)]))
    return [*texts, f"{SECRET} {SECRET} {SECRET} cat"]


PILE = pile()


def quick(**settings):
    small = {"embedding_dim": 8, "filters": 8, "filter_widths": (1,), "ngrams": False}
    training = {"epochs": 6, "batch_size": 8, "learning_rate": 0.05, "validation_fraction": 0}
    return KimClassifier(**small | training | settings)


def prepared(classifier, texts=TEXTS, labels=LABELS, **rows):
    return prepare_fit(classifier, read_rows(classifier, texts, labels, **rows))


@pytest.fixture(scope="module")
def helped():
    """The pile comes as rows with no label."""
    return quick().fit(TEXTS + PILE, LABELS + [None] * len(PILE))


def test_a_saved_model_knows_words_that_only_the_pile_has(helped, tmp_path):
    helped.save(tmp_path / "model")
    loaded = crepe_kim.load(tmp_path / "model")
    assert loaded.predict([f"the {cue}" for cue in NEW_CUES.values()]).tolist() == list(NEW_CUES)
    assert loaded.vectors_["name"] == "word2vec"
    neighbours = crepe_kim.word_neighbours(loaded, "wolf", count=3)
    assert set(neighbours["before"]) == set(tiny.CUES["animal"])


def test_a_word_of_one_unlabelled_text_is_not_shipped(helped):
    assert SECRET in word2vec.learn_vectors(quick(), prepared(quick(), unlabelled=PILE))
    assert SECRET not in helped.encoder_.vocabulary


def test_a_seed_gives_one_table_whatever_ran_before(helped):
    def checksum(seed):
        classifier = quick(random_state=seed)
        return word2vec.learn_vectors(classifier, prepared(classifier, unlabelled=PILE)).checksum

    assert checksum(1) != checksum(0) == checksum(0) == helped.vectors_["checksum"]


def test_no_fold_reads_its_own_rows_or_their_copies():
    marks = [f"mark{first}{second}" for first in "abcdefg" for second in "abcdefg"]
    texts = [f"{text} {mark} {mark}" for text, mark in zip(TEXTS, marks, strict=False)]
    copies = [f"Re: {text}" for text in texts]
    classifier = quick()
    folds = prepared(classifier, texts, unlabelled=PILE + copies).inner_folds()
    assert len(folds) == 3
    for fold in folds:
        vectors = word2vec.learn_vectors(classifier, fold)
        read = {mark for mark in marks if mark in vectors}
        assert read == {text.split()[-1] for text in fold.train.texts}


def test_a_resumed_fit_has_the_same_vectors_and_weights(helped, tmp_path):
    classifier = clone(helped)
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(TEXTS, LABELS, None, [stop_in_epoch(3)], tmp_path, unlabelled=PILE)
    classifier.fit(TEXTS, LABELS, run_dir=tmp_path, resume=True, unlabelled=PILE)
    assert np.array_equal(classifier.predict_proba(PILE[:9]), helped.predict_proba(PILE[:9]))


def stop_in_epoch(number):
    def stop(epoch, logs):
        if epoch == number:
            raise KeyboardInterrupt

    return keras.callbacks.LambdaCallback(on_epoch_begin=stop)


def test_a_small_pile_is_left_out_with_a_warning():
    with pytest.warns(DataWarning, match="Left out 20 rows with no label.* 1,000 or more"):
        data = prepared(quick(), unlabelled=PILE[:20])
    assert data.identity() == prepared(quick()).identity()


def test_the_pile_does_not_shorten_training():
    classifier = KimClassifier()
    data = prepared(classifier, unlabelled=pile(6_000))
    assert len(data.unlabelled) > 5_000
    assert classifier.network_spec().epochs(classifier, data) == 25


@pytest.mark.parametrize(
    "classifier",
    [
        CrepeClassifier(),
        NgramClassifier(),
        KimClassifier(vectors="vectors.txt"),
        KimClassifier(variant="rand"),
        KimClassifier.from_preset("paper"),
    ],
)
def test_a_pile_that_cannot_help_is_refused(classifier):
    with pytest.raises(InputError, match="need a teacher"):
        classifier.fit(TEXTS, LABELS, unlabelled=PILE)
