"""Read CSV and TSV files, every field as text.

A quoted field may hold line ends, so a *row* can take up several *lines*.
"""

import codecs
import csv
import io
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from umccm.core.messages import advised
from umccm.files.header import HEAD_ROWS, Head, Header, find_header
from umccm.files.limits import MAX_FIELD, MAX_LINE
from umccm.files.options import Options
from umccm.files.source import Batch, Source
from umccm.parsing.names import listed, shown
from umccm.parsing.spellings import BLANKS

_SEPARATORS = "\t;,|"  # Of two that fit equally well, the earlier is taken.
_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"
# This many lines are read to get `HEAD_ROWS` rows, as a row may span several lines.
_HEAD_LINES = 10 * HEAD_ROWS
# Prefixes of comment rows, which are skipped.
_REMARK_STARTS = ("#", "```")
_UNEVEN_ADVICE = (
    "mend its separators and quotes, or give separator= or header= if misread"
)


class _Body(NamedTuple):
    """Where a file's rows of data start, and how they are written."""

    codec: str
    separator: str
    width: int
    rows_above: int
    lines_above: int


def open_delimited(path: Path, options: Options) -> Source:
    """Find the separator and the header, and leave the rest to Arrow."""
    with path.open(encoding=options.encoding, newline="") as file:
        start = file.read(MAX_LINE)
    lines = _first_lines(start)
    if options.separator is None:
        separator = _guess_separator(lines)
    else:
        separator = _checked_separator(options.separator)
    head, last_lines = _split(lines, separator, HEAD_ROWS + (options.header or 0))
    first_row_is_cut_off = len(head) == 1 and len(start) == MAX_LINE
    if first_row_is_cut_off:
        raise _too_long()

    headings, rows_above, notes = find_header(head, options.header)
    non_empty_rows = [row for row in head[rows_above:] if "".join(row).strip(BLANKS)]
    if not non_empty_rows and len(head) < HEAD_ROWS:
        raise ValueError("it has no rows below the column names")
    headings = _as_wide_as(headings, non_empty_rows)

    codec = codecs.lookup(options.encoding).name
    lines_above = last_lines[rows_above - 1] if rows_above else 0
    body = _Body(codec, separator, len(headings), rows_above, lines_above)
    has_bom = codec == "utf-8" and start.startswith(_BYTE_ORDER_MARK)
    return Source(
        Header(headings),
        _batches(path, body, notes),
        options,
        notes,
        separator=separator,
        encoding="utf-8-sig" if has_bom else codec,
    )


def _first_lines(start: str) -> list[str]:
    """Split the start of a file into lines, each with its line end."""
    if "\0" in start[:4]:  # UTF-16 and UTF-32 have a zero byte in their first letter.
        raise UnicodeError
    lines = io.StringIO(start.removeprefix(_BYTE_ORDER_MARK), newline="")
    return list(islice(lines, _HEAD_LINES))


def _checked_separator(given: str) -> str:
    separator = "\t" if given in ("tab", r"\t") else given
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        advice = 'give separator= one character, or separator="tab"'
        raise ValueError(advised(f"{given!r} cannot separate fields", advice))
    return separator


def _guess_separator(lines: list[str]) -> str:
    """Choose the separator that gives the most rows the same number of fields."""

    def even_rows_and_width(separator: str) -> tuple[int, int]:
        try:
            head, _ = _split(lines, separator, HEAD_ROWS)
        except ValueError:
            return 0, 0
        widths = Counter(len(row) for row in head if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    best = max(_SEPARATORS, key=even_rows_and_width)
    even_rows, _ = even_rows_and_width(best)
    return best if even_rows else ","


def _split(lines: list[str], separator: str, n_rows: int) -> tuple[Head, list[int]]:
    """Return the first rows' fields, and the number of each row's last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head, last_lines = [], []
    try:
        for row in islice(reader, max(n_rows, 1)):
            head.append(row)
            last_lines.append(reader.line_num)
    except csv.Error:
        raise _too_long() from None
    if lines and lines[0].strip('"\r\n').lower() == f"sep={separator}":
        head[0] = []  # A line that tells Excel the separator.
    return head, last_lines


def _as_wide_as(header: list[str], rows: Head) -> list[str]:
    """Allow for a separator at the end of the header only, or of the rows only."""
    usual_width = mode(map(len, rows or [header]))
    shared = min(usual_width, len(header))
    beyond = (cell for row in (header, *rows) for cell in row[shared:])
    if any(cell.strip() for cell in beyond):
        return header  # The widths truly differ, which the first such row will show.
    return header[:shared] + [""] * (usual_width - shared)


def _batches(path: Path, body: _Body, notes: list[str]) -> Iterator[Batch]:
    """Stream the rows of data. At the end, add the skipped remarks to `notes`."""
    uneven = _UnevenRows(body)
    last_number = body.rows_above
    with _in_utf8(path, body.codec) as readable:
        try:
            for batch in _arrow_reader(readable, body, uneven):
                if not batch.num_rows:
                    continue
                numbers = uneven.numbers_after(last_number, batch.num_rows)
                last_number = int(numbers[-1])
                last_field = batch.columns[-1][-1].as_py()
                _check_quote_closed(readable, last_field, last_number)
                yield Batch(pa.Table.from_batches([batch]), numbers)
        except pa.ArrowInvalid as error:
            # Arrow says that a row longer than a block "straddles" its boundaries.
            cause = _too_long() if "straddl" in str(error) else error
            raise uneven.error or cause from None
    if uneven.remarks:
        notes.append(f"skipped the remark in row {listed(uneven.remarks)}")


@contextmanager
def _in_utf8(path: Path, codec: str) -> Iterator[Path]:
    """Yield the file if it is valid UTF-8, or a copy of it in UTF-8.

    Arrow can decode too, but in a thread that hangs Python's exit after an error.
    """
    if codec in ("utf-8", "utf-8-sig"):
        # Fail on a bad byte now. In an uneven row, it makes Arrow print a traceback.
        with path.open(encoding=codec, newline="") as file:
            while file.read(MAX_LINE):
                pass
        yield path
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "utf-8")
        with (
            path.open(encoding=codec, newline="") as old,
            copy.open("w", encoding="utf-8", newline="") as new,
        ):
            shutil.copyfileobj(old, new)
        yield copy


def _arrow_reader(
    path: Path, body: _Body, uneven: "_UnevenRows"
) -> arrow_csv.CSVStreamingReader:
    names = [str(position) for position in range(body.width)]
    return arrow_csv.open_csv(
        pa.OSFile(bytes(path)),  # As bytes, since a name need not be UTF-8.
        arrow_csv.ReadOptions(
            use_threads=False,  # With threads, uneven rows have no numbers.
            block_size=_block_size(path),
            skip_rows=body.lines_above,  # Arrow counts lines here.
            column_names=names,
        ),
        arrow_csv.ParseOptions(
            delimiter=body.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,  # Or the rows' numbers would be off.
            invalid_row_handler=uneven.judge,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _block_size(path: Path) -> int:
    """Return a size at which no block ends inside a CRLF, whose LF Arrow would drop."""
    size, length = MAX_LINE, path.stat().st_size
    with path.open("rb", buffering=0) as file:

        def splits_line_end(end: int) -> bool:
            file.seek(end - 1)
            return file.read(2) == b"\r\n"

        while any(map(splits_line_end, range(size, length, size))):
            size += 1 + size // 1000  # A little more, so as to stay near the limit.
    return size


class _UnevenRows:
    """Handles the rows that have too few or too many fields."""

    def __init__(self, body: _Body) -> None:
        # Arrow's numbers count the lines above the data, where ours count the rows.
        self._offset = body.rows_above - body.lines_above
        self._skipped: list[int] = []
        self.remarks: list[int] = []
        self.error: ValueError | None = None  # Arrow would lose one that is raised.

    def judge(self, row: arrow_csv.InvalidRow) -> str:
        """Tell Arrow to skip a remark or a row with no values, or else to stop."""
        number = row.number + self._offset
        is_remark = row.actual_columns == 1 and row.text.startswith(_REMARK_STARTS)
        has_values = row.text.strip(BLANKS + _SEPARATORS + '"' + _DOS_END_OF_FILE)
        if is_remark:
            self.remarks.append(number)
        elif has_values:
            cause = (
                f"row {number} has {row.actual_columns} fields, "
                f"not {row.expected_columns}: {shown(row.text)}"
            )
            self.error = ValueError(advised(cause, _UNEVEN_ADVICE))
            return "error"
        self._skipped.append(number)
        return "skip"

    def numbers_after(self, last: int, count: int) -> NDArray[np.int64]:
        """Number the `count` rows after row `last` that were not skipped."""
        self._skipped = [number for number in self._skipped if number > last]
        numbers = last + 1 + np.arange(count + len(self._skipped))
        return numbers[~np.isin(numbers, self._skipped)][:count]


def _check_quote_closed(path: Path, last_field: str, number: int) -> None:
    """Refuse a quote that is never closed, which swallows the rest of the file."""
    spans_lines = len(last_field.strip().splitlines()) > 1
    if not spans_lines:
        return
    # A field that was closed has a quote after it, so the file cannot end with it.
    as_written = last_field.replace('"', '""').encode()
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(as_written), 0))
        if file.read() == as_written:
            raise ValueError(f"row {number} opens a quote that is never closed")


def _too_long() -> ValueError:
    return ValueError(
        f"it has a field over the limit of {MAX_FIELD:,} characters or a row over "
        f"the limit of {MAX_LINE:,} bytes; is a quote left open?"
    )
