"""The subpopulations of a search for rows: bit strings, one population a stratum."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.compiling import kernel
from umccm.core.hashing import Hashes, random_keys
from umccm.evolution.breeding import Brood, crossed_children
from umccm.evolution.populations import Subpopulations
from umccm.evolution.subsets.adapter import BatchOperators
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.strata import NO_CLASS, SearchSpace

SELECTOR_MUTATION_RATE = 0.1  # Mutation changes up to this share of the kept rows.


class RowSelectors(Subpopulations):
    """`bits[s, i]` is selector i of stratum s, padded with False to the longest."""

    def __init__(
        self,
        space: SearchSpace,
        objective: SubsetObjective,
        operators: BatchOperators,
        *,
        size: int,
        rng: Generator,
    ) -> None:
        strata = space.strata
        self.space = space
        self.objective = objective
        self.count = len(strata)
        self.size = size

        labels = np.array([stratum.label for stratum in strata])
        n_strata_of_class = (labels[:, None] == labels).sum(axis=1)
        # Without the only stratum of a class, a subset could lack that class.
        self.dispensable = np.flatnonzero(n_strata_of_class > 1)

        self._strata = np.arange(self.count)
        self._strata_of_rows = np.flatnonzero(labels != NO_CLASS).tolist()
        self._is_row = space.is_row()
        self._key_of_bit = random_keys((*self._is_row.shape, 1))
        self._targets = np.array([stratum.target for stratum in strata])
        self._is_rare = np.array([stratum.is_rare for stratum in strata])
        bounds = [stratum.size_bounds(operators.keep_size) for stratum in strata]
        self._min_sizes, self._max_sizes = np.array(bounds).T.copy()
        # The size terms are all 1 if repair holds each selector at its target, or if
        # only the rare class is searched, whose size is free.
        self._size_terms_are_constant = operators.keep_size or self._is_rare.all()

        self._crossover = operators.for_selectors("crossover")
        self._mutation = operators.for_selectors("mutation")
        self._edits_rare_class = bool(self._is_rare.any())
        if self._edits_rare_class:
            self._rare_mutation = operators.for_selectors("rare_mutation")
        self.bits = self._first_selectors(operators, rng)
        self._n_kept = self._repair(self.bits, rng)
        for s in range(self.count):
            objective.update(s, np.arange(size), self.bits[s])

    def _first_selectors(self, operators: BatchOperators, rng: Generator) -> Bits:
        weights = np.zeros(self._is_row.shape)
        weights[self._is_row] = np.concatenate(
            [stratum.draw_weight for stratum in self.space.strata]
        )
        strata = self._strata.repeat(self.size)
        initialize = operators.for_selectors("initialization")
        first: Bits = initialize(
            weights[strata], self._targets[strata], rng, strata=strata
        )
        return first.reshape(self.count, self.size, -1)

    def of(self, component: Indices) -> list[Bits]:
        """Return the selectors that a component names, without their padding."""
        return [self.bits[s, gene, self._is_row[s]] for s, gene in enumerate(component)]

    def breed(self, brood: Brood, rng: Generator) -> None:
        strata_of_pairs = brood.is_crossed.nonzero()[0]
        crossover = partial(self._crossover, strata=strata_of_pairs)
        children = crossed_children(self.bits, brood, crossover, rng)
        rates = SELECTOR_MUTATION_RATE * brood.rate_shares.ravel()
        n_children = brood.replaced.shape[1]
        children = self._mutated(children, rates, self._strata.repeat(n_children), rng)
        children = children.reshape(self.count, n_children, -1)
        n_kept = self._repair(children, rng)

        replaced = self._strata[:, None], brood.replaced
        self.bits[replaced] = children
        self._n_kept[replaced] = n_kept
        for s in range(self.count):
            self.objective.update(s, brood.replaced[s], self.bits[s])

    def _mutated(
        self, children: Bits, rates: Floats, strata: Indices, rng: Generator
    ) -> Any:
        """Mutate each child by the operator for its stratum."""
        if not self._edits_rare_class:
            return self._mutation(children, rates, rng, strata=strata)
        is_rare = self._is_rare[strata]
        for mutate, mask in (self._mutation, ~is_rare), (self._rare_mutation, is_rare):
            children[mask] = mutate(
                children[mask], rates[mask], rng, strata=strata[mask]
            )
        return children

    def _repair(self, selectors: Bits, rng: Generator) -> Indices:
        """Add or drop random rows in place, until each size is within its bounds.

        `selectors` is (strata, selectors, bits). Return how many rows each then keeps.
        """
        sizes, excess = _allowed_sizes(selectors, self._min_sizes, self._max_sizes)
        if not np.count_nonzero(excess):
            return sizes
        for s, i in np.argwhere(excess):
            bits = selectors[s, i]
            may_flip = bits if excess[s, i] > 0 else ~bits & self._is_row[s]
            flipped = rng.permutation(np.flatnonzero(may_flip))[: abs(excess[s, i])]
            bits[flipped] ^= True
        return sizes

    def selector_keys(self) -> Hashes:
        # A selector's hash is the sum of its kept rows' random keys, modulo 2**64.
        keys: Hashes = np.matmul(self.bits, self._key_of_bit)
        return keys[:, :, 0]

    def selector_size_terms(self) -> Floats | float:
        if self._size_terms_are_constant:
            return 1.0
        terms = _size_term(self._n_kept, self._targets[:, None])
        terms[self._is_rare] = 1  # The rare class has no size to reach.
        return terms

    def component_size_terms(self, components: Indices) -> Floats | float:
        if self._size_terms_are_constant:
            return 1.0
        is_common = ~self._is_rare
        n_kept = self._n_kept[self._strata, components]
        n_common_kept = n_kept[:, is_common].sum(axis=1)
        return _size_term(n_common_kept, self._targets[is_common].sum())

    def n_kept(self, component: Indices) -> int:
        genes = component.tolist()
        n_evolved = sum(self._n_kept.item(s, genes[s]) for s in self._strata_of_rows)
        return len(self.space.fixed) + int(n_evolved)


@kernel
def _allowed_sizes(
    selectors: Bits, min_sizes: Indices, max_sizes: Indices
) -> tuple[Indices, Indices]:
    """Return each selector's size clipped to its bounds, and its size minus that."""
    sizes = np.empty(selectors.shape[:2], np.intp)
    excess = np.empty(selectors.shape[:2], np.intp)
    for s in range(len(selectors)):
        for i in range(selectors.shape[1]):
            n_kept = 0
            for bit in range(selectors.shape[2]):
                n_kept += selectors[s, i, bit]
            sizes[s, i] = min(max(n_kept, min_sizes[s]), max_sizes[s])
            excess[s, i] = n_kept - sizes[s, i]
    return sizes, excess


def _size_term(n_kept: Indices, target: Indices) -> Floats:
    """The size term of equations 1 and 3: 1 at the target, less on either side."""
    return np.asarray(np.minimum(n_kept, target) / np.maximum(n_kept, target))
