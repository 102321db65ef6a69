"""What every file format is read into: a header, and batches of untouched cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from umccm.core.checks import checked_choice
from umccm.core.messages import advised
from umccm.parsing.names import several
from umccm.parsing.parser import ValueParser
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings import BLANKS
from umccm.roles.identifiers import names_a_code

MAX_COLUMNS = 20_000
MAX_FIELD = 2**17  # Characters; also the limit of Python's csv module.
MAX_LINE = 2**22  # Bytes in a row of a text file, and so in a batch of its rows.
MAX_HELD = 2**34  # Bytes in a Parquet file that is read whole.
MAX_CELLS = 50_000_000  # In a sheet, or in sparse rows once filled out.
BATCH_CELLS = 1_000_000
OTHER_ENCODING = "name the right one with encoding=, such as cp1252 or utf-16"


Tables = Iterable[pa.Table]  # To write: a source's columns, and perhaps more.


@dataclass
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
        self.missing = several(self.missing)
        checked_choice("decimal", self.decimal, (None, "point", "comma"))
        checked_choice("dates", self.dates, (None, "day-first", "month-first"))
        try:
            "".encode(self.encoding)
        except LookupError:
            cause = f"unknown encoding {self.encoding!r}"
            raise ValueError(advised(cause, OTHER_ENCODING)) from None


class Batch(NamedTuple):
    """Cells as the file holds them, and each row's number there."""

    cells: pa.Table
    numbers: NDArray[np.int64]

    def where(self, mask: NDArray[np.bool_]) -> "Batch":
        """Return the rows that `mask` marks."""
        return (
            self if mask.all() else Batch(self.cells.filter(mask), self.numbers[mask])
        )


@dataclass
class Source:
    """An open table file."""

    header: list[str]  # As written: names may be empty, padded or repeated.
    batches: Iterator[Batch]
    notes: list[str] = field(default_factory=list)  # All that the user should know.
    separator: str | None = None  # None but for delimited text.
    encoding: str = "utf-8"
    decimal_comma: bool = False  # Known once values have been read.
    kinds: dict[str, str] = field(default_factory=dict)  # Declared, by heading.
    patterns: dict[str, str] = field(default_factory=dict)  # Declared, for dates.
    target: str | None = None  # Declared.
    unused: list[str] = field(default_factory=list)  # Declared to be no features.
    unpacked: int = 0  # Bytes, where the file declares enough to tell.
    options: Options = field(default_factory=Options)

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

    def header_for(self, cells: pa.Table) -> list[str]:
        """Return the header as it was written, then the names of added columns."""
        return [*self.header, *cells.column_names[len(self.header) :]]

    def whole(self) -> Batch:
        """Read all the batches as one."""
        if self.unpacked > MAX_HELD:
            raise ValueError(
                f"it unpacks to more than the limit of {MAX_HELD:,} bytes; "
                "train on a sample of its rows"
            )
        cells, numbers = zip(*self.batches, strict=True)
        return Batch(pa.concat_tables(cells), np.concatenate(numbers))

    def parser(self, trained: ReadSettings | None = None) -> ValueParser:
        """Return a parser for this file's values."""
        given, point = self.options, self.separator not in (";", "\t")
        missing = [*given.missing, *(trained.missing if trained else ())]
        spellings = trained.spellings if trained else {}
        patterns = {name: way for name, way in spellings.items() if "%" in way}
        return ValueParser(
            missing,
            given.decimal,
            given.dates,
            trained,
            point,
            self.notes,
            patterns | self.patterns,
            names_a_code,
        )


def check_width(columns: int) -> None:
    """Refuse a table that is too wide, before anything is built for each column."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
