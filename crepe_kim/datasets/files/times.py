"""Turn the cells of a column of times into numbers that are larger for later rows.

Each function takes the column's different cells, with the place where each first occurs.
"""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from dateutil import parser

from crepe_kim.datasets.files.dates import (
    Dates,
    Layout,
    read_in_each_layout,
    sort_alike,
    without_scattered,
    years_spanned,
)
from crepe_kim.errors import InputError
from crepe_kim.wording import listing

Places = Mapping[str, str]

_REMEDY = "write every time as a number, or as a date such as 2024-03-31 or 2024-03-31 14:30"
_LONGEST_TIME = 100
_NO_DATE = datetime(4, 1, 1)  # supplies what a cell leaves out; its year shows that none was given
_MOST_SHORT_YEARS = 30  # the last two digits of ids range more widely than years do
_EPOCH_DIGITS = {10, 13, 16, 19}  # of seconds, and of milli-, micro- and nanoseconds since 1970

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])\d\d?[./ -] ?\d\d?[./ -] ?\d{2,4}(?![\d:])")
_PADDED_MONTH = re.compile(r"\d{4}\.0\d")
# GMT+9 is ahead of Greenwich to everyone but POSIX, which dateutil follows.
_FROM_GREENWICH = re.compile(r"(?:GMT|UTC?) ?([+-]) ?(\d\d?)(?::?(\d\d))?\b", re.IGNORECASE)
_ZONE_IN_WORDS = re.compile(r"(?<=\d) \([^()]+\)$")  # as in +0900 (Japan Standard Time)
_OFFSET_AT_END = re.compile(r"[+-]\d\d:?\d\d \(")
_PLACE_ZONE = re.compile(r" ?\[?\b([A-Z][a-z]+(?:/[A-Z][\w+-]+)+)\]?$")  # as in Europe/Berlin

# Hours ahead of UTC, for the names that stand for one zone only.
_ZONES = {
    "UTC": 0, "UT": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12,
    "NZDT": 13, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8,
}  # fmt: skip
# Names that several zones share: the hours, and the other names that show which zone is meant.
_SHARED_ZONES = {"CST": (-6, {"CDT", "EST", "MST", "PST"}), "BST": (1, {"GMT"})}


def read_times(places: Places) -> tuple[dict[str, float], list[str]]:
    """Return the number for each cell, and notes on the reading. Dates become seconds in UTC."""
    if _one_format(places) == "number":
        return _read_numbers(places), []
    if all(map(_is_iso, places)):
        return _read_dates(places, None), []

    readings = read_in_each_layout(places)
    fitting = _fitting_layouts(places, readings)
    if not fitting:
        return _read_dates(places, None), []  # the months are in words
    layout = _choose_layout(places, fitting)
    notes = []
    if layout.order == "year-first" and layout.has_short_year:
        cell, day = next(iter(fitting[layout].items()))
        notes.append(f"Read the times with the year first, so that {listing([cell])} is {day}.")
    return _read_dates(places, layout), notes


def _one_format(places: Places) -> str:
    """Return the format that all the cells share, or refuse the first that differs."""
    formats = {}
    for cell, place in places.items():
        if not cell:
            raise InputError(f"{place} has no time under --time; {_REMEDY}.")
        if len(cell) > _LONGEST_TIME:
            raise _unreadable(places, cell)
        formats[cell] = _format_of(cell)
    _refuse_a_change(places, formats)
    return next(iter(formats.values()))


def _format_of(cell: str) -> str:
    if _is_number(cell):
        return "number"
    if _is_iso(cell):
        return "ISO"
    return "day and month" if _DAY_AND_MONTH.search(cell) else "written"


def _refuse_a_change(places: Places, formats: Mapping[str, object]) -> None:
    first = next(iter(formats))
    for cell, format in formats.items():
        if format != formats[first]:
            raise InputError(
                f"{places[cell]} changes the format of --time, from "
                f"{listing([first, cell], 'to')}; {_REMEDY}."
            )


def _read_numbers(places: Places) -> dict[str, float]:
    """Keep numbers as they are, unless they spell dates in another order, as 28112023 does."""
    numbers = {cell: float(cell) for cell in places}
    if any(map(_PADDED_MONTH.fullmatch, places)):
        return numbers  # beside 2023.09, 2023.1 is October without its zero
    _refuse_lost_octobers(places)

    readings = {
        layout: dates
        for layout, dates in read_in_each_layout(places).items()
        if not layout.has_short_year or years_spanned(dates) <= _MOST_SHORT_YEARS
    }
    fitting = _fitting_layouts(places, readings)
    if not fitting:
        digits = {cell: len(str(int(number))) for cell, number in numbers.items()}
        if set(digits.values()) <= _EPOCH_DIGITS:
            _refuse_a_change(places, digits)
    if all(sort_alike(dates, numbers) for dates in fitting.values()):
        return numbers
    if any(layout.has_short_year for layout in fitting):
        cell = next(iter(places))
        raise InputError(
            f"{places[cell]} has the time {listing([cell])}, which could be a number or a date "
            "with a two-digit year, and these sort differently; write dates as in 2024-03-31."
        )
    return _read_dates(places, _choose_layout(places, fitting))


def _refuse_lost_octobers(places: Places) -> None:
    """Refuse 2023.1 beside 2023.9 and 2023.11, where a spreadsheet has cut 2023.10 short."""
    for cell, place in places.items():
        year, _, month = cell.partition(".")
        if len(year) != 4 or month != "1" or f"{year}.10" in places:
            continue
        if f"{year}.9" in places and f"{year}.11" in places:
            raise InputError(
                f"{place} has the time {listing([cell])}, which could be January or October; "
                f"write months as in {year}-10."
            )


def _fitting_layouts(places: Places, readings: dict[Layout, Dates]) -> dict[Layout, Dates]:
    """Keep the layouts that fit every cell, and refuse a column of dates that none of them fits."""
    readings = without_scattered(readings)
    fitting = {layout: dates for layout, dates in readings.items() if len(dates) == len(places)}
    if fitting:
        with_long_year = {
            layout: dates for layout, dates in fitting.items() if not layout.has_short_year
        }
        return with_long_year if with_long_year else fitting

    telling = [layout for layout in readings if layout.is_telling]
    if not telling:
        return {}
    best = max(telling, key=lambda layout: len(readings[layout]))
    misfit = next(cell for cell in places if cell not in readings[best])
    for other in telling:
        examples = [cell for cell in readings[best] if cell not in readings[other]]
        if misfit in readings[other] and examples:
            raise InputError(
                f"{places[misfit]} has the {other.order.replace('-', ' ')} in {listing([misfit])}, "
                f"but {listing(examples[:1])} has the {best.order.replace('-', ' ')}; {_REMEDY}."
            )
    raise _unreadable(places, misfit)


def _choose_layout(places: Places, fitting: dict[Layout, Dates]) -> Layout:
    """Return the layout that keeps the dates nearest together, unless the choice matters."""
    by_order = {layout.order: dates for layout, dates in fitting.items()}
    if {"day-first", "month-first"} <= set(by_order):
        for cell in places:
            if by_order["day-first"][cell] != by_order["month-first"][cell]:
                raise InputError(
                    f"{places[cell]} has the date {listing([cell])}, which could be day-first or "
                    f"month-first, and no day above 12 settles it; {_REMEDY}."
                )
    best = min(fitting, key=lambda layout: years_spanned(fitting[layout]))
    for other, dates in fitting.items():
        if not sort_alike(fitting[best], dates):
            cell = next(cell for cell in places if dates[cell] != fitting[best][cell])
            raise InputError(
                f"{places[cell]} has the date {listing([cell])}, which could be {best.order} or "
                f"{other.order}, and these sort differently; {_REMEDY}."
            )
    return best


def _read_dates(places: Places, layout: Layout | None) -> dict[str, float]:
    """Return each cell's seconds since 1970. A time with no zone is taken to be in UTC."""
    moments = {}
    for cell in places:
        try:
            moments[cell] = _parse(layout.respell(cell) if layout else cell)
        except (ValueError, ArithmeticError, LookupError, OSError):
            raise _unreadable(places, cell) from None

    zones = {moment.tzname() for moment in moments.values() if moment.tzinfo}
    seconds = {}
    for cell, moment in moments.items():
        name = moment.tzname()
        if name is None:
            moment = moment.replace(tzinfo=UTC)
        elif isinstance(moment.tzinfo, timezone) and name.isalpha():
            hours = _hours_ahead(name, zones, places[cell])
            moment = moment.replace(tzinfo=timezone(timedelta(hours=hours)))
        seconds[cell] = moment.timestamp()
    return seconds


def _parse(cell: str) -> datetime:
    """Read one time, or raise `ValueError`. A zone such as EST has its name, but no offset yet."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    place_zone = None
    match = _PLACE_ZONE.search(cell)
    if match:
        place_zone = ZoneInfo(match[1])
        cell = cell[: match.start()]
    cell = _FROM_GREENWICH.sub(lambda match: f"{match[1]}{match[2]:0>2}:{match[3] or '00'}", cell)
    if _OFFSET_AT_END.search(cell):
        cell = _ZONE_IN_WORDS.sub("", cell)

    if _is_iso(cell):
        moment = datetime.fromisoformat(cell)
    else:
        moment = parser.parse(cell, default=_NO_DATE, tzinfos=_zone)
    if moment.year == _NO_DATE.year:
        raise ValueError("The time has no year.")
    return moment if moment.tzinfo else moment.replace(tzinfo=place_zone)


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    return timezone(timedelta(0), name) if name else None


def _hours_ahead(name: str, zones: set[str | None], place: str) -> int:
    """Return a named zone's offset from UTC. `zones` holds all those of the column."""
    if name in _ZONES:
        return _ZONES[name]
    if name in _SHARED_ZONES:
        hours, neighbours = _SHARED_ZONES[name]
        if not neighbours.isdisjoint(zones):
            return hours
    if len(zones) == 1:
        return 0  # any offset gives the same order
    raise InputError(
        f"{place} has the time zone {listing([name])}, whose name does not settle its offset, and "
        "other rows have other zones; write offsets, as in 2024-03-31 14:30+05:30."
    )


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False


def _is_iso(cell: str) -> bool:
    try:
        datetime.fromisoformat(cell)
    except ValueError:
        return False
    return True


def _unreadable(places: Places, cell: str) -> InputError:
    return InputError(
        f"{places[cell]} has the unreadable time {listing([cell])} under --time; {_REMEDY}."
    )
