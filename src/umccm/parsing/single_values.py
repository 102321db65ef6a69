"""Parse a column of a frame to score, so that no value depends on another.

Such a frame may be any slice of a table. So nothing is learnt from the rows at hand:
each value is read as training's were, and is refused if that is ambiguous.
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
from umccm.parsing.spellings.missing import markers_to_nan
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
        numbers = _unambiguous_values(attempt).take(column.texts.codes)
    return markers_to_nan(numbers, trained.missing)


def _attempt_numbers(column: TextColumn, trained: ReadSettings) -> Attempt:
    """Parse with training's unit and decimal mark; an ambiguous text gives NaN."""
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
    """Return the column's decimal mark in training; None if it is unknown.

    A column's own mark is in `spellings`, with one exception: if every column had a
    point, `ValueParser.settings` records that just once, in `conventions`. It never
    does so for a comma, so only the point needs a fallback.
    """
    column_format = trained.spellings.get(name)
    if column_format in ("point", "comma"):
        return column_format
    return "point" if "point" in trained.conventions else None


def _matches(texts: pa.Array, regex: str) -> Any:
    return np.asarray(pc.match_substring_regex(texts, regex).fill_null(False))


def parse_dates(
    name: str, cells: pa.ChunkedArray, row_names: Any, trained: ReadSettings
) -> Dates:
    """Return the dates of a column that held dates in training, in training's zone."""
    cells, zone = decoded(cells), trained.zones.get(name, "")
    if stored := stored_dates(cells):
        return dates.on_clock(name, stored.local, stored.offsets, zone)
    column = TextColumn.of(name, cells, row_names, trained.missing)
    parsed = _read_dates(column, trained)
    moments = _unambiguous_values(column.as_dates(parsed))
    return dates.on_clock(name, moments, parsed.offsets, zone).take(column.texts.codes)


def _read_dates(column: TextColumn, trained: ReadSettings) -> DatesRead:
    """Read dates in training's order or pattern; without one, in any order."""
    date_format = trained.spellings.get(column.name)
    latest = dates.latest_year(column.name, trained.fitted_in)
    if date_format and not dates.numeric_format(date_format):
        parsed = read_dates(column.non_missing, latest, only=date_format)
    else:
        parsed = _in_either_order(read_dates(column.non_missing, latest))
    if is_all_digits(date_format):  # A number that breaks such a pattern is a typo.
        return parsed
    return column.with_number_dates(parsed, date_format)


def _in_either_order(parsed: DatesRead) -> DatesRead:
    """Copy each date that only one order can parse, as 31/01/2024, to the other.

    Otherwise that date would settle the order for the other rows.
    """
    day_first, month_first = (
        parsed.by_convention["day-first"],
        parsed.by_convention["month-first"],
    )
    by_convention = {
        "day-first": np.where(np.isnat(day_first), month_first, day_first),
        "month-first": np.where(np.isnat(month_first), day_first, month_first),
    }
    return DatesRead(by_convention, parsed.offsets)


def _unambiguous_values(attempt: Attempt) -> Any:
    """Return each distinct text's value; refuse a text that has none, or two."""
    convert = CONVERT[attempt.kind]
    if attempt.is_unparsed.any():
        cause = f"{attempt.what_is_unparsed()}, as this column held in training"
        raise ValueError(advised(cause, f"write it as it was then, or {convert}"))
    if attempt.is_ambiguous.any():
        raise ValueError(advised(attempt.what_is_ambiguous(), convert))
    return attempt.by_convention[attempt.first_convention]
