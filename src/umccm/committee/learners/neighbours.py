"""Distance-weighted nearest neighbours, searched for in one cell of an index.

They find what smooth learners and small trees cannot: rare rows that lie scattered
between many clusters of common ones.

To compare a row with every stored one would be slow. So k-means divides the space into
cells, and each cell lists the stored rows in and around it. A row is compared with the
cells' centres, and then with the list of the nearest (an *inverted file*).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet
from umccm.committee.learners.linear import Linear
from umccm.core.arrays import Block, Indices, Points
from umccm.core.clusters import k_means
from umccm.core.compiling import summing_kernel
from umccm.core.distances import squared_distances
from umccm.core.graph import Tensor, hstack
from umccm.core.matrices import columns_of, leading
from umccm.core.parts import require, require_array, require_positions

# These bound the time that a row takes to score.
MAX_STORED_ROWS = 6000
MAX_NEIGHBOUR_COLUMNS = 32
ROWS_PER_LIST = 128
# The lists overlap, since a row's neighbours may lie across its cell's border. A stored
# row is on this many of them, on average.
LISTS_PER_ROW = 3
N_K_MEANS_STEPS = 2  # The cells need only be about even in size.

# A vote falls with this power of the distance, so the nearest few rows decide.
POWER = 8
MAX_POWER = 16  # in a model file
# This is added to each squared distance, so that an equal row's vote is finite. The
# scaled columns' variances add up to 1.
OFFSET = 0.005
MIN_VOTES = 1e-20  # Every class gets these, as a list may have none of its rows.


@dataclass(frozen=True)
class Neighbours(Learner):
    """A class's logit is the log of its stored rows' votes."""

    tag = "neighbours"
    is_slow = True
    columns: Indices
    scale: Points
    vectors: Points  # the stored rows, scaled: (rows, columns)
    centres: Points  # (cells, columns)
    lists: Indices  # positions in `vectors`, (cells, rows of a list)
    output: Linear  # Its weights, (classes, stored rows), say whom each row votes for.
    offset: float = OFFSET
    power: int = POWER

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        """Store the rows in their most important columns, and index them."""
        data = data.at_most(MAX_STORED_ROWS, rng)
        columns = leading(data.scale, MAX_NEIGHBOUR_COLUMNS)
        scale = data.scale[columns]
        # In random order, so that a full list does not favour one class.
        order = rng.permutation(len(data.X))
        vectors = np.ascontiguousarray(data.X[order][:, columns] * scale)
        centres, lists = _index(vectors, rng)

        classes = np.arange(data.rows.n_classes)
        weights = (data.rows.labels[order] == classes[:, None]) * data.weights[order]
        biases = np.full(len(classes), MIN_VOTES, np.float32)
        output = Linear(weights.astype(np.float32), biases)
        return cls(columns, scale, vectors, centres, lists, output, OFFSET, POWER)

    @cached_property
    def _by_cell(self) -> tuple[Points, Points]:
        """Each list's rows and weights: (cells, columns or classes, rows of a list)."""
        vectors = self.vectors[self.lists].transpose(0, 2, 1)
        weights = self.output.weights[:, self.lists].transpose(1, 0, 2)
        return np.ascontiguousarray(vectors), np.ascontiguousarray(weights)

    @cached_property
    def _centres_by_column(self) -> Block:
        return np.ascontiguousarray(self.centres.T)

    def __call__(self, X: Block, out: Points) -> None:
        points = np.ascontiguousarray(columns_of(X, self.columns).T) * self.scale
        cells = squared_distances(points, self._centres_by_column).argmin(axis=1)
        order = cells.argsort()  # The rows of a cell then find its list in the cache.
        _votes(points, cells, order, *self._by_cell, self.offset, self.power, out)
        out += self.output.biases[:, None]
        np.log(out, out=out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        points = X.take(self.columns) * self.scale
        cells = points.squared_distances(self.centres).apply("Neg").argmax()
        vectors, weights = self._by_cell

        # One column at a time, since rows × columns × a list would be too large.
        points = points.astype(np.float32)
        squared = X.graph.constant(self.offset, np.float32)
        for j in range(len(self.columns)):
            gaps = cells.rows_of(vectors[:, j]) - points.take([j])
            squared += gaps * gaps
        votes = squared.apply("Pow", -self.power / 2)
        by_class = [
            (votes * cells.rows_of(weights[:, k])).reduce("Sum")
            for k in range(n_classes)
        ]
        return (hstack(by_class).astype(float) + self.output.biases).apply("Log")

    def check(self, n_columns: int, n_classes: int) -> None:
        n_used = require_positions(self.columns, n_columns)
        n_cells, list_length = self.lists.shape
        require_array(self.scale, np.float32, n_used)
        require_array(self.vectors, np.float32, len(self.vectors), n_used)
        require_array(self.centres, np.float32, n_cells, n_used)
        require_positions(self.lists.ravel(), len(self.vectors))
        require(n_cells > 0 and list_length > 0, "lists")
        require(n_cells == 1 or list_length <= ROWS_PER_LIST, "lists")
        self.output.check(len(self.vectors), n_classes)
        require(0 < self.offset < 1, "offset")
        require(type(self.power) is int and 0 < self.power <= MAX_POWER, "power")


def _index(vectors: Points, rng: Generator) -> tuple[Points, Indices]:
    """Return the cells' centres, and each cell's list of rows."""
    list_length = min(ROWS_PER_LIST, len(vectors))
    n_cells = max(1, LISTS_PER_ROW * len(vectors) // ROWS_PER_LIST)
    by_column = np.ascontiguousarray(vectors.T)
    centres, _ = k_means(by_column, n_cells, N_K_MEANS_STEPS, rng)

    # A cell lists its own rows, and then those that are the least far from joining it.
    distances = np.sqrt(squared_distances(centres, by_column))
    margins = distances - distances.min(axis=0)
    lists = margins.argpartition(list_length - 1, axis=1)[:, :list_length]
    return centres, np.ascontiguousarray(lists)


@summing_kernel
def _votes(
    points: Points,
    cells: Indices,
    order: Indices,
    vectors: Points,
    weights: Points,
    offset: float,
    power: int,
    out: Points,
) -> None:
    """Fill `out`, (classes, points), with the weighted votes of each point's list."""
    _, n_columns, list_length = vectors.shape
    squared = np.empty(list_length, np.float32)
    inverses = np.empty(list_length, np.float32)
    votes = np.empty(list_length, np.float32)
    for i in order:
        cell = cells[i]
        for k in range(list_length):
            squared[k] = offset
        for j in range(n_columns):
            x = points[i, j]
            for k in range(list_length):
                gap = vectors[cell, j, k] - x
                squared[k] += gap * gap

        for k in range(list_length):
            inverses[k] = np.float32(1) / np.sqrt(squared[k])
            votes[k] = inverses[k]
        for _ in range(power - 1):  # Multiplying runs in SIMD, and `**` does not.
            for k in range(list_length):
                votes[k] *= inverses[k]

        for class_number in range(len(out)):
            total = np.float32(0)
            for k in range(list_length):
                total += weights[cell, class_number, k] * votes[k]
            out[class_number, i] = total
