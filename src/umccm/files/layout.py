"""What a writer needs to know to write rows back as their file had them."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

Tables = Iterable[pa.Table]  # Batches to write: a file's columns, and perhaps more.


@dataclass(frozen=True)
class Layout:
    """How the file that the rows came from was written."""

    header: list[str]  # As written: names may be empty, padded or repeated.
    separator: str | None = None  # None unless the file is delimited text.
    encoding: str = "utf-8"
    decimal_comma: bool = False

    def header_for(self, cells: pa.Table) -> list[str]:
        """Return the header as it was written, then the names of added columns."""
        return [*self.header, *cells.column_names[len(self.header) :]]
