"""What every file format is read into: a header, and batches of untouched cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_FIELD = 2**17  # Characters; also the limit of Python's csv module.
MAX_LINE = 2**22  # Bytes in a row of a text file, and so in a batch of its rows.
MAX_UNPACKED = 2**30  # Bytes in a workbook.
MAX_HELD = 2**34  # Bytes in a Parquet file that is read whole.
MAX_CELLS = 50_000_000  # In a sheet, or in sparse rows once filled out.
BATCH_CELLS = 1_000_000

BLANKS = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Options:
    """What the user says about a file; `read_table` describes each."""

    sheet: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header: int | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise ValueError(f"decimal is {self.decimal!r}; give 'point' or 'comma'")
        if self.dates not in (None, "day-first", "month-first"):
            raise ValueError(
                f"dates is {self.dates!r}; give 'day-first' or 'month-first'"
            )
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(
                f"unknown --encoding {self.encoding!r}; try cp1252 or utf-16"
            ) from None


def several(names: str | Sequence[str]) -> list[str]:
    """Take one name or mark as a list of one."""
    return [names] if isinstance(names, str) else list(map(str, names))


class Rows(NamedTuple):
    """Cells as the file holds them, and each row's number there."""

    cells: pa.Table
    numbers: NDArray[np.int64]

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        """Return the rows that `mask` marks."""
        return self if mask.all() else Rows(self.cells.filter(mask), self.numbers[mask])


@dataclass
class Source:
    """An open table file."""

    header: list[str]  # As written: names may be empty, padded or repeated.
    batches: Iterator[Rows]
    notes: list[str] = field(default_factory=list)  # All that the user should know.
    separator: str | None = None  # None but for delimited text.
    encoding: str = "utf-8"
    decimal_comma: bool = False  # Known once values have been read.
    kinds: dict[str, str] = field(default_factory=dict)  # Declared, by heading.
    target: str | None = None  # Declared.
    unpacked: int = 0  # Bytes, where the file declares enough to tell.

    @cached_property
    def names(self) -> list[str]:
        """A name of its own for each column."""
        names: dict[str, None] = {}
        copies: dict[str, int] = {}
        for position, written in enumerate(self.header, 1):
            name = stem = written.strip(BLANKS) or f"column {position}"
            while name in names:
                copies[stem] = copies.get(stem, 1) + 1
                name = f"{stem} ({copies[stem]})"
            names[name] = None
        return list(names)

    @cached_property
    def headings(self) -> dict[str, str]:
        """The trimmed heading of each column, by its name."""
        trimmed = (written.strip(BLANKS) for written in self.header)
        return dict(zip(self.names, trimmed, strict=True))

    @cached_property
    def repeated(self) -> dict[str, str]:
        """The columns that repeat an earlier one's heading, with that heading."""
        return {n: h for n, h in self.headings.items() if h and h != n}


def check_width(columns: int) -> None:
    """Refuse a table that is too wide, before anything is built for each column."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has more columns than the limit of {MAX_COLUMNS:,}")


def unnamed(columns: Sequence[pa.Array]) -> pa.Table:
    """Make a table whose columns `open_table` will name."""
    return pa.table(list(columns), names=[str(i) for i in range(len(columns))])


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell out a column of any type, with an empty text for a gap."""
    if pa.types.is_timestamp(column.type):
        seconds = column.cast(pa.timestamp("s", column.type.tz), safe=False)
        column = seconds if seconds.cast(column.type).equals(column) else column
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Mixed, nested or binary.
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        text = pa.chunked_array([cells], pa.string())
    return pc.fill_null(text, "")
