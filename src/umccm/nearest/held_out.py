"""Out-of-fold coordinates of the training rows, free of target leakage.

A ranked category's coordinate is a target encoding. Among many categories, a row's own
label moves it towards the prototypes of that class, as no new row's label does.
"""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.core.rows import Rows
from umccm.core.sampling import NO_FOLD, cross_fitting_folds
from umccm.nearest.candidates import category_coordinates
from umccm.nearest.scales import MISSING, Scale
from umccm.parsing.values import Values
from umccm.roles.splits import time_blocks

N_FOLDS = 10  # With fewer, each fold's scale would be much worse than the model's.
# A table with a time is split into this many periods instead. They are long because a
# category may be bad for only a while, and later rows will not know when that is.
N_PERIODS = 3


def deal(rows: Rows, time: Floats | None, rng: Generator) -> Indices:
    """Return each row's fold: its period of time, or else one that keeps its group."""
    if time is not None:
        periods = time_blocks(time, N_PERIODS)
        if all(np.ptp(periods[class_rows]) for class_rows in rows.by_class):
            return periods  # Every class is in two, and so can be learnt for each.
    return cross_fitting_folds(rows, N_FOLDS, rng)


def out_of_fold_coordinates(
    scales: list[Scale], values: Values, coordinates: Floats, rows: Rows, folds: Indices
) -> Floats:
    """Return the `coordinates` (scales, rows), each learnt without the row's fold."""
    leaking = [i for i, scale in enumerate(scales) if scale.learns_labels]
    if not leaking:
        return coordinates
    held_out = coordinates.copy()
    for fold in np.unique(folds[folds != NO_FOLD]):
        is_held = folds == fold
        training_rows = rows[~is_held]
        for i in leaking:
            codes = values[scales[i].column]
            marks = category_coordinates(
                codes[~is_held], len(scales[i].marks), training_rows
            )
            # The unknown code is −1, and so takes the last entry.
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
