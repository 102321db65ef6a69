"""Each class's recall and flag rate against the cut, and the cut for a wanted rate.

A curve is stored at a few cuts, its *knots*, and is linear between them. A *tie* is
a score that many rows share: a cut flags all of those rows or none.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from umccm.core.arrays import Bits, Floats
from umccm.core.parts import Part, require, require_array
from umccm.core.rows import Rows
from umccm.decisions.cut_table import cuts_table, listed_cuts
from umccm.decisions.operating_points import OperatingPoint, finite_logit
from umccm.decisions.uncertainty import effective_flagged_rows

# This many knots are spaced by recall, and as many again by flag rate.
N_KNOTS = 48
# With more classes than this, each curve has fewer knots, to keep the model file small.
MANY_CLASSES = 20
N_KNOTS_OF_MANY_CLASSES = 14
# Users mostly flag few rows. Up to this flag rate, knots are spaced on a log scale.
TOP_FLAG_RATE = 0.1
FLAG_RATES_BEYOND_TOP = np.array([0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0])

TIE_MARGIN = 1e-4  # A knot stands this far, in log odds, on each side of a tie.
TIE_WIDTH = 3 * TIE_MARGIN  # Knots that are closer than this enclose a tie.

MIN_FLAGGED_ROWS = 10  # A cut that flags fewer rows promises no precision.
RATE_TOLERANCE = 1e-9  # A rate that is missed by less counts as reached.
TINY_RATE = 1e-12  # less than any one row's share

N_NAMED_DIGITS = 3  # An error message gives rates to this many significant digits.
DIGIT_TOLERANCE = 1e-7  # So 0.3 is not rounded to 0.301 for its binary error.


@dataclass(frozen=True)
class Curves(Part):
    """For each class, the share of held-out rows that reach some descending cuts."""

    tag = "curves"
    cuts: Floats  # (classes, knots), in log odds
    recalls: Floats  # (classes, knots): the share of the class's own rows
    flag_rates: Floats  # (classes, knots): the share of all the rows
    frequencies: Floats  # of the classes
    sizes: Floats  # (classes, 2): the effective rows of the class, and of all

    @classmethod
    def learn(
        cls,
        scores: Floats,
        rows: Rows,
        frequencies: Floats,
        sizes: Floats,
        is_tied: Bits | None = None,
    ) -> Self:
        """Count rows by their weights, given their probabilities as (classes, rows).

        `is_tied` marks the rows whose score is a tie. A class without rows gets zeros.
        """
        n_knots = N_KNOTS if rows.n_classes <= MANY_CLASSES else N_KNOTS_OF_MANY_CLASSES
        if is_tied is None:
            is_tied = np.zeros(len(rows), bool)
        log_odds = finite_logit(scores)
        knots_of_class = {
            k: _knots(log_odds[k], rows.labels == k, rows.weights, is_tied, n_knots)
            for k in np.flatnonzero(rows.counts)
        }

        # Ties change the number of knots. A class with fewer repeats its last.
        width = max(2 * n_knots, *(each.shape[1] for each in knots_of_class.values()))
        cuts, recalls, flag_rates = np.zeros((3, rows.n_classes, width))
        for k, knots in knots_of_class.items():
            padded = knots.take(np.arange(width), axis=1, mode="clip")
            cuts[k], recalls[k], flag_rates[k] = padded
        return cls(cuts, recalls, flag_rates, frequencies, sizes)

    @classmethod
    def of_no_rows(cls, frequencies: Floats) -> Self:
        """Return the curves of a table from which too little could be held out."""
        zeros = np.zeros((len(frequencies), 2))
        return cls(zeros, zeros, zeros, frequencies, sizes=zeros)

    def cut_for(self, request: OperatingPoint, k: int) -> float:
        """Return the probability of class `k` at or above which rows are flagged."""
        measure = request.measure
        wanted_rate = request.value
        cuts, rates = self._rates(measure, k)
        _check_reachable(measure, wanted_rate, rates)
        if measure == "precision":
            # Precision may cross the wanted value often. The last crossing finds the
            # most rows. Precision descends there, and `interp` needs ascending rates.
            last = np.flatnonzero(rates >= wanted_rate - RATE_TOLERANCE)[-1]
            crossing = slice(last, last + 2)
            cuts = cuts[crossing][::-1]
            rates = rates[crossing][::-1]
        # Where several knots have exactly the wanted rate, asking for slightly less
        # gives the first of them.
        cut = np.interp(wanted_rate - TINY_RATE, rates, cuts)
        # Tied rows are flagged to reach a recall, but not for a precision or flag rate.
        return float(expit(self.beside_ties(cut, k, flags_them=measure == "recall")))

    def _rates(self, measure: str, k: int) -> tuple[Floats, Floats]:
        """Return the cuts at which a measure is known, and its values there."""
        cuts, recalls, flag_rates = self.cuts[k], self.recalls[k], self.flag_rates[k]
        if measure == "recall":
            return cuts, recalls
        if measure == "flag_rate":
            return cuts, flag_rates

        # A few lucky rows on top must not promise a precision. But a tiny class cannot
        # fill many flags, and the lowest cut always counts.
        frequency = self.frequencies[k]
        n_flagged = effective_flagged_rows(flag_rates, frequency, self.sizes[k])
        half_of_class = self.sizes[k, 0] / 2
        is_known = n_flagged >= min(MIN_FLAGGED_ROWS, half_of_class, n_flagged[-1])
        precisions = np.minimum(recalls * frequency / flag_rates, 1)
        return cuts[is_known], precisions[is_known]

    def beside_ties(self, cuts: Any, k: int, *, flags_them: bool) -> Floats:
        """Move any cut that lies on a tie to just below it, or else to just above it.

        The cuts are in log odds. From below, the tied rows are flagged.
        """
        knots = self.cuts[k, ::-1]  # ascending
        above = knots.take(knots.searchsorted(cuts), mode="clip")
        below = knots.take(knots.searchsorted(cuts, "right") - 1, mode="clip")
        is_on_tie = above - below < TIE_WIDTH
        return np.asarray(np.where(is_on_tie, below if flags_them else above, cuts))

    def recalls_at(self, cuts: Floats, k: int) -> Floats:
        """Return the share of class `k` that reaches each cut, given in log odds."""
        return self._interpolated(self.recalls, cuts, k)

    def flag_rates_at(self, cuts: Floats, k: int) -> Floats:
        """Return the share of rows that reach each cut, given in log odds."""
        return self._interpolated(self.flag_rates, cuts, k)

    def _interpolated(self, rates: Floats, cuts: Floats, k: int) -> Floats:
        # The knots descend, and `interp` needs ascending ones.
        return np.asarray(np.interp(-cuts, -self.cuts[k], rates[k]))

    def table(self, cuts: Floats, k: int) -> pd.DataFrame:
        """Return the rates of class `k` at some cuts, given in log odds."""
        return cuts_table(
            expit(cuts),
            recall=self.recalls_at(cuts, k),
            flag_rate=self.flag_rates_at(cuts, k),
            frequency=self.frequencies[k],
            sizes=self.sizes[k],
        )

    def check(self, n_classes: int) -> None:
        n_knots = max(2, self.cuts.shape[1])  # With fewer, the shapes are refused.
        for array in (self.cuts, self.recalls, self.flag_rates):
            require_array(array, float, n_classes, n_knots)
        require_array(self.frequencies, float, n_classes)
        require_array(self.sizes, float, n_classes, 2)
        require(min(self.frequencies.min(), self.sizes.min()) >= 0, "curves")


def cautious_cut(curves: list[Curves], request: OperatingPoint, k: int) -> float:
    """Return the cut that keeps its promise under each scenario's curves."""
    cuts = [each.cut_for(request, k) for each in curves]
    # A lower cut gives more recall; a higher one more precision, and fewer flags.
    return min(cuts) if request.measure == "recall" else max(cuts)


def cautious_table(curves: list[Curves], k: int) -> pd.DataFrame:
    """Return the operating points of class `k`, each rate from its worst scenario.

    Each interval spans those of all the scenarios.
    """
    # The curves come worst first. The best scenario's scores spread the widest, so the
    # cuts to list are taken from it.
    widest = curves[-1]
    cuts = listed_cuts(widest.cuts[k], widest.recalls[k], widest.flag_rates[k])
    cuts = np.unique(widest.beside_ties(cuts, k, flags_them=True))[::-1]

    by_cut = pd.concat([each.table(cuts, k) for each in curves]).groupby(level=0)
    table = by_cut.min()
    # More flags are worse, and an interval's upper end is the highest of all.
    at_maximum = ["flag_rate", "recall_high", "precision_high", "flag_rate_high"]
    table[at_maximum] = by_cut[at_maximum].max()
    return table


def _knots(
    log_odds: Floats, is_positive: Bits, weights: Floats, is_tied: Bits, n_knots: int
) -> Floats:
    """Return one class's descending cuts, recalls and flag rates: (3, knots)."""
    ties = np.unique(log_odds[is_tied])
    # The rates if the cut is at each row, from the highest score down.
    order = np.argsort(-log_odds)
    log_odds = log_odds[order]
    recalls = _cumulative_shares((weights * is_positive)[order])
    flag_rates = _cumulative_shares(weights[order])

    wanted_recalls = np.linspace(TINY_RATE, 1, n_knots)
    n_top = n_knots - len(FLAG_RATES_BEYOND_TOP)
    top_flag_rates = np.geomspace(flag_rates[0], TOP_FLAG_RATE, n_top)
    wanted_flag_rates = np.concatenate([top_flag_rates, FLAG_RATES_BEYOND_TOP])
    by_recall = log_odds[recalls.searchsorted(wanted_recalls)]
    by_flag_rate = log_odds[flag_rates.searchsorted(wanted_flag_rates)]
    cuts = np.concatenate([by_recall, by_flag_rate])

    # The rates jump at a tie, so it gets a knot on each side in place of one on it.
    beside = np.concatenate([ties - TIE_MARGIN, ties + TIE_MARGIN])
    beside = beside[beside <= log_odds[0]]  # Every cut must flag some row.
    cuts = np.concatenate([cuts[~np.isin(cuts, ties)], beside])
    cuts = np.sort(cuts)[::-1]

    last_flagged = (-log_odds).searchsorted(-cuts, "right") - 1
    return np.array([cuts, recalls[last_flagged], flag_rates[last_flagged]])


def _cumulative_shares(weights: Floats) -> Floats:
    totals = np.cumsum(weights)
    return np.asarray(totals / totals[-1])


def _check_reachable(measure: str, wanted_rate: float, rates: Floats) -> None:
    """Refuse a rate that no cut gives, and name the range that can be asked for."""
    # More recall or precision than was asked for is welcome; more flags are not.
    lowest = rates[0] if measure == "flag_rate" else 0
    if (
        wanted_rate > 0
        and lowest - RATE_TOLERANCE <= wanted_rate <= rates.max() + RATE_TOLERANCE
    ):
        return
    # The ends are rounded inwards, so that they can be asked for as they are printed.
    highest_shown = _rounded(rates.max(), up=False)
    lowest_shown = min(_rounded(rates[rates > 0].min(), up=True), highest_shown)
    raise ValueError(
        f"no cut gives a {measure.replace('_', ' ')} of {wanted_rate:g} on the "
        f"held-out rows; ask for one from {lowest_shown:g} to {highest_shown:g}"
    )


def _rounded(rate: float, *, up: bool) -> float:
    """Round a rate up or down to `N_NAMED_DIGITS` significant digits."""
    scale = 10 ** (N_NAMED_DIGITS - 1 - np.floor(np.log10(rate)))
    if up:
        return float(np.ceil(rate * scale - DIGIT_TOLERANCE) / scale)
    return float(np.floor(rate * scale + DIGIT_TOLERANCE) / scale)
