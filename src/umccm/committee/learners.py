"""The default learners: trained by libraries, kept as plain arrays.

A fitted learner maps a member's columns to one logit a class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from umccm.compiled import Floats, Indices, Points, kernel
from umccm.distances import squared_distances
from umccm.rows import Rows
from umccm.trees import Trees, extra_trees, from_lightgbm

WSCALE = 0.5
Learner = Callable[[Points, int], Any]  # (X, n_classes) -> (rows, classes) logits


@dataclass(frozen=True)
class Lesson:
    """What a member's learners are taught from."""

    X: Points
    rows: Rows  # holds every class
    scale: Points  # the scout's factor for each column

    @property
    def weights(self) -> Floats:
        """Row weights under which the classes count alike, averaging a half."""
        return (
            self.rows.balanced_weights() * len(self.rows) / self.rows.n_classes * WSCALE
        )

    def at_most(self, n_rows: int, rng: Generator) -> "Lesson":
        """Return the lesson, cut to about `n_rows` rows."""
        if len(self.rows) <= n_rows:
            return self
        some = self.rows.draw(max(8, n_rows // self.rows.n_classes), rng)
        return Lesson(self.X[some], self.rows[some], self.scale)


@dataclass(frozen=True)
class Forest:
    """Extra-trees."""

    trees: Trees

    def __call__(self, X: Points, n_classes: int) -> Floats:
        shares = self.trees(X, n_classes)
        if n_classes == 2:
            shares[:, 0] = np.abs(1 - shares[:, 1])
        logits: Floats = np.log(shares + 1e-9)
        return logits


def fit_forest(lesson: Lesson, rng: Generator) -> Forest:
    lesson = lesson.at_most(2000, rng)
    return Forest(extra_trees(lesson.X, lesson.rows.labels, lesson.weights, 16, rng)[0])


def fit_boosting(lesson: Lesson, rng: Generator) -> Trees:
    import lightgbm  # Predictions do without it.

    n_rows, n_classes = len(lesson.rows), lesson.rows.n_classes
    settings = {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": 1 if n_classes == 2 else n_classes,
        "num_leaves": int(np.clip(np.sqrt(n_rows) / 2.5, 6, 31)),
        "learning_rate": 0.2,
        "min_data_in_leaf": 5,
        "lambda_l2": 1,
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
    biases: Floats

    def __call__(self, X: Points, n_classes: int) -> Floats:
        return _affine(X, self.weights, self.biases)


@kernel
def _affine(X: Points, weights: Points, biases: Floats) -> Floats:
    # With BLAS, a row's last digits would depend on the rows that come with it.
    out = np.empty((len(X), len(weights)))
    for i in range(len(X)):
        for k in range(len(weights)):
            total = np.float32(0)
            for j in range(X.shape[1]):
                total += X[i, j] * weights[k, j]
            out[i, k] = total + biases[k]
    return out


def _linear(weights: Any, biases: Any) -> Linear:
    return Linear(np.ascontiguousarray(weights, np.float32), np.array(biases, float))


def fit_logistic(lesson: Lesson, rng: Generator) -> Linear:
    lesson = lesson.at_most(4000, rng)
    factors = lesson.scale * np.sqrt(len(lesson.scale))
    model = LogisticRegression(tol=1e-3, max_iter=1000)
    model.fit(lesson.X * factors, lesson.rows.labels, lesson.weights)
    weights, biases = model.coef_ * factors, model.intercept_
    if lesson.rows.n_classes == 2:
        weights, biases = np.r_[0 * weights, weights], np.r_[0, biases]
    return _linear(weights, biases)


@dataclass(frozen=True)
class Machine:
    """A support vector machine with a Gaussian kernel on the scaled columns."""

    scale: Points
    vectors: Points  # (columns, support vectors)
    output: Linear

    def __call__(self, X: Points, n_classes: int) -> Floats:
        nearness = squared_distances(X * self.scale, self.vectors)
        np.exp(np.negative(nearness, out=nearness), out=nearness)
        return self.output(nearness, n_classes)


def fit_machine(lesson: Lesson, rng: Generator) -> Machine:
    lesson = lesson.at_most(900, rng)
    n_classes = lesson.rows.n_classes
    model = SVC(C=3, gamma=1, tol=1e-2, random_state=0)
    model.fit(lesson.X * lesson.scale, lesson.rows.labels, lesson.weights)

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
    vectors = np.ascontiguousarray(model.support_vectors_.T, np.float32)
    return Machine(lesson.scale, vectors, _linear(factor * weights, factor * biases))


@dataclass(frozen=True)
class Discriminant:
    """One Gaussian a class, on the most important columns."""

    columns: Indices
    means: Points  # (classes, columns)
    whiteners: Points  # (classes, columns, columns)
    biases: Floats

    def __call__(self, X: Points, n_classes: int) -> Floats:
        return _log_densities(X, self.columns, self.means, self.whiteners, self.biases)


@kernel
def _log_densities(
    X: Points, columns: Indices, means: Points, whiteners: Points, biases: Floats
) -> Floats:
    out = np.empty((len(X), len(means)))
    white = np.empty(len(columns), np.float32)
    for i in range(len(X)):
        for k in range(len(means)):
            for m in range(len(white)):
                white[m] = 0
            for j in range(len(columns)):
                offset = X[i, columns[j]] - means[k, j]
                for m in range(len(white)):
                    white[m] += offset * whiteners[k, j, m]
            distance = np.float32(0)
            for m in range(len(white)):
                distance += white[m] * white[m]
            out[i, k] = biases[k] - distance / 2
    return out


def fit_discriminant(lesson: Lesson, rng: Generator) -> Discriminant:
    # Written out, since scikit-learn's takes no weights and refuses a one-row class.
    columns = np.sort(np.argsort(-lesson.scale, kind="stable")[:32])
    identity, shrinkage = np.eye(len(columns)), 0.15
    means, whiteners = [], []
    for own in lesson.rows.by_class:
        points, weights = lesson.X[own][:, columns], lesson.rows.weights[own]
        shares = weights / weights.sum()
        means.append(shares @ points)
        offsets = points - means[-1]
        spread = (1 - shrinkage) * (offsets.T * shares) @ offsets + shrinkage * identity
        whiteners.append(np.linalg.inv(np.linalg.cholesky(spread)).T)
    biases = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    return Discriminant(
        columns, np.array(means, np.float32), np.array(whiteners, np.float32), biases
    )
