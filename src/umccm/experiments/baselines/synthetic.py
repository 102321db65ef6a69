"""SMOTE's new rows, for the ensembles that give them to each learner."""

from typing import NamedTuple

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from numpy.random import Generator

from umccm.core.arrays import Indices, Matrix
from umccm.core.estimators import draw_seed
from umccm.core.rows import Rows

N_NEIGHBOURS = 5  # as in the papers; fewer where a class has no more other rows


class Synthetic(NamedTuple):
    """Rows that were made up."""

    X: Matrix
    labels: Indices


def smote_rows(X: Matrix, rows: Rows, wanted: Indices, rng: Generator) -> Synthetic:
    """Return so many new rows of each class. A class of one row gets copies of it."""
    made_X, made_labels = X, rows.labels
    for label in np.flatnonzero(wanted).tolist():
        n_rows = int(rows.counts[label])
        sampler = RandomOverSampler() if n_rows == 1 else SMOTE()
        if n_rows > 1:
            sampler.set_params(k_neighbors=min(N_NEIGHBOURS, n_rows - 1))
        sampler.set_params(
            sampling_strategy={label: n_rows + int(wanted[label])},
            random_state=draw_seed(rng),
        )
        made_X, made_labels = sampler.fit_resample(made_X, made_labels)
    # The samplers put their new rows after those that they were given.
    return Synthetic(made_X[len(rows) :], made_labels[len(rows) :])
