"""The schema: what each column of a user's table is, learnt once and saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from umccm.core.arrays import Floats, Indices, Table
from umccm.core.parts import Part, require
from umccm.parsing import dates, frames, spellings
from umccm.parsing.categories import Categories, learn_categories, variants_of
from umccm.parsing.cells import Texts, cells_of, floats_of, holds_numbers
from umccm.parsing.columns import (
    ATTRS,
    MEASURED,
    UNUSED,
    Column,
    Kind,
    declared_kinds,
    read_columns,
)
from umccm.parsing.frame_values import ScoringParser
from umccm.parsing.names import shown
from umccm.parsing.settings import ReadSettings
from umccm.parsing.values import ColumnBlock, Values
from umccm.roles.kinds import NO_VALUES, decide, groups_note, groups_of, left_out_note

_PLAIN_CODES = {str, int, float, np.int64, np.float64}
_PLAIN_NUMBERS = _PLAIN_CODES - {str} | {bool, np.float32, np.int32, np.bool_}
_ODD = -2  # The code of a cell that takes more than a look-up.
_MISSING_TO_PANDAS = ("NA", "None")  # Of the texts that are categories in a file.


@dataclass(frozen=True)
class Schema(Part):
    """Each column's kind, its known categories, and how its values are spelt."""

    tag = "schema"
    kinds: list[Kind]
    names: list[str] = field(default_factory=list)  # none, for an array
    known: list[Categories] = field(default_factory=list)  # of the category columns
    reasons: list[str] = field(default_factory=list)  # for a frame; mostly ""
    settings: ReadSettings = field(default_factory=ReadSettings)
    time_is_date: bool = True  # or else a plain number, with no calendar
    from_file: bool = False  # whether the table came from `read_table`
    grouped_by: int = -1  # the position of the column that gave the groups

    @cached_property
    def measured(self) -> Indices:
        """The positions of the number, date and time columns."""
        return np.flatnonzero([kind in MEASURED for kind in self.kinds])

    @cached_property
    def categorical(self) -> Indices:
        """The positions of the category columns."""
        return np.flatnonzero([kind == "category" for kind in self.kinds])

    @cached_property
    def used(self) -> Indices:
        """The positions of the columns in use, in the order of `Values`."""
        return np.concatenate([self.measured, self.categorical])

    @property
    def time_place(self) -> int:
        """Where among the measured columns the time is. There must be one."""
        return int(self.measured.searchsorted(self.kinds.index("time")))

    @cached_property
    def is_date(self) -> list[bool]:
        """Whether each column's numbers are seconds since 1970."""
        dated = ("date", "time") if self.time_is_date else ("date",)
        return [kind in dated for kind in self.kinds]

    @cached_property
    def categories(self) -> list[Sequence[str]]:
        """Each column's categories; other kinds have none."""
        known = iter(self.known)
        return [next(known) if kind == "category" else () for kind in self.kinds]

    @cached_property
    def titles(self) -> list[str]:
        """What messages and `settings` call each column: its name, or its position."""
        return self.names or list(map(str, range(len(self.kinds))))

    @cached_property
    def optional(self) -> set[str]:
        """The titles of the columns that scoring does without."""
        return {t for t, k in zip(self.titles, self.kinds, strict=True) if k in UNUSED}

    @cached_property
    def _is_plain(self) -> bool:
        """Whether a table of numbers can be taken as it stands."""
        all_numbers = len(self.measured) == len(self.kinds) and not any(self.is_date)
        return all_numbers and not self.settings.missing

    @cached_property
    def _lookups(self) -> list[tuple[int, dict[Any, int]]]:
        """Each category column's position, and its codes by cell; None is missing."""
        lookups = []
        for j, known in zip(self.categorical.tolist(), self.known, strict=True):
            missing = {} if self._lost_words(known) else {None: known.missing_code}
            lookups.append((j, known.quick | missing))
        return lookups

    def _lost_words(self, known: Categories) -> dict[str, int]:
        """The codes of a file's categories that `pandas.read_csv` takes for missing."""
        if not self.from_file:
            return {}
        return {w: known.quick[w] for w in _MISSING_TO_PANDAS if w in known.quick}

    def aligned(self, X: Table, owner: str = "the model") -> Table:
        """Return what is to be scored as a table with training's columns, in order."""
        if self.names:
            table = frames.by_name(X, self.names, self.optional)
        else:
            table = frames.as_table(X)
        if table.shape[1] != len(self.kinds):
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.kinds)} features as input."
            )
        return table

    def values(self, numbers: Any, codes: Indices) -> Values:
        """Wrap the `measured` columns' numbers and the `categorical` ones' codes."""
        of_numbers = ColumnBlock(self.measured, numbers)
        of_codes = ColumnBlock(self.categorical, codes)
        return Values((of_numbers, of_codes))

    def read(self, table: Table) -> Values:
        """Read the columns of a table from `aligned`, or some of its rows."""
        if sparse.issparse(table):
            table = table.toarray()
        n_rows, is_array = table.shape[0], isinstance(table, np.ndarray)
        if self._is_plain and is_array and table.dtype != object:
            return self.values(table, np.empty((n_rows, 0), np.intp))
        if n_rows <= frames.FEW_ROWS:
            return self._read_cells(table)
        frame = pd.DataFrame(table, copy=False)  # It has no attrs to copy along.
        if self._is_plain and (numbers := _own_numbers(frame)) is not None:
            return self.values(numbers, np.empty((n_rows, 0), np.intp))
        values = self.values(
            np.empty((n_rows, len(self.measured)), order="F"),
            np.empty((n_rows, len(self.known)), np.intp, order="F"),
        )
        columns = [column for _, column in frame.items()]
        for k, j in enumerate(self.measured.tolist()):
            values.numbers[:, k] = self._numbers(j, columns[j])
        for k, j in enumerate(self.categorical.tolist()):
            values.codes[:, k] = self._codes(k, columns[j])
        return values

    def _read_cells(self, table: Table) -> Values:
        """`read` for a few rows: cell by cell, and a column at a time for odd cells."""
        rows, is_date = frames.cells_by_row(table), self.is_date
        measured, categorical = self.measured.tolist(), self.categorical.tolist()
        quick_numbers = [[_quick(row[j], is_date[j]) for j in measured] for row in rows]
        quick_codes = [
            [_quick_code(row[j], lookup) for j, lookup in self._lookups] for row in rows
        ]
        numbers, codes = np.array(quick_numbers, float), np.array(quick_codes, np.intp)
        if self.settings.missing:
            numbers = spellings.without_marks(numbers, self.settings.missing)
        for k in {k for row in quick_numbers for k, x in enumerate(row) if x is None}:
            numbers[:, k] = self._numbers(measured[k], _column(table, measured[k]))
        for k in {k for row in quick_codes for k, x in enumerate(row) if x == _ODD}:
            codes[:, k] = self._codes(k, _column(table, categorical[k]))
        return self.values(numbers, codes)

    def _numbers(self, j: int, column: pd.Series) -> Floats:
        name, is_date, settings = self.titles[j], self.is_date[j], self.settings
        if column.dtype.kind in "biuf":
            numbers = spellings.without_marks(floats_of(column), settings.missing)
            if not is_date:
                return numbers
            spelling = dates.number_spelling(settings.spellings.get(name))
            found, offsets = dates.from_numbers(numbers, spelling)
            if (np.isnat(found) == np.isnan(numbers)).all():  # Else the parser objects.
                zone = settings.zones.get(name, "")
                return dates.seconds_of(dates.on_clock(name, found, offsets, zone))
        parser = ScoringParser(settings.missing, trained=settings)
        kinds = {name: "date" if is_date else "number"}
        values = parser.read({name: cells_of(column)}, column.index, kinds)[name]
        return np.asarray(dates.seconds_of(values) if is_date else values)

    def _codes(self, k: int, column: pd.Series) -> Indices:
        known, texts = self.known[k], Texts.of_series(column)
        codes = known.find(texts.distinct, self.settings.missing)[0]
        name = self.titles[self.categorical[k]]
        if holds_numbers(column):
            codes = known.of_numbers(name, texts.distinct, codes)
        lost = self._lost_words(known)
        if lost and column.dtype != "category" and column.hasnans:
            if len(lost) > 1 or known.missing_code >= 0:
                raise ValueError(
                    f"column {shown(name)} has missing values, which pandas may have "
                    f"made of the category {min(lost)!r}; read the file with "
                    'read_for_model, or write a missing value as ""'
                )
            return np.where(column.isna(), min(lost.values()), codes[texts.codes])
        return codes.take(texts.codes)

    def check(self) -> None:
        ReadSettings.check(self.settings)
        kinds, width = self.kinds, len(self.kinds)
        require(set(kinds) <= set(get_args(Kind)) and kinds.count("time") < 2, "kinds")
        for texts in (self.names, self.reasons):
            require([type(text) for text in texts] in ([], [str] * width), "columns")
            require(isinstance(texts, list), "columns")
        require(len(set(self.names)) == len(self.names), "column names")
        require({type(self.time_is_date), type(self.from_file)} == {bool}, "schema")
        require(self.grouped_by in range(-1, width), "groups")
        require(len(self.known) == len(self.categorical), "categories")
        for known in self.known:
            Categories.check(known)


def _quick(cell: Any, is_date: bool) -> float | None:
    """Return the number in a plain cell, or None if it takes more to read."""
    if not is_date and cell is None:
        return np.nan
    if not is_date:
        return cell if type(cell) in _PLAIN_NUMBERS else None
    if type(cell) is pd.Timestamp and cell.tzinfo is None:
        return float(cell.asm8.astype(spellings.DATE_TYPE).astype(np.int64) / 1e6)
    return None


def _quick_code(cell: Any, lookup: dict[Any, int]) -> int:
    if cell is not None and type(cell) not in _PLAIN_CODES:
        return _ODD
    return lookup.get(cell if cell == cell else None, _ODD)


def _column(table: Table, j: int) -> pd.Series:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, j]
    return pd.Series(table[:, j], name=j, dtype=table.dtype)


def _own_numbers(frame: pd.DataFrame) -> Any:
    """Return a frame of numbers as an array: its own, if it is of one type."""
    types = set(frame.dtypes)
    if not all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types):
        return None
    return frame.to_numpy(None if len(types) == 1 else float)


class Learnt(NamedTuple):
    """What `learn_schema` makes of a training table."""

    schema: Schema
    values: Any  # its `Values`; None for a sparse matrix
    groups: Indices | None  # a number for each row, if some rows belong together
    notes: list[str]  # for the estimator to warn of


def learn_schema(
    table: Table,
    labels: Indices | None = None,
    column_kinds: Any = None,
    has_groups: bool = False,
) -> Learnt:
    """Learn the schema of a table from `frames.as_table`.

    `labels` are class numbers. With `has_groups` the user gave groups, and none are
    found.
    """
    frames.check_column_names(table)
    names, (n_rows, width) = frames.names_of(table), table.shape
    declared = declared_kinds(column_kinds, names, width)
    if not isinstance(table, pd.DataFrame):
        if set(declared.values()) <= {"number"}:
            schema = Schema(["number"] * width)
            values = None if sparse.issparse(table) else schema.read(table)
            return Learnt(schema, values, None, [])
        if sparse.issparse(table):
            raise ValueError(
                "every column of a sparse matrix is a number; drop column_kinds, or "
                "give X as a data frame"
            )
        declared = {j: declared.get(j, "number") for j in range(width)}
        table = pd.DataFrame(table, copy=False)
    notes: list[str] = []
    titles = names or list(map(str, range(width)))
    columns, settings = read_columns(table, titles, declared, notes)
    grouping = _decide_some_features(columns, labels)
    grouping = None if has_groups else grouping
    notes += _notes(columns, grouping, ATTRS in table.attrs)
    learnt = [learn_categories(c.texts) for c in columns if c.kind == "category"]
    categories = [known for known, _ in learnt]
    schema = Schema(
        [column.kind for column in columns],
        names,
        categories,
        [column.reason for column in columns],
        _with_known_variants(settings, columns, categories),
        all(column.is_date for column in columns if column.kind == "time"),
        ATTRS in table.attrs,
        titles.index(grouping.name) if grouping else -1,
    )
    numbers = _own_numbers(table) if schema._is_plain else None
    if numbers is None:
        measured = [columns[j].numbers for j in schema.measured]
        numbers = np.array(measured, float).reshape(-1, n_rows).T
    codes = np.array([codes for _, codes in learnt], np.intp).reshape(-1, n_rows).T
    groups = groups_of(grouping.codes) if grouping else None
    return Learnt(schema, schema.values(numbers, codes), groups, notes)


def _with_known_variants(
    settings: ReadSettings, columns: list[Column], categories: list[Categories]
) -> ReadSettings:
    """Keep the other spellings of known categories: a frame's own, or its file's."""
    variants = {}
    of_categories = [column for column in columns if column.kind == "category"]
    for column, known in zip(of_categories, categories, strict=True):
        texts = settings.variants.get(column.name)
        if column.words is not None:
            texts = variants_of(Texts.of_series(column.source), column.words.distinct)
        if texts:
            variants[column.name] = list(known.codes_of(texts, settings.missing))
    return replace(settings, variants=variants)


def _decide_some_features(
    columns: list[Column], labels: Indices | None
) -> Column | None:
    """Decide the kinds; if that leaves nothing to learn from, drop nothing."""
    as_read = [column.kind for column in columns]
    grouping = decide(columns, labels)
    if any(column.kind not in UNUSED for column in columns):
        return grouping
    if set(as_read) <= set(UNUSED):
        raise ValueError("column_kinds leaves no column to learn from")
    for column, kind in zip(columns, as_read, strict=True):
        if kind not in UNUSED:
            # What an empty one holds later is merely unseen.
            column.kind = "category" if column.reason == NO_VALUES else kind
            column.reason = ""
    return grouping


def _notes(
    columns: list[Column], grouping: Column | None, from_file: bool
) -> list[str]:
    found = [column for column in columns if not column.is_declared]
    left_out = [c for c in found if c.reason and c.kind in (*UNUSED, "time")]
    notes = [left_out_note(column, from_file) for column in left_out]
    if grouping and not (grouping.is_declared and grouping.kind == "group"):
        notes.append(groups_note(grouping, from_file))
    return notes
