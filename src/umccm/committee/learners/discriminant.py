"""A mixture discriminant (Hastie and Tibshirani, 1996): a few Gaussians per class.

scikit-learn's Gaussians and mixtures take no weights, nor a class of one row.

A Gaussian is kept as three things. Its *whitener* and *shift* take a row x to
z = whitener·x + shift, which has mean 0 and variance 1 in every direction. Its log
density is then *bias* − |z|² ÷ 2, up to a constant that all the Gaussians share.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet, moments
from umccm.committee.stack import softmax
from umccm.core.arrays import Block, Floats, Indices, Points
from umccm.core.clusters import k_means
from umccm.core.compiling import fused_kernel
from umccm.core.graph import Tensor
from umccm.core.matrices import columns_of
from umccm.core.parts import require, require_array, require_positions

MAX_DISCRIMINANT_ROWS = 4000  # A sample is enough for means and covariances.
MAX_GAUSSIANS_PER_CLASS = 4
# A class gets several Gaussians only if each has rows enough for its covariance.
MIN_GAUSSIAN_ROWS = 200
MIN_GAUSSIAN_ROWS_PER_COLUMN = 10
N_MIXTURE_STEPS = 6  # k-means runs this many steps, as does expectation-maximisation.
# Covariances are shrunk towards the identity by this share, so that each is invertible.
IDENTITY_SHARE = 0.1
MIN_ROW_SHARE = 1e-12  # Every row weighs this much, so that no Gaussian is empty.


class Gaussians(NamedTuple):
    """Some Gaussians, as the module's docstring defines them."""

    whiteners: Points
    shifts: Points
    biases: Points

    def padded(self) -> "Gaussians":
        """Add axes and columns of zeros, up to a multiple of four."""
        n_gaussians, n_columns = self.shifts.shape
        size = n_columns + -n_columns % 4
        whiteners = np.zeros((n_gaussians, size, size), np.float32)
        whiteners[:, :n_columns, :n_columns] = np.tril(self.whiteners)
        shifts = np.zeros((n_gaussians, size), np.float32)
        shifts[:, :n_columns] = self.shifts
        return Gaussians(whiteners, shifts, self.biases)


@dataclass(frozen=True)
class Discriminant(Learner):
    """A class's logit is the highest of its Gaussians' log densities."""

    tag = "discriminant"
    columns: Indices
    whiteners: Points  # (Gaussians, columns, columns), lower triangular
    shifts: Points  # (Gaussians, columns)
    biases: Points
    owners: list[int]  # each Gaussian's class

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        """Fit a mixture to each class, on the most important columns."""
        data = data.at_most(MAX_DISCRIMINANT_ROWS, rng)
        columns = data.covariance_columns
        scale = data.scale[columns]
        mixtures = [
            _fit_mixture(
                data.X[class_rows][:, columns],
                data.rows.weights[class_rows],
                scale,
                rng,
            )
            for class_rows in data.rows.by_class
        ]
        return cls(
            columns=columns,
            whiteners=np.concatenate([each.whiteners for each in mixtures]),
            shifts=np.concatenate([each.shifts for each in mixtures]),
            biases=np.concatenate([each.biases for each in mixtures]),
            owners=[k for k, each in enumerate(mixtures) for _ in each.biases],
        )

    @cached_property
    def _owners(self) -> Indices:
        """The stored list as an array, for the kernel."""
        return np.array(self.owners, np.intp)

    @cached_property
    def _padded(self) -> Gaussians:
        return Gaussians(self.whiteners, self.shifts, self.biases).padded()

    def __call__(self, X: Block, out: Points) -> None:
        _log_densities(columns_of(X, self.columns), *self._padded, self._owners, out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        n_gaussians, n_used = self.shifts.shape
        # With the whiteners one below another, a single product serves them all.
        whiteners = np.tril(self.whiteners).reshape(-1, n_used)
        z = X.take(self.columns) @ whiteners.T + self.shifts.ravel()
        squares = (z * z).reshape(n_gaussians, n_used).reduce("Sum", axis=2)
        log_densities = squares.reshape(n_gaussians) * -0.5 + self.biases

        # A tensor is rectangular, so a class with fewer Gaussians repeats its own.
        width = np.bincount(self._owners).max()
        class_gaussians = [np.flatnonzero(self._owners == k) for k in range(n_classes)]
        by_class = log_densities.take(
            [np.resize(each, width) for each in class_gaussians]
        )
        return by_class.reduce("Max", axis=2).reshape(n_classes)

    def check(self, n_columns: int, n_classes: int) -> None:
        n_used = require_positions(self.columns, n_columns)
        n_gaussians = len(self.owners)
        require(set(self.owners) == set(range(n_classes)), "classes")
        require_array(self.whiteners, np.float32, n_gaussians, n_used, n_used)
        require_array(self.shifts, np.float32, n_gaussians, n_used)
        require_array(self.biases, np.float32, n_gaussians)


def _fit_mixture(
    X: Points, weights: Floats, scale: Points, rng: Generator
) -> Gaussians:
    """Fit one class's Gaussians by expectation-maximisation, starting from k-means."""
    n_rows, n_columns = X.shape
    rows_needed = max(MIN_GAUSSIAN_ROWS_PER_COLUMN * n_columns, MIN_GAUSSIAN_ROWS)
    n_gaussians = min(n_rows // rows_needed, MAX_GAUSSIANS_PER_CLASS)
    if n_gaussians < 2:
        return _fit_gaussians(X, weights[None])

    transposed = np.ascontiguousarray(X.T)
    scaled = transposed * scale[:, None]
    # (Gaussians, rows): how far each row belongs to each Gaussian
    _, memberships = k_means(scaled, n_gaussians, N_MIXTURE_STEPS, rng)
    log_densities = np.empty_like(memberships)
    owners = np.arange(n_gaussians)  # Each has an output of its own.
    for _ in range(N_MIXTURE_STEPS):
        gaussians = _fit_gaussians(X, memberships * weights)
        _log_densities(transposed, *gaussians.padded(), owners, log_densities)
        memberships = softmax(log_densities).astype(np.float32, copy=False)
    return gaussians


def _fit_gaussians(X: Points, weights: Floats) -> Gaussians:
    """Fit Gaussians, given the weight of each row in each: (Gaussians, rows)."""
    weights = weights / weights.sum() + MIN_ROW_SHARE
    fitted = [moments(X, row_weights) for row_weights in weights]
    means = np.array([mean for mean, _ in fitted])
    covariances = np.array([covariance for _, covariance in fitted])
    shrunk = (1 - IDENTITY_SHARE) * covariances + IDENTITY_SHARE * np.eye(X.shape[1])

    # The inverse of a Cholesky factor is lower triangular, but for rounding errors.
    whiteners = np.tril(np.linalg.inv(np.linalg.cholesky(shrunk)))
    shifts = -np.einsum("gij,gj->gi", whiteners, means)
    log_determinants = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    log_mixing_shares = np.log(weights.sum(axis=1))
    return Gaussians(
        whiteners.astype(np.float32),
        shifts.astype(np.float32),
        (log_determinants + log_mixing_shares).astype(np.float32),
    )


@fused_kernel
def _log_densities(
    X: Block,
    whiteners: Points,
    shifts: Points,
    biases: Points,
    owners: Indices,
    out: Points,
) -> None:
    """Fill `out[k]` with the highest log density of the Gaussians whose owner is k.

    They must be `padded`: two axes and four columns at a time save loads and stores.
    """
    n_columns, n_rows = X.shape
    last = n_columns - 1  # The padding's zeros are multiplied by this column.
    y = np.empty(n_rows, np.float32)  # two coordinates of each whitened row
    z = np.empty(n_rows, np.float32)
    log_density = np.empty(n_rows, np.float32)
    half = np.float32(0.5)
    out[:] = -np.inf
    for gaussian in range(len(biases)):
        log_density[:] = biases[gaussian]
        for axis in range(0, n_columns, 2):
            u, v = whiteners[gaussian, axis], whiteners[gaussian, axis + 1]
            y[:] = shifts[gaussian, axis]
            z[:] = shifts[gaussian, axis + 1]
            # The rest of a triangular matrix's rows is zero.
            for a in range(0, axis + 2, 4):
                u0, u1, u2, u3 = u[a], u[a + 1], u[a + 2], u[a + 3]
                v0, v1, v2, v3 = v[a], v[a + 1], v[a + 2], v[a + 3]
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                for i in range(n_rows):
                    x0, x1, x2, x3 = X[a, i], X[b, i], X[c, i], X[d, i]
                    y[i] += (u0 * x0 + u1 * x1) + (u2 * x2 + u3 * x3)
                    z[i] += (v0 * x0 + v1 * x1) + (v2 * x2 + v3 * x3)
            for i in range(n_rows):
                log_density[i] -= half * (y[i] * y[i] + z[i] * z[i])
        highest = out[owners[gaussian]]
        for i in range(n_rows):
            highest[i] = max(highest[i], log_density[i])
