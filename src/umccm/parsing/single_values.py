"""Parse a column of a frame to score, so that no value depends on another.

Such a frame may be any slice of a table. So nothing is learnt from the rows at hand:
each value is read as training's were, and is refused if that leaves a doubt.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Floats
from umccm.core.messages import advised
from umccm.parsing import dates
from umccm.parsing.attempts import CONVERT, Attempt, TextColumn
from umccm.parsing.cells import holds_durations, stored_numbers
from umccm.parsing.dates import Dates
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings.dates import DatesRead, is_all_digits, read_dates
from umccm.parsing.spellings.missing import without_marks
from umccm.parsing.spellings.numbers import read_numbers, without_currency
from umccm.parsing.stored import decoded, stored_dates

_LACKS_PERCENT_SIGN = r"^[^%]*$"  # 45 may be 45% or 4500%.
_COMMA_MAY_BE_DECIMAL = r"^[^.,]*,\d{3}[^\d.,]*$"  # 1,234 may be a little over 1.


def parse_numbers(
    name: str, cells: pa.ChunkedArray, row_names: Any, trained: ReadSettings
) -> Floats:
    """Return the numbers of a column that held numbers in training."""
    cells = decoded(cells)
    if holds_durations(cells):
        trained.require_durations(name)
    numbers = stored_numbers(cells)
    if numbers is None:
        column = TextColumn.of(name, cells, row_names, trained.missing)
        attempt = column.as_durations()
        if attempt:
            trained.require_durations(name)
        else:
            attempt = _attempt_numbers(column, trained)
        numbers = _sure_values(attempt).take(column.texts.codes)
    return without_marks(numbers, trained.missing)


def _attempt_numbers(column: TextColumn, trained: ReadSettings) -> Attempt:
    """Read numbers by training's unit and decimal mark; a doubtful one stays unread."""
    texts, unit = column.unstored, trained.units.get(column.name, "")
    known_mark = _decimal_mark(column.name, trained)
    mark = known_mark or "point"
    # A spreadsheet shows and exports a currency that its cells do not hold.
    bare = texts if unit else without_currency(texts)
    values = read_numbers(bare, unit, only=mark)[mark]
    if unit == "%":
        values = np.where(_matches(texts, _LACKS_PERCENT_SIGN), np.nan, values)
    elif known_mark is None:
        values = np.where(_matches(texts, _COMMA_MAY_BE_DECIMAL), np.nan, values)
    return column.as_numbers({mark: values}, unit)


def _decimal_mark(name: str, trained: ReadSettings) -> str | None:
    """Return the mark that training's text had, if it showed one."""
    own = trained.spellings.get(name)
    if own in ("point", "comma"):
        return own
    return "point" if "point" in trained.conventions else None


def _matches(texts: pa.Array, regex: str) -> Any:
    return np.asarray(pc.match_substring_regex(texts, regex).fill_null(False))


def parse_dates(
    name: str, cells: pa.ChunkedArray, row_names: Any, trained: ReadSettings
) -> Dates:
    """Return the dates of a column that held dates in training, by training's clock."""
    cells, zone = decoded(cells), trained.zones.get(name, "")
    if stored := stored_dates(cells):
        return dates.on_clock(name, stored.local, stored.offsets, zone)
    column = TextColumn.of(name, cells, row_names, trained.missing)
    read = _read_dates(column, trained)
    moments = _sure_values(column.as_dates(read))
    return dates.on_clock(name, moments, read.offsets, zone).take(column.texts.codes)


def _read_dates(column: TextColumn, trained: ReadSettings) -> DatesRead:
    """Read dates in training's order or pattern; without one, in any order."""
    spelling = trained.spellings.get(column.name)
    latest = dates.latest_year(column.name, trained.fitted_in)
    if spelling and not dates.number_spelling(spelling):
        read = read_dates(column.filled, latest, only=spelling)
    else:
        read = _in_either_order(read_dates(column.filled, latest))
    if is_all_digits(spelling):  # A number that breaks such a pattern is a slip.
        return read
    return column.with_number_dates(read, spelling)


def _in_either_order(read: DatesRead) -> DatesRead:
    """Give both readings each date that only one order can read, as 31/01/2024.

    Otherwise that date would settle the order for the other rows.
    """
    day_first, month_first = read.readings["day-first"], read.readings["month-first"]
    readings = {
        "day-first": np.where(np.isnat(day_first), month_first, day_first),
        "month-first": np.where(np.isnat(month_first), day_first, month_first),
    }
    return DatesRead(readings, read.offsets)


def _sure_values(attempt: Attempt) -> Any:
    """Return each distinct text's value; refuse a text that has none, or two."""
    convert = CONVERT[attempt.kind]
    if attempt.is_unread.any():
        cause = f"{attempt.what_is_unread()}, as this column held in training"
        raise ValueError(advised(cause, f"write it as it was then, or {convert}"))
    if attempt.is_ambiguous.any():
        raise ValueError(advised(attempt.what_is_ambiguous(), convert))
    return attempt.readings[attempt.first_convention]
