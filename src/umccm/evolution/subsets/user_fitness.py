"""Objectives from the user's own fitness: a function, or a classifier."""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from sklearn.base import clone

from umccm.core.arrays import Bits, Floats, Indices, Matrix, Points, Table
from umccm.core.estimators import (
    for_class_numbers,
    is_learner,
    seeded_clone,
    seeds_from,
)
from umccm.core.rows import Rows
from umccm.core.sampling import NO_FOLD, cross_fitting_folds
from umccm.evolution.objective import ABSENT
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.strata import SearchSpace
from umccm.metrics import g_mean

# A classifier as the fitness is cross-validated on this many folds. They are few, since
# each costs a fit for every subset.
N_FOLDS = 3


class UserData(NamedTuple):
    """The data that a fitness function is called with."""

    X: Table
    y: Any
    positions: Indices  # of the pool's rows in X


@dataclass
class FunctionObjective(SubsetObjective):
    """G from a function `(X, y, kept) -> score`."""

    function: Any  # or a classifier, or an object that has `prepare` too
    given: UserData | None  # Without it, the function gets the pool's encoded rows.
    n_jobs: int | None

    def start(self, space: SearchSpace, size: int, rng: Generator) -> None:
        rows = self.pool.rows
        positions = np.arange(len(rows))
        self._space = space
        self._data = self.given or UserData(
            self.values(positions), rows.labels, positions
        )
        if is_learner(self.function):
            self.function = CrossValidation(self.function, rows, rng)
        elif hasattr(self.function, "prepare"):
            # Searches may run side by side, and the user's object must stay as it is.
            self.function = copy.deepcopy(self.function)
            self.function.prepare(self._data.X, self._data.y)
        self._selectors: dict[int, Bits] = {}  # by stratum

    def update(self, stratum: int, changed: Indices, selectors: Bits) -> None:
        self._selectors[stratum] = selectors[:, : len(self._space.strata[stratum].rows)]

    def __call__(self, components: Indices) -> Floats:
        scores = Parallel(self.n_jobs)(
            delayed(self.function)(self._data.X, self._data.y, self._kept(component))
            for component in components
        )
        for score in scores:
            if score is None or np.ndim(score) > 0 or not np.isfinite(score):
                raise ValueError(f"fitness must return a finite number; got {score!r}")
        self.n_evaluations += len(components)
        return np.array(scores, float)

    def values(self, some: Indices) -> Points:
        return self.pool.values(some)

    def _kept(self, component: Indices) -> Indices:
        """Return the positions in X of a component's subset."""
        selectors = []
        for stratum, gene in enumerate(component):
            bits = self._selectors[stratum]
            selectors.append(np.zeros_like(bits[0]) if gene == ABSENT else bits[gene])
        return np.asarray(self._data.positions[self._space.subset(selectors)])


class CrossValidation:
    """A fitness function: the G-means of a classifier that is trained on the kept rows.

    Each fold is predicted from the kept rows outside it.
    """

    def __init__(self, classifier: Any, rows: Rows, rng: Generator) -> None:
        classifier = for_class_numbers(classifier, rows.classes)
        self.classifier = seeded_clone(classifier, seeds_from(rng))
        self.rows = rows
        self.folds = cross_fitting_folds(rows, N_FOLDS, rng)

    def __call__(self, X: Matrix, y: Indices, kept: Indices) -> float:
        is_scored = self.folds != NO_FOLD  # A class that cannot be split has none.
        if not is_scored.any():
            return 0.0
        predicted = np.empty_like(y)
        for fold in np.unique(self.folds[is_scored]):
            train = kept[self.folds[kept] != fold]
            if len(np.unique(y[train])) < 2:  # No classifier can be fitted.
                return 0.0
            fitted = clone(self.classifier).fit(X[train], y[train])
            is_in_fold = self.folds == fold
            predicted[is_in_fold] = fitted.predict(X[is_in_fold])
        weights = self.rows.weights[is_scored]
        return g_mean(y[is_scored], predicted[is_scored], sample_weight=weights)
