"""--group, --time and copies: which rows each verb trains, validates and tests on."""

import json
from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pytest

from crepe_kim.training.cnn.fitter import CnnFitter

RANDOM = np.random.default_rng(0)
TEXTS = [
    " ".join(["about", *map("".join, RANDOM.choice(list(ascii_lowercase), (6, 5)))])
    for _ in range(120)
]
LABELS = RANDOM.choice(["early", "late"], 120).tolist()
AUTHORS = dict(zip(TEXTS, RANDOM.permutation(120) % 30, strict=True))
DAYS = dict(zip(TEXTS, np.datetime64("2024-01-01") + RANDOM.permutation(120), strict=True))
VERBS = {
    "train": "train --test-fraction 0.2",
    "cv": "cv --folds 2",
    "sweep": "sweep --folds 2 --seeds 1 --vary l2=0 --vary l2=1",
    "tune": "tune --test-fraction 0.2 --max-trials 1",
    "tune on folds": "tune --test-fraction 0.2 --max-trials 1 --folds 2",
}


@pytest.fixture(scope="module")
def tickets(write_csv):
    rows = [
        (text, label, f"author {AUTHORS[text]}", f"{DAYS[text].item():%d/%m/%Y}")
        for text, label in zip(TEXTS, LABELS, strict=True)
    ]
    return write_csv(rows, ("text", "label", "author", "sent"))


@pytest.fixture
def splits(monkeypatch):
    """No CNN trains. Notes the texts that each would train on, validate on, and never see."""
    splits = []

    def noted(fitter, cnn, data, *others, **options):
        train, validation = set(data.train.texts), set(data.validation.texts)
        splits.append((train, validation, set(TEXTS) - train - validation))
        history = {"loss": [1], "accuracy": [0], "val_accuracy": [0]}
        return replace(cnn, record=cnn.record | {"history": history, "best_epoch": 1})

    monkeypatch.setattr(CnnFitter, "train", noted)
    return splits


def shared_authors(splits):
    """For each split, how many authors are on more than one side."""
    sides = ([{AUTHORS[text] for text in side} for side in split] for split in splits)
    return [sum(map(len, authors)) - 30 for authors in sides]


@pytest.mark.parametrize("verb", VERBS)
def test_a_group_stays_on_one_side_of_every_split(cli, tickets, splits, tmp_path, verb):
    command = *VERBS[verb].split(), tickets, "--label", "label", *cli.CNN_ONLY
    cli.ok(*command, "--group", "author", "--out", tmp_path / "grouped")
    assert all(map(all, splits))
    assert set(shared_authors(splits)) == {0}

    splits.clear()
    cli.ok(*command, "--out", tmp_path / "plain")
    assert min(shared_authors(splits)) > 0


@pytest.mark.parametrize("verb", ["train", "tune"])
def test_the_latest_rows_test_and_those_before_them_validate(cli, tickets, splits, tmp_path, verb):
    options = "--time", "sent", "--label", "label", "--out", tmp_path / "model", *cli.TINY
    cli.ok(*VERBS[verb].split(), tickets, *options)
    in_order = sorted(TEXTS, key=DAYS.get)
    expected = set(in_order[:86]), set(in_order[86:96]), set(in_order[96:])
    assert splits == [expected] * (1 if verb == "train" else 2)  # a trial, and the winner's fit


@pytest.mark.parametrize("verb", ["train", "tune"])
def test_an_ambiguous_date_is_refused(cli, write_csv, tmp_path, verb):
    days = ["01/01/2024", "03/04/2024"] * 60
    file = write_csv(zip(TEXTS, LABELS, days, strict=True), ("text", "label", "sent"))
    error = cli.refusal(verb, file, "--time", "sent", "--out", tmp_path / "model")
    assert "'03/04/2024', which could be day-first or month-first" in error


@pytest.mark.parametrize("verb", ["train", "tune --max-trials 1"])
def test_a_test_files_near_copies_are_counted_and_the_others_scored(
    cli, write_csv, splits, tmp_path, verb
):
    rows, out = list(zip(TEXTS, LABELS, strict=True)), tmp_path / "model"
    copies = [f"RE: {TEXTS[0].upper()}!", TEXTS[1][:-1], TEXTS[2].replace(" ", ", ")]
    test = write_csv([*((text, "other") for text in copies), *rows[100:]])
    options = "--test", test, "--out", out, "--json", *cli.CNN_ONLY
    scores = json.loads(cli.ok(*verb.split(), write_csv(rows[:100]), *options).stdout)["test"]
    others = json.loads(cli.ok("evaluate", out, write_csv(rows[100:]), "--json").stdout)
    assert (scores["rows"], scores["seen_rows"]) == (23, 3)
    assert scores["accuracy"] < scores["unseen_accuracy"] == others["accuracy"]


def test_groups_count_in_every_file_and_latest_rows_ignore_them(cli, tickets, write_csv, tmp_path):
    def scores(*options):
        command = "train", tickets, "--label", "label", "--group", "author", "--model", "ngrams"
        result = cli.ok(*command, *options, "--out", tmp_path / "model", "--overwrite", "--json")
        return json.loads(result.stdout)

    others = [(text[::-1], LABELS[n], f"author {n}") for n, text in enumerate(TEXTS[:40])]
    file = write_csv(others, ("text", "label", "author"))
    assert scores("--test", file)["test"]["seen_rows"] == 30
    assert scores("--validation", file)["validation"]["rows"] == 10
    latest = scores("--time", "sent", "--test-fraction", "0.2")["test"]
    assert (latest["rows"], latest["used_for_selection"], latest["are_latest"]) == (24, False, True)
    assert latest["seen_rows"] > 12

    result = cli.ok("evaluate", tmp_path / "model", file, "--group", "author")
    assert "could not check whether these groups were in training" in result.stderr
