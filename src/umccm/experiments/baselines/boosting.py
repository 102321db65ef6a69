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
from umccm.experiments.baselines.chc import EUSSampler
from umccm.experiments.baselines.chc_search import evolve
from umccm.experiments.baselines.ensembles import SubsetEnsemble

LEAST_LOSS = 1e-10  # keeps a faultless learner's weight finite
CHANCE_LOSS = 0.5  # the pseudo-loss of a learner that knows nothing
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
        """Draw the next learner's rows: as many of each class as the rarest has."""
        return rows.draw(int(rows.counts.min()), rng)

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        """Boost by AdaBoost.M2, which weighs each pair of a row and a wrong class."""
        is_true_class = rows.labels[:, None] == np.arange(rows.n_classes)
        mistake_weights = 1.0 - is_true_class
        vote_weights = np.zeros(self.n_estimators)
        for number in range(self.n_estimators):
            mistake_weights /= mistake_weights.sum()
            kept = self._pick(X, rows, rng)
            row_weights = mistake_weights[kept].sum(axis=1)
            row_weights /= row_weights.mean()  # A learner may take them for counts.
            probabilities = self._add(X, rows, kept, rng, sample_weight=row_weights)

            # 0 if the learner is sure of the true class, and 1 if of this wrong one.
            of_true_class = probabilities[is_true_class][:, None]
            losses = (1 - of_true_class + probabilities) / 2
            # A learner no better than chance gets no vote, and changes no weight.
            loss = np.clip((mistake_weights * losses).sum(), LEAST_LOSS, CHANCE_LOSS)
            vote_weights[number] = np.log((1 - loss) / loss)
            # The mistakes that this learner avoids count less from now on.
            mistake_weights *= np.exp(-vote_weights[number] * (1 - losses))
        if not vote_weights.any():  # None beat chance, but there must be a vote.
            return np.ones(self.n_estimators)
        return vote_weights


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
        self.n_evaluations_ = sum(
            search[-1]["n_evaluations"] for search in self.history_ if search
        )
        return weights

    def _pick(self, X: Matrix, rows: Rows, rng: Generator) -> Indices:
        """Evolve the next learner's rows, unlike those of the earlier ones."""
        targets = np.full(rows.n_classes, rows.counts.min())
        pool = scout(X, np.arange(len(rows)), rows, targets, rng)
        adjust = partial(self._favour_new, rows) if self.estimators_ else None
        kept, history = evolve(
            pool,
            EUSSampler.breeding,
            self.population_size,
            self.max_evaluations,
            rng,
            adjust,
        )
        self.history_.append(history)
        return kept

    def _favour_new(
        self, rows: Rows, fitness: Floats, subsets: Bits, row_of_bit: Indices
    ) -> Floats:
        """Return Galar et al.'s fitness, which a subset like an earlier one loses."""
        n_earlier = len(self.estimators_samples_)
        earlier = np.zeros((n_earlier, len(rows)), bool)
        for number, kept in enumerate(self.estimators_samples_):
            earlier[number, kept] = True
        likeness = q_statistic(subsets, earlier[:, row_of_bit]).max(axis=1)
        beta = 1 - n_earlier / self.n_estimators  # Diversity counts less each round.
        imbalance_ratio = rows.counts.max() / rows.counts.min()
        scaled = fitness / beta * NEUTRAL_RATIO / imbalance_ratio
        return np.asarray(scaled - likeness * beta)


def q_statistic(first: Bits, second: Bits) -> Floats:
    """Yule's Q for each row of `first` with each of `second`; 0 where undefined.

    It is 1 for equal rows of bits, and −1 for two that share none.
    """
    both = first.astype(np.float64) @ second.T
    only_first = first.sum(axis=1)[:, None] - both
    only_second = second.sum(axis=1) - both
    neither = first.shape[1] - both - only_first - only_second
    agree, differ = both * neither, only_first * only_second
    return np.asarray((agree - differ) / np.maximum(agree + differ, 1))
