from collections import Counter

import numpy as np
import pytest

from crepe_kim.errors import InputError
from crepe_kim.text.thesaurus import DEBIAN_THESAURUS, Thesaurus

ENTRIES = """
good|2
(adj)|fine|Good|bad (antonym)|très bon (similar term)
(noun)|fine|virtue (generic term)
up|1
(adv)|down (antonym)
"""


def outcomes(thesaurus, text, times=4000):
    rng = np.random.default_rng(0)
    return [thesaurus.augment(text, rng) for _ in range(times)]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("UTF-8", "utf-8"), ("UTF-8", "utf-8-sig"), ("ISO8859-1", "latin-1")],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_reading_keeps_the_order_and_skips_antonyms(tmp_path, name, encoding, newline):
    (tmp_path / "th.dat").write_text(name + ENTRIES, encoding, newline=newline)
    assert Thesaurus.read(tmp_path / "th.dat").synonyms == {"good": ("fine", "très bon", "virtue")}


def test_notes_in_brackets_are_left_out_wherever_they_stand(tmp_path):
    terms = "(sich) ergötzen|Spaß (an etwas) haben (ugs. (regional))|jubeln[fig.]|(derb)|"
    opposites = "(sich) ärgern (ugs.) (Antonym)|llorar (Antónimo)"
    (tmp_path / "th.dat").write_text(f"UTF-8\n(sich) freuen|1\n-|{terms}{opposites}\n", "utf-8")
    synonyms = Thesaurus.read(tmp_path / "th.dat").synonyms
    assert synonyms == {"freuen": ("ergötzen", "Spaß haben", "jubeln")}


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"text,label\na,b\n",
        b"UTF-8\n2\ngood|6\nup|90\n",  # the .idx file
        b"UTF-8\ngood|2\n(adj)|fine\n",
        b"UTF-8\ngood|1\n(adj)|tr\xe8s bon\n",
    ],
)
def test_a_wrong_file(tmp_path, content):
    (tmp_path / "th.dat").write_bytes(content)
    with pytest.raises(InputError, match="not a whole MyThes thesaurus"):
        Thesaurus.read(tmp_path / "th.dat")


def test_a_missing_file_names_the_package(tmp_path):
    with pytest.raises(InputError, match="mythes-en-us"):
        Thesaurus.read(tmp_path / "th.dat")


def test_the_number_of_words_replaced_is_geometric():
    texts = outcomes(Thesaurus({"a": ["x"]}), "a a a")
    counts = np.bincount([text.count("x") for text in texts])
    np.testing.assert_allclose(counts / len(texts), np.array([8, 4, 2, 1]) / 15, atol=0.025)
    assert len(set(texts)) == 8  # any word may be the one


def test_the_rank_of_the_synonym_is_geometric():
    counts = Counter(outcomes(Thesaurus({"a": ["x", "y", "z"]}), "a"))
    ranks = np.array([counts["x"], counts["y"], counts["z"]])
    np.testing.assert_allclose(ranks / ranks.sum(), np.array([4, 2, 1]) / 7, atol=0.04)


def test_only_whole_words_change_and_a_seed_repeats():
    thesaurus = Thesaurus({"good": ["very nice"], "can": ["tin"]})
    rest = ",\n goods can't  be good-ish: "
    texts = outcomes(thesaurus, f"Good{rest}good!", 100)
    assert set(texts) == {
        f"{first}{rest}{last}!" for first in ("Good", "Very nice") for last in ("good", "very nice")
    }
    assert texts == outcomes(thesaurus, f"Good{rest}good!", 100)
    assert outcomes(thesaurus, "", 3) == [""] * 3


@pytest.mark.skipif(not DEBIAN_THESAURUS.exists(), reason="needs Debian's mythes-en-us")
def test_the_real_thesaurus():
    synonyms = Thesaurus.read(DEBIAN_THESAURUS).synonyms
    assert "great" in synonyms["good"]
    assert "bad" not in synonyms["good"]
