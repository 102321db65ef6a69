"""Open a table file of any format, and pass on its rows of data."""

import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import parquet

from umccm.datasets.arff import is_arff, open_arff
from umccm.datasets.delimited import open_delimited
from umccm.datasets.names import listed, shown
from umccm.datasets.source import (
    BATCH_CELLS,
    BLANKS,
    MAX_FIELD,
    Options,
    Rows,
    Source,
    as_text,
    check_width,
)
from umccm.datasets.spellings import read_numbers
from umccm.datasets.workbook import open_workbook

_WORKBOOK = (".xlsx", ".xlsm", ".xls")
_PARQUET = (".parquet", ".pq")
_BINARY = _WORKBOOK + _PARQUET
_FOREIGN = {".ods", ".xlsb", ".numbers", ".json", ".jsonl", ".zip", ".gz", ".pdf"}
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totaal|totale):?", re.I)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a file's content into an error that names it."""
    try:
        yield
    except (ValueError, OSError, OverflowError, pa.ArrowException) as error:
        if isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        cause = f"it is damaged or cannot be read ({str(error).strip()})"
        if type(error) is ValueError:
            cause = str(error)
        elif isinstance(error, UnicodeError) and path.suffix.lower() not in _BINARY:
            cause = (
                "it is not text in the expected encoding; name the right one with "
                "--encoding, such as cp1252 or utf-16"
            )
        raise ValueError(f"{path}: {cause}") from None


def open_table(path: Path, options: Options) -> Source:
    """Open a file. Read its batches inside `blaming`."""
    with blaming(path):
        source = _open(path, options)
        check_width(len(source.header))
    source.batches = _data_rows(source, source.batches)
    return source


def _open(path: Path, options: Options) -> Source:
    suffix = path.suffix.lower()
    if not stat.S_ISREG(path.stat().st_mode):
        raise ValueError("it is a folder or a pipe, not a file")
    if suffix in _FOREIGN:
        raise ValueError("only CSV, TSV, Excel, Parquet, ARFF and KEEL files are read")
    if suffix in _WORKBOOK:
        return open_workbook(path, options)
    if suffix in _PARQUET:
        return _open_parquet(path)
    if suffix == ".arff" or (suffix not in (".csv", ".tsv") and is_arff(path, options)):
        return open_arff(path, options)
    return open_delimited(path, options)


def _open_parquet(path: Path) -> Source:
    file = parquet.ParquetFile(
        pa.OSFile(bytes(path)), buffer_size=2**16, pre_buffer=False
    )
    schema = file.schema_arrow

    def batches() -> Iterator[Rows]:
        done = 0
        with file:
            for batch in file.iter_batches(BATCH_CELLS // max(len(schema), 1) or 1):
                batch.validate(full=True)
                numbers = np.arange(batch.num_rows) + done + 1
                yield Rows(pa.Table.from_batches([batch]), numbers)
                done += batch.num_rows

    categorical = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    kinds, facts = dict.fromkeys(categorical, "category"), file.metadata
    pages = sum(facts.row_group(i).total_byte_size for i in range(facts.num_row_groups))
    # A run of equal values takes next to no room, even in a page that is unpacked.
    unpacked = max(pages, 8 * facts.num_rows * facts.num_columns)
    return Source(schema.names, batches(), kinds=kinds, unpacked=unpacked)


def _data_rows(source: Source, batches: Iterator[Rows]) -> Iterator[Rows]:
    """Name the columns and skip the rows that are not data, with a note of each."""
    patterns = {"empty": [""] * len(source.header), "repeated header": source.header}
    skipped: dict[str, list[int]] = {what: [] for what in (*patterns, "totals")}
    found = False
    for cells, numbers in batches:
        rows = Rows(cells.rename_columns(source.names), numbers)
        _check_fields(rows)
        for what, pattern in patterns.items():
            mask = _rows_like(rows.cells, pattern)
            skipped[what] += rows.numbers[mask].tolist()
            rows = rows.where(~mask)
        if _ends_in_totals(rows.cells):
            skipped["totals"].append(rows.numbers[-1])
            rows = Rows(rows.cells[:-1], rows.numbers[:-1])
        if len(rows.numbers):
            found = True
            yield rows
    if not found:
        raise ValueError("it has no rows below the column names")
    for what, places in skipped.items():
        if places:
            source.notes.append(f"skipped {what} row {listed(places, 5)}")


def _check_fields(rows: Rows) -> None:
    for name, column in zip(rows.cells.column_names, rows.cells.columns, strict=True):
        is_text = column.type in (pa.string(), pa.large_string())
        if is_text and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_FIELD:
            row = pc.index(pc.greater(pc.utf8_length(column), MAX_FIELD), True).as_py()
            if row >= 0:
                raise ValueError(
                    f"row {rows.numbers[row]}, column {shown(name)} is over the limit "
                    f"of {MAX_FIELD:,} characters"
                )


def _rows_like(cells: pa.Table, pattern: Sequence[str]) -> NDArray[np.bool_]:
    """Mark the rows that spell out `pattern`. One column mostly rules out all."""
    mask = np.ones(len(cells), dtype=bool)
    for column, text in zip(cells.columns, pattern, strict=True):
        trimmed = pc.utf8_trim(as_text(column.filter(mask)), BLANKS)
        mask[mask] = pc.equal(trimmed, text.strip(BLANKS)).to_numpy()
        if not mask.any():
            break
    return mask


def _ends_in_totals(cells: pa.Table) -> bool:
    """A totals row says so, and in some column it is the sum of the rows above."""
    if len(cells) < 3:
        return False
    last = (as_text(column[-1:])[0].as_py().strip(BLANKS) for column in cells.columns)
    if not _TOTAL.fullmatch(next(filter(None, last), "")):
        return False
    for column in cells.columns:
        text = pc.utf8_trim(as_text(column), BLANKS).combine_chunks()
        for values in read_numbers(text).values():
            several = np.count_nonzero(np.nan_to_num(values[:-1])) > 1
            if several and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3):
                return True
    return False
