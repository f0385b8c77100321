import itertools

import numpy as np
import pytest

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.reports.evaluation import evaluate_labels
from crepe_kim.reports.plots import (
    plot_calibration,
    plot_confusion,
    plot_coverage,
    plot_frame,
    plot_learning_curves,
)
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.training.rows.scoring import evaluate


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_learning_curves_count_epochs_from_one():
    figure = plot_learning_curves({"loss": [3, 2], "accuracy": [0.1, 0.2], "val_loss": [4, 5]})
    loss, accuracy = (
        {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
        for axes in figure.axes
    )
    assert loss == {"training": [[1, 3], [2, 2]], "validation": [[1, 4], [2, 5]]}
    assert accuracy == {"training": [[1, 0.1], [2, 0.2]]}
    assert figure.canvas.manager is None  # pyplot does not hold it


def test_confusion_has_true_rows_and_labels_stay_text():
    price = r"$\oops{ $"  # drawing fails if it is read as mathematics
    evaluation = evaluate_labels(
        [price] * 4, [price, "b", "b", "b"], [price, "b"], used_for_selection=True
    )
    figure = plot_confusion(evaluation)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    assert axes.images[0].get_array().tolist() == [[0.25, 0.75], [0, 0]]
    assert {text.get_position(): text.get_text() for text in axes.texts}[1, 0] == "3"
    assert texts(axes.get_yticklabels()) == texts(axes.get_xticklabels()) == [price, "b"]
    assert "used for selection" in axes.get_title()


def test_confusion_says_which_rows_were_trained_on(lookup):
    model = lookup(OneLabel(np.arange(2)), np.eye(2)[[0, 0, 1]], seen=["text 0"])
    with pytest.warns(DataWarning):
        figure = plot_confusion(evaluate(model, [(model.texts, [0, 1, 1])]))
    figure.draw_without_rendering()
    title = figure.axes[0].title
    words = " ".join(title.get_text().split())
    assert "1 of the 3 rows" in words and "on the others, accuracy is 50.0%" in words
    assert all(figure.bbox.contains(*corner) for corner in title.get_window_extent().corners())


def test_the_plots_of_confidence_show_the_evaluation(lookup):
    probabilities = [[0.92, 0.08], [0.79, 0.21], [0.29, 0.71], [0.75, 0.25]]
    model = lookup(OneLabel(np.arange(2)), np.log(probabilities))
    evaluation = evaluate(model, [(model.texts, [0, 0, 1, 1])])
    dots = plot_calibration(evaluation).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots, [[0.71, 1], [0.77, 0.5], [0.92, 1]])
    curve = plot_coverage(evaluation).axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(curve, [[1, 0.75]] * 4 + [[0.25, 1]] * 2)


def test_the_names_of_77_classes_fit_and_do_not_overlap():
    classes = [f"a_long_name_that_many_of_the_classes_begin_with_{n}" for n in range(77)]
    figure = plot_confusion(evaluate_labels(classes, classes, classes))
    figure.draw_without_rendering()
    for labels in figure.axes[0].get_xticklabels(), figure.axes[0].get_yticklabels():
        assert len(set(texts(labels))) == 77
        boxes = [label.get_window_extent() for label in labels]
        assert all(figure.bbox.contains(*box.min) for box in boxes)
        assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))


def test_a_frame_is_shown_up_to_its_padding():
    frame = np.zeros((10, 3))
    frame[[0, 2], [2, 1]] = 1
    figure = plot_frame(frame, "a$\n")
    figure.draw_without_rendering()
    assert figure.axes[0].images[0].get_array().tolist() == [[0, 0, 0], [0, 0, 1], [1, 0, 0]]
    assert texts(figure.axes[0].get_yticklabels()) == ["a", "$", r"\n"]


def test_bad_input(lookup):
    with pytest.raises(InputError, match="no confusion matrix"):
        plot_confusion(evaluate(lookup(SeveralLabels(np.arange(2)), [[0, 1]]), [(["a"], [[0]])]))
    with pytest.raises(InputError, match=r"\(length, 2\)"):
        plot_frame(np.zeros((10, 3)), "ab")
    with pytest.raises(InputError, match="neither 'loss'"):
        plot_learning_curves({})
