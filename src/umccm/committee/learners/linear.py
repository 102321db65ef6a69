"""Ridge regression on the classes' indicators, alone or as another learner's end."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet, moments
from umccm.core.arrays import Block, Points
from umccm.core.compiling import fused_kernel
from umccm.core.graph import Tensor
from umccm.core.parts import require_array

MOST_ROWS = 8000
PENALTY = 0.3  # the least
FACTORS = 4.0 ** np.arange(5, -1, -1)  # on the least penalty, that are tried
SHARPNESS = 2.0


@dataclass(frozen=True)
class Linear(Learner):
    """Logits that are linear in the inputs."""

    tag = "linear"
    weights: Points  # (classes, inputs)
    biases: Points

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        """Fit a ridge regression that shrinks unimportant columns the most."""
        data = data.at_most(MOST_ROWS, rng)
        factors = data.scale * len(data.scale) ** 0.5
        fitted = cls.ridge(data.X * factors, data, PENALTY)
        return cls(fitted.weights * factors, fitted.biases)

    @classmethod
    def ridge(cls, inputs: Points, data: TrainingSet, penalty: float) -> Self:
        """Regress each class's indicator on `inputs`, a row for each of the set's."""
        weights, n_classes = data.weights, data.rows.n_classes
        mean, covariance = moments(inputs, weights)
        sums = [weights[own] @ (inputs[own] - mean) for own in data.rows.by_class]
        spreads, axes = np.linalg.eigh(covariance.astype(float) * weights.sum())
        along, spreads = np.array(sums) @ axes, spreads.clip(0)

        # Generalised cross-validation chooses the penalty, from this one decomposition.
        inverses = 1 / (spreads + penalty * FACTORS[:, None])
        explained = (inverses * (2 - inverses * spreads)) @ (along**2).sum(axis=0)
        errors = weights.sum() * (1 - 1 / n_classes) - explained
        n_free = weights.sum() ** 2 / (weights @ weights) - 1 - inverses @ spreads
        best = np.where(n_free > 0, errors / n_free.clip(1e-9) ** 2, np.inf).argmin()
        solution = (along * inverses[best]) @ axes.T

        # Near equal shares, a logit moves by n_classes for each unit of its share.
        slopes = SHARPNESS * n_classes * solution
        if n_classes == 2:  # Only their difference counts, and zeros cost nothing.
            slopes = slopes - slopes[0]
        return cls(
            np.ascontiguousarray(slopes, np.float32),
            (-slopes @ mean).astype(np.float32),
        )

    def __call__(self, X: Block, out: Points) -> None:
        affine(X, self.weights, self.biases, out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        return X @ self.weights.T + self.biases

    def check(self, n_columns: int, n_classes: int) -> None:
        require_array(self.weights, np.float32, n_classes, n_columns)
        require_array(self.biases, np.float32, n_classes)


@fused_kernel
def affine(X: Block, weights: Points, biases: Points, out: Points) -> None:
    """Fill `out` with weights·X + biases."""
    # With BLAS, a row's last digits would depend on the rows that come with it.
    for k in range(len(weights)):
        w, sums = weights[k], out[k]
        sums[:] = biases[k]
        used = np.flatnonzero(w)
        for at in range(0, len(used) - 3, 4):  # Four at a time saves loads and stores.
            p, q, r, s = used[at], used[at + 1], used[at + 2], used[at + 3]
            a, b, c, d = w[p], w[q], w[r], w[s]
            for i in range(len(sums)):
                sums[i] += (a * X[p, i] + b * X[q, i]) + (c * X[r, i] + d * X[s, i])
        for p in used[len(used) - len(used) % 4 :]:
            a = w[p]
            for i in range(len(sums)):
                sums[i] += a * X[p, i]


def export_rounded_product(X: Tensor, weights: Points) -> Tensor:
    """Return `affine` without biases in an ONNX graph, rounded just as it rounds.

    A product of two float32 is exact in a double, so a cast after the addition does
    what a fused multiply-add does. Each row's terms are padded with zeros.
    """
    n_fours = max(1, np.count_nonzero(weights, axis=1).max() // 4)
    columns = np.zeros((len(weights), 4 * n_fours + 3), np.intp)
    factors = np.zeros(columns.shape)
    for k, used in enumerate(map(np.flatnonzero, weights)):
        n_left = len(used) % 4
        places = np.r_[: len(used) - n_left, -n_left:0]
        columns[k, places], factors[k, places] = used, weights[k, used]

    doubles = X.apply("Transpose")  # Gather is quick on whole rows only.
    singles = doubles.astype(np.float32)

    def term(values: Tensor, place: int | slice) -> Tensor:
        chosen = values.apply("Gather", X.graph.constant(columns.T[place]))
        return chosen * factors.T[place, :, None]

    def fused(place: int | slice, addend: Tensor) -> Tensor:
        return (term(doubles, place) + addend.astype(float)).astype(np.float32)

    a, b, c, d = (slice(i, -3, 4) for i in range(4))
    sums = (fused(a, term(singles, b)) + fused(c, term(singles, d))).sum_in_order()
    for place in range(-3, 0):
        if factors[:, place].any():
            sums = fused(place, sums)
    return sums.apply("Transpose").astype(float)
