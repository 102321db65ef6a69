"""Crosses of categories. A row's effect is the mean error of other rows in its cell."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.formulas import CROSS, Formula, operands_of
from umccm.evolution.columns.language import OPERAND_CHARGE, Language
from umccm.evolution.columns.residuals import Residuals

MAX_PAIRS = 48  # The search starts from at most this many pairs, the most important.
# Effects are cross-fitted on this many folds, so that no row's own error reaches it.
N_FOLDS = 4
# This is added to each cell's variance, which shrinks a small cell's effect towards 0.
PRIOR_VARIANCE = 0.5

# After one convincing cross, others need only WEAK_EVIDENCE, as even a weak one usually
# helps. They need STRONG_EVIDENCE if some operands are numbers and none has more than
# MANY_CODES categories. Trees can then split a number within each category, more finely
# than its bins do, and a weak cross would only add noise.
MANY_CODES = 100
WEAK_EVIDENCE = 4.0
STRONG_EVIDENCE = 20.0


class Crossing(Language):
    """Interactions of categorical columns, with at most one binned number."""

    operators = (CROSS,)
    max_operands = 3
    n_selectors = 24  # There are few crosses, and each is slow to evaluate.
    # Two rows in a cell each predict the other, so chance gives twice the usual z².
    convincing_evidence = 24.0

    def __init__(
        self,
        residuals: Residuals,
        importances: dict[int, float],
        codes: dict[int, Indices],
        numbers: set[int],
        rng: Generator,
    ) -> None:
        """Take each operand's category codes, with −1 for an unknown category.

        `numbers` says which operands are binned numbers.
        """
        self.importances = importances
        self.codes = codes
        self.numbers = numbers
        has_many_codes = max(column.max() for column in codes.values()) >= MANY_CODES
        trees_do_better = bool(numbers) and not has_many_codes
        self.further_evidence = STRONG_EVIDENCE if trees_do_better else WEAK_EVIDENCE
        # Rows that belong together, by the coarsest grouping, share a fold.
        keys = pd.factorize(residuals.keyings[0])[0]
        self.folds = (rng.permutation(keys.max() + 1) % N_FOLDS)[keys]
        self.residuals = residuals
        # A cross gets no credit for what any one operand says alone.
        main_effects, _ = self.effects([*codes])
        self.residuals = residuals.knowing(main_effects)

    def pairs(self) -> list[Formula]:
        pairs = [(CROSS, a, b) for a, b in combinations(self.codes, 2)]
        pairs.sort(key=lambda p: -self.importances[p[1]] * self.importances[p[2]])
        return [pair for pair in pairs if self.allows(pair)][:MAX_PAIRS]

    def allows(self, formula: Formula) -> bool:
        operands = operands_of(formula)
        are_distinct = 1 < len(set(operands)) == len(operands) <= self.max_operands
        return are_distinct and len(self.numbers.intersection(operands)) <= 1

    def effects(self, formulas: list[Formula]) -> tuple[Points, Floats]:
        operands = [operands_of(formula) for formula in formulas]
        effects = [self._effect(self._cells(each)) for each in operands]
        n_further = np.array([len(each) - 2 for each in operands])
        return np.array(effects), OPERAND_CHARGE * n_further

    def _cells(self, operands: list[int]) -> Indices:
        """Return each row's cell: its combination of codes, from 1; 0 if unknown."""
        cells = self.codes[operands[0]]
        for operand in operands[1:]:
            codes = self.codes[operand]
            cells = np.where(codes < 0, -1, cells * (codes.max() + 1) + codes)
        is_known = cells >= 0
        if cells.max() > len(cells):  # Most combinations never occur.
            cells = pd.factorize(cells)[0]
        return np.asarray((cells + 1) * is_known)

    def _effect(self, cells: Indices) -> Points:
        """Return each row's out-of-fold effect: a Newton step for its cell."""
        n_cells = cells.max() + 1
        slots = self.folds * n_cells + cells

        def in_other_folds(values: Floats) -> Floats:
            sums = np.bincount(slots, values, N_FOLDS * n_cells).reshape(N_FOLDS, -1)
            return np.asarray(sums.sum(axis=0) - sums)

        errors = in_other_folds(self.residuals.errors)
        errors[:, 0] = 0  # Unknown categories have no effect.
        variances = in_other_folds(self.residuals.variances)
        means = (errors / (variances + PRIOR_VARIANCE)).astype(np.float32)
        return np.asarray(means.take(slots))
