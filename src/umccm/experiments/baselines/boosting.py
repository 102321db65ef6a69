"""Boosting on balanced subsets: random ones (RUSBoost) or evolved ones (EUSBoost)."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.tree import DecisionTreeClassifier

from umccm.core.arrays import Bits, Floats, Indices, Matrix
from umccm.core.rows import Rows
from umccm.evolution.progress import History
from umccm.evolution.subsets.scout import scout
from umccm.experiments.baselines.chc import EUSSampler, evolve
from umccm.experiments.baselines.ensembles import SubsetEnsemble

LEAST_LOSS = 1e-10  # keeps a faultless learner's weight finite
NEUTRAL_RATIO = 10  # the imbalance ratio at which EUSBoost leaves fitness unscaled


class RUSBoostClassifier(SubsetEnsemble):
    """AdaBoost.M2, with each learner fitted on a random balanced subset.

    Parameters
    ----------
    estimator : classifier, optional
        It must take `sample_weight`. By default a decision tree with C4.5's entropy and
        two rows a leaf.
    n_estimators : int, default=10
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from umccm import datasets
    >>> X, y = datasets.load_vehicle()
    >>> RUSBoostClassifier(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(
        self, estimator: Any = None, *, n_estimators: int = 10, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.random_state = random_state

    def _default_estimator(self) -> Any:
        return DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2)

    def _pick(self, X: Matrix, rows: Rows, rng: Generator) -> Indices:
        return rows.draw(int(rows.counts.min()), rng)

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        is_own = rows.labels[:, None] == np.arange(rows.n_classes)
        mistakes = 1.0 - is_own  # The weight of each row with each wrong class.
        weights = np.zeros(self.n_estimators)
        for number in range(self.n_estimators):
            mistakes /= mistakes.sum()
            kept = self._pick(X, rows, rng)
            shares = mistakes[kept].sum(axis=1)
            votes = self._add(X, rows, kept, rng, sample_weight=shares / shares.mean())
            losses = (1 - votes[is_own][:, None] + votes) / 2
            # A learner no better than chance gets no vote, and changes no weight.
            loss = np.clip((mistakes * losses).sum(), LEAST_LOSS, 0.5)
            weights[number] = np.log((1 - loss) / loss)
            mistakes *= np.exp(-weights[number] * (1 - losses))
        return weights if weights.any() else weights + 1


class EUSBoostClassifier(RUSBoostClassifier):
    """EUSBoost (Galar et al., 2013): RUSBoost on subsets that `EUSSampler` evolves.

    From the second round on, a subset loses fitness for being like an earlier one.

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
        Subsets judged in all.

    Examples
    --------
    >>> from umccm import datasets
    >>> model = EUSBoostClassifier(max_evaluations=100, random_state=0)
    >>> model.fit(*datasets.load_vehicle()).n_evaluations_
    1000
    """

    fitness_name = EUSSampler.fitness_name  # Only the first round's history is saved.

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
        self.n_evaluations_ = sum(h[-1]["n_evaluations"] for h in self.history_ if h)
        return weights

    def _pick(self, X: Matrix, rows: Rows, rng: Generator) -> Indices:
        targets = np.full(rows.n_classes, rows.counts.min())
        pool = scout(X, np.arange(len(rows)), rows, targets, rng)
        adjust = partial(self._favour_new, rows) if self.estimators_ else None
        limits = self.population_size, self.max_evaluations
        kept, history = evolve(pool, EUSSampler.breeding, *limits, rng, adjust)
        self.history_.append(history)
        return kept

    def _favour_new(
        self, rows: Rows, fitness: Floats, subsets: Bits, candidates: Indices
    ) -> Floats:
        """The fitness with the Q-statistic; diversity counts less each round."""
        earlier = np.zeros((len(self.estimators_samples_), len(rows)), bool)
        for marks, kept in zip(earlier, self.estimators_samples_, strict=True):
            marks[kept] = True
        beta = 1 - len(earlier) / self.n_estimators
        ratio = rows.counts.max() / rows.counts.min()
        likeness = q_statistic(subsets, earlier[:, candidates]).max(axis=1)
        return np.asarray(fitness / beta * NEUTRAL_RATIO / ratio - likeness * beta)


def q_statistic(first: Bits, second: Bits) -> Floats:
    """Yule's Q for each row of `first` with each of `second`; 0 where undefined."""
    both = first.astype(np.float64) @ second.T
    only_first, only_second = (
        first.sum(axis=1)[:, None] - both,
        second.sum(axis=1) - both,
    )
    agree = both * (first.shape[1] - both - only_first - only_second)
    differ = only_first * only_second
    return np.asarray((agree - differ) / np.maximum(agree + differ, 1))
