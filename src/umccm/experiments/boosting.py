"""Boosting on balanced samples: random (RUSBoost), evolved (EUSBoost) or by SMOTE."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices, Matrix
from umccm.core.checks import checked_count
from umccm.core.rows import Rows
from umccm.evolution.progress import History
from umccm.evolution.subsets.neighbours import NeighbourObjective
from umccm.evolution.subsets.scout import scout
from umccm.experiments.baselines.adaboost import boost
from umccm.experiments.baselines.chc_breeding import EUSBreeding
from umccm.experiments.baselines.chc_search import chc
from umccm.experiments.baselines.diversity import favour_new
from umccm.experiments.baselines.ensembles import SubsetEnsemble
from umccm.experiments.baselines.spaces import in_unit_ranges
from umccm.experiments.baselines.synthetic import smote_rows
from umccm.experiments.baselines.whole_subsets import run_search


class RUSBoostClassifier(SubsetEnsemble):
    """AdaBoost.M2, with each learner fitted on a random balanced subset.

    Parameters
    ----------
    estimator : classifier, optional
        It must take `sample_weight`. By default a decision tree with C4.5's entropy and
        at least two rows per leaf.
    n_estimators : int, default=10
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from umccm import datasets
    >>> X, y = datasets.load_vehicle()
    >>> RUSBoostClassifier(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def _pick(self, X: Matrix, rows: Rows, rng: Generator) -> Indices:
        """Draw the next learner's rows: as many of each class as the rarest has."""
        return rows.draw(int(rows.counts.min()), rng)

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        def add_learner(row_weights: Floats) -> Floats:
            kept = self._pick(X, rows, rng)
            weights = row_weights[kept] / row_weights[kept].mean()
            return self._add(X, rows, kept, rng, sample_weight=weights)

        return boost(rows, self.n_estimators, add_learner)


class SMOTEBoostClassifier(RUSBoostClassifier):
    """SMOTEBoost (Chawla et al., 2003). It takes `RUSBoostClassifier`'s parameters.

    Each learner gets all the rows, and new ones that bring every class up to the size
    of the largest. A new row has the mean weight.

    Examples
    --------
    >>> from umccm import datasets
    >>> X, y = datasets.load_vehicle()
    >>> SMOTEBoostClassifier(n_estimators=3, random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        n_missing = rows.counts.max() - rows.counts

        def add_learner(row_weights: Floats) -> Floats:
            synthetic = smote_rows(X, rows, n_missing, rng)
            weights = np.concatenate([row_weights, np.ones(n_missing.sum())])
            all_rows = np.arange(len(rows))
            return self._add(X, rows, all_rows, rng, synthetic, sample_weight=weights)

        return boost(rows, self.n_estimators, add_learner)


class EUSBoostClassifier(RUSBoostClassifier):
    """EUSBoost (Galar et al., 2013): RUSBoost on subsets that `EUSSampler` evolves.

    From the second round on, a subset is penalised for resembling an earlier one.

    Parameters
    ----------
    estimator, n_estimators, random_state
        As for `RUSBoostClassifier`.
    population_size : int, default=50
    max_evaluations : int, default=10000
        For each round's search.

    Attributes
    ----------
    history_ : list
        The history of each round's search.
    n_evaluations_ : int
        The total number of subsets evaluated.

    Examples
    --------
    >>> from umccm import datasets
    >>> model = EUSBoostClassifier(max_evaluations=100, random_state=0)
    >>> model.fit(*datasets.load_vehicle()).n_evaluations_
    1000
    """

    fitness_name = "Euclidean 1-NN G-means, on unit ranges"  # Later rounds add a term.

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        population_size: int = 50,
        max_evaluations: int = 10_000,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            estimator, n_estimators=n_estimators, random_state=random_state
        )
        self.population_size = population_size
        self.max_evaluations = max_evaluations

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        self.history_: list[History] = []
        weights = super()._grow(X, rows, rng)
        self.n_evaluations_ = sum(
            search[-1]["n_evaluations"] for search in self.history_ if search
        )
        return weights

    def _pick(self, X: Matrix, rows: Rows, rng: Generator) -> Indices:
        """Evolve the next learner's rows, unlike those of the earlier ones."""
        targets = np.full(rows.n_classes, rows.counts.min())
        # A tree ignores the columns' scales, so its subset must not depend on them.
        pool = in_unit_ranges(scout(X, np.arange(len(rows)), rows, targets, rng))
        ones = np.ones(len(rows))
        earlier = self.estimators_samples_
        adjust = partial(
            favour_new, earlier=earlier, n_rounds=self.n_estimators, rows=rows
        )
        kept, history = run_search(
            partial(chc, EUSBreeding()),
            NeighbourObjective(pool, ones, probe_weight=ones, regularized=False),
            size=checked_count("population_size", self.population_size, 2),
            budget=checked_count("max_evaluations", self.max_evaluations, 1),
            rng=rng,
            adjust=adjust if earlier else None,
        )
        self.history_.append(history)
        return kept
