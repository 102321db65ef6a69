"""Subpopulations of formulas."""

from collections.abc import Iterator
from random import Random

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Indices
from umccm.core.estimators import draw_seed
from umccm.core.formulas import Formula
from umccm.evolution.breeding import Brood
from umccm.evolution.columns.language import Language
from umccm.evolution.columns.objective import JointEvidence, Judged
from umccm.evolution.columns.trees import TreeOperators
from umccm.evolution.populations import Subpopulations

# `_variations` proposes each kind of change with these probabilities, and at last
# MAX_MUTANTS mutations. The child is the first proposal that is new and allowed, so
# the rates matter only until the few such changes of a good parent have been tried.
JOIN_RATE = 0.5
RESHAPE_RATE = 0.5
EXTEND_RATE = 0.6
MAX_MUTANTS = 3


class FormulaSelectors(Subpopulations):
    """Each selector is a formula. The objective's candidates hold them."""

    def __init__(
        self, language: Language, objective: JointEvidence, rng: Generator
    ) -> None:
        self.language = language
        self.objective = objective
        self.size = objective.size
        self.count = len(objective.starts)
        self.dispensable = np.arange(self.count)
        self.tried = set(objective.candidates.judged.formulas)
        self._random = Random(draw_seed(rng))  # the kind of generator that DEAP takes
        self._trees = TreeOperators(language, self._random)

    def breed(self, brood: Brood, rng: Generator) -> None:
        candidates, starts = self.objective.candidates, self.objective.starts[:, None]
        formulas = candidates.judged.formulas
        parents = [[formulas[i] for i in row] for row in brood.parents + starts]
        all_parents = [parent for row in parents for parent in row]
        children = {}
        for (s, k), position in np.ndenumerate(brood.replaced + starts):
            pair = k // 2
            partner = k + 1 if k % 2 == 0 else k - 1
            mate = parents[s][partner] if brood.is_crossed[s, pair] else None
            variations = self._variations(parents[s][k], mate, all_parents)
            if child := next(filter(self._is_viable, variations), None):
                self.tried.add(child)
                children[position] = child
        if children:
            judged = Judged.of([*children.values()], self.language)
            candidates.replace(np.array([*children]), judged)

    def _variations(
        self, parent: Formula, mate: Formula | None, all_parents: list[Formula]
    ) -> Iterator[Formula]:
        """Yield proposals for a child. `all_parents` are of every subpopulation."""
        # Two subpopulations may each have found half of a formula: a × b, and c × d.
        if self._random.random() < JOIN_RATE:
            yield self._trees.joined(parent, self._random.choice(all_parents))
        # The operands are often found before the operators: a + b + c for (a + b) × c.
        if self._random.random() < RESHAPE_RATE:
            yield self._trees.reshaped(parent)
        if self._random.random() < EXTEND_RATE:
            yield self._trees.extended(parent)
        if mate is not None:
            yield self._trees.crossed(parent, mate)
        for _ in range(MAX_MUTANTS):
            yield self._trees.mutated(parent)

    def _is_viable(self, child: Formula) -> bool:
        return child not in self.tried and self.language.allows(child)

    def selector_size_terms(self) -> float:
        return 1.0  # G includes a penalty for size already.

    def component_size_terms(self, components: Indices) -> float:
        return 1.0

    def n_kept(self, component: Indices) -> int:
        return len(component)
