"""From a pile to a file that a person labels, a model, and the check of a later pile."""

import csv
import json
from collections import Counter
from itertools import combinations

import numpy as np
import openpyxl
import pytest

import crepe_kim as ck
from crepe_kim import runtime

TOPICS = {
    "money": "refund invoice charged twice card payment bank fee price tax receipt bill",
    "parcel": "courier late parcel tracking box lost address door driver van post stamp",
    "login": "password reset locked account code email username sign token phone verify pin",
    "garden": "roses soil hedge lawn seeds spade compost weeds tulips pond shed rake",
}
TOPIC_OF = {word: topic for topic, words in TOPICS.items() for word in words.split()}


def texts_on(topic, count, start=0):
    """Distinct texts of four of the topic's words."""
    choices = list(combinations(TOPICS[topic].split(), 4))
    order = np.random.default_rng(0).permutation(len(choices))
    return [" ".join(choices[n]) for n in order[start : start + count]]


def topics_of(texts):
    return [TOPIC_OF[text.split()[-1].strip("!").lower()] for text in texts]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def type_labels(path, empty=0):
    """Fill in all but the last labels, and save as Excel does where commas are decimal."""
    rows = read_csv(path)
    for row in rows[: len(rows) - empty]:
        [row["label"]] = topics_of([row["text"]])
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


PILE = texts_on("money", 60) + texts_on("parcel", 40) + texts_on("login", 20)
NEXT_MONTH = [text for topic in list(TOPICS)[:3] for text in texts_on(topic, 60, start=200)]


@pytest.fixture(scope="module")
def model():
    texts = [text for topic in list(TOPICS)[:3] for text in texts_on(topic, 60)]
    return ck.NgramClassifier(min_confidence=0.8).fit(texts, topics_of(texts))


def test_each_topic_gets_a_row_and_the_largest_comes_first():
    copies = [f"Re: {PILE[-1].upper()}!"] * 5
    chosen = ck.suggest(["", *PILE, *copies], 3)
    assert topics_of(chosen.texts) == ["money", "parcel", "login"]
    assert chosen.stands_for == [60, 40, 25]
    assert [PILE[row - 1] for row in chosen.rows] == chosen.texts


def test_a_teacher_decides_what_is_alike():
    class ByLength:
        def encode(self, texts):
            return [[len(text) > 24, len(text) <= 24] for text in texts]

    long = sum(len(text) > 24 for text in PILE)
    chosen = ck.suggest(PILE, 2, teacher=ByLength())
    assert chosen.stands_for == sorted([long, len(PILE) - long], reverse=True)


def test_labelled_rows_are_left_out_with_what_they_cover():
    assert "money" not in topics_of(ck.suggest(PILE, 2, labelled=PILE[:6]).texts)
    assert "money" in topics_of(ck.suggest(PILE, 3, held_out=PILE[:6]).texts)
    shouted = [f"{text.upper()}!" for text in PILE[2:]]
    for random in False, True:
        with pytest.warns(ck.DataWarning, match="only 2 distinct texts"):
            chosen = ck.suggest(
                PILE, 5, labelled=shouted[:50], held_out=shouted[50:], random=random
            )
        assert sorted(chosen.rows) == [0, 1]


def test_random_rows_follow_the_pile_and_the_seed():
    first, again, other = (ck.suggest(PILE, 60, random=True, random_state=n) for n in (1, 1, 2))
    assert first == again != other
    assert Counter(topics_of(first.texts))["money"] == pytest.approx(30, abs=7)


@pytest.mark.parametrize("pile", [["?"], ["快递太慢了", "价格太贵", "…"], ["a b", "b a", "c"]])
def test_odd_piles_get_a_row(pile):
    assert ck.suggest(pile, 1).stands_for == [len(pile)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([" "], 1), "no text"), ((PILE, 0), "count cannot be 0"), ((PILE, 1, None, PILE), "Every")],
)
def test_nothing_to_choose_is_an_error(arguments, message):
    with pytest.raises(ck.InputError, match=message):
        ck.suggest(*arguments)


def test_a_new_topic_is_the_largest_cluster_and_a_fall(model):
    assert ck.suggest(NEXT_MONTH, 2, model).drift.has_fallen is False
    chosen = ck.suggest(PILE + NEXT_MONTH + texts_on("garden", 40), 1, model)
    assert topics_of(chosen.texts) == ["garden"]
    assert chosen.guesses[0] in model.classes_  # though the threshold withholds it
    assert chosen.drift.pile.answered == pytest.approx(180 / 220, abs=0.02)
    assert chosen.drift.summary.startswith("The share answered and the mean confidence have fallen")


def test_a_fall_is_not_judged_without_grounds(model):
    older = model.trained_.with_record(certainty=None)
    assert "train it again" in ck.suggest(NEXT_MONTH, 1, older).drift.summary
    few = ck.suggest(PILE + texts_on("garden", 3), 1, model)
    assert (topics_of(few.texts), few.drift.has_fallen) == (["garden"], None)


def test_a_pile_that_was_learned_without_labels_can_still_be_labelled(model):
    taught = model.trained_.with_record(rows={"training": 6, "unlabelled": 174})
    assert len(ck.suggest(PILE, 4, taught).rows) == 4


def test_the_loop(cli, write_csv, tmp_path):
    pile = write_csv([(f"- {text}", "old", "mail") for text in PILE], ("text", "Label", "class"))
    first, fair, second = (tmp_path / name for name in ("1.csv", "fair.csv", "2.xlsx"))
    cli.ok("suggest", pile, "--count", 40, "--random", "--out", fair)
    cli.ok("suggest", pile, "--count", 30, "--labelled", fair, "--out", first)
    type_labels(fair)
    rows = read_csv(first)
    assert list(rows[0]) == ["text", "former_Label", "class", "label", "stands_for"]
    assert rows[0]["text"].startswith("'- ")
    assert first.read_bytes().startswith(b"\xef\xbb\xbftext")  # or Excel would garble accents
    assert sum(int(row["stands_for"]) for row in rows) == len(PILE) - 40
    type_labels(first, empty=3)
    assert ck.read_labelled(first).texts == [row["text"][1:] for row in rows[:27]]

    def train(name, *arguments):
        printed = cli.ok("train", *arguments, "--model", "ngrams", "--out", tmp_path / name).stdout
        page = (tmp_path / name / "report.html").read_text("utf-8")
        assert ("no estimate" in printed) == ("no estimate" in page)
        return "no estimate" in printed

    assert train("chosen", first)
    assert train("tested", first, "--test-fraction", 0.3)
    assert not train("drawn", fair)
    assert not train("fair", first, "--validation", fair)
    assert runtime.load(tmp_path / "fair").classes_.tolist() == ["login", "money", "parcel"]
    assert "no estimate" in cli.ok("evaluate", tmp_path / "drawn", first).stderr

    month = write_csv([[text] for text in NEXT_MONTH + texts_on("garden", 150)], ["text"])
    check = "suggest", month, "--count", 6, "--out", second, "--overwrite", "--model"
    assert (
        json.loads(cli.ok(*check, tmp_path / "chosen", "--json").stdout)["drift"]["has_fallen"]
        is None
    )
    assert "has fallen by more than chance:" in cli.ok(*check, tmp_path / "fair").stdout
    assert "no row with both" in cli.refusal("train", second, "--out", tmp_path / "guesses")

    book = openpyxl.load_workbook(second)
    assert [cell.value for cell in book.active[1]] == ["text", "label", "model_guess", "stands_for"]
    book.active["B2"] = "garden"
    book.save(second)
    assert ck.read_labelled(second).labels == ["garden"]
    book.active.delete_cols(2)
    book.save(second)
    assert "no column 'label'" in cli.refusal("train", second, "--out", tmp_path / "guesses")


def test_a_label_that_the_pile_has_is_not_asked_for_again(cli, write_csv, tmp_path):
    pile = write_csv([(text, "money" if row < 60 else "") for row, text in enumerate(PILE)])
    cli.ok("suggest", pile, "--count", 10, "--out", tmp_path / "next.csv")
    assert "money" not in topics_of(row["text"] for row in read_csv(tmp_path / "next.csv"))


def test_the_text_is_found_again_whatever_the_pile_called_it(cli, write_csv, tmp_path):
    question = "What went wrong with your order, in your own words?"
    survey = write_csv([[text] for text in PILE], [question])
    nested = tmp_path / "pile.jsonl"
    nested.write_text("".join(json.dumps({"mail": {"body": text}}) + "\n" for text in PILE))
    for pile, column in (survey, question), (nested, "mail.body"):
        out = tmp_path / f"{pile.stem}.tsv"
        cli.ok("suggest", pile, "--text", column, "--count", 6, "--out", out)
        out.write_text(out.read_text().replace("\t\t", "\twhen the parcel is very late indeed\t"))
        assert set(ck.read_labelled(out).texts) < set(PILE)
