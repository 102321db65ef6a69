"""The default learners: trained by libraries, kept as plain arrays.

A fitted learner maps a member's columns to one logit a class.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from umccm.base.compiled import Block, Floats, Indices, Points, kernel
from umccm.base.distances import squared_distances
from umccm.base.rows import Rows
from umccm.base.scout import MOST_NEAR, leading
from umccm.base.trees import Trees, extra_trees, from_lightgbm

Learner = Callable[[Block, Points], None]  # fills an array (classes, rows)


@dataclass(frozen=True)
class Lesson:
    """What a member's learners are taught from."""

    X: Points
    rows: Rows  # holds every class
    scale: Points  # the scout's factor for each column
    scouts: Trees

    @property
    def weights(self) -> Floats:
        """Row weights under which the classes count alike, averaging a half."""
        return self.rows.balanced_weights() * len(self.rows) / self.rows.n_classes / 2

    @property
    def leading(self) -> Indices:
        """The most important columns, for learners whose cost is the square of them."""
        return leading(self.scale, 32)

    def nearby(self, rng: Generator) -> tuple["Lesson", Indices, Points]:
        """Return a lesson to learn distances from, with their columns and factors."""
        near = leading(self.scale, MOST_NEAR)
        lesson = self.at_most(900, rng)
        return (
            replace(lesson, X=lesson.X[:, near] * self.scale[near]),
            near,
            self.scale[near],
        )

    def gaussians(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield each class's mean and covariance, on the leading columns."""
        for own in self.rows.by_class:
            points, weights = self.X[own][:, self.leading], self.rows.weights[own]
            shares = weights / weights.sum()
            mean = shares @ points
            yield mean, ((points - mean).T * shares) @ (points - mean)

    def at_most(self, n_rows: int, rng: Generator) -> "Lesson":
        """Return the lesson, cut to about `n_rows` rows."""
        if len(self.rows) <= n_rows:
            return self
        some = self.rows.draw_in_all(n_rows, rng)
        return replace(self, X=self.X[some], rows=self.rows[some])


@dataclass(frozen=True)
class Forest:
    """Extra-trees on the columns and on mixtures of them, which give oblique splits."""

    mixtures: Points  # (mixtures, columns)
    trees: Trees

    def __call__(self, X: Block, out: Points) -> None:
        self.trees(_with_mixtures(X, self.mixtures) if len(self.mixtures) else X, out)
        _log_shares(out)


@kernel
def _with_mixtures(X: Block, mixtures: Points) -> Block:
    out = np.empty((len(X) + len(mixtures), X.shape[1]), np.float32)
    for j in range(len(X)):
        for i in range(X.shape[1]):
            out[j, i] = X[j, i]
    _affine(X, mixtures, np.zeros(len(mixtures), np.float32), out[len(X) :])
    return out


@kernel
def _log_shares(shares: Points) -> None:
    for i in range(shares.shape[1]):
        if len(shares) == 2:
            shares[0, i] = abs(1 - shares[1, i])
        for k in range(len(shares)):
            shares[k, i] = np.log(shares[k, i] + np.float32(1e-9))


def keep_scouts(lesson: Lesson, rng: Generator) -> Forest:
    """The scout's trees cost nothing more, and saw other rows than the rest."""
    return Forest(np.empty((0, len(lesson.scale)), np.float32), lesson.scouts)


def fit_forest(lesson: Lesson, rng: Generator) -> Forest:
    """Mix the columns along the classes' principal axes, the rarer counting more."""
    lesson = lesson.at_most(2000, rng)
    scale = lesson.scale[lesson.leading]
    pairs = zip(lesson.gaussians(), lesson.rows.counts, strict=True)
    spread = sum(covariance / count for (_, covariance), count in pairs)
    axes = np.linalg.eigh(spread * np.outer(scale, scale))[1]
    mixtures = np.zeros((len(axes), len(lesson.scale)), np.float32)
    mixtures[:, lesson.leading] = axes.T * scale
    X = _with_mixtures(np.ascontiguousarray(lesson.X.T), mixtures).T
    trees, _ = extra_trees(X, lesson.rows.labels, lesson.weights, 16, 0.3, rng)
    return Forest(mixtures, trees)


def fit_boosting(lesson: Lesson, rng: Generator) -> Trees:
    import lightgbm  # Predictions do without it.

    n_rows, n_classes = len(lesson.rows), lesson.rows.n_classes
    settings = {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": 1 if n_classes == 2 else n_classes,
        "num_leaves": int(np.clip(np.sqrt(n_rows) / 2.5, 6, 31)),
        "learning_rate": 0.2,
        "min_data_in_leaf": int(np.clip(n_rows / 200, 5, 20)),
        "lambda_l2": float(np.clip((700 / n_rows) ** 2, 0.01, 1)),
        "max_delta_step": 4,
        "feature_fraction": 0.7,
        "max_bin": 63,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "seed": int(rng.integers(2**31)),
        "num_threads": 1,
        "force_col_wise": True,
        "verbose": -1,
    }
    data = lightgbm.Dataset(lesson.X, lesson.rows.labels, weight=lesson.weights)
    n_rounds = int(np.clip(np.sqrt(n_rows), 30, 50))
    booster = lightgbm.train(settings, data, n_rounds, keep_training_booster=True)
    return from_lightgbm(booster.model_to_string(), n_classes)


@dataclass(frozen=True)
class Linear:
    """Logits that are linear in the inputs."""

    weights: Points  # (classes, inputs)
    biases: Points

    def __call__(self, X: Block, out: Points) -> None:
        _affine(X, self.weights, self.biases, out)


@kernel
def _affine(X: Block, weights: Points, biases: Points, out: Points) -> None:
    # With BLAS, a row's last digits would depend on the rows that come with it.
    for k in range(len(weights)):
        out[k] = biases[k]
        for j in range(len(X)):
            weight = weights[k, j]
            if weight != 0:
                for i in range(X.shape[1]):
                    out[k, i] += weight * X[j, i]


def _linear(weights: Any, biases: Any) -> Linear:
    return Linear(*(np.ascontiguousarray(a, np.float32) for a in (weights, biases)))


def fit_logistic(lesson: Lesson, rng: Generator) -> Linear:
    lesson = lesson.at_most(4000, rng)
    factors = lesson.scale * len(lesson.scale) ** 0.5
    model = LogisticRegression(tol=1e-3, max_iter=1000)
    model.fit(lesson.X * factors, lesson.rows.labels, lesson.weights)
    weights, biases = model.coef_ * factors, model.intercept_
    if lesson.rows.n_classes == 2:
        weights, biases = np.r_[0 * weights, weights], np.r_[0, biases]
    return _linear(weights, biases)


@dataclass(frozen=True)
class _Nearby:
    """A learner that compares a row with stored ones, on the scaled columns."""

    columns: Indices
    scale: Points
    vectors: Points  # (stored rows, columns)
    output: Linear

    @cached_property
    def _across(self) -> Block:
        return np.ascontiguousarray(self.vectors.T)

    def distances(self, X: Block) -> Points:
        X = _scaled(X, self.columns, self.scale)
        if X.shape[1] == 1:  # The same numbers, with the long side in the inner loop.
            return squared_distances(X.reshape(1, -1), self._across).reshape(-1, 1)
        return squared_distances(self.vectors, X)


@kernel
def _scaled(X: Block, columns: Indices, scale: Points) -> Block:
    out = np.empty((len(columns), X.shape[1]), np.float32)
    for j in range(len(columns)):
        for i in range(X.shape[1]):
            out[j, i] = X[columns[j], i] * scale[j]
    return out


class Neighbours(_Nearby):
    """Each stored row votes for its class, with its distance to the power −5."""

    def __call__(self, X: Block, out: Points) -> None:
        _log_votes(self.distances(X), self.output.weights, self.output.biases, out)


@kernel
def _log_votes(distances: Points, weights: Points, biases: Points, out: Points) -> None:
    flat = distances.reshape(-1)
    for i in range(len(flat)):
        squared = flat[i] + np.float32(0.02)
        flat[i] = np.float32(1) / (squared * squared * np.sqrt(squared))
    _affine(distances, weights, biases, out)
    for k in range(len(out)):
        for i in range(out.shape[1]):
            out[k, i] = np.log(out[k, i])


def fit_neighbours(lesson: Lesson, rng: Generator) -> Neighbours:
    lesson, columns, scale = lesson.nearby(rng)
    is_own = lesson.rows.labels == np.arange(lesson.rows.n_classes)[:, None]
    votes = _linear(is_own * lesson.weights, np.full(len(is_own), 1e-30))
    return Neighbours(columns, scale, np.ascontiguousarray(lesson.X), votes)


class Machine(_Nearby):
    """A support vector machine with a Gaussian kernel."""

    def __call__(self, X: Block, out: Points) -> None:
        nearness = self.distances(X)
        np.exp(np.negative(nearness, out=nearness), out=nearness)
        self.output(nearness, out)


def fit_machine(lesson: Lesson, rng: Generator) -> Machine:
    lesson, columns, scale = lesson.nearby(rng)
    n_classes = lesson.rows.n_classes
    model = SVC(C=3, gamma=1, tol=1e-2, random_state=0)
    model.fit(lesson.X, lesson.rows.labels, lesson.weights)

    # A class's logit is its mean margin over the one-against-one machines.
    owners = lesson.rows.labels[model.support_]
    weights, biases = np.zeros((n_classes, len(owners))), np.zeros(n_classes)
    for pair, (a, b) in enumerate(combinations(range(n_classes), 2)):
        duals = model.dual_coef_[b - 1] * (owners == a) + model.dual_coef_[a] * (
            owners == b
        )
        weights[[a, b]] += duals, -duals
        biases[[a, b]] += model.intercept_[pair], -model.intercept_[pair]
    factor = (
        -1 if n_classes == 2 else 2 / np.sqrt(2 * n_classes)
    )  # scikit-learn flips a lone pair.
    vectors = np.ascontiguousarray(model.support_vectors_, np.float32)
    return Machine(columns, scale, vectors, _linear(factor * weights, factor * biases))


@dataclass(frozen=True)
class Discriminant:
    """One Gaussian a class, on the most important columns."""

    columns: Indices
    whiteners: Points  # (classes, columns, columns), lower triangular
    shifts: Points  # (classes, columns): what takes each class's mean to zero
    biases: Points

    def __call__(self, X: Block, out: Points) -> None:
        _log_densities(X, self.columns, self.whiteners, self.shifts, self.biases, out)


@kernel
def _log_densities(
    X: Block,
    columns: Indices,
    whiteners: Points,
    shifts: Points,
    biases: Points,
    out: Points,
) -> None:
    values = np.empty((len(columns), X.shape[1]), np.float32)
    for j in range(len(columns)):
        for i in range(X.shape[1]):
            values[j, i] = X[columns[j], i]
    white = np.empty_like(values)
    for k in range(len(biases)):
        _affine(values, whiteners[k], shifts[k], white)
        out[k] = biases[k]
        for j in range(len(white)):
            for i in range(X.shape[1]):
                out[k, i] -= np.float32(0.5) * white[j, i] * white[j, i]


def fit_discriminant(lesson: Lesson, rng: Generator) -> Discriminant:
    # Written out, since scikit-learn's takes no weights and refuses a one-row class.
    columns = lesson.leading
    identity, shrinkage = np.eye(len(columns)), 0.15
    whiteners, shifts = [], []
    for mean, covariance in lesson.gaussians():
        spread = (1 - shrinkage) * covariance + shrinkage * identity
        whiteners.append(np.tril(np.linalg.inv(np.linalg.cholesky(spread))))
        shifts.append(-whiteners[-1] @ mean)
    biases = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    arrays = (np.array(each, np.float32) for each in (whiteners, shifts, biases))
    return Discriminant(columns, *arrays)
