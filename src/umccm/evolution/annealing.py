"""Judge selectors in a component that wanders, so that the search leaves local optima.

The paper judges every selector in the best component, again in each generation, and
scores every component without each of its parts. That spends most of a budget, and the
search stays on the first peak that it finds. Here a *leader* takes the best component's
place, and only new selectors are tried in it. As in simulated annealing, the leader may
take up a slightly worse selector, ever less often as the search goes on.

Equation 1 needs no more than that. Within one component, what a selector contributes
differs from G only by a constant, which is G without that subpopulation.
"""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.evolution.breeding import Brood, Selection
from umccm.evolution.objective import Objective
from umccm.evolution.populations import Populations, Scheme, Subpopulations
from umccm.evolution.progress import Progress

# The next two are shares of the mean change that a generation's children make to the
# leader, so they suit any scale of fitness. All were chosen on KEEL's sets.
FIRST_TEMPERATURE = 0.35  # the loss that is accepted with a chance of 1/e
AGEING = 0.3  # what a selector's fitness loses in each generation since its trial
WANDERING_SHARE = 0.8  # of the search; the rest climbs from the best component
FULL_RATE_GENERATIONS = 20  # of mutation; near a peak, only small changes gain
_LEAST_GAP = 1e-9  # by which the other selectors rank below the leader's


class AnnealedPopulations(Populations):
    """The same populations and phases, with selectors judged in a leader."""

    # The leader explores. Mutated components are mostly worse, and cost evaluations.
    component_mutation_rate = 0.05

    def __init__(
        self,
        subpopulations: Subpopulations,
        objective: Objective,
        scheme: Scheme,
        *,
        progress: Progress,
        rng: Generator,
    ) -> None:
        budget = progress.limits.max_evaluations
        super().__init__(subpopulations, objective, scheme, budget=budget, rng=rng)
        self.progress = progress
        self.leader = self.components[self.best].copy()
        self._best_seen = self.fitness[self.best]
        self._is_wandering = True
        # A selector's fitness is what the leader would gain by it, so at most 0.
        self._gains = np.zeros((subpopulations.count, subpopulations.size))

    def evaluate_selectors(self) -> Floats | None:
        """Try the newest selectors in the leader, and move it on."""
        temperature = self._cool()
        if self.fitness[self.best] > self._best_seen:  # The components found a better.
            self.leader = self.components[self.best].copy()
        trials = self._trials()
        g = self._memory.scores(trials)
        fitness = self._component_fitness(trials, g)
        self._adopt_if_best(trials, g, fitness)
        self._best_seen = self.fitness[self.best]
        if self.objective.n_evaluations >= self.budget:
            return None
        gains = fitness[:-1] - fitness[-1]
        self._move_leader(gains.reshape(self.newest.shape), temperature)
        return self._gains

    def _trials(self) -> Indices:
        """Return the leader with each newest selector put in, and last as it is."""
        count, n_new = self.newest.shape
        trials: Indices = self.leader[None].repeat(count * n_new + 1, axis=0)
        changed = np.arange(count).repeat(n_new)
        trials[np.arange(len(changed)), changed] = self.newest.ravel()
        return trials

    def _move_leader(self, new_gains: Floats, temperature: float) -> None:
        """Take up each subpopulation's best new selector, unless it loses too much."""
        each = np.arange(len(self.leader))
        mean_change = np.abs(new_gains).mean()
        tolerances = self.rng.exponential(temperature, len(each)) * mean_change
        best = new_gains.argmax(axis=1)
        best_gains = new_gains[each, best]
        is_taken = best_gains >= -tolerances
        self.leader = np.where(is_taken, self.newest[each, best], self.leader)

        gains = self._gains - AGEING * mean_change
        gains[each[:, None], self.newest] = new_gains
        gains -= (is_taken * best_gains)[:, None]  # They now count from the new leader.
        # The leader's selector must rank first, or a child could take its place.
        self._gains = np.minimum(gains, -_LEAST_GAP)
        self._gains[each, self.leader] = 0

    def _cool(self) -> float:
        """Return the temperature. As it drops to 0, the leader returns to the best."""
        share_done = self.progress.share_done(self.objective.n_evaluations)
        if share_done <= WANDERING_SHARE:
            return FIRST_TEMPERATURE * (1 - share_done)
        if self._is_wandering:
            self._is_wandering = False
            self.leader = self.components[self.best].copy()
        return 0.0

    def _plan_selectors(self, fitness: Floats, selection: Selection) -> Brood:
        """Pair the leader's selectors with selected mates, and mutate ever less."""

        def with_leader(fitness: Floats, count: int, rng: Generator) -> Indices:
            parents = selection(fitness, count, rng)
            parents[:, ::2] = self.leader[:, None]
            return parents

        brood = super()._plan_selectors(fitness, with_leader)
        if self.progress.generation <= FULL_RATE_GENERATIONS:
            return brood
        decay = FULL_RATE_GENERATIONS / self.progress.generation
        return brood._replace(rate_shares=decay * brood.rate_shares)
