"""The self-paced ensemble of Liu et al. (2020)."""

from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.tree import DecisionTreeClassifier

from umccm.core.arrays import Floats, Matrix
from umccm.core.checks import checked_count
from umccm.core.rows import Rows
from umccm.experiments.baselines.ensembles import SubsetEnsemble
from umccm.experiments.baselines.hardness import draw_by_hardness


class SelfPacedClassifier(SubsetEnsemble):
    """Each learner gets a balanced subset, drawn by how hard the others found the rows.

    Parameters
    ----------
    estimator : classifier, optional
        By default a full decision tree.
    n_estimators : int, default=50
    n_bins : int, default=5
        The number of bins into which the rows are sorted by hardness.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from umccm import datasets
    >>> X, y = datasets.load_vehicle()
    >>> SelfPacedClassifier(n_estimators=5, random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        n_bins: int = 5,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            estimator, n_estimators=n_estimators, random_state=random_state
        )
        self.n_bins = n_bins

    def _default_estimator(self) -> Any:
        return DecisionTreeClassifier()

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        """Begin with a random subset; then draw more and more of the hard rows."""
        n_bins = checked_count("n_bins", self.n_bins, 1)
        size = int(rows.counts.min())
        summed_probabilities = self._add(X, rows, rows.draw(size, rng), rng)
        for n_done in range(1, self.n_estimators):
            true_class_sums = summed_probabilities[np.arange(len(rows)), rows.labels]
            hardness = 1 - true_class_sums / n_done
            # The paper's self-paced factor, which grows from near 0 without bound.
            pace = np.tan(np.pi / 2 * n_done / (self.n_estimators - 1))
            kept = [
                members[draw_by_hardness(hardness[members], size, n_bins, pace, rng)]
                for members in rows.by_class
            ]
            summed_probabilities += self._add(X, rows, np.concatenate(kept), rng)
        return np.ones(self.n_estimators)
