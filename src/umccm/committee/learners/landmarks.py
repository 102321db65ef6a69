"""A ridge regression on Gaussian (RBF) kernels around a few rows, the *landmarks*."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet
from umccm.committee.learners.linear import Linear
from umccm.core.arrays import Block, Indices, Points
from umccm.core.distances import MAX_DISTANCE_COLUMNS, squared_distances
from umccm.core.graph import Tensor
from umccm.core.matrices import columns_of, leading
from umccm.core.parts import require_array, require_positions

# Scoring takes a distance to every landmark, so they are few. The classes share them.
N_LANDMARKS = 24
# Each class gets at least this many, unless that makes more than `MAX_LANDMARKS`.
MIN_LANDMARKS_PER_CLASS = 6
MAX_LANDMARKS = 256

MAX_KERNEL_ROWS = 4000  # A sample is enough for this few inputs.
MIN_KERNEL_PENALTY = 0.03
# The scaled columns' variances add up to 1, so this is a typical distance between rows.
BUMP_WIDTH = 2**0.5


@dataclass(frozen=True)
class KernelLearner(Learner):
    """A linear map of exp(−d²), for the distance d to each landmark."""

    tag = "gaussian-kernel"
    columns: Indices
    scale: Points
    vectors: Points  # (landmarks, columns), scaled
    output: Linear

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        """Draw landmarks from each class, and regress on the kernels around them."""
        data = data.at_most(MAX_KERNEL_ROWS, rng)
        columns = leading(data.scale, MAX_DISTANCE_COLUMNS)
        scale = data.scale[columns] / np.float32(BUMP_WIDTH)
        points = np.ascontiguousarray((data.X[:, columns] * scale).T)

        per_class = max(N_LANDMARKS // data.rows.n_classes, MIN_LANDMARKS_PER_CLASS)
        # Shuffled, so that the limit does not fall on the last classes alone.
        landmarks = rng.permutation(data.rows.draw(per_class, rng))[:MAX_LANDMARKS]
        vectors = np.ascontiguousarray(points.T[landmarks])
        kernels = np.exp(-squared_distances(vectors, points))
        output = Linear.ridge(kernels.T, data, MIN_KERNEL_PENALTY)
        return cls(columns, scale, vectors, output)

    def __call__(self, X: Block, out: Points) -> None:
        scaled = columns_of(X, self.columns) * self.scale[:, None]
        squared = squared_distances(self.vectors, scaled)
        np.negative(squared, out=squared)  # In place, which spares two arrays.
        kernels = np.exp(squared, out=squared)
        self.output(kernels, out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        scaled = X.take(self.columns) * self.scale
        kernels = scaled.squared_distances(self.vectors).apply("Neg").apply("Exp")
        return self.output.export(kernels, n_classes)

    def check(self, n_columns: int, n_classes: int) -> None:
        n_used = require_positions(self.columns, n_columns)
        require_array(self.scale, np.float32, n_used)
        require_array(self.vectors, np.float32, len(self.vectors), n_used)
        self.output.check(len(self.vectors), n_classes)
