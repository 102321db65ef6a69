"""Leave out the columns that restate the rows' time.

A model that is given the instant memorises which days of training were bad. It can read
the instant off a count of days since the start, or piece it together from a month and a
day. The encoding takes the useful features from the time itself.
"""

import numpy as np
import pandas as pd

from umccm.core.arrays import Bits, Floats, Indices
from umccm.parsing.dates import DAY
from umccm.parsing.names import shown
from umccm.roles import names
from umccm.roles.columns import Column
from umccm.roles.sample import random_rows

# With fewer rows than this nothing is left out, as a measurement may rise by chance.
MIN_ROWS = 30
MAX_COMPARED_ROWS = 2000
# A column needs this many distinct values to restate the time. With two it is a flag
# for "after some change", which stays valid for new rows.
MIN_VALUES = 3
# A counter of the time has at least this rank correlation with it. A price that drifts
# upwards is noisier.
MIN_RANK_CORRELATION = 0.995
# A column is a calendar field if it agrees with one in more than this share of the rows
# that a constant guess gets wrong. It is below 1 as the time zones may differ.
MIN_AGREEMENT = 0.75
# Pairs are looked for among this many numbers. A pair restates the time if it explains
# this share of its variance, and each column alone less than the second share.
MAX_PAIRED = 200
MIN_R_SQUARED = 0.999
MAX_R_SQUARED_ALONE = 0.9
# Two columns are one measurement twice if 1 − their squared correlation is below this.
MIN_INDEPENDENT = 1e-6


def leave_out_restating(columns: list[Column], time: Column) -> None:
    """Leave out each counter of the time, and each calendar field such as its month."""
    assert time.numbers is not None
    timed_rows = np.flatnonzero(np.isfinite(time.numbers))
    rows = timed_rows[random_rows(len(timed_rows), MAX_COMPARED_ROWS)]
    if len(rows) < MIN_ROWS:
        return
    seconds = time.numbers[rows]
    fields = _calendar_fields(seconds) if time.is_date else []
    for column in columns:
        if not column.may_drop or column.kind not in ("number", "category"):
            continue
        if names.names_an_identifier(column.heading):
            continue  # Patients are numbered as they come; their rows belong together.
        cells = column.cells(rows)
        is_present = ~np.isnan(cells)
        if is_present.mean() < 0.5:
            continue
        cells = cells[is_present]
        is_counter = column.kind == "number" and _is_counter(cells, seconds[is_present])
        # A fraction is measured, even if there is one for each day of the year.
        may_be_field = column.kind == "category" or column.is_whole
        is_field = may_be_field and any(
            _matches_field(cells, field[is_present]) for field in fields
        )
        if is_counter or is_field:
            leave_out_part(column, f"it restates {shown(time.name)}")
    _leave_out_one_of_each_pair(columns, time, rows)


def _leave_out_one_of_each_pair(
    columns: list[Column], time: Column, rows: Indices
) -> None:
    """Break up each pair of numbers whose weighted sum is the time.

    An account's opening day plus its tenure is such a pair. A linear learner would add
    them up, and take every later row for the last day of training.
    """
    numbers = [c for c in columns if c.kind == "number" and c.may_drop][:MAX_PAIRED]
    # The spread is NaN where a value is missing, so such columns are not compared.
    numbers = [column for column in numbers if np.ptp(column.cells(rows)) > 0]
    if len(numbers) < 2:
        return
    cells = [column.cells(rows) for column in [time, *numbers]]
    correlations = np.asarray(np.corrcoef(cells))
    with_time, between = correlations[0, 1:], correlations[1:, 1:]
    for first, second in np.argwhere(_add_up_to_time(with_time, between)):
        if numbers[first].kind == numbers[second].kind == "number":
            # The one that follows the time less is the duration, which describes a row.
            kept, dropped = sorted((first, second), key=lambda j: abs(with_time[j]))
            partner = shown(numbers[kept].name)
            reason = f"together with {partner} it restates {shown(time.name)}"
            leave_out_part(numbers[dropped], reason)


def _add_up_to_time(with_time: Floats, between: Floats) -> Bits:
    """Return which pairs of columns give the time, though neither does alone.

    The arguments are the columns' correlations with the time, and with each other.
    """
    a, b = with_time[:, None], with_time[None, :]
    # The R² of a regression on two columns is explained ÷ independent.
    explained = a**2 + b**2 - 2 * a * b * between
    independent = 1 - between**2
    is_exact = explained > MIN_R_SQUARED * independent
    are_two = independent > MIN_INDEPENDENT
    needs_both = np.maximum(a**2, b**2) < MAX_R_SQUARED_ALONE
    return np.asarray(is_exact & are_two & needs_both)


def leave_out_part(column: Column, reason: str) -> None:
    """Leave a column out, as a part of the time."""
    column.kind, column.reason = "ignored", f"a part of the rows' time: {reason}"


def _is_counter(values: Floats, seconds: Floats) -> bool:
    """Whether numbers increase monotonically with the time.

    A column that decreases is an age or a tenure, and is kept as a feature.
    """
    in_time_order = values[np.lexsort((values, seconds))]
    ascending = np.sort(values)
    if len(np.unique(ascending)) < MIN_VALUES:
        return False
    ranks = ascending.searchsorted(in_time_order)
    ranks_if_ascending = ascending.searchsorted(ascending)
    # Sorting would put anything in order among the rows of one instant.
    in_reverse = ascending.searchsorted(values[np.lexsort((-values, seconds))])
    correlations = np.asarray(np.corrcoef([ranks_if_ascending, ranks, in_reverse]))[0]
    return bool(correlations.min() >= MIN_RANK_CORRELATION)


def _calendar_fields(seconds: Floats) -> list[Indices]:
    """Return the year, quarter, month, week and days, but those that hardly change."""
    days = pd.DatetimeIndex((seconds // DAY).astype("datetime64[D]"))
    fields = [days.year, days.quarter, days.month, days.day, days.day_of_year]
    weeks = days.isocalendar().week
    arrays = [np.asarray(field, np.intp) for field in (*fields, weeks)]
    return [field for field in arrays if len(np.unique(field)) >= MIN_VALUES]


def _matches_field(cells: Floats, field: Indices) -> bool:
    """Whether a column's values map nearly one-to-one to a calendar field's."""
    values, codes = np.unique(cells, return_inverse=True)
    field_values, field_codes = np.unique(field, return_inverse=True)
    if abs(len(values) - len(field_values)) > 1 or len(values) > len(cells) / 2:
        return False
    counts = np.zeros((len(values), len(field_values)))
    np.add.at(counts, (codes, field_codes), 1)
    n_right = min(counts.max(axis=0).sum(), counts.max(axis=1).sum())
    n_right_anyway = max(counts.sum(axis=0).max(), counts.sum(axis=1).max())
    return bool(
        n_right - n_right_anyway > MIN_AGREEMENT * (len(cells) - n_right_anyway)
    )
