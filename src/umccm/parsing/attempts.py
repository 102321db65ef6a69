"""One attempt to read a column of text as numbers or as dates, and how well it went.

Nothing here remembers anything, or decides what to do about a doubt.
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
from umccm.parsing.spellings import Readings
from umccm.parsing.spellings.clocks import TIME_OF_DAY
from umccm.parsing.spellings.dates import DatesRead
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING
from umccm.parsing.spellings.numbers import read_durations, read_numbers

ValueKind = Literal["number", "date"]
# The way out of a doubt about a frame's text.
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
    filled: pa.Array  # The texts, with nulls for the marks of a missing value.
    stored: Floats  # The number that a workbook or a frame holds in its place, or NaN.

    @classmethod
    def of(
        cls, name: str, cells: pa.ChunkedArray, row_names: Any, missing: Collection[str]
    ) -> "TextColumn":
        """Find a column's distinct texts. `missing` has the user's own marks."""
        texts, stored = texts_and_numbers(cells)
        filled = texts.without({*MISSING, *MAYBE_MISSING, *missing}).distinct
        if stored is None:
            stored = np.full(len(filled), np.nan)
        return cls(name, row_names, texts, filled, stored)

    @property
    def unstored(self) -> pa.Array:
        """The texts to read as numbers: what is stored as one is never parsed again."""
        return pc.if_else(np.isnan(self.stored), self.filled, None)

    def as_numbers(self, readings: Readings, unit: str = "") -> "Attempt":
        """Judge some readings of `unstored`."""
        return self._attempt("number", _filled_in(readings, self.stored), unit=unit)

    def as_durations(self) -> "Attempt | None":
        """Read it as seconds, if it has texts such as 0 days 00:05:28."""
        seconds = read_durations(self.unstored)
        if seconds is None:
            return None
        return self.as_numbers({"point": seconds, "comma": seconds})

    def as_dates(self, read: DatesRead) -> "Attempt":
        """Judge some readings of `filled`."""
        return self._attempt("date", read.readings, offsets=read.offsets)

    def with_number_dates(self, read: DatesRead, trained: str | None) -> DatesRead:
        """Add the dates that are written as numbers, such as 45322 or 20240131.

        `trained` is the column's entry in a fitted model's `ReadSettings.spellings`.
        """
        if any(not np.isnat(moments).any() for moments in read.readings.values()):
            return read
        with_point = read_numbers(self.filled, only="point")["point"]
        with_comma = read_numbers(self.filled, only="comma")["comma"]
        numbers = np.where(np.isnan(with_point), with_comma, with_point)
        moments, offsets = dates.from_numbers(numbers, dates.number_spelling(trained))
        offsets = np.where(np.isnat(moments), read.offsets, offsets)
        return DatesRead(_filled_in(read.readings, moments), offsets)

    def _attempt(
        self,
        kind: ValueKind,
        readings: Readings,
        unit: str = "",
        offsets: Floats | None = None,
    ) -> "Attempt":
        """Keep the conventions under which the fewest texts are left unread."""
        is_filled = np.asarray(self.filled.is_valid())
        unread = {way: np.isnan(values) & is_filled for way, values in readings.items()}
        fewest = min(unread.values(), key=np.sum)
        best = {
            way: values
            for way, values in readings.items()
            if unread[way].sum() == fewest.sum()
        }
        return Attempt(self, kind, best, fewest, unit, offsets)

    def point_at(self, is_meant: Bits) -> str:
        """Name the first row that has one of some distinct texts, and that text."""
        row = is_meant[self.texts.codes].argmax()
        text = self.filled[self.texts.codes[row]].as_py()
        return f"row {self.row_names[row]}, column {shown(self.name)}: {shown(text)}"


@dataclass(frozen=True)
class Attempt:
    """A column's distinct texts as numbers or dates, under the conventions that fit."""

    column: TextColumn
    kind: ValueKind
    readings: Readings  # One, or two that fit equally well.
    is_unread: Bits  # Neither missing nor a value.
    unit: str  # Of numbers.
    offsets: Floats | None  # Of dates: the seconds by which each is ahead of UTC.

    @property
    def first_convention(self) -> str:
        """The convention to go by, if no text is ambiguous."""
        return next(iter(self.readings))

    @property
    def is_ambiguous(self) -> Bits:
        """Mark the texts that have two values, as 1.234 and 01/02/2024 may."""
        if len(self.readings) == 1:
            return np.zeros(len(self.is_unread), bool)
        one, other = self.readings.values()
        return np.asarray((one != other) & ~np.isnan(one) & ~np.isnan(other))

    def what_is_ambiguous(self) -> str:
        """Say which text has two values, for a message."""
        return f"{self.column.point_at(self.is_ambiguous)} can be read in two ways"

    def what_is_unread(self) -> str:
        """Say which text is no value, for a message."""
        wanted = "finite number" if self.kind == "number" else "date"
        if self.unit == TIME_OF_DAY:
            wanted = TIME_OF_DAY
        return f"{self.column.point_at(self.is_unread)} is not a {wanted}"


def _filled_in(readings: Readings, others: Any) -> Readings:
    """Put other values where the readings have none."""
    return {
        way: np.where(np.isnan(values), others, values)
        for way, values in readings.items()
    }
