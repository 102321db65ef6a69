"""Read and write CSV and TSV files, every field as text."""

import codecs
import csv
import io
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from umccm.core.messages import advised
from umccm.core.output import for_spreadsheet, for_terminal
from umccm.files.header import HEAD_ROWS, Head, find_header
from umccm.files.source import MAX_FIELD, MAX_LINE, Batch, Options, Source, Tables
from umccm.parsing.cells import as_text
from umccm.parsing.names import listed, shown
from umccm.parsing.spellings import BLANKS

_SEPARATORS = "\t;,|"
_UNEVEN_ADVICE = (
    "mend its separators and quotes, or give separator= or header= if misread"
)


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
    encoding = "utf-8-sig" if marked and codec == "utf-8" else codec
    source = Source(header, iter(()), notes, separator, encoding)
    source.batches = _batches(path, source, codec, skipped_lines, above)
    return source


def _separator(lines: list[str], given: str | None) -> str:
    """Take the separator that splits the most rows into one number of fields."""
    if given is not None:
        given = "\t" if given in ("tab", r"\t") else given
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            advice = 'give separator= one character, or separator="tab"'
            raise ValueError(advised(f"{given!r} cannot separate fields", advice))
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
) -> Iterator[Batch]:
    """Stream the rows that follow row `number`."""
    uneven = _UnevenRows(number - skipped_lines)
    with _in_utf8(path, codec) as readable:
        try:
            for batch in filter(len, _reader(readable, source, skipped_lines, uneven)):
                numbers = uneven.numbers_after(number, len(batch))
                number = int(numbers[-1])
                _check_closed(readable, batch[-1][-1].as_py(), number)
                yield Batch(pa.Table.from_batches([batch]), numbers)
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
            block_size=_block_size(path),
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


def _block_size(path: Path) -> int:
    """Return a size at which no block ends inside a CRLF, whose LF Arrow would drop."""
    size, length = MAX_LINE, path.stat().st_size
    with path.open("rb", buffering=0) as file:

        def splits_line_end(end: int) -> bool:
            file.seek(end - 1)
            return file.read(2) == b"\r\n"

        while any(map(splits_line_end, range(size, length, size))):
            size += 1 + size // 1000
    return size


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
            cause = f"row {number} has {row.actual_columns} fields, not "
            cause += f"{row.expected_columns}: {shown(row.text)}"
            self.error = ValueError(advised(cause, _UNEVEN_ADVICE))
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


def write_delimited(
    path: Path | None, tables: Tables, source: Source, separator: str = ""
) -> None:
    """Write to a file or to standard output, by default with the source's separator."""
    no_tabs = path and path.suffix.lower() == ".csv" and source.separator == "\t"
    separator = separator or ("," if no_tabs else source.separator or ",")
    if path is None:
        texts = _texts(tables, source, separator, sys.stdout.isatty())
        sys.stdout.buffer.writelines(map(str.encode, texts))
    else:
        with path.open("w", encoding=source.encoding, newline="") as file:
            file.writelines(_texts(tables, source, separator, terminal=False))


def _texts(
    tables: Tables, source: Source, separator: str, terminal: bool
) -> Iterator[str]:
    """Yield lines of text. Arrow's own writer would put every text in quotes."""
    first = next(tables := iter(tables))
    given, comma = len(source.header), source.decimal_comma and separator != ","
    names = [pa.array([name]) for name in source.header_for(first)]
    for batch in chain([pa.table(names, first.column_names), first], tables):
        fields = []
        for position, column in enumerate(batch.columns):
            text = as_text(column).combine_chunks()
            is_fraction = pa.types.is_floating(column.type)
            if comma and (is_fraction or pa.types.is_duration(column.type)):
                text = pc.replace_substring(text, ".", ",")
            # What came from a text file is no more a formula now than it was there.
            if position >= given or source.separator is None:
                text = _escaped(text, r"^[\s\pZ]*[-=+@]", for_spreadsheet, column.type)
            if terminal:
                text = _escaped(text, r"\pC", for_terminal, column.type)
            fields.append(_quoted(text, separator))
        lines = pc.binary_join_element_wise(*fields, separator)
        whole = pa.ListArray.from_arrays([0, len(lines)], lines)
        yield pc.binary_join(whole, "\n")[0].as_py() + "\n"


def _escaped(
    text: pa.Array, pattern: str, escape: Callable[[str], str], stored: pa.DataType
) -> pa.Array:
    """Pass through `escape` the few texts that match `pattern`."""
    if pa.types.is_primitive(stored):
        return text
    marked = pc.match_substring_regex(text, pattern)
    escaped = [escape(value) for value in text.filter(marked).to_pylist()]
    return pc.replace_with_mask(text, marked, pa.array(escaped)) if escaped else text


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    content = text.buffers()[2].to_pybytes()
    if not any(mark.encode() in content for mark in (separator, '"', "\r", "\n")):
        return text
    needed = pc.match_substring_regex(text, rf'["\r\n\x{ord(separator):02x}]')
    doubled = pc.replace_substring(text, '"', '""')
    return pc.if_else(needed, pc.binary_join_element_wise('"', doubled, '"', ""), text)
