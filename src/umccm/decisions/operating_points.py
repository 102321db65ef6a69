"""Operating points: the cut on a class's probability that gives a wanted rate."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.checks import checked_choice, checked_number
from umccm.core.parts import Part, require, require_array
from umccm.core.rows import Rows

MEASURES = ("recall", "precision", "flag_rate", "cut")
N_KNOTS, N_KNOTS_OF_MANY, MANY_CLASSES = 48, 14, 20  # for recall; as many for flag rate
LEAST_FLAGGED = 10  # rows, for a precision to mean anything
Z = 1.96  # Intervals are for 95%.
SURE = 1 - 1e-15  # The largest probability whose log odds are finite enough.
TIE_MARGIN = 1e-4  # Knots stand so far, in log odds, on both sides of a tied score.

_LISTED_FLAG_RATES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5]
_LISTED_RECALLS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]


class Request(NamedTuple):
    """What the `operating_point` parameter asks for."""

    measure: str
    value: float
    label: Any  # None for the rare class


def read_request(operating_point: Any, costs: Any, classes: Any) -> Request | None:
    """Check the `operating_point` parameter."""
    if operating_point is None:
        return None
    keys = set(operating_point) if isinstance(operating_point, Mapping) else set()
    if len(named := keys - {"label"}) != 1 or not named <= set(MEASURES):
        raise ValueError(
            f"operating_point must have one of the keys {list(MEASURES)}, as in "
            f'{{"recall": 0.8}}, and perhaps a "label"; got {operating_point!r}'
        )
    if not (isinstance(costs, str) and costs == "balanced"):
        raise ValueError(
            "operating_point takes the place of costs; set operating_point=None, or "
            'costs="balanced"'
        )
    (measure,) = named
    name, label = f"operating_point[{measure!r}]", operating_point.get("label")
    if label is not None:
        checked_choice("the label of operating_point", label, classes.tolist())
    elif len(classes) > 2:
        raise ValueError(
            f"with {len(classes)} classes, operating_point needs a label: one of "
            f"{classes.tolist()}"
        )
    return Request(measure, checked_number(name, operating_point[measure], 0, 1), label)


def weighted_at_cut(probabilities: Floats, costs: Floats, k: int, cut: float) -> Floats:
    """Return probability × cost, where class `k` wins just if it reaches the cut."""
    weighted = np.maximum(probabilities * costs, 1e-200)
    weighted[:, k] = 0
    own = np.asarray(probabilities)[:, k]
    margin = np.exp(finite_logit(own) - finite_logit(cut))
    margin = np.where(own >= cut, margin.clip(1 + 1e-9), margin.clip(None, 1 - 1e-9))
    weighted[:, k] = weighted.max(axis=1) * margin
    return weighted


def finite_logit(probabilities: Any) -> Floats:
    """Return log odds, which stay finite at 0 and at 1."""
    return np.asarray(logit(np.clip(probabilities, 1e-30, SURE)))


def wilson(share: Any, n_rows: Any) -> tuple[Floats, Floats]:
    """Return Wilson's interval for a share of so many rows."""
    middle = share * n_rows + Z**2 / 2
    half = Z * np.sqrt(n_rows * np.clip(share * (1 - share), 0, 1) + Z**2 / 4)
    low, high = (middle - half) / (n_rows + Z**2), (middle + half) / (n_rows + Z**2)
    return np.minimum(low.clip(0), share), np.maximum(high.clip(None, 1), share)


def effective_rows(weights: Floats, groups: Indices) -> float:
    """Return how many rows these are worth, were a group's rows copies (Kish)."""
    totals = np.bincount(groups, weights)
    return float(totals.sum() ** 2 / (totals @ totals)) if len(totals) else 0.0


def class_sizes(rows: Rows) -> Floats:
    """Return the effective rows of each class, each beside those of all the classes."""
    of_all = effective_rows(rows.weights, rows.groups)
    own = [effective_rows(rows.weights[r], rows.groups[r]) for r in rows.by_class]
    return np.array([(size, of_all) for size in own])


def listed_cuts(cuts: Floats, recall: Floats, flag_rate: Floats) -> Floats:
    """Return the falling cuts that a table shows, given the rates at all cuts."""
    wanted = ((flag_rate, _LISTED_FLAG_RATES), (recall, _LISTED_RECALLS))
    found = [
        np.interp([x for x in listed if x >= rates[0]], rates, cuts)
        for rates, listed in wanted
    ]
    return np.unique(np.concatenate(found))[::-1]


def cuts_table(
    cuts: Floats, recall: Floats, flag_rate: Floats, frequency: float, sizes: Any
) -> pd.DataFrame:
    """Lay out rates with their intervals. `sizes` are the class's rows, and all."""
    n_own, n_all = sizes
    with np.errstate(invalid="ignore"):
        precision = (recall * frequency / flag_rate).clip(0, 1)
    table = {"cut": cuts}
    for name, share, n_rows in [
        ("recall", recall, n_own),
        ("precision", precision, _flagged_rows(flag_rate, frequency, sizes)),
        ("flag_rate", flag_rate, n_all),
    ]:
        low, high = wilson(share, n_rows)
        table |= {name: share, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(table)


def _flagged_rows(flag_rate: Floats, frequency: float, sizes: Any) -> Floats:
    """Return the effective rows behind a precision."""
    n_own, n_all = sizes
    return np.asarray(flag_rate * min(n_all, n_own / frequency) if n_own else 0)


@dataclass(frozen=True)
class Curves(Part):
    """For each class, how many held-out rows reach each of some falling cuts."""

    tag = "curves"
    cuts: Floats  # (classes, knots), in log odds
    recalls: Floats
    flag_rates: Floats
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
        """Count rows by their weights, given their probabilities as (classes, rows)."""
        n_knots = N_KNOTS if rows.n_classes <= MANY_CLASSES else N_KNOTS_OF_MANY
        odds = finite_logit(scores)
        ties = odds[:, :0] if is_tied is None else odds[:, is_tied]
        found = {
            k: _knots(odds[k], rows.labels == k, rows.weights, ties[k], n_knots)
            for k in np.flatnonzero(rows.counts)
        }
        width = max(2 * n_knots, *(each.shape[1] for each in found.values()))
        knots = np.zeros((3, rows.n_classes, width))
        for k, each in found.items():  # A class with fewer knots repeats its last.
            knots[:, k] = each.take(np.arange(width), axis=1, mode="clip")
        cuts, recalls, flag_rates = knots
        return cls(cuts, recalls, flag_rates, frequencies, sizes)

    @classmethod
    def of_no_rows(cls, frequencies: Floats) -> Self:
        """Return the curves of a table from which too little could be held out."""
        nothing = np.zeros((len(frequencies), 2))
        return cls(nothing, nothing, nothing, frequencies, nothing)

    def cut_for(self, request: Request, k: int) -> float:
        """Return the probability of class `k` from which on rows are flagged."""
        measure, wanted = request.measure, request.value
        cuts, rates = self._rates(measure, k)
        # More recall or precision than was asked for is welcome; more flags are not.
        low = rates[0] if measure == "flag_rate" else 0
        if not (wanted > 0 and low - 1e-9 <= wanted <= rates.max() + 1e-9):
            most = _rounded(rates.max(), -1)
            least = min(_rounded(rates[rates > 0].min(), 1), most)
            raise ValueError(
                f"no cut gives a {measure.replace('_', ' ')} of {wanted:g} on the "
                f"held-out rows; ask for one from {least:g} to {most:g}"
            )
        if measure == "precision":  # It may cross often: the last finds the most rows.
            last = np.flatnonzero(rates >= wanted - 1e-9)[-1]
            cuts, rates = cuts[last : last + 2][::-1], rates[last : last + 2][::-1]
        cut = np.interp(wanted - 1e-12, rates, cuts)
        return float(expit(self.beside_ties(cut, k, flags_them=measure == "recall")))

    def _rates(self, measure: str, k: int) -> tuple[Floats, Floats]:
        """Return the cuts at which a measure is known, and its values there."""
        cuts, recalls, flag_rates = self.cuts[k], self.recalls[k], self.flag_rates[k]
        if measure != "precision":
            return cuts, recalls if measure == "recall" else flag_rates
        n_flagged = _flagged_rows(flag_rates, self.frequencies[k], self.sizes[k])
        enough = min(LEAST_FLAGGED, self.sizes[k, 0] / 2, n_flagged[-1])
        precisions = np.minimum(recalls * self.frequencies[k] / flag_rates, 1)
        return cuts[n_flagged >= enough], precisions[n_flagged >= enough]

    def beside_ties(self, cuts: Any, k: int, *, flags_them: bool) -> Floats:
        """Move any cut that would split tied rows to the knot below or above them."""
        rising = self.cuts[k, ::-1]
        above = rising.take(rising.searchsorted(cuts), mode="clip")
        below = rising.take(rising.searchsorted(cuts, "right") - 1, mode="clip")
        is_within = above - below < 3 * TIE_MARGIN
        return np.asarray(np.where(is_within, below if flags_them else above, cuts))

    def flag_rates_at(self, cuts: Floats, k: int) -> Floats:
        """Return the share of rows that reach each cut, given in log odds."""
        return np.asarray(np.interp(-cuts, -self.cuts[k], self.flag_rates[k]))

    def table(self, cuts: Floats, k: int) -> pd.DataFrame:
        """Return the rates of class `k` at some cuts, given in log odds."""
        recall = np.interp(-cuts, -self.cuts[k], self.recalls[k])
        about = self.frequencies[k], self.sizes[k]
        return cuts_table(expit(cuts), recall, self.flag_rates_at(cuts, k), *about)

    def check(self, n_classes: int) -> None:
        for array in (self.cuts, self.recalls, self.flag_rates):
            require_array(array, float, n_classes, max(2, self.cuts.shape[1]))
        require_array(self.frequencies, float, n_classes)
        require_array(self.sizes, float, n_classes, 2)
        require(min(self.frequencies.min(), self.sizes.min()) >= 0, "curves")


def cautious_cut(curves: list[Curves], request: Request, k: int) -> float:
    """Return the cut that keeps its promise under each of the curves."""
    cuts = [each.cut_for(request, k) for each in curves]
    return min(cuts) if request.measure == "recall" else max(cuts)


def cautious_table(curves: list[Curves], k: int) -> pd.DataFrame:
    """Return the operating points of class `k`: each rate at its worst."""
    last = curves[-1]
    cuts = listed_cuts(last.cuts[k], last.recalls[k], last.flag_rates[k])
    cuts = np.unique(last.beside_ties(cuts, k, flags_them=True))[::-1]
    tables = pd.concat([each.table(cuts, k) for each in curves]).groupby(level=0)
    table = tables.min()
    highest = [name for name in table if name == "flag_rate" or "_high" in str(name)]
    table[highest] = tables[highest].max()
    return table


def _knots(
    odds: Floats, is_own: Bits, weights: Floats, ties: Floats, n_knots: int
) -> Floats:
    """Return cuts, recalls and flag rates: even in recall, and finer at the top."""
    order = np.argsort(-odds)
    odds, flagged = odds[order], np.cumsum(weights[order])
    found = np.cumsum((weights * is_own)[order])
    found, flagged = found / found[-1], flagged / flagged[-1]
    tenths = np.arange(2, 11) / 10
    shares = np.r_[np.geomspace(flagged[0], 0.1, n_knots - len(tenths)), tenths]
    recalls = np.linspace(1e-12, 1, n_knots)
    cuts = odds[np.r_[found.searchsorted(recalls), flagged.searchsorted(shares)]]

    ties = np.unique(ties)
    beside = np.r_[ties - TIE_MARGIN, ties + TIE_MARGIN]
    cuts = np.sort(np.r_[cuts[~np.isin(cuts, ties)], beside[beside <= odds[0]]])[::-1]
    last = (-odds).searchsorted(-cuts, "right") - 1  # of the rows that reach each cut
    return np.array([cuts, found[last], flagged[last]])


def _rounded(value: float, towards: int) -> float:
    """Round to three digits, up or down, so that what is named can be asked for."""
    scale = 10 ** (2 - np.floor(np.log10(value)))
    return float(towards * np.ceil(towards * value * scale - 1e-7) / scale)
