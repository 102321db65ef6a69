"""Out-of-fold coordinates of the training rows, free of target leakage.

A ranked category's coordinate is a target encoding. Among many categories, a row's own
label moves it towards the prototypes of that class, as no new row's label does.
"""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats
from umccm.core.rows import Rows
from umccm.core.sampling import cross_fitting_folds
from umccm.nearest.candidates import category_coordinates
from umccm.nearest.scales import MISSING, Scale
from umccm.parsing.values import Values

N_FOLDS = 10  # With fewer, each fold's scale would be much worse than the model's.


def out_of_fold_coordinates(
    scales: list[Scale], values: Values, coordinates: Floats, rows: Rows, rng: Generator
) -> Floats:
    """Return the `coordinates` (scales, rows), each learnt without the row's label."""
    leaking = [i for i, scale in enumerate(scales) if scale.learns_labels]
    if not leaking:
        return coordinates
    folds = cross_fitting_folds(rows, N_FOLDS, rng)
    held_out = coordinates.copy()
    for fold in range(N_FOLDS):
        is_held = folds == fold
        training_rows = rows[~is_held]
        for i in leaking:
            codes = values[scales[i].column]
            marks = category_coordinates(
                codes[~is_held], len(scales[i].marks), training_rows
            )
            # The unknown code is −1.
            fold_coordinates = np.append(marks, MISSING)[codes[is_held]]
            held_out[i, is_held] = _rank_matched(
                fold_coordinates, coordinates[i, is_held]
            )
    return held_out


def _rank_matched(fold_coordinates: Floats, model_coordinates: Floats) -> Floats:
    """Replace a fold's coordinates by the model's values of the same rank.

    Each scale runs from its own lowest category to its highest, so the two sets of
    coordinates are not comparable as they are.
    """
    listed = np.flatnonzero(fold_coordinates != MISSING)
    matched = fold_coordinates.copy()
    matched[listed[fold_coordinates[listed].argsort(kind="stable")]] = np.sort(
        model_coordinates[listed]
    )
    return matched
