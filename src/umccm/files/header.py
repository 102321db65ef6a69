"""The row of column names: finding it in a sheet or a text file, and its names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from umccm.core.messages import advised
from umccm.files.limits import check_width
from umccm.parsing.names import listed
from umccm.parsing.spellings import BLANKS

HEAD_ROWS = 100  # The search for the header reads this many rows.
_NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ eETZ]*")  # A number or a date.
# At least this many ascending numbers in one row are column names, such as years.
_MIN_ASCENDING_NAMES = 8

Head = Sequence[Sequence[str]]  # The first rows of a file, as texts.


@dataclass(frozen=True)
class Header:
    """A file's column headings, and the names by which its columns go."""

    written: list[str]  # Headings may be empty, padded or repeated.

    @cached_property
    def names(self) -> list[str]:
        """A unique name for each column.

        >>> Header(["score", "", " score"]).names
        ['score', 'column 2', 'score (2)']
        """
        names: dict[str, None] = {}  # A set that keeps its order.
        repeats: Counter[str] = Counter()
        for position, written in enumerate(self.written, 1):
            name = stem = written.strip(BLANKS) or f"column {position}"
            while name in names:
                repeats[stem] += 1
                name = f"{stem} ({repeats[stem] + 1})"
            names[name] = None
        return list(names)

    @cached_property
    def headings(self) -> dict[str, str]:
        """The trimmed heading of each column, by its name."""
        trimmed = (written.strip(BLANKS) for written in self.written)
        return dict(zip(self.names, trimmed, strict=True))

    @cached_property
    def repeated(self) -> dict[str, str]:
        """The columns that repeat an earlier one's heading, with that heading."""
        return {
            name: heading
            for name, heading in self.headings.items()
            if heading and heading != name
        }


class HeaderRow(NamedTuple):
    """What `find_header` found."""

    written: list[str]
    number: int  # Counted from 1, so also the number of rows before the data.
    notes: list[str]


def find_header(head: Head, number: int | None) -> HeaderRow:
    """Find the row of column names.

    `number` is the user's `header` option: that row's number, counted from 1; 0 if
    there is no header; or None to guess.
    """
    width = max(map(len, head), default=0)
    check_width(width)
    rows = [[cell.strip(BLANKS) for cell in cells] for cells in head]
    if not any(map(any, rows)):
        raise ValueError("it is empty")
    if number == 0:
        return HeaderRow([f"column {i + 1}" for i in range(width)], 0, [])
    if number is None:
        number = _guess_header(rows) + 1
    if not 0 < number <= len(rows) or not any(rows[number - 1]):
        raise ValueError(advised(f"row {number} has no names", "give another header="))
    notes = []
    if above := [i + 1 for i in range(number - 1) if any(rows[i])]:
        notes = [f"the names are in row {number}; skipped row {listed(above)} above"]
    return HeaderRow(list(head[number - 1]), number, notes)


def _guess_header(rows: Head) -> int:
    """Return the header's index. Titles above it are narrower than it is."""
    n_distinct = [len(set(cells) - {""}) for cells in rows]
    most_varied = n_distinct.index(max(n_distinct))
    if _count_data_cells(rows, most_varied) == 0:
        return most_varied
    # The header has empty, repeated or numeric names, or there is none. So take the
    # first row that is over half as wide as the table, unless it is mostly data.
    n_non_empty = [sum(map(bool, cells)) for cells in rows]
    first = next(
        i for i, count in enumerate(n_non_empty) if count > max(n_non_empty) / 2
    )
    if _count_data_cells(rows, first) > n_non_empty[first] / 2:
        advice = f"give header=0 if there are none, or header={first + 1} to use these"
        cause = f"row {first + 1} holds values, not column names"
        raise ValueError(advised(cause, advice))
    return first


def _count_data_cells(rows: Head, index: int) -> int:
    """Count a row's cells that are numbers or dates, or recur in their column.

    A header has no such cells, but for runs of numbers, such as years, that are names.
    """
    row = rows[index]
    recurring = {
        position
        for other in rows[index + 1 :]
        if other != row  # A header may be repeated, as on each page of a report.
        for position, (cell, below) in enumerate(zip(row, other, strict=False))
        if cell and cell == below
    }
    numeric_cells = {
        i: cell for i, cell in enumerate(row) if _NUMBER_OR_DATE.fullmatch(cell)
    }
    if _are_numbered_names(list(numeric_cells.values())):
        return len(recurring - set(numeric_cells))
    return len(recurring | set(numeric_cells))


def _are_numbered_names(numeric_cells: list[str]) -> bool:
    """Tell names such as 0, 1, 2, or years or wavelengths, from a row of data."""
    try:
        steps = {float(right) - float(left) for left, right in pairwise(numeric_cells)}
    except ValueError:
        return False
    are_consecutive = steps == {1}
    return are_consecutive or (
        len(numeric_cells) >= _MIN_ASCENDING_NAMES and min(steps) > 0
    )
