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

EXACT_BELOW = 2**53  # A float64 holds every whole number below this exactly.
_DATES_OR_DURATIONS = "Mm"  # NumPy's kinds of type
# What `pandas.api.types.infer_dtype` calls a column of numbers.
_NUMBERS = {"boolean", "decimal", "floating", "integer", "mixed-integer-float"}


class Texts(NamedTuple):
    """A column as its distinct texts, so that each is read only once.

    Row `i` has the text ``distinct[codes[i]]``. After a change to the texts, some may
    be equal, or null, until they are `joined`.
    """

    distinct: pa.Array
    codes: NDArray[np.integer[Any]]

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Texts":
        """Find the distinct texts of a column, and trim them."""
        return cls.as_written(column).trimmed()

    @classmethod
    def as_written(cls, column: pa.ChunkedArray) -> "Texts":
        """Find the distinct texts of a column. A missing value is an empty one."""
        coded = as_text(column).combine_chunks().dictionary_encode()
        return cls(coded.dictionary, coded.indices.to_numpy())

    @classmethod
    def of_series(cls, column: pd.Series, name: str | None = None) -> "Texts":
        """Find the distinct texts of a frame's column, untrimmed, by `name_of`.

        A missing value is "". `name` is for an error, if the column has none.
        """
        try:
            codes, values = column.array.factorize()
        except (TypeError, pa.ArrowNotImplementedError) as error:
            raise TypeError(
                f"column {name or column.name!r} holds nested values, such as lists; "
                "drop it or unpack it, as each cell's argument must be a string, a "
                "date or a number"
            ) from error
        names = [
            str(v) if type(v) in (str, int) else name_of(v) for v in values.tolist()
        ]
        is_missing = codes < 0
        if is_missing.any():
            codes = np.where(is_missing, len(names), codes)
            names.append("")
        return cls(pa.array(names, pa.string()), codes)

    def trimmed(self) -> "Texts":
        """Drop the blanks around each text, and leftover quotes."""
        distinct = self.distinct
        # After a comma and a space, a CSV reader leaves a field's quotes in place.
        if pc.any(pc.starts_with(distinct, ' "')).as_py():
            distinct = pc.replace_substring_regex(distinct, '^ "(.*)"$', r"\1")
        return Texts(pc.utf8_trim(distinct, BLANKS), self.codes)

    def without(self, markers: Collection[str]) -> "Texts":
        """Turn the texts that are among `markers`, in any letter case, into nulls."""
        lower = pa.array([marker.strip().lower() for marker in markers], pa.string())
        is_marker = pc.is_in(pc.utf8_lower(self.distinct), lower)
        return Texts(pc.if_else(is_marker, None, self.distinct), self.codes)

    def joined(self) -> "Texts":
        """Merge duplicate texts into one code, and replace null by ""."""
        coded = pc.fill_null(self.distinct, "").dictionary_encode()
        return Texts(coded.dictionary, coded.indices.to_numpy()[self.codes])


def name_of(value: Any) -> str:
    """Return a value's text as a category, which is the same for 7, 7.0 and "7"."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, timedelta | np.timedelta64):  # Each prints in its own way.
        return str(pd.Timedelta(value))
    return str(value)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert a column of any type to text; a missing value becomes ""."""
    if pa.types.is_timestamp(column.type):
        # Arrow would write six or nine zeros after whole seconds.
        in_seconds = column.cast(pa.timestamp("s", column.type.tz), safe=False)
        if in_seconds.cast(column.type).equals(column):
            column = in_seconds
    elif pa.types.is_duration(column.type):
        seconds = pa.array(stored_numbers(column), from_pandas=True)
        column = pa.chunked_array([seconds])
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Mixed, nested or binary.
        text = pa.chunked_array(
            [list(map(_cell_as_text, column.to_pylist()))], pa.string()
        )
    return pc.fill_null(text, "")


def _cell_as_text(cell: Any) -> str:
    """Convert one cell to text, as `as_text` does a column."""
    if isinstance(cell, timedelta):
        return name_of(cell.total_seconds())
    return "" if cell is None else str(cell)


def stored_numbers(cells: pa.ChunkedArray) -> Floats | None:
    """Return a numeric or duration column as floats (seconds); otherwise None."""
    stored, types = cells.type, pa.types
    if types.is_duration(stored):
        return np.asarray(np.asarray(cells) / np.timedelta64(1, "s"), float)
    if types.is_decimal(stored):  # Arrow's own cast may miss the nearest float.
        return np.asarray(cells.cast(pa.string()).cast(pa.float64()), float)
    if types.is_integer(stored) or types.is_floating(stored) or stored == pa.bool_():
        return np.asarray(cells.cast(pa.float64(), safe=False), float)
    return None


def texts_and_numbers(cells: pa.ChunkedArray) -> tuple[Texts, Floats | None]:
    """Return a column's texts, and the number that each stores, or else NaN.

    Only a column of mixed types, such as a workbook's, has numbers among its texts.
    """
    if not pa.types.is_union(cells.type):
        return Texts.of(cells), None
    code_of: dict[tuple[type, Any], int] = {}  # With the type, as True equals 1.
    codes = []
    for cell in cells.to_pylist():
        codes.append(code_of.setdefault((type(cell), cell), len(code_of)))
    distinct = [cell for _, cell in code_of]
    texts = Texts(pa.array([_cell_as_text(cell) for cell in distinct]), np.array(codes))
    return texts.trimmed(), np.array([_number_in(cell) for cell in distinct], float)


def _number_in(cell: Any) -> float:
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    return cell if isinstance(cell, int | float) else np.nan


def holds_durations(cells: pa.ChunkedArray) -> bool:
    """Tell whether any cell stores a duration."""
    is_mixed = pa.types.is_union(cells.type)
    types = [field.type for field in cells.type] if is_mixed else [cells.type]
    return any(map(pa.types.is_duration, types))


def from_values(values: Sequence[Any]) -> pa.Array:
    """Make an Arrow array of Python values; a union if their types are mixed."""
    types = set(map(type, values)) - {type(None)}
    if types == {date, datetime}:  # A day alone is its midnight.
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
        return pa.array(values)
    if len(types) < 2 or types == {int, float}:
        return pa.array(values)
    # A sparse union has a full column for each type, and says which one each row uses.
    value_types = list(dict.fromkeys(map(type, values)))
    type_ids = pa.array([value_types.index(type(value)) for value in values], pa.int8())
    columns = [
        pa.array([value if type(value) is value_type else None for value in values])
        for value_type in value_types
    ]
    return pa.UnionArray.from_sparse(type_ids, columns)


def cells_of(column: pd.Series) -> pa.ChunkedArray:
    """Return a frame's column as Arrow cells, such as a file's reader gives."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    inferred_type = pd.api.types.infer_dtype(column, skipna=True)
    if inferred_type == "complex":
        raise ValueError(
            f"Complex data not supported: split column {column.name!r} into two"
        )
    if inferred_type in _NUMBERS:
        cells = pa.array(floats_of(column), from_pandas=True)
    elif isinstance(column.dtype, pd.PeriodDtype):
        cells = pa.array(column.dt.to_timestamp())
    elif inferred_type == "string" or column.dtype.kind in _DATES_OR_DURATIONS:
        cells = pa.array(column, from_pandas=True)
    else:
        objects = column.astype(object).where(column.notna(), None)
        cells = from_values([_plain(cell) for cell in objects])
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def holds_numbers(column: pd.Series) -> bool:
    """Tell whether a frame's column, of categories or not, stores only numbers."""
    values = getattr(column.dtype, "categories", column)
    return pd.api.types.infer_dtype(values, skipna=True) in _NUMBERS


def has_number_type(values: Any) -> bool:
    """Tell whether an array or a column has a type of booleans, integers or floats."""
    return values.dtype.kind in "biuf"


def may_have_lost_digits(numbers: Floats) -> bool:
    """Whether any is so large that distinct integers could round to one float."""
    return bool(np.fmax.reduce(abs(numbers), axis=None) >= EXACT_BELOW)


def floats_of(column: pd.Series) -> Floats:
    """Return a column of numbers as floats, with NaN for any missing value."""
    if has_number_type(column):
        return np.asarray(column.array, dtype=float)
    return np.array(column.to_numpy(dtype=object, na_value=np.nan), float)


def _plain(cell: Any) -> Any:
    """Return a cell of a mixed column as a number, a duration or a text.

    A date becomes text, which keeps its own offset; an Arrow column has just one zone.
    """
    if isinstance(cell, timedelta | np.timedelta64):
        return pd.Timedelta(cell).to_pytimedelta()
    if isinstance(cell, int | float | Decimal | np.number | np.bool_):
        return float(cell)
    if isinstance(cell, pd.Period):
        return str(cell.start_time)
    if isinstance(cell, np.datetime64):
        return str(pd.Timestamp(cell))
    return None if cell is None else str(cell)
