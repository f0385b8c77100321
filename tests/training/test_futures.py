"""Files shaped like real ones: the printed score and the model hold on the rows that come next.

Each shape makes a past and its future from one process. The texts are made up.
"""

import itertools
import warnings
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pytest

from crepe_kim import DataWarning, KimClassifier, NgramClassifier
from crepe_kim.training.rows.reading import read_rows
from crepe_kim.training.rows.scoring import score_test_rows

WORDS = np.array([*map("".join, itertools.product("bdgkmprst", "aeiou", "lnx", "aeiou"))])
MONTHS = "January", "March", "May", "July", "October"
SECRET, STRANGER = "ξενοφώντας", "βγδζθκλμπρ"


class Case(NamedTuple):
    past: list  # of (text, label)
    future: list
    columns: Mapping = MappingProxyType({})


def chatter(rng, words):
    return " ".join(rng.choice(WORDS[100:], words))


def tickets(rng, count, topics=range(4)):
    """A cue tells the topic, and the label is the topic's three times in four."""
    rows = []
    for topic in rng.choice(topics, count):
        label = topic % 4 if rng.random() < 2 / 3 else rng.integers(4)
        rows.append((f"{chatter(rng, 6)} {WORDS[topic]} {chatter(rng, 8)}", f"team {label}"))
    return rows


def halves(rows, past=800):
    return Case(rows[:past], rows[past:])


def plain(rng):
    return halves(tickets(rng, 2_000))


def oversampled(rng):
    past = [row for row in tickets(rng, 700) for _ in range(rng.choice([1, 2, 12]))]
    return Case(past, tickets(rng, 1_000))


def stock_phrases(rng):
    phrases = [(chatter(rng, 3), "team 0") for _ in range(5)]
    return Case(tickets(rng, 800) + phrases * 900, tickets(rng, 1_000))


def threads(rng, replies=1):
    rows = []
    for number, (mail, label) in enumerate(tickets(rng, 1_000)):
        mail = f"{SECRET} {mail}" if number == 0 else mail
        quoted = mail[: len(mail) * 8 // 10]
        rows.append((mail, label))
        rows += [(f"{chatter(rng, 5)}\n> {quoted}", label) for _ in range(replies)]
    return halves(rows, past=400 * (replies + 1))


def long_threads(rng):
    case = threads(rng, replies=9)
    return Case(case.past[:2_000], case.future[::5])


def signature(rng):
    rows = tickets(rng, 2_000)
    signed = [
        (f"{text}\nDr {SECRET}, 14 Harbour Terrace, Northwick", label) for text, label in rows
    ]
    return halves(signed[:30] + rows[30:])


def alerts(rng, fill=lambda rng: rng.integers(10**5)):
    messages = [(chatter(rng, 10), f"team {number % 4}") for number in range(40)]
    return halves([(f"{text} {fill(rng)}", label) for text, label in messages * 40])


def alerts_with_names(rng):
    return alerts(rng, lambda rng: f"{rng.choice(WORDS[:30])} {rng.choice(MONTHS)} {rng.random()}")


def alerts_among_tickets(rng):
    machines, people = alerts(rng), plain(rng)
    return Case(machines.past + people.past, machines.future + people.future[:800])


def card_lines(rng):
    """A few shops are common, and most are rare."""
    chances = 1 / np.arange(1, 201)
    shops = rng.choice(200, 2_000, p=chances / chances.sum())
    names = [chatter(rng, 2).replace(" ", "") for _ in range(200)]
    return halves([(f"{names[n]} {rng.integers(9999)}", f"team {n % 4}") for n in shops], 1_000)


def drift_with_customers(rng):
    """Half of the topics last a month, and customers write all year."""
    months = [tickets(rng, 100, [0, 1, 2, 3, *range(4 * n, 4 * n + 4)]) for n in range(1, 21)]
    rows = [row for month in months for row in month]
    columns = {"times": np.arange(1_000) // 100, "groups": rng.integers(100, size=1_000)}
    return Case(rows[:1_000], rows[1_000:], columns)


def new_class(rng):
    """The latest tenth of the rows all belong to a class that has just been added."""
    new = [(f"{WORDS[9]} {chatter(rng, 12)}", "new team") for _ in range(180)]
    past = tickets(rng, 720) + new[:80]
    return Case(past, tickets(rng, 900) + new[80:], {"times": np.arange(800)})


SHAPES = [
    plain, oversampled, stock_phrases, threads, long_threads, signature, alerts, alerts_with_names,
    alerts_among_tickets, card_lines, drift_with_customers, new_class,
]  # fmt: skip


def columns_of(rows):
    return [list(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_printed_score_holds_and_no_private_word_is_kept(shape):
    case = shape(np.random.default_rng(0))
    classifier = NgramClassifier()
    data = read_rows(classifier, *columns_of(case.past), **case.columns).with_test_share(0.3, 0)
    printed = score_test_rows(classifier.fit_rows(data).trained_, data)
    if shape is not new_class:  # whose test rows are unlike its future
        low, high = printed.accuracy_interval
        assert low - 0.04 <= classifier.score(*columns_of(case.future)) <= high + 0.04

    texts, labels = columns_of(case.future)
    classifier.fit(*columns_of(case.past), **case.columns)
    accuracy = classifier.score(texts, labels)
    assert accuracy > (0.4 if shape is drift_with_customers else 0.6)
    assert abs(classifier.score_texts(texts).confidence.mean() - accuracy) < 0.15
    np.testing.assert_allclose(*classifier.predict_proba([SECRET, STRANGER]))


@pytest.mark.parametrize("shape", [stock_phrases, new_class])
def test_a_blend_does_not_fall_far_below_its_best_part(shape):
    case = shape(np.random.default_rng(0))
    classifier = KimClassifier(embedding_dim=16, filter_widths=(1,), filters=16, epochs=8)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        classifier.fit(*columns_of(case.past), **case.columns)
    scores = classifier.evaluate(*columns_of(case.future))
    assert scores.accuracy > max(scores.parts.values()) - 0.04


@pytest.mark.parametrize("class_weight", [None, {"team 0": 3}])
def test_validation_rows_unlike_the_rest_cannot_make_a_model_give_one_answer(class_weight):
    rng = np.random.default_rng(0)
    texts, labels = columns_of(tickets(rng, 400))
    mislabelled = columns_of(tickets(rng, 400, [1, 2, 3]))[0], ["team 0"] * 400
    classifier = NgramClassifier(class_weight=class_weight).fit(texts, labels, mislabelled)
    assert classifier.score(texts, labels) > 0.85


@pytest.mark.parametrize("shape", [plain, threads, alerts])
@pytest.mark.parametrize("classes", [4, 60])
def test_test_rows_stay_test_rows_as_a_file_grows(shape, classes):
    rng = np.random.default_rng(0)
    texts = rng.permutation(columns_of(shape(rng).past)[0]).tolist()
    labels = [sum(text.split("> ")[-1][:20].encode()) % classes for text in texts]  # as the mail's

    def test_rows(count):
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            data = read_rows(NgramClassifier(), texts[-count:], labels[-count:])
            return set(data.with_test_share(0.2, 0).test.texts)

    before = test_rows(727)
    assert len(before & test_rows(800)) >= 0.9 * len(before) > 100
