"""The training rows' labels, weights and groups, as every stage of a fit sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.utils.validation import column_or_1d

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.labels import MAX_CLASSES, read_groups, read_labels, read_weights
from umccm.core.matrices import BATCH_CELLS

# When a budget of rows is divided among many classes, the limit per class is never
# below these: the first in `draw_in_all`, and the second in `draw_scored`.
MIN_DRAWN_PER_CLASS = 16
MIN_SCORED_PER_CLASS = 2

# Weights are raised to at least this share of the largest. Smaller ones would be lost
# in rounding, and a whole class could be lost with them.
MIN_RELATIVE_WEIGHT = 1e-9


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

    def __getitem__(self, selection: Indices | Bits) -> "Rows":
        """Return some of the rows. All classes stay, even those left without a row."""
        return Rows(
            labels=self.labels[selection],
            weights=self.weights[selection],
            groups=self.groups[selection],
            classes=self.classes,
            is_grouped=self.is_grouped,
        )

    @cached_property
    def by_class(self) -> list[Indices]:
        """The positions of each class's rows."""
        # NumPy sorts 16-bit integers in linear time, and `MAX_CLASSES` fits in them.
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
        """Drop the classes that have no rows, and renumber the labels without gaps."""
        is_present = self.counts > 0
        new_numbers = np.cumsum(is_present) - 1
        return replace(
            self, labels=new_numbers[self.labels], classes=self.classes[is_present]
        )

    def reweighted(self, factors: Floats | float) -> "Rows":
        """Return the rows with their weights multiplied."""
        return replace(self, weights=self.weights * factors)

    @property
    def is_rare(self) -> Bits:
        """Whether each row is of another class than the commonest."""
        return np.asarray(self.labels != self.counts.argmax())

    @property
    def n_rare(self) -> int:
        """The number of rows outside the commonest class."""
        return len(self) - int(self.counts.max())

    def balanced_weights(self) -> Floats:
        """Return the weights, scaled so that each class's add up to 1."""
        totals = np.bincount(self.labels, self.weights)
        return self.weights / totals[self.labels]

    def effective_weights(self) -> Floats:
        """Return weights that add up to the number of rows they are worth."""
        return self.weights * float(effective_size(self.weights) / self.weights.sum())

    def draw(self, max_per_class: int | Indices, rng: Generator) -> Indices:
        """Sample up to `max_per_class` rows of each class; return their positions."""
        limits = np.broadcast_to(max_per_class, self.n_classes)
        drawn = [
            rng.choice(class_rows, limit, replace=False)
            if len(class_rows) > limit
            else class_rows
            for class_rows, limit in zip(self.by_class, limits, strict=True)
        ]
        return np.concatenate(drawn)

    def draw_in_all(self, max_rows: int, rng: Generator) -> Indices:
        """Sample up to about `max_rows` rows, with the same limit for each class."""
        return self.draw(max(MIN_DRAWN_PER_CLASS, max_rows // self.n_classes), rng)

    def draw_scored(self, max_rows: int, rng: Generator) -> Indices:
        """Like `draw_in_all`, but few enough that (rows, classes) fits in a batch."""
        max_rows = min(max_rows, BATCH_CELLS // self.n_classes)
        return self.draw(max(MIN_SCORED_PER_CLASS, max_rows // self.n_classes), rng)


def effective_size(weights: Floats) -> float:
    """Return how many equally weighted rows these weights are worth (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def read_rows(
    n_rows: int, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[Rows, Indices]:
    """Check `fit`'s arguments; return the rows of weight above 0, and their positions.

    A class all of whose rows have weight 0 is dropped with them.
    """
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    classes, labels = read_labels(y, n_rows)
    if np.asarray(y).ndim == 2:
        column_or_1d(y, warn=True)  # scikit-learn's users expect its warning.

    weights = read_weights(sample_weight, n_rows)
    kept_rows = np.flatnonzero(weights)
    drops_rows = len(kept_rows) < n_rows
    if drops_rows:
        remaining, labels = np.unique(labels[kept_rows], return_inverse=True)
        classes = classes[remaining]
        weights = weights[kept_rows]
    _check_number_of_classes(classes, drops_rows)
    weights = np.maximum(weights / weights.max(), MIN_RELATIVE_WEIGHT)

    if groups is None:
        return Rows(labels, weights, np.arange(len(labels)), classes), kept_rows
    groups = read_groups(groups, n_rows, kept_rows)
    return Rows(labels, weights, groups, classes, is_grouped=True), kept_rows


def _check_number_of_classes(classes: Any, drops_rows: bool) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has one class ({classes.tolist()[0]!r}); at least two are needed"
            + (", with weights above zero" if drops_rows else "")
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} distinct values, and at most {MAX_CLASSES} classes "
            "are supported; is it a quantity or an identifier?"
        )
