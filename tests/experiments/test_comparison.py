from dataclasses import replace

import numpy as np
import pytest
import tiny
from scipy import stats

from crepe_kim import DataWarning, InputError, compare

TEXTS, LABELS = tiny.rows(60, seed=3)
TEXTS = [f"is {text} was was" for text in TEXTS]  # longer than any training text's ending


@pytest.fixture(scope="module")
def without_fruit():
    """It was trained on rows of its own, and calls fruit by another name."""
    texts, labels = tiny.rows(seed=7)
    return tiny.plain_kim().fit(texts, [label.replace("fruit", "food") for label in labels])


@pytest.mark.filterwarnings("ignore:Left out 1 row with no label")
def test_classes_may_differ_and_rows_that_either_trained_on_are_left_out(
    without_fruit, fitted_kim, tmp_path
):
    fitted_kim.save(tmp_path / "new")
    texts = ["no label", tiny.rows()[0][0], tiny.rows(seed=7)[0][0] + " ", *TEXTS]
    labels = [None, "animal", "animal", *LABELS]
    kept_apart = {"food": "food", "fruit": "fruit"}
    with pytest.warns(DataWarning, match="2 of the 62 rows"):
        found = compare(without_fruit, tmp_path / "new", texts, labels, class_map=kept_apart)

    was, now = (model.predict(TEXTS) == LABELS for model in (without_fruit, fitted_kim))
    fixed, broken = (now & ~was).sum(), (was & ~now).sum()
    assert (found.rows, found.seen_rows, found.fixed, found.broken) == (60, 2, fixed, broken)
    assert found.accuracies == (was.mean(), now.mean())
    assert found.p_value == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)
    assert 0 < found.difference_interval[0] < found.difference < found.difference_interval[1]
    assert (found.classes[0].label, found.classes[0].rows, found.classes[0].broken) == (
        "fruit",
        20,
        0,
    )
    assert [change.row - 3 for change in found.changes] == np.flatnonzero(was != now).tolist()


def test_labels_that_are_numbers_match_by_value_or_spelling(fitted_crepe):
    numbers = [tiny.NUMBERS[label] for label in LABELS]
    expected = np.mean(fitted_crepe.predict(TEXTS) == numbers)
    assert expected > 0
    spelled = [f"{number}{'.0' * (row % 2)}" for row, number in enumerate(numbers)]
    for labels in numbers, np.array(numbers, float), list(map(str, numbers)), spelled:
        found = compare(fitted_crepe, fitted_crepe, TEXTS, labels)
        assert (found.accuracies, found.p_value) == ((expected, expected), 1)
        assert fitted_crepe.evaluate(TEXTS, labels).accuracy == expected


def test_two_spellings_stay_apart_for_a_model_that_has_a_class_for_each(fitted_kim):
    model = fitted_kim.trained_
    model = replace(model, task=replace(model.task, classes=np.array(["2", "2.0", "3"])))
    labels = model.predict(TEXTS).tolist()
    assert {"2", "2.0"} <= set(labels)
    assert compare(model, model, TEXTS, labels).accuracies == (1, 1)


def test_mistakes(fitted_kim):
    for arguments, cause in [
        ((tiny.plain_kim(), TEXTS, LABELS), "is not trained"),
        ((fitted_kim, TEXTS, LABELS[1:]), "60 texts"),
        ((fitted_kim, *tiny.rows()), "No row is new"),
    ]:
        with pytest.raises(InputError, match=cause):
            compare(fitted_kim, *arguments)
