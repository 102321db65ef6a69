"""Crosses of categories. A row's effect is the mean error of other rows in its cell."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.formulas import CROSS, Formula, operands_of
from umccm.evolution.columns.language import Language
from umccm.evolution.columns.residuals import Residuals

OPERAND_CHARGE = 6.0  # for the third
MOST_PAIRS = 48
N_PARTS = 4  # Each part of the rows gets its effects from the other parts.
PRIOR_VARIANCE = 0.5  # shrinks the effect of a cell with few rows towards 0

# Even a weak cross helps, as a rule. But trees cut a number more finely than its bins,
# and can do so within each category unless those are many. There, the noisy rates of a
# weak cross only distract them.
MANY_CODES = 100
WEAK_EVIDENCE = 4.0
STRONG_EVIDENCE = 20.0


class Crossing(Language):
    """Categories by categories, and by at most one number that is cut into bins."""

    operators = (CROSS,)
    most_operands = 3
    n_selectors = 24  # There are few crosses, and each is slow to judge.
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
        """`codes` has each operand's, or −1; `numbers` are the operands with bins."""
        self.importances = importances
        self.codes = codes
        self.numbers = numbers
        has_many = max(own.max() for own in codes.values()) >= MANY_CODES
        trees_do_better = bool(numbers) and not has_many
        self.further_evidence = STRONG_EVIDENCE if trees_do_better else WEAK_EVIDENCE
        keys = pd.factorize(residuals.keyings[0])[0]
        self.parts = (rng.permutation(keys.max() + 1) % N_PARTS)[keys]
        self.residuals = residuals
        # A cross gets no credit for what any one operand says alone.
        of_operands, _ = self.effects([*codes])
        self.residuals = residuals.knowing(of_operands)

    def pairs(self) -> list[Formula]:
        pairs = [(CROSS, a, b) for a, b in combinations(self.codes, 2)]
        pairs.sort(key=lambda p: -self.importances[p[1]] * self.importances[p[2]])
        return [pair for pair in pairs if self.allows(pair)][:MOST_PAIRS]

    def allows(self, formula: Formula) -> bool:
        operands = operands_of(formula)
        are_distinct = 1 < len(set(operands)) == len(operands) <= self.most_operands
        return are_distinct and len(self.numbers.intersection(operands)) <= 1

    def effects(self, formulas: list[Formula]) -> tuple[Points, Floats]:
        operands = [operands_of(formula) for formula in formulas]
        effects = [self._effect(self._cells(each)) for each in operands]
        n_further = np.array([len(each) - 2 for each in operands])
        return np.array(effects), OPERAND_CHARGE * n_further

    def _cells(self, operands: list[int]) -> Indices:
        """Number each combination of the codes from 1. An unknown one gives 0."""
        cells = self.codes[operands[0]]
        for operand in operands[1:]:
            codes = self.codes[operand]
            cells = np.where(codes < 0, -1, cells * (codes.max() + 1) + codes)
        is_known = cells >= 0
        if cells.max() > len(cells):  # Most combinations never occur.
            cells = pd.factorize(cells)[0]
        return np.asarray((cells + 1) * is_known)

    def _effect(self, cells: Indices) -> Points:
        n_cells = cells.max() + 1
        slots = self.parts * n_cells + cells

        def in_other_parts(of_rows: Floats) -> Floats:
            sums = np.bincount(slots, of_rows, N_PARTS * n_cells).reshape(N_PARTS, -1)
            return np.asarray(sums.sum(axis=0) - sums)

        errors = in_other_parts(self.residuals.errors)
        errors[:, 0] = 0
        variances = in_other_parts(self.residuals.variances)
        means = (errors / (variances + PRIOR_VARIANCE)).astype(np.float32)
        return np.asarray(means.take(slots))
