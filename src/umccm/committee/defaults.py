"""The size policy: how the members, their subsets and their learners follow the data.

Each rule takes the number of rows in each class.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from umccm.committee.learners.boosting import Boosting
from umccm.committee.learners.discriminant import Discriminant
from umccm.committee.learners.forest import Forest
from umccm.committee.learners.interface import LearnerFitter
from umccm.committee.learners.landmarks import KernelLearner
from umccm.committee.learners.linear import Linear
from umccm.committee.learners.neighbours import Neighbours
from umccm.core.arrays import Indices

LARGE_DATA = 10_000  # rows
MANY_MEMBERS, FEW_MEMBERS, MOST_FOLDS = 6, 4, 10

# Rows kept of a common class in the first round, and in the second.
KEPT_PER_RARE_ROW, HARD_PER_RARE_ROW = 3, 5
MOST_KEPT_ON_SMALL_DATA = 450  # A fit there should take only a moment.
LEAST_KEPT_OF_SEVERAL = 100  # with more than two classes
LEAST_HARD, HARD_ROWS = 600, 2000  # the range on small data; large data starts above
MOST_KEPT, MOST_HARD = 6000, 40_000  # in all classes together
LEAST_OF_A_CLASS = 30  # that those two limits leave
POOL_PER_KEPT_ROW, LEAST_POOL = 10, 4000  # rows of a class that the first round sees

MOST_BOOSTED_CLASSES, MOST_FOREST_CLASSES = 20, 60  # Trees hold a value for each class.
FEW_CELLS = 8000  # On smaller subsets, threads lose more to the GIL than they gain.

FIRST, SECOND = 0, 1  # rounds


def _is_large(counts: Indices) -> bool:
    return bool(counts.sum() >= LARGE_DATA)


def _rare(counts: Indices) -> float:
    return float(np.sort(counts)[:-1].mean())


def _bounded(counts: Indices, target: float, most: int) -> Indices:
    share = max(most / len(counts), LEAST_OF_A_CLASS)
    return np.minimum(counts, int(min(np.ceil(target), share)))


def class_targets(counts: Indices) -> Indices:
    """Return how many rows of each class a member keeps in its first round."""
    target = KEPT_PER_RARE_ROW * _rare(counts)
    if not _is_large(counts):
        target = min(target, max(MOST_KEPT_ON_SMALL_DATA, _rare(counts)))
    if len(counts) > 2:
        target = max(target, LEAST_KEPT_OF_SEVERAL)
    return _bounded(counts, target, MOST_KEPT)


def second_targets(counts: Indices) -> Indices:
    """Return how many rows of each class a member keeps in its second round."""
    target = HARD_PER_RARE_ROW * _rare(counts)
    if _is_large(counts):
        target = max(target, HARD_ROWS)
    else:
        target = min(max(target, LEAST_HARD), HARD_ROWS)
    return _bounded(counts, target, MOST_HARD)


def pool_sizes(targets: Indices) -> Indices:
    """Return how many rows of each class the first round may pick from."""
    return np.maximum(POOL_PER_KEPT_ROW * targets, LEAST_POOL)


def n_members(counts: Indices) -> int:
    """Return the size of the committee."""
    return FEW_MEMBERS if _is_large(counts) or not _boosts(counts) else MANY_MEMBERS


def n_folds(n_members: int) -> int:
    """Return the number of folds that the members take in turn."""
    return int(np.clip(n_members, FEW_MEMBERS, MOST_FOLDS))


def _boosts(counts: Indices) -> bool:
    return len(counts) <= MOST_BOOSTED_CLASSES


def _wants_landmarks(counts: Indices) -> bool:
    return not _is_large(counts) or not _boosts(counts)


def _wants_forest(counts: Indices) -> bool:
    """On a large subset, boosting alone does as well."""
    if _boosts(counts):
        return bool(second_targets(counts).sum() < HARD_ROWS)
    return len(counts) <= MOST_FOREST_CLASSES


# Every learner that a model file may hold, and the round in which it earns its time.
LEARNERS: dict[Any, Callable[[Indices], int | None]] = {
    Linear: lambda counts: FIRST,
    Discriminant: lambda counts: FIRST,
    KernelLearner: lambda counts: FIRST if _wants_landmarks(counts) else None,
    Boosting: lambda counts: SECOND if _boosts(counts) else None,
    Forest: lambda counts: SECOND if _wants_forest(counts) else None,
    Neighbours: lambda counts: None,
}


def learners(counts: Indices) -> list[list[LearnerFitter]]:
    """Return what fits the learners of a member's first round, and of its second."""
    return [
        [learner.fit for learner, when in LEARNERS.items() if when(counts) == each]
        for each in (FIRST, SECOND)
    ]
