"""Guess whether whole numbers, such as 1706659200 or 20240131, stand for dates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats, Indices
from umccm.parsing.columns import FIRST_ROWS
from umccm.parsing.dates import HOUR, UNITS_PER_SECOND, YEAR, format_by_magnitude
from umccm.roles import names, patterns
from umccm.roles.columns import Column
from umccm.roles.patterns import FEW_VALUES, MANY_VALUES

_MIN_DATE = 1e7  # Smaller numbers are never read as dates: 20240131 has eight digits.
# Numbers look like an event log's Unix times if they lie in this range (2004 to 2039),
# and span less than `_LONGEST_LOG`.
_RECENT_SECONDS = (1.1e9, 2.2e9)
_LONGEST_LOG = 10 * YEAR
# Such a log is steady if its `patterns.unevenness` is below this. Amounts have a peak.
_MAX_UNEVENNESS = 0.1
# Numbers that span more than this are not taken for dates on their name alone.
_LIFETIME = 100 * YEAR
_SPREADSHEET_DAYS = (32_874, 51_136)  # from 1990 to 2040
# Smaller numbers under a date's name may be years or days of the year, which describe a
# row. R, SAS and spreadsheets have all counted more days than this since 1980.
_MIN_DAY_COUNT = 3000
_SIX_DIGITS = (101, 991_231)  # 00-01-01 and 99-12-31
_MAY_BE_YYMMDD = "it may hold dates, as in 240131"


def with_found_dates(column: Column, labels: Indices) -> Column:
    """Convert a column's numbers to dates if they are; set `doubt` if they may be."""
    if not column.may_drop or column.is_date or column.numbers is None:
        return column
    first = column.numbers[:FIRST_ROWS]
    if (first < _SIX_DIGITS[0]).any() or column.is_empty:
        return column
    if (first < _MIN_DATE).any():
        column.doubt = _short_dates_doubt(column)
        return column
    date_format = format_by_magnitude(column.numbers)
    if date_format is None:
        return column
    is_present = ~np.isnan(column.numbers)
    numbers = column.numbers[is_present]
    distinct, name = np.unique(numbers), column.heading
    has_date_name = names.names_a_date(name)
    is_named_otherwise = names.names_a_measurement(name) and not has_date_name
    if _must_be_dates(distinct, date_format):
        return _as_dates(column, date_format)
    # The values are inconclusive. The name decides, or else the rows' order.
    if _is_steady_event_log(distinct, date_format) and not is_named_otherwise:
        return _as_dates(column, date_format)
    if _hints_at_dates(name, numbers, date_format):
        # A mere hint must not cost us a measurement that predicts the class.
        if not patterns.ranks_a_class(numbers, labels[is_present]):
            return _as_dates(column, date_format)
        column.doubt = "it may hold dates, and it foretells the class"
    return column


def numbers_days(column: Column) -> bool:
    """Whether numbers put days in order, though their calendar is not known.

    They are such as 240131, whose century is missing, or count days from some origin.
    """
    assert column.numbers is not None
    if column.doubt == _MAY_BE_YYMMDD:
        return True
    is_named = names.names_only_a_date(column.heading)
    return is_named and bool(np.nanmax(column.numbers) > _MIN_DAY_COUNT)


def _as_dates(column: Column, date_format: str) -> Column:
    return replace(column.as_dates(date_format), kind="date")


def _must_be_dates(distinct: Floats, date_format: str) -> bool:
    """Whether numbers of a date's size have a pattern that no measurement has."""
    if len(distinct) < FEW_VALUES:
        return False
    if date_format == "yyyymmdd":  # Other numbers would not skip from 0131 to 0201.
        return bool(np.ptp(distinct // 100) > 0)
    seconds = distinct / UNITS_PER_SECOND[date_format]
    is_on_the_minute = not (seconds % 60).any()
    return is_on_the_minute and _is_like_a_log(seconds)


def _is_steady_event_log(distinct: Floats, date_format: str) -> bool:
    """Whether numbers may be the seconds of events that came at an even pace."""
    if date_format not in UNITS_PER_SECOND or len(distinct) < FEW_VALUES:
        return False
    seconds = distinct / UNITS_PER_SECOND[date_format]
    return _is_like_a_log(seconds) and patterns.unevenness(seconds) < _MAX_UNEVENNESS


def _hints_at_dates(name: str, numbers: Floats, date_format: str) -> bool:
    """Whether the name or the rows' order speaks for dates, and the values allow it."""
    if date_format == "yyyymmdd":
        return names.names_a_date(name)
    seconds = np.unique(numbers) / UNITS_PER_SECOND[date_format]
    if names.names_a_date(name):
        return bool(np.ptp(seconds) < _LIFETIME)
    return _is_like_a_log(seconds) and patterns.follows_rows(numbers)


def _is_like_a_log(distinct_seconds: Floats) -> bool:
    first, last = distinct_seconds[0], distinct_seconds[-1]
    is_recent = _RECENT_SECONDS[0] <= first and last <= _RECENT_SECONDS[1]
    # Serial numbers are closer together, and amounts spread further.
    shortest = max(HOUR, 2 * len(distinct_seconds))
    return bool(is_recent and shortest < last - first < _LONGEST_LOG)


def _short_dates_doubt(column: Column) -> str:
    """Say how numbers that are too short to be sure of may stand for dates."""
    assert column.numbers is not None
    low, high = np.nanmin(column.numbers), np.nanmax(column.numbers)
    if _SPREADSHEET_DAYS[0] <= low and high <= _SPREADSHEET_DAYS[1]:
        n_values = column.values.nunique()
        if n_values > MANY_VALUES or names.names_a_date(column.heading):
            return "it may hold a spreadsheet's numbers of days"
    if high <= _SIX_DIGITS[1] and column.is_whole and _are_yymmdd(column.values):
        return _MAY_BE_YYMMDD
    return ""


def _are_yymmdd(numbers: pd.Series) -> bool:
    """Whether all end in a valid month and day, as only 4% of other numbers do."""
    months, days = divmod(numbers.dropna().unique() % 10_000, 100)
    are_valid = (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
    return len(days) >= FEW_VALUES and bool(are_valid.all()) and np.ptp(months) > 0
