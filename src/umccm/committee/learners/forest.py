"""Extra-trees that also split along the classes' principal axes.

A tree's splits are axis-aligned, so it follows an oblique boundary badly. This
forest gets more columns: *mixtures*, which are weighted sums of the given ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet, moments
from umccm.committee.learners.linear import Linear, affine, export_rounded_product
from umccm.core.arrays import Block, Points
from umccm.core.graph import Tensor, hstack
from umccm.core.matrices import empty_block
from umccm.core.parts import require, require_array
from umccm.core.trees import Trees, extra_trees

# The forest is small, as scoring tests every split of every tree.
MAX_FOREST_ROWS = 2000
N_FOREST_TREES = 12
MAX_FOREST_LEAVES = 200  # A leaf holds at least rows ÷ this, which limits the leaves.
COLUMN_SHARE_PER_SPLIT = 0.3

# Indicators add up to a constant; along that axis, trees would split rounding errors.
# So an axis is kept only if the rows' spread along it passes this share of the widest.
MIN_AXIS_WIDTH = 1e-3


@dataclass(frozen=True)
class Forest(Learner):
    """The log of the class shares in trees on the columns and on mixtures of them."""

    tag = "forest"
    keeps_directions = True  # by not seeing the constrained columns
    mixtures: Points  # (mixtures, columns)
    trees: Trees
    floor: float = 1e-9  # added to each share, to keep its log finite

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        """Mix the columns along the classes' principal axes, and the linear fit's."""
        data = data.at_most(MAX_FOREST_ROWS, rng).without_constrained()
        mixtures = _principal_axes(data)
        if data.rows.n_classes == 2:
            towards_second_class = Linear.fit(data, rng).weights[1]
            mixtures = np.vstack([mixtures, towards_second_class])
        X = _with_mixtures(np.ascontiguousarray(data.X.T), mixtures).T
        trees, _ = extra_trees(
            X,
            data.rows.labels,
            data.weights,
            n_trees=N_FOREST_TREES,
            max_features=COLUMN_SHARE_PER_SPLIT,
            min_rows=max(1, len(X) // MAX_FOREST_LEAVES),
            rng=rng,
        )
        return cls(mixtures, trees)

    def __call__(self, X: Block, out: Points) -> None:
        if len(self.mixtures):
            X = _with_mixtures(X, self.mixtures)
        self.trees(X, out)
        if len(out) == 2:
            # The trees give only the second share, which rounding may take above 1.
            np.abs(1 - out[1], out=out[0])
        np.log(out + self.floor, out=out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        # Along an axis of little spread, splits separate values that differ in their
        # last digits, so the graph must round as we do. That pads each mixture to the
        # longest, and the last may use far more columns; so it goes by itself.
        parts = [self.mixtures[:-1], self.mixtures[-1:]]
        mixed = [export_rounded_product(X, part) for part in parts if len(part)]
        shares = self.trees.export(hstack([X, *mixed]), n_classes)
        if n_classes == 2:  # From the second share p, make |p − 1| and p.
            shares = (shares.take([1, 1]) - [1, 0]).apply("Abs")
        return (shares + self.floor).apply("Log")

    def check(self, n_columns: int, n_classes: int) -> None:
        require_array(self.mixtures, np.float32, len(self.mixtures), n_columns)
        require(0 < self.floor < 1, "floor")
        Trees.check(self.trees, n_columns + len(self.mixtures), n_classes)


def _principal_axes(data: TrainingSet) -> Points:
    """Return the principal axes of the spread within the classes: (axes, columns).

    They are found among the most important columns, scaled by their importance.
    """
    columns = data.covariance_columns
    scale = data.scale[columns]
    X = data.X[:, columns]
    # Dividing by a class's size lets the rare classes' shapes count the most.
    within_classes = sum(
        moments(X[class_rows], data.rows.weights[class_rows])[1] / len(class_rows)
        for class_rows in data.rows.by_class
    )
    _, axes = np.linalg.eigh(within_classes * np.outer(scale, scale).astype(float))
    widths = (X * scale @ axes).std(axis=0)
    axes = axes[:, widths > MIN_AXIS_WIDTH * widths.max()]

    mixtures = np.zeros((axes.shape[1], len(data.scale)), np.float32)
    mixtures[:, columns] = axes.T * scale
    return mixtures


def _with_mixtures(X: Block, mixtures: Points) -> Block:
    """Return the columns of `X`, followed by their mixtures."""
    n_columns, n_rows = X.shape
    out = empty_block(n_columns + len(mixtures), n_rows)
    out[:n_columns] = X
    no_biases = np.zeros(len(mixtures), np.float32)
    affine(X, mixtures, no_biases, out[n_columns:])
    return out
