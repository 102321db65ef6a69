"""The entry point of this package: from a parsed table and labels to a schema."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from umccm.core.arrays import Indices, Table
from umccm.parsing.categories import Categories, learn_categories
from umccm.parsing.columns import UNUSED
from umccm.parsing.dates import this_year
from umccm.parsing.schema import Schema
from umccm.parsing.settings import ReadSettings
from umccm.parsing.table import ParsedTable, parse_table
from umccm.parsing.values import Values
from umccm.roles.columns import Column
from umccm.roles.free_text import shared_texts
from umccm.roles.kinds import NO_VALUES, decide
from umccm.roles.monotone import with_constrained
from umccm.roles.names import may_name_codes
from umccm.roles.notes import guesses_notes
from umccm.roles.number_dates import with_found_dates
from umccm.roles.splits import groups_of


class Assignment(NamedTuple):
    """What `assign_roles` makes of a training table."""

    schema: Schema
    values: Values
    groups: Indices | None  # a number for each row, if a column gives groups
    # Further group numbers for each row: one array for each ID or free-text column
    # whose values a few rows share.
    links: list[Indices]
    guessed: list[int]  # the columns whose kind was inferred, not declared
    notes: list[str]  # for the estimator to warn of
    dropped: dict[str, str]  # with `drop_ignored`: why each such column is gone


class LearntFrame(pd.DataFrame):
    """A frame whose roles are assigned already, so that `fit` does not do it again.

    Any slice or copy of it is a plain frame, which `learnt` would not describe.
    """

    _metadata: ClassVar = ["learnt"]  # So pandas allows the attribute.
    learnt: Assignment


def learn_schema(
    table: Table,
    labels: Indices | None = None,
    column_kinds: Any = None,
    has_groups: bool = False,
    constrained: Collection[int] = (),
) -> Assignment:
    """Parse a table from `frames.as_table`, and assign its roles."""
    if isinstance(table, LearntFrame):
        return table.learnt
    parsed = parse_table(table, column_kinds, may_name_codes)
    return assign_roles(with_constrained(parsed, constrained), labels, has_groups)


def assign_roles(
    table: ParsedTable,
    labels: Indices | None,
    has_groups: bool = False,
    drop_ignored: bool = False,
) -> Assignment:
    """Decide what each column is for. It runs once in a fit.

    `labels` are class numbers. With `has_groups` the user gave groups, and none are
    found. With `drop_ignored`, as for a file, the schema has no ignored column.
    """
    if not table.columns:
        return _of_numbers(table.source)
    if labels is None:
        labels = np.zeros(table.source.shape[0], np.intp)
    columns = [Column.of(column) for column in table.columns]
    columns = [
        column
        if column.name in table.settings.durations
        else with_found_dates(column, labels)
        for column in columns
    ]
    kinds_as_read = [column.kind for column in columns]
    grouping = decide(columns, labels, has_groups)
    dropped = {}
    if drop_ignored:
        dropped = _reasons_for_ignored(columns)
        columns = [column for column in columns if column.kind != "ignored"]
    elif all(column.kind in UNUSED for column in columns):
        _use_anyway(columns, kinds_as_read)

    known, codes = _categories(columns)
    titles = [column.name for column in columns]
    schema = Schema(
        kinds=[column.kind for column in columns],
        names=titles if table.names else [],
        known=known,
        reasons=[column.reason for column in columns],
        settings=_settings(table, columns, known),
        time_is_date=all(column.is_date for column in columns if column.kind == "time"),
        from_file=table.from_file,
        grouped_by=titles.index(grouping.name) if grouping else -1,
        returning=[j for j, column in enumerate(columns) if column.is_returning],
    )
    values = _values(table, schema, columns, codes)
    groups = groups_of(grouping.codes) if grouping else None
    links = [
        groups_of(column.codes)
        for column in columns
        if column.kind == "group" and column is not grouping and not column.is_declared
    ]
    links += [groups_of(shared_texts(values[j])) for j in schema.worded]
    guessed = [j for j, column in enumerate(columns) if column.may_drop and table.names]
    notes = table.notes + guesses_notes(columns, schema)
    return Assignment(schema, values, groups, links, guessed, notes, dropped)


def _of_numbers(matrix: Table) -> Assignment:
    """Every column of a numeric array, or of a sparse matrix, is a number."""
    schema = Schema(["number"] * matrix.shape[1])
    values = (
        Values.of_sparse(matrix) if sparse.issparse(matrix) else schema.read(matrix)
    )
    return Assignment(
        schema, values, groups=None, links=[], guessed=[], notes=[], dropped={}
    )


def _reasons_for_ignored(columns: list[Column]) -> dict[str, str]:
    """Return why each column is ignored; skip those with no heading and no values."""
    reasons = {}
    for column in columns:
        if column.kind == "ignored" and column.has_heading:
            reasons[column.name] = column.reason
        elif column.kind == "ignored" and column.reason != NO_VALUES:
            reasons[column.name] = "an identifier: it has no heading"
    return reasons


def _use_anyway(columns: list[Column], kinds_as_read: list[Any]) -> None:
    """Restore the columns that were inferred to be useless, if no other is left."""
    if set(kinds_as_read) <= set(UNUSED):
        raise ValueError("column_kinds leaves no column to learn from")
    for column, kind in zip(columns, kinds_as_read, strict=True):
        if kind not in UNUSED:
            # Whatever an empty column holds later is then merely an unseen category.
            column.kind = "category" if column.reason == NO_VALUES else kind
            column.reason = ""


def _categories(columns: list[Column]) -> tuple[list[Categories], list[Indices]]:
    """Return the known categories of each category column, and its rows' codes."""
    learnt = [learn_categories(c.texts) for c in columns if c.kind == "category"]
    return [known for known, _ in learnt], [codes for _, codes in learnt]


def _settings(
    table: ParsedTable, columns: list[Column], known: list[Categories]
) -> ReadSettings:
    """Add how numbers stood for dates, and the other spellings of known categories."""
    settings = table.settings
    for column in columns:
        if column.date_format:
            settings |= column.settings
    variants = {}
    category_columns = [column for column in columns if column.kind == "category"]
    for column, categories in zip(category_columns, known, strict=True):
        if texts := column.variants():
            variants[column.name] = list(categories.codes_of(texts, settings.missing))
    return replace(settings, variants=variants, fitted_in=this_year())


def _values(
    table: ParsedTable, schema: Schema, columns: list[Column], codes: list[Indices]
) -> Values:
    n_rows, width = table.source.shape
    numbers = schema.as_plain_numbers(table.source) if len(columns) == width else None
    if numbers is None:
        measured = [columns[j].numbers for j in schema.measured]
        numbers = np.array(measured, float).reshape(-1, n_rows).T
    texts = schema.texts_in([column.source for column in columns])
    return schema.values(numbers, np.array(codes, np.intp).reshape(-1, n_rows).T, texts)
