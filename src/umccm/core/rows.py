"""The encoded training rows, as the search and the committee see them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.utils.validation import column_or_1d

from umccm.core.arrays import Bits, Block, Floats, Indices, Matrix, Points
from umccm.core.compiling import kernel
from umccm.core.labels import MAX_CLASSES, read_groups, read_labels, read_weights

BATCH_CELLS = 2**20


@dataclass(frozen=True)
class Rows:
    """What is known of each row besides its columns."""

    labels: Indices  # class numbers, from 0 to n_classes - 1
    weights: Floats  # above zero
    groups: Indices  # without groups, each row is its own
    classes: Any  # the user's label for each class number
    is_grouped: bool = False  # whether the user gave the groups

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, some: Indices | Bits) -> "Rows":
        labels, weights, groups = (
            self.labels[some],
            self.weights[some],
            self.groups[some],
        )
        return Rows(labels, weights, groups, self.classes, self.is_grouped)

    @cached_property
    def by_class(self) -> list[Indices]:
        """The positions of each class's rows."""
        order = np.argsort(self.labels.astype(np.uint16), kind="stable")
        return np.split(order, np.cumsum(self.counts)[:-1])

    @cached_property
    def counts(self) -> Indices:
        """The number of rows in each class."""
        return np.bincount(self.labels, minlength=self.n_classes)

    @property
    def frequencies(self) -> Floats:
        """Each class's share of the weight."""
        totals = np.bincount(self.labels, self.weights, self.n_classes)
        return np.asarray(totals / totals.sum())

    def renumbered(self) -> "Rows":
        """Return the rows, without the classes that have none."""
        present = self.counts > 0
        labels = (np.cumsum(present) - 1)[self.labels]
        return replace(self, labels=labels, classes=self.classes[present])

    def reweighted(self, factors: Floats | float) -> "Rows":
        """Return the rows with their weights multiplied."""
        return replace(self, weights=self.weights * factors)

    def balanced_weights(self) -> Floats:
        """Return the weights, scaled so that each class's add up to 1."""
        totals = np.bincount(self.labels, self.weights)
        return self.weights / totals[self.labels]

    def draw(self, most: int | Indices, rng: Generator) -> Indices:
        """Return the positions of at most `most` random rows a class, by class."""
        limits = np.broadcast_to(most, self.n_classes)
        return np.concatenate(
            [
                rng.choice(own, limit, replace=False) if len(own) > limit else own
                for own, limit in zip(self.by_class, limits, strict=True)
            ]
        )

    def draw_in_all(self, most: int, rng: Generator) -> Indices:
        """Draw about `most` rows in all, shared evenly among the classes."""
        return self.draw(max(16, most // self.n_classes), rng)

    def draw_scored(self, most: int, rng: Generator) -> Indices:
        """The same, for rows with a score for each class: fewer if those are many."""
        most = min(most, BATCH_CELLS // self.n_classes)
        return self.draw(max(2, most // self.n_classes), rng)


def read_rows(
    n_rows: int, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[Rows, Indices]:
    """Check `fit`'s arguments; return the rows of some weight, and their positions."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    classes, labels = read_labels(y, n_rows)
    if np.asarray(y).ndim == 2:
        column_or_1d(y, warn=True)
    weights = read_weights(sample_weight, n_rows)
    counted = np.flatnonzero(weights)
    if len(counted) < n_rows:
        left, labels = np.unique(labels[counted], return_inverse=True)
        classes, weights = classes[left], weights[counted]
    if len(classes) < 2:
        raise ValueError(
            f"y has one class ({classes.tolist()[0]!r}); at least two are needed"
            + (", with weights above zero" if len(counted) < n_rows else "")
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} distinct values, and at most {MAX_CLASSES} classes "
            "are supported; is it a quantity or an identifier?"
        )
    # Beside the heaviest, far lighter rows would vanish in rounding, classes with them.
    weights = np.maximum(weights / weights.max(), 1e-9)
    if groups is None:
        return Rows(labels, weights, np.arange(len(labels)), classes), counted
    groups = read_groups(groups, n_rows, counted)
    return Rows(labels, weights, groups, classes, is_grouped=True), counted


def sampling_keys(draw_weight: Floats, rng: Generator) -> Floats:
    """Return keys whose k lowest are a weighted draw without replacement."""
    return rng.standard_exponential(draw_weight.shape) / draw_weight


def inclusion_probabilities(draw_weight: Floats, count: int) -> Floats:
    """Return each row's approximate chance to be among `count` that are drawn."""
    rate = count / draw_weight.sum()
    for _ in range(8):
        shares: Floats = -np.expm1(-rate * draw_weight)
        rate *= count / shares.sum()
    return shares


def cross_fitting_folds(rows: Rows, n_folds: int, rng: Generator) -> Indices:
    """Deal whole groups into folds, so that each fold gets its share of each class.

    A class that lands in a single fold, such as one row or one group, cannot be both
    learnt and tested. Its groups get fold -1: always in training, never scored.
    """
    rarity = rows.counts.argsort(kind="stable").argsort().astype(np.uint16)
    rarest = np.full(rows.groups.max() + 1, rows.n_classes, np.uint16)
    np.minimum.at(rarest, rows.groups, rarity[rows.labels])
    fold_of_group = np.empty(len(rarest), np.intp)
    for _ in range(10):  # Where groups mix classes, one may share a fold by bad luck.
        shuffled = rng.permutation(len(rarest))
        order = shuffled[rarest[shuffled].argsort(kind="stable")]
        fold_of_group[order] = np.arange(len(order)) % n_folds
        members = (rows.groups[own] for own in rows.by_class if len(own))
        unsplit = [groups for groups in members if np.ptp(fold_of_group[groups]) == 0]
        if not any(np.ptp(groups) for groups in unsplit):
            break
    for groups in unsplit:
        fold_of_group[groups] = -1
    return fold_of_group[rows.groups]


def blocks(n_rows: int, size: int = 2048) -> Iterator[slice]:
    """Cut rows into runs; by default so short that their arrays stay in the cache."""
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def batches(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into runs of a few megabytes."""
    return blocks(n_rows, max(1, BATCH_CELLS // max(1, width)))


def block(X: Matrix, rows: Indices, columns: Indices) -> Block:
    """Return part of an encoded matrix, dense and transposed."""
    if isinstance(X, np.ndarray):
        return _gather(X, rows, columns)
    return np.ascontiguousarray(X[rows][:, columns].toarray(order="F").T)


@kernel
def _gather(X: Points, rows: Indices, columns: Indices) -> Block:
    out = np.empty((len(columns), len(rows)), np.float32)
    for start in range(0, len(rows), 16):  # 16 values fill a line of the cache.
        for j in range(len(columns)):
            column = np.uintp(columns[j])
            for i in range(start, min(start + 16, len(rows))):
                out[j, np.uintp(i)] = X[np.uintp(rows[np.uintp(i)]), column]
    return out


def dense(X: Matrix, rows: Indices, columns: Indices) -> Points:
    """Return part of an encoded matrix, dense."""
    if isinstance(X, np.ndarray) and len(columns) == X.shape[1]:
        return X.take(rows, axis=0)
    return np.ascontiguousarray(block(X, rows, columns).T)


def leading(scores: Any, count: int) -> Indices:
    """Return the positions of the `count` highest scores, in rising order."""
    return np.sort(np.argsort(-scores, kind="stable")[:count])
