"""A mixture discriminant (Hastie and Tibshirani, 1996): a few Gaussians a class.

scikit-learn's Gaussians and mixtures take no weights, nor a class of one row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet, moments
from umccm.committee.stack import softmax
from umccm.core.arrays import Block, Floats, Indices, Points
from umccm.core.compiling import fused_kernel
from umccm.core.distances import squared_distances
from umccm.core.graph import Tensor
from umccm.core.parts import require, require_array, require_positions

MOST_ROWS = 4000
MOST_GAUSSIANS = 4  # of a class
ROWS_PER_COLUMN, LEAST_ROWS = 10, 200  # that each of them needs
N_STEPS = 6  # of k-means, and then of expectation-maximisation
SHRINKAGE = 0.1  # towards the identity


@dataclass(frozen=True)
class Discriminant(Learner):
    """A class's logit is the highest of its Gaussians' log densities."""

    tag = "discriminant"
    columns: Indices
    whiteners: Points  # (Gaussians, columns, columns), lower triangular
    shifts: Points  # (Gaussians, columns): what takes each one's mean to zero
    biases: Points
    owners: list[int]  # each one's class

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        data, columns = data.at_most(MOST_ROWS, rng), data.leading
        X, weights, scale = data.X, data.rows.weights, data.scale[columns]
        mixtures = [
            _fit_mixture(X[own][:, columns], weights[own], scale, rng)
            for own in data.rows.by_class
        ]
        whiteners, shifts, biases = map(np.concatenate, zip(*mixtures, strict=True))
        owners = [k for k, (*_, own) in enumerate(mixtures) for _ in own]
        return cls(columns, whiteners, shifts, biases, owners)

    @cached_property
    def _owners(self) -> Indices:
        return np.array(self.owners, np.intp)

    def __call__(self, X: Block, out: Points) -> None:
        gaussians = self.whiteners, self.shifts, self.biases
        _log_densities(X.take(self.columns, 0), *gaussians, self._owners, out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        count, n_used = self.shifts.shape
        whiteners = np.tril(self.whiteners).reshape(-1, n_used)
        white = X.take(self.columns) @ whiteners.T + self.shifts.ravel()
        squares = (white * white).reshape(count, n_used).reduce("Sum", 2)
        densities = squares.reshape(count) * -0.5 + self.biases
        # A class with fewer Gaussians than another repeats its own.
        most = np.bincount(self._owners).max()
        own = [np.flatnonzero(self._owners == k) for k in range(n_classes)]
        by_class = densities.take([np.resize(each, most) for each in own])
        return by_class.reduce("Max", 2).reshape(n_classes)

    def check(self, n_columns: int, n_classes: int) -> None:
        n_used, count = require_positions(self.columns, n_columns), len(self.owners)
        require(set(self.owners) == set(range(n_classes)), "classes")
        require_array(self.whiteners, np.float32, count, n_used, n_used)
        require_array(self.shifts, np.float32, count, n_used)
        require_array(self.biases, np.float32, count)


def _fit_mixture(
    X: Points, weights: Floats, scale: Points, rng: Generator
) -> tuple[Points, Points, Points]:
    """Return the whiteners, shifts and biases of one class's Gaussians."""
    count = min(len(X) // max(ROWS_PER_COLUMN * X.shape[1], LEAST_ROWS), MOST_GAUSSIANS)
    if count < 2:
        return _gaussians(X, weights[None])
    across, each = np.ascontiguousarray(X.T), np.arange(count)
    shares = _clusters(across * scale[:, None], count, rng)
    for _ in range(N_STEPS):
        gaussians = _gaussians(X, shares * weights)
        _log_densities(across, *gaussians, each, shares)
        shares = softmax(shares).astype(np.float32, copy=False)
    return gaussians


def _clusters(X: Block, count: int, rng: Generator) -> Points:
    """Return which of `count` clusters k-means puts each row in, as indicators."""
    centres = np.ascontiguousarray(X.T[rng.choice(X.shape[1], count, replace=False)])
    for _ in range(N_STEPS):
        nearest = squared_distances(centres, X).argmin(axis=0)
        is_in: Any = (nearest == np.arange(count)[:, None]).astype(np.float32)
        centres = is_in @ X.T / is_in.sum(axis=1, keepdims=True).clip(1)
    return np.asarray(is_in)


def _gaussians(X: Points, weights: Floats) -> tuple[Points, Points, Points]:
    """Fit a shrunk Gaussian for each row of weights."""
    weights = weights / weights.sum() + 1e-12
    each = [moments(X, own) for own in weights]
    means, covariances = map(np.array, zip(*each, strict=True))
    spreads = (1 - SHRINKAGE) * covariances + SHRINKAGE * np.eye(X.shape[1])
    whiteners = np.tril(np.linalg.inv(np.linalg.cholesky(spreads)))
    shifts = -np.einsum("gij,gj->gi", whiteners, means)
    log_determinants = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    biases = log_determinants + np.log(weights.sum(axis=1))
    return whiteners.astype("f4"), shifts.astype("f4"), biases.astype("f4")


@fused_kernel
def _log_densities(
    X: Block,
    whiteners: Points,
    shifts: Points,
    biases: Points,
    owners: Indices,
    out: Points,
) -> None:
    white, density = np.empty(X.shape[1], np.float32), np.empty(X.shape[1], np.float32)
    out[:] = -np.inf
    for g in range(len(biases)):
        density[:] = biases[g]
        for axis in range(len(X)):
            w, end = whiteners[g, axis], axis + 1
            white[:] = shifts[g, axis]
            for j in range(0, end - 3, 4):  # Four at a time saves loads and stores.
                a, b, c, d = w[j], w[j + 1], w[j + 2], w[j + 3]
                p, q, r, s = X[j], X[j + 1], X[j + 2], X[j + 3]
                for i in range(len(white)):
                    white[i] += (a * p[i] + b * q[i]) + (c * r[i] + d * s[i])
            for j in range(end - end % 4, end):
                a, p = w[j], X[j]
                for i in range(len(white)):
                    white[i] += a * p[i]
            for i in range(len(white)):
                density[i] -= np.float32(0.5) * white[i] * white[i]
        best = out[owners[g]]
        for i in range(len(white)):
            best[i] = max(best[i], density[i])
