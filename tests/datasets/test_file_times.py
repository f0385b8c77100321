import datetime
import random

import pandas as pd
import pytest

from crepe_kim.datasets.files import ReadOptions, read_labelled
from crepe_kim.errors import InputError


def read_times(tmp_path, times, suffix="csv"):
    path = tmp_path / f"tickets.{suffix}"
    frame = pd.DataFrame({"text": "It came late", "label": "delivery", "sent": times})
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](
        path, index=False
    )
    return read_labelled(path, ReadOptions(time="sent")).times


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
        ["24/03/28", "24/04/01", "25/01/15"],
        ["13/03/24", "14/03/24", "15/03/24"],
        ["31/12/99", "15/01/00", "01/02/01"],
        ["11.2020", "1.2021", "02.2021"],
        ["11.202", "1.2021", "2.2021"],
        ["2023.9", "2023.10", "2024.1"],
        ["2023.09", "2023.1", "2023.11"],
        ["2023.25", "2023.5", "2024.0"],
        ["20231128", "202311281430", "20231129"],
        ["2024-03-01 09:00 GMT+0900", "2024-03-01 01:00 GMT", "2024-02-29 23:00 UTC-3"],
        ["2024-03-01 09:00 UTC+9", "2024-03-01 06:00 UTC+5:30", "2024-03-01 01:00 UTC"],
        ["2024-03-01 09:00 Asia/Tokyo", "2024-03-01 02:00 CET", "2024-02-29 18:00 PST"],
        ["2024-11-03 01:30 CDT", "2024-11-03 01:10 CST", "2024-11-03 01:20 CST"],
        ["2024-03-01 09:00 IST", "2024-03-01 10:00 IST", "2024-03-02 08:00 IST"],
        [
            "Fri Mar 01 2024 09:00:00 GMT+0900 (Japan Standard Time)",
            "Fri Mar 01 2024 02:00:00 GMT+0100 (Central European Standard Time)",
            "Thu Feb 29 2024 21:00:00 GMT-0500 (EST)",
        ],
        ["May 3, 2024", "1 August 2024", "Thu, 02 Jan 2025 10:00:00 EST"],
        ["Wed Oct 10 20:19:24 +0000 2018", "Wed Oct 10 20:19:25 +0000 2018", "Jan 2019"],
    ],
)
def test_times_sort_from_earliest_to_latest(tmp_path, times):
    first, second, third = read_times(tmp_path, times)
    assert first < second < third


@pytest.mark.parametrize(
    "spelling",
    [
        "%y/%m/%d",
        "%d/%m/%y",
        "%m/%d/%y",
        "%d-%b-%y",
        "%y-%b-%d",
        "%d%m%Y",
        "%m%d%Y",
        "%Y%m%d",
        "%y%m%d",
        "%d%m%Y%H%M",
    ],
)
@pytest.mark.parametrize("days", [45, 400, 4_000])
def test_a_column_of_dates_keeps_its_order_in_any_spelling(tmp_path, spelling, days):
    offsets = sorted(random.Random(0).sample(range(days), 40))
    dates = [datetime.datetime(2013, 11, 20) + datetime.timedelta(offset) for offset in offsets]
    cells = [date.strftime(spelling) for date in dates]
    cells = [cell.lstrip("0") if cell.isdecimal() else cell for cell in cells]  # as Excel does
    times = read_times(tmp_path, cells)
    assert times == sorted(set(times))


@pytest.mark.parametrize(
    ("first", "step"),
    [(1, 1), (10_101, 7), (41_950, 1), (20_230_101, 1), (1_701_900_000_000, 999_983)],
)
def test_ids_serial_days_and_epoch_times_stay_numbers(tmp_path, first, step):
    numbers = [first + step * row for row in range(200)]
    assert read_times(tmp_path, numbers) == numbers


def test_a_parquet_files_zone_counts(tmp_path):
    moments = pd.to_datetime([0, 3_600], unit="s", utc=True).tz_convert("Asia/Tokyo")
    assert read_times(tmp_path, moments, "parquet") == [0, 3_600]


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
        (["28/03/24", "22/04/24"], "line 2 .* could be day-first or year-first"),
        (["28/02/24", "31/02/24", "01/03/24"] + [f"{n}/03/24" for n in range(10, 30)], "line 3"),
        (["01022024", "03012024"], "could be day-first or month-first"),
        (["28112023", "31022024"], "line 3 has the unreadable"),
        (["48.2023", "2.2024"], "line 2 has the unreadable"),
        (["2023.9", "2023.1", "2023.11"], "line 3 .* January or October"),
        (["281123", "011223"], "could be a number or a date"),
        (["11.23", "1.24"], "could be a number or a date"),
        (["1701234567", "1701234560000"], "line 3 changes the format"),
        (["2024-03-01 09:00 IST", "2024-03-01 09:00 UTC"], "line 2 has the time zone 'IST'"),
        (["2024-03-01 09:00 Mars/Olympus"], "line 2 has the unreadable"),
        (["2024-03-01", "2024-03-01 00:00"], "Every row .* has the same time"),
        (["2024-03-01", ""], "line 3 has no time"),
        *[([cell], "line 2 has the unreadable") for cell in ("soon", "nan", "May 3", "2/30/2024")],
    ],
)
def test_doubtful_times_are_refused_with_the_cause(tmp_path, times, cause):
    with pytest.raises(InputError, match=cause):
        read_times(tmp_path, times)
