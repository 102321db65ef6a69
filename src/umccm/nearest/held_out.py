"""Where the training rows would lie on the scales, had those not learnt their labels.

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
        others = rows[~is_held]
        for i in leaking:
            codes = values[scales[i].column]
            marks = category_coordinates(codes[~is_held], len(scales[i].marks), others)
            own = np.append(marks, MISSING)[codes[is_held]]  # The unknown code is −1.
            held_out[i, is_held] = _spread_as(own, coordinates[i, is_held])
    return held_out


def _spread_as(own: Floats, of_model: Floats) -> Floats:
    """Give a fold's coordinates the model's values, in their own order.

    Each scale runs from its lowest category to its highest, so theirs differ in range.
    """
    listed = np.flatnonzero(own != MISSING)
    spread = own.copy()
    spread[listed[own[listed].argsort(kind="stable")]] = np.sort(of_model[listed])
    return spread
