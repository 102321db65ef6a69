"""The table of cuts to choose from, each with its recall, precision and flag rate."""

from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Bits, Floats, Indices
from umccm.decisions.uncertainty import effective_flagged_rows, effective_rows, wilson

# The table has a cut for each of these round figures.
LISTED_FLAG_RATES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5]
LISTED_RECALLS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]


def shares_reaching(scores: Floats, cuts: Floats) -> Floats:
    """Return the share of the scores that reach each cut."""
    n_below = np.sort(scores).searchsorted(cuts)
    return np.asarray((len(scores) - n_below) / len(scores))


def listed_cuts(cuts: Floats, recall: Floats, flag_rate: Floats) -> Floats:
    """Pick the table's cuts, given the rates at all cuts, from the highest down."""
    picked_cuts = []
    for rates, listed in [(flag_rate, LISTED_FLAG_RATES), (recall, LISTED_RECALLS)]:
        # The highest cut gives the lowest rate that can be reached.
        reachable = [rate for rate in listed if rate >= rates[0]]
        picked_cuts.append(np.interp(reachable, rates, cuts))
    return np.unique(np.concatenate(picked_cuts))[::-1]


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


def counted_cuts_table(
    scores: Floats, is_positive: Bits, groups: Indices
) -> pd.DataFrame:
    """Return the table as counted on labelled rows, both positive and negative."""
    positive_scores = scores[is_positive]

    def rates(cuts: Floats) -> tuple[Floats, Floats]:
        """Return the recall and the flag rate at each cut."""
        return shares_reaching(positive_scores, cuts), shares_reaching(scores, cuts)

    ascending = np.unique(scores)
    cuts = ascending[::-1]
    listed = listed_cuts(cuts, *rates(cuts))
    if len(listed):  # Where nearly all rows tie there is none, and every cut is shown.
        # Each moves up to a row's own score, which flags the same rows.
        cuts = np.unique(ascending[ascending.searchsorted(listed)])[::-1]

    sizes = [
        effective_rows(np.ones(is_positive.sum()), groups[is_positive]),
        effective_rows(np.ones(len(groups)), groups),
    ]
    recall, flag_rate = rates(cuts)
    return cuts_table(cuts, recall, flag_rate, float(is_positive.mean()), sizes)
