"""Turn a table's columns of cells into numbers, dates and texts.

The columns are read together, as one may show how another is spelt. That suits a file,
and a frame to train on. For a frame to score, see `single_values`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Floats
from umccm.core.messages import advised
from umccm.parsing import dates, guessing
from umccm.parsing.attempts import CONVERT, Attempt, TextColumn
from umccm.parsing.cells import Texts, holds_durations, stored_numbers
from umccm.parsing.dates import Dates
from umccm.parsing.names import shown
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings.clocks import TIME_OF_DAY
from umccm.parsing.spellings.dates import is_all_digits, read_dates
from umccm.parsing.spellings.missing import without_marks
from umccm.parsing.spellings.numbers import (
    is_currency,
    plain_numbers,
    read_numbers,
    unit_of,
)
from umccm.parsing.stored import decoded, stored_dates

_GIVE_THE_CONVENTION = {
    "number": 'give decimal="point" or decimal="comma"',
    "date": 'give dates="day-first" or dates="month-first"',
}


@dataclass
class ValueParser:
    """Reads the values of one table, and remembers its conventions between batches.

    A convention is a decimal mark ("point", "comma"), or an order in dates
    ("day-first", "month-first"), or a column's own pattern for dates.
    """

    missing: Sequence[str] = ()  # This and the next two are as in `read_table`.
    decimal: str | None = None
    dates: str | None = None
    trained: ReadSettings | None = None  # When the rows are for a fitted model.
    point_is_usual: bool = True
    notes: list[str] = field(default_factory=list)  # For the user.
    chosen: dict[str, str] = field(default_factory=dict)  # Each column's convention.
    # Whether digits such as 007 may stay text, by the name of their column.
    may_be_codes: Callable[[str], bool] = lambda name: False
    # In a file, doubtful text is an error. A frame has no options to settle a doubt,
    # and someone chose to keep its text as text; so there it stays text, with a note.
    is_frame: bool = False

    def __post_init__(self) -> None:
        # The conventions that columns have turned out to have, by kind of value.
        self._seen: dict[str, set[str]] = {"number": set(), "date": set()}
        self._units: dict[str, str] = {}
        self._zones: dict[str, str] = {}
        self._durations: list[str] = []

    @property
    def conventions(self) -> list[str]:
        """The decimal mark and the order in dates, where all columns so far agree."""
        agreed = [seen for seen in self._seen.values() if len(seen) == 1]
        return sorted(convention for (convention,) in agreed)

    @property
    def settings(self) -> ReadSettings:
        """All that later rows need to know of those read so far."""
        spellings = dict(self.chosen)
        if "point" in self.conventions:  # That says it for all columns of numbers.
            spellings = {name: way for name, way in spellings.items() if way != "point"}
        return ReadSettings(
            conventions=self.conventions,
            missing=list(dict.fromkeys(self.missing)),
            units=dict(self._units),
            spellings=spellings,
            zones=dict(self._zones),
            durations=list(self._durations),
        )

    def read(
        self, cells: Any, row_names: Any, kinds: Mapping[str, str | None]
    ) -> dict[str, Any]:
        """Read the columns in `kinds`, guessing where a kind is None.

        `cells` has an Arrow column for each name. Numbers and dates come back as
        arrays, and categories as `Texts`. `row_names` are what errors call the rows.
        """
        columns: dict[str, Any] = {
            name: self._examine(name, cells[name], row_names, kind)
            for name, kind in kinds.items()
        }
        # Only now, when every column has shown what it can of the conventions.
        for name, values in columns.items():
            if isinstance(values, Attempt):
                values = self._settle(values, is_declared=bool(kinds[name]))
            if isinstance(values, np.ndarray) and values.dtype.kind == "f":
                values = without_marks(values, self.missing)
            columns[name] = values
        return columns

    def _examine(
        self, name: str, cells: pa.ChunkedArray, row_names: Any, kind: str | None
    ) -> Floats | Dates | Texts | Attempt:
        """Return a column's values, or an attempt whose convention may be open."""
        if kind in ("category", "words"):
            return Texts.of(cells)
        cells = decoded(cells)
        if kind != "date":
            if holds_durations(cells):
                self._note_durations(name)
            if (numbers := stored_numbers(cells)) is not None:
                return numbers
        if kind != "number" and (stored := stored_dates(cells)):
            return self._on_clock(name, stored.local, stored.offsets, stored.zone)

        may_be_codes = not kind and self.may_be_codes(name)
        may_be_plain = kind != "date" and not may_be_codes
        if may_be_plain and (numbers := self._plain_fractions(name, cells)) is not None:
            return numbers
        column = TextColumn.of(name, cells, row_names, self.missing)
        if kind:
            return self._as_declared(column, kind)
        return self._as_what_fits(column, may_be_codes)

    def _plain_fractions(self, name: str, cells: pa.ChunkedArray) -> Floats | None:
        """Read text that is numbers with a clear decimal point, the quick way."""
        has_unit = self.trained and name in self.trained.units
        if has_unit or cells.type != pa.string() or self.chosen.get(name) == "comma":
            return None
        texts = pc.if_else(pc.equal(cells, ""), None, cells).combine_chunks()
        readings = plain_numbers(texts)
        if list(readings) != ["point"]:
            return None
        numbers = without_marks(readings["point"], self.missing)
        # Infinity needs an error, and a mark such as -999.0 must not settle the point.
        if np.isnan(numbers).sum() > texts.null_count:
            return None
        self._choose(name, "number", "point")
        return numbers

    def _as_declared(self, column: TextColumn, kind: str) -> Attempt:
        """Read text as the kind that it is known to be, or else refuse it."""
        attempt = self._attempt(column, kind, is_declared=True)
        if attempt.is_unread.any():
            raise self._unread_error(attempt)
        return self._accept(attempt)

    def _as_what_fits(self, column: TextColumn, may_be_codes: bool) -> Attempt | Texts:
        """Read text as the first kind that fits all of it; or else it stays text."""
        for kind in guessing.kinds_to_try(column.filled):
            attempt = self._attempt(column, kind, is_declared=False)
            if not attempt.is_unread.any():
                are_codes = may_be_codes and guessing.look_like_codes(attempt)
                return column.texts if are_codes else self._accept(attempt)
            if guessing.are_slips(attempt):
                if self.is_frame:
                    return self._left_as_text(attempt, self._what_is_unread(attempt))
                raise self._unread_error(attempt)
        return column.texts

    def _attempt(self, column: TextColumn, kind: str, is_declared: bool) -> Attempt:
        if kind == "number":
            return self._attempt_numbers(column)
        return self._attempt_dates(column, is_declared)

    def _attempt_numbers(self, column: TextColumn) -> Attempt:
        if durations := column.as_durations():
            self._note_durations(column.name)
            return durations
        texts = column.unstored
        unit = unit_of(texts)
        if self.trained and self.trained.units.get(column.name) == TIME_OF_DAY:
            unit = unit or TIME_OF_DAY  # So that a bare 2030 is not taken for an hour.
        readings = read_numbers(texts, unit, only=self.chosen.get(column.name))
        return column.as_numbers(readings, unit)

    def _attempt_dates(self, column: TextColumn, is_declared: bool) -> Attempt:
        name = column.name
        year = self.trained.fitted_in if self.trained else dates.this_year()
        latest = dates.latest_year(name, year)
        read = read_dates(column.filled, latest, only=self.chosen.get(name))
        trained = self.trained.spellings.get(name) if self.trained else None
        # A number that breaks a pattern of digits is a slip, not another spelling.
        if is_declared and not is_all_digits(self.chosen.get(name, trained)):
            read = column.with_number_dates(read, trained)
        return column.as_dates(read)

    def _accept(self, attempt: Attempt) -> Attempt:
        """Remember what an attempt that read every text shows of its column."""
        name = attempt.column.name
        if len(attempt.readings) == 1 and name not in self.chosen:
            self._choose(name, attempt.kind, attempt.first_convention)
        if attempt.unit:
            self._units[name] = attempt.unit
        has_values = len(attempt.column.filled.drop_null()) > 0
        if self.trained and has_values:
            _check_unit(name, attempt.unit, self.trained.units.get(name, ""))
        return attempt

    def _choose(self, name: str, kind: str, convention: str) -> None:
        self.chosen[name] = convention
        self._seen[kind].add(convention)

    def _settle(self, attempt: Attempt, is_declared: bool) -> Floats | Dates | Texts:
        """Pick one of an attempt's readings, and return each row's value."""
        column, convention = attempt.column, attempt.first_convention
        if attempt.is_ambiguous.any():
            settled = self._convention_from_elsewhere(attempt)
            if settled is None and self.is_frame and not is_declared:
                return self._left_as_text(attempt, attempt.what_is_ambiguous())
            if settled is None:
                ways_out = CONVERT if self.is_frame else _GIVE_THE_CONVENTION
                cause = attempt.what_is_ambiguous()
                raise ValueError(advised(cause, ways_out[attempt.kind]))
            convention = settled
            self._choose(column.name, attempt.kind, convention)
        values = attempt.readings[convention]
        if attempt.offsets is not None:
            values = self._on_clock(column.name, values, attempt.offsets)
        return values.take(column.texts.codes)

    def _convention_from_elsewhere(self, attempt: Attempt) -> str | None:
        """Go by the user, then by the other columns, then by what is usual here."""
        given = self.decimal if attempt.kind == "number" else self.dates
        if given:
            return given
        if seen := self._seen[attempt.kind]:
            return next(iter(seen)) if len(seen) == 1 else None
        if attempt.kind == "number":
            return self._usual_decimal_mark(attempt)
        return self._order_of_training(attempt)

    def _usual_decimal_mark(self, attempt: Attempt) -> str | None:
        """Custom may say that the mark in 1.234 is decimal, never that it is not."""
        usual = set(self.trained.conventions if self.trained else ())
        if self.point_is_usual:
            usual.add("point")
        # The reading that takes the mark for decimal has the smaller numbers.
        sizes = {way: np.nansum(abs(v)) for way, v in attempt.readings.items()}
        as_decimal = min(sizes, key=lambda way: sizes[way])
        return as_decimal if as_decimal in usual else None

    def _order_of_training(self, attempt: Attempt) -> str | None:
        for order in attempt.readings:
            if self.trained and order in self.trained.conventions:
                self.notes.append(f"read dates {order}, as in training")
                return order
        return None

    def _note_durations(self, name: str) -> None:
        if self.trained:
            self.trained.require_durations(name)
        if name not in self._durations:
            self._durations.append(name)

    def _on_clock(
        self, name: str, local: Dates, offsets: Floats, zone: str = ""
    ) -> Dates:
        """For a model, move dates to its clock. In training, remember their own."""
        if self.trained:
            trained_zone = self.trained.zones.get(name, "")
            return dates.on_clock(name, local, offsets, trained_zone)
        zone = zone or dates.zone_of(offsets[~np.isnat(local)])
        if zone:
            self._zones[name] = zone
        return local

    def _left_as_text(self, attempt: Attempt, cause: str) -> Texts:
        advice = f"{CONVERT[attempt.kind]}, or name its kind in column_kinds"
        self.notes.append(advised(f"{cause}, so the column stays text", advice))
        return Texts(attempt.column.filled, attempt.column.texts.codes).joined()

    def _unread_error(self, attempt: Attempt) -> ValueError:
        cause = self._what_is_unread(attempt)
        if self.is_frame:
            return ValueError(advised(cause, CONVERT[attempt.kind]))
        advice = "correct it, or give it to missing= if it marks a missing value"
        first_text = attempt.column.texts.codes[0]
        if not self.trained:
            advice += ", or give the column to text= if it holds categories"
        elif attempt.is_unread[first_text] and attempt.is_unread.sum() == 1:
            advice += "; a row of units must be deleted"
        return ValueError(advised(cause, advice))

    def _what_is_unread(self, attempt: Attempt) -> str:
        """Say which text is no value, and why one was expected."""
        cause = attempt.what_is_unread()
        if convention := self.chosen.get(attempt.column.name):
            return f"{cause} like those above it ({convention})"
        return f"{cause}, as this column held in training" if self.trained else cause


def _check_unit(name: str, unit: str, trained: str) -> None:
    """Refuse a unit other than training's, as units are dropped and never converted."""
    # A bare number is in the unit of training; but 45 may be 45% or 4500%.
    is_bare = not unit and trained != "%"
    # A spreadsheet shows and exports a currency that its cells do not hold.
    gained_currency = not trained and is_currency(unit)
    if unit != trained and not is_bare and not gained_currency:
        raise ValueError(
            f"column {shown(name)} has the unit {unit or 'none'!r} here and "
            f"{trained or 'none'!r} in training; write it as it was then"
        )
