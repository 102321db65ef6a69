"""Read or write one sheet of an Excel workbook, each cell with its own type."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import python_calamine as calamine

from umccm.core.messages import advised
from umccm.files.header import HEAD_ROWS, find_header
from umccm.files.source import MAX_CELLS, Batch, Options, Source, Tables
from umccm.parsing.cells import from_values
from umccm.parsing.names import find, listed

MAX_UNPACKED = 2**30  # Bytes.
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,9})(\d{1,12})["'][^<>/]{0,200}>""")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_SHEET_LIMITS = "1,048,576 rows, 16,384 columns and 32,767 characters in a cell"
_SHEET_ROWS, _ROWS_AT_ONCE = 2**20, 10_000
_FLOAT_LENGTH = 18  # Characters: the 17 digits that tell floats apart, and a point.
_TIMES = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
# What a spreadsheet can hold as a number without losing a digit or a leading zero.
_PLAIN_NUMBER = r"^(-?(0|[1-9]\d{0,10})(\.\d{1,20})?)?$"


def open_workbook(path: Path, options: Options) -> Source:
    """Read the sheet that the user names, or else the only one with a table."""
    notes: list[str] = []
    try:
        if path.suffix.lower() != ".xls" or zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            sheet = _sheet(book, options.sheet, notes)
            rows = sheet.to_python(skip_empty_area=False)
    except (calamine.CalamineError, *_DAMAGE) as error:
        raise ValueError(
            f"it is damaged, locked with a password, or not a workbook ({error})"
        ) from None
    head = rows[: HEAD_ROWS + max(options.header or 0, 0)]
    texts = [[str(_plain(cell)) for cell in row] for row in head]
    header, above = find_header(texts, options.header, notes)
    columns = [_column(cells) for cells in zip(*rows[above:], strict=True)]
    numbers = np.arange(above, len(rows)) + 1
    batches = [Batch(pa.table(columns, header), numbers)] if columns else []
    return Source(header, iter(batches), notes)


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise ValueError(
                f"it unpacks to more than the limit of {MAX_UNPACKED:,} bytes; "
                "save the sheet as CSV"
            )
        if "xl/workbook.xml" not in archive.namelist():
            raise zipfile.BadZipFile("no workbook inside")
        for part in archive.infolist():
            with archive.open(part) as content:
                _check_extent(content)


def _check_extent(xml: IO[bytes]) -> None:
    """Calamine allots the whole rectangle around the values, and aborts if it can't."""
    height = width = 0
    chunk = b""
    while more := xml.read(2**22):
        chunk = chunk[-256:] + more
        if cells := _FILLED_CELL.findall(chunk):
            columns, rows = map(set, zip(*cells, strict=True))
            height = max(height, *map(int, rows))
            width = max(width, *map(_column_number, columns))
        if height * width > MAX_CELLS:
            raise ValueError(
                f"a sheet's values span {height:,} rows by {width:,} columns, over the "
                f"limit of {MAX_CELLS:,} cells; delete stray cells, or save it as CSV"
            )


def _column_number(letters: bytes) -> int:
    return int(sum((code - 64) * 26**i for i, code in enumerate(reversed(letters))))


def _sheet(book: calamine.CalamineWorkbook, name: str | None, notes: list[str]) -> Any:
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if name is not None:
        return load(find(name, book.sheet_names, "sheet"))
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        and sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    if len(visible) == 1:
        return load(visible[0])
    tables = (s for s in map(load, visible) if min(s.height, s.width) > 1)
    table, another = next(tables, None), next(tables, None)
    if table is None or another is not None:
        cause = f"its sheets are {listed(book.sheet_names)}"
        raise ValueError(advised(cause, "choose one with sheet="))
    notes.append(f"read sheet {table.name!r}, the only one with a table")
    return table


def _plain(cell: Any) -> Any:
    """Excel stores every number as a float, and shows a whole one without a point."""
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return int(cell) if whole else cell


def _column(cells: Sequence[Any]) -> pa.Array:
    return from_values([None if cell == "" else _plain(cell) for cell in cells])


def write_workbook(path: Path, tables: Tables, source: Source) -> None:
    """Write one sheet, a row at a time."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxFileError

    table = _one_sheet(tables)
    columns = list(_sheet_columns(table, source))
    rows = (
        row
        for start in range(0, len(table), _ROWS_AT_ONCE)
        for row in zip(
            *(c[start : start + _ROWS_AT_ONCE].to_pylist() for c in columns),
            strict=True,
        )
    )
    with TemporaryDirectory() as folder:
        book = Workbook(path, {"constant_memory": True, "tmpdir": folder})
        formats = {k: book.add_format({"num_format": f}) for k, f in _TIMES.items()}
        sheet = book.add_worksheet()
        try:
            for row, cells in enumerate(chain([source.header_for(table)], rows)):
                for column, cell in enumerate(cells):
                    if _write_cell(sheet, row, column, cell, formats):
                        raise _misfit(row + 1)
        finally:
            try:
                book.close()
            except XlsxFileError as error:
                raise OSError(f"cannot write the workbook: {error}") from None


def _one_sheet(tables: Tables) -> pa.Table:
    """Join the batches, since a column's type goes by all of its values."""
    held, n_rows = [], 0
    for table in tables:
        held.append(table)
        if (n_rows := n_rows + len(table)) >= _SHEET_ROWS:
            raise _misfit(_SHEET_ROWS + 1)
    return pa.concat_tables(held)


def _misfit(row: int) -> ValueError:
    return ValueError(
        f"row {row:,} does not fit a sheet, which holds {_SHEET_LIMITS}; "
        "write a .csv or .parquet file"
    )


def _sheet_columns(table: pa.Table, source: Source) -> Iterator[pa.ChunkedArray]:
    """Make numbers of a text file's plain ones, unless two values would become one."""
    typeless = source.separator and (
        source.separator == "," or not source.decimal_comma
    )
    for position, column in enumerate(table.columns):
        given = typeless and position < len(source.header)
        if given and pc.all(pc.match_substring_regex(column, _PLAIN_NUMBER)).as_py():
            texts = pc.if_else(pc.equal(column, ""), None, column)
            numbers = texts.cast(pa.float64())
            digits = pc.utf8_length(pc.utf8_ltrim(column, "-0."))
            is_exact = pc.max(digits).as_py() <= _FLOAT_LENGTH
            if is_exact and pc.count_distinct(numbers) == pc.count_distinct(texts):
                column = numbers
        yield column


def _write_cell(
    sheet: Any, row: int, column: int, cell: Any, formats: dict[type, Any]
) -> Any:
    """Write one cell, never as a formula or a link. Return non-zero if it can't fit."""
    if cell is None or cell == "" or cell != cell:
        return 0
    if isinstance(cell, bool):
        return sheet.write_boolean(row, column, cell)
    if (isinstance(cell, float) and math.isfinite(cell)) or (
        isinstance(cell, int) and abs(cell) < 10**15
    ):
        return sheet.write_number(row, column, cell)
    kind = next((k for k in (datetime, timedelta) if isinstance(cell, k)), type(cell))
    zoned, early = getattr(cell, "tzinfo", None), getattr(cell, "year", 1901) <= 1900
    if kind in formats and not zoned and not early:
        return sheet.write_datetime(row, column, cell, formats[kind])
    return sheet.write_string(row, column, str(cell))
