"""Leave out the columns that say the rows' time again.

A model that is given the instant learns which days of training were bad. It can read
the instant off a count of days since the start, or piece it together from a month and a
day. What such columns rightly tell, the encoding takes from the time itself.
"""

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats, Indices
from umccm.parsing.dates import DAY
from umccm.parsing.names import shown
from umccm.roles import names
from umccm.roles.columns import Column
from umccm.roles.sample import random_rows

# So many rows are compared. Among fewer, a measurement may rise by chance.
LEAST_ROWS = 30
MOST_ROWS = 2000
# With two values it is a flag for the time after some change, and stays true later on.
LEAST_VALUES = 3
# A count of the time correlates with it by so much, in ranks. A price that drifts
# upwards has noise besides.
LEAST_RANK_CORRELATION = 0.995
# A part of the calendar may go by the local clock, and the time by UTC. So it need only
# agree in so many of the rows that the commonest value would not get right anyway.
LEAST_AGREEMENT = 0.75


def leave_out_restating(columns: list[Column], time: Column) -> None:
    """Leave out each column that counts the time on, or is a part of its calendar."""
    assert time.numbers is not None
    timed = np.flatnonzero(np.isfinite(time.numbers))
    rows = timed[random_rows(len(timed), MOST_ROWS)]
    if len(rows) < LEAST_ROWS:
        return
    seconds = time.numbers[rows]
    parts = _calendar_parts(seconds) if time.is_date else []
    for column in columns:
        if not column.may_drop or column.kind not in ("number", "category"):
            continue
        if names.names_an_identifier(column.heading):
            continue  # Patients are numbered as they come; their rows belong together.
        cells = column.cells(rows)
        is_filled = ~np.isnan(cells)
        if is_filled.mean() < 0.5:
            continue
        counts = column.kind == "number" and _counts(
            cells[is_filled], seconds[is_filled]
        )
        if counts or any(_spells(cells[is_filled], part[is_filled]) for part in parts):
            leave_out_part(column, f"it restates {shown(time.name)}")


def leave_out_part(column: Column, why: str) -> None:
    """Leave a column out, as a part of the time."""
    column.kind, column.reason = "ignored", f"a part of the rows' time: {why}"


def _counts(values: Floats, seconds: Floats) -> bool:
    """Whether numbers rise with the time, step for step.

    One that falls is an age or a tenure, and is what a new row's date will mean.
    """
    in_time_order = values[np.lexsort((values, seconds))]
    rising = np.sort(values)
    if len(np.unique(rising)) < LEAST_VALUES:
        return False
    ranks, if_rising = rising.searchsorted(in_time_order), rising.searchsorted(rising)
    # Sorting would put anything in order among the rows of one instant.
    in_reverse = rising.searchsorted(values[np.lexsort((-values, seconds))])
    correlations = np.asarray(np.corrcoef([if_rising, ranks, in_reverse]))[0]
    return bool(correlations.min() >= LEAST_RANK_CORRELATION)


def _calendar_parts(seconds: Floats) -> list[Indices]:
    """Return the year, quarter, month, week and days, but those that hardly change."""
    days = pd.DatetimeIndex((seconds // DAY).astype("datetime64[D]"))
    parts = [days.year, days.quarter, days.month, days.day, days.day_of_year]
    arrays = [np.asarray(part, np.intp) for part in (*parts, days.isocalendar().week)]
    return [part for part in arrays if len(np.unique(part)) >= LEAST_VALUES]


def _spells(cells: Floats, part: Indices) -> bool:
    """Whether a column's values and those of a part stand for each other."""
    values, codes = np.unique(cells, return_inverse=True)
    part_values, part_codes = np.unique(part, return_inverse=True)
    if abs(len(values) - len(part_values)) > 1 or len(values) > len(cells) / 2:
        return False
    counts = np.zeros((len(values), len(part_values)))
    np.add.at(counts, (codes, part_codes), 1)
    n_right = min(counts.max(axis=0).sum(), counts.max(axis=1).sum())
    n_right_anyway = max(counts.sum(axis=0).max(), counts.sum(axis=1).max())
    return bool(
        n_right - n_right_anyway > LEAST_AGREEMENT * (len(cells) - n_right_anyway)
    )
