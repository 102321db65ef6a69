"""Choose a file's format by its name; pass on its rows of data, or write some."""

import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from umccm.core.messages import about, advised
from umccm.core.output import replacing
from umccm.files import arff, delimited, parquet, workbook, workbook_writer
from umccm.files.source import MAX_FIELD, OTHER_ENCODING, Batch, Options, Source, Tables
from umccm.parsing.cells import as_text
from umccm.parsing.names import listed, shown
from umccm.parsing.spellings import BLANKS, read_numbers

_WORKBOOK = (".xlsx", ".xlsm", ".xls")
_PARQUET = (".parquet", ".pq")
_BINARY = _WORKBOOK + _PARQUET
_FOREIGN = {".ods", ".xlsb", ".numbers", ".json", ".jsonl", ".zip", ".gz", ".pdf"}
_WRITERS: dict[str, Callable[[Path, Tables, Source], None]] = {
    ".xlsx": workbook_writer.write_workbook,
    ".parquet": parquet.write_parquet,
    ".tsv": partial(delimited.write_delimited, separator="\t"),
    **dict.fromkeys((".csv", ".txt", ""), delimited.write_delimited),
}
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totaal|totale):?", re.I)


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a file's content into an error that names it."""
    try:
        yield
    except (ValueError, OSError, OverflowError, pa.ArrowException) as error:
        if isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        cause = f"it is damaged or cannot be read ({str(error).strip()})"
        if type(error) is ValueError:
            cause = error.args[0]
        elif isinstance(error, UnicodeError) and path.suffix.lower() not in _BINARY:
            cause = advised("it is not text in the expected encoding", OTHER_ENCODING)
        raise ValueError(about(path, cause)) from None


def open_table(path: Path, options: Options) -> Source:
    """Open a file. Read its batches inside `errors_naming`."""
    with errors_naming(path):
        source = _open(path, options)
    source.options = options
    source.batches = _data_rows(source, source.batches)
    return source


def _open(path: Path, options: Options) -> Source:
    suffix = path.suffix.lower()
    if not stat.S_ISREG(path.stat().st_mode):
        raise ValueError("it is a folder or a pipe, not a file")
    if suffix in _FOREIGN:
        raise ValueError("only CSV, TSV, Excel, Parquet, ARFF and KEEL files are read")
    if suffix in _WORKBOOK:
        return workbook.open_workbook(path, options)
    if suffix in _PARQUET:
        return parquet.open_parquet(path)
    may_be_keel = suffix not in (".csv", ".tsv")
    if suffix == ".arff" or (may_be_keel and arff.is_arff(path, options.encoding)):
        return arff.open_arff(path, options.encoding)
    return delimited.open_delimited(path, options)


def writer_for(path: Path | None) -> Callable[[Tables, Source], None]:
    """Return the writer for a file's format, or for standard output."""
    if path is None:
        return partial(delimited.write_delimited, None)
    if (suffix := path.suffix.lower()) not in _WRITERS:
        raise ValueError(
            f"cannot write {path}; name a .csv, .tsv, .xlsx or .parquet file"
        )

    def write(tables: Tables, source: Source) -> None:
        with replacing(path) as scratch:
            _WRITERS[suffix](scratch, tables, source)

    return write


def _data_rows(source: Source, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Name the columns and skip the rows that are not data, with a note of each."""
    patterns = {"empty": [""] * len(source.header), "repeated header": source.header}
    skipped: dict[str, list[int]] = {what: [] for what in (*patterns, "totals")}
    found = False
    for cells, numbers in batches:
        rows = Batch(cells.rename_columns(source.names), numbers)
        _check_fields(rows)
        for what, pattern in patterns.items():
            mask = _rows_like(rows.cells, pattern)
            skipped[what] += rows.numbers[mask].tolist()
            rows = rows.where(~mask)
        if _ends_in_totals(rows.cells):
            skipped["totals"].append(rows.numbers[-1])
            rows = Batch(rows.cells[:-1], rows.numbers[:-1])
        if len(rows.numbers):
            found = True
            yield rows
    if not found:
        raise ValueError("it has no rows below the column names")
    for what, places in skipped.items():
        if places:
            source.notes.append(f"skipped {what} row {listed(places, 5)}")


def _check_fields(rows: Batch) -> None:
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
    pairs = zip(cells.columns, pattern, strict=True)
    # Floats are slow to spell out, so they come last.
    for column, text in sorted(pairs, key=lambda p: pa.types.is_floating(p[0].type)):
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
