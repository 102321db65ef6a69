"""The size policy: how the members, their subsets and their learners follow the data.

`counts` is the number of rows in each class, and a class's *target* is the number of
them that a member keeps. A member learns in two rounds: quick learners on a small
subset, and then trees on a larger one, which favours the rows that those got wrong.
The numbers trade accuracy against time, and were tuned on the benchmarks.
"""

from collections.abc import Callable
from functools import partial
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

LARGE_DATA_ROWS = 10_000  # A table of at least this many rows counts as large data.

# Averaging more members helps most on small data, where it also costs least.
MANY_MEMBERS = 6
FEW_MEMBERS = 4
MIN_FOLDS = 4  # With fewer, a member would lose too many rows to its fold.
MAX_FOLDS = 10

# Each search for rows runs this many generations. The committee averages away what
# further ones would gain, so their time goes to the search for columns.
ROW_GENERATIONS = 2

# A member's scout has a tree for this many columns: the more there are, the more trees
# it takes to tell which matter.
COLUMNS_PER_SCOUT_TREE = 6
SCOUT_TREES_RANGE = (6, 16)

# The target of a common class in the first round.
FIRST_ROWS_PER_RARE_ROW = 3
FIRST_MAX_ON_SMALL_DATA = 450  # A fit there should take only a moment.
FIRST_MIN_AMONG_SEVERAL_CLASSES = 100
FIRST_MAX_IN_ALL_CLASSES = 6000

# The same in the second round.
SECOND_ROWS_PER_RARE_ROW = 5
SECOND_MIN_ON_SMALL_DATA = 600
SECOND_MAX_ON_SMALL_DATA = 2000
SECOND_MIN_ON_LARGE_DATA = SECOND_MAX_ON_SMALL_DATA  # Large data goes on from there.
SECOND_MAX_IN_ALL_CLASSES = 40_000

# However many classes share a round's maximum, each may keep this many rows.
MIN_ALLOWANCE_PER_CLASS = 30

# The first round picks from a random pool of each class, so as not to score every row.
POOL_ROWS_PER_KEPT_ROW = 10
MIN_POOL_ROWS = 4000

# Boosting grows a tree for each class, and a forest's leaves hold a value for each.
MAX_BOOSTED_CLASSES = 20
MAX_FOREST_CLASSES = 60
MAX_FOREST_SUBSET_ROWS = 2000  # On a larger subset, boosting alone does as well.
# A smaller model would spend most of its scoring time on neighbours, for little gain.
MIN_NEIGHBOUR_SUBSET_ROWS = 3000

# On a subset of fewer cells, threads lose more to the GIL than they gain.
MIN_THREADED_CELLS = 8000

FIRST_ROUND = 0
SECOND_ROUND = 1


def _is_large(counts: Indices) -> bool:
    return bool(counts.sum() >= LARGE_DATA_ROWS)


def _rare_class_size(counts: Indices) -> float:
    """Return the mean size of all the classes but the largest."""
    return float(np.sort(counts)[:-1].mean())


def _capped(counts: Indices, target: float, max_in_all: int) -> Indices:
    """Give each class the target, but no more than it has or its share of a maximum."""
    allowance = max(max_in_all / len(counts), MIN_ALLOWANCE_PER_CLASS)
    return np.minimum(counts, int(min(np.ceil(target), allowance)))


def class_targets(counts: Indices) -> Indices:
    """Return how many rows of each class a member keeps in its first round."""
    n_rare = _rare_class_size(counts)
    target = FIRST_ROWS_PER_RARE_ROW * n_rare
    if not _is_large(counts):
        # The cap never leaves a common class smaller than a rare one.
        target = min(target, max(FIRST_MAX_ON_SMALL_DATA, n_rare))
    if len(counts) > 2:
        target = max(target, FIRST_MIN_AMONG_SEVERAL_CLASSES)
    return _capped(counts, target, FIRST_MAX_IN_ALL_CLASSES)


def second_targets(counts: Indices) -> Indices:
    """Return how many rows of each class a member keeps in its second round."""
    target = SECOND_ROWS_PER_RARE_ROW * _rare_class_size(counts)
    if _is_large(counts):
        target = max(target, SECOND_MIN_ON_LARGE_DATA)
    else:
        target = np.clip(target, SECOND_MIN_ON_SMALL_DATA, SECOND_MAX_ON_SMALL_DATA)
    return _capped(counts, target, SECOND_MAX_IN_ALL_CLASSES)


def pool_sizes(targets: Indices) -> Indices:
    """Return how many rows of each class the first round may pick from."""
    return np.maximum(POOL_ROWS_PER_KEPT_ROW * targets, MIN_POOL_ROWS)


def n_scout_trees(n_columns: int) -> int:
    """Return the size of a member's scout."""
    return int(np.clip(n_columns // COLUMNS_PER_SCOUT_TREE, *SCOUT_TREES_RANGE))


def n_members(counts: Indices) -> int:
    """Return the size of the committee: smaller where each member is slow to fit."""
    is_slow = _is_large(counts) or len(counts) > MAX_BOOSTED_CLASSES
    return FEW_MEMBERS if is_slow else MANY_MEMBERS


def n_folds(n_members: int) -> int:
    """Return the number of folds that the members leave out in turn."""
    return int(np.clip(n_members, MIN_FOLDS, MAX_FOLDS))


def _wants_boosting(counts: Indices) -> bool:
    return len(counts) <= MAX_BOOSTED_CLASSES


def _wants_landmarks(counts: Indices) -> bool:
    """On large data they are worth their time only where there is no boosting."""
    return not _is_large(counts) or not _wants_boosting(counts)


def _wants_forest(counts: Indices) -> bool:
    """A forest joins boosting on a small subset, and replaces it among many classes."""
    if _wants_boosting(counts):
        return bool(second_targets(counts).sum() < MAX_FOREST_SUBSET_ROWS)
    return len(counts) <= MAX_FOREST_CLASSES


def _wants_neighbours(counts: Indices) -> bool:
    """They join boosting on large data, and wherever the rare rows are many."""
    is_large_subset = second_targets(counts).sum() >= MIN_NEIGHBOUR_SUBSET_ROWS
    return _wants_boosting(counts) and bool(_is_large(counts) or is_large_subset)


# Every learner that a model file may hold, and the round in which it is fitted, if any.
LEARNERS: dict[Any, Callable[[Indices], int | None]] = {
    Linear: lambda counts: FIRST_ROUND,
    Discriminant: lambda counts: FIRST_ROUND,
    KernelLearner: lambda counts: FIRST_ROUND if _wants_landmarks(counts) else None,
    Boosting: lambda counts: SECOND_ROUND if _wants_boosting(counts) else None,
    Forest: lambda counts: SECOND_ROUND if _wants_forest(counts) else None,
    Neighbours: lambda counts: SECOND_ROUND if _wants_neighbours(counts) else None,
}


def learners(counts: Indices, is_monotone: bool = False) -> list[list[LearnerFitter]]:
    """Return what fits the learners of a member's first round, and of its second."""
    rounds: list[list[LearnerFitter]] = [[], []]
    for learner, round_for in LEARNERS.items():
        number = round_for(counts)
        if number is not None and (learner.keeps_directions or not is_monotone):
            rounds[number].append(learner.fit)
    # On small data, stumps stand in for the smooth learners that constraints rule out.
    if is_monotone and not _is_large(counts):
        rounds[SECOND_ROUND].append(partial(Boosting.fit, stumps=True))
    return rounds
