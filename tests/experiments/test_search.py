import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
from mean_network import mean_of_words
from sklearn.base import clone

import crepe_kim
from crepe_kim import DataWarning, InputError, KimClassifier, tune
from crepe_kim.experiments.search import trials
from crepe_kim.experiments.search.trials import Search, TrialRun
from crepe_kim.training.cnn.fitter import CnnFitter
from crepe_kim.training.linear.ngrams import NgramFitter

ROWS = tiny.rows()
RELEASED = Path(__file__).with_name("released_search")
SPACE = {"filters": [2, 3, 4, 5], "dropout": [0.0, 0.2, 0.4]}


@pytest.fixture
def made_up(monkeypatch):
    """No network trains. More filters score higher, 5 fail, and a trial takes a minute."""
    made_up = SimpleNamespace(calls=[], now=0.0, kill_at=None)

    def score(run, split):
        params, epochs = run.params, run.epochs
        if len(made_up.calls) == made_up.kill_at:
            raise KeyboardInterrupt
        made_up.calls.append((params, epochs, split))
        made_up.now += 60
        made_up.splits = run.search.splits
        if params.get("filters") == 5:
            raise MemoryError("too large")
        return params.get("filters", 2.5) / 10 + split / 100

    def fit(classifier, rows, **options):
        return tiny.untrained(classifier, rows.train.texts, rows.train.labels)

    monkeypatch.setattr(TrialRun, "_score", score)
    monkeypatch.setattr(KimClassifier, "fit_rows", fit)
    monkeypatch.setattr(trials, "time", SimpleNamespace(monotonic=lambda: made_up.now))
    monkeypatch.setattr(trials, "free_memory", lambda: None)
    return made_up


def test_a_promoted_trial_continues_and_ends_as_an_unbroken_fit_would(tmp_path, monkeypatch):
    epochs_run, linear_fits, train, fit_linear = [], [], CnnFitter.train, NgramFitter.solve

    def counted(fitter, *arguments, **options):
        assert fitter.epochs == 3  # the schedule's span
        if "span" in options:  # a trial, and not the winner's own fit
            epochs_run.append((fitter.checkpoint.epochs_done, options["span"][1]))
        return train(fitter, *arguments, **options)

    classifier = tiny.plain_kim(epochs=3, schedule="linear", learning_rate=1e-6, ngrams=True)
    held = ["a new cat", "all red", "half a fig"], list(tiny.CUES)
    with monkeypatch.context() as patch:
        patch.setattr(CnnFitter, "train", counted)
        patch.setattr(NgramFitter, "solve", lambda *a: linear_fits.append(1) or fit_linear(*a))
        result = tune(
            classifier,
            *ROWS,
            out=tmp_path,
            space={"learning_rate": {"min": 0.01, "max": 0.1}},
            objective="loss",
            max_trials=5,
            validation_data=held,
            test_data=tiny.rows(seed=1),
        )
    assert epochs_run == [(0, 3), (0, 1), (0, 1), (0, 1), (1, 3)]
    assert len(linear_fits) == 1  # for the winner alone
    assert result.beat_defaults
    assert result.winner is result.trials[-1]
    assert result.winner.params == min(result.trials[1:4], key=lambda trial: trial.score).params
    assert result.test.rows == 48

    unbroken = clone(classifier).set_params(**result.best_params).fit(*ROWS, held)
    assert result.winner.score == min(unbroken.history_["val_loss"])
    expected = unbroken.predict_proba(ROWS[0])
    np.testing.assert_array_equal(crepe_kim.load(tmp_path).predict_proba(ROWS[0]), expected)
    files = {"search.json", "trials", "best", "result.json", "trials.png"}
    assert {path.name for path in tmp_path.glob("[!.]*")} == files
    assert json.loads((tmp_path / "result.json").read_bytes()) == result.to_dict()


def test_a_real_failure_is_shown_and_macro_f1_is_averaged_over_folds():
    space = {"filter_widths": [[2, 2]]}
    options = {"tuner": "grid", "space": space, "objective": "macro_f1", "folds": 2}
    result = tune(tiny.plain_kim(epochs=1), *ROWS, **options)
    defaults, failed = result.trials
    assert (failed.score, result.winner, result.beat_defaults) == (None, defaults, False)
    assert failed.error.startswith("filter_widths cannot be [2, 2]")
    folds = crepe_kim.cross_validate(tiny.plain_kim(epochs=1, validation_fraction=0.0), *ROWS, 2)
    assert defaults.score == pytest.approx(folds.to_dict()["macro_f1_mean"], abs=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # the oracle's
@pytest.mark.parametrize("tuner", ["hyperband", "bayesian", "random", "grid"])
def test_a_killed_search_resumes_as_if_unbroken(made_up, tmp_path, tuner):
    options = {"tuner": tuner, "space": SPACE, "max_trials": 8}
    unbroken = tune(tiny.kim(), *ROWS, **options)
    calls, made_up.calls, made_up.kill_at = made_up.calls, [], 4
    with pytest.raises(KeyboardInterrupt):
        tune(tiny.kim(), *ROWS, out=tmp_path, **options)
    with pytest.raises(InputError, match="unfinished search"):
        crepe_kim.load(tmp_path)
    made_up.kill_at = None
    assert tune(tiny.kim(), *ROWS, out=tmp_path, **options).trials == unbroken.trials
    assert made_up.calls == calls
    assert calls[0] == ({}, 6, 0)
    assert len(calls) == 8 or tuner == "bayesian"  # it may propose a trial twice


def test_a_grid_tries_every_point_and_a_failed_trial_never_wins(made_up):
    result = tune(tiny.kim(), *ROWS, tuner="grid", space=SPACE, folds=3)
    assert len({json.dumps(trial.params) for trial in result.trials}) == 1 + 12
    assert [trial.error for trial in result.trials].count("MemoryError: too large") == 3
    assert (result.best_params["filters"], result.best_classifier.filters) == (4, 4)
    assert result.winner.score == pytest.approx(0.41, abs=1e-3)
    assert [line.get_label() for line in result.plot().axes[0].lines] == ["defaults", "failed"]


@pytest.mark.parametrize("bound", [{}, {"max_trials": 3}, {"minutes": 2.5}])
def test_the_best_rival_gets_as_many_epochs_as_the_defaults(made_up, bound):
    *others, last = tune(tiny.kim(), *ROWS, space={"filters": [1, 2]}, **bound).trials
    assert [trial.epochs for trial in others] == [6, 2, 2]
    assert (last.params, last.epochs) == ({"filters": 2}, 6)


def test_settings_that_fail_once_promoted_do_not_win_on_their_first_epochs(made_up, monkeypatch):
    def score(run, split):
        if run.params.get("filters") == 4 and run.epochs > 2:
            raise InputError("the loss became nan")
        return run.params.get("filters", 2.5) / 10

    monkeypatch.setattr(TrialRun, "_score", score)
    result = tune(tiny.kim(), *ROWS, space={"filters": [3, 4]})
    assert result.best_params["filters"] == 3
    assert [trial.epochs for trial in result.trials].count(6) == 3


@pytest.mark.parametrize("folds", [None, 2])
def test_a_class_with_a_single_row_is_trained_on_with_a_warning(made_up, folds):
    rows = [*ROWS[0], "the only one"], [*ROWS[1], "rare"]
    with pytest.warns(DataWarning, match="single row|Every fold trains on 1 row"):
        result = tune(tiny.kim(), *rows, max_trials=1, folds=folds)
    assert "rare" in result.best_classifier.classes_


def test_a_copy_of_a_training_row_scores_no_trial(made_up):
    held = [f"{ROWS[0][0]} ", "a new cat"], ["animal", "animal"]
    with pytest.warns(DataWarning, match="1 of the 2 validation rows have a copy"):
        tune(tiny.kim(), *ROWS, max_trials=1, validation_data=held)
    assert [split.validation.texts for split in made_up.splits] == [["a new cat"]]


def test_the_defaults_win_a_tie(made_up):
    result = tune(tiny.kim(), *ROWS, tuner="random", space={"dropout": [0.2, 0.3]})
    assert (len(result.trials), result.beat_defaults) == (3, False)


def test_minutes_bound_the_whole_search_over_its_resumes(made_up, tmp_path):
    for minutes, count in [(2.5, 3), (2.5, 3), (4.5, 5)]:
        result = tune(tiny.kim(), *ROWS, out=tmp_path, tuner="random", space=SPACE, minutes=minutes)
        assert len(result.trials) == len(made_up.calls) == count


def test_a_trial_is_set_aside_when_time_runs_out(monkeypatch):
    answers = iter([False, False])  # to the oracle, and before the trial's first epoch
    monkeypatch.setattr(Search, "is_late", lambda search: next(answers, True))
    result = tune(tiny.plain_kim(epochs=2), *ROWS, tuner="random", space=SPACE, minutes=1)
    assert [trial.params for trial in result.trials] == [{}]


def test_another_search_in_the_same_folder_is_refused(made_up, tmp_path):
    same = {"classifier": tiny.kim(), "texts": ROWS[0], "labels": ROWS[1], "space": SPACE}
    tune(**same, out=tmp_path, max_trials=1)
    before = (tmp_path / "result.json").read_bytes()
    for other, cause in [
        ({"texts": tiny.rows(seed=1)[0]}, "training rows"),
        ({"space": {"filters": [2]}}, "space"),
        ({"classifier": tiny.kim(l2=0.1)}, "l2"),
        ({"tuner": "grid"}, "tuner"),
        ({"objective": "loss"}, "objective"),
    ]:
        with pytest.raises(InputError, match=f"differs in its .*{cause}"):
            tune(**same | other, out=tmp_path)
    assert (tmp_path / "result.json").read_bytes() == before
    with pytest.raises(InputError, match="holds other files"):
        tune(**same, out=tmp_path / "best")


@pytest.mark.filterwarnings("ignore:.*mean_of_words gives NaN")
def test_networks_can_be_searched_and_each_trial_has_its_own_board(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(Path(mean_of_words.__code__.co_filename).read_text())
    classifier = tiny.plain_kim(epochs=1, tensorboard_dir=tmp_path / "boards")
    options = {"out": tmp_path / "out", "space": {"network": [f"{file}:mean_of_words"]}}
    stock, own = tune(classifier, *ROWS, tuner="grid", objective="loss", **options).trials
    assert None is not own.score != stock.score
    assert len(list(tmp_path.glob("boards/*/validation"))) == 2
    file.write_text(file.read_text().replace("True", "False"))
    with pytest.raises(InputError, match="differs in its files in the space"):
        tune(classifier, *ROWS, tuner="grid", objective="loss", **options)


@pytest.fixture
def released(tmp_path):
    """A finished search that commit db027d2 wrote, from the call that `again` repeats."""
    folder = shutil.copytree(RELEASED, tmp_path / "search")

    def again():
        settings = {"epochs": 2, "embedding_dim": 8, "filter_widths": (2,), "filters": 2}
        options = {"out": folder, "tuner": "grid", "space": {"learning_rate": [0.05]}}
        return tune(KimClassifier(**settings), *ROWS, **options)

    def files():
        return {path: path.read_bytes() for path in folder.rglob("[!.]*.*")}

    return SimpleNamespace(folder=folder, again=again, files=files)


def test_a_finished_search_of_the_release_opens_and_is_not_run_again(released):
    expected = json.loads(RELEASED.with_suffix(".json").read_bytes())
    before = released.files()
    with pytest.raises(InputError, match="it is finished, so load its model"):
        released.again()
    probabilities = crepe_kim.load(released.folder).predict_proba(expected["texts"])
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)
    assert released.files() == before


@pytest.mark.parametrize("version", [1, 2, 99])
def test_an_unfinished_search_of_another_version_is_refused_untouched(released, version):
    shutil.rmtree(released.folder / "best")
    (released.folder / "result.json").unlink()
    record = released.folder / "search.json"
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"version": version}))
    before = released.files()
    with pytest.raises(InputError, match=r"another version.*start again"):
        released.again()
    assert released.files() == before


def test_a_full_disk_stops_the_search_and_blames_no_trial(monkeypatch, tmp_path):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(TrialRun, "_score", full)
    with pytest.raises(OSError, match="No space"):
        tune(tiny.kim(), *ROWS, out=tmp_path)
    assert not (tmp_path / "trials").exists()


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ({}, {"tuner": "best"}, "tuner cannot be"),
        ({"random_state": np.random.RandomState(0)}, {}, "one seed"),
        ({}, {"minutes": 0}, "above zero"),
        ({}, {"max_trials": 0}, "one or more"),
        ({}, {"folds": 2, "validation_data": ROWS}, "keep one"),
        ({}, {"space": {"epochs": [1, 2]}}, "Hyperband shares"),
        ({"validation_fraction": 0.0}, {}, "rows to score on"),
        ({"filter_widths": (1, 1)}, {"max_trials": 1}, "Every trial failed.*distinct widths"),
    ],
)
def test_mistakes(settings, options, cause):
    with pytest.raises(InputError, match=cause):
        tune(tiny.kim(**settings), *ROWS, **options)
