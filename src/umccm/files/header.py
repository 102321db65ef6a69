"""Find the row of column names among the first rows of a sheet or a text file."""

import re
from collections.abc import Sequence
from itertools import pairwise

from umccm.core.messages import advised
from umccm.files.source import check_width
from umccm.parsing.names import listed
from umccm.parsing.spellings import BLANKS

HEAD_ROWS = 100
_FIGURE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ eETZ]*")  # A number or a date.

Head = Sequence[Sequence[str]]


def find_header(head: Head, row: int | None, notes: list[str]) -> tuple[list[str], int]:
    """Return the column names, and how many rows come before the data.

    `row` is the user's word: the number of the header's row, or 0 for none.
    """
    check_width(max(map(len, head), default=0))
    rows = [[cell.strip(BLANKS) for cell in cells] for cells in head]
    if not any(map(any, rows)):
        raise ValueError("it is empty")
    if row == 0:
        return [f"column {i + 1}" for i in range(max(map(len, rows)))], 0
    if row is None:
        row = _guess(rows) + 1
    if not 0 < row <= len(rows) or not any(rows[row - 1]):
        raise ValueError(advised(f"row {row} has no names", "give another header="))
    if above := [i + 1 for i in range(row - 1) if any(rows[i])]:
        notes.append(f"the names are in row {row}; skipped row {listed(above)} above")
    return list(head[row - 1]), row


def _guess(rows: Head) -> int:
    """Take the first of the fullest rows if it holds names: titles are narrower."""
    variety = [len(set(cells) - {""}) for cells in rows]
    fullest = variety.index(max(variety))
    if not _values_in(rows, fullest):
        return fullest
    # The header has empty, repeated or numeric names, or there is none.
    filled = [sum(map(bool, cells)) for cells in rows]
    first = next(i for i, count in enumerate(filled) if count > max(filled) / 2)
    if _values_in(rows, first) > filled[first] / 2:
        advice = f"give header=0 if there are none, or header={first + 1} to use these"
        cause = f"row {first + 1} holds values, not column names"
        raise ValueError(advised(cause, advice))
    return first


def _values_in(rows: Head, index: int) -> int:
    """Count the cells of a row that look like data: figures, and what recurs below."""
    row = rows[index]
    recurring = {
        position
        for other in rows[index + 1 :]
        if other != row
        for position, (cell, below) in enumerate(zip(row, other, strict=False))
        if cell and cell == below
    }
    figures = {i: cell for i, cell in enumerate(row) if _FIGURE.fullmatch(cell)}
    if _is_series(list(figures.values())):
        return len(recurring - set(figures))
    return len(recurring | set(figures))


def _is_series(figures: list[str]) -> bool:
    """Tell names such as 0, 1, 2, or years or wavelengths, from a row of data."""
    try:
        steps = {float(b) - float(a) for a, b in pairwise(figures)}
    except ValueError:
        return False
    return steps == {1} or (len(figures) > 7 and min(steps) > 0)
