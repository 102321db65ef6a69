"""What a learner is, and what it is fitted on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Block, Floats, Indices, Points
from umccm.core.graph import Tensor
from umccm.core.matrices import leading
from umccm.core.parts import Part
from umccm.core.rows import Rows

MAX_COVARIANCE_COLUMNS = 32  # The cost of a covariance is quadratic in its columns.


@dataclass(frozen=True)
class TrainingSet:
    """A member's subset, with the scout's scale for its columns."""

    X: Points
    rows: Rows  # holds every class
    scale: Points  # a factor for each column, which grows with its importance
    # Under monotone constraints, for each column: 1 if the second class's logit must
    # never fall as it grows, -1 if it must never rise, or 0.
    directions: Floats | None = None
    n_invented: int = 0  # how many of the columns, the last ones, are invented

    @property
    def weights(self) -> Floats:
        """Row weights under which the classes count alike, averaging a half."""
        rows = self.rows
        averaging_one = rows.balanced_weights() * len(rows) / rows.n_classes
        return averaging_one / 2  # The learners' penalties are tuned to this scale.

    @property
    def covariance_columns(self) -> Indices:
        """The most important columns, for the learners that fit a covariance.

        No invented one is among them. A formula is a function of other columns, so the
        rows would lie on a curved surface, which no Gaussian fits.
        """
        n_given = max(1, len(self.scale) - self.n_invented)
        return leading(self.scale[:n_given], MAX_COVARIANCE_COLUMNS)

    def at_most(self, n_rows: int, rng: Generator) -> "TrainingSet":
        """Return the set, or a sample of up to about `n_rows` of its rows."""
        if len(self.rows) <= n_rows:
            return self
        drawn = self.rows.draw_in_all(n_rows, rng)
        return replace(self, X=self.X[drawn], rows=self.rows[drawn])

    def without_constrained(self) -> "TrainingSet":
        """Return the set with zeros for the values and scale of constrained columns."""
        if self.directions is None:
            return self
        is_free = self.directions == 0
        X, scale = self.X * is_free, self.scale * is_free
        return replace(self, X=X, scale=scale, directions=None)


def moments(X: Points, weights: Floats) -> tuple[Points, Points]:
    """Return the weighted mean and covariance of some rows."""
    shares = (weights / weights.sum()).astype(np.float32)
    mean = shares @ X
    # Each side of the product below carries the root of a row's share.
    centred = (X - mean) * np.sqrt(shares)[:, None]
    return mean, centred.T @ centred


class Learner(Part, ABC):
    """A fitted model, kept as plain arrays."""

    # Whether its `fit` obeys `TrainingSet.directions`. If not, constraints rule it out.
    keeps_directions: ClassVar[bool] = False
    # A learner that is slow to score stays only if it clearly helps on held-out rows.
    is_slow: ClassVar[bool] = False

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
