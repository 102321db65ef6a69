"""The fitted committee: all that a prediction needs, and nothing else."""

from dataclasses import dataclass

import numpy as np

from umccm.base.compiled import Floats, Indices, Matrix, Points
from umccm.base.rows import BLOCK, block
from umccm.committee.learners import Learner
from umccm.committee.stack import Stack


@dataclass(frozen=True)
class Member:
    """Learners that share one subset of the rows, and one of the columns."""

    columns: Indices
    learners: list[Learner]

    def fill(self, logits: Points, X: Matrix, rows: Indices) -> None:
        """Write the logits of `X[rows]` into an array (learners, classes, rows)."""
        values = block(X, rows, self.columns)
        for place, learner in enumerate(self.learners):
            learner(values, logits[place])


@dataclass(frozen=True)
class Committee:
    """The members, and the stack that they share."""

    members: list[Member]
    stack: Stack
    balanced_costs: Floats  # those under which held-out G-means is best

    def __call__(self, X: Matrix) -> Floats:
        """Return the mean of the members' probabilities, (rows, classes)."""
        stack, n_rows = self.stack, X.shape[0]
        shape = (len(self.members), len(stack.weights), len(stack.intercepts))
        probabilities = np.empty((n_rows, len(stack.intercepts)))
        for start in range(0, n_rows, BLOCK):
            rows = np.arange(start, min(start + BLOCK, n_rows))
            logits = np.empty((*shape, len(rows)), np.float32)
            for place, member in enumerate(self.members):
                member.fill(logits[place], X, rows)
            probabilities[start : start + BLOCK] = stack(logits).mean(axis=0).T
        return probabilities
