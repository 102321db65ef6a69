"""Crossover and mutation of formulas, by DEAP's operators for genetic programming."""

from collections.abc import Iterator
from functools import partial
from random import Random
from typing import Any

from deap import gp

from umccm.core.formulas import Formula, operands_of, with_inverse
from umccm.evolution.columns.language import Language
from umccm.evolution.operators import drawing_from

# DEAP draws terminals uniformly. To draw them by importance, they share about this many
# entries of its list, in proportion to their importance.
TICKETS = 400
# `extended` draws its new term uniformly from this many of the most important operands,
# since the last term of a sum may matter little alone.
EXTENDING_OPERANDS = 16
# A mutation shrinks a formula with this weight, against 1 each for growing it and
# replacing a node, since most smaller formulas have been tried already.
SHRINK_WEIGHT = 1 / 3
# Another mutation follows with this probability: two at once can leave a local optimum.
REPEAT_RATE = 0.3

# DEAP's operators never change a tree's root, so each tree gets this spare one on top.
_ROOT = gp.Primitive("root", [object], object)


class TreeOperators:
    """Varies the formulas of a language. A result may be one that it does not allow."""

    def __init__(self, language: Language, source: Random) -> None:
        self._random = source
        self._most_operands = language.max_operands
        self._primitives = {
            symbol: gp.Primitive(symbol, [object, object], object)
            for symbol in language.operators
        }
        importances = language.importances
        self._terminals = {j: gp.Terminal(j, False, object) for j in importances}
        by_importance = sorted(importances, key=lambda j: -importances[j])
        self._top_operands = by_importance[:EXTENDING_OPERANDS]
        nodes = gp.PrimitiveSet("formulas", arity=0)
        nodes.primitives[object] += self._primitives.values()
        total = sum(importances.values())
        for j, importance in importances.items():
            n_tickets = 1 + int(TICKETS * importance / total)
            nodes.terminals[object] += [self._terminals[j]] * n_tickets

        self._crossover = drawing_from(source, gp.cxOnePoint)
        self._mutations = [
            partial(drawing_from(source, gp.mutInsert), pset=nodes),
            partial(drawing_from(source, gp.mutNodeReplacement), pset=nodes),
            partial(drawing_from(source, gp.mutShrink)),
        ]

    def joined(self, first: Formula, second: Formula) -> Formula:
        """Make two formulas the operands of a new one."""
        return (self._random.choice([*self._primitives]), first, second)

    def extended(self, formula: Formula) -> Formula:
        """Give a sum another term, or a product another factor."""
        symbol = self._random.choice(with_inverse(formula[0]))
        return (symbol, formula, self._random.choice(self._top_operands))

    def reshaped(self, formula: Formula) -> Formula:
        """Return a random formula of the same operands."""
        return self.random_tree(operands_of(formula))

    def random_tree(self, operands: list[int]) -> Formula:
        """Join some operands in a random order, by random operators."""
        subtrees: list[Formula] = list(operands)
        while len(subtrees) > 1:
            self._random.shuffle(subtrees)
            subtrees.append(self.joined(subtrees.pop(), subtrees.pop()))
        return subtrees[0]

    def crossed(self, first: Formula, second: Formula) -> Formula:
        """Put a subtree of the second, or all of it, in place of one of the first."""
        child, _ = self._crossover(self._tree(first), self._tree(second))
        return _formula(child)

    def mutated(self, formula: Formula) -> Formula:
        """Add an operand, replace a node or drop a branch; perhaps more than once."""
        n_operands = len(operands_of(formula))
        can_grow = n_operands < self._most_operands
        can_shrink = n_operands > 2
        weights = (can_grow, 1, SHRINK_WEIGHT * can_shrink)  # grow, replace, shrink
        (mutate,) = self._random.choices(self._mutations, weights)
        (tree,) = mutate(self._tree(formula))
        child = _formula(tree)
        return self.mutated(child) if self._random.random() < REPEAT_RATE else child

    def _tree(self, formula: Formula) -> Any:
        return gp.PrimitiveTree([_ROOT, *self._in_prefix_order(formula)])

    def _in_prefix_order(self, formula: Formula) -> list[Any]:
        if isinstance(formula, int):
            return [self._terminals[formula]]
        symbol, left, right = formula
        descendants = self._in_prefix_order(left) + self._in_prefix_order(right)
        return [self._primitives[symbol], *descendants]


def _formula(tree: Any) -> Formula:
    return _next_formula(node for node in tree if node is not _ROOT)


def _next_formula(nodes: Iterator[Any]) -> Formula:
    """Take one formula off the front of some nodes in prefix order."""
    node = next(nodes)
    if node.arity == 0:
        return node.value
    return (node.name, _next_formula(nodes), _next_formula(nodes))
