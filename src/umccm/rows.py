"""The encoded training rows, as the search and the committee see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import sparse

from umccm.compiled import Floats, Indices, Matrix, Points


@dataclass(frozen=True)
class Rows:
    """What is known of each row besides its columns."""

    labels: Indices  # class numbers, from 0 to n_classes - 1
    weights: Floats  # above zero
    groups: Indices  # without groups, each row is its own
    n_classes: int

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, some: Indices) -> "Rows":
        return Rows(
            self.labels[some], self.weights[some], self.groups[some], self.n_classes
        )

    @cached_property
    def by_class(self) -> list[Indices]:
        """The positions of each class's rows."""
        order = np.argsort(self.labels.astype(np.uint16), kind="stable")
        return np.split(order, np.cumsum(self.counts)[:-1])

    @cached_property
    def counts(self) -> Indices:
        """The number of rows in each class."""
        return np.bincount(self.labels, minlength=self.n_classes)

    def balanced_weights(self) -> Floats:
        """Return the weights, scaled so that each class's add up to 1."""
        totals = np.bincount(self.labels, self.weights)
        return self.weights / totals[self.labels]

    def draw(
        self, most: int | Indices, rng: Generator, appeal: Floats | None = None
    ) -> Indices:
        """Return the positions of at most `most` random rows a class, class by class.

        A row's chance grows with its `appeal`, if that is given.
        """
        drawn = []
        limits = np.broadcast_to(most, self.n_classes)
        for own, limit in zip(self.by_class, limits, strict=True):
            if len(own) <= limit:
                drawn.append(own)
            elif appeal is None:
                drawn.append(rng.choice(own, limit, replace=False))
            else:
                drawn.append(own[lottery(appeal[own], rng).argpartition(limit)[:limit]])
        return np.concatenate(drawn)


def lottery(appeal: Floats, rng: Generator) -> Floats:
    """Return tickets: the k lowest are a draw of k, by `appeal`, without replacement."""
    return rng.standard_exponential(appeal.shape) / appeal


def chances(appeal: Floats, count: int) -> Floats:
    """Return each row's approximate chance of being among `count` lottery winners."""
    rate = count / appeal.sum()
    for _ in range(8):
        shares: Floats = -np.expm1(-rate * appeal)
        rate *= count / shares.sum()
    return shares


def cross_fitting_folds(rows: Rows, n_folds: int, rng: Generator) -> Indices:
    """Deal whole groups into folds, so that each fold gets its share of each class.

    A class that lands in a single fold, such as one row or one group, cannot be both
    learnt and tested. Its rows get fold -1: always in training, never scored.
    """
    rarity = rows.counts.argsort(kind="stable").argsort().astype(np.uint16)
    rarest = np.full(rows.groups.max() + 1, rows.n_classes, np.uint16)
    np.minimum.at(rarest, rows.groups, rarity[rows.labels])
    shuffled = rng.permutation(len(rarest))
    fold_of_group = np.empty(len(rarest), np.intp)
    order = shuffled[rarest[shuffled].argsort(kind="stable")]
    fold_of_group[order] = np.arange(len(order)) % n_folds
    folds: Indices = fold_of_group[rows.groups]
    for own in rows.by_class:
        if len(own) and np.ptp(folds[own]) == 0:
            folds[own] = -1
    return folds


def dense(X: Matrix, rows: Indices | slice, columns: Indices) -> Points:
    """Return a dense block of an encoded matrix; `columns` are in rising order."""
    if sparse.issparse(X):
        return np.ascontiguousarray(X[rows][:, columns].toarray())
    if len(columns) == X.shape[1]:
        return np.ascontiguousarray(X[rows])
    return np.ascontiguousarray(
        X[:, columns][rows] if isinstance(rows, slice) else X[np.ix_(rows, columns)]
    )
