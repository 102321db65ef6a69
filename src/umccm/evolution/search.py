"""The generation loop."""

import time
from dataclasses import dataclass

from tqdm.auto import tqdm

from umccm.evolution.populations import Populations

History = list[dict[str, float]]


@dataclass
class Progress:
    """Decides when the search ends."""

    tol: float
    n_iter_no_change: int
    max_iter: int
    deadline: float  # on the clock of time.monotonic

    def __post_init__(self) -> None:
        self._best: list[float] = []  # at the start, then after each phase

    def stop_reason(self, best: float) -> str | None:
        """Take the best fitness after a phase; say why to stop, if it is time to."""
        self._best.append(best)
        n_phases = len(self._best) - 1
        span = 2 * self.n_iter_no_change - 1  # As printed, Δ spans a single phase.
        if n_phases >= span and best - self._best[-1 - span] <= self.tol:
            return "tol"
        if n_phases >= 2 * self.max_iter:
            return "max_iter"
        return "max_time" if time.monotonic() >= self.deadline else None


def evolve(
    populations: Populations, progress: Progress, verbose: bool = False
) -> tuple[History, str]:
    """Run the search; return one record a generation, and the reason it ended."""
    history: History = []
    bar = tqdm(total=progress.max_iter, unit="generation") if verbose else None
    reason = progress.stop_reason(populations.fitness.max())
    while not reason:
        # Components: roulette, two-point crossover, mutation.
        offspring = populations.breed_components()
        populations.evaluate_components(offspring)
        reason = progress.stop_reason(populations.fitness.max())
        if not reason:
            # Subpopulations: roulette, HUX, mutation; then the components they touch.
            touched = populations.breed_selectors(populations.evaluate_selectors())
            populations.evaluate_components(touched)
            reason = progress.stop_reason(populations.fitness.max())
        history.append({"generation": len(history) + 1, **populations.record()})
        if bar is not None:
            bar.set_postfix(fitness=history[-1]["best_fitness"], refresh=False)
            bar.update()
    if bar is not None:
        bar.close()
    return history, reason
