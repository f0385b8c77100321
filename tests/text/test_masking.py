import numpy as np
import pytest
import regex
import tiny

from crepe_kim import (
    CharacterEncoder,
    CrepeClassifier,
    InputError,
    KimClassifier,
    NgramClassifier,
    Tokenizer,
    runtime,
)
from crepe_kim.runtime.masks import EMAILS
from crepe_kim.runtime.tokens import Batch

NUMBERS = [
    "4111111111111111",
    "4111 1111 1111 1111",
    "4111-1111-1111-1111",
    "4111 – 1111 – 1111 – 1111",
    "3782\xa0822463\xa010005",
    "41\xad11\u200e 11\xad11\u200e 11\xad11",
    "+1 (202) 555-0142",
    "(202) 555-0142",
    "202.555.0142",
    "06 39 98 12 34",
    "555-0142",
    "5550142",
    "٠٧٧٠٠ ٩٠٠١٢٣",
    "4111/1111/1111/1111",
    "4111\t1111\t1111\t1111",
    "4111 1111\r\n1111 1111",
    "4111 2019 2020 1111",
    "(202) 555.0142",
    "030 / 123.456-78",
    "06.12.11.23.45",
    "06-12-11-23-45",
    "４１１１　１１１１－１１１１／１１１１",
    "12 34 56 78",
    "12.11.23.45",
    "9123 4567",
    "2012-3456",
    "912 34 567",
]
ADDRESSES = ["jo@example.org", "Jo.O'Neil+bank7@mail.example.co.uk", "ju\u0308rgen@bücher.example"]
KEPT = ["2019-2020", "2024-01-15", "15.01.2024", "$1,299.99", "1 000 000", "19.99 29.99 39.99"]
KEPT += ["E404", "123456", "3@4.99", "@support", "50%40", "10 000 000", "1 299.99 - 1 499.99"]
KEPT += ["15/01/2024", "1/15/24 10:30", "2024-01-15 10:30:00.123456", "15.01.2024 10.30"]
KEPT += ["15/01/2024 - 20/01/2024", "2024-01-15\t10:30\n2024-01-16 11:00", "٢٠٢٤/٠١/١٥"]
KEPT += ["(2019/2020)", "2019 2020", "1.299,99 1.499,99", "123456.78", "$1500-2000", "19.99/29.99"]
ADDRESSES += ["jo%40example.org", "jo＠example．org"]


def words(text, name="masked", **options):
    return b" ".join(Tokenizer(name, **options)([text]).to_list()[0]).decode()


@pytest.mark.parametrize("private", NUMBERS + ADDRESSES)
def test_a_number_or_an_address_becomes_one_word(private):
    placeholder = "_number_" if private in NUMBERS else "_email_"
    assert words(f"Use {private}.") == f"use {placeholder} ."
    assert words(f"请用{private}吧", strip_punctuation=True) == f"请 用 {placeholder} 吧"
    assert Batch([f"Use {private}."]).spaced(Tokenizer("masked")) == [f" use {placeholder} . "]
    ids = CharacterEncoder(normalized=True, masked=True).ids([private, f" {placeholder} "])
    np.testing.assert_array_equal(*ids)


@pytest.mark.parametrize("text", KEPT)
def test_years_prices_and_short_codes_stay(text):
    assert words(text) == words(text, "normalized")
    assert Batch([text]).spaced(Tokenizer("masked")) == [f" {words(text)} "]


def test_a_web_address_is_replaced_whole():
    assert words("www.example.org/12345678/pay", replace_urls=True) == "_url_"


@pytest.mark.parametrize(
    ("make", "kind"), [(tiny.kim, KimClassifier), (tiny.crepe, CrepeClassifier)]
)
def test_by_default_no_part_of_a_model_sees_them(make, kind, tmp_path):
    seen = ["pay 4111 1111 1111 1111", "ask jo@mail.org"]
    texts = [f"{text} on day {day}" for day in range(10) for text in seen]
    model = make(tokenizer=kind().tokenizer, ngrams=True, validation_fraction=0, engine="plain")
    model.fit(texts, ["card", "mail"] * 10)
    model.save(tmp_path / "model")
    fresh = ["pay 5500-0000-0000-0004", "ask someone@example.com"]
    for reader in (model, runtime.load(tmp_path / "model")):
        np.testing.assert_allclose(
            reader.predict_proba(fresh), model.predict_proba(seen), atol=1e-5
        )
        explanation = reader.explain(seen[0])
        assert explanation.phrases
        if kind is KimClassifier:
            assert [word for word, _ in explanation.words] == ["pay", "_number_"]


def test_the_search_for_a_domains_end_is_bounded():
    """With an open-ended domain, `regex` needed minutes for this text."""
    text = "a" * 64 + "@" + "1." * 100_000 + "org"
    assert regex.search(EMAILS["pattern"], text) is None


def test_texts_that_are_only_long_numbers_are_refused_until_they_may_be_read():
    codes = [f"{start}{n * 7919:010}" for n in range(20) for start in (978, 400)]
    labels = ["book", "food"] * 20
    with pytest.raises(InputError, match="tokenizer=normalized"):
        NgramClassifier().fit(codes, labels)
    model = NgramClassifier(tokenizer="normalized", group_copies=False).fit(codes, labels)
    assert model.predict(["9780000011111", "4000000011111"]).tolist() == ["book", "food"]
