"""Decide what each column is for: a feature, the time, the groups, or nothing."""

import numpy as np

from umccm.core.arrays import Bits, Indices
from umccm.core.messages import advised
from umccm.parsing.columns import UNUSED, is_whole
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema
from umccm.roles import identifiers, patterns
from umccm.roles.columns import Column
from umccm.roles.patterns import FEW
from umccm.roles.times import is_export_time, settle_time

NO_VALUES = "no values"
# The share of late rows whose identifier the early rows had, if its values come back,
# and if they do not.
_RETURNING, _PASSING = 0.5, 0.1
_SOMETIMES, _SELDOM = 0.1, 0.01  # How often a column changes from one row to the next.


def decide(columns: list[Column], labels: Indices | None) -> Column | None:
    """Settle each column's kind and reason; return the one that gives the groups."""
    y = np.zeros(len(columns[0].source), np.intp) if labels is None else labels
    for column in columns:
        if column.is_declared and column.kind in ("group", "ignored"):
            column.reason = "as you asked"
        elif (not column.is_declared or column.kind == "category") and column.is_empty:
            column.kind, column.reason = "ignored", NO_VALUES
        elif column.may_drop and column.is_date and is_export_time(column, y):
            column.kind = "ignored"
            column.reason = "an identifier: it follows rows that are sorted by class"
    time = settle_time(columns, y)
    declared = [column for column in columns if column.kind == "group"]
    suspects = [
        column
        for column in columns
        if (column.kind == "category" and not column.is_kept)
        or (column.kind == "number" and column.may_drop)
    ]
    found = [column for column in suspects if _judge_identifier(column, y, time)]
    if not (declared or found or time):
        free = [c for c in columns if c.may_drop and c.kind not in UNUSED]
        found = [column for column in free if _lists_people(column, columns)]
    return max(declared or found, key=_count_values, default=None)


def groups_of(codes: Indices) -> Indices:
    """Number the groups as they appear. A row with no value is a group of its own."""
    own = np.where(codes < 0, -np.arange(1, len(codes) + 1), codes)
    _, first, groups = np.unique(own, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[groups], np.intp)


def groups_note(schema: Schema) -> str:
    """Say that rows are kept together, and what that means for the estimate."""
    name = shown(schema.titles[schema.grouped_by])
    cause = f"rows that share a {name} stay on one side of every split"
    if schema.kinds[schema.grouped_by] != "group":
        cause += ", so the estimate is the cautious one, for new values of it"
    off = "keep= or ignore=" if schema.from_file else '"ignored" in column_kinds'
    return advised(cause, f"groups= gives others, and {off} turns it off")


def left_out_note(name: str, reason: str, from_file: bool) -> str:
    """Say why a column is not learnt from, and how to have it used."""
    advice = 'as a "number", "date" or "category" in column_kinds it is used anyway'
    if reason == NO_VALUES:
        cause = f"left out {shown(name)}, which has no values"
        return cause if from_file else advised(cause, advice)
    cause = f"left out {shown(name)} as {reason}"
    return advised(cause, "keep= uses it anyway" if from_file else advice)


def _count_values(column: Column) -> int:
    return int(np.count_nonzero(np.bincount(column.codes + 1)[1:]))


def _judge_identifier(column: Column, y: Indices, time: Column | None) -> bool:
    """Give an identifier its kind and reason, and say whether it gives groups."""
    if column.numbers is not None and not is_whole(column.numbers):
        return False
    filled = column.codes >= 0
    codes, y = column.codes[filled], y[filled]
    if len(codes) < FEW or not (why := _why_identifier(column, filled, y)):
        return False
    repeats = np.bincount(codes).max() > 1
    if identifiers.is_unique(codes) or why == identifiers.STARTS_AGAIN:
        repeats &= why != identifiers.STARTS_AGAIN
        if not column.is_declared:
            column.kind = "group" if repeats else "ignored"
        column.reason = f"an identifier: {why}"
        return bool(repeats)
    returning = _returning_share(column, time)
    column.kind = "group" if returning <= _PASSING and column.may_drop else "category"
    if returning >= _RETURNING and not patterns.one_class_each(codes, y):
        return False
    column.reason = f"an identifier: {why}"
    if column.kind == "group":
        column.reason += ", and its values do not come back"
    return True


def _why_identifier(column: Column, filled: Bits, y: Indices) -> str | None:
    name, codes = column.heading, column.codes[filled]
    if column.numbers is not None:
        return identifiers.why_number(name, column.numbers[filled], codes, y)
    texts = column.texts.distinct
    return identifiers.why_text(name, texts, codes, y, column.is_declared)


def _lists_people(column: Column, columns: list[Column]) -> bool:
    """Whether each value has a few rows, which share a trait and differ otherwise.

    This finds a study's subjects under any name. As it may err, they keep their kind.
    """
    if column.numbers is not None and not is_whole(column.numbers):
        return False
    is_text = column.numbers is None
    if not identifiers.may_list_people(column.heading, column.codes, is_text):
        return False
    order = np.argsort(column.codes if column.numbers is None else column.numbers)
    order = order[column.codes[order] >= 0]
    is_first = np.diff(column.codes[order]) != 0
    has_trait = has_record = False
    for other in columns:
        if other is not column and other.kind not in UNUSED:
            changes = np.diff(other.codes[order]) != 0
            within, between = changes[~is_first], changes[is_first]
            has_record |= bool(within.mean() > _SOMETIMES)
            # A band of a measurement changes only a few times along it.
            is_mixed = between.sum() > max(FEW, _SOMETIMES * len(between))
            has_trait |= bool(is_mixed and within.mean() < _SELDOM * between.mean())
    return has_trait and has_record


def _returning_share(column: Column, time: Column | None) -> float:
    """Return how often the column's values come back later; NaN if nothing tells."""
    if time is None or time.numbers is None:
        return np.nan
    known = (column.codes >= 0) & ~np.isnan(time.numbers)
    codes, seconds = column.codes[known], time.numbers[known]
    if len(codes) < FEW:
        return np.nan
    own = np.zeros(codes.max() + 1)
    own[codes] = seconds
    # A date that each value always has, as of its birth, says nothing of its return.
    if (own[codes] == seconds).all() and not patterns.follows_rows(seconds):
        return np.nan
    return patterns.returning_share(codes, seconds)
