"""Read dates from text, in the usual formats or by a pattern that the user gives.

A text is first split into its day, its time of day and its zone. A million moments
fall on few days, so `strptime` has only those to read.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Floats
from umccm.parsing.dates import DATE_TYPE, Dates, as_span
from umccm.parsing.spellings import SAMPLE, ByConvention, named_groups
from umccm.parsing.spellings.clocks import (
    AM_OR_PM,
    CLOCK,
    FRACTION,
    OFFSET,
    ZONE,
    read_offsets,
    seconds_since_midnight,
)

_NO_DATE = np.datetime64("NaT", "us")
_CENTURY = 100  # Years.

_MONTH_WORD = "[A-Za-z]{3,9}"  # Its first three letters count, so Januar will do.
_MONTH_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sept?|september|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]{0,6}[.,]* +)?"
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
_DAYS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",  # 2022-01-04
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",  # 4.1.2022
    r"\d\d?/\d\d?/\d\d",  # 1/4/22
    r"\d\d[-.]\d\d[-.]\d\d",  # 04.01.22, but not 4.1.22, which may be a version
    rf"{_ORDINAL}(?: of)?[-/. ]*{_MONTH_WORD}[-/., ]*\d\d(?:\d\d)?",  # 04JAN22
    rf"{_MONTH_WORD}[. ]+{_ORDINAL}[, ]+\d{{4}}",  # January 4th, 2022
    rf"\d{{4}}[-/ ]{_MONTH_NAME}[-/ ]\d\d?",  # 2022-Jan-04
    r"\d{4}[年년] ?\d\d?[月월] ?\d\d?[日일]",  # 2022年01月04日
]
_MONTHS = [
    r"\d{4}[-/]\d\d",  # 2022-01
    r"\d\d/\d{4}",  # 01/2022
    rf"{_MONTH_NAME}[-/., ]*\d{{4}}",  # Jan-2022
    rf"\d{{4}}[-/ ]{_MONTH_NAME}",  # 2022 Jan
    r"\d{4}[年년] ?\d\d?[月월]",  # 2022年01月
]
_DAY = rf"{_WEEKDAY}(?P<day>{'|'.join(_DAYS)})"
_DOTTED_CLOCK = rf"\d\d?\.\d\d\.\d\d{FRACTION}{AM_OR_PM}"  # Oracle's 10.08.38 PM
_ZONE = rf"(?: ?(?P<zone>{ZONE}))?"
_TIME = rf"(?P<clock>{CLOCK}|{_DOTTED_CLOCK}){_ZONE}"
_ZONE_AGAIN = r"(?: [A-Z]{3,5}| \([A-Za-z ]+\))?"  # As in +0100 (CET).
# The ways to arrange the parts, the commonest first.
_LAYOUTS = [
    rf"^{_DAY}(?:(?:[T:]|,? +(?:at )?){_TIME}{_ZONE_AGAIN})?$",
    rf"^{_TIME},? +(?:on )?{_DAY}$",
    rf"^(?P<day>{'|'.join(_MONTHS)})$",
    # 20220104T220838
    rf"^(?P<day>\d{{8}})T(?P<clock>\d{{4}}(?:\d\d{FRACTION})?){_ZONE}$",
    # Tue Jan  4 22:08:38 EST 2022
    rf"^{_WEEKDAY}(?P<day>{_MONTH_NAME} +\d\d?) {_TIME} (?P<year>\d{{4}})$",
]
# How a text must start to have any chance of being a date.
DATE_START = re.compile(
    r"\d\d?\D|\d{4}\D|\d{8}T"
    rf"|{_WEEKDAY}(?:\d\d?\D|\d{{4}}\D|{_MONTH_WORD}[. ]+\d)"
    rf"|{_MONTH_NAME}[-/,]* ?\d"
)

# Patterns for a day whose parts are joined by spaces.
_ORDERS = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
}
# These leave no doubt of the order. They are listed by their number of parts.
_IN_FIGURES = {1: ("%Y%m%d",), 2: ("%Y %m", "%m %Y"), 3: ("%Y %m %d",)}
_WITH_NAME = {
    2: ("%b %Y", "%Y %b"),
    3: ("%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %b %d"),
}
_FIGURES_OR_START_OF_WORD = re.compile(r"\d+|(?<![a-z])[a-z]{3}")
_ZONE_OF_ISO = re.compile(rf"(?:Z|{OFFSET})$")

# IDs that consist of a year and a serial number, and so look like months.
_YEAR_AND_SERIAL = r"^(\d{4}[-/]\w+|\w+/\d{4})$"
_LIKELY_MONTH = r"^((19|20)\d\d[-/](0[1-9]|1[0-2])|(0[1-9]|1[0-2])/(19|20)\d\d)$"
_DIGITS_OF_DIRECTIVE = {
    "%Y": 4, "%y": 2, "%m": 2, "%d": 2, "%j": 3, "%H": 2, "%M": 2, "%S": 2,
}  # fmt: skip
_DIGIT_DIRECTIVE = re.compile("|".join(_DIGITS_OF_DIRECTIVE))
_WHOLE_FLOAT = r"^(\d{1,14}\.0|\d(\.\d+)?e\+1[0-3])$"  # Such as 2.02201042208e+11.


class DatesRead(NamedTuple):
    """Dates in their local time, and their offsets from UTC."""

    by_convention: ByConvention
    offsets: Floats  # In seconds; NaN for a text that names no zone.


def is_pattern(date_format: str | None) -> bool:
    """Tell a pattern for `strptime` from the name of a convention."""
    return isinstance(date_format, str) and "%" in date_format


def is_all_digits(date_format: str | None) -> bool:
    """Tell a pattern such as %y%m%d, whose dates a table may hold as numbers."""
    return is_pattern(date_format) and not _DIGIT_DIRECTIVE.sub("", str(date_format))


def check_pattern(pattern: str) -> None:
    """Refuse a pattern by which `strptime` cannot read a date."""
    example = datetime(2022, 1, 4, tzinfo=UTC)
    with suppress(ValueError, TypeError, re.error):
        if datetime.strptime(example.strftime(pattern), pattern).year == example.year:
            return
    raise ValueError(
        f"{pattern!r} is no pattern for a date with a year; write it as for "
        "Python's strptime, such as '%d.%m.%Y %H:%M'"
    )


def are_ids_like_months(texts: pa.Array) -> bool:
    """Tell whether a column with texts such as 2022-01 holds no months after all.

    >>> are_ids_like_months(pa.array(["2022-01", "2022-17"]))
    True
    """
    texts = texts.drop_null()
    month_like = texts.filter(pc.match_substring_regex(texts, _YEAR_AND_SERIAL))
    # A few among full dates are months, or typos.
    if len(month_like) <= len(texts) / 2:
        return False
    if not pc.all(pc.match_substring_regex(month_like, _LIKELY_MONTH)).as_py():
        return True
    # Seasons can all pass for months, from 2000-01 to 2011-12.
    return all(map(_spans_two_years, month_like.to_pylist()))


def _spans_two_years(text: str) -> bool:
    """Tell a season or a school year, such as 2010-11."""
    year, serial = re.split("[-/]", text)
    return (int(year) + 1) % _CENTURY == int(serial)


def read_dates(texts: pa.Array, latest: int, only: str | None = None) -> DatesRead:
    """Read texts with the day first and with the month first, or `only` one way.

    `only` may also be a pattern for `strptime`. A year of two digits is the last such
    year up to `latest`.

    >>> parsed = read_dates(pa.array(["1/2/55 3:00 PM"]), 2030)
    >>> str(parsed.by_convention["day-first"][0])
    '1955-02-01T15:00:00.000000'
    """
    if only and is_pattern(only):
        return _read_by_pattern(texts, only, latest)
    orders = [only] if only else list(_ORDERS)
    with suppress(pa.ArrowInvalid):
        dates, offsets = _read_iso(texts)
        return DatesRead(dict.fromkeys(orders, dates), offsets)
    days, clocks, zones = _split(texts)
    days, clocks = days.dictionary_encode(), clocks.dictionary_encode()
    seconds = seconds_since_midnight(clocks.dictionary)
    seconds[np.asarray(pc.equal(clocks.dictionary, ""))] = 0  # A day alone.
    times = as_span(seconds)[clocks.indices]
    by_convention = {}
    for order in orders:
        distinct = [_day(text, order, latest) for text in days.dictionary.to_pylist()]
        by_convention[order] = np.array(distinct, DATE_TYPE)[days.indices] + times
    return DatesRead(by_convention, read_offsets(zones))


def _read_iso(texts: pa.Array) -> tuple[Dates, Floats]:
    """The fast path for ISO 8601. All texts must have an offset, or none."""
    with suppress(pa.ArrowInvalid):
        return _cast(texts, zone=None), np.full(len(texts), np.nan)
    instants = _cast(texts, zone="UTC")
    # Arrow forgets the offsets. They are in the texts' ends, of which few differ.
    ends = pc.utf8_slice_codeunits(texts.fill_null(""), -len("+01:00"))
    ends = ends.dictionary_encode()
    found = map(_ZONE_OF_ISO.search, ends.dictionary.to_pylist())
    zones = pa.array([zone and zone[0] for zone in found], pa.string())
    offsets = read_offsets(zones)[ends.indices]
    return instants + as_span(offsets), offsets


def _cast(texts: pa.Array, zone: str | None) -> Dates:
    """Have Arrow read ISO 8601. It raises `ArrowInvalid` at any other text."""
    timestamp = pa.timestamp("us", zone)
    texts[:SAMPLE].cast(timestamp)  # Arrow is slow to fail on many texts.
    return np.asarray(texts.cast(timestamp), DATE_TYPE)


def _split(texts: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Return each text's day, time of day and zone; "" for a part that it lacks."""
    nothing = pa.nulls(len(texts), texts.type)
    parts = dict.fromkeys(("day", "clock", "zone"), nothing)
    for layout in _LAYOUTS:
        found = named_groups(texts, layout)
        if "year" in found:  # It stands apart from the rest of the day.
            space = pa.scalar(" ", texts.type)
            found["day"] = pc.binary_join_element_wise(
                found["day"], found["year"], space
            )
        for name in parts.keys() & found.keys():
            parts[name] = pc.coalesce(parts[name], found[name])
        texts = pc.if_else(found["day"].is_null(), texts, None)  # Those still to split.
        if texts.null_count == len(texts):
            break
    days, clocks, zones = (part.fill_null("") for part in parts.values())
    return days, clocks, zones


@lru_cache(maxsize=2**16)  # Each batch of a file has much the same days.
def _day(text: str, order: str, latest: int) -> np.datetime64:
    """Read a day, or a month as its first day; NaT if the calendar has no such."""
    parts = _FIGURES_OR_START_OF_WORD.findall(text.lower())
    # Few patterns are tried: strptime caches five, and is very slow with a sixth.
    patterns: tuple[str, ...]
    if all(part.isdigit() for part in parts):
        patterns = _ORDERS.get(order, ()) + _IN_FIGURES.get(len(parts), ())
    else:
        patterns = _WITH_NAME.get(len(parts), ())
    for pattern in patterns:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(parts), pattern)
            if "%y" in pattern:
                day = day.replace(year=_full_year(day.year, latest))
            return np.datetime64(day, "us")
    return _NO_DATE


def _full_year(year: int, latest: int) -> int:
    """Return the last year up to `latest` that ends in the same two digits."""
    return latest - (latest - year) % _CENTURY


def _read_by_pattern(texts: pa.Array, pattern: str, latest: int) -> DatesRead:
    """Read by the pattern, or else in any format whose order is unambiguous."""
    digits = _with_all_digits(texts, pattern) if is_all_digits(pattern) else texts
    bare_texts, bare_pattern, offsets = _take_out_zone(digits, pattern)
    dates = _strptime(bare_texts, bare_pattern)
    if "%y" in pattern:
        dates = _in_their_century(dates, latest)
    is_unparsed = np.isnat(dates)
    # "year-first" is not in `_ORDERS`, so the ambiguous 01/02/2024 stays unparsed.
    fallback = read_dates(
        pc.if_else(is_unparsed, texts, None), latest, only="year-first"
    )
    dates = np.where(is_unparsed, fallback.by_convention["year-first"], dates)
    return DatesRead({pattern: dates}, np.where(is_unparsed, fallback.offsets, offsets))


def _take_out_zone(texts: pa.Array, pattern: str) -> tuple[pa.Array, str, Floats]:
    """Return the texts and the pattern without the zone, and each text's offset.

    pandas would move dates of several zones to UTC, and lose their local times.
    """
    directive = re.search("%[zZ]", pattern)
    if not directive:
        return texts, pattern, np.full(len(texts), np.nan)
    before, after = pattern[: directive.start()], pattern[directive.end() :]
    # The zone is what stands before the text that the rest of the pattern describes.
    like_after = r"\w+".join(map(re.escape, re.split("%.", after)))
    parts = named_groups(
        texts, rf"^(?P<before>.*?)(?P<zone>{ZONE})(?P<after>{like_after})$"
    )
    nothing = pa.scalar("", texts.type)
    bare = pc.binary_join_element_wise(parts["before"], parts["after"], nothing)
    return bare, before + after, read_offsets(parts["zone"])


def _with_all_digits(texts: pa.Array, pattern: str) -> pa.Array:
    """Restore the digits of dates held as numbers: 50705.0 becomes 050705."""
    floats = pc.if_else(pc.match_substring_regex(texts, _WHOLE_FLOAT), texts, None)
    whole = floats.cast(pa.float64()).cast(pa.int64()).cast(texts.type)
    directives = _DIGIT_DIRECTIVE.findall(pattern)
    width = sum(_DIGITS_OF_DIRECTIVE[directive] for directive in directives)
    return pc.utf8_lpad(pc.coalesce(whole, texts), width, "0")


def _strptime(texts: pa.Array, pattern: str) -> Dates:
    """Read all the texts by one pattern, with NaT for those that break it."""
    # Whatever the pattern, pandas takes "now" and "today" for dates.
    texts = pc.if_else(pc.match_substring_regex(texts, r"\d"), texts, None)
    found = pd.to_datetime(texts.to_pylist(), format=pattern, errors="coerce")
    return np.asarray(found, DATE_TYPE)


def _in_their_century(dates: Dates, latest: int) -> Dates:
    """Move dates whose years had two digits; `strptime` puts them in 1969 to 2068."""
    moved = dates.copy()
    years = pd.DatetimeIndex(dates).year.to_numpy(float)
    for year in np.unique(years[~np.isnan(years)]).astype(int).tolist():
        shift = pd.DateOffset(years=_full_year(year, latest) - year)
        moved[years == year] = pd.DatetimeIndex(dates[years == year]) + shift
    return moved
