"""The held-out (out-of-fold) probabilities of the training rows."""

from dataclasses import dataclass

import numpy as np

from umccm.committee.stack import Stack
from umccm.core.arrays import Floats, Indices, Points
from umccm.core.matrices import batches

# The stack makes several arrays with a cell for each learner, class and row. So many
# cells are allowed for each class of a row, when the rows are cut into batches.
STACK_CELLS_PER_CLASS = 32


@dataclass(frozen=True)
class HeldOut:
    """Each training row's probabilities from the members that left it out, or NaN.

    There is mostly one *scenario*. But if a category gave the groups, nothing tells
    whether its values will come back. Each row is then scored in two: first as if its
    value were new, and then as if it were known from that value's other rows.
    """

    scenarios: list[Floats]  # each (rows, classes)
    folds: list[Indices]  # the rows that each member left out

    @property
    def for_new_values(self) -> Floats:
        """The probabilities if the groups' values are new."""
        return self.scenarios[0]

    @property
    def for_returning_values(self) -> Floats:
        """The probabilities if they come back. With one scenario, the same ones."""
        return self.scenarios[-1]


def out_of_fold_probabilities(
    stack: Stack, logits: Points, scored: Indices, n_rows: int
) -> Floats:
    """Average each row's probabilities over the members that left it out.

    `logits` is (learners, classes, scored rows), and `scored` has their positions,
    which may repeat. Returns (rows, classes), with NaN for a row that none left out.
    """
    n_classes = logits.shape[1]
    totals = np.zeros((n_classes, n_rows))
    for part in batches(len(scored), STACK_CELLS_PER_CLASS * n_classes):
        probabilities = stack(logits[..., part])
        for k in range(n_classes):
            np.add.at(totals[k], scored[part], probabilities[k])
    # A row's totals add up to the number of times it was scored; 0 ÷ 0 gives the NaN.
    with np.errstate(invalid="ignore"):
        totals /= totals.sum(axis=0)
    return totals.T
