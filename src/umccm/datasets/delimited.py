"""Read CSV and TSV files, every field as text."""

import codecs
import csv
import io
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from umccm.datasets.header import HEAD_ROWS, Head, find_header
from umccm.datasets.names import listed, shown
from umccm.datasets.source import BLANKS, MAX_FIELD, MAX_LINE, Options, Rows, Source

_SEPARATORS = "\t;,|"


def open_delimited(path: Path, options: Options) -> Source:
    """Find the separator and the header, and leave the rest to Arrow."""
    with path.open(encoding=options.encoding, newline="") as file:
        start = file.read(MAX_LINE)
    marked = start.startswith("\ufeff")
    lines = list(islice(io.StringIO(start[marked:], newline=""), 10 * HEAD_ROWS))
    if "\0" in start[:4]:
        raise UnicodeError
    separator = _separator(lines, options.separator)
    notes: list[str] = []
    head, line_ends = _head(lines, separator, HEAD_ROWS + (options.header or 0))
    if len(line_ends) == 1 and len(start) == MAX_LINE:
        raise _too_long()
    header, above = find_header(head, options.header, notes)
    body = [row for row in head[above:] if "".join(row).strip(BLANKS)]
    if not body and len(head) < HEAD_ROWS:
        raise ValueError("it has no rows below the column names")
    header = _as_wide_as(header, body)
    skipped_lines = line_ends[above - 1] if above else 0
    codec = codecs.lookup(options.encoding).name
    source = Source(header, iter(()), notes, separator, codec)
    source.batches = _batches(path, source, codec, skipped_lines, above)
    if marked and codec == "utf-8":
        source.encoding = "utf-8-sig"
    return source


def _separator(lines: list[str], given: str | None) -> str:
    """Take the separator that splits the most rows into one number of fields."""
    if given is not None:
        given = "\t" if given in ("tab", r"\t") else given
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            raise ValueError(f"--separator is {given!r}; give one character, or tab")
        return given

    def regularity(separator: str) -> tuple[int, int]:
        try:
            widths = Counter(map(len, _head(lines, separator, HEAD_ROWS)[0]))
        except ValueError:
            return 0, 0
        return max(((n, w) for w, n in widths.items() if w > 1), default=(0, 0))

    best = max(_SEPARATORS, key=regularity)
    return best if any(regularity(best)) else ","


def _head(lines: list[str], separator: str, rows: int) -> tuple[Head, list[int]]:
    """Split the first rows, and say on which line each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        split = [(row, reader.line_num) for row in islice(reader, max(rows, 1))]
    except csv.Error:
        raise _too_long() from None
    head = [row for row, _ in split]
    if lines and lines[0].strip('"\r\n').lower() == f"sep={separator}":
        head[0] = []  # A line for Excel.
    return head, [end for _, end in split]


def _as_wide_as(header: list[str], body: Head) -> list[str]:
    """Allow for a separator at the end of the header only, or of the rows only."""
    width = Counter(map(len, body or [header])).most_common(1)[0][0]
    common = min(width, len(header))
    if any(cell.strip() for row in (header, *body) for cell in row[common:]):
        return header
    return (header + [""] * width)[:width]


def _batches(
    path: Path, source: Source, codec: str, skipped_lines: int, number: int
) -> Iterator[Rows]:
    """Stream the rows that follow row `number`."""
    uneven = _UnevenRows(number - skipped_lines)
    with _in_utf8(path, codec) as readable:
        try:
            for batch in filter(len, _reader(readable, source, skipped_lines, uneven)):
                numbers = uneven.numbers_after(number, len(batch))
                number = int(numbers[-1])
                _check_closed(readable, batch[-1][-1].as_py(), number)
                yield Rows(pa.Table.from_batches([batch]), numbers)
        except pa.ArrowInvalid as error:
            cause = _too_long() if "straddl" in str(error) else error
            raise uneven.error or cause from None
    if uneven.remarks:
        source.notes.append(f"skipped the remark in row {listed(uneven.remarks)}")


@contextmanager
def _in_utf8(path: Path, codec: str) -> Iterator[Path]:
    """Arrow can decode too, but in a thread that hangs Python's exit after an error."""
    if codec in ("utf-8", "utf-8-sig"):
        # Arrow prints a traceback if an uneven row cannot be decoded for its judge.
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


def _reader(
    path: Path, source: Source, skipped_lines: int, uneven: "_UnevenRows"
) -> arrow_csv.CSVStreamingReader:
    names = [str(i) for i in range(len(source.header))]
    return arrow_csv.open_csv(
        pa.OSFile(bytes(path)),
        arrow_csv.ReadOptions(
            use_threads=False,  # With threads, uneven rows have no numbers.
            block_size=MAX_LINE,
            skip_rows=skipped_lines,
            column_names=names,
        ),
        arrow_csv.ParseOptions(
            delimiter=source.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=uneven,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


class _UnevenRows:
    """Arrow's judge of rows with too few or too many fields."""

    def __init__(self, offset: int) -> None:
        self.offset = offset
        self.skipped: list[int] = []
        self.remarks: list[int] = []
        self.error: ValueError | None = None

    def __call__(self, row: arrow_csv.InvalidRow) -> str:
        number = row.number + self.offset
        if row.actual_columns == 1 and row.text.startswith(("#", "```")):
            self.remarks.append(number)
        elif row.text.strip(f'{BLANKS}{_SEPARATORS}"\x1a'):
            self.error = ValueError(
                f"row {number} has {row.actual_columns} fields, not "
                f"{row.expected_columns}: {shown(row.text)}; mend its separators and "
                "quotes, or give --separator or --header if those were misread"
            )
            return "error"
        self.skipped.append(number)
        return "skip"

    def numbers_after(self, last: int, count: int) -> NDArray[np.int64]:
        """Number the next `count` rows that were not skipped."""
        self.skipped = [number for number in self.skipped if number > last]
        numbers = np.arange(last + 1, last + 1 + count + len(self.skipped))
        return numbers[~np.isin(numbers, self.skipped)][:count]


def _check_closed(path: Path, last_field: str, number: int) -> None:
    """Arrow lets a quote that is never closed swallow the rest of the file."""
    if len(last_field.strip().splitlines()) < 2:
        return
    # A field that was closed has a quote after it, so the file cannot end with it.
    ending = last_field.replace('"', '""').encode()
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(ending), 0))
        if file.read() == ending:
            raise ValueError(f"row {number} opens a quote that is never closed")


def _too_long() -> ValueError:
    return ValueError(
        f"it has a field over the limit of {MAX_FIELD:,} characters or a row over "
        f"the limit of {MAX_LINE:,} bytes; is a quote left open?"
    )
