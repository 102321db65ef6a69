"""The parameters of a search, checked."""

import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.checks import (
    check_running,
    checked_choice,
    checked_count,
    checked_number,
)
from umccm.core.estimators import is_learner
from umccm.evolution.neighbours import MemberObjective, NeighbourObjective
from umccm.evolution.objective import Objective
from umccm.evolution.operators import PAPER, Operators
from umccm.evolution.scout import CandidatePool
from umccm.evolution.user_fitness import FunctionObjective

UNLIMITED = sys.maxsize
MAX_ITER, TOL = 20, 1e-3  # what "auto" means, unless there is a budget
_LEAST = {
    "n_subpopulations": 1,
    "subpopulation_size": 2,
    "population_size": 2,
    "n_iter_no_change": 1,
}


@dataclass(frozen=True)
class Settings:
    """`UMCCMSampler` describes each of these."""

    fitness: Any
    operators: Operators
    alpha: float
    tol: float
    max_time: float
    edit_minority: bool
    n_jobs: int | None
    verbose: int
    n_subpopulations: int
    subpopulation_size: int
    population_size: int
    n_iter_no_change: int
    max_iter: int
    max_evaluations: int

    @classmethod
    def of(cls, sampler: Any) -> Self:
        """Check a sampler's parameters."""
        fitness, operators = sampler.fitness, sampler.operators
        if not isinstance(operators, Operators):
            name = "operators, if not umccm.Operators(),"
            is_paper = checked_choice(name, operators, (None, "paper"))
            operators = PAPER if is_paper else Operators()
            fitness = is_paper if fitness is None else fitness
        if isinstance(fitness, type) or not (callable(fitness) or is_learner(fitness)):
            name = "fitness, if not a classifier or a function (X, y, kept) -> score,"
            checked_choice(name, fitness, (None, "paper"))
        check_running(sampler.n_jobs, sampler.verbose)
        max_time = np.inf if sampler.max_time is None else sampler.max_time
        budget, max_iter, tol = _limits(sampler)
        return cls(
            fitness,
            operators,
            checked_number("alpha", sampler.alpha, 0, 1),
            tol,
            checked_number("max_time", max_time, 0),
            bool(checked_choice("edit_minority", sampler.edit_minority, (True, False))),
            sampler.n_jobs,
            sampler.verbose,
            **{k: checked_count(k, getattr(sampler, k), n) for k, n in _LEAST.items()},
            max_iter=max_iter,
            max_evaluations=budget,
        )

    @property
    def is_built_in(self) -> bool:
        """Whether the fitness is ours, and so takes microseconds."""
        return self.fitness in (None, "paper")

    def objective(
        self,
        pool: CandidatePool,
        draw_weight: Floats,
        probe_weight: Floats,
        given: tuple[Any, Any, Indices] | None = None,
    ) -> Objective:
        """Return what `fitness` stands for. A function sees any `given` data.

        Without that, the search is one of many, for a member of a committee.
        """
        if self.is_built_in:
            regularized = self.fitness is None
            kind = NeighbourObjective if given else MemberObjective
            return kind(pool, draw_weight, probe_weight, regularized, self.n_jobs)
        given = None if is_learner(self.fitness) else given
        return FunctionObjective(pool, draw_weight, self.fitness, given, self.n_jobs)


def _limits(sampler: Any) -> tuple[int, int, float]:
    """Return `max_evaluations`, `max_iter` and `tol`; a budget lifts any "auto"."""
    budget, max_iter, tol = UNLIMITED, MAX_ITER, TOL
    if sampler.max_evaluations is not None:
        budget = checked_count("max_evaluations", sampler.max_evaluations, 1)
        max_iter, tol = UNLIMITED, -np.inf
    if sampler.max_iter != "auto":
        max_iter = checked_count("max_iter", sampler.max_iter, 0)
    if sampler.tol != "auto":
        tol = checked_number("tol", sampler.tol, 0)
    return budget, max_iter, tol
