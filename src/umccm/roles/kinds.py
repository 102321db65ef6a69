"""Decide what each column is for: a feature, the time, the unit, or nothing."""

import numpy as np

from umccm.core.arrays import Indices
from umccm.parsing.columns import UNUSED
from umccm.roles.columns import Column
from umccm.roles.entities import settle_entities
from umccm.roles.free_text import settle_words
from umccm.roles.identifiers import settle_identifier, settle_identifiers_of_copies
from umccm.roles.restating import leave_out_restating
from umccm.roles.sample import Sample, random_rows, sample_size
from umccm.roles.times import is_export_time, settle_time
from umccm.roles.units import settle_unit

NO_VALUES = "no values"


def decide(columns: list[Column], labels: Indices, has_groups: bool) -> Column | None:
    """Settle each column's kind and reason; return the one that gives the groups.

    With `has_groups` the user gave groups apart from the table, and none are found.
    """
    declared_groups = [column for column in columns if column.declared == "group"]
    for column in columns:
        settle_words(column, labels)
    columns = [column for column in columns if column.kind != "words"]
    for column in columns:
        _leave_out_if_useless(column, labels)
    time = settle_time(columns, labels)
    for column in _undecided(columns):
        if column.has_merged_numbers:  # Nothing is measured so finely: they are IDs.
            column.kind, column.numbers = "category", None
        settle_identifier(column, labels)
    if time is not None:
        leave_out_restating(columns, time)
        settle_entities(columns, labels, time)

    in_use = [column for column in columns if column.kind not in UNUSED]
    unit = None
    if any(column.may_be_unit for column in in_use):
        rows = random_rows(len(labels), sample_size(len(in_use)))
        is_wanted = not (has_groups or declared_groups)
        sample = Sample.of(in_use, labels, rows)
        if len(sample.rows) < len(rows):
            settle_identifiers_of_copies(sample)
        unit = settle_unit(sample, labels, time, is_wanted)
    if declared_groups and not has_groups:
        return max(declared_groups, key=lambda column: len(np.unique(column.codes)))
    return unit


def _undecided(columns: list[Column]) -> list[Column]:
    return [c for c in columns if c.may_drop and c.kind in ("number", "category")]


def _leave_out_if_useless(column: Column, labels: Indices) -> None:
    """Leave out what the user does not want, what is empty, and a time of export."""
    if column.declared in UNUSED:
        column.reason = "as you asked"
    elif column.declared in (None, "category") and column.is_empty:
        column.kind, column.reason = "ignored", NO_VALUES
    elif column.may_drop and column.is_date and is_export_time(column, labels):
        column.kind = "ignored"
        column.reason = "an identifier: it follows rows that are sorted by class"
