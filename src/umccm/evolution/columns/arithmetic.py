"""Formulas of numbers, and their effect on the log odds.

A formula's values are put into quantile bins. Its effect is the *shape* over those bins
that best fits the residuals: a step, a ramp (a hinge function) or a band (an interval).
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.compiling import kernel
from umccm.core.formulas import ARITHMETIC, Formula, evaluate, operands_of
from umccm.core.matrices import leading
from umccm.evolution.columns.language import OPERAND_CHARGE, Language
from umccm.evolution.columns.residuals import TINY, Residuals

Bins = NDArray[np.uint8]

N_BINS = 28  # A formula gets this many quantile bins, and one more for missing values.
MIDDLE_BIN = N_BINS // 2
EDGE_ROWS = 256  # The bins' edges are the quantiles of this many rows.
BINS_PER_KNEE = 4  # A ramp may start at every bin that is a multiple of this.
# The search starts from every pair among this many of the most important columns.
PAIRED_OPERANDS = 8
# It also starts from up to MAX_TWINS pairs with at least this rank correlation. Such
# columns may be unimportant alone, while their difference or ratio is informative.
MIN_TWIN_CORRELATION = 0.7
MAX_TWINS = 12
# A formula that correlates with the time more than this gets no effect. It is a proxy
# for the date, and would treat all future rows like the last training days.
MAX_TIME_CORRELATION = 0.8

# These complexity penalties are subtracted from a formula's evidence. They correct for
# multiple testing: the best of n choices gains nearly 2 log n by chance.
STEP_CHARGE = 3.0  # for a step or a ramp
BAND_CHARGE = 7.0  # for a band, which has two edges to choose
# A single column is penalised too, so that the formula a × b ÷ c beats its three
# columns where both fit equally well.
RIVAL_CHARGE = 7.0
MAX_RIVALS = 6  # At most this many single columns compete with the formulas.


def _shapes() -> tuple[Points, Points]:
    """Return the effects that a formula may have, (shapes, bins), and their charges."""
    bins = np.arange(N_BINS)
    steps = [bins >= start for start in bins[1:]]
    ramps = [(bins - knee).clip(0) for knee in bins[::BINS_PER_KNEE]]
    ramps += [ramp[::-1] for ramp in ramps[1:]]
    bands = [(bins >= start) & (bins < end) for start, end in combinations(bins[1:], 2)]
    shapes = np.array(steps + ramps + bands, np.float32)
    charges = [STEP_CHARGE] * len(steps + ramps) + [BAND_CHARGE] * len(bands)
    charges[len(steps)] = 0  # The first ramp is linear throughout.
    # A missing value counts as the median, as in the encoding.
    shapes = np.column_stack([shapes, shapes[:, MIDDLE_BIN]])
    return shapes, np.array(charges, np.float32)


SHAPES, SHAPE_CHARGES = _shapes()
SQUARED_SHAPES = SHAPES**2


@dataclass
class Arithmetic(Language):
    """Sums, differences, products and ratios. The rows must be in random order."""

    operators = tuple(ARITHMETIC)
    max_operands = 4
    n_selectors = 108
    convincing_evidence = 18.0
    further_evidence = 10.0

    residuals: Residuals
    importances: dict[int, float]
    columns: dict[int, Floats]  # each operand's values
    periods: Indices | None  # each row's block of time, if the table has a time

    def pairs(self) -> list[Formula]:
        by_importance = sorted(self.columns, key=lambda j: -self.importances[j])
        top_pairs = combinations(by_importance[:PAIRED_OPERANDS], 2)
        pairs = [(symbol, a, b) for a, b in top_pairs for symbol in self.operators]
        return pairs + [(symbol, a, b) for a, b in self._twins() for symbol in "-/"]

    def _twins(self) -> list[list[int]]:
        """Return the pairs of columns that correlate most, such as start and end."""
        first_rows = [column[:EDGE_ROWS] for column in self.columns.values()]
        bins = _quantile_bins(first_rows)
        with np.errstate(all="ignore"):  # A constant column gives NaN, read as 0.
            correlations = np.triu(np.nan_to_num(np.corrcoef(bins)), 1)
        pairs = np.argwhere(correlations >= MIN_TWIN_CORRELATION)
        order = np.argsort(-correlations[pairs[:, 0], pairs[:, 1]], kind="stable")
        operands = np.array([*self.columns])
        return list(operands[pairs[order[:MAX_TWINS]]].tolist())

    def allows(self, formula: Formula) -> bool:
        operands = operands_of(formula)
        n_distinct = len(set(operands))
        if not (n_distinct > 1 and len(operands) <= self.max_operands):
            return False
        # A column occurs once, or as its square. Other repeats mostly just weight it.
        return n_distinct == len(operands) - _n_squares(formula)

    def effects(self, formulas: list[Formula]) -> tuple[Points, Floats]:
        effects, charges = self._shaped_effects(formulas)
        n_operands = np.array([len(operands_of(formula)) for formula in formulas])
        size_charges = OPERAND_CHARGE * (n_operands - 2)
        return effects, charges + np.where(n_operands == 1, RIVAL_CHARGE, size_charges)

    def rivals(self) -> list[Formula]:
        columns = [*self.columns]
        effects, charges = self.effects(columns)
        _, z = self.residuals.tested(effects)
        gains = z**2 - charges
        return [columns[k] for k in leading(gains, MAX_RIVALS) if gains[k] > 0]

    def _shaped_effects(self, formulas: list[Formula]) -> tuple[Points, Floats]:
        """Return each formula's effect in its best shape, and that shape's charge."""
        with np.errstate(all="ignore"):
            bins = _quantile_bins([evaluate(each, self.columns) for each in formulas])
        errors, variances = self.residuals.errors, self.residuals.variances
        sums = np.zeros((2, len(formulas), N_BINS + 1), np.float32)
        _add_by_bin(bins, errors, variances, sums)
        best, signs = _best_shapes(*sums)
        if self.periods is not None:
            signs[_tracks_time(bins, self.periods)] = 0
        shapes = SHAPES[best] * signs[:, None]
        first_cells = np.arange(0, shapes.size, N_BINS + 1)[:, None]
        return shapes.take(first_cells + bins), SHAPE_CHARGES[best].astype(float)


def _n_squares(formula: Formula) -> int:
    if isinstance(formula, int):
        return 0
    symbol, left, right = formula
    return int(symbol == "*" and left == right) + _n_squares(left) + _n_squares(right)


def _tracks_time(bins: Bins, periods: Indices) -> Bits:
    """Return a mask of the formulas whose bins correlate too much with the time."""
    centred = np.where(bins < N_BINS, bins, np.float32(MIDDLE_BIN))
    centred -= centred.mean(axis=1, keepdims=True)
    time = periods - periods.mean()
    lengths = np.linalg.norm(centred, axis=1) * np.linalg.norm(time)
    return np.asarray(abs(centred @ time) > MAX_TIME_CORRELATION * lengths)


def _quantile_bins(outputs: list[Floats]) -> Bins:
    """Return each value's bin among those of its formula, (formulas, rows)."""
    with np.errstate(over="ignore"):  # Infinity belongs in the outermost bin too.
        values = np.array(outputs, np.float32)
    sample = np.sort(values[:, :EDGE_ROWS])  # NaN goes last.
    n_known = np.count_nonzero(~np.isnan(sample), axis=1, keepdims=True)
    ranks = np.arange(1, N_BINS) * n_known // N_BINS
    bins: Bins = np.isnan(values) * np.uint8(N_BINS)
    _count_edges_below(values, np.take_along_axis(sample, ranks, axis=1), bins)
    return bins


@kernel
def _count_edges_below(values: Points, edges: Points, counts: Bins) -> None:
    """Add to `counts` how many of its formula's edges each value exceeds."""
    for formula in range(len(values)):
        for k in range(edges.shape[1]):
            edge = edges[formula, k]
            for row in range(values.shape[1]):
                counts[formula, row] += values[formula, row] > edge


@kernel
def _add_by_bin(bins: Bins, errors: Floats, variances: Floats, sums: Points) -> None:
    """Add the rows' errors and variances to `sums`, (2, formulas, bins)."""
    for formula in range(len(bins)):
        for row in range(bins.shape[1]):
            sums[0, formula, bins[formula, row]] += errors[row]
            sums[1, formula, bins[formula, row]] += variances[row]


def _best_shapes(errors: Points, variances: Points) -> tuple[Indices, Points]:
    """Return the shape with the most evidence and its sign, from sums by bin."""
    total = variances.sum(axis=1, keepdims=True) + TINY
    shares = variances / total
    scores = (errors - shares * errors.sum(axis=1, keepdims=True)) @ SHAPES.T
    # Rounding may take a constant effect's spread below zero.
    spreads = total * abs(shares @ SQUARED_SHAPES.T - (shares @ SHAPES.T) ** 2)
    # Adding 1 to the variance keeps a few confidently predicted rows from deciding.
    best = (scores**2 / (spreads + 1) - SHAPE_CHARGES).argmax(axis=1)
    return best, np.sign(scores[np.arange(len(best)), best])
