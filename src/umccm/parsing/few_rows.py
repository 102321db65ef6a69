"""The fast path for reading one row, or a few: cell by cell, in plain Python.

pandas takes longer to extract one column than this takes to read a row. It handles only
*plain* cells, which need no parsing. A column with any other cell falls back on the
slow path: its reader in `scoring`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from umccm.core.arrays import Floats, Indices, Table
from umccm.parsing import arrow, frames
from umccm.parsing.cells import EXACT_BELOW
from umccm.parsing.dates import DATE_TYPE
from umccm.parsing.scoring import CategoryReader, NumberReader
from umccm.parsing.spellings.missing import markers_to_nan

# Exact types, as a subclass may mean something else: NumPy's duration is an integer.
_PLAIN_NUMBERS = {
    bool,
    np.bool_,
    int,
    np.int32,
    np.int64,
    float,
    np.float32,
    np.float64,
}
_PLAIN_CATEGORIES = {str, int, float, np.int64, np.float64}
_MICROSECONDS = 1e6  # in a second

Cells = list[list[Any]]  # By row.


def cells_of(table: Table) -> Cells:
    """Return the cells of a few rows, each with its own type."""
    try:
        if isinstance(table, pd.DataFrame) and len(table) == 1:
            # This is quicker. But beside floats, whole numbers become floats too.
            row = table.iloc[0].tolist()
            if not any(type(c) is float and abs(c) >= EXACT_BELOW for c in row):
                return [row]
        return list(np.asarray(table, object).tolist())
    except (pa.ArrowInvalid, NotImplementedError):
        # Arrow neither rounds a long whole number, nor converts its view types.
        return list(np.asarray(arrow.frame_without_views(table), object).tolist())


def numbers_in(
    table: Table, cells: Cells, readers: Sequence[NumberReader], missing: list[str]
) -> Floats:
    """Return the readers' columns of a table, whose `cells` these are."""
    rows = [[_number(row[r.position], r.is_date) for r in readers] for row in cells]
    numbers = markers_to_nan(np.array(rows, float), missing)
    for k in _columns_with_none(rows):
        numbers[:, k] = readers[k].read(frames.column_of(table, readers[k].position))
    return numbers


def codes_in(table: Table, cells: Cells, readers: Sequence[CategoryReader]) -> Indices:
    """Return the readers' columns of categories, as `numbers_in` does numbers."""
    rows = [[_code(row[r.position], r.code_by_cell) for r in readers] for row in cells]
    for k in _columns_with_none(rows):
        codes = readers[k].read(frames.column_of(table, readers[k].position))
        for row, code in zip(rows, codes, strict=True):
            row[k] = code
    return np.array(rows, np.intp)


def _columns_with_none(rows: Cells) -> set[int]:
    """Return the columns in which some cell was not plain."""
    incomplete_rows = [row for row in rows if None in row]
    return {
        k for row in incomplete_rows for k, value in enumerate(row) if value is None
    }


def _number(cell: Any, is_date: bool) -> float | None:
    """Return the number in a plain cell, or None if it needs the slow path."""
    if not is_date:
        if cell is None:
            return np.nan
        return cell if type(cell) in _PLAIN_NUMBERS else None
    if type(cell) is pd.Timestamp and cell.tzinfo is None:
        microseconds = cell.asm8.astype(DATE_TYPE).astype(np.int64)
        return float(microseconds / _MICROSECONDS)
    return None


def _code(cell: Any, code_by_cell: dict[Any, int]) -> int | None:
    """Return the code of a plain cell, or None if it needs the slow path."""
    if cell is not None and type(cell) not in _PLAIN_CATEGORIES:
        return None
    is_nan = cell != cell
    return code_by_cell.get(None if is_nan else cell)
