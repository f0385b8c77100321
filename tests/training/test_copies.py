"""A score, its interval and a promise hold on fresh rows, and a model gives no text back."""

import itertools
import warnings
import zipfile

import numpy as np
import pytest
import tiny

from crepe_kim import (
    DataWarning,
    InputError,
    KimClassifier,
    NgramClassifier,
    cross_validate,
    runtime,
)
from crepe_kim.reports.evaluation import evaluate_predictions
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.ngrams import ngram_keys
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.training.calibration.min_confidence import choose_threshold
from crepe_kim.training.rows.relations import relate

WORDS = ["".join(letters) for letters in itertools.product("bdgkmprst", "aeiou", "lnx", "aeiou")]
COPIES = {
    "exact": lambda text: text,
    "upper case": str.upper,
    "reply": lambda text: f"Re: Fwd: {text}",
    "another number": lambda text: text.replace("Ticket ", "Ticket 9"),
    "signed": lambda text: f"{text} -- Sent from my phone",
    "quoted": lambda text: f"{text[::-1]}\nYou wrote:\n> {text}\nThanks",
    "quoted in part": lambda text: f"{text[::-1]}\n> {text[:-6]}",
    "typo": lambda text: text[:-29] + text[-29] + text[-29:],
}
QUICK = {"embedding_dim": 8, "filter_widths": (1,), "filters": 8, "epochs": 1, "engine": "plain"}


def tickets(count, seed):
    """Random words, and a cue that gives the label three times in four."""
    rng = np.random.default_rng(seed)
    cues = rng.integers(2, size=count)
    words = [" ".join(rng.choice(WORDS, 9)) for _ in range(count)]
    texts = [f"Ticket {n}: {('bill', 'box')[cues[n]]} {words[n]}" for n in range(count)]
    return texts, ((cues + (rng.random(count) < 0.25)) % 2).tolist()


def with_copies(texts, labels, kinds=COPIES):
    return texts + [COPIES[kind](text) for kind in kinds for text in texts], labels * (
        len(kinds) + 1
    )


def groups_of(texts, groups=None):
    return relate(texts, groups and np.array(groups, object), by_text=True).group_ids.tolist()


@pytest.mark.parametrize("kind", COPIES)
def test_a_relative_joins_its_text_and_no_other(kind):
    groups = groups_of(with_copies(*tickets(200, 0), [kind])[0])
    assert groups[:200] == groups[200:] and len(set(groups)) >= 198  # a few phrases recur by chance


def test_a_passage_is_found_in_a_script_without_spaces():
    text = "房间很干净，服务员的态度也非常好，下次还会再来"
    assert groups_of([text, "早餐太差了，而且晚上很吵", f"谢谢！{text}"]) == [0, 1, 0]


@pytest.mark.parametrize("ids", [range(20), WORDS[:20], [f"{x}@example.org" for x in WORDS[:20]]])
def test_each_text_of_a_standing_message_is_a_group(ids):
    notice = "This is an automatic notice from the monitoring system about {}. Do not reply."
    texts = [notice.format(name) for name in ids]
    assert groups_of([*texts, *map(str.upper, texts)]) == [*range(20)] * 2


@pytest.mark.parametrize(
    ("quoting", "has_mail"),
    [(" ", True), (" to support on Monday ", True), ("\n>", False), ("\n\nLe 3 mai:\n", False)],
)
def test_short_replies_to_one_mail_are_no_standing_message(quoting, has_mail):
    mail = " ".join(WORDS[100:130])
    replies = [f"{word}{quoting}{mail}" for word in WORDS[:9]]
    assert set(groups_of(replies + [mail] * has_mail)) == {0}


def test_a_short_signature_or_a_short_marked_quotation_relates_texts():
    texts = tickets(100, 0)[0]
    signed = [f"{text}\nThanks, Quixwell" for text in texts[:3]]
    short = " ".join(WORDS[:6])
    groups = groups_of([*signed, f"{short} Bob", f"Sorry\n> {short}", *texts[3:]])
    assert groups[:6] == [0, 0, 0, 1, 1, 2]


@pytest.mark.parametrize(("fillings", "repeats"), [(range(4), 1), (["north", "east", "west"], 5)])
def test_alerts_with_few_ids_are_standing_messages_where_a_file_is_full_of_them(fillings, repeats):
    messages = [" ".join(WORDS[start : start + 10]) for start in range(0, 200, 10)]
    texts = [f"{message} > 5 {filling}" for message in messages for filling in fillings]
    assert len(set(groups_of(texts * repeats))) == len(texts)


def test_footers_and_signatures_do_not_chain_a_file_into_one_group():
    texts, _ = tickets(400, 0)
    footers = tickets(120, 1)[0]
    signed = [f"{footers[n % 60]} {text} {footers[60 + n % 59]}" for n, text in enumerate(texts)]
    assert 3 < np.bincount(groups_of(signed)).max() <= 80


def test_copies_join_groups_unless_they_chain_them_all():
    joined = groups_of([WORDS[n] for n in (0, 1, 1, 2, 3, 4, 5, 6, 7, 8)], [*"aabbcdef", "", None])
    assert len(set(joined[:4])) == 1 and len(set(joined)) == 7
    with pytest.warns(DataWarning, match="chain most groups"):
        joined = groups_of([WORDS[n % 2 * n] for n in range(40)], [n // 2 for n in range(40)])
    assert len(set(joined)) == 20


def test_a_model_knows_a_text_by_its_wording_but_no_number_and_no_standing_message():
    texts, labels = tickets(40, 0)
    texts += ["@anna call me on 555 0142", *(f"disk {n} is full" for n in range(8))]
    model = NgramClassifier().fit(texts, labels + [0] * 9).trained_
    asked = ["'@Anna: call me on 999 9999!", "disk 3 is full", "anna call me"]
    assert model.fingerprints.match(asked).tolist() == [True, False, False]


def test_one_text_under_two_labels_weighs_one_row_and_leaves_every_class_scored():
    texts = tickets(120, 0)[0] + ["Thanks"] * 4
    data = tiny.prepared(NgramClassifier(), texts, [*range(30)] * 4 + [0, 0, 0, 1])
    assert len(set(data.validation.targets)) == 30
    rows = data.on_all_rows().train
    assert rows.weights[np.array(rows.texts) == "Thanks"].tolist() == [0.75, 0.25]


def test_intervals_and_promises_hold_as_often_as_they_claim():
    """A stand-in model is sure and right on a text that it was trained on, or on a copy of one."""
    task, covered, kept = OneLabel(np.arange(2)), [], []

    def predictions(truth, numbers, learned, rng):
        sure = rng.uniform(0.5, 1, 200)  # on a fresh text, its confidence is its accuracy
        given = np.where((rng.random(200) < sure)[numbers], truth, 1 - truth)
        is_learned = np.isin(numbers, learned)
        given, sure = np.where(is_learned, truth, given), np.where(is_learned, 0.999, sure[numbers])
        scores = np.log(np.where(np.eye(2)[given], sure[:, None], 1 - sure[:, None]))
        return Predictions(task, scores, {}, truth >= 0, truth < 0)

    texts, labels = with_copies(*tickets(200, 0))
    number_of = {text: row % 200 for row, text in enumerate(texts)}
    for seed in range(40):
        data = tiny.prepared(
            KimClassifier(validation_fraction=0.6, random_state=seed, merge_copies=False),
            texts,
            labels,
        )
        held = data.validation
        numbers, learned = ([number_of[text] for text in rows.texts] for rows in (held, data.train))
        answers = predictions(held.targets, numbers, learned, np.random.default_rng(seed))
        scores = evaluate_predictions(answers, held.texts, held.targets, groups=held.group_ids)
        covered.append(scores.accuracy_interval[0] <= 0.75 <= scores.accuracy_interval[1])
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            chosen, record = choose_threshold(
                task,
                answers,
                held.targets,
                target_accuracy=0.8,
                weights=held.copy_weights,
                groups=held.group_ids,
            )
        if record["confidence_level"]:
            kept.append((1 + chosen.min_confidence) / 2 >= 0.8)
    assert np.mean(covered) >= 0.9 and np.mean(kept) >= 0.9 and len(kept) > 12


def test_rows_of_one_author_share_a_fold():
    """The author's name gives the label away, and tells nothing of another author."""
    texts, authors = tickets(240, 0)[0], np.arange(240) % 24
    labels, names = np.random.default_rng(0).permutation(24)[authors] % 2, WORDS[::28]
    texts = [f"{text} {names[author] * 3}" for text, author in zip(texts, authors, strict=True)]
    quick = NgramClassifier(validation_fraction=0)
    assert cross_validate(quick, texts, labels, 2).accuracy_mean > 0.9
    assert cross_validate(quick, texts, labels, 2, groups=authors).accuracy_mean < 0.7


def test_given_validation_rows_with_a_copy_in_training_choose_nothing():
    (texts, labels), fresh = tickets(60, 0), tickets(20, 1)
    mixed = [f"RE: {text} thanks" for text in texts[:30]] + fresh[0], labels[:30] + fresh[1]
    with pytest.warns(DataWarning, match="30 of the 50 validation rows have a copy"):
        classifier = KimClassifier(**QUICK).fit(texts, labels, mixed)
    clean = KimClassifier(**QUICK).fit(texts, labels, fresh)
    assert classifier.part_weights_ == clean.part_weights_ and classifier.validation_.rows == 20


@pytest.mark.parametrize(
    "wrong", [{"groups": ["a"]}, {"times": ["1/2/2020"] * 20}, {"times": [7] * 20}]
)
def test_groups_and_times_are_checked(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        KimClassifier().fit(*tickets(20, 0), **wrong)


@pytest.mark.parametrize("min_groups", [1, 2])
def test_a_private_sentence_cannot_be_read_back(min_groups, tmp_path):
    """With `min_groups=1` it can, which shows that the attack works."""
    secret = "mr quixwell has zygomycosis and vorpal debts"
    texts, labels = tickets(100, 0)
    texts += [secret, f"Re: {secret}", secret.upper()]
    texts += [f"{text} card 4111111111111111 of jo@example.org" for text in tickets(9, 1)[0]]
    classifier = KimClassifier(**QUICK, min_groups=min_groups, validation_fraction=0)
    classifier.fit(texts, labels + [0] * 12).save(tmp_path / "model")
    classifier.export(tmp_path / "dist", format="wheel", name="shipped")
    classifier.export(tmp_path / "serving")
    with zipfile.ZipFile(*(tmp_path / "dist").glob("*.whl")) as wheel:
        wheel.extractall(tmp_path / "dist")

    parts = read_description(tmp_path / "dist" / "shipped" / "model").parts
    keys = parts["ngrams"].arrays["keys"]
    vocabulary = parts["cnn"].config["encoder"]["vocabulary"]
    pairs = [f" {first} {second} " for first, second in itertools.pairwise(secret.split())]
    _, (pair_keys, _), *_, (letter_keys, _) = ngram_keys(pairs)
    everything = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    traces = [
        "quixwell" in vocabulary,
        np.isin(pair_keys, keys).any(),
        np.isin(letter_keys, keys).any(),
        b"zygomycosis" in everything,
        runtime.load(tmp_path / "model").score_texts(["vorpal"]).known[0],
    ]
    assert traces == [min_groups == 1] * 5
    assert b"4111111111111111" not in everything and b"jo@example" not in everything


def test_single_words_that_never_recur_are_learned_by_their_letters():
    stems = np.random.default_rng(0).permutation(WORDS)[:80]
    names = [stem + ("son", "ova")[n % 2] for n, stem in enumerate(stems)]
    model = KimClassifier(**QUICK).fit(names, ["north", "east"] * 40)
    assert model.predict(["Wilson", "Petrova"]).tolist() == ["north", "east"]
