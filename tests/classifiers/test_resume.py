import shutil
from functools import partial

import pytest
import tiny

from crepe_kim import InputError, load

TEXTS, LABELS = tiny.rows()
# Accuracy peaks early, so the rate falls twice and training stops long before epoch 30.
patient_kim = partial(
    tiny.plain_kim, epochs=30, schedule="plateau", plateau_patience=2, stopping_patience=5
)


def interrupt(classifier, epoch, folder):
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(TEXTS, LABELS, callbacks=[tiny.interrupt_in(epoch)], run_dir=folder)


def assert_same_run(found, expected):
    assert tiny.same_weights(found.model_.get_weights(), expected.model_.get_weights())
    assert found.predict_proba(TEXTS).tolist() == expected.predict_proba(TEXTS).tolist()
    assert (found.history_, found.best_epoch_) == (expected.history_, expected.best_epoch_)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return patient_kim().fit(TEXTS, LABELS, run_dir=folder), folder


def test_a_resumed_run_keeps_its_rate_patience_and_best_weights(unbroken, tmp_path):
    expected, _ = unbroken
    rates = expected.history_["learning_rate"]
    assert len(rates) < 30
    assert rates[-1] < rates[-4] < rates[0]
    interrupt(patient_kim(), len(rates) - 1, tmp_path)
    with pytest.raises(InputError, match="--resume"):
        load(tmp_path)
    resumed = patient_kim(verbose=1).fit(TEXTS, LABELS, run_dir=tmp_path, resume=True)
    assert_same_run(resumed, expected)


def test_resuming_after_early_stopping_trains_no_further(unbroken, tmp_path):
    expected, folder = unbroken
    shutil.copytree(folder, tmp_path / "run")
    assert_same_run(
        patient_kim().fit(TEXTS, LABELS, run_dir=tmp_path / "run", resume=True), expected
    )


@pytest.mark.parametrize(
    "make",
    [
        partial(tiny.kim, optimizer="adadelta", learning_rate=1.0, group_by_length=True),
        partial(tiny.crepe, optimizer="sgd", schedule="linear", balanced_sampling=True),
        partial(tiny.default, batch_size=8, unknown_words="vector"),
    ],
    ids=["kim", "crepe", "default"],
)
def test_each_optimizer_resumes_exactly(make, tmp_path):
    make = partial(make, epochs=3, validation_fraction=0.0)
    interrupt(make(), 2, tmp_path)
    resumed = make().fit(TEXTS, LABELS, run_dir=tmp_path, resume=True)
    assert_same_run(resumed, make().fit(TEXTS, LABELS))


def test_a_run_without_a_fixed_seed_resumes_with_the_seed_that_it_drew(tmp_path):
    make = partial(tiny.plain_kim, random_state=None, epochs=1, validation_fraction=0.0)
    first = make().fit(TEXTS, LABELS, run_dir=tmp_path)
    assert_same_run(make().fit(TEXTS, LABELS, run_dir=tmp_path, resume=True), first)


@pytest.mark.parametrize(
    ("settings", "rows", "cause"),
    [
        ({"dropout": 0.2}, (TEXTS, LABELS), "other dropout;"),
        ({"random_state": 1}, (TEXTS, LABELS), "other random_state"),
        ({}, (["new", *TEXTS[1:]], LABELS), "other (training|validation) rows[,;]"),
        ({}, (TEXTS, [label.upper() for label in LABELS]), "other labels[,;]"),
    ],
)
def test_other_data_or_settings_are_refused(unbroken, settings, rows, cause):
    with pytest.raises(InputError, match=cause):
        patient_kim(**settings).fit(*rows, run_dir=unbroken[1], resume=True)


def test_an_unfinished_run_is_not_overwritten_unasked(unbroken):
    with pytest.raises(InputError, match="unfinished run"):
        patient_kim().fit(TEXTS, LABELS, run_dir=unbroken[1])
    with pytest.raises(InputError, match="needs the run_dir"):
        patient_kim().fit(TEXTS, LABELS, resume=True)


def test_a_thesaurus_in_the_home_folder_is_known_by_its_contents(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "words.dat").write_text("UTF-8\nold|1\n(adj)|new\n")
    classifier = tiny.plain_kim(thesaurus="~/words.dat", epochs=1)
    assert classifier.fit(TEXTS, LABELS, run_dir=tmp_path / "run").best_epoch_ == 1
    (tmp_path / "words.dat").write_text("UTF-8\nold|1\n(adj)|very\n")
    with pytest.raises(InputError, match="other thesaurus;"):
        classifier.fit(TEXTS, LABELS, run_dir=tmp_path / "run", resume=True)
