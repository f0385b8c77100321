from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import tiny_teacher
from own_networks import deeper
from sklearn.metrics.pairwise import cosine_similarity

from crepe_kim import InputError, filter_phrases, load, word_neighbours
from crepe_kim.experiments import inside

TEXTS, LABELS = tiny.rows()
RELEASED = Path(__file__).parents[1] / "released/formats/1/kim"


def vectors_of(classifier):
    return tiny.keras_model(classifier).get_layer("embedding").get_weights()[0]


def by_hand(classifier, texts, width):
    """Each phrase's activations and first row, for the `fitted_kim` fixture's settings."""
    kernel, bias = tiny.keras_model(classifier).get_layer(f"convolution_{width}").get_weights()
    names = ["<pad>", "<unknown>", *classifier.encoder_.vocabulary]
    vector = {name: [*row, 0] for name, row in zip(names, vectors_of(classifier), strict=True)}
    vector["<pad>"] = [0] * 8 + [1]
    found = {}
    for row, text in enumerate(texts):
        pads = ["<pad>"] * (width - 1)
        words = [word if word in vector else "<unknown>" for word in text.lower().split()]
        words = pads + words + pads if words else []
        for start in range(len(words) - width + 1):
            window = words[start : start + width]
            total = np.einsum("wd,wdf->f", [vector[word] for word in window], kernel[:, 0])
            found.setdefault(" ".join(window), (np.maximum(total + bias, 0), row))
    return found


@pytest.mark.parametrize("count", [3, 1000])
def test_the_phrases_are_those_found_by_hand(fitted_kim, count, monkeypatch):
    monkeypatch.setattr(inside, "WINDOWS_AT_ONCE", 40)
    monkeypatch.setattr(inside, "TEXTS_AT_ONCE", 20)
    texts = ["", "qqq CAT", "", *TEXTS]
    found = filter_phrases(fitted_kim, texts, count)
    kernel, _ = tiny.keras_model(fitted_kim).get_layer("logits").get_weights()
    weights = kernel * (1 - fitted_kim.dropout)
    phrases = {width: by_hand(fitted_kim, texts, width) for width in (1, 2)}
    for number, votes in enumerate(weights):
        width, rows = 1 + number // 8, found[found["filter"] == number]
        expected = sorted(
            (-activations[number % 8], phrase, row)
            for phrase, (activations, row) in phrases[width].items()
            if activations[number % 8] > 0
        )[:count]
        assert list(zip(rows.phrase, rows.row, strict=True)) == [row[1:] for row in expected]
        np.testing.assert_allclose(rows.activation, [-row[0] for row in expected], atol=1e-5)
        np.testing.assert_allclose(rows.vote, votes.max() - votes.mean(), atol=1e-6)
        assert set(rows.label) <= {fitted_kim.classes_[votes.argmax()]}
        assert set(rows.width) <= {width}


def test_the_strongest_filters_find_the_cues_of_their_class(fitted_kim):
    found = filter_phrases(fitted_kim, TEXTS, count=1)
    strongest = found.loc[found.vote.groupby(found.label).idxmax()]
    assert list(strongest.label) == list(tiny.CUES)
    for row in strongest.itertuples():
        assert set(row.phrase.split()) & set(tiny.CUES[row.label])
        feature = fitted_kim.embed([TEXTS[row.row]])[0, row.filter]
        assert feature == pytest.approx(row.activation * (1 - fitted_kim.dropout), abs=1e-5)


def test_with_several_labels_a_vote_is_the_weight_itself():
    classifier = tiny.untrained(tiny.kim(dropout=0.0), TEXTS, [[own, "any"] for own in LABELS])
    found = filter_phrases(classifier, TEXTS)
    weights = classifier.model_.get_layer("logits").get_weights()[0]
    assert len(found)
    np.testing.assert_allclose(found.vote, weights.max(axis=1)[found["filter"]])


@pytest.mark.parametrize("texts", [[], ["", " "]])
def test_texts_without_words_give_an_empty_table(fitted_kim, texts):
    assert filter_phrases(fitted_kim, texts).shape == (0, 7)


def assert_neighbours(classifier, before):
    vocabulary, first = classifier.encoder_.vocabulary, classifier.encoder_.first_known_id
    found = word_neighbours(classifier, vocabulary, count=3)
    assert list(found["rank"]) == [1, 2, 3] * len(vocabulary)
    for when, matrix in {"before": before, "after": vectors_of(classifier)}.items():
        cosines = pd.DataFrame(cosine_similarity(matrix[first:]), vocabulary, vocabulary)
        for word, rows in found.groupby("word"):
            expected = cosines[word].drop(word).nlargest(3)
            assert list(rows[when]) == list(expected.index)
            np.testing.assert_allclose(rows[f"cosine_{when}"], expected, atol=1e-5)


def tuned(classifier):
    """Built, and with noise in place of training. Also gives the vectors that it started from."""
    before = vectors_of(tiny.untrained(classifier))
    if (layer := classifier.model_.get_layer("embedding")).trainable:
        layer.set_weights([before + np.random.default_rng(0).normal(size=before.shape)])
    return classifier, before


@pytest.fixture
def vector_file(tmp_path):
    tiny.write_vectors(tmp_path / "few.txt", [*tiny.FILLERS, "cat", "red", "zebra"])
    return tmp_path / "few.txt"


@pytest.mark.parametrize("variant", ["rand", "static", "multichannel"])
def test_a_loaded_model_knows_its_neighbours_without_the_file(variant, vector_file, tmp_path):
    classifier, before = tuned(tiny.kim(variant=variant, vectors=vector_file, random_state=None))
    classifier.save(tmp_path / "model")
    vector_file.unlink()
    assert_neighbours(load(tmp_path / "model"), before)


def test_a_loaded_non_static_model_needs_the_same_vectors(vector_file, tmp_path):
    classifier, before = tuned(tiny.kim(variant="non-static", vectors=vector_file))
    assert_neighbours(classifier, before)
    classifier.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    with pytest.raises(InputError, match=r"started from the vectors 'few\.txt'.* no vector file"):
        word_neighbours(loaded, "cat")
    tiny.write_vectors(tmp_path / "other.txt", tiny.FILLERS, seed=1)
    for other, message in {tmp_path / "other.txt": "are others", None: r"again\.$"}.items():
        with pytest.raises(InputError, match=message):
            word_neighbours(loaded.set_params(vectors=other), "cat")
    assert_neighbours(loaded.set_params(vectors=vector_file), before)


def test_a_teachers_vectors_are_made_again(tmp_path):
    teacher = tiny_teacher.build(tmp_path / "teacher")
    classifier, before = tuned(tiny.kim(variant="non-static", teacher=teacher))
    classifier.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_neighbours(loaded.set_params(teacher=teacher), before)
    with pytest.raises(InputError, match="are others"):
        word_neighbours(loaded.set_params(teacher=tiny_teacher.Encoder()), "cat")


def test_training_draws_the_cues_of_a_class_together(fitted_kim):
    found = word_neighbours(fitted_kim, [cues[0].upper() for cues in tiny.CUES.values()], count=1)
    shares = {
        when: [word in cues for word, cues in zip(found[when], tiny.CUES.values(), strict=True)]
        for when in ("before", "after")
    }
    assert all(shares["after"])
    assert not all(shares["before"])


def test_a_model_of_the_first_release_can_be_looked_into():
    classifier = load(RELEASED)
    best = filter_phrases(classifier, TEXTS, count=1).nlargest(1, "activation").iloc[0]
    assert classifier.embed(TEXTS)[:, best["filter"]].max() == pytest.approx(best.activation, 1e-4)
    assert len(word_neighbours(classifier, "cat", 1000)) == len(classifier.encoder_.vocabulary) - 1


@pytest.mark.parametrize("function", [filter_phrases, word_neighbours])
def test_what_cannot_be_served_is_refused(function, fitted_kim):
    with pytest.raises(InputError, match="cannot serve a CrepeClassifier"):
        function(tiny.crepe(), ["cat"])
    with pytest.raises(InputError, match="not those of 'deeper'"):
        function(tiny.untrained(tiny.kim(network=deeper)), ["cat"])
    with pytest.raises(InputError, match="count cannot be 0"):
        function(fitted_kim, ["cat"], 0)


def test_an_unknown_word_gets_a_suggestion(fitted_kim):
    with pytest.raises(InputError, match="no vector for 'horses'; did you mean 'horse'"):
        word_neighbours(fitted_kim, "horses")
