"""Where a frame's text is read otherwise than a file's.

A frame has no options that settle a doubt, and someone chose to keep its text as text.
So in training, doubtful text stays a category. A frame to score may be any slice of a
table, so each of its values is read by itself, as training's were.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.messages import advised
from umccm.parsing import dates
from umccm.parsing.cells import Texts
from umccm.parsing.parser import Parsed, ValueParser
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings import Readings
from umccm.parsing.spellings.dates import DatesRead, read_dates
from umccm.parsing.spellings.numbers import read_numbers, without_currency

_CONVERT = {
    "number": "convert the column with pandas.to_numeric",
    "date": "convert the column with pandas.to_datetime",
}


class TrainingParser(ValueParser):
    """Reads a frame to train on."""

    def _refuse(self, column: Parsed, texts: Texts, kind: str | None) -> Texts:
        return self._give_up(column, self._what_is_unread(column), kind)

    def _refuse_ambiguous(self, column: Parsed, kind: str | None) -> Texts:
        return self._give_up(column, self._what_is_ambiguous(column), kind)

    def _give_up(self, column: Parsed, cause: str, kind: str | None) -> Texts:
        if kind:
            raise ValueError(advised(cause, _CONVERT[column.kind]))
        advice = f"{_CONVERT[column.kind]}, or name its kind in column_kinds"
        self.notes.append(advised(f"{cause}, so the column stays text", advice))
        return column.texts.joined()


class ScoringParser(ValueParser):
    """Reads a frame for a fitted model, so that no value depends on another."""

    trained: ReadSettings

    def _plain_fractions(self, name: str, cells: pa.ChunkedArray) -> None:
        """Their decimal point would be clear only from other rows."""

    def _read_numbers(self, name: str, texts: pa.Array) -> tuple[Readings, str]:
        unit, way = self.trained.units.get(name, ""), self.trained.spellings.get(name)
        if way not in ("point", "comma"):
            way = "point" if "point" in self.trained.conventions else None
        bare = texts if unit else without_currency(texts)
        values = read_numbers(bare, unit, way or "point")[way or "point"]
        doubt = (
            r"^[^%]*$" if unit == "%" else None if way else r"^[^.,]*,\d{3}[^\d.,]*$"
        )
        if doubt:  # 45 may be 45% or 4500%, and 1,234 may be a little over 1.
            doubtful = pc.match_substring_regex(texts, doubt).fill_null(False)
            values = np.where(doubtful, np.nan, values)
        return {"point": values}, unit

    def _read_dates(self, name: str, texts: pa.Array) -> DatesRead:
        way = self.trained.spellings.get(name)
        latest = dates.latest_year(name, self.trained.fitted_in)
        if way and not dates.number_spelling(way):
            return read_dates(texts, latest, way)
        readings, offsets = read_dates(texts, latest)
        one, other = readings.values()
        either_way = {
            "day-first": np.where(np.isnat(one), other, one),
            "month-first": np.where(np.isnat(other), one, other),
        }
        return DatesRead(either_way, offsets)

    def _choose(self, column: Parsed, convention: str) -> None:
        """Learn nothing from the rows at hand."""

    def _convention(self, column: Parsed) -> None:
        return None

    def _refuse(self, column: Parsed, texts: Texts, kind: str | None) -> Texts:
        advice = f"write it as it was then, or {_CONVERT[column.kind]}"
        raise ValueError(advised(self._what_is_unread(column), advice))

    def _refuse_ambiguous(self, column: Parsed, kind: str | None) -> Texts:
        raise ValueError(
            advised(self._what_is_ambiguous(column), _CONVERT[column.kind])
        )
