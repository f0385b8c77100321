"""A score, its interval and a promise hold on fresh rows, and a model gives no text back."""

import itertools
import json
import warnings
import zipfile

import numpy as np
import pytest

from crepe_kim import DataWarning, InputError, KimClassifier, cross_validate, runtime
from crepe_kim.datasets.copies import find_copies, join_groups
from crepe_kim.reports.evaluation import evaluate_predictions
from crepe_kim.runtime.ngrams import ngram_keys
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.training.data import draw_test_rows, prepare_data
from crepe_kim.training.thresholds import choose_threshold

WORDS = ["".join(letters) for letters in itertools.product("bdgkmprst", "aeiou", "lnx", "aeiou")]
COPIES = {
    "exact": lambda text: text,
    "upper case": str.upper,
    "reply": lambda text: f"Re: Fwd: {text}",
    "another number": lambda text: text.replace("Ticket ", "Ticket 9"),
    "signed": lambda text: f"{text} -- Sent from my phone",
    "quoted": lambda text: f"{text[::-1]}\nYou wrote:\n> {text}\nThanks",
    "typo": lambda text: text[:-9] + text[-8:],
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


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_joins_its_text_and_no_other(kind):
    copies = find_copies(with_copies(*tickets(200, 0), [kind])[0])
    assert copies.tolist() == [*range(200)] * 2


def test_copies_are_found_in_a_script_without_spaces():
    text = "房间很干净，服务员的态度也非常好，下次还会再来"
    assert find_copies([text, "早餐太差了，而且晚上很吵", f"{text}！谢谢"]).tolist() == [0, 1, 0]


def test_a_template_does_not_make_one_group():
    notice = "This is an automatic notice from the monitoring system. Its code is {}. Do not reply."
    texts = [notice.format(code) for code in np.random.default_rng(0).integers(10**5, size=200)]
    with pytest.warns(DataWarning, match="400 of the 400 texts follow a template"):
        copies = find_copies([*texts, *map(str.upper, texts)])
    assert copies.max() > 180 and (copies[:200] == copies[200:]).all()


def test_copies_join_groups_unless_they_chain_them_all():
    joined = join_groups(np.array([0, 1, 1, 2, 3, 4, 5, 6, 7, 8]), [*"aabbcdef", "", None])
    assert len(set(joined[:4])) == 1 and len(set(joined)) == 7
    with pytest.warns(DataWarning, match="chain most groups"):
        assert len(set(join_groups(np.arange(40) % 2 * np.arange(40), np.arange(40) // 2))) == 20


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
    for seed in range(60):
        data = prepare_data(
            KimClassifier(validation_fraction=0.6, random_state=seed), texts, labels
        )
        held = data.validation
        numbers, learned = ([number_of[text] for text in rows.texts] for rows in (held, data.train))
        answers = predictions(held.targets, numbers, learned, np.random.default_rng(seed))
        scores = evaluate_predictions(answers, held.texts, held.targets, groups=held.groups)
        covered.append(scores.accuracy_interval[0] <= 0.75 <= scores.accuracy_interval[1])
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            chosen, record = choose_threshold(
                task,
                answers,
                held.targets,
                target_accuracy=0.8,
                weights=held.shares,
                groups=held.groups,
            )
        if record["confidence_level"]:
            kept.append((1 + chosen.min_confidence) / 2 >= 0.8)
    assert np.mean(covered) >= 0.9 and np.mean(kept) >= 0.9 and len(kept) > 20


def test_the_score_of_a_file_with_copies_holds_on_fresh_rows():
    texts, labels = with_copies(*tickets(300, 0))
    is_test = draw_test_rows(texts, labels, 0.3, 0, None, None)
    train, test = ([np.array(c)[rows] for c in (texts, labels)] for rows in (~is_test, is_test))
    classifier = KimClassifier(**QUICK).fit(*train)
    fresh = classifier.score(*tickets(2_000, 1))
    for scores in classifier.validation_, classifier.evaluate(*test):
        assert scores.accuracy_interval[0] < fresh + 0.03 and not scores.seen_rows


def test_rows_of_one_author_share_a_fold():
    """The author's name gives the label away, and tells nothing of another author."""
    texts, authors = tickets(240, 0)[0], np.arange(240) % 24
    labels, names = np.random.default_rng(0).permutation(24)[authors] % 2, WORDS[::28]
    texts = [f"{text} {names[author] * 3}" for text, author in zip(texts, authors, strict=True)]
    quick = KimClassifier(**QUICK, validation_fraction=0)
    assert cross_validate(quick, texts, labels, 2).accuracy_mean > 0.9
    assert cross_validate(quick, texts, labels, 2, groups=authors).accuracy_mean < 0.7


def test_given_validation_rows_with_a_copy_in_training_choose_nothing():
    (texts, labels), fresh = tickets(60, 0), tickets(20, 1)
    mixed = [f"RE: {text} thanks" for text in texts[:30]] + fresh[0], labels[:30] + fresh[1]
    with pytest.warns(DataWarning, match="30 of the 50 validation rows have a copy"):
        classifier = KimClassifier(**QUICK).fit(texts, labels, mixed)
    clean = KimClassifier(**QUICK).fit(texts, labels, fresh)
    assert classifier.part_weights_ == clean.part_weights_ and classifier.validation_.rows == 20


@pytest.mark.parametrize("wrong", [{"groups": ["a"]}, {"times": ["1/2/2020"] * 20}])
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

    model = tmp_path / "dist" / "shipped" / "model"
    keys = np.load(model / "ngrams.npz")["keys"]
    vocabulary = json.loads((model / "encoder.json").read_bytes())["vocabulary"]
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
