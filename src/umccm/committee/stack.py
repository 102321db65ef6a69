"""The stack: from the learners' logits to probabilities, fitted on held-out rows.

Arrays here have the rows last, (..., classes, rows), which suits NumPy's loops.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.graph import Tensor, total
from umccm.core.parts import Part, require, require_array
from umccm.core.rows import Rows

# The floor of the learners' probabilities is the rarest class's share, within these
# limits. A higher one would hide how a very rare class's unlikely rows rank.
MIN_FLOOR = 1e-4
MAX_FLOOR = 0.04

N_PIECES = 3  # The calibration curve has this many linear pieces.
MIN_SLOPE = 0.1  # Each piece has at least this slope, or rows would tie.
MAX_FITTED_ROWS = 40_000  # The stack has few parameters, so this many rows are enough.
# An L2 penalty of this strength pulls the weights towards equal, and the slopes to 1.
SHRINKAGE = 1.0
MAX_PARAMETER = 20  # Without this bound, parameters diverge on separable classes.
TOLERANCE = 1e-6  # The optimiser stops at this tolerance.
MIN_LIKELIHOOD = 1e-300  # This is added to each row's likelihood, for a finite log.
# A slow learner must lower the held-out log loss by more than chance does: this much in
# all. And the gain must be worth its time: this much for each row of the rare class.
MIN_GAIN = 1.5
MIN_GAIN_PER_ROW = 0.004


@dataclass(frozen=True)
class Stack(Part):
    """Weighs the learners as if classes were balanced, then restores their frequencies.

    In between, a rising curve of three straight pieces calibrates the log odds.
    """

    tag = "stack"
    floor: float  # of each learner's probabilities, so that none can veto a class
    weights: Floats  # one for each learner
    intercepts: Floats  # one for each class
    slopes: Floats  # of the calibration curve's pieces
    frequencies: Floats  # of the classes in training
    bend: float = 2.0  # the curve bends at log odds 0, and here

    def __call__(self, logits: Points) -> Floats:
        """Map logits (..., learners, classes, rows) to (..., classes, rows)."""
        log_odds = self.balanced_log_odds(_floored_log_proba(logits, self.floor))
        # The curve is the lowest piece's line, plus the change of slope at each bend.
        low, middle, high = self.slopes
        calibrated = low * log_odds + (middle - low) * np.maximum(log_odds, 0)
        calibrated += (high - middle) * np.maximum(log_odds - self.bend, 0)
        return softmax(calibrated + np.log(self.frequencies)[:, None])

    def balanced_log_odds(self, log_proba: Floats) -> Floats:
        """Return each class's log odds against the commonest, were they balanced."""
        scores = np.einsum("l,...lkr->...kr", self.weights, log_proba)
        scores += self.intercepts[:, None]
        commonest = self.frequencies.argmax()
        log_odds: Floats = scores - scores[..., commonest, None, :]
        return log_odds

    def export(self, logits: list[Tensor]) -> Tensor:
        """Map each learner's logits in an ONNX graph to probabilities."""
        floor = self.floor / len(self.frequencies)
        log_proba = [(each.apply("Softmax") + floor).apply("Log") for each in logits]
        weighted = zip(log_proba, self.weights, strict=True)
        scores = total([each * weight for each, weight in weighted])
        scores += self.intercepts
        log_odds = scores - scores.take([self.frequencies.argmax()])

        low, middle, high = self.slopes
        calibrated = log_odds * low + log_odds.apply("Max", 0) * (middle - low)
        calibrated += (log_odds - self.bend).apply("Max", 0) * (high - middle)
        restored: Tensor = calibrated + np.log(self.frequencies)
        return restored.apply("Softmax")

    def check(self, n_classes: int) -> None:
        require_array(self.weights, float, len(self.weights))
        require_array(self.slopes, float, N_PIECES)
        require_array(self.intercepts, float, n_classes)
        require_array(self.frequencies, float, n_classes)
        require(len(self.weights) > 0 and n_classes > 1, "stack")
        require(0 < self.floor < 1 and 0 < self.bend < np.inf, "stack")
        require(self.frequencies.min() > 0, "frequencies")


def softmax(scores: Floats | Points) -> Floats:
    """Turn logits (..., classes, rows) into probabilities."""
    probabilities: Floats = np.exp(scores - scores.max(axis=-2, keepdims=True))
    probabilities /= probabilities.sum(axis=-2, keepdims=True)
    return probabilities


def _floored_log_proba(logits: Points, floor: float) -> Floats:
    """Return log probabilities, after sharing `floor` out evenly among the classes."""
    n_classes = logits.shape[-2]
    probabilities = softmax(logits)
    probabilities += floor / n_classes
    return np.log(probabilities, out=probabilities).astype(float)


def fit_stack(
    logits: Points, rows: Rows, frequencies: Floats, is_slow: Bits, rng: Generator
) -> Stack:
    """Fit the stack to the held-out logits (learners, classes, rows) of `rows`.

    The learners that `is_slow` marks get a weight of 0, unless they clearly help.
    """
    n_learners, n_classes, _ = logits.shape
    stack = Stack(
        floor=float(np.clip(frequencies.min(), MIN_FLOOR, MAX_FLOOR)),
        weights=np.full(n_learners, 1 / n_learners),
        intercepts=np.zeros(n_classes),
        slopes=np.ones(N_PIECES),
        frequencies=frequencies,
    )
    if np.count_nonzero(rows.counts) < 2:  # There is nothing to tell apart.
        return stack

    drawn = rows.draw_scored(MAX_FITTED_ROWS, rng)
    sample = rows[drawn]
    log_proba = _floored_log_proba(logits[:, :, drawn], stack.floor)
    # Rows of one group are near copies, so evidence is counted in groups.
    n_groups = np.array(
        [len(np.unique(sample.groups[class_rows])) for class_rows in sample.by_class]
    )
    # The rows together weigh as much as a typical rare class has groups. So the fewer
    # those are, the nearer the shrinkage holds the learners to equal weights.
    all_but_largest = np.sort(n_groups[n_groups > 0])[:-1]
    evidence = float(np.median(all_but_largest))
    weighted_among = partial(_with_fitted_weights, stack, log_proba, sample, evidence)
    stack, loss = weighted_among(~is_slow)
    if is_slow.any():
        with_slow, its_loss = weighted_among(np.ones(n_learners, bool))
        if loss - its_loss > max(MIN_GAIN, MIN_GAIN_PER_ROW * evidence):
            stack = with_slow
    groups_per_row = n_groups.sum() / len(sample)
    return _with_fitted_slopes(stack, log_proba, sample, len(rows), groups_per_row)


def _with_fitted_weights(
    stack: Stack, log_proba: Floats, sample: Rows, evidence: float, is_used: Bits
) -> tuple[Stack, float]:
    """Fit the learners' weights and the intercepts, as if the classes were balanced.

    The rows together weigh `evidence`. A learner that is not used gets a weight of 0.
    A class without held-out rows takes no part, and keeps an intercept of 0.
    Returns the stack and its loss.
    """
    is_present = sample.counts > 0
    intercepts = np.zeros(sample.n_classes)
    weights = np.zeros(len(is_used))
    n_used = np.count_nonzero(is_used)
    weights[is_used], intercepts[is_present], loss = _fit_softmax(
        features=log_proba[is_used][:, is_present],
        labels=sample.renumbered().labels,
        row_weights=sample.balanced_weights() * evidence / is_present.sum(),
        prior=np.full(n_used, 1 / n_used),
        min_coefficient=0,
    )
    return replace(stack, weights=weights, intercepts=intercepts), loss


def _with_fitted_slopes(
    stack: Stack, log_proba: Floats, sample: Rows, n_rows: int, groups_per_row: float
) -> Stack:
    """Fit the calibration curve, on a sample that stands for `n_rows` rows.

    The curve rises and passes through 0, so it moves neither a member's ranking of the
    rows nor its balanced decisions.
    """
    is_present = sample.counts > 0
    log_odds = stack.balanced_log_odds(log_proba)[is_present]
    # These three add up to the log odds, and each gets a slope of its own.
    below_zero = log_odds.clip(None, 0)
    up_to_bend = log_odds.clip(0, stack.bend)
    above_bend = log_odds.clip(stack.bend) - stack.bend

    # Classes weigh as in training, and all together as much as there are groups.
    balanced = sample.balanced_weights() * n_rows * groups_per_row
    slopes, _, _ = _fit_softmax(
        features=np.array([below_zero, up_to_bend, above_bend]),
        labels=sample.renumbered().labels,
        row_weights=balanced * stack.frequencies[sample.labels],
        prior=stack.slopes,
        min_coefficient=MIN_SLOPE,
        fixed_intercepts=np.log(stack.frequencies[is_present]),
    )
    return replace(stack, slopes=slopes)


def _fit_softmax(
    *,
    features: Floats,
    labels: Indices,
    row_weights: Floats,
    prior: Floats,
    min_coefficient: float,
    fixed_intercepts: Floats | None = None,
) -> tuple[Floats, Floats, float]:
    """Minimise the weighted log loss of softmax(Σ coefficient × feature + intercept).

    `features` is (features, classes, rows): all classes share one coefficient for each,
    which is shrunk towards `prior`. Returns the coefficients, intercepts and loss.
    """
    n_features, n_classes, n_rows = features.shape
    flat_features = features.reshape(n_features, -1)
    # Where each row's own class is, in a flattened array of (classes, rows).
    true_cells = labels * n_rows + np.arange(n_rows)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        coefficients = parameters[:n_features]
        intercepts = parameters[n_features:]
        scores = (coefficients @ flat_features).reshape(n_classes, n_rows)
        probabilities = softmax(scores + intercepts[:, None])
        log_likelihoods = np.log(probabilities.take(true_cells) + MIN_LIKELIHOOD)
        from_prior = coefficients - prior
        loss = SHRINKAGE * from_prior @ from_prior - row_weights @ log_likelihoods

        # The gradient in a score is the probability, less 1 for the row's own class.
        residuals = probabilities
        residuals.flat[true_cells] -= 1
        residuals *= row_weights
        coefficient_gradient = (
            flat_features @ residuals.ravel() + 2 * SHRINKAGE * from_prior
        )
        return loss, np.concatenate([coefficient_gradient, residuals.sum(axis=1)])

    bounds: list[tuple[float, float]] = [(min_coefficient, MAX_PARAMETER)] * n_features
    if fixed_intercepts is None:
        start = np.concatenate([prior, np.zeros(n_classes)])
        bounds += [(-MAX_PARAMETER, MAX_PARAMETER)] * n_classes
    else:
        start = np.concatenate([prior, fixed_intercepts])
        bounds += [(value, value) for value in fixed_intercepts]
    best = minimize(
        loss_and_gradient,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        tol=TOLERANCE,
    )
    return best.x[:n_features], best.x[n_features:], float(best.fun)
