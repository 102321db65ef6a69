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
from umccm.core.compiling import kernel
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
        trials = _trials(self.leader, self.newest)
        g = self._memory.scores(trials)
        fitness = self._component_fitness(trials, g)
        self._adopt_if_best(trials, g, fitness)
        self._best_seen = self.fitness[self.best]
        if self.objective.n_evaluations >= self.budget:
            return None
        tolerances = self.rng.exponential(temperature, len(self.leader))
        _step(self.leader, self._gains, self.newest, fitness, tolerances)
        return self._gains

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


@kernel
def _trials(leader: Indices, newest: Indices) -> Indices:
    """Return the leader with each of the newest selectors put in, and last as it is."""
    count, n_new = newest.shape
    trials = np.empty((count * n_new + 1, count), np.intp)
    for t in range(len(trials)):
        for s in range(count):
            trials[t, s] = newest[s, t % n_new] if s == t // n_new else leader[s]
    return trials


@kernel
def _step(
    leader: Indices, gains: Floats, newest: Indices, fitness: Floats, tolerances: Floats
) -> None:
    """Update `leader` and `gains` in place, given the `fitness` of `_trials`.

    In each subpopulation the leader takes the best new selector, unless that loses more
    than its tolerance, times the mean change.
    """
    count, n_new = newest.shape
    mean_change = 0.0
    for t in range(count * n_new):
        mean_change += abs(fitness[t] - fitness[-1]) / (count * n_new)
    for s in range(count):
        for i in range(gains.shape[1]):
            gains[s, i] -= AGEING * mean_change
        best = newest[s, 0]
        for k in range(n_new):
            gains[s, newest[s, k]] = fitness[s * n_new + k] - fitness[-1]
            if gains[s, newest[s, k]] > gains[s, best]:
                best = newest[s, k]
        moved_by = 0.0
        if gains[s, best] >= -tolerances[s] * mean_change:
            leader[s], moved_by = best, gains[s, best]
        # The leader's selector must rank first, or a child could take its place.
        for i in range(gains.shape[1]):
            gains[s, i] = min(gains[s, i] - moved_by, -_LEAST_GAP)
        gains[s, leader[s]] = 0
