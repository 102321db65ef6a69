"""Evolutionary under-sampling by CHC, the best-known rival of the co-evolution."""

from collections.abc import Iterator

from numpy.random import Generator

from umccm.core.arrays import Indices
from umccm.evolution.subsets.scout import CandidatePool
from umccm.evolution.subsets.user_fitness import UserData
from umccm.experiments.baselines import spaces
from umccm.experiments.baselines.chc_breeding import Breeding, EUSBreeding
from umccm.experiments.baselines.chc_search import chc
from umccm.experiments.baselines.search_sampler import SearchSampler
from umccm.experiments.baselines.whole_subsets import Judge, Population


class CHCSampler(SearchSampler):
    """Under-sampling by CHC, with the same fitness and distances as the co-evolution.

    One population of whole subsets breeds by HUX, between parents that differ enough.
    The best of parents and children survive, and a population that has converged
    restarts from its best. Fitness is G-means − 0.2·|1 − target ÷ kept|.

    Parameters
    ----------
    sampling_strategy : str, float or dict, default="auto"
        As for :class:`umccm.UMCCMSampler`; the size may differ from the target.
    fitness : "paper", None, classifier or callable, default="paper"
        As for :class:`umccm.UMCCMSampler`: None is the regularized G-means.
    population_size : int, default=50
    max_evaluations : int, default=10000
        This many distinct subsets are evaluated, the first population included.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from umccm import datasets
    >>> sampler = CHCSampler(max_evaluations=500, random_state=0)
    >>> 350 < len(sampler.fit_resample(*datasets.load_vehicle())[1]) < 450
    True
    """

    def _search(self, judge: Judge, size: int, rng: Generator) -> Iterator[Population]:
        return chc(Breeding(), judge, size, rng)


class EUSSampler(CHCSampler):
    """EBUS-MS-GM, of García and Herrera (2009). It takes `CHCSampler`'s parameters.

    Distances are Euclidean, on the columns as they are given: scale them first, as
    for the learner that follows. The first subsets hold half of the common rows, and
    crossover and restarts include a row with probability 0.25.

    Examples
    --------
    >>> from umccm import datasets
    >>> EUSSampler(max_evaluations=500).fit(*datasets.load_vehicle()).n_evaluations_
    500
    """

    def _search(self, judge: Judge, size: int, rng: Generator) -> Iterator[Population]:
        return chc(EUSBreeding(), judge, size, rng)

    def _choose(self, pool: CandidatePool, rng: Generator, given: UserData) -> Indices:
        return super()._choose(spaces.as_given(pool, given, rng), rng, given)
