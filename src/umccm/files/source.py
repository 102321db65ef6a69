"""What every file format is read into: a header, and batches of untouched cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from umccm.files.header import Header
from umccm.files.layout import Layout
from umccm.files.limits import MAX_HELD
from umccm.files.options import Options
from umccm.parsing.names import find


class Batch(NamedTuple):
    """Cells as the file holds them, and each row's number there."""

    cells: pa.Table
    numbers: NDArray[np.int64]  # The row numbers, counted from 1, for messages.

    def where(self, mask: NDArray[np.bool_]) -> "Batch":
        """Return the rows where `mask` is true."""
        if mask.all():
            return self
        return Batch(self.cells.filter(mask), self.numbers[mask])


@dataclass(frozen=True)
class Declared:
    """What a file says about itself, beside its cells. Columns go by their names."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    date_patterns: Mapping[str, str] = field(default_factory=dict)  # For `strptime`.
    target: str | None = None
    unused: Sequence[str] = ()  # The columns that are not features.
    unpacked_bytes: int = 0  # 0 if the file does not tell.


@dataclass(frozen=True)
class Source:
    """An open table file."""

    header: Header
    batches: Iterator[Batch]
    options: Options
    # What was skipped or picked. The file's reader adds to it until the last batch.
    notes: Sequence[str] = ()
    declared: Declared = field(default_factory=Declared)
    separator: str | None = None  # None unless the file is delimited text.
    encoding: str = "utf-8"

    @cached_property
    def date_patterns(self) -> dict[str, str]:
        """The pattern of each column's dates: the user's, or else the file's own."""
        given = {
            find(name, self.header.names): pattern
            for name, pattern in self.options.date_patterns.items()
        }
        return {**self.declared.date_patterns, **given}

    def whole(self) -> Batch:
        """Read all the batches as one."""
        if self.declared.unpacked_bytes > MAX_HELD:
            raise ValueError(
                f"it unpacks to more than the limit of {MAX_HELD:,} bytes; "
                "train on a sample of its rows"
            )
        cells, numbers = zip(*self.batches, strict=True)
        return Batch(pa.concat_tables(cells), np.concatenate(numbers))

    def layout(self, decimal_comma: bool = False) -> Layout:
        """Say how to write rows back. Only their values show the decimal mark."""
        return Layout(self.header.written, self.separator, self.encoding, decimal_comma)
