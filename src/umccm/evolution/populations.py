"""The components, the subpopulations that they draw on, and the fitness of both.

G is the objective's score of a component, such as the G-means of a subset of rows. A
*gene* is one entry of a component: the number of a selector in one subpopulation.
Fitness combines G with a *size term*, which rewards keeping the target number of rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.core.hashing import Hashes
from umccm.evolution.breeding import Brood, Selection, crossed_children, plan_brood
from umccm.evolution.memory import ComponentMemory
from umccm.evolution.objective import ABSENT, UNSCORED, Objective


class Subpopulations(ABC):
    """All that the scheme knows of the selectors. It refers to them only by number."""

    count: int  # of subpopulations
    size: int  # selectors in each
    dispensable: Indices  # the subpopulations without which a component can be scored

    @abstractmethod
    def breed(self, brood: Brood, rng: Generator) -> None:
        """Cross and mutate as planned, put the children in, and tell the objective."""

    @abstractmethod
    def selector_size_terms(self) -> Floats | float:
        """Return each selector's size term, from 0 to 1, as (count, size)."""

    @abstractmethod
    def component_size_terms(self, components: Indices) -> Floats | float:
        """Return each component's size term, from 0 to 1."""

    @abstractmethod
    def n_kept(self, component: Indices) -> int:
        """Return a component's size, for the history."""

    def selector_keys(self) -> Hashes | None:
        """Return a hash of each selector, as (count, size), if there is a cheap one.

        With it, a child that equals an earlier selector is not scored again.
        """
        return None


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """How components are weighed and bred. The operators take batches."""

    population_size: int  # components
    alpha: float  # the paper's α′: the weight of G, against that of the size term
    selection: Selection  # of components and of selectors
    component_crossover: Callable[..., Any]
    component_mutation: Callable[..., Any]


class Populations:
    """Both kinds of population, with each component's G and fitness kept up to date.

    Genes only name selectors, so a selector that changes is thereby changed in every
    component that uses it.
    """

    component_mutation_rate = 0.3  # Each gene is redrawn with up to this probability.

    def __init__(
        self,
        subpopulations: Subpopulations,
        objective: Objective,
        scheme: Scheme,
        *,
        budget: int,
        rng: Generator,
    ) -> None:
        self.subpopulations = subpopulations
        self.objective = objective
        self.scheme = scheme
        self.budget = budget
        self.rng = rng
        count, size = subpopulations.count, subpopulations.size
        self.newest = np.tile(np.arange(size), (count, 1))  # the selectors last bred
        self._memory = ComponentMemory(objective, budget, count, size)
        self._memory.update(self.newest, subpopulations.selector_keys())
        n_components = scheme.population_size
        shape = (n_components, subpopulations.count)
        self.components = rng.integers(subpopulations.size, size=shape, dtype=np.intp)
        self.g = np.empty(n_components)
        self.fitness = np.empty(n_components)
        self.evaluate_components(np.arange(n_components))

    @property
    def best(self) -> int:
        """The position of the fittest component."""
        return int(self.fitness.argmax())

    def breed_components(self) -> Indices:
        """Replace the worst components by children; return their positions."""
        scheme, rng = self.scheme, self.rng
        # Breeding takes several populations, and the components are only one.
        fitness, components = self.fitness[None], self.components[None]
        brood = plan_brood(fitness, fitness.argmax(axis=1), scheme.selection, rng)
        children = crossed_children(components, brood, scheme.component_crossover, rng)
        rates = self.component_mutation_rate * brood.rate_shares[0]
        replaced: Indices = brood.replaced[0]
        self.components[replaced] = scheme.component_mutation(
            children, rates, self.subpopulations.size, rng
        )
        return replaced

    def evaluate_components(self, positions: Indices) -> None:
        """Score the components at these positions."""
        components = self.components.take(positions, axis=0)
        g = self._memory.scores(components)
        self.g[positions] = g
        self.fitness[positions] = self._component_fitness(components, g)

    def _component_fitness(self, components: Indices, g: Floats) -> Floats:
        """Return the paper's equation 3: α′·G + (1 − α′)·size."""
        alpha = self.scheme.alpha
        size_term = self.subpopulations.component_size_terms(components)
        if alpha == 0:  # 0 × UNSCORED would be NaN.
            return np.where(g == UNSCORED, UNSCORED, size_term)
        return alpha * g + (1 - alpha) * size_term

    def evaluate_selectors(self) -> Floats | None:
        """Return each selector's fitness, or None if that spent the last of the budget.

        It is the paper's equation 1, the mean of three: G of the best component with
        the selector put in, the selector's size term, and its contribution.
        """
        count, size = self.subpopulations.count, self.subpopulations.size
        trials = _with_each_selector(self.components[self.best], size)
        g_in_best = self._memory.scores(trials)
        contribution = self._contributions()
        self._adopt_if_best(
            trials, g_in_best, self._component_fitness(trials, g_in_best)
        )
        if self.objective.n_evaluations >= self.budget:
            return None
        size_term = self.subpopulations.selector_size_terms()
        return (g_in_best.reshape(count, size) + size_term + contribution) / 3

    def _contributions(self) -> Floats:
        """Return the mean G that the components using a selector lose without it.

        It is 0 for an unused selector, and in a subpopulation that is not dispensable.
        """
        left_out = self.subpopulations.dispensable
        reduced_components = _without_each(self.components, left_out)
        g_without = self._memory.scores(reduced_components)
        losses = self.g - g_without.reshape(len(left_out), len(self.components))
        return _mean_by_selector(
            losses, self.components, left_out, self.subpopulations.size
        )

    def _adopt_if_best(self, trials: Indices, g: Floats, fitness: Floats) -> None:
        """Put the fittest trial in the worst component's place, if it beats all."""
        fittest = fitness.argmax()
        if fitness[fittest] > self.fitness[self.best]:
            worst = self.fitness.argmin()
            self.components[worst] = trials[fittest]
            self.g[worst] = g[fittest]
            self.fitness[worst] = fitness[fittest]

    def breed_selectors(self, fitness: Floats) -> Indices:
        """Replace each subpopulation's least fit selectors by children.

        `fitness` is the selectors', as (count, size). Return the positions of the
        components that use a replaced selector: they have to be evaluated again.
        """
        brood = self._plan_selectors(fitness, self.scheme.selection)
        self.subpopulations.breed(brood, self.rng)
        self.newest = brood.replaced
        self._memory.update(self.newest, self.subpopulations.selector_keys())
        return _users(self.components, brood.replaced)

    def _plan_selectors(self, fitness: Floats, selection: Selection) -> Brood:
        """Plan the selectors' children. The best component's selectors are spared."""
        return plan_brood(fitness, self.components[self.best], selection, self.rng)


def _with_each_selector(component: Indices, size: int) -> Indices:
    """Return copies of a component, with each selector of each subpopulation put in."""
    is_changed = np.eye(len(component), dtype=bool)[:, None, :]
    trials = np.where(is_changed, np.arange(size)[:, None], component)
    return trials.reshape(-1, len(component))


def _without_each(components: Indices, left_out: Indices) -> Indices:
    """Return all components without one subpopulation, then without the next, ..."""
    count = components.shape[1]
    is_left_out = left_out[:, None, None] == np.arange(count)
    return np.where(is_left_out, ABSENT, components).reshape(-1, count)


def _mean_by_selector(
    losses: Floats, components: Indices, left_out: Indices, size: int
) -> Floats:
    """Average `losses`, of shape (left_out, components), over each selector's users."""
    count = components.shape[1]
    selectors = (left_out[:, None] * size + components.T[left_out]).ravel()
    totals = np.bincount(selectors, losses.ravel(), count * size)
    n_users = np.bincount(selectors, minlength=count * size)
    return (totals / np.maximum(n_users, 1)).reshape(count, size)


def _users(components: Indices, selectors: Indices) -> Indices:
    """Return the components that use any of `selectors[s]`, in any subpopulation s."""
    return np.flatnonzero((components[:, :, None] == selectors).any(axis=(1, 2)))
