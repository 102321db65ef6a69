"""Choose a file's format by its name, to read it or to write it."""

import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa

from umccm.core.messages import about, advised
from umccm.core.output import replacing
from umccm.files.arff import is_arff, open_arff
from umccm.files.data_rows import with_data_rows_only
from umccm.files.delimited import open_delimited
from umccm.files.delimited_writer import write_delimited
from umccm.files.layout import Layout, Tables
from umccm.files.options import ENCODING_ADVICE, Options
from umccm.files.parquet import open_parquet, write_parquet
from umccm.files.source import Source
from umccm.files.workbook import open_workbook
from umccm.files.workbook_writer import write_workbook

_WORKBOOK = (".xlsx", ".xlsm", ".xls")
_PARQUET = (".parquet", ".pq")
_BINARY = _WORKBOOK + _PARQUET
# These are refused by name. Any other unknown name is taken for delimited text.
_UNREAD = {".ods", ".xlsb", ".numbers", ".json", ".jsonl", ".zip", ".gz", ".pdf"}
_WRITERS: dict[str, Callable[[Path, Tables, Layout], None]] = {
    ".xlsx": write_workbook,
    ".parquet": write_parquet,
    ".tsv": partial(write_delimited, separator="\t"),
    ".csv": write_delimited,
    ".txt": write_delimited,
    "": write_delimited,
}


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a file's content into an error that names it."""
    try:
        yield
    except (ValueError, OSError, OverflowError, pa.ArrowException) as error:
        names_a_file = getattr(error, "filename", None)
        if isinstance(error, MemoryError) or names_a_file:
            raise
        if type(error) is ValueError:  # One of ours; the libraries raise subclasses.
            cause = error.args[0]
        elif isinstance(error, UnicodeError) and path.suffix.lower() not in _BINARY:
            cause = advised("it is not text in the expected encoding", ENCODING_ADVICE)
        else:
            cause = f"it is damaged or cannot be read ({str(error).strip()})"
        raise ValueError(about(path, cause)) from None


def open_table(path: Path, options: Options) -> Source:
    """Open a file. Read its batches inside `errors_naming`."""
    with errors_naming(path):
        return with_data_rows_only(_open_by_format(path, options))


def _open_by_format(path: Path, options: Options) -> Source:
    suffix = path.suffix.lower()
    # Unlike `is_file`, `stat` raises the usual error if there is no such file.
    if not stat.S_ISREG(path.stat().st_mode):
        raise ValueError("it is a folder or a pipe, not a file")
    if suffix in _UNREAD:
        raise ValueError("only CSV, TSV, Excel, Parquet, ARFF and KEEL files are read")
    if suffix in _WORKBOOK:
        return open_workbook(path, options)
    if suffix in _PARQUET:
        return open_parquet(path, options)
    may_be_keel = suffix not in (".csv", ".tsv")
    if suffix == ".arff" or (may_be_keel and is_arff(path, options.encoding)):
        return open_arff(path, options)
    return open_delimited(path, options)


def writer_for(path: Path | None) -> Callable[[Tables, Layout], None]:
    """Return the writer for a file's format, or for standard output.

    A name that cannot be written is refused now, before there is work to lose.
    """
    if path is None:
        return partial(write_delimited, None)
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise ValueError(
            f"cannot write {path}; name a .csv, .tsv, .xlsx or .parquet file"
        )

    def write(tables: Tables, layout: Layout) -> None:
        with replacing(path) as scratch:
            _WRITERS[suffix](scratch, tables, layout)

    return write
