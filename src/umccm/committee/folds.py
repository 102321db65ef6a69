"""Assign the rows that each member holds out."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from umccm.committee import defaults
from umccm.core.arrays import Indices
from umccm.core.sampling import NO_FOLD, cross_fitting_folds
from umccm.roles.holding_out import TRAINED
from umccm.roles.validation import Validation

# For each scenario after the first, a member also leaves out a slice of its rows. All
# the slices should have this many rare rows, for an estimate within about 0.015.
SLICED_RARE_ROWS = 600
# The rows are split into this many slices, at the least and at the most. A member
# cannot learn from its slice, so that must stay small.
MIN_SLICES = 12
MAX_SLICES = 100


def deal(validation: Validation, n_members: int, rng: Generator) -> list[Indices]:
    """Return, for each member, the scenario for which it leaves out each row.

    A row that it trains on has `TRAINED`. For the first scenario a member leaves out a
    fold, and the members take the folds in turn.
    """
    rows, splits = validation.rows, validation.splits
    by_key = replace(rows, groups=splits.keys)
    folds = cross_fitting_folds(by_key, defaults.n_folds(n_members), rng)
    fold_sizes = np.bincount(folds[folds != NO_FOLD])
    # If no class can be split, every member leaves out the empty fold 0.
    nonempty_folds = np.flatnonzero(fold_sizes).tolist() or [0]
    assignments = [
        np.where(folds == nonempty_folds[member % len(nonempty_folds)], 0, TRAINED)
        for member in range(n_members)
    ]

    n_rare = rows.n_rare
    n_slices = np.clip(n_rare * n_members // SLICED_RARE_ROWS, MIN_SLICES, MAX_SLICES)
    for number, scenario in enumerate(validation.scenarios[1:], 1):
        keys = splits.groups if scenario.is_new else splits.copies
        slices = cross_fitting_folds(replace(rows, groups=keys), n_slices, rng)
        for member, assignment in enumerate(assignments):
            is_sliced = (slices == member % n_slices) & (assignment == TRAINED)
            remaining_labels = rows.labels[~is_sliced & (assignment == TRAINED)]
            counts = np.bincount(remaining_labels, minlength=rows.n_classes)
            if counts.all():  # No class is lost.
                assignment[is_sliced] = number
    return assignments
