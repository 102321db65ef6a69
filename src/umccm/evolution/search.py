"""The generation loop."""

from tqdm.auto import tqdm

from umccm.evolution.populations import Populations
from umccm.evolution.progress import UNLIMITED, Progress, record


def coevolve(populations: Populations, progress: Progress, verbose: int) -> str:
    """Breed the components and the subpopulations in turn; return why that stopped."""

    def stop_reason() -> str | None:
        best_fitness = populations.fitness[populations.best]
        return progress.stop_reason(best_fitness, populations.objective.n_evaluations)

    reason = stop_reason()
    _end_generation(populations, progress)
    max_iter = progress.limits.max_iter
    total = None if max_iter == UNLIMITED else max_iter
    with tqdm(total=total, disable=not verbose) as bar:
        while not reason:
            # Components: roulette, two-point crossover, mutation.
            children = populations.breed_components()
            populations.evaluate_components(children)
            reason = stop_reason()
            if not reason:
                # Subpopulations: roulette, HUX, mutation; then the changed components.
                fitness = populations.evaluate_selectors()
                if fitness is not None:
                    changed_components = populations.breed_selectors(fitness)
                    populations.evaluate_components(changed_components)
                reason = stop_reason()
            _end_generation(populations, progress)
            bar.update()
    return reason


def _end_generation(populations: Populations, progress: Progress) -> None:
    best = populations.best
    record(
        progress.history,
        populations.fitness,
        g=populations.g[best],
        n_kept=populations.subpopulations.n_kept(populations.components[best]),
        objective=populations.objective,
    )
