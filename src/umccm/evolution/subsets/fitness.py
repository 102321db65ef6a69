"""What the parameter `fitness` stands for, in any search for rows."""

from typing import Any

import numpy as np

from umccm.core.checks import checked_choice
from umccm.core.estimators import is_learner
from umccm.evolution.subsets.neighbours import NeighbourObjective
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.scout import CandidatePool
from umccm.evolution.subsets.user_fitness import FunctionObjective, UserData

BUILT_IN = (None, "paper")  # the regularized 1-NN G-means, and the plain one


def checked_fitness(fitness: Any) -> Any:
    """Return `fitness`, or refuse it."""
    is_class = isinstance(fitness, type)  # callable too, but passed by mistake
    if not is_class and (callable(fitness) or is_learner(fitness)):
        return fitness
    name = "fitness, if not a classifier or a function (X, y, kept) -> score,"
    return checked_choice(name, fitness, BUILT_IN)


def sampler_objective(
    fitness: Any,
    pool: CandidatePool,
    given: UserData,
    *,
    draws_evenly: bool = False,
    n_jobs: int | None = None,
) -> SubsetObjective:
    """Return a sampler's objective. A fitness function sees the `given` data."""
    equal_weights = np.ones(len(pool.rows))
    if draws_evenly or fitness == "paper":
        draw_weight = equal_weights
    else:
        # Rows that the scout gets wrong would mislead a single learner.
        draw_weight = np.exp(-pool.error_rate(np.arange(len(pool.rows))))
    if fitness in BUILT_IN:
        return NeighbourObjective(
            pool,
            draw_weight,
            probe_weight=equal_weights,
            regularized=fitness is None,
            n_jobs=n_jobs,
        )
    # A classifier needs numbers, so it gets the encoded rows and not the user's table.
    return FunctionObjective(
        pool,
        draw_weight,
        function=fitness,
        given=None if is_learner(fitness) else given,
        n_jobs=n_jobs,
    )
