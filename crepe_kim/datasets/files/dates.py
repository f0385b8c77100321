"""Find which digits of a column's dates are the year, the month and the day.

One cell cannot tell: 24/03/01 is a date in three layouts. So the whole column decides.
"""

import re
from collections.abc import Collection, Mapping
from datetime import date
from itertools import pairwise
from typing import Any, NamedTuple

_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# What each character stands for in the layouts below.
_PARTS = {
    "Y": r"(?P<year>(?:19|20)\d\d)",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "d": r"(?P<day>\d\d?)",
    "b": rf"(?P<month>{'|'.join(_MONTH_NAMES)})[a-z]*",
    # With nothing between the parts, only their ranges tell a date from a number. A spreadsheet
    # drops the zero from the start of such a date, and from the end of 11.2020.
    "M": r"(?P<month>0[1-9]|1[0-2]|^[1-9])",
    "D": r"(?P<day>0[1-9]|[12]\d|3[01]|^[1-9])",
    "Z": r"(?P<year>(?:19|20)\d\d?)",
    "T": r"(?P<clock>[0-2]\d[0-5]\d(?:[0-5]\d)?)?(?=$|[ T])",
    "/": r"[./ -] ?",
    ".": r"[./-]",
    "<": r"(?<![\d:./-])",
    ">": r"(?![\d:])",
}

# A day read as a year scatters the dates over decades.
_SCATTERED_YEARS = 10
_MONTH_ENDS = {1, 28, 29, 30, 31}


class Layout(NamedTuple):
    """Describe one way to write a date."""

    order: str  # such as "day-first"
    pattern: re.Pattern[str]
    has_short_year: bool
    is_telling: bool  # whether a cell of this shape is meant as a date, even if it is not one

    def read(self, cell: str) -> date | None:
        """Return the date in a cell, or None if it has no valid one in this layout."""
        match = self.pattern.search(cell)
        if match is None:
            return None
        parts = match.groupdict()
        try:
            return date(_year(parts["year"]), _month(parts["month"]), int(parts.get("day", 1)))
        except ValueError:
            return None

    def respell(self, cell: str) -> str:
        """Write a cell's date as in 2024-03-31, and leave its time of day and zone as they are."""

        def iso_date(match: re.Match[str]) -> str:
            clock = match.groupdict().get("clock")
            return f"{self.read(cell)}T{clock}" if clock else str(self.read(cell))

        return self.pattern.sub(iso_date, cell, count=1)


def _layout(order: str, parts: str, *, is_telling: bool = False) -> Layout:
    pattern = "".join(_PARTS.get(part, part) for part in parts)
    return Layout(order, re.compile(pattern, re.IGNORECASE), "y" in parts, is_telling)


_LAYOUTS = (
    _layout("year-first", "<Y/m/d>", is_telling=True),  # 2024/03/31
    _layout("day-first", "<d/m/Y>", is_telling=True),  # 31/03/2024
    _layout("month-first", "<m/d/Y>", is_telling=True),
    _layout("year-first", "^YMDT"),  # 20240331, or with a time of day, 202403311430
    _layout("day-first", "^DMYT", is_telling=True),
    _layout("month-first", "^MDYT", is_telling=True),
    _layout("year-first", "^Y.m$"),  # 2024.3
    _layout("month-first", "^m.Z$", is_telling=True),
    _layout("year-first", "^YM$"),  # 202403
    _layout("month-first", "^MY$"),
    _layout("day-first", "<d/m/y>", is_telling=True),  # 31/03/24
    _layout("month-first", "<m/d/y>", is_telling=True),
    _layout("year-first", "<y/m/d>", is_telling=True),
    _layout("day-first", "<d/b/y>"),  # 31/Mar/24
    _layout("year-first", "<y/b/d>"),
    _layout("day-first", "^DMyT"),  # 310324
    _layout("month-first", "^MDyT"),
    _layout("year-first", "^yMDT"),
    _layout("month-first", "^m.y$"),  # 3.24
    _layout("year-first", "^y.m$"),
)

Dates = dict[str, date]  # by cell


def read_in_each_layout(cells: Collection[str]) -> dict[Layout, Dates]:
    """Return the layouts whose shape most of the cells have, each with the dates that it finds."""
    readings = {}
    for layout in _LAYOUTS:
        shaped = [cell for cell in cells if layout.pattern.search(cell)]
        if 2 * len(shaped) > len(cells):
            dates = {cell: layout.read(cell) for cell in shaped}
            readings[layout] = {cell: day for cell, day in dates.items() if day is not None}
    return readings


def without_scattered(readings: dict[Layout, Dates]) -> dict[Layout, Dates]:
    """Drop the layouts that spread two-digit years over a decade more than another layout does."""
    most_dates = max(map(len, readings.values()), default=0)
    spans = []
    for layout, dates in readings.items():
        # 01/03/24 and 01/04/24 may be a long monthly series, however near they are in 2001.
        may_be_monthly = {day.year % 100 for day in dates.values()} <= _MONTH_ENDS
        if layout.order == "year-first" and may_be_monthly:
            continue
        if len(dates) > 0.9 * most_dates:
            spans.append(years_spanned(dates))
    if not spans:
        return readings
    too_wide = min(spans) + _SCATTERED_YEARS
    return {
        layout: dates
        for layout, dates in readings.items()
        if not layout.has_short_year or years_spanned(dates) < too_wide
    }


def years_spanned(dates: Dates) -> int:
    """Count the years from the earliest date to the latest."""
    years = [day.year for day in dates.values()]
    return max(years, default=0) - min(years, default=0)


def sort_alike(first: Dates, second: Mapping[str, Any]) -> bool:
    """Say whether every cell that is earlier than another in `first` is so in `second` too."""
    cells = sorted(first, key=lambda cell: (first[cell], second[cell]))
    for earlier, later in pairwise(cells):
        if first[earlier] < first[later] and second[earlier] >= second[later]:
            return False
    return True


def _year(digits: str) -> int:
    if len(digits) > 2:
        return int(digits.ljust(4, "0"))
    century = 1900 if int(digits) >= 69 else 2000  # as POSIX has it
    return century + int(digits)


def _month(part: str) -> int:
    return int(part) if part.isdecimal() else _MONTH_NAMES.index(part.lower()) + 1
