"""The fitted committee: all that a prediction needs, and nothing else."""

from dataclasses import dataclass

import numpy as np

from umccm.committee.learners import Learner
from umccm.committee.stack import Stack
from umccm.compiled import Floats, Indices, Matrix
from umccm.rows import dense

BLOCK = 1024  # rows at a time: their working arrays stay in the processor's cache


@dataclass(frozen=True)
class Member:
    """Learners that share one subset of the rows, and one of the columns."""

    columns: Indices
    learners: list[Learner]

    def fill(self, logits: Floats, X: Matrix, rows: Indices | slice) -> None:
        """Write the logits of `X[rows]` into an array (learners, classes, rows)."""
        points, n_classes = dense(X, rows, self.columns), logits.shape[1]
        for place, learner in enumerate(self.learners):
            logits[place] = learner(points, n_classes).T


@dataclass(frozen=True)
class Committee:
    """The members, and the stack that they share."""

    members: list[Member]
    stack: Stack

    def __call__(self, X: Matrix) -> Floats:
        """Return the mean of the members' probabilities, (rows, classes)."""
        stack, n_rows = self.stack, X.shape[0]
        shape = (len(self.members), len(stack.weights), len(stack.intercepts))
        probabilities = np.empty((n_rows, len(stack.intercepts)))
        for start in range(0, n_rows, BLOCK):
            rows = slice(start, start + BLOCK)
            logits = np.empty((*shape, min(BLOCK, n_rows - start)))
            for place, member in enumerate(self.members):
                member.fill(logits[place], X, rows)
            probabilities[rows] = stack(logits).sum(axis=0).T / len(self.members)
        return probabilities
