import pytest

from crepe_kim.datasets.files import (
    ReadOptions,
    open_labelled,
    read_labelled,
    read_labelled_files,
    read_texts,
    read_unlabelled,
)
from crepe_kim.errors import InputError


def test_groups_and_times_follow_the_kept_rows_and_are_never_the_text_or_label(tmp_path):
    first, second, new = (tmp_path / name for name in ("a.csv", "b.jsonl", "new.csv"))
    first.write_text(
        "Target,note,team,day\n7.0,It is late,post,2\nbo,No label,,\n,Paid twice,pay,1"
    )
    second.write_text('{"target": 7, "note": "Still late", "team": "post", "day": 3}\n')
    new.write_text("note\nWhere is it\n")
    options = ReadOptions(group="target", time="4")
    data = read_labelled_files([first, second], options)
    assert data.labels == ["post", "pay", "post"]
    assert (data.groups, data.times) == (["7", "", "7"], [2, 1, 3])
    assert data.reading.trained_on == {"text": ["note"], "label": "team"}
    assert read_texts(new, options, data.reading.trained_on) == ["Where is it"]
    plain = read_labelled(first, ReadOptions(label="team"))
    assert (plain.groups, plain.times) == (None, None)
    with pytest.raises(InputError, match="no column 'author'; give --group one of"):
        read_labelled(first, ReadOptions(group="author"))
    with pytest.raises(InputError, match="--group and --label name the same"):
        read_labelled(first, ReadOptions(group="team", label="team"))


def test_groups_reach_unlabelled_rows_and_chunks_and_may_be_optional(tmp_path):
    grouped = tmp_path / "grouped.csv"
    grouped.write_text("text,label,author\nIt is late,post,7.0\nHello,,bo\n,,cy\nPaid twice,pay,\n")
    plain = tmp_path / "plain.csv"
    plain.write_text("text,label\nStill late,post\n")
    options = ReadOptions(group="author", group_is_optional=True)

    data = read_labelled_files([grouped, plain], options)
    assert data.groups == ["7", "", ""]
    assert (data.unlabelled, data.unlabelled_groups) == (["Hello"], ["bo"])
    assert read_unlabelled(grouped, options)[1] == ["7", "bo", ""]
    with open_labelled(grouped, options) as reader:
        assert [chunk.groups for chunk in reader.chunks(1)] == [["7"], [""]]

    data = read_labelled(plain, options)
    assert (data.groups, data.unlabelled_groups) == (None, None)
    assert read_unlabelled(plain, options) == (["Still late"], None)
    with open_labelled(plain, options) as reader:
        assert next(reader.chunks()).groups is None
