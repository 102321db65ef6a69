"""Recall, precision and flag rate for each value of a column, or period of time."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Bits, Floats, Indices, Table
from umccm.decisions.uncertainty import design_effects, wilson
from umccm.parsing import frames
from umccm.parsing.names import find
from umccm.roles.splits import time_blocks

NO_LABEL = -1  # in place of a class's number

MAX_PERIODS = 12
# A period has at least about this many positives, or its recall would be mostly noise.
POSITIVES_PER_PERIOD = 30
# Where there are no positives, a period has at least about this many rows.
ROWS_PER_PERIOD = 200


def values_of(by: Any, X: Table, n_rows: int) -> pd.Series:
    """Check `by`, and return each row's value. `X` is the table as it was given."""
    if isinstance(by, str | Integral):
        return _column_named(by, frames.as_table(X))
    values = by
    if not isinstance(by, pd.Series | pd.Categorical):
        values = np.asarray(by, object)
    if np.shape(values) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"by has shape {np.shape(values)}; name one column of X, or give one value "
            f"for each of the {n_rows} rows"
        )
    flat = values.ravel() if isinstance(values, np.ndarray) else values
    return pd.Series(flat, name=getattr(by, "name", None)).infer_objects()


def _column_named(by: Any, table: Table) -> pd.Series:
    """Find a column by its name. A number is a position, unless it is a name."""
    names = frames.names_of(table)
    if isinstance(by, str) or str(by) in names:
        if not names:
            raise ValueError(
                f"by names {by!r}, but X has no column names; give its position, or "
                "one value for each row"
            )
        return frames.column_of(table, names.index(find(str(by), names)))
    if by not in range(table.shape[1]):
        raise ValueError(f"by is position {by}, and X has {table.shape[1]} columns")
    if hasattr(table, "toarray"):
        return pd.Series(table[:, [by]].toarray().ravel(), name=by)
    return frames.column_of(table, int(by))


def by_value(
    values: pd.Series, is_flagged: Bits, labels: Indices, k: int, groups: Indices
) -> pd.DataFrame:
    """Return the rates of class `k` for each value, in order; a missing one is last."""
    codes, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
    table = _rates(codes, is_flagged, labels, k, groups)
    return table.set_axis(pd.Index(distinct, name=values.name))


def by_period(
    time: Floats, is_flagged: Bits, labels: Indices, k: int, groups: Indices
) -> pd.DataFrame | None:
    """Return the rates in periods of about equally many rows, by their median times.

    None if the rows do not make two periods. Rows without a time are left out.
    """
    timed = np.flatnonzero(~np.isnan(time))
    n_positives = int((labels[timed] == k).sum())
    n_periods = len(timed) // ROWS_PER_PERIOD
    if n_positives:
        n_periods = n_positives // POSITIVES_PER_PERIOD
    blocks = time_blocks(time[timed], min(n_periods, MAX_PERIODS))
    distinct, periods = np.unique(blocks, return_inverse=True)
    if len(distinct) < 2:
        return None
    table = _rates(periods, is_flagged[timed], labels[timed], k, groups[timed])
    middles = pd.Series(time[timed]).groupby(periods).median()
    return table.set_axis(pd.Index(middles, name="time"))


def _rates(
    codes: Indices, is_flagged: Bits, labels: Indices, k: int, groups: Indices
) -> pd.DataFrame:
    """Return a row for each code: its rows, and each rate with its interval."""
    n_codes = codes.max() + 1
    is_labelled = labels != NO_LABEL
    is_positive = labels == k
    table: dict[str, Any] = {
        "rows": np.bincount(codes),
        "labelled": np.bincount(codes[is_labelled], minlength=n_codes),
        "positives": np.bincount(codes[is_positive], minlength=n_codes),
    }
    for name, is_hit, among in [
        ("recall", is_flagged, is_positive),
        ("precision", is_positive, is_flagged & is_labelled),
        ("flag_rate", is_flagged, np.ones(len(codes), bool)),
    ]:
        share, n_rows = _shares(is_hit[among], codes[among], groups[among], n_codes)
        low, high = wilson(share, n_rows)
        table |= {name: share, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(table)


def _shares(
    is_hit: Bits, codes: Indices, groups: Indices, n_codes: int
) -> tuple[Floats, Floats]:
    """Return each code's share of hits, and how many independent rows that rests on.

    Rows count for less the more a group's rows agree. At the least, each group counts
    as about one row.
    """
    n_rows = np.bincount(codes, minlength=n_codes)
    effects = design_effects(is_hit.astype(np.intp), groups, codes, n_codes)
    with np.errstate(invalid="ignore"):  # A code may have no rows.
        share = np.bincount(codes, is_hit, n_codes) / n_rows
    return share, n_rows / np.fmin(effects.measured, effects.if_alike)
