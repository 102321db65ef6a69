"""Run the co-evolution on an objective's pool of rows."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Indices
from umccm.evolution.annealing import AnnealedPopulations
from umccm.evolution.populations import Populations, Scheme
from umccm.evolution.progress import History, Progress
from umccm.evolution.search import coevolve
from umccm.evolution.subsets.adapter import BatchOperators, OperatorData
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.selectors import RowSelectors
from umccm.evolution.subsets.settings import Settings


@dataclass(frozen=True)
class SearchResult:
    """The best subset, and how the search went."""

    kept: Indices
    picked: list[Indices]  # what the subset takes from each stratum's `rows`
    history: History
    stop_reason: str

    @property
    def n_iter(self) -> int:
        """The number of generations after the first population."""
        return len(self.history[1:])


def search(
    objective: SubsetObjective,
    settings: Settings,
    rng: Generator,
    positions: Indices | None = None,
) -> SearchResult:
    """Return the fittest subset that the co-evolution finds.

    Operators that ask for rows get the pool's `positions` in the user's data, if given.
    """
    progress = Progress(settings.limits)
    space = objective.make_space(settings.n_subpopulations, settings.edit_minority, rng)
    if not space.strata:
        return SearchResult(
            kept=np.sort(space.fixed), picked=[], history=[], stop_reason="balanced"
        )
    data = OperatorData(objective, space, progress, positions)
    selectors, populations = first_populations(data, settings, rng)
    stop_reason = coevolve(populations, progress, settings.verbose)
    best = selectors.of(populations.components[populations.best])
    return SearchResult(
        kept=space.subset(best),
        picked=space.picked(best),
        history=progress.history,
        stop_reason=stop_reason,
    )


def first_populations(
    data: OperatorData, settings: Settings, rng: Generator
) -> tuple[RowSelectors, Populations]:
    """Start the objective, and draw and score generation 0."""
    objective, size = data.objective, settings.subpopulation_size
    operators = BatchOperators(settings.operators, data, subpopulation_size=size)
    objective.start(data.space, size, rng)
    selectors = RowSelectors(data.space, objective, operators, size=size, rng=rng)
    scheme = Scheme(
        population_size=settings.population_size,
        alpha=settings.alpha,
        selection=operators.selection(),
        component_crossover=operators.component_crossover(),
        component_mutation=operators.component_mutation(),
    )
    if settings.operators.anneal:
        return selectors, AnnealedPopulations(
            selectors, objective, scheme, progress=data.progress, rng=rng
        )
    budget = settings.limits.max_evaluations
    return selectors, Populations(selectors, objective, scheme, budget=budget, rng=rng)
