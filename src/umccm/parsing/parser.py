"""Turn a table's columns of cells into numbers, dates and texts.

The columns are read together, as one may show the convention of another: 2,5 in one
column settles what 1,234 means in the next. That suits a file, and a frame to train on.
For a frame to score, see `single_values`.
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
from umccm.parsing.spellings.missing import markers_to_nan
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
    point_is_usual: bool = True  # Whether an ambiguous 1.234 is taken as a decimal.
    notes: list[str] = field(default_factory=list)  # For the user.
    chosen: dict[str, str] = field(default_factory=dict)  # Each column's convention.
    # Whether digits such as 007 may stay text, by the name of their column.
    may_be_ids: Callable[[str], bool] = lambda name: False
    # In a file, a typo or an ambiguous text is an error. A frame has no options to
    # resolve one, and someone chose to keep its text as text; so there it stays text,
    # with a note.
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
        """The settings for reading new rows in the same way as those so far."""
        spellings = dict(self.chosen)
        if "point" in self.conventions:  # That covers all the numeric columns.
            spellings = {
                name: convention
                for name, convention in spellings.items()
                if convention != "point"
            }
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
        # Resolve ambiguous columns only now, with the evidence of all the others.
        for name, values in columns.items():
            if isinstance(values, Attempt):
                values = self._settle(values, is_declared=bool(kinds[name]))
            if isinstance(values, np.ndarray) and values.dtype.kind == "f":
                values = markers_to_nan(values, self.missing)
            columns[name] = values
        return columns

    def _examine(
        self, name: str, cells: pa.ChunkedArray, row_names: Any, kind: str | None
    ) -> Floats | Dates | Texts | Attempt:
        """Return a column's values, or an attempt that may still be ambiguous."""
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

        may_be_ids = not kind and self.may_be_ids(name)
        may_be_plain = kind != "date" and not may_be_ids
        if may_be_plain and (numbers := self._plain_fractions(name, cells)) is not None:
            return numbers
        column = TextColumn.of(name, cells, row_names, self.missing)
        if kind:
            return self._as_declared(column, kind)
        return self._as_what_fits(column, may_be_ids)

    def _plain_fractions(self, name: str, cells: pa.ChunkedArray) -> Floats | None:
        """The fast path for numbers with an unambiguous decimal point; else None."""
        has_unit = self.trained and name in self.trained.units
        if has_unit or cells.type != pa.string() or self.chosen.get(name) == "comma":
            return None
        texts = pc.if_else(pc.equal(cells, ""), None, cells).combine_chunks()
        by_convention = plain_numbers(texts)
        if list(by_convention) != ["point"]:
            return None
        numbers = markers_to_nan(by_convention["point"], self.missing)
        # Infinity needs an error, and the marker -999.0 is no evidence of a point.
        if np.isnan(numbers).sum() > texts.null_count:
            return None
        self._choose(name, "number", "point")
        return numbers

    def _as_declared(self, column: TextColumn, kind: str) -> Attempt:
        """Read text as the kind that it is known to be, or else refuse it."""
        attempt = self._attempt(column, kind, is_declared=True)
        if attempt.is_unparsed.any():
            raise self._unparsed_error(attempt)
        return self._accept(attempt)

    def _as_what_fits(self, column: TextColumn, may_be_ids: bool) -> Attempt | Texts:
        """Read text as the first kind that fits all of it; or else it stays text."""
        for kind in guessing.kinds_to_try(column.non_missing):
            attempt = self._attempt(column, kind, is_declared=False)
            if not attempt.is_unparsed.any():
                are_ids = may_be_ids and guessing.look_like_ids(attempt)
                return column.texts if are_ids else self._accept(attempt)
            if guessing.are_typos(attempt):
                if self.is_frame:
                    return self._left_as_text(attempt, self._what_is_unparsed(attempt))
                raise self._unparsed_error(attempt)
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
        by_convention = read_numbers(texts, unit, only=self.chosen.get(column.name))
        return column.as_numbers(by_convention, unit)

    def _attempt_dates(self, column: TextColumn, is_declared: bool) -> Attempt:
        name = column.name
        year = self.trained.fitted_in if self.trained else dates.this_year()
        latest = dates.latest_year(name, year)
        parsed = read_dates(column.non_missing, latest, only=self.chosen.get(name))
        training_format = self.trained.spellings.get(name) if self.trained else None
        # A number that breaks a pattern of digits is a typo, not another date format.
        if is_declared and not is_all_digits(self.chosen.get(name, training_format)):
            parsed = column.with_number_dates(parsed, training_format)
        return column.as_dates(parsed)

    def _accept(self, attempt: Attempt) -> Attempt:
        """Record the convention and unit of an attempt that parsed every text."""
        name = attempt.column.name
        if len(attempt.by_convention) == 1 and name not in self.chosen:
            self._choose(name, attempt.kind, attempt.first_convention)
        if attempt.unit:
            self._units[name] = attempt.unit
        has_values = len(attempt.column.non_missing.drop_null()) > 0
        if self.trained and has_values:
            _check_unit(name, attempt.unit, self.trained.units.get(name, ""))
        return attempt

    def _choose(self, name: str, kind: str, convention: str) -> None:
        self.chosen[name] = convention
        self._seen[kind].add(convention)

    def _settle(self, attempt: Attempt, is_declared: bool) -> Floats | Dates | Texts:
        """Choose one of an attempt's conventions, and return each row's value."""
        column, convention = attempt.column, attempt.first_convention
        if attempt.is_ambiguous.any():
            resolved = self._convention_from_elsewhere(attempt)
            if resolved is None and self.is_frame and not is_declared:
                return self._left_as_text(attempt, attempt.what_is_ambiguous())
            if resolved is None:
                advice_by_kind = CONVERT if self.is_frame else _GIVE_THE_CONVENTION
                cause = attempt.what_is_ambiguous()
                raise ValueError(advised(cause, advice_by_kind[attempt.kind]))
            convention = resolved
            self._choose(column.name, attempt.kind, convention)
        values = attempt.by_convention[convention]
        if attempt.offsets is not None:
            values = self._on_clock(column.name, values, attempt.offsets)
        return values.take(column.texts.codes)

    def _convention_from_elsewhere(self, attempt: Attempt) -> str | None:
        """Use the user's option, or else the other columns, or else a default."""
        given = self.decimal if attempt.kind == "number" else self.dates
        if given:
            return given
        if seen := self._seen[attempt.kind]:
            return next(iter(seen)) if len(seen) == 1 else None
        if attempt.kind == "number":
            return self._usual_decimal_mark(attempt)
        return self._order_of_training(attempt)

    def _usual_decimal_mark(self, attempt: Attempt) -> str | None:
        """Read 1.234 or 1,234 as a decimal if that mark is the usual one; else None.

        The default never makes a thousands separator of it: a wrong guess would
        multiply the values by 1,000.
        """
        usual = set(self.trained.conventions if self.trained else ())
        if self.point_is_usual:
            usual.add("point")
        # The convention that takes the mark for decimal gives the smaller numbers.
        sizes = {
            convention: np.nansum(abs(v))
            for convention, v in attempt.by_convention.items()
        }
        as_decimal = min(sizes, key=lambda convention: sizes[convention])
        return as_decimal if as_decimal in usual else None

    def _order_of_training(self, attempt: Attempt) -> str | None:
        for order in attempt.by_convention:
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
        """In scoring, convert to training's time zone. In training, record the zone."""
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
        return Texts(attempt.column.non_missing, attempt.column.texts.codes).joined()

    def _unparsed_error(self, attempt: Attempt) -> ValueError:
        cause = self._what_is_unparsed(attempt)
        if self.is_frame:
            return ValueError(advised(cause, CONVERT[attempt.kind]))
        advice = "correct it, or give it to missing= if it marks a missing value"
        first_text = attempt.column.texts.codes[0]
        if not self.trained:
            advice += ", or give the column to text= if it holds categories"
        elif attempt.is_unparsed[first_text] and attempt.is_unparsed.sum() == 1:
            advice += "; a row of units must be deleted"
        return ValueError(advised(cause, advice))

    def _what_is_unparsed(self, attempt: Attempt) -> str:
        """Say which text failed to parse, and why a value was expected."""
        cause = attempt.what_is_unparsed()
        if convention := self.chosen.get(attempt.column.name):
            return f"{cause} like those above it ({convention})"
        return f"{cause}, as this column held in training" if self.trained else cause


def _check_unit(name: str, unit: str, training_unit: str) -> None:
    """Refuse a unit of measurement other than training's: none is ever converted."""
    # A bare number is in the unit of training; but 45 may be 45% or 4500%.
    is_bare = not unit and training_unit != "%"
    # A spreadsheet shows and exports a currency that its cells do not hold.
    gained_currency = not training_unit and is_currency(unit)
    if unit != training_unit and not is_bare and not gained_currency:
        raise ValueError(
            f"column {shown(name)} has the unit {unit or 'none'!r} here and "
            f"{training_unit or 'none'!r} in training; write it as it was then"
        )
