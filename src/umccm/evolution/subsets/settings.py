"""The parameters of a search for rows, checked."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from umccm.core.arrays import Floats
from umccm.core.checks import (
    check_running,
    checked_choice,
    checked_count,
    checked_number,
)
from umccm.evolution.operators import PAPER, Operators
from umccm.evolution.progress import UNLIMITED, Limits
from umccm.evolution.subsets.fitness import BUILT_IN, checked_fitness
from umccm.evolution.subsets.neighbours import MemberObjective
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.scout import CandidatePool
from umccm.evolution.subsets.user_fitness import FunctionObjective

# What "auto" means, unless there is a budget. Longer searches raise the fitness, but
# not the scores on unseen rows.
AUTO_MAX_ITER = 20
AUTO_TOL = 1e-3


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`UMCCMSampler` describes each of these."""

    fitness: Any
    operators: Operators
    limits: Limits
    alpha: float
    edit_minority: bool
    n_subpopulations: int
    subpopulation_size: int
    population_size: int
    n_jobs: int | None
    verbose: int

    @classmethod
    def of(cls, sampler: Any) -> Self:
        """Check a sampler's parameters."""
        operators = _operators(sampler.operators)
        check_running(sampler.n_jobs, sampler.verbose)
        edits = checked_choice("edit_minority", sampler.edit_minority, (True, False))
        return cls(
            fitness=_fitness(sampler),
            operators=operators,
            limits=_limits(sampler),
            alpha=checked_number("alpha", sampler.alpha, low=0, high=1),
            edit_minority=bool(edits),
            n_subpopulations=_count(sampler, "n_subpopulations", least=1),
            # A population needs its elite, and another individual to replace.
            subpopulation_size=_count(sampler, "subpopulation_size", least=2),
            population_size=_count(sampler, "population_size", least=2),
            n_jobs=sampler.n_jobs,
            verbose=sampler.verbose,
        )

    @property
    def is_built_in(self) -> bool:
        """Whether the fitness is a built-in one, and so takes microseconds."""
        return self.fitness in BUILT_IN

    def member_objective(
        self, pool: CandidatePool, draw_weight: Floats
    ) -> SubsetObjective:
        """Return what `fitness` stands for in one member of a committee."""
        if self.is_built_in:
            return MemberObjective(
                pool,
                draw_weight,
                probe_weight=draw_weight,  # Favoured rows count more as probes too.
                regularized=self.fitness is None,
                n_jobs=self.n_jobs,
            )
        return FunctionObjective(
            pool, draw_weight, function=self.fitness, given=None, n_jobs=self.n_jobs
        )


def _count(sampler: Any, name: str, least: int) -> int:
    """Return a parameter of the sampler that must be a whole number."""
    return checked_count(name, getattr(sampler, name), least)


def _operators(operators: Any) -> Operators:
    """Return what the `operators` parameter stands for."""
    if isinstance(operators, Operators):
        return operators
    checked_choice("operators, if not umccm.Operators(),", operators, (None, "paper"))
    return PAPER if operators == "paper" else Operators()


def _fitness(sampler: Any) -> Any:
    """Check `fitness`. With `operators="paper"`, its default is the paper's too."""
    if sampler.fitness is None and sampler.operators == "paper":
        return "paper"
    return checked_fitness(sampler.fitness)


def _limits(sampler: Any) -> Limits:
    """Check when the search is to end. A budget lifts the limits left at "auto"."""
    if sampler.max_evaluations is None:
        budget, max_iter, tol = UNLIMITED, AUTO_MAX_ITER, AUTO_TOL
    else:
        budget = _count(sampler, "max_evaluations", least=1)
        max_iter, tol = UNLIMITED, -np.inf
    if sampler.max_iter != "auto":
        max_iter = _count(sampler, "max_iter", least=0)
    if sampler.tol != "auto":
        tol = checked_number("tol", sampler.tol, low=0)
    max_time = np.inf if sampler.max_time is None else sampler.max_time
    return Limits(
        tol=tol,
        n_iter_no_change=_count(sampler, "n_iter_no_change", least=1),
        max_iter=max_iter,
        max_evaluations=budget,
        max_time=checked_number("max_time", max_time, low=0),
    )
