"""The cells of a `--time` column as numbers that sort from earliest to latest."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

from crepe_kim.datasets.files.cells import listing
from crepe_kim.errors import InputError

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)[./ -] ?(\d\d?)[./ -] ?\d{2,4}(?![\d:])")
_LONGEST_TIME = 100
_NO_DATE = datetime(4, 1, 1)  # supplies what a cell leaves out; its year shows that none was given
_REMEDY = "write every time as a number, or as a date such as 2024-03-31 or 2024-03-31 14:30"


def read_times(places: Mapping[str, str]) -> dict[str, float]:
    """Convert a column's cells to numbers. Dates become seconds, in UTC if they name no offset.

    Args:
        places: Each different cell, and the file and line where it first occurs.

    Returns:
        The number for each cell.
    """
    day_first = _is_day_first(places)
    times: dict[str, float] = {}
    examples: dict[str, str] = {}  # of each format
    for cell, place in places.items():
        try:
            format, times[cell] = _parse(cell, day_first)
        except (ValueError, ArithmeticError):
            fault = f"the unreadable time {listing([cell])}" if cell else "no time"
            raise InputError(f"{place} has {fault} under --time; {_REMEDY}.") from None
        examples.setdefault(format, cell)
        if len(examples) > 1:
            raise InputError(
                f"{place} changes the format of --time, from "
                f"{listing(list(examples.values()), 'to')}; {_REMEDY}."
            )
    return times


def _is_day_first(places: Mapping[str, str]) -> bool:
    """Decide for the whole column whether 03/04/2024 is in April, from the days above 12."""
    pairs = {
        cell: (int(match[1]), int(match[2]))
        for cell in places
        if (match := _DAY_AND_MONTH.search(cell))
    }
    day_first = [cell for cell, (first, second) in pairs.items() if first > 12 >= second]
    month_first = [cell for cell, (first, second) in pairs.items() if second > 12 >= first]
    either = [cell for cell, pair in pairs.items() if min(pair) < max(pair) <= 12]
    if day_first and month_first:
        raise InputError(
            f"{places[month_first[0]]} has the month first in {listing(month_first[:1])}, but "
            f"{listing(day_first[:1])} has the day first; {_REMEDY}."
        )
    if either and not day_first and not month_first:
        raise InputError(
            f"{places[either[0]]} has the date {listing(either[:1])}, which could be day-first or "
            f"month-first, and no day above 12 settles it; {_REMEDY}."
        )
    return bool(day_first)


def _parse(cell: str, day_first: bool) -> tuple[str, float]:
    """Return a cell's format and its number, or raise ValueError."""
    with suppress(ValueError):
        if math.isfinite(number := float(cell)):
            return "number", number
    try:
        format, moment = "ISO", datetime.fromisoformat(cell)
    except ValueError:
        if len(cell) > _LONGEST_TIME:
            raise
        format = "day and month" if _DAY_AND_MONTH.search(cell) else "written"
        moment = parser.parse(
            cell,
            default=_NO_DATE,
            dayfirst=day_first and format == "day and month",
            tzinfos=lambda name, offset: offset,  # a name such as CST stands for several zones
        )
        if moment.year == _NO_DATE.year:
            raise
    return format, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
