"""The held-out (out-of-fold) probabilities of the training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from umccm.committee.stack import Stack
from umccm.core.arrays import Floats, Indices, Points
from umccm.core.matrices import batches
from umccm.roles.holding_out import Scenario

# In sizing a batch, each class of a row counts as this many cells. That is a rough
# allowance: the stack makes several arrays, with a cell for each learner and class.
STACK_CELLS_PER_CLASS = 32


@dataclass(frozen=True)
class HeldOut:
    """The probabilities of the rows that were held out for one scenario."""

    scenario: Scenario
    probabilities: Floats  # (rows, classes); NaN for a row not held out for it
    folds: list[Indices]  # the rows that each member left out

    @cached_property
    def scored(self) -> Indices:
        """The rows that have probabilities."""
        return np.flatnonzero(~np.isnan(self.probabilities[:, 0]))


def out_of_fold_probabilities(
    stack: Stack, logits: Points, scored: Indices, n_rows: int
) -> Floats:
    """Average each row's probabilities over the members that left it out.

    `logits` is float32 (learners, classes, scored rows). `scored` has their positions,
    which may repeat. Returns (rows, classes), with NaN for a row that none left out.
    """
    n_classes = logits.shape[1]
    totals = np.zeros((n_classes, n_rows))
    for batch in batches(len(scored), STACK_CELLS_PER_CLASS * n_classes):
        probabilities = stack(logits[..., batch])
        for k in range(n_classes):
            np.add.at(totals[k], scored[batch], probabilities[k])
    # A row's totals add up to the number of times it was scored; 0 ÷ 0 gives the NaN.
    with np.errstate(invalid="ignore"):
        totals /= totals.sum(axis=0)
    return totals.T


def estimates_table(scores: Mapping[str, Sequence[float | None]]) -> pd.DataFrame:
    """Lay out each scenario's scores, by its name, as `estimates_` has them."""
    columns = ["g_mean", "roc_auc", "average_precision"]
    index = pd.Index(list(scores), name="rows")
    return pd.DataFrame(list(scores.values()), index, columns, dtype=float)
