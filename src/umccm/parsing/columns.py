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
# The first rows mostly settle a question about a column, and spare a pass over all.
FIRST_ROWS = 64


@dataclass
class ParsedColumn:
    """A column's values as numbers, dates or texts, and what the user said of it."""

    name: str
    source: pd.Series  # As it was given.
    declared: Kind | None = None  # The kind that the user gave it.
    # It is declared a category by its type alone, which may only be there to save room.
    is_only_categorical: bool = False
    is_kept: bool = False  # The user wants it as a feature, whatever it looks like.
    is_returning: bool = False  # The user says that its categories will come back.
    has_heading: bool = True  # Or else a file's reader made its name up.
    numbers: Floats | None = None  # Dates are in seconds since 1970.
    is_date: bool = False
    date_spelling: str | None = None  # Of dates that came as numbers: "yyyymmdd", say.
    written: Texts | None = None  # If it came as text, and is no categorical.
    file_cells: pa.ChunkedArray | None = None  # If it comes straight from a file.

    @cached_property
    def texts(self) -> Texts:
        """Its values as categories, whatever their type."""
        if self.written is None:
            return Texts.of_series(self.source).joined()
        return self._merged[0]

    @property
    def merged_spellings(self) -> Merged:
        """Those that gave way to another in `texts`."""
        return {} if self.written is None else self._merged[1]

    @cached_property
    def _merged(self) -> tuple[Texts, Merged]:
        """This waits until it is needed: for free text it would be slow, and idle."""
        assert self.written is not None
        # Among codes of digits, 007 is not 7.
        is_digits = pc.match_substring_regex(self.written.distinct, r"^[\d.]*$")
        are_codes = self.declared != "group" and pc.all(is_digits).as_py()
        return as_categories(self.written, missing=(), exact=are_codes)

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
        """What later rows need to know, if its dates came as numbers."""
        if self.date_spelling is None:
            return ReadSettings()
        # A count since 1970 is in UTC, whereas 20240131 is a day of the local calendar.
        zones = {} if self.date_spelling == "yyyymmdd" else {self.name: "UTC"}
        return ReadSettings(spellings={self.name: self.date_spelling}, zones=zones)

    def variants(self) -> list[str]:
        """Return the texts that were written otherwise than their category is."""
        if self.file_cells is not None:
            written = Texts.as_written(self.file_cells)
        elif self.written is not None:
            written = Texts.of_series(self.source)
        else:
            return []
        return variants_of(written, self.texts.distinct)

    def as_dates(self, spelling: str | None) -> Self:
        """Return the column with numbers such as 1706659200 or 20240131 as dates.

        Without a `spelling`, each number's size says how it stands for a date.
        """
        assert self.numbers is not None
        moments, _ = dates.from_numbers(self.numbers, spelling)
        seconds = dates.seconds_of(moments)
        unread = self.numbers[np.isnan(seconds) & ~np.isnan(self.numbers)]
        if len(unread):
            raise ValueError(
                f"column {self.name!r} is a date in column_kinds, but {unread[0]:g} is "
                "not one; convert the column with pandas.to_datetime"
            )
        return replace(self, numbers=seconds, is_date=True, date_spelling=spelling)


def is_whole(numbers: Floats) -> bool:
    """Whether all the numbers that are there are whole and finite."""
    return _is_whole(numbers[:FIRST_ROWS]) and _is_whole(numbers)


def _is_whole(numbers: Floats) -> bool:
    is_round = np.array_equal(numbers, np.rint(numbers), equal_nan=True)
    return is_round and not np.isinf(numbers).any()
