"""A teacher knows which words belong together. The labelled rows use one word of each class."""

import logging
import shutil

import numpy as np
import pytest
import tiny
import tiny_teacher

import crepe_kim
from crepe_kim import DataWarning, InputError, runtime
from crepe_kim.training.examples import Examples
from crepe_kim.training.fit import TrainedModel
from crepe_kim.training.teaching import Labeller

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
    return tiny.kim(teacher=teacher, variant="rand", ngrams=True, **overrides)


@pytest.fixture(scope="module")
def taught():
    return student(encoder()).fit(TEXTS, LABELS, unlabelled=UNLABELLED)


def test_unlabelled_texts_teach_words_that_no_labelled_row_has(taught):
    assert taught.predict(NEW_WORDS).tolist() == THEIR_CLASSES
    assert taught.validation_.rows == 9  # true labels alone give a score
    assert taught.trained_.record.rows["unlabelled"] == len(UNLABELLED)
    assert taught.trained_.record.teacher["score"] == 1


def test_no_text_is_embedded_twice(taught):
    probes = set(encoder_after_opening().asked)  # opening an object tries it on a few texts
    asked = [text for text in taught.teacher.asked if text not in probes]
    assert len(asked) == len(set(asked)) >= len(set(UNLABELLED))


def encoder_after_opening():
    student(fresh := encoder()).open_teacher()
    return fresh


def test_a_killed_run_resumes_to_the_same_model(taught, tmp_path):
    class Kill(crepe_kim.BestModel):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 3:
                raise KeyboardInterrupt

    again, run = student(taught.teacher), {"unlabelled": UNLABELLED, "run_dir": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        again.fit(TEXTS, LABELS, callbacks=[Kill()], **run)
    with pytest.raises(InputError, match="other unlabelled texts"):
        again.fit(TEXTS, LABELS, resume=True, **run | {"unlabelled": UNLABELLED[1:]})
    again.fit(TEXTS, LABELS, resume=True, **run)
    assert np.array_equal(again.predict_proba(NEW_WORDS), taught.predict_proba(NEW_WORDS))


def test_the_teachers_word_vectors_serve_a_model_that_never_needs_it(tmp_path):
    folder = tiny_teacher.build(tmp_path / "topics", tiny.CUES.values())
    tiny.kim(teacher=folder).fit(TEXTS, LABELS).save(tmp_path / "model")
    shutil.rmtree(folder)

    assert runtime.load(tmp_path / "model").predict(NEW_WORDS).tolist() == THEIR_CLASSES
    loaded = crepe_kim.load(tmp_path / "model")
    assert (loaded.vectors_["name"], loaded.settings_["teacher"]) == ("topics", "<topics>")
    assert len(loaded.trained_.record.teacher["revision"]) == 64
    with pytest.raises(InputError, match="does not hold its teacher"):  # and downloads nothing
        loaded.fit(TEXTS, LABELS)


@pytest.mark.parametrize("make", [tiny.kim, tiny.crepe])
def test_a_teacher_of_another_script_is_refused(make, tmp_path):
    classifier = make(teacher=tiny_teacher.build(tmp_path))
    with pytest.raises(InputError, match=r"covers only 0% of the texts.*multilingual"):
        classifier.fit([f"房间很好 {row}" for row in range(len(LABELS))], LABELS)


def test_a_teacher_that_knows_nothing_is_outvoted(monkeypatch):
    class Noise:
        def encode(self, texts):
            return [np.random.default_rng(list(text.encode())).normal(size=64) for text in texts]

    def counted(model, texts):
        scored.append(model)
        return score(model, texts)

    def keep(labeller, stages, progress):
        lessons.extend(label(labeller, stages, progress))
        raise KeyboardInterrupt

    scored, score = [], TrainedModel.score_parts
    monkeypatch.setattr(TrainedModel, "score_parts", counted)
    lessons, label = [], Labeller.with_taught_rows
    monkeypatch.setattr(Labeller, "with_taught_rows", keep)
    with pytest.raises(KeyboardInterrupt):
        student(Noise()).fit(*tiny.rows(90), unlabelled=tiny.rows(90, seed=1)[0])
    data, class_of = lessons[0], {w: name for name, own in tiny.CUES.items() for w in own}
    given = data.classes[np.asarray(data.task.members(data.train.targets).argmax(axis=1)).ravel()]
    assert len(lessons[1].train.texts) > len(given) > 120
    assert len(scored) == len(set(scored)) == 3  # each rehearsal's model, once for both stages
    assert given.tolist() == [class_of[text.split()[-1]] for text in data.train.texts]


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
        data = student(encoder()).prepare(
            [*TEXTS, "a dog"], [*LABELS, None], held, unlabelled=given
        )
    assert data.unlabelled == ["a dog", "a new fig"]
    for said in "label 1 row with no", "1 blank", "1 unlabelled text that the validation":
        assert said in caplog.text


def test_a_taught_row_weighs_as_much_as_a_true_one():
    data = student(encoder()).prepare(TEXTS, LABELS, sample_weight=np.full(len(TEXTS), 0.01))
    lessons = data.with_taught(Examples(["a dog"], np.array([0])))
    assert lessons.train.weights[-1] == pytest.approx(0.01)


def test_without_a_teacher_nothing_unlabelled_is_used_silently():
    with pytest.raises(InputError, match="need a teacher"):
        tiny.kim().fit(TEXTS, LABELS, unlabelled=UNLABELLED)
    with pytest.warns(DataWarning, match="Left out 1 row"):
        tiny.kim().prepare([*TEXTS, "a dog"], [*LABELS, None])
