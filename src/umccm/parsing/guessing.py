"""Guess whether a column of text holds numbers, dates or neither."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umccm.parsing.attempts import Attempt, ValueKind
from umccm.parsing.spellings import spread_sample
from umccm.parsing.spellings.clocks import TIME_OF_DAY, are_ratios_or_durations
from umccm.parsing.spellings.dates import DATE_START, are_ids_like_months
from umccm.parsing.spellings.numbers import NUMBER_START, unit_of

# A column is parsed as numbers, or as dates, only if at least this share of a sample of
# its texts starts like one.
_MIN_MATCHING_SHARE = 0.25
# A column with at most this many distinct texts may hold IDs even if few repeat.
_FEW_VALUES = 20
# Texts that fail to parse count as typos if at least this many distinct texts parsed
# for each of them. The ratio is low for dates, since categories seldom look like dates.
_TEXTS_PER_TYPO = {"number": 9, "date": 1}
# They also count as typos if at least this many rows parsed for each row that failed.
_ROWS_PER_TYPO = 49


def kinds_to_try(texts: pa.Array) -> list[ValueKind]:
    """Return the kinds that a sample of the texts suggests, to be tried in full."""
    sample = spread_sample(texts)

    def often_start_as(start: re.Pattern[str]) -> bool:
        n_matches = sum(1 for text in sample if start.match(text))
        return n_matches >= _MIN_MATCHING_SHARE * len(sample)

    kinds: list[ValueKind] = []
    if often_start_as(NUMBER_START):
        look_like_clocks = unit_of(texts) == TIME_OF_DAY
        if not (look_like_clocks and are_ratios_or_durations(texts)):
            kinds.append("number")
    if often_start_as(DATE_START) and not are_ids_like_months(texts):
        kinds.append("date")
    return kinds


def are_typos(attempt: Attempt) -> bool:
    """Whether the unparsed texts are typos, and not categories as in 2, 3, 5more."""
    column, is_unparsed = attempt.column, attempt.is_unparsed
    is_parsed = ~is_unparsed & np.asarray(column.non_missing.is_valid())
    if is_parsed.sum() >= _TEXTS_PER_TYPO[attempt.kind] * is_unparsed.sum():
        return True
    n_rows = np.bincount(column.texts.codes, minlength=len(is_parsed))
    return bool(n_rows[is_parsed].sum() >= _ROWS_PER_TYPO * n_rows[is_unparsed].sum())


def look_like_ids(attempt: Attempt) -> bool:
    """Whether texts that parse as numbers are IDs, which parsing would damage.

    It would drop the zeros of 007, or merge the diagnoses 250.1 and 250.10.
    """
    if attempt.kind != "number" or attempt.unit == TIME_OF_DAY:  # 08:30 is not an ID.
        return False
    texts, n_rows = attempt.column.non_missing, len(attempt.column.texts.codes)
    if pc.any(pc.match_substring_regex(texts, r"^0\d")).as_py():
        return True
    # Such IDs repeat. If few values do, 12.5 and 12.50 are the same amount.
    if len(texts) > max(_FEW_VALUES, n_rows / 2):
        return False
    values = attempt.by_convention[attempt.first_convention]
    is_plain = pc.match_substring_regex(texts, r"^[\d.]+$").fill_null(False)
    is_compared = np.asarray(is_plain) & (values != 0)  # Exports write 0 beside 0.0.
    n_spellings = pc.count_distinct(texts.filter(is_compared)).as_py()
    return bool(len(np.unique(values[is_compared])) < n_spellings)
