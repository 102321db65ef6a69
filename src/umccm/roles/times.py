"""Find the column that says when each row happened: the rows' *time*."""

from typing import Any

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.parsing.dates import DAY, HOUR, YEAR, names_a_birth
from umccm.parsing.names import spaced
from umccm.roles import names, patterns
from umccm.roles.columns import Column
from umccm.roles.number_dates import numbers_days
from umccm.roles.patterns import MANY_VALUES, NEARLY_ALL
from umccm.roles.restating import leave_out_part

# The values that each part of a date may have. Some count months from 0.
YEARS = range(1900, 2101)
_PARTS = {"year": YEARS, "month": range(13), "day": range(1, 32)}
# If a table spans fewer months than this, its month column is left out: no month
# recurs, so it identifies a period and not a season.
_MIN_MONTHS = 13
_SHORTEST_MONTH = 28 * DAY


def settle_time(columns: list[Column], labels: Indices) -> Column | None:
    """Give the time its kind, and return it, if the table has one."""
    time = next((c for c in columns if c.kind == "time"), None) or _best_date(columns)
    if labels.any() and len(columns) > 1 and not any(c.is_date for c in columns):
        undeclared = [c for c in columns if c.may_drop and c.kind == "number"]
        counting_parts = _date_in_parts(undeclared)
        time = time or _numbered_time(
            _time_counters(undeclared) + counting_parts, labels
        )
    if time is not None:
        time.kind = "time"
    return time


def is_export_time(column: Column, labels: Indices) -> bool:
    """Whether a date is that of writing the rows out, one class after another.

    A date of birth may part the classes as well. But it does not lie within one day,
    nor follow the rows.
    """
    assert column.numbers is not None
    is_present = ~np.isnan(column.numbers)
    seconds, labels = column.numbers[is_present], labels[is_present]
    if not (0 < patterns.reach(seconds) <= DAY or patterns.follows_rows(seconds)):
        return False
    has_one_range_each = patterns.class_changes(seconds, labels) <= labels.max()
    return has_one_range_each and patterns.in_class_blocks(seconds, labels)


def _best_date(columns: list[Column]) -> Column | None:
    """Return the date column likeliest to be the time; never a date of birth."""
    priorities = [
        (_priority(column.numbers), -position)
        for position, column in enumerate(columns)
        if column.kind == "date" and not column.is_declared
        if column.numbers is not None and patterns.reach(column.numbers)
        if not names_a_birth(column.heading)
    ]
    return columns[-max(priorities)[1]] if priorities else None


def _priority(seconds: Floats) -> tuple[Any, ...]:
    """Return a sort key for choosing the time among dates; the highest wins.

    It prefers, in turn: mostly present, finer resolution, a shorter span (visits rather
    than first contacts), sorted rows, more distinct values, and earlier dates (orders
    rather than deliveries).
    """
    present = seconds[~np.isnan(seconds)]
    distinct = np.unique(present)
    shortest_step = np.diff(distinct).min()
    # Midnight in another zone moves by an hour with summer time.
    has_hours = np.ptp(distinct % DAY) > HOUR or shortest_step < HOUR
    has_days = shortest_step < _SHORTEST_MONTH - DAY
    half_years = np.ptp(distinct) // (YEAR / 2)
    return (
        len(present) > len(seconds) / 2,
        has_hours,
        has_days,
        -half_years,
        patterns.follows_rows(present),
        len(distinct),
        -present.mean(),
    )


def _time_counters(numbers: list[Column]) -> list[Column]:
    """Return the counters of days or steps; values alone can seldom show one."""
    return [
        column
        for column in numbers
        if _is_running_clock(column) or numbers_days(column)
        if column.values.nunique() > MANY_VALUES and not names_a_birth(column.heading)
    ]


def _is_running_clock(column: Column) -> bool:
    """A `day` or a `time` may as well be a duration, unless the rows follow it."""
    is_clock = names.names_a_clock(column.heading) and column.is_whole
    return is_clock and patterns.follows_rows(column.values.to_numpy())


def _numbered_time(candidates: list[Column], labels: Indices) -> Column | None:
    """Return the first that is no measurement, as a time of survival would be."""
    for column in candidates:
        if not patterns.ranks_a_class(column.values.to_numpy(), labels):
            column.reason = "the rows' time, as its name or its values suggest"
            return column
    return None


def _date_in_parts(numbers: list[Column]) -> list[Column]:
    """Of a year, a month and a day, leave out what names single days or months.

    Return a list of the column, if any, that can serve as the time.
    """
    parts = {
        name: column
        for column in numbers
        if (name := spaced(column.heading)) in _PARTS
        if column.values.isin(_PARTS[name]).mean() > NEARLY_ALL
    }
    year, month, day = map(parts.get, _PARTS)
    if month is None:
        return []
    if day and (year or patterns.follows_rows(_running_count(month, day, 31))):
        leave_out_part(day, "it names single days of training")
    if year is None:
        return [month] if _goes_through_the_months(month) else []
    if year.values.nunique() == 1:
        return [month]
    months = _running_count(year, month, 12)
    if patterns.reach(months) + 1 < _MIN_MONTHS:
        leave_out_part(month, "it names single months of training")
        return []
    return [year] if patterns.follows_rows(months) else []


def _goes_through_the_months(month: Column) -> bool:
    """A study's visits, as in months 0, 6 and 12, are no calendar."""
    steps = np.diff(np.unique(month.values.dropna()))
    is_calendar = len(steps) > 2 and bool((steps == 1).all())
    return is_calendar and patterns.follows_rows(month.values.to_numpy())


def _running_count(larger: Column, smaller: Column, per_larger: int) -> Floats:
    """Combine two fields of a date into one count, such as 12 × year + month."""
    return np.asarray(per_larger * larger.values + smaller.values)
