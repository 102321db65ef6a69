"""Tell from its spelling whether a column of text holds numbers, dates or neither."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umccm.parsing.attempts import Attempt, ValueKind
from umccm.parsing.spellings import spread_sample
from umccm.parsing.spellings.clocks import TIME_OF_DAY, are_ratios_or_durations
from umccm.parsing.spellings.dates import DATE_START, are_codes_like_months
from umccm.parsing.spellings.numbers import NUMBER_START, unit_of

_WORTH_TRYING = 0.25  # The share of a sample that must start as a kind's values do.
_FEW_VALUES = 20  # So few may be codes, however seldom each comes back.
# Unread texts are slips if this many distinct texts were read for each of them. Few
# categories look like dates, so any doubt about those is worth a question.
_TEXTS_FOR_A_SLIP = {"number": 9, "date": 1}
_ROWS_FOR_A_SLIP = 49  # Or if this many rows were read for each of their rows.


def kinds_to_try(texts: pa.Array) -> list[ValueKind]:
    """Look at a few texts, to see which kinds are worth the time for all of them."""
    sample = spread_sample(texts)

    def often_start_as(start: re.Pattern[str]) -> bool:
        n_matches = sum(1 for text in sample if start.match(text))
        return n_matches >= _WORTH_TRYING * len(sample)

    kinds: list[ValueKind] = []
    if often_start_as(NUMBER_START):
        look_like_clocks = unit_of(texts) == TIME_OF_DAY
        if not (look_like_clocks and are_ratios_or_durations(texts)):
            kinds.append("number")
    if often_start_as(DATE_START) and not are_codes_like_months(texts):
        kinds.append("date")
    return kinds


def are_slips(attempt: Attempt) -> bool:
    """Tell values with a slip among them from categories such as 2, 3, 4, 5more."""
    column, is_unread = attempt.column, attempt.is_unread
    is_read = ~is_unread & np.asarray(column.filled.is_valid())
    if is_read.sum() >= _TEXTS_FOR_A_SLIP[attempt.kind] * is_unread.sum():
        return True
    n_rows = np.bincount(column.texts.codes, minlength=len(is_read))
    return bool(n_rows[is_read].sum() >= _ROWS_FOR_A_SLIP * n_rows[is_unread].sum())


def look_like_codes(attempt: Attempt) -> bool:
    """Whether numbers would lose the zeros of 007, or make one of 250.1 and 250.10."""
    if attempt.kind != "number" or attempt.unit == TIME_OF_DAY:  # 08:30 is no code.
        return False
    texts, n_rows = attempt.column.filled, len(attempt.column.texts.codes)
    if pc.any(pc.match_substring_regex(texts, r"^0\d")).as_py():
        return True
    # Codes repeat. Among amounts that hardly do, 12.5 beside 12.50 is mere untidiness.
    if len(texts) > max(_FEW_VALUES, n_rows / 2):
        return False
    values = attempt.readings[attempt.first_convention]
    is_plain = pc.match_substring_regex(texts, r"^[\d.]+$").fill_null(False)
    counts = np.asarray(is_plain) & (values != 0)  # Exports write 0 beside 0.0.
    n_spellings = pc.count_distinct(texts.filter(counts)).as_py()
    return bool(len(np.unique(values[counts])) < n_spellings)
