"""Find the column that says when each row came about, and those that say it again.

A model that is given the instant learns which days of training were bad. It can piece
the instant together from a month and a day, too, or read it off a day's number.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats, Indices
from umccm.parsing import dates
from umccm.parsing.columns import is_whole
from umccm.parsing.names import shown, spaced
from umccm.roles import patterns
from umccm.roles.columns import Column
from umccm.roles.identifiers import MANY

# These match a name's words, joined by spaces.
_NAMES_A_CLOCK = re.compile(
    r"time|step|period|(\w+ )?(?<!per )(day|week)( no| num\w*)?"
)
_NAMES_THE_CALENDAR = re.compile(r"\b(date|year|yr|quarter|month|mnth|week|day|doy)\b")
_PARTS = {"year": (1900, 2100), "month": (0, 12), "day": (1, 31)}
# A number that ranks a class this well (ROC AUC) is a measurement, as a survival time.
_TELLING = 0.65
_LEAST_MONTHS = 24  # Until they have come round again, months name an instant.


def is_export_time(column: Column, y: Indices) -> bool:
    """Such a time gives the class away; it still does once the rows are shuffled."""
    assert column.numbers is not None
    filled = ~np.isnan(column.numbers)
    seconds, y = column.numbers[filled], y[filled]
    if patterns.sorted_by_class(y) and patterns.follows_rows(seconds):
        direction = 1 if seconds[-1] >= seconds[0] else -1
        order = np.argsort(direction * seconds, kind="stable")
        return patterns.sorted_by_class(y[order])
    is_brief = 0 < np.ptp(seconds) <= dates.DAY
    return bool(is_brief) and patterns.in_class_blocks(seconds, y)


def settle_time(columns: list[Column], y: Indices) -> Column | None:
    """Give the time its kind, and leave out the columns that restate it."""
    free = [c for c in columns if c.may_drop and c.kind in ("number", "category")]
    time = next((c for c in columns if c.kind == "time"), None) or _best_date(columns)
    if y.any() and len(columns) > 1 and not any(c.is_date for c in columns):
        parts = _date_in_parts(free)
        time = time or _numbered_time(free, parts, y)
    if time is None:
        return None
    time.kind = "time"
    for column in free:
        if column is not time and _restates(column, time):
            _leave_out(column, f"it restates {shown(time.name)}")
    return time


def _best_date(columns: list[Column]) -> Column | None:
    claims = [
        (rank, -j)
        for j, column in enumerate(columns)
        if column.kind == "date" and not column.is_declared
        if column.numbers is not None and (rank := _time_rank(column.numbers))
    ]
    return columns[-max(claims)[1]] if claims else None


def _time_rank(seconds: Floats) -> tuple[Any, ...] | None:
    """Rank a date column's claim to be the rows' time; the highest wins.

    It is the one that follows the rows, or else the finest, or else the narrowest,
    as visits are beside births. One that is mostly missing comes last.
    """
    filled = seconds[~np.isnan(seconds)]
    if not len(filled) or not np.ptp(filled):
        return None
    distinct = np.unique(filled)
    steps = np.diff(distinct)
    has_hours = np.ptp(distinct % dates.DAY) > dates.HOUR or steps.min() < dates.HOUR
    fineness = 2 if has_hours else int(steps.min() < 27 * dates.DAY)
    return (
        len(filled) > len(seconds) / 2,
        patterns.follows_rows(filled),
        fineness,
        -np.ptp(distinct) // (dates.YEAR / 2),
        len(distinct),
    )


def _date_in_parts(columns: list[Column]) -> list[Column]:
    """Of a year, a month and a day, leave out what names single days or months.

    Return the one that counts the time on, if the table has a date in such parts.
    """
    found = {
        name: column
        for column in columns
        if column.numbers is not None and (name := spaced(column.name)) in _PARTS
        if column.values.isin(range(_PARTS[name][0], _PARTS[name][1] + 1)).mean() > 0.9
    }
    year, month, day = map(found.get, _PARTS)
    if month and day and (year or patterns.follows_rows(_count(month, day))):
        _leave_out(day, "it names single days of training")
    if not month:
        return []
    if not year:
        steps = np.diff(np.unique(month.values.dropna()))
        # A study's visits, as in months 0, 6 and 12, are no calendar.
        is_calendar = len(steps) > 2 and (steps == 1).all()
        in_order = patterns.follows_rows(month.values.to_numpy())
        return [month] if is_calendar and in_order else []
    if year.values.nunique() == 1:
        return [month]
    months = _count(year, month, 12)
    if patterns.reach(months) + 1 < _LEAST_MONTHS:
        _leave_out(month, "it names single months of training")
        return []
    return [year] if patterns.follows_rows(months) else []


def _count(larger: Column, smaller: Column, size: int = 31) -> Floats:
    return np.asarray(size * larger.values + smaller.values)


def _leave_out(column: Column, why: str) -> None:
    column.kind, column.reason = "ignored", f"a part of the rows' time: {why}"


def _numbered_time(
    columns: list[Column], parts: list[Column], y: Indices
) -> Column | None:
    """Return a count of days or steps that the rows follow, or else one of `parts`."""
    counts = [
        column
        for column in columns
        if column.kind == "number"
        and _NAMES_A_CLOCK.fullmatch(spaced(column.name))
        and is_whole(numbers := column.values.to_numpy())
        and patterns.follows_rows(numbers)
        and column.values.nunique() > MANY
    ]
    for column in counts + parts:
        if not _ranks_a_class(column.values, y):
            column.reason = "the rows' time, by which the folds are made"
            return column
    return None


def _ranks_a_class(values: pd.Series, y: Indices) -> bool:
    """Whether some class's ROC AUC is beyond `_TELLING`, or as far the other way."""
    ranks = values.rank(pct=True).groupby(y).agg(["mean", "count"])
    gaps = (ranks["mean"] - 0.5) / (1 - ranks["count"] / values.count())
    return bool((gaps.abs() > _TELLING - 0.5).any())


def _restates(column: Column, time: Column) -> bool:
    """Whether a column is named for the calendar, and is the time or a part of it."""
    assert time.numbers is not None
    if not _NAMES_THE_CALENDAR.search(spaced(column.name)):
        return False
    if dates.names_a_birth(time.name):  # It describes the row, and its parts do too.
        return False
    if column.numbers is not None and patterns.follows(column.numbers, time.numbers):
        return True
    known = (column.codes >= 0) & np.isfinite(time.numbers)
    if not time.is_date or not known.any():
        return False
    days, distinct = pd.factorize(time.numbers[known] // dates.DAY)
    calendar = pd.DatetimeIndex(distinct.astype("datetime64[D]"))
    parts = [calendar.year, calendar.quarter, calendar.month, calendar.day]
    parts += [calendar.isocalendar().week, calendar.day_of_year]
    codes = column.codes[known]
    return any(_spells(codes, np.asarray(part, np.intp)[days]) for part in parts)


def _spells(codes: Indices, part: Indices) -> bool:
    """Whether each code mostly stands for one value of a part of the calendar.

    Not always, as the time may be in UTC and the part by the local clock.
    """
    if np.count_nonzero(np.bincount(codes)) > np.count_nonzero(np.bincount(part)) + 1:
        return False
    counts = pd.DataFrame({"code": codes, "part": part}).value_counts()
    right = counts.groupby("code").max().sum()
    return bool(right > (len(part) + np.bincount(part).max()) / 2)
