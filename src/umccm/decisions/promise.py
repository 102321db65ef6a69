"""What training leads one to expect of one kind of new row, under any decision.

With two classes the rate curves say it all, since every decision is a cut. With more,
a decision takes all of a row's probabilities, so some held-out rows' are kept.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.parts import Part, require, require_array
from umccm.core.rows import Rows
from umccm.decisions.uncertainty import class_sizes


@dataclass(frozen=True)
class ScoredRows(Part):
    """Some probabilities that the model gives, and how often to each class's rows."""

    tag = "scored-rows"
    probabilities: Points  # (rows, classes)
    weights: Points  # (rows, classes): how much of each class has these probabilities
    sizes: Floats  # the effective rows of each class, on which the weights rest

    @classmethod
    def of_labelled(cls, probabilities: Floats, rows: Rows, sizes: Floats) -> Self:
        """Keep held-out rows, each of which has its weight in its own class."""
        weights = np.zeros(probabilities.shape, np.float32)
        weights[np.arange(len(rows)), rows.labels] = rows.balanced_weights()
        return cls(probabilities.astype(np.float32), weights, sizes)

    @classmethod
    def of_rule(cls, rates: Floats, weights: Floats, sizes: Floats) -> Self:
        """Keep the few class rates that a rule gives, and each class's weights."""
        return cls(rates.astype(np.float32), weights.astype(np.float32), sizes)

    @classmethod
    def of_prototypes(
        cls, rates: Floats, nearest: Indices, out_of_fold: Floats, rows: Rows
    ) -> Self:
        """Estimate how each class's new rows will spread over some prototypes.

        Those were picked to suit the rows' labels, which would flatter them. So a row
        counts at its `nearest` one by a classifier's `out_of_fold` probabilities.
        """
        scored = np.flatnonzero(~np.isnan(out_of_fold[:, 0]))
        row_weights = out_of_fold[scored] * rows.weights[scored, None]
        weights = np.zeros_like(rates)
        np.add.at(weights, nearest[scored], row_weights)
        return cls.of_rule(rates, weights, class_sizes(rows[scored])[:, 0])

    def check(self, n_classes: int) -> None:
        for array in (self.probabilities, self.weights):
            require_array(array, np.float32, len(self.weights), n_classes)
        require_array(self.sizes, float, n_classes)
        require(min(self.weights.min(), self.sizes.min()) >= 0, "scored rows")


@dataclass(frozen=True)
class Promise(Part):
    """The kind of new row that a set of curves is for, and any held-out rows kept."""

    tag = "promise"
    is_new: bool = False  # Training had no row of its group.
    is_later: bool = False  # Its time is beyond training's.
    scored: ScoredRows | None = None

    def check(self, n_classes: int) -> None:
        require({type(self.is_new), type(self.is_later)} == {bool}, "promise")
        if self.scored is not None:
            ScoredRows.check(self.scored, n_classes)
