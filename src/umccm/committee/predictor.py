"""The fitted committee: all that a prediction needs, and nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from umccm.committee.learners.interface import Learner
from umccm.committee.stack import Stack
from umccm.core.arrays import Block, Floats, Indices, Matrix, Points
from umccm.core.graph import Tensor, total
from umccm.core.matrices import block, blocks
from umccm.core.parts import Part, require, require_array, require_positions

# Rows are scored in blocks whose arrays stay in the processor's cache. The size is just
# off a power of two, at which all of a block's columns would want the same cache lines.
MAX_BLOCK_ROWS = 4096 + 64
MAX_BLOCK_CELLS = 50_000  # rows × classes


@dataclass(frozen=True)
class Member(Part):
    """Learners that share one subset of the rows, and one of the columns."""

    tag = "member"
    columns: Indices  # of the encoded matrix, ascending
    learners: list[Learner]

    def check(self, n_columns: int, n_classes: int) -> None:
        n_used = require_positions(self.columns, n_columns)
        require((np.diff(self.columns) > 0).all(), "order of columns")
        for learner in self.learners:
            require(isinstance(learner, Learner), "learner")
            learner.check(n_used, n_classes)


def logits_of(
    members: list[Member], X: Matrix, rows: Indices, n_classes: int
) -> Points:
    """Return the logits of `X[rows]`, (members, learners, classes, rows)."""
    n_learners = len(members[0].learners)
    logits = np.empty((len(members), n_learners, n_classes, len(rows)), np.float32)
    for m, (member, values) in enumerate(_with_blocks(members, X, rows)):
        for i, learner in enumerate(member.learners):
            learner(values, logits[m, i])
    return logits


def _with_blocks(
    members: list[Member], X: Matrix, rows: Indices
) -> Iterator[tuple[Member, Block]]:
    """Yield each member with its own columns of `X[rows]`."""
    width = X.shape[1]
    if 2 * len(members[0].columns) < width:  # A member sees little of a wide table.
        yield from ((member, block(X, rows, member.columns)) for member in members)
        return
    whole = block(X, rows, np.arange(width))
    for member in members:
        sees_all = len(member.columns) == width
        yield member, whole if sees_all else whole.take(member.columns, axis=0)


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
        n_classes = len(self.balanced_costs)
        probabilities = np.empty((n_rows, n_classes))
        for batch in blocks(n_rows, min(MAX_BLOCK_ROWS, MAX_BLOCK_CELLS // n_classes)):
            rows = np.arange(batch.start, batch.stop)
            logits = logits_of(self.members, X, rows, n_classes)
            probabilities[batch] = self.stack(logits).sum(axis=0).T
        probabilities /= len(self.members)
        return probabilities

    @property
    def columns(self) -> Indices:
        """The encoded columns that some member sees."""
        return np.unique(np.concatenate([member.columns for member in self.members]))

    def narrowed(self) -> "Committee":
        """Return the committee for a matrix that has just `columns`."""
        columns = self.columns
        members = [
            Member(columns.searchsorted(member.columns), member.learners)
            for member in self.members
        ]
        return replace(self, members=members)

    def export(self, X: Tensor) -> Tensor:
        """Return the same probabilities in an ONNX graph; `X` has just `columns`."""
        n_classes = len(self.balanced_costs)
        probabilities = []
        for member in self.narrowed().members:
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
