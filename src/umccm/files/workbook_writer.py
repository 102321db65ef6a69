"""Write a table as an Excel workbook of one sheet, each cell with its own type."""

import math
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from umccm.files.layout import Layout, Tables

_SHEET_LIMITS = "1,048,576 rows, 16,384 columns and 32,767 characters in a cell"
_SHEET_ROWS = 2**20
_EXACT_IN_A_SHEET = 10**15  # Excel keeps 15 digits of a whole number.
_FIRST_SUPPORTED_YEAR = 1901  # Excel has no dates before 1900, and miscounts that year.
_ROWS_AT_ONCE = 10_000  # This many rows at a time are converted to Python objects.
_FLOAT_LENGTH = 18  # Characters: the 17 digits that tell floats apart, and a point.
# An empty text, or a number with no leading zero, and too short to be shown as 1E+11.
_PLAIN_NUMBER = r"^(-?(0|[1-9]\d{0,10})(\.\d{1,20})?)?$"
# Excel's format for each type. A datetime is a date too, so it comes first.
_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def write_workbook(path: Path, tables: Tables, layout: Layout) -> None:
    """Write one sheet, a row at a time."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxFileError

    table = _joined(tables)
    rows = chain([layout.header_for(table)], _rows(_with_numbers(table, layout)))
    with TemporaryDirectory() as folder:
        book = Workbook(path, {"constant_memory": True, "tmpdir": folder})
        formats = {
            kind: book.add_format({"num_format": text})
            for kind, text in _TIME_FORMATS.items()
        }
        sheet = book.add_worksheet()
        try:
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    error_code = _write_cell(sheet, row, column, cell, formats)
                    if error_code:
                        raise _does_not_fit(row + 1)
        finally:
            try:
                book.close()
            except XlsxFileError as error:
                raise OSError(f"cannot write the workbook: {error}") from None


def _joined(tables: Tables) -> pa.Table:
    """Join the batches, since a column's type depends on all of its values."""
    batches = []
    n_rows = 1  # The header.
    for table in tables:
        batches.append(table)
        n_rows += len(table)
        if n_rows > _SHEET_ROWS:
            raise _does_not_fit(_SHEET_ROWS + 1)
    return pa.concat_tables(batches)


def _does_not_fit(row: int) -> ValueError:
    return ValueError(
        f"row {row:,} does not fit a sheet, which holds {_SHEET_LIMITS}; "
        "write a .csv or .parquet file"
    )


def _rows(columns: list[pa.ChunkedArray]) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        chunks = [column.slice(start, _ROWS_AT_ONCE).to_pylist() for column in columns]
        yield from zip(*chunks, strict=True)


def _with_numbers(table: pa.Table, layout: Layout) -> list[pa.ChunkedArray]:
    """Return the columns, with a text file's numeric ones converted to numbers."""
    columns = list(table.columns)
    # Beside decimal commas, 1.234 may be a thousand and more.
    has_decimal_points = layout.separator == "," or not layout.decimal_comma
    if layout.separator and has_decimal_points:
        n_copied = len(layout.header)
        columns[:n_copied] = map(_numbers_if_lossless, columns[:n_copied])
    return columns


def _numbers_if_lossless(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert texts to numbers, unless that loses a digit or merges two values."""
    if not pc.all(pc.match_substring_regex(column, _PLAIN_NUMBER)).as_py():
        return column
    texts = pc.if_else(pc.equal(column, ""), None, column)
    numbers = texts.cast(pa.float64())
    significant = pc.utf8_ltrim(column, "-0.")
    keeps_digits = pc.max(pc.utf8_length(significant)).as_py() <= _FLOAT_LENGTH
    stay_distinct = pc.count_distinct(numbers) == pc.count_distinct(texts)
    return numbers if keeps_digits and stay_distinct else column


def _write_cell(
    sheet: Any, row: int, column: int, cell: Any, formats: dict[type, Any]
) -> Any:
    """Write one cell, never as a formula or a link. Return non-zero if it can't fit.

    What Excel cannot hold as it is, such as a date with a zone, is written as text.
    """
    is_float = isinstance(cell, float)
    if cell is None or cell == "" or (is_float and math.isnan(cell)):
        return 0
    if isinstance(cell, bool):
        return sheet.write_boolean(row, column, cell)
    is_short_integer = isinstance(cell, int) and abs(cell) < _EXACT_IN_A_SHEET
    if is_short_integer or (is_float and math.isfinite(cell)):
        return sheet.write_number(row, column, cell)
    has_zone = getattr(cell, "tzinfo", None) is not None
    is_too_early = isinstance(cell, date) and cell.year < _FIRST_SUPPORTED_YEAR
    if not has_zone and not is_too_early:
        for kind, cell_format in formats.items():
            if isinstance(cell, kind):
                return sheet.write_datetime(row, column, cell, cell_format)
    return sheet.write_string(row, column, str(cell))
