"""The table of cuts to choose from, each with its recall, precision and flag rate."""

from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats
from umccm.decisions.uncertainty import effective_flagged_rows, wilson

# The table has a cut for each of these round figures.
LISTED_FLAG_RATES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5]
LISTED_RECALLS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]


def listed_cuts(cuts: Floats, recall: Floats, flag_rate: Floats) -> Floats:
    """Pick the table's cuts, given the rates at all cuts, from the highest down."""
    found = []
    for rates, listed in [(flag_rate, LISTED_FLAG_RATES), (recall, LISTED_RECALLS)]:
        # No cut gives less than the highest one does.
        reachable = [rate for rate in listed if rate >= rates[0]]
        found.append(np.interp(reachable, rates, cuts))
    return np.unique(np.concatenate(found))[::-1]


def cuts_table(
    cuts: Floats, recall: Floats, flag_rate: Floats, frequency: float, sizes: Any
) -> pd.DataFrame:
    """Lay out a class's rates at each cut, with their intervals.

    `frequency` is the class's share of the weight. `sizes` has the effective rows of
    the class, and of all the classes.
    """
    n_of_class, n_of_all = sizes
    n_flagged = effective_flagged_rows(flag_rate, frequency, sizes)
    with np.errstate(invalid="ignore"):  # Where nothing is flagged, precision is NaN.
        precision = (recall * frequency / flag_rate).clip(0, 1)

    table = {"cut": cuts}
    for name, share, n_rows in [
        ("recall", recall, n_of_class),
        ("precision", precision, n_flagged),
        ("flag_rate", flag_rate, n_of_all),
    ]:
        low, high = wilson(share, n_rows)
        table |= {name: share, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(table)
