"""Read one column of the rows to score, whatever its type, as training read it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Bits, Floats, Indices
from umccm.parsing import dates
from umccm.parsing.categories import UNKNOWN, Categories, resolved_codes
from umccm.parsing.cells import (
    Texts,
    cells_of,
    floats_of,
    has_number_type,
    holds_numbers,
)
from umccm.parsing.names import shown
from umccm.parsing.settings import ReadSettings
from umccm.parsing.single_values import parse_dates, parse_numbers
from umccm.parsing.spellings.dates import is_all_digits
from umccm.parsing.spellings.missing import markers_to_nan

# These can be categories in a file, but `pandas.read_csv` turns them into NaN.
_LOST_BY_PANDAS = ("NA", "None")
# A batch is checked for having no known category only from this many rows. A smaller
# one may well come from a single new shop.
LARGE_BATCH = 100
# A column that is missing in every row gets a warning if, at training's rate of missing
# values, that has at most this probability.
_SIGNIFICANCE = 1e-6
_NUMBER = r"^\s*[-+]?\d[\d.,]*\s*$"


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
        numbers = markers_to_nan(floats_of(column), self.settings.missing)
        if not self.is_date:
            return numbers
        training_format = self.settings.spellings.get(self.name)
        if is_all_digits(training_format):
            return self._parse(column)
        date_format = dates.numeric_format(training_format)
        moments, offsets = dates.from_numbers(numbers, date_format)
        if (np.isnat(moments) != np.isnan(numbers)).any():
            return self._parse(column)  # Its error names the number that is no date.
        zone = self.settings.zones.get(self.name, "")
        return dates.seconds_of(dates.on_clock(self.name, moments, offsets, zone))

    def _parse(self, column: pd.Series) -> Floats:
        cells, row_names = cells_of(column), column.index
        if not self.is_date:
            return parse_numbers(self.name, cells, row_names, self.settings)
        return dates.seconds_of(parse_dates(self.name, cells, row_names, self.settings))


@dataclass(frozen=True)
class CategoryReader:
    """Reads a column of categories as their codes."""

    position: int
    name: str
    known: Categories
    missing: list[str]  # The user's own missing-value markers.
    from_file: bool  # Whether the training table came from `read_table`.
    is_identifier: bool  # Such as a patient's number, whose later values are new.

    def read(self, column: pd.Series) -> Indices:
        """Return each row's code; `UNKNOWN` where training did not know the value."""
        resolved = resolved_codes(column)
        if resolved is not None:
            return resolved
        texts = Texts.of_series(column, self.name)
        codes, is_new = self.known.find(texts.distinct, self.missing)
        if holds_numbers(column):
            codes = self.known.of_numbers(self.name, texts.distinct, codes)
        warning = self.check_batch(texts, codes, is_new)
        codes = codes.take(texts.codes)
        # A categorical comes from `read_for_model`, say, and has lost nothing.
        if self._lost_words and column.dtype != "category" and column.hasnans:
            return np.where(column.isna(), self._code_of_lost_word(), codes)
        if warning:
            warnings.warn(warning, stacklevel=2)
        return codes

    def check_batch(self, texts: Texts, codes: Indices, is_new: Bits) -> str | None:
        """Look for a large batch in which no row has a known category.

        Refuse it if numbers have taken the place of words, or the reverse. Otherwise
        return a warning. `codes` and `is_new` are from `Categories.find`.
        """
        n_rows = len(texts.codes)
        if n_rows < LARGE_BATCH or self._expects_new_values:
            return None
        is_known = (codes != UNKNOWN) & (codes != self.known.missing_code)
        if is_known.any():
            return None
        if is_new.any():
            return self._warning_about_new(texts.distinct.filter(is_new))
        if self.known.were_seen_once(texts.distinct.filter(codes == UNKNOWN)).any():
            return None
        if self.known.missing_share**n_rows > _SIGNIFICANCE:
            return None
        return (
            f"column {shown(self.name)} is missing in every row, unlike in training; "
            "the scores do without it"
        )

    def _warning_about_new(self, new: pa.Array) -> str:
        """Return the warning for a batch of new values, or refuse a new type."""
        type_then, type_now = (
            _numbers_or_words(self._known_names),
            _numbers_or_words(new),
        )
        examples = (
            f"such as {shown(self._known_names[0].as_py())} in training, and "
            f"{shown(new[0].as_py())} here"
        )
        if {type_then, type_now} == {"numbers", "words"}:
            raise ValueError(
                f"column {shown(self.name)} held {type_then} and now holds {type_now}, "
                f"{examples}; give its categories as they were in training"
            )
        return (
            f"column {shown(self.name)} has none of the categories that the model "
            f"knows, {examples}; the scores do without it"
        )

    @cached_property
    def _known_names(self) -> pa.Array:
        """The known categories, but for the missing value."""
        return self.known.names.filter(pc.not_equal(self.known.names, ""))

    @cached_property
    def _expects_new_values(self) -> bool:
        """Whether it is an identifier, or training saw most of its values only once."""
        return self.is_identifier or len(self.known.lone) >= len(self._known_names)

    @cached_property
    def code_by_cell(self) -> dict[Any, int]:
        """The fast path's lookup from cells to codes. The key None means missing."""
        if self._lost_words:
            return self.known.code_by_value
        return self.known.code_by_value | {None: self.known.missing_code}

    @cached_property
    def _lost_words(self) -> dict[str, int]:
        """The training file's categories that pandas reads as NaN, with their codes."""
        if not self.from_file:
            return {}
        codes = {word: self.known.names.index(word).as_py() for word in _LOST_BY_PANDAS}
        return {word: code for word, code in codes.items() if code >= 0}

    def _code_of_lost_word(self) -> int:
        """Return what a missing value stands for, if it can stand for just one."""
        word, code = next(iter(self._lost_words.items()))
        if len(self._lost_words) > 1 or self.known.missing_code >= 0:
            raise ValueError(
                f"column {shown(self.name)} has missing values, which pandas may have "
                f"made of the category {word!r}; read the file with read_for_model, "
                'or write a missing value as ""'
            )
        return code


def _numbers_or_words(texts: pa.Array) -> str:
    """Say what some categories are: all "numbers", all "words", or "both"."""
    is_number = np.asarray(pc.match_substring_regex(texts, _NUMBER))
    if is_number.all():
        return "numbers"
    return "both" if is_number.any() else "words"
