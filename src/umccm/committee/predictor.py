"""The fitted committee: all that a prediction needs, and nothing else."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from umccm.committee.learners.interface import Learner
from umccm.committee.stack import Stack
from umccm.core.arrays import Block, Floats, Indices, Matrix, Points
from umccm.core.graph import Tensor, total
from umccm.core.matrices import block, blocks, columns_of
from umccm.core.parts import Part, require, require_array, require_positions

# Rows are scored in blocks whose arrays stay in the processor's cache. The size is just
# off a power of two, at which all of a block's columns would want the same cache lines.
MAX_BLOCK_ROWS = 2048 + 64
MAX_BLOCK_CELLS = 50_000  # rows × classes


@dataclass(frozen=True)
class Member(Part):
    """Learners that share one subset of the rows, and one of the columns."""

    tag = "member"
    columns: Indices  # of the encoded matrix, ascending
    learners: list[Learner]

    def logits(self, X: Matrix, rows: Indices, n_classes: int) -> Points:
        """Return the logits of `X[rows]`, (learners, classes, rows)."""
        logits = np.empty((len(self.learners), n_classes, len(rows)), np.float32)
        self.fill(block(X, rows, self.columns), logits)
        return logits

    def fill(self, values: Block, logits: Points) -> None:
        """Write the logits of a block that has just the member's columns."""
        for i, learner in enumerate(self.learners):
            learner(values, logits[i])

    def check(self, n_columns: int, n_classes: int) -> None:
        n_used = require_positions(self.columns, n_columns)
        require((np.diff(self.columns) > 0).all(), "order of columns")
        for learner in self.learners:
            require(isinstance(learner, Learner), "learner")
            learner.check(n_used, n_classes)


@dataclass(frozen=True)
class Committee(Part):
    """The members, and the stack that they share."""

    tag = "committee"
    members: list[Member]
    stack: Stack
    balanced_costs: Floats  # those under which held-out G-means is best

    def __call__(self, X: Matrix) -> Floats:
        """Return the mean of the members' probabilities, (rows, classes)."""
        n_rows = X.shape[0]
        probabilities = np.empty((n_rows, len(self.balanced_costs)))
        for batch in blocks(n_rows, self.block_rows):
            rows = np.arange(batch.start, batch.stop)
            probabilities[batch] = self.score(block(X, rows, self.columns)).T
        return probabilities

    def score(self, values: Block) -> Floats:
        """Return the probabilities, (classes, rows), of a block of `columns`."""
        n_members, n_learners = len(self.members), len(self.stack.weights)
        shape = n_members, n_learners, len(self.balanced_costs), values.shape[1]
        logits = np.empty(shape, np.float32)
        for m, member in enumerate(self._narrowed_members):
            member.fill(columns_of(values, member.columns), logits[m])
        mean: Floats = self.stack(logits).sum(axis=0) / n_members
        return mean

    @property
    def block_rows(self) -> int:
        """How many rows to score at a time."""
        return min(MAX_BLOCK_ROWS, MAX_BLOCK_CELLS // len(self.balanced_costs))

    @cached_property
    def columns(self) -> Indices:
        """The encoded columns that some member sees."""
        return np.unique(np.concatenate([member.columns for member in self.members]))

    @cached_property
    def _narrowed_members(self) -> list[Member]:
        """The members, with their columns numbered among `columns`."""
        return [
            Member(self.columns.searchsorted(member.columns), member.learners)
            for member in self.members
        ]

    def export(self, X: Tensor) -> Tensor:
        """Return the same probabilities in an ONNX graph; `X` has just `columns`."""
        n_classes = len(self.balanced_costs)
        probabilities = []
        for member in self._narrowed_members:
            inputs = X.take(member.columns)
            logits = [learner.export(inputs, n_classes) for learner in member.learners]
            probabilities.append(self.stack.export(logits))
        return total(probabilities) / len(probabilities)

    def check(self, n_columns: int) -> None:
        n_classes = len(self.balanced_costs)
        require_array(self.balanced_costs, float, n_classes)
        require(self.members and self.balanced_costs.min() > 0, "committee")
        require(isinstance(self.stack, Stack), "stack")
        self.stack.check(n_classes)
        for member in self.members:
            require(len(member.learners) == len(self.stack.weights), "member")
            Member.check(member, n_columns, n_classes)
