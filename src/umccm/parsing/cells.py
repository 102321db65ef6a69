"""A column as it was given, by a file or by a frame: Arrow cells, or distinct texts."""

from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from umccm.core.arrays import Floats
from umccm.parsing.spellings import BLANKS

EXACT_BELOW = 2**53  # From here on, a float cannot hold every whole number.
_NUMBERS = {"boolean", "decimal", "floating", "integer", "mixed-integer-float"}


class Texts(NamedTuple):
    """A column as its distinct texts, so that each is read only once."""

    distinct: pa.Array
    codes: NDArray[np.integer[Any]]

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Texts":
        """Find the distinct texts of a column, and trim them."""
        return cls.as_written(column).trimmed()

    @classmethod
    def as_written(cls, column: pa.ChunkedArray) -> "Texts":
        """The same, before they are trimmed."""
        coded = as_text(column).combine_chunks().dictionary_encode()
        return cls(coded.dictionary, coded.indices.to_numpy())

    @classmethod
    def of_series(cls, column: pd.Series) -> "Texts":
        """The same for a frame's column, with each value under its `name_of`."""
        try:
            codes, values = column.array.factorize()
        except TypeError as error:
            raise _nested(column, error) from error
        names = [v if type(v) is str else name_of(v) for v in values.tolist()]
        if (codes < 0).any():
            codes, names = codes % (len(names) + 1), [*names, ""]
        return cls(pa.array(names, pa.string()), codes)

    def trimmed(self) -> "Texts":
        """Drop the blanks around each text."""
        distinct = self.distinct
        # A quote after ", " is not one to a CSV reader, and is still there.
        if pc.any(pc.starts_with(distinct, ' "')).as_py():
            distinct = pc.replace_substring_regex(distinct, '^ "(.*)"$', r"\1")
        return Texts(pc.utf8_trim(distinct, BLANKS), self.codes)

    def without(self, marks: Collection[str]) -> "Texts":
        """Turn the texts that are among `marks`, in any letter case, into nulls."""
        lower = pa.array([mark.strip().lower() for mark in marks], pa.string())
        marked = pc.is_in(pc.utf8_lower(self.distinct), lower)
        return Texts(pc.if_else(marked, None, self.distinct), self.codes)

    def joined(self) -> "Texts":
        """Give equal texts one code, and call a null ""."""
        coded = pc.fill_null(self.distinct, "").dictionary_encode()
        return Texts(coded.dictionary, coded.indices.to_numpy()[self.codes])


def name_of(value: Any) -> str:
    """Name a category, so that 7, 7.0 and "7" are one."""
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if whole else value)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell out a column of any type, with an empty text for a missing value."""
    if pa.types.is_timestamp(column.type):
        seconds = column.cast(pa.timestamp("s", column.type.tz), safe=False)
        column = seconds if seconds.cast(column.type).equals(column) else column
    elif pa.types.is_duration(column.type):
        column = pa.chunked_array([pa.array(stored_numbers(column), from_pandas=True)])
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Mixed, nested or binary.
        text = pa.chunked_array([list(map(_spelt, column.to_pylist()))], pa.string())
    return pc.fill_null(text, "")


def _spelt(cell: Any) -> str:
    if isinstance(cell, timedelta):
        return name_of(cell.total_seconds())
    return "" if cell is None else str(cell)


def stored_numbers(cells: pa.ChunkedArray) -> Floats | None:
    """Return the numbers of a column that stores such; durations are in seconds."""
    stored, types = cells.type, pa.types
    if types.is_duration(stored):
        return np.asarray(np.asarray(cells) / np.timedelta64(1, "s"), float)
    if types.is_decimal(stored):  # Arrow's own cast may miss the nearest float.
        return np.asarray(cells.cast(pa.string()).cast(pa.float64()), float)
    if types.is_integer(stored) or types.is_floating(stored) or stored == pa.bool_():
        return np.asarray(cells.cast(pa.float64(), safe=False), float)
    return None


def texts_and_numbers(cells: pa.ChunkedArray) -> tuple[Texts, Floats | None]:
    """Return a column's texts and, among mixed types, the number that each stores."""
    if not pa.types.is_union(cells.type):
        return Texts.of(cells), None
    places: dict[Any, int] = {}
    codes = [places.setdefault((type(v), v), len(places)) for v in cells.to_pylist()]
    values = [v.total_seconds() if isinstance(v, timedelta) else v for _, v in places]
    texts = Texts(pa.array([_spelt(v) for _, v in places]), np.array(codes))
    numbers = [v if isinstance(v, int | float) else np.nan for v in values]
    return texts.trimmed(), np.array(numbers, float)


def holds_durations(cells: pa.ChunkedArray) -> bool:
    """Tell whether any cell stores a duration."""
    mixed = pa.types.is_union(cells.type)
    types = [field.type for field in cells.type] if mixed else [cells.type]
    return any(map(pa.types.is_duration, types))


def from_values(values: Sequence[Any]) -> pa.Array:
    """Give plain values their type, or a union of types, so that none is changed."""
    types = set(map(type, values)) - {type(None)}
    if types == {date, datetime}:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    if len(types) < 2 or types in ({int, float}, {date, datetime}):
        return pa.array(values)
    order = list(dict.fromkeys(map(type, values)))
    return pa.UnionArray.from_sparse(
        pa.array([order.index(type(value)) for value in values], pa.int8()),
        [pa.array([v if type(v) is kind else None for v in values]) for kind in order],
    )


def cells_of(column: pd.Series) -> pa.ChunkedArray:
    """Return a frame's column as a file would."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found == "complex":
        raise ValueError(
            f"Complex data not supported: split column {column.name!r} into two"
        )
    if found in _NUMBERS:
        cells = pa.array(floats_of(column), from_pandas=True)
    elif isinstance(column.dtype, pd.PeriodDtype):
        cells = pa.array(column.dt.to_timestamp())
    elif found == "string" or column.dtype.kind in "mM":
        cells = pa.array(column, from_pandas=True)
    else:
        filled = column.astype(object).where(column.notna(), None)
        cells = from_values([_plain(cell) for cell in filled])
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def holds_numbers(column: pd.Series) -> bool:
    """Tell whether a frame's column, of categories or not, stores only numbers."""
    values = getattr(column.dtype, "categories", column)
    return pd.api.types.infer_dtype(values, skipna=True) in _NUMBERS


def has_number_type(values: Any) -> bool:
    """Tell whether an array or a column has a type of booleans, integers or floats."""
    return values.dtype.kind in "biuf"


def may_have_lost_digits(numbers: Floats) -> bool:
    """Tell whether any is so large that two whole numbers could have become one."""
    return bool(np.fmax.reduce(abs(numbers), axis=None) >= EXACT_BELOW)


def floats_of(column: pd.Series) -> Floats:
    """Return a column of numbers as floats, with NaN for any missing value."""
    if has_number_type(column):
        return np.asarray(column.array, dtype=float)
    return np.array(column.to_numpy(dtype=object, na_value=np.nan), float)


def _plain(cell: Any) -> Any:
    """Return a number, a duration or a text; a date's text keeps its own offset."""
    if isinstance(cell, timedelta | np.timedelta64):
        return pd.Timedelta(cell).to_pytimedelta()
    if isinstance(cell, int | float | Decimal | np.number | np.bool_):
        return float(cell)
    if isinstance(cell, np.datetime64 | pd.Period):
        cell = cell.start_time if isinstance(cell, pd.Period) else pd.Timestamp(cell)
    return None if cell is None else str(cell)


def _nested(column: pd.Series, error: TypeError) -> TypeError:
    return TypeError(
        f"column {column.name!r} holds nested values ({error}); each cell's "
        "argument must be a string, a date or a number"
    )
