"""Bagging with SMOTE in each bag."""

from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Matrix
from umccm.core.rows import Rows
from umccm.experiments.baselines.ensembles import SubsetEnsemble
from umccm.experiments.baselines.synthetic import smote_rows


class SMOTEBaggingClassifier(SubsetEnsemble):
    """SMOTEBagging (Wang and Yao, 2009): each bag has as many rows of every class.

    The largest class is drawn with replacement. So is a share of each other class,
    which grows from bag to bag, and SMOTE makes up the rest.

    Parameters
    ----------
    estimator : classifier, optional
        By default a decision tree with C4.5's entropy and two rows a leaf.
    n_estimators : int, default=10
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from umccm import datasets
    >>> X, y = datasets.load_vehicle()
    >>> SMOTEBaggingClassifier(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(
        self, estimator: Any = None, *, n_estimators: int = 10, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.random_state = random_state

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        size = rows.counts.max()
        for number in range(1, self.n_estimators + 1):
            n_real = max(1, size * number // self.n_estimators)
            n_drawn = np.where(rows.counts == size, size, n_real)
            drawn = list(map(rng.choice, rows.by_class, n_drawn))
            synthetic = smote_rows(X, rows, size - n_drawn, rng)
            self._add(X, rows, np.concatenate(drawn), rng, synthetic)
        return np.ones(self.n_estimators)
