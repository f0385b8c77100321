import csv

import pytest

from crepe_kim.datasets.files import ReadOptions, read_labelled
from crepe_kim.datasets.zhang import read_zhang
from crepe_kim.errors import InputError

CONTENT = r""""2","Rain stops play","A ""wet"" day\nat the ground"
"10","Shares fall again","Banks led the way down"
"2","Late goal wins it","The crowd went home happy"
"""


def test_fields_are_joined_last_to_first_only_when_asked(tmp_path):
    path = tmp_path / "train.csv"
    path.write_text(CONTENT)
    texts, labels = read_zhang(path)
    assert texts[0] == 'A "wet" day\nat the ground Rain stops play'
    assert labels == ["2", "10", "2"]
    assert read_labelled(path, ReadOptions(format="zhang")).texts == texts
    plain = read_labelled(path, ReadOptions(text=[2, 3]))
    assert plain.texts[0] == r'Rain stops play A "wet" day\nat the ground'
    with pytest.raises(InputError, match=r"--text.*--format zhang"):
        read_labelled(path)


def test_a_header_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("Class,Title,Body\n" + CONTENT)
    with pytest.raises(InputError, match="line 1 is not in Zhang's format"):
        read_zhang(tmp_path / "a.csv")


def test_long_fields_are_read_and_the_global_limit_stays(tmp_path):
    before = csv.field_size_limit()
    (tmp_path / "a.csv").write_text(f'"1","{"a" * 200_000}"\n')
    assert read_zhang(tmp_path / "a.csv") == (["a" * 200_000], ["1"])
    assert csv.field_size_limit() == before
