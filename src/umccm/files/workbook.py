"""Read one sheet of an Excel workbook, each cell with its own type."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from umccm.core.messages import advised
from umccm.files.header import HEAD_ROWS, Header, find_header
from umccm.files.limits import MAX_CELLS
from umccm.files.options import Options
from umccm.files.source import Batch, Source
from umccm.parsing.cells import EXACT_BELOW, from_values
from umccm.parsing.names import find, listed

MAX_UNPACKED = 2**30  # A workbook that unpacks to more than this many bytes is refused.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
# The tag that opens a cell in a sheet's XML, as in <c r="B7" t="s">. A cell that is
# only formatted has a tag that closes itself with "/>", and does not match.
_FILLED_CELL = re.compile(
    rb""" r=["'](?P<column>[A-Z]{1,9})(?P<row>\d{1,12})["']"""
    rb"[^<>/]{0,200}>"
)
_LONGEST_TAG = 256  # Bytes; no match of `_FILLED_CELL` is longer.
_CHUNK = 2**22  # Bytes of XML that are searched at a time.

_Rows = list[list[Any]]


def open_workbook(path: Path, options: Options) -> Source:
    """Read the sheet that the user names, or else the only one with a table."""
    try:
        # A true .xls file is no zip archive, and its format keeps its sheets small.
        if path.suffix.lower() != ".xls" or zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            sheet, sheet_notes = _choose_sheet(book, options.sheet)
            rows = sheet.to_python(skip_empty_area=False)
            merged = [_Merged(*start, *end) for start, end in sheet.merged_cell_ranges]
    except (calamine.CalamineError, *_ZIP_ERRORS) as error:
        raise ValueError(
            f"it is damaged, locked with a password, or not a workbook ({error})"
        ) from None
    head = rows[: HEAD_ROWS + max(options.header or 0, 0)]
    texts = [[str(_as_shown(cell)) for cell in row] for row in head]
    written, rows_above, header_notes = find_header(texts, options.header)
    # This comes after `find_header`, or a title that is merged over the table would
    # pass for its header.
    _fill_merged(rows, [cells for cells in merged if cells.top >= rows_above])
    columns = [_column(cells) for cells in zip(*rows[rows_above:], strict=True)]
    row_numbers = np.arange(rows_above, len(rows)) + 1
    batches = [Batch(pa.table(columns, written), row_numbers)] if columns else []
    return Source(Header(written), iter(batches), options, sheet_notes + header_notes)


class _Merged(NamedTuple):
    """The first and last row and column of a merged cell, counted from 0."""

    top: int
    left: int
    bottom: int
    right: int


def _fill_merged(rows: _Rows, merged: list[_Merged]) -> None:
    """Copy each merged cell's value, which only its first row holds, to its others.

    It is not copied sideways: a remark across several columns is no value of each.
    """
    for top, left, bottom, _ in merged:
        # An empty merged cell may lie outside the values that were read.
        if top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                if any(cell != "" for cell in row):  # An empty row stays one.
                    row[left] = rows[top][left]


def _check_size(path: Path) -> None:
    """Refuse an .xlsx file that would take too much memory, before it is loaded."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
            raise ValueError(
                f"it unpacks to more than the limit of {MAX_UNPACKED:,} bytes; "
                "save the sheet as CSV"
            )
        if "xl/workbook.xml" not in archive.namelist():
            raise zipfile.BadZipFile("no workbook inside")
        for entry in archive.infolist():
            with archive.open(entry) as content:
                _check_extent(content)


def _check_extent(xml: IO[bytes]) -> None:
    """Refuse a sheet whose values lie too far apart.

    Calamine allocates the whole rectangle around them, and aborts Python if it cannot.
    """
    height = width = 0
    chunk = b""
    while more := xml.read(_CHUNK):
        chunk = chunk[-_LONGEST_TAG:] + more  # A tag may lie across two chunks.
        if cells := _FILLED_CELL.findall(chunk):
            columns, rows = zip(*cells, strict=True)
            height = max(height, *map(int, set(rows)))
            width = max(width, *map(_column_number, set(columns)))
        if height * width > MAX_CELLS:
            raise ValueError(
                f"a sheet's values span {height:,} rows by {width:,} columns, over the "
                f"limit of {MAX_CELLS:,} cells; delete stray cells, or save it as CSV"
            )


def _column_number(letters: bytes) -> int:
    """Count a sheet's columns up to the one with these letters.

    >>> _column_number(b"A"), _column_number(b"AB")
    (1, 28)
    """
    number = 0
    for letter in letters.decode():
        number = number * len(ascii_uppercase) + ascii_uppercase.index(letter) + 1
    return number


def _choose_sheet(
    book: calamine.CalamineWorkbook, name: str | None
) -> tuple[calamine.CalamineSheet, list[str]]:
    """Load the sheet to read. Return it, and a note if it was picked from several."""
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    if name is not None:
        return load(find(name, book.sheet_names, "sheet")), []
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        and sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    if len(visible) == 1:
        return load(visible[0]), []
    sheets = map(load, visible)
    with_table = (sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1)
    found = list(islice(with_table, 2))  # Two are enough to be ambiguous.
    if len(found) != 1:
        cause = f"its sheets are {listed(book.sheet_names)}"
        raise ValueError(advised(cause, "choose one with sheet="))
    return found[0], [f"read sheet {found[0].name!r}, the only one with a table"]


def _as_shown(cell: Any) -> Any:
    """Make an int of a whole number, which Excel stores as a float like any other."""
    is_whole = isinstance(cell, float) and cell.is_integer()
    return int(cell) if is_whole and abs(cell) < EXACT_BELOW else cell


def _column(cells: Sequence[Any]) -> pa.Array:
    return from_values([None if cell == "" else _as_shown(cell) for cell in cells])
