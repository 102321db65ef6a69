"""The sampler that CHC and the controls share: any fitness, with any search."""

from collections.abc import Iterator
from typing import Any

from numpy.random import Generator

from umccm.core.arrays import Indices
from umccm.core.checks import checked_count
from umccm.evolution.subsets.fitness import checked_fitness, sampler_objective
from umccm.evolution.subsets.scout import CandidatePool
from umccm.evolution.subsets.user_fitness import UserData
from umccm.experiments.baselines.whole_subsets import Judge, Population, run_search
from umccm.sampler import RowSampler


class SearchSampler(RowSampler):
    """Under-sampling by a search over whole subsets, which a subclass supplies."""

    def __init__(
        self,
        sampling_strategy: Any = "auto",
        *,
        fitness: Any = "paper",
        population_size: int = 50,
        max_evaluations: int = 10_000,
        random_state: Any = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.fitness = fitness
        self.population_size = population_size
        self.max_evaluations = max_evaluations
        self.random_state = random_state

    def _search(self, judge: Judge, size: int, rng: Generator) -> Iterator[Population]:
        """Yield each generation, with the best subset so far in it."""
        raise NotImplementedError

    def _choose(self, pool: CandidatePool, rng: Generator, given: UserData) -> Indices:
        objective = sampler_objective(checked_fitness(self.fitness), pool, given)
        kept, self.history_ = run_search(
            self._search,
            objective,
            size=checked_count("population_size", self.population_size, 2),
            budget=checked_count("max_evaluations", self.max_evaluations, 1),
            rng=rng,
        )
        self.n_evaluations_ = objective.n_evaluations
        return kept
