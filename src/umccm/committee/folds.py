"""Deal the rows that each member leaves out."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from umccm.committee import defaults
from umccm.core.arrays import Indices
from umccm.core.sampling import NO_FOLD, cross_fitting_folds
from umccm.roles.holding_out import TRAINED
from umccm.roles.validation import Validation

# For each scenario after the first, a member also leaves out a slice of its rows. All
# the slices should have so many rare rows, for an estimate within about 0.015.
SLICED_RARE_ROWS = 600
# But each is at most a twelfth of the rows, which the member then cannot learn from.
LEAST_SLICES = 12
MOST_SLICES = 100


def deal(validation: Validation, n_members: int, rng: Generator) -> list[Indices]:
    """Return, for each member, the scenario for which it leaves out each row.

    For the first scenario that is a fold. Members take the folds in turn.
    """
    rows, splits = validation.rows, validation.splits
    by_key = replace(rows, groups=splits.keys)
    folds = cross_fitting_folds(by_key, defaults.n_folds(n_members), rng)
    # If no class can be split, every member leaves out the empty fold 0.
    filled = np.flatnonzero(np.bincount(folds[folds != NO_FOLD])).tolist() or [0]
    dealt = [
        np.where(folds == filled[member % len(filled)], 0, TRAINED)
        for member in range(n_members)
    ]

    n_rare = len(rows) - rows.counts.max()
    n_slices = np.clip(
        n_rare * n_members // SLICED_RARE_ROWS, LEAST_SLICES, MOST_SLICES
    )
    for number, scenario in enumerate(validation.scenarios[1:], 1):
        keys = splits.groups if scenario.is_new else splits.copies
        slices = cross_fitting_folds(replace(rows, groups=keys), n_slices, rng)
        for member, own in enumerate(dealt):
            is_sliced = (slices == member % n_slices) & (own == TRAINED)
            left = rows.labels[~is_sliced & (own == TRAINED)]
            if np.bincount(left, minlength=rows.n_classes).all():  # No class is lost.
                own[is_sliced] = number
    return dealt
