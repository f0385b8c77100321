import datetime

import pandas as pd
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


def read_times(tmp_path, times, suffix="csv"):
    path = tmp_path / f"tickets.{suffix}"
    frame = pd.DataFrame({"text": "It came late", "label": "delivery", "sent": times})
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](
        path, index=False
    )
    return read_labelled(path, ReadOptions(time="sent")).times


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


@pytest.mark.parametrize(
    "times",
    [
        ["-1", "9", "10.5"],
        ["2024-01-31", "2024-02-01T09:00:00+02:00", "2024-02-01 08:00:00Z"],
        ["31/01/2024", "02/03/2024", "01/04/2024"],
        ["31.01.24 09:00", "02.03.24 09:00", "01.04.24 09:00"],
        ["1/31/24 11:00 AM", "1/31/24 1:00 PM", "2/1/24 9:00 AM"],
        ["2024/01/12", "2024/02/01", "2024/10/01"],
        ["12/Mar/24 3:45 PM", "01/Apr/24 9:00 AM", "01/Jan/25 9:00 AM"],
        ["May 3, 2024", "1 August 2024", "Thu, 02 Jan 2025 10:00:00 EST"],
        ["Wed Oct 10 20:19:24 +0000 2018", "Wed Oct 10 20:19:25 +0000 2018", "Jan 2019"],
    ],
)
def test_times_sort_from_earliest_to_latest(tmp_path, times):
    first, second, third = read_times(tmp_path, times)
    assert first < second < third


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_native_dates_are_seconds(tmp_path, suffix):
    days = [datetime.date(1970, 1, 2), datetime.date(1970, 2, 1)]
    assert read_times(tmp_path, days, suffix) == [86_400, 31 * 86_400]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["01/01/2024", "03/04/2024"], "line 3 .* could be day-first or month-first"),
        (["31/01/2024", "01/31/2024"], "line 3 has the month first"),
        (["2024-03-01", "31/01/2024"], "line 3 changes the format"),
        (["2024-03-01", "45000"], "line 3 changes the format"),
        (["2024-03-01", ""], "line 3 has no time"),
        *[([cell], "line 2 has the unreadable") for cell in ("soon", "nan", "May 3", "2/30/2024")],
    ],
)
def test_doubtful_times_are_refused_with_the_cause(tmp_path, times, cause):
    with pytest.raises(InputError, match=cause):
        read_times(tmp_path, times)
