"""Objectives from the user's own fitness: a function, or a classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from sklearn.base import clone

from umccm.core.arrays import Bits, Floats, Indices, Matrix, Points
from umccm.core.estimators import (
    for_class_numbers,
    is_learner,
    seeded_clone,
    seeds_from,
)
from umccm.core.rows import Rows
from umccm.core.sampling import cross_fitting_folds
from umccm.evolution.objective import ABSENT, Objective
from umccm.evolution.strata import SearchSpace
from umccm.metrics import g_mean


@dataclass
class FunctionObjective(Objective):
    """G from a function `(X, y, kept) -> score`, called once a distinct subset."""

    function: Callable[[Any, Any, Indices], float]
    given: tuple[Any, Any, Indices] | None  # X, y and the pool's positions in them
    n_jobs: int | None

    def start(self, space: SearchSpace, size: int, rng: Generator) -> None:
        each = np.arange(len(self.pool.rows))
        given: Any = self.given or (self.values(each), self.pool.rows.labels, each)
        self.space, self.data, self.positions = space, given[:2], given[2]
        if is_learner(self.function):
            self.function = CrossValidation(self.function, self.pool.rows, rng)
        self._selectors: dict[int, Bits] = {}
        self._names: dict[tuple[int, int], int] = {}  # equal selectors share a name
        self._seen: dict[bytes, int] = {}
        self._scores: dict[tuple[int, ...], float] = {}

    def update(self, stratum: int, changed: Indices, selectors: Bits) -> None:
        selectors = selectors[:, : len(self.space.strata[stratum].rows)]
        self._selectors[stratum] = selectors
        for number in changed.tolist():
            bits = np.packbits(selectors[number]).tobytes()
            self._names[stratum, number] = self._seen.setdefault(bits, len(self._seen))

    def __call__(self, components: Indices) -> Floats:
        keys = [
            tuple(self._names.get(gene, ABSENT) for gene in enumerate(component))
            for component in components.tolist()
        ]
        new = {
            k: t for k, t in zip(keys, components, strict=True) if k not in self._scores
        }
        scores = Parallel(self.n_jobs)(
            delayed(self.function)(*self.data, self._subset(component))
            for component in new.values()
        )
        for key, score in zip(new, scores, strict=True):
            if np.ndim(score) or score is None or not np.isfinite(score):
                raise ValueError(f"fitness must return a finite number; got {score!r}")
            self._scores[key] = score
        self.n_evaluations += len(new)
        return np.array([self._scores[key] for key in keys], float)

    def values(self, some: Indices) -> Points:
        return self.pool.values(some)

    def _subset(self, component: Indices) -> Indices:
        picked = [
            self._selectors[s][i] & (i != ABSENT) for s, i in enumerate(component)
        ]
        return np.asarray(self.positions[self.space.subset(picked)])


class CrossValidation:
    """A fitness function: the G-means of a classifier that is trained on the kept rows.

    Each of three folds is predicted from the kept rows outside it.
    """

    def __init__(self, classifier: Any, rows: Rows, rng: Generator) -> None:
        classifier = for_class_numbers(classifier, rows.classes)
        self.classifier, self.rows = seeded_clone(classifier, seeds_from(rng)), rows
        self.folds = cross_fitting_folds(rows, 3, rng)

    def __call__(self, X: Matrix, y: Indices, kept: Indices) -> float:
        scored = self.folds >= 0
        predicted = np.empty_like(y)
        for fold in np.unique(self.folds[scored]):
            train, test = kept[self.folds[kept] != fold], self.folds == fold
            if len(np.unique(y[train])) < 2:
                return 0.0
            predicted[test] = (
                clone(self.classifier).fit(X[train], y[train]).predict(X[test])
            )
        if not scored.any():
            return 0.0
        weights = self.rows.weights[scored]
        return g_mean(y[scored], predicted[scored], sample_weight=weights)
