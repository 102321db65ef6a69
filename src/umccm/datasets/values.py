"""Turn columns of cells into numbers, dates and categories."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from umccm.datasets.names import shown
from umccm.datasets.source import BLANKS, Options, Rows, Source, as_text
from umccm.datasets.spellings import (
    DATE_TYPE,
    GAPS,
    MAYBE_GAPS,
    SAMPLE,
    Readings,
    is_currency,
    read_dates,
    read_numbers,
    unit_of,
)

_QUESTIONS = {
    "number": "--decimal point or --decimal comma",
    "date": "--dates day-first or --dates month-first",
}


class Texts(NamedTuple):
    """A column as its distinct texts, trimmed, so that each is read only once."""

    distinct: pa.Array
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Texts":
        """Find the distinct texts of a column."""
        return cls.as_written(column).trimmed()

    @classmethod
    def as_written(cls, column: pa.ChunkedArray) -> "Texts":
        """The same, before they are trimmed."""
        coded = as_text(column).combine_chunks().dictionary_encode()
        return cls(coded.dictionary, coded.indices.to_numpy())

    def trimmed(self) -> "Texts":
        """Drop the blanks around each text."""
        distinct = self.distinct
        # A quote after ", " is not one to a CSV reader, and is still there.
        if pc.any(pc.starts_with(distinct, ' "')).as_py():
            distinct = pc.replace_substring_regex(distinct, '^ "(.*)"$', r"\1")
        return Texts(pc.utf8_trim(distinct, BLANKS), self.codes)

    def without(self, marks: Collection[str]) -> "Texts":
        """Turn the texts that are among `marks`, in any letter case, into gaps."""
        lower = pa.array([mark.strip().lower() for mark in marks], pa.string())
        gaps = pc.is_in(pc.utf8_lower(self.distinct), lower)
        return Texts(pc.if_else(gaps, None, self.distinct), self.codes)


class _Column(NamedTuple):
    """A column of numbers or dates, with the readings that fit it best."""

    kind: str
    texts: Texts
    readings: Readings
    unread: NDArray[np.bool_]  # For each distinct text.
    unit: str

    @property
    def ambiguous(self) -> NDArray[np.bool_]:
        """Mark the distinct texts on which the readings disagree."""
        ways = list(self.readings.values())
        return np.asarray((ways[0] != ways[-1]) & ~np.isnan(ways[0]))


class Interpreter:
    """Reads the values of one file, and remembers its conventions between batches.

    Parameters
    ----------
    source, options
        The file, and what the user says about it.
    habits : dict, optional
        The `habits` of the file that a model was trained on.
    """

    def __init__(
        self, source: Source, options: Options, habits: dict[str, Any] | None = None
    ) -> None:
        self._source, self._options, self._trained = source, options, habits
        self._gaps = GAPS | MAYBE_GAPS | set(options.missing)
        self._seen: dict[str, set[str]] = {kind: set() for kind in _QUESTIONS}
        self._chosen: dict[str, str] = {}
        self._units: dict[str, str] = {}

    @property
    def habits(self) -> dict[str, Any]:
        """What a later file needs to know of this one, as plain data."""
        return {
            "conventions": sorted(min(s) for s in self._seen.values() if len(s) == 1),
            "missing": list(self._options.missing),
            "units": self._units,
        }

    def read(self, rows: Rows, kinds: Mapping[str, str | None]) -> dict[str, Any]:
        """Read the columns in `kinds`, guessing where a kind is None.

        Numbers and dates come back as arrays, and categories as `Texts`.
        """
        columns = {name: self._examine(rows, name, kinds[name]) for name in kinds}
        # Only now, when every column has shown what it can of the file's conventions.
        for name, column in columns.items():
            if isinstance(column, _Column):
                columns[name] = self._settle(rows, name, column)
        if marks := self._options.missing:
            codes = read_numbers(pa.array(marks))["point"]  # -999 is also -999.0.
            for name, column in columns.items():
                if isinstance(column, np.ndarray) and column.dtype.kind == "f":
                    columns[name] = np.where(np.isin(column, codes), np.nan, column)
        return columns

    def _examine(self, rows: Rows, name: str, kind: str | None) -> Any:
        cells = rows.cells[name]
        if (typed := _typed(cells, kind)) is not None:
            return typed
        texts = Texts.of(cells)
        if kind == "category":
            return texts
        filled = texts.without(self._gaps)
        for candidate in [kind] if kind else _QUESTIONS:
            if not kind and not _worth_trying(candidate, filled):
                continue
            column = _parse(candidate, filled, self._chosen.get(name))
            if not column.unread.any():
                self._learn(name, column)
                return column
            if kind or _mostly_read(column):
                raise self._misfit(rows, name, column)
        return texts

    def _learn(self, name: str, column: _Column) -> None:
        if len(column.readings) == 1:
            self._choose(name, column.kind, *column.readings)
        if column.unit:
            self._units[name] = column.unit
        if self._trained and column.texts.distinct.drop_null():
            _check_unit(name, column.unit, self._trained["units"].get(name, ""))

    def _choose(self, name: str, kind: str, convention: str) -> None:
        self._chosen[name] = convention
        self._seen[kind].add(convention)
        self._source.decimal_comma = self._seen["number"] == {"comma"}

    def _settle(self, rows: Rows, name: str, column: _Column) -> NDArray[Any]:
        convention = next(iter(column.readings))
        if column.ambiguous.any():
            if not (known := self._convention(column)):
                place, _ = _first(rows, name, column.texts, column.ambiguous)
                raise ValueError(
                    f"{place} can be read in two ways; give {_QUESTIONS[column.kind]}"
                )
            self._choose(name, column.kind, convention := known)
        return column.readings[convention].take(column.texts.codes)

    def _convention(self, column: _Column) -> str | None:
        """Go by the user, then by other columns, then by what is usual here."""
        options = self._options
        if given := options.decimal if column.kind == "number" else options.dates:
            return given
        if seen := self._seen[column.kind]:
            return min(seen) if len(seen) == 1 else None
        usual = set(self._trained["conventions"] if self._trained else ())
        if column.kind == "date":
            order = min(usual & set(column.readings), default=None)
            if order:
                self._source.notes.append(f"read dates {order}, as in training")
            return order
        if self._source.separator not in (";", "\t"):
            usual.add("point")
        # Habit may tell us that a mark is decimal, never that it parts thousands.
        decimal = min(column.readings, key=lambda c: np.nansum(abs(column.readings[c])))
        return decimal if decimal in usual else None

    def _misfit(self, rows: Rows, name: str, column: _Column) -> ValueError:
        place, text = _first(rows, name, column.texts, column.unread)
        what = "finite number" if column.kind == "number" else "date"
        if convention := self._chosen.get(name):
            what += f" like those above it ({convention})"
        elif self._trained:
            what += ", as this column held in training"
        ways = "correct it, or give it to --missing if it marks a gap"
        if column.kind == "date" and text.isdigit():
            ways = "if it is a spreadsheet's serial number, format the cells as dates"
        elif not self._trained:
            ways += ", or give the column to --text if it holds categories"
        elif column.unread[column.texts.codes[0]] and column.unread.sum() == 1:
            ways += "; a row of units must be deleted"
        return ValueError(f"{place} is not a {what}; {ways}")


def _typed(cells: pa.ChunkedArray, kind: str | None) -> NDArray[Any] | None:
    """Take as they are the numbers and dates that a file stores as such."""
    stored, types = cells.type, pa.types
    numeric = types.is_integer(stored) or types.is_floating(stored)
    if kind in (None, "number") and (numeric or types.is_boolean(stored)):
        return np.asarray(cells.cast(pa.float64(), safe=False))
    if kind in (None, "number") and types.is_duration(stored):
        return np.asarray(np.asarray(cells) / np.timedelta64(1, "s"))  # As in a frame.
    if kind in (None, "date") and (types.is_timestamp(stored) or types.is_date(stored)):
        return np.asarray(cells.cast(pa.timestamp("us"), safe=False), dtype=DATE_TYPE)
    return None


def _parse(kind: str, texts: Texts, convention: str | None = None) -> _Column:
    distinct, unit = texts.distinct, ""
    if kind == "number":
        unit = unit_of(distinct)
        readings = read_numbers(distinct, unit, convention)
    else:
        readings = read_dates(distinct, convention)
    filled = np.asarray(distinct.is_valid())
    unread = {name: np.isnan(values) & filled for name, values in readings.items()}
    least = min(unread.values(), key=np.sum)
    best = {
        name: readings[name] for name in unread if unread[name].sum() == least.sum()
    }
    return _Column(kind, texts, best, least, unit)


def _worth_trying(kind: str, texts: Texts) -> bool:
    """Look at a few texts before spending time on many."""
    if len(texts.distinct) <= SAMPLE:
        return True
    sample = texts.distinct[:SAMPLE].drop_null()
    unread = _parse(kind, Texts(sample, texts.codes)).unread
    return bool(unread.sum() <= 0.6 * len(sample))


def _mostly_read(column: _Column) -> bool:
    """Tell numbers with a slip among them from categories such as 2, 3, 4, 5more."""
    read = ~column.unread & np.asarray(column.texts.distinct.is_valid())
    rows = np.bincount(column.texts.codes, minlength=len(read))
    # Few categories look like dates, so any doubt about those is worth a question.
    return bool(
        read.sum() >= (9 if column.kind == "number" else 1) * column.unread.sum()
        or rows[read].sum() >= 49 * rows[column.unread].sum()
    )


def _check_unit(name: str, unit: str, trained: str) -> None:
    """A bare number is in the unit of training, but 45 may be 45% or 4500%."""
    harmless = (not unit and trained != "%") or (not trained and is_currency(unit))
    if unit != trained and not harmless:
        raise ValueError(
            f"column {shown(name)} has the unit {unit or 'none'!r} here and "
            f"{trained or 'none'!r} in training; write it as it was then"
        )


def _first(
    rows: Rows, name: str, texts: Texts, marked: NDArray[np.bool_]
) -> tuple[str, str]:
    """Find the first row with a marked text; return its place and that text."""
    row = marked[texts.codes].argmax()
    text = texts.distinct[texts.codes[row]].as_py()
    return f"row {rows.numbers[row]}, column {shown(name)}: {shown(text)}", text
