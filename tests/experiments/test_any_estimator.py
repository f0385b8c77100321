"""Other people's estimators, and other models, under the same protocols."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

import crepe_kim
from crepe_kim import Benchmark, InputError, KimClassifier, NgramClassifier, sweep

DATA = Path(__file__).parents[2] / "data"
EXAMPLE = crepe_kim.read_labelled(DATA / "example.csv")
TRAIN = EXAMPLE.texts[:150], EXAMPLE.labels[:150]
TEST = EXAMPLE.texts[150:300], EXAMPLE.labels[150:300]
BENCHMARK = Benchmark.from_rows("tickets", TRAIN, TEST)


def pipeline(last=None, **options):
    return make_pipeline(TfidfVectorizer(**options), LinearSVC() if last is None else last)


def test_a_pipeline_gets_our_folds_and_no_score_that_needs_probabilities():
    theirs, ours = (crepe_kim.cross_validate(x, *TRAIN, 3) for x in (pipeline(), NgramClassifier()))
    assert [x.answers.true for x in theirs.folds] == [x.answers.true for x in ours.folds]
    assert theirs.accuracy_mean > 0.4
    assert (theirs.folds[0].test.loss, theirs.folds[0].test.coverage) == (None, [])


def test_its_own_predict_decides_even_against_its_probabilities():
    wary = pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.21))
    train, test = ((x, [int(label == "billing") for label in y]) for x, y in (TRAIN, TEST))
    [cell] = crepe_kim.replicate("kim", Benchmark.from_rows("two", train, test), estimator=wary)
    expected = clone(wary).fit(*train).predict(test[0])
    assert expected.any()
    assert cell.answers()[0][0].given == [[str(label)] for label in expected]


def test_probabilities_are_its_own_and_needed_for_predictions():
    soft = pipeline(LogisticRegression(C=30))
    result = crepe_kim.cross_validate(soft, *TRAIN, 3, predictions=True)
    assert result.classes[result.probabilities.argmax(axis=1)].tolist() == result.predicted
    assert len(np.unique(result.probabilities)) > 100
    with pytest.raises(InputError, match="needs predict_proba"):
        crepe_kim.cross_validate(pipeline(), *TRAIN, predictions=True)
    with pytest.raises(InputError, match="is not a classifier"):
        crepe_kim.cross_validate(TfidfVectorizer(), *TRAIN)


def test_several_labels_reach_it_as_a_matrix():
    several = pipeline(OneVsRestClassifier(LinearSVC(C=10)))
    labels = [[y, *["asks"] * (" my " in x)] for x, y in zip(*TRAIN, strict=True)]
    assert crepe_kim.cross_validate(several, TRAIN[0], labels, 3).to_dict()["micro_f1_mean"] > 0.4

    matrix = np.array([["my" in x, "the" in x] for x in EXAMPLE.texts[:300]], int)
    models = several.fit(TRAIN[0], matrix[:150]), NgramClassifier().fit(TRAIN[0], matrix[:150])
    compared = crepe_kim.compare(*models, TEST[0], matrix[150:])
    assert compared.accuracies[0] == several.score(TEST[0], matrix[150:])
    with pytest.raises(InputError, match="numbers them"):
        crepe_kim.compare(several, NgramClassifier().fit(TRAIN[0], labels), TEST[0], matrix[150:])


def test_seeds_reach_every_step_and_jobs_change_nothing():
    noisy = pipeline(SGDClassifier(), preprocessor=lambda text: text.lower())
    here, apart = (crepe_kim.cross_validate(noisy, *TRAIN, 2, seeds=2, jobs=n) for n in (1, 2))
    answers = [fold.answers for fold in here.folds]
    assert answers == [fold.answers for fold in apart.folds]
    assert answers[0] != answers[2]


def test_a_record_is_reused_only_for_the_same_estimator(tmp_path):
    readers = [lambda text: text[:9], lambda text: text[:90]]
    for reader, files in zip([*readers, readers[0]], [2, 4, 4], strict=True):
        crepe_kim.cross_validate(pipeline(preprocessor=reader), *TRAIN, 2, out=tmp_path)
        assert len([*(tmp_path / "runs").iterdir()]) == files


def test_a_sweep_varies_its_parameters_or_the_model(tmp_path):
    vary, options = {"linearsvc__C": [1e-4, 1]}, {"test_data": TEST, "seeds": 1, "out": tmp_path}
    swept = crepe_kim.sweep(pipeline(), *TRAIN, vary, **options)
    assert swept.results[1].mean == pipeline().fit(*TRAIN).score(*TEST)
    assert [x.value for x in swept.results] == [1e-4, 1]
    assert "LinearSVC()" in (tmp_path / "sweep-linearsvc__C.tex").read_text("utf-8")

    vary = {"model": ["ngrams", pipeline(LinearSVC(C=1))]}
    models = crepe_kim.sweep(NgramClassifier(min_groups=1), *TRAIN, vary, **options).results
    assert models[0].value == "ngrams, min_groups=1"
    assert models[1].mean == swept.results[1].mean

    steps = Pipeline([("words", TfidfVectorizer()), ("model", LinearSVC())])
    by_step = crepe_kim.sweep(steps, *TRAIN, {"model": [LinearSVC(), SGDClassifier()]}, **options)
    assert by_step.results[0].mean == swept.results[1].mean


def test_compare_takes_a_fitted_pipeline():
    theirs, ours = pipeline().fit(*TRAIN), NgramClassifier().fit(*TRAIN)
    accuracies = crepe_kim.compare(theirs, ours, *TEST).accuracies
    assert accuracies == (theirs.score(*TEST), ours.score(*TEST))
    with pytest.raises(InputError, match="not trained"):
        crepe_kim.compare(pipeline(), ours, *TEST)


def test_a_replication_records_any_model_and_its_table_tells_them_apart(tmp_path):
    for estimator in "ngrams", pipeline(), pipeline(LinearSVC(C=0.01)), pipeline():
        crepe_kim.replicate("crepe", BENCHMARK, estimator=estimator, out=tmp_path)
    crepe_kim.replicate("crepe", BENCHMARK, estimator="ngrams", min_groups=1, out=tmp_path)
    cells = crepe_kim.read_results(tmp_path)
    table = crepe_kim.results_table(cells)
    assert len({row[1] for row in table.rows}) == len(cells) == 4
    assert 0 < cells[0].p_value(cells[-1]) <= 1
    assert "C=0.01" in table.render("latex")
    assert "min_groups=1" in table.render("markdown")
    with pytest.raises(InputError, match="not a folder"):
        crepe_kim.read_results(tmp_path / "elsewhere")


def test_no_two_shipped_records_share_a_row_and_their_names_stand():
    cells = crepe_kim.read_results(DATA / "results")
    assert len({(*row[:2],) for row in crepe_kim.results_table(cells).rows}) == len(cells) > 28
    assert all((DATA / "results" / f"{cell.name}.json").exists() for cell in cells)


def test_replicate_runs_the_ngrams_without_tensorflow():
    words = ["replicate", "kim", "--model=ngrams", f"--dataset={DATA / 'example.csv'}"]
    script = (
        "import sys; from crepe_kim.cli import make_app\n"
        "make_app('replicate')(sys.argv[1:], standalone_mode=False)\n"
        "assert 'tensorflow' not in sys.modules"
    )
    command = [sys.executable, "-c", script, *words, "--max-folds=1", "--json"]
    [cell] = json.loads(subprocess.check_output(command))["cells"]
    assert (cell["variant"], cell["published"], cell["total_folds"]) == ("ngrams", None, 10)


def test_models_are_tested_on_the_cnn_alone_which_the_ngrams_would_hide(tmp_path, capsys):
    from crepe_kim.cli import make_app

    words = ["sweep", str(DATA / "example.csv"), "--vary=model=ngrams", "--vary=model=kim"]
    words += ["--epochs=1", "--set=learning_rate=1e-7", "--set=validation_fraction=0"]
    words += ["--folds=2", "--seeds=1", "--table=markdown", f"--out={tmp_path}"]
    assert not make_app("sweep")(words, standalone_mode=False)
    assert "are of the score alone" in capsys.readouterr().out
    ngrams, kim = json.loads((tmp_path / "sweep-model.json").read_bytes())["results"]
    assert kim["value"].startswith("kim, epochs=1")
    assert np.mean(kim["scores_alone"]) < 0.35 < kim["mean"]
    assert kim["difference"] == pytest.approx(np.mean(kim["scores_alone"]) - ngrams["mean"])


@pytest.mark.filterwarnings("ignore:.*validation rows have a copy")
def test_one_cnn_does_not_differ_from_itself_by_its_thresholds_or_its_ngrams():
    models = [tiny.kim(min_confidence=0.999, ngrams=x, epochs=2) for x in (False, True)]
    rows = {"validation_data": tiny.rows(seed=1), "test_data": tiny.rows(seed=2)}
    lone, blended = sweep(models[0], *tiny.rows(), {"model": models}, seeds=1, **rows).results
    assert lone.mean < lone.scores_alone[0]
    assert blended.difference == 0


def test_a_named_model_takes_the_settings_that_it_has():
    start, vary = KimClassifier(epochs=1, tokenizer="sst"), {"model": ["ngrams", "ngrams"]}
    found = sweep(start, *tiny.rows(), vary, folds=2, seeds=1)
    assert found.results[0].value == "ngrams, tokenizer=sst"
