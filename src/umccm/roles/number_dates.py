"""Guess whether whole numbers, such as 1706659200 or 20240131, stand for dates."""

import re

import numpy as np

from umccm.core.arrays import Floats
from umccm.parsing.columns import FIRST_ROWS, ParsedColumn
from umccm.parsing.dates import HOUR, TICKS, YEAR, spelling_by_size
from umccm.parsing.names import spaced
from umccm.parsing.settings import ReadSettings
from umccm.roles import identifiers
from umccm.roles.patterns import evenness, follows_rows

_LEAST_DATE = 1e7  # A date has eight digits at least, as 20240131 has.
_RECENT_SECONDS = (1.1e9, 2.2e9)  # from 2004 to 2039
_NAMES_A_DATE = re.compile(
    r"\b(date|datetime|datum|day|dob|dt|epoch|time|timestamp|ts|unix|unixtime|when"
    r"|born|created|updated)\b|\w (at|on)$"
)


def with_found_dates(column: ParsedColumn, settings: ReadSettings) -> ParsedColumn:
    """Return a column as dates if its numbers seem to be such, or else as it is."""
    if column.declared or column.is_date or column.numbers is None:
        return column
    has_small_numbers = (abs(column.numbers[:FIRST_ROWS]) < _LEAST_DATE).any()
    if has_small_numbers or column.name in settings.durations:
        return column
    spelling = _spelling_if_clear(column.name, column.numbers)
    return column.as_dates(spelling) if spelling else column


def _spelling_if_clear(name: str, values: Floats) -> str | None:
    """Say how numbers stand for dates, if their name or values leave little doubt."""
    spelling = spelling_by_size(values)
    if spelling is None or _NAMES_A_DATE.search(spaced(name)):
        return spelling
    distinct = np.unique(values[~np.isnan(values)])
    if identifiers.says_what_it_is(name) or len(distinct) < 8:
        return None
    if spelling == "yyyymmdd":  # Other numbers would not skip from 0131 to 0201.
        return spelling if np.ptp(distinct // 100) > 0 else None
    seconds = distinct / TICKS[spelling]
    recent = _RECENT_SECONDS[0] <= seconds[0] and seconds[-1] <= _RECENT_SECONDS[1]
    # Serial numbers are closer together; amounts spread further, and have a peak.
    spread = max(HOUR, 2 * len(seconds)) < np.ptp(seconds) < 10 * YEAR
    on_the_minute = not (seconds % 60).any()
    steady = on_the_minute or follows_rows(values) or evenness(seconds) < 0.1
    return spelling if recent and spread and steady else None
