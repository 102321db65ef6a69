"""The stack: from the learners' logits to probabilities, fitted on held-out rows.

Arrays here have the rows last, (..., classes, rows), which suits NumPy's loops.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from umccm.core.arrays import Floats, Points
from umccm.core.graph import Tensor, total
from umccm.core.parts import Part, require, require_array
from umccm.core.rows import Rows

LEAST_FLOOR, MOST_FLOOR = 1e-4, 0.04  # Between them, it is the rarest class's share.
SHRINKAGE = 1.0  # of the weights towards equal ones, and of the slopes towards 1
LEAST_SLOPE, MOST_FITTED = 0.1, 20  # The latter bounds weights, slopes and intercepts.
FITTED_ROWS = 40_000


@dataclass(frozen=True)
class Stack(Part):
    """Weighs the learners as if classes were balanced, then restores their rates."""

    tag = "stack"
    floor: float  # of each learner's probabilities, so that none can veto a class
    weights: Floats  # one a learner
    intercepts: Floats  # one a class
    slopes: Floats  # of the calibration curve's three pieces
    frequencies: Floats  # of the classes in training
    bend: float = 2.0  # the curve bends at log odds 0, and here

    def __call__(self, logits: Points) -> Floats:
        """Map logits (..., learners, classes, rows) to (..., classes, rows)."""
        odds = self.balanced_odds(_floored_log_proba(logits, self.floor))
        low, middle, high = self.slopes
        bent = low * odds + (middle - low) * np.maximum(odds, 0)
        bent += (high - middle) * np.maximum(odds - self.bend, 0)
        return softmax(bent + np.log(self.frequencies)[:, None])

    def balanced_odds(self, log_proba: Floats) -> Floats:
        """Return each class's log odds against the commonest, were they balanced."""
        scores = np.einsum("l,...lkr->...kr", self.weights, log_proba)
        scores += self.intercepts[:, None]
        odds: Floats = scores - scores[..., self.frequencies.argmax(), None, :]
        return odds

    def export(self, logits: list[Tensor]) -> Tensor:
        """Map each learner's logits in an ONNX graph to probabilities."""
        floor = self.floor / len(self.frequencies)
        logs = [(each.apply("Softmax") + floor).apply("Log") for each in logits]
        scores = total([each * w for each, w in zip(logs, self.weights, strict=True)])
        scores += self.intercepts
        odds = scores - scores.take([self.frequencies.argmax()])
        low, middle, high = self.slopes
        bent = odds * low + odds.apply("Max", 0) * (middle - low)
        bent += (odds - self.bend).apply("Max", 0) * (high - middle)
        restored: Tensor = bent + np.log(self.frequencies)
        return restored.apply("Softmax")

    def check(self, n_classes: int) -> None:
        require_array(self.weights, float, len(self.weights))
        require_array(self.slopes, float, 3)
        for array in (self.intercepts, self.frequencies):
            require_array(array, float, n_classes)
        require(len(self.weights) > 0 and n_classes > 1, "stack")
        require(0 < self.floor < 1 and 0 < self.bend < np.inf, "stack")
        require(self.frequencies.min() > 0, "frequencies")


def softmax(scores: Floats | Points) -> Floats:
    """Turn logits (..., classes, rows) into probabilities."""
    shares: Floats = np.exp(scores - scores.max(axis=-2, keepdims=True))
    shares /= shares.sum(axis=-2, keepdims=True)
    return shares


def _floored_log_proba(logits: Points, floor: float) -> Floats:
    shares = softmax(logits)
    shares += floor / logits.shape[-2]
    return np.log(shares, out=shares).astype(float)


def fit_stack(logits: Any, rows: Rows, frequencies: Floats, rng: Generator) -> Stack:
    """Fit the stack to the held-out logits (learners, classes, rows) of `rows`."""
    n_learners, n_classes, _ = logits.shape
    floor = float(np.clip(frequencies.min(), LEAST_FLOOR, MOST_FLOOR))
    equal = np.full(n_learners, 1 / n_learners)
    present = rows.counts > 0
    if present.sum() < 2:
        return Stack(floor, equal, np.zeros(n_classes), np.ones(3), frequencies)

    some = rows.draw_scored(FITTED_ROWS, rng)
    log_proba = _floored_log_proba(logits[:, :, some], floor)
    seen = rows[some]
    labels, balanced = np.cumsum(present)[seen.labels] - 1, seen.balanced_weights()
    # Evidence grows with the groups of the rarer classes, not with their rows.
    n_groups = np.array([len(np.unique(seen.groups[own])) for own in seen.by_class])
    n_rare = np.median(np.sort(n_groups[present])[:-1])

    as_balanced = balanced * n_rare / present.sum()
    intercepts = np.zeros(n_classes)
    weights, intercepts[present] = _fit_softmax(
        log_proba[:, present], None, labels, as_balanced, equal, least=0
    )
    stack = Stack(floor, weights, intercepts, np.ones(3), frequencies)

    # The curve rises and passes through 0, so it moves neither a member's ranking of
    # the rows nor its balanced decisions.
    odds, bend = stack.balanced_odds(log_proba)[present], stack.bend
    pieces = np.array([odds.clip(None, 0), odds.clip(0, bend), odds.clip(bend) - bend])
    groups_per_row = n_groups.sum() / len(seen)
    as_trained = balanced * len(rows) * groups_per_row * frequencies[seen.labels]
    priors = np.log(frequencies[present])
    slopes, _ = _fit_softmax(
        pieces, priors, labels, as_trained, stack.slopes, least=LEAST_SLOPE
    )
    return replace(stack, slopes=slopes)


def _fit_softmax(
    terms: Floats,
    intercepts: Floats | None,
    labels: Any,
    weights: Floats,
    guess: Floats,
    least: float,
) -> tuple[Floats, Floats]:
    """Minimise the weighted log loss of softmax(Σ factor·term + intercept).

    Factors stay above `least` and are shrunk towards `guess`. Intercepts are fitted
    unless given. Returns the factors and the intercepts.
    """
    n_terms, n_classes, n_rows = terms.shape
    flat, truth = terms.reshape(n_terms, -1), labels * n_rows + np.arange(n_rows)

    def loss(values: Floats) -> tuple[float, Floats]:
        factors, off = values[:n_terms], values[:n_terms] - guess
        scores = (factors @ flat).reshape(n_classes, -1) + values[n_terms:, None]
        errors = softmax(scores)
        total = SHRINKAGE * off @ off - weights @ np.log(errors.take(truth) + 1e-300)
        errors.ravel()[truth] -= 1
        errors *= weights
        slope = flat @ errors.ravel() + 2 * SHRINKAGE * off
        return total, np.concatenate([slope, errors.sum(axis=1)])

    shifts = np.zeros(n_classes) if intercepts is None else intercepts
    free = (-MOST_FITTED, MOST_FITTED)
    limits = [free if intercepts is None else (shift, shift) for shift in shifts]
    bounds = [(least, MOST_FITTED)] * n_terms + limits
    start = np.r_[guess, shifts]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
    return best[:n_terms], best[n_terms:]
