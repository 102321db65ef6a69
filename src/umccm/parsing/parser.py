"""Turn columns of cells into numbers, dates and categories."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from umccm.core.arrays import Bits, Floats
from umccm.core.messages import advised
from umccm.parsing import dates
from umccm.parsing.cells import (
    Texts,
    holds_durations,
    stored_numbers,
    texts_and_numbers,
)
from umccm.parsing.dates import DATE_TYPE, Dates
from umccm.parsing.names import shown
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings import Readings, spread_sample
from umccm.parsing.spellings.clocks import TIME_OF_DAY, are_ratios_or_durations
from umccm.parsing.spellings.dates import (
    DATE_START,
    DatesRead,
    are_codes_like_months,
    is_all_digits,
    read_dates,
)
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING, without_marks
from umccm.parsing.spellings.numbers import (
    NUMBER_START,
    is_currency,
    plain_numbers,
    read_durations,
    read_numbers,
    unit_of,
)

_FEW_VALUES = 20  # So few may be codes, however seldom each comes back.
_CHOICES = {
    "number": 'give decimal="point" or decimal="comma"',
    "date": 'give dates="day-first" or dates="month-first"',
}


class Parsed(NamedTuple):
    """A column of numbers or dates, with the readings that fit it best."""

    name: str
    kind: str
    texts: Texts
    readings: Readings
    unread: Bits  # For each distinct text, as the next.
    offsets: Floats | None  # Of dates, from UTC.
    unit: str

    @property
    def ambiguous(self) -> Bits:
        """Mark the distinct texts on which the readings disagree."""
        one, *others = self.readings.values()
        other = others[0] if others else one
        return np.asarray((one != other) & ~np.isnan(one) & ~np.isnan(other))


@dataclass
class ValueParser:
    """Reads the values of one table, and remembers its conventions between batches.

    Text that is in doubt is refused. `frame_values` has the ways in which a frame's
    text, for which there are no options, is treated otherwise.
    """

    missing: Sequence[str] = ()  # This and the next two are as in `read_table`.
    decimal: str | None = None
    dates: str | None = None
    trained: ReadSettings | None = None  # When the rows are for a fitted model.
    point_is_usual: bool = True
    notes: list[str] = field(default_factory=list)
    chosen: dict[str, str] = field(default_factory=dict)  # Each column's convention.
    # Whether digits such as 007 may stay text, by the name of their column.
    may_be_codes: Callable[[str], bool] = lambda name: False

    def __post_init__(self) -> None:
        self._seen: dict[str, set[str]] = {kind: set() for kind in _CHOICES}
        self._found = ReadSettings()
        self._rows: Any = ()

    @property
    def conventions(self) -> list[str]:
        """The decimal mark and the order in dates, where all columns so far agree."""
        return sorted(min(seen) for seen in self._seen.values() if len(seen) == 1)

    @property
    def settings(self) -> ReadSettings:
        """All that later rows need to know of those read so far."""
        usual = {"point"} & set(self.conventions)
        own = {name: way for name, way in self.chosen.items() if way not in usual}
        found = ReadSettings(self.conventions, list(self.missing), spellings=own)
        return self._found | found

    def read(
        self, cells: Any, rows: Any, kinds: Mapping[str, str | None]
    ) -> dict[str, Any]:
        """Read the columns in `kinds`, guessing where a kind is None.

        `cells` has an Arrow column for each name. Numbers and dates come back as
        arrays, and categories as `Texts`. Errors call the rows as `rows` does.
        """
        self._rows = rows
        columns = {
            name: self._examine(name, cells[name], kinds[name]) for name in kinds
        }
        # Only now, when every column has shown what it can of the conventions.
        for name, column in columns.items():
            if isinstance(column, Parsed):
                columns[name] = column = self._settle(column, kinds[name])
            if isinstance(column, np.ndarray) and column.dtype.kind == "f":
                columns[name] = without_marks(column, self.missing)
        return columns

    def _examine(self, name: str, cells: pa.ChunkedArray, kind: str | None) -> Any:
        if kind == "category":
            return Texts.of(cells)
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if kind != "date" and holds_durations(cells):
            self._note_durations(name)
        if kind != "date" and (numbers := stored_numbers(cells)) is not None:
            return numbers
        is_date = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
        if kind != "number" and is_date:
            return self._stored_dates(name, cells)
        return self._examine_text(name, cells, kind)

    def _examine_text(self, name: str, cells: pa.ChunkedArray, kind: str | None) -> Any:
        may_be_codes = not kind and self.may_be_codes(name)
        may_be_plain = kind != "date" and not may_be_codes
        if may_be_plain and (numbers := self._plain_fractions(name, cells)) is not None:
            return numbers
        texts, stored = texts_and_numbers(cells)
        filled = texts.without({*MISSING, *MAYBE_MISSING, *self.missing})
        for candidate in [kind] if kind else _candidates(filled):
            column = self._parse(name, candidate, filled, stored, bool(kind))
            if not column.unread.any():
                are_codes = (
                    may_be_codes and candidate == "number" and _are_codes(column)
                )
                return texts if are_codes else self._accept(column)
            if kind or _mostly_read(column):
                return self._refuse(column, texts, kind)
        return texts

    def _plain_fractions(self, name: str, cells: pa.ChunkedArray) -> Floats | None:
        """The quick way, for text that is numbers with a clear decimal point."""
        has_unit = self.trained and name in self.trained.units
        if has_unit or cells.type != pa.string() or self.chosen.get(name) == "comma":
            return None
        texts = pc.if_else(pc.equal(cells, ""), None, cells).combine_chunks()
        if list(readings := plain_numbers(texts)) != ["point"]:
            return None
        numbers = without_marks(readings["point"], self.missing)
        if np.isnan(numbers).sum() > texts.null_count:  # Such as inf, or -999.0.
            return None
        self.chosen[name] = "point"
        self._seen["number"].add("point")
        return numbers

    def _note_durations(self, name: str) -> None:
        if self.trained and name not in self.trained.durations:
            raise ValueError(
                f"column {shown(name)} held numbers in training, and holds durations "
                "here; give them as numbers, in the unit of training"
            )
        if name not in self._found.durations:
            self._found.durations.append(name)

    def _stored_dates(self, name: str, cells: pa.ChunkedArray) -> Dates:
        zone = getattr(cells.type, "tz", None)
        instants = np.asarray(cells.cast(pa.timestamp("us"), safe=False), DATE_TYPE)
        if not zone:
            return instants
        local = dates.wall_clock(instants, zone)
        ahead = (local - instants) / np.timedelta64(1, "s")
        return self._on_clock(name, local, ahead, zone)

    def _on_clock(
        self, name: str, local: Dates, offsets: Floats, zone: str = ""
    ) -> Dates:
        if self.trained:
            return dates.on_clock(
                name, local, offsets, self.trained.zones.get(name, "")
            )
        if zone := zone or dates.zone_of(offsets[~np.isnat(local)]):
            self._found.zones[name] = zone
        return local

    def _parse(
        self, name: str, kind: str, texts: Texts, stored: Floats | None, is_given: bool
    ) -> Parsed:
        distinct, unit, offsets = texts.distinct, "", None
        if kind == "number":
            known = stored if stored is not None else np.full(len(distinct), np.nan)
            # What a file stores as a number is never parsed again.
            spelt = pc.if_else(np.isnan(known), distinct, None)
            if (seconds := read_durations(spelt)) is None:
                readings, unit = self._read_numbers(name, spelt)
            else:
                self._note_durations(name)
                readings = dict.fromkeys(("point", "comma"), seconds)
        else:
            known = np.full(len(distinct), np.datetime64("NaT", "us"))
            readings, offsets = self._read_dates(name, distinct)
            # A number that breaks a pattern of digits is a slip, not another spelling.
            may_be_numbers = is_given and not is_all_digits(self._pattern(name))
            if may_be_numbers and all(np.isnat(way).any() for way in readings.values()):
                known, in_utc = self._dates_from_numbers(name, distinct)
                offsets = np.where(np.isnat(known), offsets, in_utc)
        readings = {k: np.where(np.isnan(v), known, v) for k, v in readings.items()}
        filled = np.asarray(distinct.is_valid())
        unread = {way: np.isnan(values) & filled for way, values in readings.items()}
        least = min(unread.values(), key=np.sum)
        best = {
            way: readings[way] for way in unread if unread[way].sum() == least.sum()
        }
        return Parsed(name, kind, texts, best, least, offsets, unit)

    def _read_numbers(self, name: str, texts: pa.Array) -> tuple[Readings, str]:
        unit = unit_of(texts)
        if self.trained and self.trained.units.get(name) == TIME_OF_DAY:
            unit = unit or TIME_OF_DAY  # So that a bare 2030 is not taken for an hour.
        return read_numbers(texts, unit, self.chosen.get(name)), unit

    def _read_dates(self, name: str, texts: pa.Array) -> DatesRead:
        year = self.trained.fitted_in if self.trained else dates.this_year()
        return read_dates(texts, dates.latest_year(name, year), self.chosen.get(name))

    def _pattern(self, name: str) -> str | None:
        """Return how a column spells its dates, here or else in training."""
        trained = self.trained.spellings.get(name) if self.trained else None
        return self.chosen.get(name, trained)

    def _dates_from_numbers(self, name: str, texts: pa.Array) -> tuple[Any, Floats]:
        trained = self.trained.spellings.get(name) if self.trained else None
        point, comma = (
            read_numbers(texts, only=way)[way] for way in ("point", "comma")
        )
        numbers = np.where(np.isnan(point), comma, point)
        return dates.from_numbers(numbers, dates.number_spelling(trained))

    def _accept(self, column: Parsed) -> Parsed:
        if len(column.readings) == 1 and column.name not in self.chosen:
            self._choose(column, *column.readings)
        if column.unit:
            self._found.units[column.name] = column.unit
        if self.trained and column.texts.distinct.drop_null():
            _check_unit(column, self.trained.units.get(column.name, ""))
        return column

    def _choose(self, column: Parsed, convention: str) -> None:
        self.chosen[column.name] = convention
        self._seen[column.kind].add(convention)

    def _settle(self, column: Parsed, kind: str | None) -> Any:
        convention = next(iter(column.readings))
        if column.ambiguous.any():
            if not (known := self._convention(column)):
                return self._refuse_ambiguous(column, kind)
            self._choose(column, convention := known)
        values = column.readings[convention]
        if column.offsets is not None:
            values = self._on_clock(column.name, values, column.offsets)
        return values.take(column.texts.codes)

    def _convention(self, column: Parsed) -> str | None:
        """Go by the user, then by other columns, then by what is usual here."""
        if given := self.decimal if column.kind == "number" else self.dates:
            return given
        if seen := self._seen[column.kind]:
            return min(seen) if len(seen) == 1 else None
        usual = set(self.trained.conventions if self.trained else ())
        if column.kind == "date":
            order = min(usual & set(column.readings), default=None)
            if order:
                self.notes.append(f"read dates {order}, as in training")
            return order
        if self.point_is_usual:
            usual.add("point")
        # Custom may tell us that a mark is decimal, never that it parts thousands.
        decimal = min(column.readings, key=lambda c: np.nansum(abs(column.readings[c])))
        return decimal if decimal in usual else None

    def _refuse_ambiguous(self, column: Parsed, kind: str | None) -> Texts:
        raise ValueError(
            advised(self._what_is_ambiguous(column), _CHOICES[column.kind])
        )

    def _refuse(self, column: Parsed, texts: Texts, kind: str | None) -> Texts:
        ways = "correct it, or give it to missing= if it marks a missing value"
        if not self.trained:
            ways += ", or give the column to text= if it holds categories"
        elif column.unread[column.texts.codes[0]] and column.unread.sum() == 1:
            ways += "; a row of units must be deleted"
        raise ValueError(advised(self._what_is_unread(column), ways))

    def _what_is_ambiguous(self, column: Parsed) -> str:
        return f"{self._first(column, column.ambiguous)} can be read in two ways"

    def _what_is_unread(self, column: Parsed) -> str:
        what = "finite number" if column.kind == "number" else "date"
        if column.unit == TIME_OF_DAY:
            what = TIME_OF_DAY
        if convention := self.chosen.get(column.name):
            what += f" like those above it ({convention})"
        elif self.trained:
            what += ", as this column held in training"
        return f"{self._first(column, column.unread)} is not a {what}"

    def _first(self, column: Parsed, marked: NDArray[np.bool_]) -> str:
        """Name the first row with a marked text, and that text."""
        distinct, codes = column.texts
        row = marked[codes].argmax()
        text = distinct[codes[row]].as_py()
        return f"row {self._rows[row]}, column {shown(column.name)}: {shown(text)}"


def _candidates(texts: Texts) -> list[str]:
    """Look at a few texts, to see which kinds are worth the time for all of them."""
    sample = spread_sample(texts.distinct)

    def often_start_as(start: re.Pattern[str]) -> bool:
        return sum(1 for text in sample if start.match(text)) >= len(sample) / 4

    candidates = []
    if often_start_as(NUMBER_START):
        are_clocks = unit_of(texts.distinct) == TIME_OF_DAY
        if not (are_clocks and are_ratios_or_durations(texts.distinct)):
            candidates.append("number")
    if often_start_as(DATE_START) and not are_codes_like_months(texts.distinct):
        candidates.append("date")
    return candidates


def _are_codes(column: Parsed) -> bool:
    """Numbers would lose the zeros of 007, and make one of 250.1 and 250.10."""
    distinct, codes = column.texts
    if column.unit == TIME_OF_DAY:  # The zero of 08:30 says nothing.
        return False
    if pc.any(pc.match_substring_regex(distinct, r"^0\d")).as_py():
        return True
    values = next(iter(column.readings.values()))
    # Codes repeat. Among amounts that hardly do, 12.5 beside 12.50 is a slip.
    if len(values) > max(_FEW_VALUES, len(codes) / 2):
        return False
    digits = np.asarray(
        pc.match_substring_regex(distinct, r"^[\d.]+$").fill_null(False)
    )
    digits = digits & (values != 0)
    n_texts = pc.count_distinct(distinct.filter(digits)).as_py()
    return bool(len(np.unique(values[digits])) < n_texts)


def _mostly_read(column: Parsed) -> bool:
    """Tell numbers with a slip among them from categories such as 2, 3, 4, 5more."""
    read = ~column.unread & np.asarray(column.texts.distinct.is_valid())
    rows = np.bincount(column.texts.codes, minlength=len(read))
    # Few categories look like dates, so any doubt about those is worth a question.
    return bool(
        read.sum() >= (9 if column.kind == "number" else 1) * column.unread.sum()
        or rows[read].sum() >= 49 * rows[column.unread].sum()
    )


def _check_unit(column: Parsed, trained: str) -> None:
    """A bare number is in the unit of training, but 45 may be 45% or 4500%."""
    unit = column.unit
    gained_currency = not trained and is_currency(unit)
    if unit != trained and (unit or trained == "%") and not gained_currency:
        raise ValueError(
            f"column {shown(column.name)} has the unit {unit or 'none'!r} here and "
            f"{trained or 'none'!r} in training; write it as it was then"
        )
