"""The schema: what each column of a user's table is, learnt once and saved."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from umccm.core.arrays import Indices, Table
from umccm.core.parts import Part, require
from umccm.parsing import few_rows, frames
from umccm.parsing.categories import Categories
from umccm.parsing.cells import has_number_type
from umccm.parsing.columns import MEASURED, UNUSED, Kind
from umccm.parsing.free_text import free_texts
from umccm.parsing.scoring import CategoryReader, NumberReader
from umccm.parsing.settings import ReadSettings
from umccm.parsing.values import ColumnBlock, Values


@dataclass(frozen=True)
class Schema(Part):
    """Each column's kind, its known categories, and how its values are spelt."""

    tag = "schema"
    kinds: list[Kind]
    names: list[str] = field(default_factory=list)  # none, for an array
    known: list[Categories] = field(default_factory=list)  # of the category columns
    reasons: list[str] = field(default_factory=list)  # why it has its kind, or ""
    settings: ReadSettings = field(default_factory=ReadSettings)
    time_is_date: bool = True  # or else a plain number, with no calendar
    from_file: bool = False  # whether the table came from `read_table`
    grouped_by: int = -1  # the position of the column that gave the groups
    returning: list[int] = field(default_factory=list)  # columns declared "returning"

    @cached_property
    def measured(self) -> Indices:
        """The positions of the number, date and time columns."""
        return np.flatnonzero([kind in MEASURED for kind in self.kinds])

    @cached_property
    def categorical(self) -> Indices:
        """The positions of the category columns."""
        return np.flatnonzero([kind == "category" for kind in self.kinds])

    @cached_property
    def worded(self) -> Indices:
        """The positions of the columns of free text."""
        return np.flatnonzero([kind == "words" for kind in self.kinds])

    @cached_property
    def used(self) -> Indices:
        """The positions of the columns in use, in the order of `Values`."""
        return np.concatenate([self.measured, self.categorical, self.worded])

    @property
    def has_time(self) -> bool:
        """Whether some column is the rows' time."""
        return "time" in self.kinds

    @property
    def time_column(self) -> int:
        """The position of the rows' time, in a schema that `has_time`."""
        return self.kinds.index("time")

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
        """The titles of the columns that scoring does not need."""
        columns = zip(self.titles, self.kinds, strict=True)
        return {title for title, kind in columns if kind in UNUSED}

    @cached_property
    def _has_only_plain_numbers(self) -> bool:
        """Whether every column is a number, and no number marks a missing value."""
        all_numbers = len(self.measured) == len(self.kinds) and not any(self.is_date)
        return all_numbers and not self.settings.missing

    @cached_property
    def _number_readers(self) -> list[NumberReader]:
        return [
            NumberReader(j, self.titles[j], self.is_date[j], self.settings)
            for j in self.measured.tolist()
        ]

    @cached_property
    def category_readers(self) -> list[CategoryReader]:
        """A reader for each category column."""
        readers = []
        for j, known in zip(self.categorical.tolist(), self.known, strict=True):
            # The only category columns that have a reason are IDs.
            has_reason = bool(self.reasons and self.reasons[j])
            reader = CategoryReader(
                position=j,
                name=self.titles[j],
                known=known,
                missing=self.settings.missing,
                from_file=self.from_file,
                is_identifier=has_reason or j == self.grouped_by,
            )
            readers.append(reader)
        return readers

    @property
    def unit_may_return(self) -> bool:
        """Whether groups come from a column whose values may be new or come back."""
        return self.grouped_by >= 0 and self.kinds[self.grouped_by] != "group"

    def without_unused(self) -> "Schema":
        """Return the schema of a table that has just the columns in use, in order."""
        kept = sorted(self.used.tolist())
        return replace(
            self,
            kinds=[self.kinds[j] for j in kept],
            names=[self.titles[j] for j in kept],
            reasons=[self.reasons[j] for j in kept] if self.reasons else [],
            grouped_by=kept.index(self.grouped_by) if self.grouped_by in kept else -1,
            returning=[kept.index(j) for j in self.returning],
        )

    def aligned(self, X: Table, estimator_name: str = "the model") -> Table:
        """Return what is to be scored as a table with training's columns, in order.

        `estimator_name` is for the error, which has the words that scikit-learn's
        checks expect.
        """
        if self.names:
            table = frames.by_name(X, self.names, self.optional)
        else:
            table = frames.as_table(X)
        if table.shape[1] != len(self.kinds):
            raise ValueError(
                f"X has {table.shape[1]} features, but {estimator_name} is expecting "
                f"{len(self.kinds)} features as input."
            )
        return table

    def values(self, numbers: Any, codes: Indices, texts: Any = None) -> Values:
        """Wrap the cells of the `measured`, `categorical` and `worded` columns."""
        number_block = ColumnBlock(self.measured, numbers)
        code_block = ColumnBlock(self.categorical, codes)
        if not len(self.worded):
            return Values((number_block, code_block))
        return Values((number_block, code_block, ColumnBlock(self.worded, texts)))

    def texts_in(self, columns: Sequence[Iterable[Any]]) -> Any:
        """Read the `worded` ones among a table's columns, as (rows, columns)."""
        missing = self.settings.missing
        texts = [free_texts(columns[j], missing) for j in self.worded.tolist()]
        return np.array(texts, object).T

    def read(self, table: Table) -> Values:
        """Read the columns of a table from `aligned`, or some of its rows."""
        if sparse.issparse(table):
            table = table.toarray()
        # An array of plain numbers is taken as it stands, which is quicker still.
        needs_no_reading = self._has_only_plain_numbers and _is_numeric_array(table)
        if len(table) <= frames.FEW_ROWS and not needs_no_reading:
            return self._read_by_cell(table)
        return self._read_by_column(table)

    def _read_by_column(self, table: Table) -> Values:
        """The general path, for any table."""
        codes = np.empty((len(table), len(self.categorical)), np.intp, order="F")
        numbers = self.as_plain_numbers(table)
        if numbers is not None:  # There is no category then, so `codes` is empty.
            return self.values(numbers, codes)
        columns = frames.columns_of(table)
        numbers = np.empty((len(table), len(self.measured)), order="F")
        for k, number_reader in enumerate(self._number_readers):
            numbers[:, k] = number_reader.read(columns[number_reader.position])
        for k, category_reader in enumerate(self.category_readers):
            codes[:, k] = category_reader.read(columns[category_reader.position])
        return self.values(numbers, codes, self.texts_in(columns))

    def _read_by_cell(self, table: Table) -> Values:
        """The fast path for one row or a few, which gives the same values."""
        cells, missing = few_rows.cells_of(table), self.settings.missing
        numbers = few_rows.numbers_in(table, cells, self._number_readers, missing)
        codes = few_rows.codes_in(table, cells, self.category_readers)
        if not len(self.worded):
            return self.values(numbers, codes)
        by_column = list(zip(*cells, strict=True))
        return self.values(numbers, codes, self.texts_in(by_column))

    def as_plain_numbers(self, table: Table) -> Any:
        """Return a table as an array if it needs no reading, or else None.

        If its columns are all of one type, they are not copied.
        """
        if not self._has_only_plain_numbers:
            return None
        if not isinstance(table, pd.DataFrame):
            return table if has_number_type(table) else None
        types = set(table.dtypes)
        if not all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types):
            return None
        return table.to_numpy(None if len(types) == 1 else float)

    def check(self) -> None:
        ReadSettings.check(self.settings)
        kinds, width = self.kinds, len(self.kinds)
        require(set(kinds) <= set(get_args(Kind)), "kinds")
        require(kinds.count("time") <= 1, "kinds")
        for texts in (self.names, self.reasons):  # One for each column, or none at all.
            require(isinstance(texts, list) and len(texts) in (0, width), "columns")
            require(all(type(text) is str for text in texts), "columns")
        require(len(set(self.names)) == len(self.names), "column names")
        require({type(self.time_is_date), type(self.from_file)} == {bool}, "schema")
        require(self.grouped_by in range(-1, width), "groups")
        require(set(self.returning) <= set(self.categorical.tolist()), "categories")
        require(len(self.known) == len(self.categorical), "categories")
        for known in self.known:
            Categories.check(known)


def _is_numeric_array(table: Table) -> bool:
    return isinstance(table, np.ndarray) and has_number_type(table)
