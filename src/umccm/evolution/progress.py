"""How a search is going, and when it ends."""

import sys
import time
from dataclasses import dataclass

from umccm.core.arrays import Floats
from umccm.evolution.objective import UNSCORED, Objective

History = list[dict[str, float]]

UNLIMITED = sys.maxsize
# A generation has two phases: the components breed, and then the subpopulations.
PHASES = 2
# A search stops after this many generations without a new solution to evaluate. Its
# budget probably exceeds the number of solutions, and would never be spent.
IDLE_GENERATIONS = 100


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A search ends at the first of these that it meets."""

    tol: float  # the paper's τ: the best fitness must gain more than this ...
    n_iter_no_change: int  # ... in this many generations
    max_iter: int
    max_evaluations: int
    max_time: float  # seconds


class Progress:
    """Keeps a search's history, and decides when it ends. Its clock starts at once."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.history: History = []
        self._deadline = time.monotonic() + limits.max_time
        # That of the first population, and then after each phase.
        self._best_fitness: list[float] = []

    @property
    def generation(self) -> int:
        """The generation under way; the first population is 0."""
        return len(self.history)

    def share_done(self, n_evaluations: int) -> float:
        """Return how much of the generations or of the budget is used, from 0 to 1."""
        generations_share = self.generation / max(1, self.limits.max_iter)
        return max(generations_share, n_evaluations / self.limits.max_evaluations)

    def stop_reason(self, best_fitness: float, n_evaluations: int) -> str | None:
        """Note the end of a phase; say why to stop, if it is time to."""
        self._best_fitness.append(best_fitness)
        n_phases = len(self._best_fitness) - 1
        if n_evaluations >= self.limits.max_evaluations:
            return "max_evaluations"
        if self._has_converged():
            return "tol"
        if n_phases >= PHASES * self.limits.max_iter:
            return "max_iter"
        if is_idle(self.history):
            return "exhausted"
        if time.monotonic() >= self._deadline:
            return "max_time"
        return None

    def _has_converged(self) -> bool:
        """Whether the best fitness has stopped improving: the paper's Δ ≤ τ."""
        # In the paper, Δ spans one phase, which is what n_iter_no_change=1 gives.
        span = PHASES * self.limits.n_iter_no_change - 1
        if len(self._best_fitness) <= span:
            return False
        delta = self._best_fitness[-1] - self._best_fitness[-1 - span]
        return delta <= self.limits.tol


def is_idle(history: History) -> bool:
    """Whether `IDLE_GENERATIONS` have passed without a new evaluation."""
    if len(history) <= IDLE_GENERATIONS:
        return False
    earlier = history[-1 - IDLE_GENERATIONS]
    return history[-1]["n_evaluations"] == earlier["n_evaluations"]


def record(
    history: History, fitness: Floats, g: float, n_kept: int, objective: Objective
) -> None:
    """Add a generation to a history; `g` and `n_kept` are those of its best solution.

    The first population is generation 0. Whatever a budget left unscored is left out.
    """
    scored = [f for f in fitness.tolist() if f != UNSCORED]
    history.append(
        {
            "generation": len(history),
            "best_fitness": max(scored),
            "mean_fitness": sum(scored) / len(scored),
            "g_mean": float(g),
            "n_kept": n_kept,
            "n_evaluations": objective.n_evaluations,
        }
    )
