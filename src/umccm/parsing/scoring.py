"""Read one column of the rows to score, whatever its type, as training read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats, Indices
from umccm.parsing import dates
from umccm.parsing.categories import Categories, resolved_codes
from umccm.parsing.cells import (
    Texts,
    cells_of,
    floats_of,
    has_number_type,
    holds_numbers,
)
from umccm.parsing.frame_values import ScoringParser
from umccm.parsing.names import shown
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings.dates import is_all_digits
from umccm.parsing.spellings.missing import without_marks

# Categories in a file, of which `pandas.read_csv` makes missing values.
_LOST_BY_PANDAS = ("NA", "None")


@dataclass(frozen=True)
class NumberReader:
    """Reads a column of numbers, or of dates as their seconds since 1970."""

    position: int
    name: str
    is_date: bool
    settings: ReadSettings

    def read(self, column: pd.Series) -> Floats:
        """Return the column's numbers; NaN where one is missing."""
        if not has_number_type(column):
            return self._parse(column)
        numbers = without_marks(floats_of(column), self.settings.missing)
        if not self.is_date:
            return numbers
        trained = self.settings.spellings.get(self.name)
        if is_all_digits(trained):
            return self._parse(column)
        spelling = dates.number_spelling(trained)
        moments, offsets = dates.from_numbers(numbers, spelling)
        if (np.isnat(moments) != np.isnan(numbers)).any():
            return self._parse(column)  # Its error names the number that is no date.
        zone = self.settings.zones.get(self.name, "")
        return dates.seconds_of(dates.on_clock(self.name, moments, offsets, zone))

    def _parse(self, column: pd.Series) -> Floats:
        parser = ScoringParser(self.settings.missing, trained=self.settings)
        cells = {self.name: cells_of(column)}
        kinds = {self.name: "date" if self.is_date else "number"}
        values = parser.read(cells, column.index, kinds)[self.name]
        return np.asarray(dates.seconds_of(values) if self.is_date else values)


@dataclass(frozen=True)
class CategoryReader:
    """Reads a column of categories as their codes."""

    position: int
    name: str
    known: Categories
    missing: list[str]  # The user's own marks for a missing value.
    from_file: bool  # Whether the training table came from `read_table`.

    def read(self, column: pd.Series) -> Indices:
        """Return each row's code; `UNKNOWN` where training did not know the value."""
        resolved = resolved_codes(column)
        if resolved is not None:
            return resolved
        texts = Texts.of_series(column)
        codes, _ = self.known.find(texts.distinct, self.missing)
        if holds_numbers(column):
            codes = self.known.of_numbers(self.name, texts.distinct, codes)
        codes = codes.take(texts.codes)
        # A categorical comes from `read_for_model`, say, and has lost nothing.
        if self._lost_words and column.dtype != "category" and column.hasnans:
            return np.where(column.isna(), self._code_of_lost_word(), codes)
        return codes

    @cached_property
    def code_by_cell(self) -> dict[Any, int]:
        """The codes of the cells that need no reading. None is a missing value."""
        if self._lost_words:
            return self.known.code_by_value
        return self.known.code_by_value | {None: self.known.missing_code}

    @cached_property
    def _lost_words(self) -> list[str]:
        """The training file's categories that a frame from pandas has as missing."""
        if not self.from_file:
            return []
        return [word for word in _LOST_BY_PANDAS if word in self.known.code_by_value]

    def _code_of_lost_word(self) -> int:
        """Return what a missing value stands for, if it can stand for just one."""
        word = self._lost_words[0]
        if len(self._lost_words) > 1 or self.known.missing_code >= 0:
            raise ValueError(
                f"column {shown(self.name)} has missing values, which pandas may have "
                f"made of the category {word!r}; read the file with read_for_model, "
                'or write a missing value as ""'
            )
        return self.known.code_by_value[word]
