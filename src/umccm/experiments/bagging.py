"""Bagging with SMOTE in each bag."""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Matrix
from umccm.core.rows import Rows
from umccm.experiments.baselines.ensembles import SubsetEnsemble
from umccm.experiments.baselines.synthetic import smote_rows


class SMOTEBaggingClassifier(SubsetEnsemble):
    """SMOTEBagging (Wang and Yao, 2009): each bag has as many rows of every class.

    The largest class is bootstrapped. Of each other class, a share that grows from bag
    to bag is drawn with replacement, and SMOTE generates the rest.

    Parameters
    ----------
    estimator : classifier, optional
        By default a decision tree with C4.5's entropy and at least two rows per leaf.
    n_estimators : int, default=10
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from umccm import datasets
    >>> X, y = datasets.load_vehicle()
    >>> SMOTEBaggingClassifier(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        class_size = rows.counts.max()
        for number in range(1, self.n_estimators + 1):
            n_real = max(1, class_size * number // self.n_estimators)
            n_drawn = np.where(rows.counts == class_size, class_size, n_real)
            drawn_rows = list(map(rng.choice, rows.by_class, n_drawn))
            synthetic = smote_rows(X, rows, class_size - n_drawn, rng)
            self._add(X, rows, np.concatenate(drawn_rows), rng, synthetic)
        return np.ones(self.n_estimators)
