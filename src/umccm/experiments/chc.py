"""Evolutionary under-sampling by CHC, the best-known rival of the co-evolution."""

from typing import Any, ClassVar

from numpy.random import Generator

from umccm.core.arrays import Indices
from umccm.evolution.subsets.scout import CandidatePool
from umccm.experiments.baselines.chc_breeding import Breeding, EUSBreeding
from umccm.experiments.baselines.chc_search import evolve
from umccm.sampler import RowSampler


class CHCSampler(RowSampler):
    """Under-sampling by CHC, on the co-evolution's plain fitness and in its space.

    One population of whole subsets breeds by HUX, between parents that differ enough.
    The best of parents and children survive, and a population that has converged
    restarts from its best. Fitness is G-means − 0.2·|1 − target ÷ kept|.

    Parameters
    ----------
    sampling_strategy : str, float or dict, default="auto"
        As for :class:`umccm.UMCCMSampler`; the size floats around the target.
    population_size : int, default=50
    max_evaluations : int, default=10000
        Exactly so many subsets are judged, the first population included.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from umccm import datasets
    >>> sampler = CHCSampler(max_evaluations=500, random_state=0)
    >>> 350 < len(sampler.fit_resample(*datasets.load_vehicle())[1]) < 450
    True
    """

    breeding: ClassVar[Breeding] = Breeding()
    fitness_name = "plain 1-NN G-means"

    def __init__(
        self,
        sampling_strategy: Any = "auto",
        *,
        population_size: int = 50,
        max_evaluations: int = 10_000,
        random_state: Any = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.population_size = population_size
        self.max_evaluations = max_evaluations
        self.random_state = random_state

    def _choose(self, pool: CandidatePool, rng: Generator, given: Any) -> Indices:
        kept, self.history_ = evolve(
            pool, self.breeding, self.population_size, self.max_evaluations, rng
        )
        # There is no history if no class had to be cut.
        self.n_evaluations_ = self.history_[-1]["n_evaluations"] if self.history_ else 0
        return kept


class EUSSampler(CHCSampler):
    """EBUS-MS-GM, of García and Herrera (2009). It takes `CHCSampler`'s parameters.

    Distances weigh all columns alike, the first subsets hold half of the common rows,
    and crossover and restarts let a row in with a chance of a quarter.

    Examples
    --------
    >>> from umccm import datasets
    >>> EUSSampler(max_evaluations=500).fit(*datasets.load_vehicle()).n_evaluations_
    500
    """

    breeding = EUSBreeding()
    fitness_name = "Euclidean 1-NN G-means"
