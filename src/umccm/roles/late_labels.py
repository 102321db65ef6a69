"""Find the last rows of training whose rare labels have not arrived yet.

A chargeback comes weeks after its payment, which counts as good until then. Such rows
would make exactly the entities that are bad at present look good.
"""

import numpy as np
import pandas as pd
from scipy.special import pdtr, xlogy

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.messages import advised
from umccm.core.rows import Rows
from umccm.parsing.dates import YEAR
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema
from umccm.roles.splits import time_borders

# Time is split into this many blocks, and a collapse may start at any of their borders.
N_BLOCKS = 256
# The drop is looked for in this last share of the rows. A slow trend is best fitted by
# an early step, which the next two limits then reject.
SEARCHED_SHARE = 0.5
# Late labels cover at most this share of the rows, and at most this much time.
MAX_LATE_SHARE = 0.25
MAX_LATE_SECONDS = YEAR / 2
# The rare rate has collapsed if it is at most this share of a quiet earlier stretch's.
MAX_RATE_LEFT = 1 / 3
QUIET_QUANTILE = 0.25  # The quiet stretch is at this quantile of the earlier rates.
MAX_P_VALUE = 1e-4  # The drop also needs a Poisson p-value below this.
# Earlier stretches are a little shorter, so that one fits into a lull of equal length.
COMPARED_SHARE = 0.8
# An earlier lull counts as equally deep if it has at most this many times the rate.
LULL_FACTOR = 2


def find_late(time: Floats, rows: Rows, is_date: bool) -> Bits | None:
    """Mark the last rows, if the rate of the rare classes collapses there."""
    is_known = ~np.isnan(time)
    borders = time_borders(time, N_BLOCKS)
    is_rare = rows.is_rare & is_known
    if not is_rare.any():
        return None
    # The rows, and the rare rows, before each border and in all.
    n_rows = np.r_[np.sort(time).searchsorted(borders), is_known.sum()]
    n_rare = np.r_[np.sort(time[is_rare]).searchsorted(borders), is_rare.sum()]
    start = _likeliest_drop(n_rows, n_rare)
    if start is None or not _is_collapse(n_rows, n_rare, start):
        return None
    is_late: Bits = time >= borders[start]
    length = borders[-1] - borders[start]  # The very last time may be an outlier.
    if is_late.mean() > MAX_LATE_SHARE or (is_date and length > MAX_LATE_SECONDS):
        return None
    return is_late if rows[~is_late].counts.all() else None  # No class may be lost.


def _likeliest_drop(n_rows: Indices, n_rare: Indices) -> int | None:
    """Return the border at which a step down to a lower rate fits best (Poisson)."""
    borders = np.flatnonzero(n_rows[:-1] >= (1 - SEARCHED_SHARE) * n_rows[-1])
    rare_before, rare_after = n_rare[borders], n_rare[-1] - n_rare[borders]
    rate_before = rare_before / n_rows[borders]
    rate_after = rare_after / (n_rows[-1] - n_rows[borders])
    is_drop = rate_after < rate_before
    if not is_drop.any():
        return None
    likelihoods = xlogy(rare_before, rate_before) + xlogy(rare_after, rate_after)
    return int(borders[is_drop][likelihoods[is_drop].argmax()])


def _is_collapse(n_rows: Indices, n_rare: Indices, start: int) -> bool:
    """Whether the last stretch has far fewer rare rows than earlier ones as long."""
    length, n_rare_late = n_rows[-1] - n_rows[start], n_rare[-1] - n_rare[start]
    window = COMPARED_SHARE * length
    ends = n_rows[(n_rows >= window) & (n_rows <= n_rows[start])]
    counts = np.r_[0, n_rows], np.r_[0, n_rare]
    earlier_counts = np.interp(ends, *counts) - np.interp(ends - window, *counts)
    earlier_counts /= COMPARED_SHARE
    quiet_count = np.quantile(earlier_counts, QUIET_QUANTILE)
    is_low = (
        n_rare_late <= MAX_RATE_LEFT * quiet_count
        and pdtr(n_rare_late, quiet_count) < MAX_P_VALUE
    )
    # If the rate fell about as far before, it is a season, or the lull between bursts.
    has_precedent = earlier_counts.min() <= min(
        MAX_RATE_LEFT * quiet_count, LULL_FACTOR * n_rare_late
    )
    return bool(is_low and not has_precedent)


def late_note(schema: Schema, time: Floats, rows: Rows, is_late: Bits) -> str:
    """Say which rows are left out, why, and how to have them used."""
    column, first = schema.time_column, time[is_late].min()
    start = f"{first:.15g}"
    if schema.time_is_date:
        start = str(pd.Timestamp(round(first), unit="s")).removesuffix(" 00:00:00")
    is_rare = rows.is_rare
    cause = (
        f"left out the last {is_late.sum():,} rows, from {start} on in "
        f"{shown(schema.titles[column])}, as their labels seem not to have arrived: "
        f"{is_rare[is_late].sum():,} are rare, where the earlier rate would give "
        f"{is_rare[~is_late].mean() * is_late.sum():,.0f}"
    )
    kind = "date" if schema.time_is_date else "number"
    if schema.from_file:
        way = "date=" if schema.time_is_date else "keep="
        return advised(cause, f"if the drop is real, give that column to {way}")
    return advised(cause, f'if the drop is real, call it a "{kind}" in column_kinds')
