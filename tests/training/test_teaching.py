"""A teacher knows which words belong together. The labelled rows use one word of each class."""

import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny
import tiny_teacher

import crepe_kim
from crepe_kim import DataWarning, InputError, runtime
from crepe_kim.progress import Progress
from crepe_kim.training.pseudo_labels import teach

NEW_WORDS = [word for words in tiny.CUES.values() for word in words[1:]]
THEIR_CLASSES = [name for name, words in tiny.CUES.items() for _ in words[1:]]


def few_and_many():
    texts, labels = tiny.rows(240)
    firsts = tuple(words[0] for words in tiny.CUES.values())
    few = [row for row, text in enumerate(texts) if text.endswith(firsts)][:36]
    many = [text for text in tiny.rows(150, seed=1)[0] if not text.endswith(firsts)]
    return [texts[row] for row in few], [labels[row] for row in few], many


TEXTS, LABELS, UNLABELLED = few_and_many()


def encoder():
    return tiny_teacher.Encoder(tiny.CUES.values())


def student(teacher, **overrides):
    """It has no word vectors, so what it knows of a new word comes from the unlabelled texts."""
    return tiny.plain_kim(teacher=teacher, variant="rand", **{"ngrams": True} | overrides)


@pytest.fixture(scope="module")
def taught():
    return student(encoder()).fit(TEXTS, LABELS, unlabelled=UNLABELLED)


def test_unlabelled_texts_teach_words_that_no_labelled_row_has(taught):
    assert taught.predict(NEW_WORDS).tolist() == THEIR_CLASSES
    assert taught.validation_.rows == len(TEXTS)  # true labels alone give a score
    assert taught.trained_.record.rows["unlabelled"] == len(UNLABELLED)
    assert taught.trained_.record.teacher["score"] == 1


def test_no_text_is_embedded_twice(taught):
    probes = set(encoder_after_opening().asked)  # opening an object tries it on a few texts
    asked = [text for text in taught.teacher.asked if text not in probes]
    assert len(asked) == len(set(asked)) >= len(set(UNLABELLED))


def encoder_after_opening():
    student(fresh := encoder()).open_teacher()
    return fresh


def test_a_run_is_not_resumed_with_other_unlabelled_texts(tmp_path):
    classifier = student(encoder(), ngrams=False, epochs=2, validation_fraction=0)
    run = {"unlabelled": UNLABELLED, "run_dir": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(TEXTS, LABELS, callbacks=[tiny.interrupt_in(2)], **run)
    with pytest.raises(InputError, match="other unlabelled texts"):
        classifier.fit(TEXTS, LABELS, resume=True, **run | {"unlabelled": UNLABELLED[1:]})


def test_the_teachers_word_vectors_serve_a_model_that_never_needs_it(tmp_path):
    folder = tiny_teacher.build(tmp_path / "topics", tiny.CUES.values())
    tiny.kim(teacher=folder).fit(TEXTS, LABELS).save(tmp_path / "model")
    shutil.rmtree(folder)

    assert runtime.load(tmp_path / "model").predict(NEW_WORDS).tolist() == THEIR_CLASSES
    loaded = crepe_kim.load(tmp_path / "model")
    assert (loaded.vectors_["name"], loaded.teacher) == ("topics", "<topics>")
    assert len(loaded.trained_.record.teacher["revision"]) == 64
    with pytest.raises(InputError, match="does not hold its teacher"):  # and downloads nothing
        loaded.fit(TEXTS, LABELS)


def test_a_teacher_of_another_script_is_refused(tmp_path):
    classifier = tiny.kim(teacher=tiny_teacher.build(tmp_path), group_copies=False)
    with pytest.raises(InputError, match=r"covers only 0% of the texts.*multilingual"):
        classifier.fit([f"房间很好 {row}" for row in range(len(LABELS))], LABELS)


def test_a_teacher_that_knows_nothing_is_outvoted():
    class Noise:
        def encode(self, texts):
            return [np.random.default_rng(list(text.encode())).normal(size=64) for text in texts]

    settings = student(Noise())
    data = tiny.prepared(settings, *tiny.rows(90), unlabelled=tiny.rows(90, seed=1)[0])
    rows = teach(settings, [data], Progress(0))[0].train
    class_of = {word: name for name, words in tiny.CUES.items() for word in words}
    assert len(rows) > 120
    assert data.task.labels_of(rows.targets) == [class_of[x.split()[-1]] for x in rows.texts]


def test_a_splits_pseudo_labels_come_from_its_own_training_rows():
    settings = student(encoder(), validation_fraction=0)
    first, second, _ = tiny.prepared(settings, TEXTS, LABELS, unlabelled=UNLABELLED).inner_folds()
    renamed = replace(second, train=replace(second.train, targets=(second.train.targets + 1) % 3))
    splits = teach(settings, [first, renamed], Progress(0))
    usual, shifted = (split.train.targets[-len(first.unlabelled) :] for split in splits)
    assert np.array_equal(shifted, (usual + 1) % 3)
    assert [split.validation for split in splits] == [first.validation, second.validation]


def test_several_labels_and_crepe_are_taught_too():
    labels = [[label, "any"] if label != "fruit" else [label] for label in LABELS]
    crepe = tiny.crepe(teacher=encoder(), validation_fraction=0.25, engine="plain")
    crepe.fit(TEXTS, labels, unlabelled=UNLABELLED)
    assert crepe.trained_.record.rows["unlabelled"] == len(UNLABELLED)
    assert crepe.trained_.record.teacher["score"] > 0.9
    assert crepe.predict_proba(NEW_WORDS).shape == (6, 4)


def test_rows_with_no_label_join_the_unlabelled_and_held_out_texts_leave(caplog):
    held = ["a held cat", "a held plum"], ["animal", "fruit"]
    given = ["a  held cat ", " ", TEXTS[0], "a new fig"]
    with caplog.at_level(logging.INFO, "crepe_kim"):
        data = tiny.prepared(
            student(encoder()), [*TEXTS, "a dog"], [*LABELS, None], held, unlabelled=given
        )
    assert data.unlabelled.texts == ["a dog", "a new fig"]
    for said in (
        "label 5 texts",
        "1 unlabelled text with no word",
        "1 unlabelled text related to the validation",
    ):
        assert said in caplog.text


def test_a_taught_row_weighs_as_much_as_a_true_one():
    settings, weights = student(encoder()), np.full(len(TEXTS), 0.01)
    data = tiny.prepared(settings, TEXTS, LABELS, unlabelled=["a dog"], sample_weight=weights)
    rows = teach(settings, [data], Progress(0))[0].train
    assert (rows.texts[-1], rows.weights[-1]) == ("a dog", pytest.approx(0.01))


def test_without_a_teacher_nothing_unlabelled_is_used_silently():
    with pytest.raises(InputError, match="need a teacher"):
        tiny.kim().fit(TEXTS, LABELS, unlabelled=UNLABELLED)
    with pytest.warns(DataWarning, match="Left out 1 row"):
        tiny.prepared(tiny.kim(), [*TEXTS, "a dog"], [*LABELS, None])
