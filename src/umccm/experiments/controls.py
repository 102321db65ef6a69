"""The controls of an evolutionary search: its fitness and budget, and no breeding."""

from collections.abc import Iterator

from numpy.random import Generator

from umccm.experiments.baselines.plain_searches import hill_climbing, random_search
from umccm.experiments.baselines.search_sampler import SearchSampler
from umccm.experiments.baselines.whole_subsets import Judge, Population


class RandomSearchSampler(SearchSampler):
    """The best of many random subsets. It takes `CHCSampler`'s parameters.

    A generation of its `history_` is `population_size` subsets.

    Examples
    --------
    >>> from umccm import datasets
    >>> sampler = RandomSearchSampler(max_evaluations=200, random_state=0)
    >>> len(sampler.fit_resample(*datasets.load_vehicle())[1]), sampler.n_evaluations_
    (398, 200)
    """

    def _search(self, judge: Judge, size: int, rng: Generator) -> Iterator[Population]:
        return random_search(judge, size, rng)


class HillClimbingSampler(SearchSampler):
    """Swap one row at a time, if that is no worse. It takes `CHCSampler`'s parameters.

    The climb starts from the best of `population_size` random subsets, and restarts
    once that many consecutive swaps have all been tried before.

    Examples
    --------
    >>> from umccm import datasets
    >>> sampler = HillClimbingSampler(max_evaluations=200, random_state=0)
    >>> first, *_, last = sampler.fit(*datasets.load_vehicle()).history_
    >>> last["best_fitness"] > first["best_fitness"]
    True
    """

    def _search(self, judge: Judge, size: int, rng: Generator) -> Iterator[Population]:
        return hill_climbing(judge, size, rng)
