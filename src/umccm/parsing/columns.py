"""A column of a training table, once it is parsed and before it has a role."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Floats, Indices
from umccm.parsing import dates
from umccm.parsing.cells import Texts, may_have_lost_digits
from umccm.parsing.merging import Merged, as_categories, variants_of
from umccm.parsing.settings import ReadSettings

Kind = Literal["number", "date", "time", "category", "words", "group", "ignored"]
DeclaredKind = Kind | Literal["returning"]  # a category whose values will come back
DECLARED_KINDS = (*get_args(Kind), "returning")
MEASURED = ("number", "date", "time")  # The kinds whose values are numbers.
UNUSED = ("group", "ignored")  # The kinds that are not learnt from.
# Checks try this many rows first, which usually saves a pass over the whole column.
FIRST_ROWS = 64


@dataclass
class ParsedColumn:
    """A column's values as numbers, dates or texts, and what the user said of it."""

    name: str
    source: pd.Series  # As it was given.
    declared: Kind | None = None  # The kind that the user gave it.
    # It is declared a category only by its pandas dtype, which may just be there to
    # save memory.
    is_only_categorical: bool = False
    is_kept: bool = False  # The user wants it as a feature, whatever it looks like.
    is_returning: bool = False  # The user says that its categories will come back.
    has_heading: bool = True  # False if the file's reader generated its name.
    numbers: Floats | None = None  # Dates are in seconds since 1970.
    is_date: bool = False
    date_format: str | None = None  # For dates that came as numbers; see `as_dates`.
    written: Texts | None = None  # Its raw texts, unless it is numeric or categorical.
    file_cells: pa.ChunkedArray | None = None  # If it comes straight from a file.

    @cached_property
    def texts(self) -> Texts:
        """Its values as categories, whatever their type."""
        if self.written is None:
            return Texts.of_series(self.source).joined()
        return self._merged[0]

    @property
    def merged_spellings(self) -> Merged:
        """For each spelling that `texts` has replaced, its replacement."""
        return {} if self.written is None else self._merged[1]

    @cached_property
    def _merged(self) -> tuple[Texts, Merged]:
        """Merge spelling variants lazily: for free text it is slow, and not needed."""
        assert self.written is not None
        # In a column of numeric IDs, 007 and 7 are different values.
        is_digits = pc.match_substring_regex(self.written.distinct, r"^[\d.]*$")
        are_ids = self.declared != "group" and pc.all(is_digits).as_py()
        return as_categories(self.written, missing=(), exact=are_ids)

    @cached_property
    def codes(self) -> Indices:
        """For each row, a number that equal values share; -1 for a missing value."""
        if self.numbers is None:
            distinct, codes = self.texts
            code_of_missing = distinct.index("").as_py()
            return np.where(codes == code_of_missing, -1, codes).astype(np.intp)
        exact = self.source if may_have_lost_digits(self.numbers) else self.numbers
        return np.where(np.isnan(self.numbers), -1, pd.factorize(exact)[0])

    @property
    def is_empty(self) -> bool:
        """Whether it has no value at all."""
        if self.numbers is None:
            return bool((self.codes < 0).all())
        first = self.numbers[:FIRST_ROWS]
        return bool(np.isnan(first).all() and np.isnan(self.numbers).all())

    @property
    def settings(self) -> ReadSettings:
        """The settings for reading new rows, if its dates came as numbers."""
        if self.date_format is None:
            return ReadSettings()
        # A count since 1970 is in UTC, whereas 20240131 is a day of the local calendar.
        zones = {} if self.date_format == "yyyymmdd" else {self.name: "UTC"}
        return ReadSettings(spellings={self.name: self.date_format}, zones=zones)

    def variants(self) -> list[str]:
        """Return the raw texts that differ from their category's spelling."""
        if self.file_cells is not None:
            written = Texts.as_written(self.file_cells)
        elif self.written is not None:
            written = Texts.of_series(self.source)
        else:
            return []
        return variants_of(written, self.texts.distinct)

    def as_dates(self, date_format: str | None) -> Self:
        """Return the column with numbers such as 1706659200 or 20240131 as dates.

        `date_format` is "yyyymmdd", or a unit of Unix time: "seconds", "milliseconds",
        "microseconds" or "nanoseconds". With None, each number's magnitude decides.
        """
        assert self.numbers is not None
        moments, _ = dates.from_numbers(self.numbers, date_format)
        seconds = dates.seconds_of(moments)
        invalid = self.numbers[np.isnan(seconds) & ~np.isnan(self.numbers)]
        # Only a declared date can fail, as a guessed format fits every number.
        if len(invalid):
            raise ValueError(
                f"column {self.name!r} is a date in column_kinds, but {invalid[0]:g} "
                "is not one; convert the column with pandas.to_datetime"
            )
        return replace(self, numbers=seconds, is_date=True, date_format=date_format)


def is_whole(numbers: Floats) -> bool:
    """Whether all the numbers but NaN are whole and finite."""
    return _is_whole(numbers[:FIRST_ROWS]) and _is_whole(numbers)


def _is_whole(numbers: Floats) -> bool:
    is_round = np.array_equal(numbers, np.rint(numbers), equal_nan=True)
    return is_round and not np.isinf(numbers).any()
