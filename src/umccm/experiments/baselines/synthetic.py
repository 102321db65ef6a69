"""SMOTE's new rows, for the ensembles that give them to each learner."""

from typing import NamedTuple

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from numpy.random import Generator

from umccm.core.arrays import Indices, Matrix
from umccm.core.estimators import draw_seed
from umccm.core.rows import Rows

# SMOTE uses this many neighbours, as in the papers, or fewer if a class is too small.
N_NEIGHBOURS = 5


class Synthetic(NamedTuple):
    """The rows that SMOTE generated."""

    X: Matrix
    labels: Indices


def smote_rows(X: Matrix, rows: Rows, n_new: Indices, rng: Generator) -> Synthetic:
    """Return `n_new[k]` new rows of each class k. A class of one row is duplicated."""
    all_X, all_labels = X, rows.labels
    for label in np.flatnonzero(n_new).tolist():
        n_rows = int(rows.counts[label])
        sampler = RandomOverSampler() if n_rows == 1 else SMOTE()
        if n_rows > 1:
            sampler.set_params(k_neighbors=min(N_NEIGHBOURS, n_rows - 1))
        sampler.set_params(
            sampling_strategy={label: n_rows + int(n_new[label])},
            random_state=draw_seed(rng),
        )
        all_X, all_labels = sampler.fit_resample(all_X, all_labels)
    # The samplers put their new rows after those that they were given.
    return Synthetic(all_X[len(rows) :], all_labels[len(rows) :])
