"""A ridge regression on Gaussian bumps around a few of the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet
from umccm.committee.learners.linear import Linear
from umccm.core.arrays import Block, Indices, Points
from umccm.core.distances import MOST_NEAR, squared_distances
from umccm.core.graph import Tensor
from umccm.core.matrices import leading
from umccm.core.parts import require_array, require_positions

N_LANDMARKS, LEAST_OF_A_CLASS, MOST_LANDMARKS = 24, 6, 256
MOST_ROWS = 4000
WIDTH = 2**0.5  # of a bump, where the scaled columns' variances add up to 1
PENALTY = 0.03


@dataclass(frozen=True)
class KernelLearner(Learner):
    """A linear map of exp(−d²), for the distance d to each stored row."""

    tag = "gaussian-kernel"
    columns: Indices
    scale: Points
    vectors: Points  # (stored rows, columns), scaled
    output: Linear

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        columns, data = leading(data.scale, MOST_NEAR), data.at_most(MOST_ROWS, rng)
        scale = data.scale[columns] / np.float32(WIDTH)
        points = np.ascontiguousarray((data.X[:, columns] * scale).T)
        each = max(N_LANDMARKS // data.rows.n_classes, LEAST_OF_A_CLASS)
        landmarks = rng.permutation(data.rows.draw(each, rng))[:MOST_LANDMARKS]
        vectors = np.ascontiguousarray(points.T[landmarks])
        bumps = np.exp(-squared_distances(vectors, points))
        return cls(columns, scale, vectors, Linear.ridge(bumps.T, data, PENALTY))

    def distances(self, X: Block) -> Points:
        """Return the squared distances, (stored rows, rows)."""
        X = X.take(self.columns, 0)
        X *= self.scale[:, None]
        return squared_distances(self.vectors, X)

    def __call__(self, X: Block, out: Points) -> None:
        bumps = self.distances(X)
        self.output(np.exp(np.negative(bumps, out=bumps), out=bumps), out)

    def export_distances(self, X: Tensor) -> Tensor:
        """Return the squared distances in a graph, (rows, stored rows)."""
        X, vectors = X.take(self.columns) * self.scale, self.vectors.astype(float)
        # In doubles, the expanded square loses nothing that float32 would keep.
        lengths = (X * X).reduce("Sum") + (vectors**2).sum(axis=1)
        squared: Tensor = lengths - X @ (2 * vectors.T)
        return squared

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        bumps = self.export_distances(X).apply("Neg").apply("Exp")
        return self.output.export(bumps, n_classes)

    def check(self, n_columns: int, n_classes: int) -> None:
        n_used = require_positions(self.columns, n_columns)
        require_array(self.scale, np.float32, n_used)
        require_array(self.vectors, np.float32, len(self.vectors), n_used)
        self.output.check(len(self.vectors), n_classes)
