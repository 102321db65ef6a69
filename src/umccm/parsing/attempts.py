"""One attempt to parse a column of text as numbers or as dates, and its result.

Nothing here keeps state or resolves an ambiguity. `parser` and `single_values` do.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Bits, Floats
from umccm.parsing import dates
from umccm.parsing.cells import Texts, texts_and_numbers
from umccm.parsing.names import shown
from umccm.parsing.spellings import ByConvention
from umccm.parsing.spellings.clocks import TIME_OF_DAY
from umccm.parsing.spellings.dates import DatesRead
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING
from umccm.parsing.spellings.numbers import read_durations, read_numbers

ValueKind = Literal["number", "date"]
# The advice in an error about a frame's text that is unparsable or ambiguous.
CONVERT = {
    "number": "convert the column with pandas.to_numeric",
    "date": "convert the column with pandas.to_datetime",
}


@dataclass(frozen=True)
class TextColumn:
    """A column that is to be parsed. Each array has an entry for each distinct text."""

    name: str
    row_names: Any  # What an error calls each row.
    texts: Texts
    non_missing: pa.Array  # The distinct texts, with nulls for missing-value markers.
    stored: Floats  # The number that a workbook or a frame holds in its place, or NaN.

    @classmethod
    def of(
        cls, name: str, cells: pa.ChunkedArray, row_names: Any, missing: Collection[str]
    ) -> "TextColumn":
        """Find a column's distinct texts. `missing` has the user's own markers."""
        texts, stored = texts_and_numbers(cells)
        non_missing = texts.without({*MISSING, *MAYBE_MISSING, *missing}).distinct
        if stored is None:
            stored = np.full(len(non_missing), np.nan)
        return cls(name, row_names, texts, non_missing, stored)

    @property
    def unstored(self) -> pa.Array:
        """The texts to parse as numbers; null where the cell already holds a number."""
        return pc.if_else(np.isnan(self.stored), self.non_missing, None)

    def as_numbers(self, by_convention: ByConvention, unit: str = "") -> "Attempt":
        """Make an attempt from the numbers that were parsed from `unstored`."""
        numbers = _filled_in(by_convention, self.stored)
        return self._attempt("number", numbers, unit=unit)

    def as_durations(self) -> "Attempt | None":
        """Read it as seconds, if it has texts such as 0 days 00:05:28."""
        seconds = read_durations(self.unstored)
        if seconds is None:
            return None
        return self.as_numbers({"point": seconds, "comma": seconds})

    def as_dates(self, parsed: DatesRead) -> "Attempt":
        """Make an attempt from the dates that were parsed from `non_missing`."""
        return self._attempt("date", parsed.by_convention, offsets=parsed.offsets)

    def with_number_dates(
        self, parsed: DatesRead, training_format: str | None
    ) -> DatesRead:
        """Add the dates that are written as numbers, such as 45322 or 20240131.

        `training_format` is the column's entry in a fitted model's
        `ReadSettings.spellings`.
        """
        if any(not np.isnat(each).any() for each in parsed.by_convention.values()):
            return parsed
        with_point = read_numbers(self.non_missing, only="point")["point"]
        with_comma = read_numbers(self.non_missing, only="comma")["comma"]
        numbers = np.where(np.isnan(with_point), with_comma, with_point)
        date_format = dates.numeric_format(training_format)
        moments, offsets = dates.from_numbers(numbers, date_format)
        offsets = np.where(np.isnat(moments), parsed.offsets, offsets)
        return DatesRead(_filled_in(parsed.by_convention, moments), offsets)

    def _attempt(
        self,
        kind: ValueKind,
        by_convention: ByConvention,
        unit: str = "",
        offsets: Floats | None = None,
    ) -> "Attempt":
        """Keep the conventions under which the fewest texts fail to parse."""
        is_present = np.asarray(self.non_missing.is_valid())
        unparsed = {
            convention: np.isnan(values) & is_present
            for convention, values in by_convention.items()
        }
        fewest_unparsed = min(unparsed.values(), key=np.sum)
        best_values = {
            convention: values
            for convention, values in by_convention.items()
            if unparsed[convention].sum() == fewest_unparsed.sum()
        }
        return Attempt(self, kind, best_values, fewest_unparsed, unit, offsets)

    def point_at(self, is_selected: Bits) -> str:
        """Describe, for a message, the first row that has one of the selected texts."""
        row = is_selected[self.texts.codes].argmax()
        text = self.non_missing[self.texts.codes[row]].as_py()
        return f"row {self.row_names[row]}, column {shown(self.name)}: {shown(text)}"


@dataclass(frozen=True)
class Attempt:
    """A column's distinct texts as numbers or dates, under the conventions that fit."""

    column: TextColumn
    kind: ValueKind
    by_convention: ByConvention  # One convention, or two that fit equally well.
    is_unparsed: Bits  # The texts that are not missing, and failed to parse.
    unit: str  # The numbers' unit of measurement, such as "kg"; or empty.
    offsets: Floats | None  # Of dates: the seconds by which each is ahead of UTC.

    @property
    def first_convention(self) -> str:
        """The convention to go by, if no text is ambiguous."""
        return next(iter(self.by_convention))

    @property
    def is_ambiguous(self) -> Bits:
        """A mask of the texts with two possible values, such as 1.234 or 01/02/2024."""
        if len(self.by_convention) == 1:
            return np.zeros(len(self.is_unparsed), bool)
        one, other = self.by_convention.values()
        return np.asarray((one != other) & ~np.isnan(one) & ~np.isnan(other))

    def what_is_ambiguous(self) -> str:
        """Say which text has two values, for a message."""
        return f"{self.column.point_at(self.is_ambiguous)} can be read in two ways"

    def what_is_unparsed(self) -> str:
        """Say which text failed to parse, for a message."""
        expected = "finite number" if self.kind == "number" else "date"
        if self.unit == TIME_OF_DAY:
            expected = TIME_OF_DAY
        return f"{self.column.point_at(self.is_unparsed)} is not a {expected}"


def _filled_in(by_convention: ByConvention, fallback: Any) -> ByConvention:
    """Replace NaN and NaT by `fallback`, under each convention."""
    return {
        convention: np.where(np.isnan(values), fallback, values)
        for convention, values in by_convention.items()
    }
