"""Ridge regression on the classes' indicators, alone or as a learner's last layer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.optimize import nnls

from umccm.committee.learners.interface import Learner, TrainingSet, moments
from umccm.core.arrays import Block, Floats, Indices, Points
from umccm.core.compiling import fused_kernel
from umccm.core.graph import Tensor
from umccm.core.parts import require_array
from umccm.core.rows import effective_size

MAX_LINEAR_ROWS = 8000  # A sample is enough for a linear fit.
MIN_LINEAR_PENALTY = 0.3
# The penalties that are tried, as multiples of the least. A tie goes to the first.
PENALTY_MULTIPLES = np.array([1024.0, 256.0, 64.0, 16.0, 4.0, 1.0])
# Least squares is under-confident, so its logits are stretched by this factor.
LOGIT_STRETCH = 2.0


@dataclass(frozen=True)
class Linear(Learner):
    """Logits that are linear in the inputs."""

    tag = "linear"
    keeps_directions = True
    weights: Points  # (classes, inputs)
    biases: Points

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        """Fit a ridge regression that shrinks unimportant columns the most."""
        data = data.at_most(MAX_LINEAR_ROWS, rng)
        # Under `scale` the variances add up to 1; under these factors they average 1.
        factors = data.scale * len(data.scale) ** 0.5
        fitted = cls.ridge(data.X * factors, data, MIN_LINEAR_PENALTY, data.directions)
        return cls(fitted.weights * factors, fitted.biases)

    @classmethod
    def ridge(
        cls,
        inputs: Points,
        data: TrainingSet,
        min_penalty: float,
        signs: Floats | None = None,
    ) -> Self:
        """Regress each class's indicator on `inputs`, a row for each of the set's.

        Of two classes, the second's weights may be held to `signs`; 0 leaves one free.
        """
        weights = data.weights
        n_classes = data.rows.n_classes
        mean, covariance = moments(inputs, weights)
        # For centred inputs X, weights W and indicators Y, these are YᵀWX and XᵀWX.
        class_sums = [
            weights[class_rows] @ (inputs[class_rows] - mean)
            for class_rows in data.rows.by_class
        ]
        gram = covariance.astype(float) * weights.sum()

        # Along the eigenvectors, the solution for any penalty is a plain division.
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        eigenvalues = eigenvalues.clip(0)
        projections = np.array(class_sums) @ eigenvectors
        inverses = 1 / (eigenvalues + min_penalty * PENALTY_MULTIPLES[:, None])
        best = _gcv_errors(inverses, eigenvalues, projections, weights).argmin()
        solution = (projections * inverses[best]) @ eigenvectors.T
        if signs is not None and signs.any():
            solution[1] = _with_signs(
                projections[1], inverses[best], eigenvectors, signs
            )
            solution[0] = -solution[1]

        # The solution gives each class's probability. Near equal probabilities, a logit
        # moves by n_classes for each unit of that.
        slopes = LOGIT_STRETCH * n_classes * solution
        if n_classes == 2:  # Only their difference counts, and `affine` skips zeros.
            slopes = slopes - slopes[0]
        return cls(
            weights=np.ascontiguousarray(slopes, np.float32),
            biases=(-slopes @ mean).astype(np.float32),
        )

    def __call__(self, X: Block, out: Points) -> None:
        affine(X, self.weights, self.biases, out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        return X @ self.weights.T + self.biases

    def check(self, n_columns: int, n_classes: int) -> None:
        require_array(self.weights, np.float32, n_classes, n_columns)
        require_array(self.biases, np.float32, n_classes)


def _with_signs(
    projections: Floats, inverses: Floats, eigenvectors: Floats, signs: Floats
) -> Floats:
    """Return the ridge solution of least error among those whose weights have `signs`.

    It solves the dual problem, which has just one unknown for each constraint: its
    Lagrange multiplier, which is never negative.
    """
    is_constrained = signs != 0
    normals = eigenvectors[is_constrained].T * signs[is_constrained]
    roots = np.sqrt(inverses)
    multipliers, _ = nnls(roots[:, None] * normals, -roots * projections)
    solution = eigenvectors @ ((projections + normals @ multipliers) * inverses)
    # A weight at its bound is zero but for rounding, which may give it either sign.
    return np.where(solution * signs < 0, 0, solution)


def _gcv_errors(
    inverses: Floats, eigenvalues: Floats, projections: Floats, weights: Floats
) -> Floats:
    """Return each penalty's error by generalised cross-validation, up to a factor.

    That is the residual sum of squares ÷ (the degrees of freedom that are left)².
    `inverses` has 1 ÷ (eigenvalue + penalty), as (penalties, eigenvalues), and
    `projections` each class's sum along each eigenvector.
    """
    n_classes = len(projections)
    # The classes weigh alike, so the indicators' variances add up to 1 − 1 ÷ classes.
    total_squares = weights.sum() * (1 - 1 / n_classes)
    gains = inverses * (2 - inverses * eigenvalues)
    residual_squares = total_squares - gains @ (projections**2).sum(axis=0)

    effective_rows = effective_size(weights)
    n_free = effective_rows - 1 - inverses @ eigenvalues  # The intercept takes one.
    errors = np.full(len(inverses), np.inf)  # for a fit that has used them all up
    np.divide(residual_squares, n_free**2, out=errors, where=n_free > 0)
    return errors


@fused_kernel
def affine(X: Block, weights: Points, biases: Points, out: Points) -> None:
    """Fill `out` with weights·X + biases, skipping the weights that are zero.

    With BLAS, a row's last digits would depend on the rows that come with it.
    `export_rounded_product` copies the order of these additions.
    """
    n_columns, n_rows = X.shape
    used = np.empty(n_columns, np.intp)
    spare = np.empty(n_rows, np.float32)
    k = 0
    while k < len(weights):
        # Two outputs at a time save loads, but must skip the same columns. An output
        # without such a partner is computed twice, the second time into `spare`.
        partner = min(k + 1, len(weights) - 1)
        n_used = 0
        for j in range(n_columns):
            if (weights[k, j] == 0) != (weights[partner, j] == 0):
                partner = k
            if weights[k, j] != 0:
                used[n_used] = j
                n_used += 1
        u, v = weights[k], weights[partner]
        y, z = out[k], out[partner] if partner > k else spare
        y[:] = biases[k]
        z[:] = biases[partner]
        # Four columns at a time save loads and stores; then come those left over.
        for at in range(0, n_used - 3, 4):
            a, b, c, d = used[at], used[at + 1], used[at + 2], used[at + 3]
            ua, ub, uc, ud = u[a], u[b], u[c], u[d]
            va, vb, vc, vd = v[a], v[b], v[c], v[d]
            for i in range(n_rows):
                xa, xb, xc, xd = X[a, i], X[b, i], X[c, i], X[d, i]
                y[i] += (ua * xa + ub * xb) + (uc * xc + ud * xd)
                z[i] += (va * xa + vb * xb) + (vc * xc + vd * xd)
        for at in range(n_used - n_used % 4, n_used):
            a = used[at]
            ua, va = u[a], v[a]
            for i in range(n_rows):
                xa = X[a, i]
                y[i] += ua * xa
                z[i] += va * xa
        k = partner + 1


def export_rounded_product(X: Tensor, weights: Points) -> Tensor:
    """Return `affine` without biases in an ONNX graph, rounded just as it rounds.

    The kernel multiplies and adds in one step, which ONNX cannot. But a product of two
    float32 is exact in a double, so adding in doubles and then casting does the same.
    """
    columns, factors = _terms_in_fours(weights)
    doubles = X.apply("Transpose")  # Gather is quick on whole rows only.
    singles = doubles.astype(np.float32)

    def product(values: Tensor, terms: int | slice) -> Tensor:
        """Return weight × value for these terms of every output."""
        chosen = values.apply("Gather", X.graph.constant(columns[terms]))
        return chosen * factors[terms, :, None]

    def multiply_add(terms: int | slice, addend: Tensor) -> Tensor:
        return (product(doubles, terms) + addend.astype(float)).astype(np.float32)

    # The first, second, third and fourth term of every four.
    a, b, c, d = (slice(i, -3, 4) for i in range(4))
    first_pairs = multiply_add(a, product(singles, b))
    second_pairs = multiply_add(c, product(singles, d))
    sums = (first_pairs + second_pairs).sum_in_order()
    for left_over in (-3, -2, -1):
        if factors[left_over].any():
            sums = multiply_add(left_over, sums)
    return sums.apply("Transpose").astype(float)


def _terms_in_fours(weights: Points) -> tuple[Indices, Floats]:
    """Lay out the nonzero weights as `affine` takes them.

    Returns each term's column and its weight, both (terms, outputs). An output's whole
    fours come first, and the up to three left over come last. Zeros fill the gap.
    """
    n_fours = max(1, np.count_nonzero(weights, axis=1).max() // 4)
    n_terms = 4 * n_fours + 3
    columns = np.zeros((n_terms, len(weights)), np.intp)
    factors = np.zeros((n_terms, len(weights)))
    for k, output_weights in enumerate(weights):
        nonzero = np.flatnonzero(output_weights)
        n_left_over = len(nonzero) % 4
        in_fours = np.arange(len(nonzero) - n_left_over)
        at_the_end = np.arange(n_terms - n_left_over, n_terms)
        terms = np.concatenate([in_fours, at_the_end])
        columns[terms, k] = nonzero
        factors[terms, k] = output_weights[nonzero]
    return columns, factors
