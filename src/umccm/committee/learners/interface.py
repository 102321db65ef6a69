"""What a learner is, and what it is fitted on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Block, Floats, Indices, Points
from umccm.core.graph import Tensor
from umccm.core.matrices import leading
from umccm.core.parts import Part
from umccm.core.rows import Rows

MOST_LEADING = 32


@dataclass(frozen=True)
class TrainingSet:
    """A member's subset, with the scout's scale for its columns."""

    X: Points
    rows: Rows  # holds every class
    scale: Points

    @property
    def weights(self) -> Floats:
        """Row weights under which the classes count alike, averaging a half."""
        return self.rows.balanced_weights() * len(self.rows) / self.rows.n_classes / 2

    @property
    def leading(self) -> Indices:
        """The most important columns, for learners whose cost is the square of them."""
        return leading(self.scale, MOST_LEADING)

    def at_most(self, n_rows: int, rng: Generator) -> "TrainingSet":
        """Return the set, cut to about `n_rows` rows."""
        if len(self.rows) <= n_rows:
            return self
        some = self.rows.draw_in_all(n_rows, rng)
        return replace(self, X=self.X[some], rows=self.rows[some])


def moments(X: Points, weights: Floats) -> tuple[Points, Points]:
    """Return the weighted mean and covariance of some rows."""
    shares = (weights / weights.sum()).astype(np.float32)
    mean = shares @ X
    centred = (X - mean) * np.sqrt(shares)[:, None]
    return mean, centred.T @ centred


class Learner(Part, ABC):
    """A fitted model, kept as plain arrays."""

    @abstractmethod
    def __call__(self, X: Block, out: Points) -> None:
        """Fill `out`, (classes, rows), with the logits of the member's columns."""

    @abstractmethod
    def export(self, X: Tensor, n_classes: int) -> Tensor:
        """Return the same logits in an ONNX graph, (rows, classes)."""

    @abstractmethod
    def check(self, n_columns: int, n_classes: int) -> None:
        """Refuse loaded arrays that do not fit each other, or these sizes."""


LearnerFitter = Callable[[TrainingSet, Generator], Learner]
