"""Simulated annealing for the selectors, so that the search can leave local optima.

The paper judges every selector in the best component, again in each generation, and
scores every component without each of its parts. That spends most of a budget, and the
search stays in the first local optimum that it finds. Here selectors are evaluated in a
*leader* instead, and only the new ones are. The leader is annealing's current solution:
it may accept a slightly worse selector, less and less often as the search goes on.

The contribution term of the paper's equation 1 can be dropped. Within one component, it
differs from G only by a constant (G without that subpopulation), so it ranks the same.
"""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.evolution.breeding import Brood, Selection
from umccm.evolution.objective import Objective
from umccm.evolution.populations import Populations, Scheme, Subpopulations
from umccm.evolution.progress import Progress

# These four were tuned on KEEL's data sets. The first two are relative to the mean
# change that a generation's children make to the leader's fitness, so they suit a
# fitness of any magnitude.
# At the start, the leader accepts a loss of this size with probability 1/e.
FIRST_TEMPERATURE = 0.35
# A selector is evaluated only once, so its fitness drops by this in each generation.
AGEING = 0.3
# Annealing lasts for this share of the search. Hill climbing from the best follows.
WANDERING_SHARE = 0.8
# The mutation rate decays after this many generations: near an optimum, only small
# changes help.
FULL_RATE_GENERATIONS = 20

# The other selectors' fitness stays at least this far below that of the leader's.
_MIN_GAP = 1e-9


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
        self._is_annealing = True
        # A selector's fitness is what the leader would gain by it, so at most 0.
        self._gains = np.zeros((subpopulations.count, subpopulations.size))

    def evaluate_selectors(self) -> Floats | None:
        """Try the newest selectors in the leader, and update it.

        Return each selector's fitness, or None if that spent the last of the budget.
        """
        temperature = self._cool()
        # If breeding the components has found a new best, go on from there.
        if self.fitness[self.best] > self._best_seen:
            self.leader = self.components[self.best].copy()
        trials = self._trials()
        g = self._memory.scores(trials)
        fitness = self._component_fitness(trials, g)
        self._adopt_if_best(trials, g, fitness)
        self._best_seen = self.fitness[self.best]
        if self.objective.n_evaluations >= self.budget:
            return None
        leader_fitness = fitness[-1]
        gains = fitness[:-1] - leader_fitness
        self._move_leader(gains.reshape(self.newest.shape), temperature)
        return self._gains

    def _trials(self) -> Indices:
        """Return a copy of the leader for each newest selector, and then the leader."""
        count, n_new = self.newest.shape
        trials: Indices = self.leader[None].repeat(count * n_new + 1, axis=0)
        changed_genes = np.arange(count).repeat(n_new)
        trials[np.arange(len(changed_genes)), changed_genes] = self.newest.ravel()
        return trials

    def _move_leader(self, new_gains: Floats, temperature: float) -> None:
        """Accept each subpopulation's best new selector, unless it loses too much."""
        each = np.arange(len(self.leader))
        mean_change = np.abs(new_gains).mean()
        tolerances = self.rng.exponential(temperature, len(each)) * mean_change
        best = new_gains.argmax(axis=1)
        best_gains = new_gains[each, best]
        is_taken = best_gains >= -tolerances
        self.leader = np.where(is_taken, self.newest[each, best], self.leader)

        gains = self._gains - AGEING * mean_change
        gains[each[:, None], self.newest] = new_gains
        gains -= (is_taken * best_gains)[:, None]  # relative to the new leader
        # The leader's selector must rank first, or a child could take its place.
        self._gains = np.minimum(gains, -_MIN_GAP)
        self._gains[each, self.leader] = 0

    def _cool(self) -> float:
        """Return the temperature. As it drops to 0, the leader returns to the best."""
        share_done = self.progress.share_done(self.objective.n_evaluations)
        if share_done <= WANDERING_SHARE:
            return FIRST_TEMPERATURE * (1 - share_done)
        if self._is_annealing:
            self._is_annealing = False
            self.leader = self.components[self.best].copy()
        return 0.0

    def _plan_selectors(self, fitness: Floats, selection: Selection) -> Brood:
        """Make the leader's selector a parent of each pair, and decay the mutation."""

        def with_leader(fitness: Floats, count: int, rng: Generator) -> Indices:
            parents = selection(fitness, count, rng)
            parents[:, ::2] = self.leader[:, None]
            return parents

        brood = super()._plan_selectors(fitness, with_leader)
        if self.progress.generation <= FULL_RATE_GENERATIONS:
            return brood
        decay = FULL_RATE_GENERATIONS / self.progress.generation
        return brood._replace(rate_shares=decay * brood.rate_shares)
