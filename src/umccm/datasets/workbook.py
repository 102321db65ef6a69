"""Read one sheet of an Excel workbook, each cell with its own type."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from umccm.datasets.header import HEAD_ROWS, find_header
from umccm.datasets.names import find, listed
from umccm.datasets.source import (
    MAX_CELLS,
    MAX_UNPACKED,
    Options,
    Rows,
    Source,
    unnamed,
)

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,9})(\d{1,12})["'][^<>/]{0,200}>""")
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def open_workbook(path: Path, options: Options) -> Source:
    """Read the sheet that the user names, or else the only one with a table."""
    notes: list[str] = []
    try:
        if path.suffix.lower() != ".xls" or zipfile.is_zipfile(path):
            _check_size(path)
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            sheet = _sheet(book, options.sheet, notes)
            rows = sheet.to_python(skip_empty_area=False)
    except _DAMAGE as error:
        raise ValueError(
            f"it is damaged, locked with a password, or not a workbook ({error})"
        ) from None
    head = rows[: HEAD_ROWS + max(options.header or 0, 0)]
    texts = [[str(_plain(cell)) for cell in row] for row in head]
    header, above = find_header(texts, options.header, notes)
    cells = unnamed([_column(cells) for cells in zip(*rows[above:], strict=True)])
    batches = [Rows(cells, np.arange(above, len(rows)) + 1)] if rows[above:] else []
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


def _sheet(book: CalamineWorkbook, name: str | None, notes: list[str]) -> CalamineSheet:
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if name is not None:
        return load(find(name, book.sheet_names, "sheet"))
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible
        and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(visible) == 1:
        return load(visible[0])
    tables = (s for s in map(load, visible) if min(s.height, s.width) > 1)
    table, another = next(tables, None), next(tables, None)
    if table is None or another is not None:
        raise ValueError(f"choose a sheet with --sheet: {listed(book.sheet_names)}")
    notes.append(f"read sheet {table.name!r}, the only one with a table")
    return table


def _plain(cell: Any) -> Any:
    """Excel stores every number as a float, and shows a whole one without a point."""
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return int(cell) if whole else cell


def _column(cells: Sequence[Any]) -> pa.Array:
    """Give a column its cells' type, or a union of types, so that none is changed."""
    values = [None if cell == "" else _plain(cell) for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types == {date, datetime}:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    if len(types) < 2 or types in ({int, float}, {date, datetime}):
        return pa.array(values)
    order = list(set(map(type, values)))
    return pa.UnionArray.from_sparse(
        pa.array([order.index(type(value)) for value in values], pa.int8()),
        [pa.array([v if type(v) is kind else None for v in values]) for kind in order],
    )
