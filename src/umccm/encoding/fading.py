"""Class rates with exponential decay: log(rows observed ÷ expected), as of a tick.

To halve all old rows is the same as to double the new ones. So each row is added at a
weight that grows with its tick, the prior grows alike, and no sum is ever rewritten.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.graph import Tensor
from umccm.core.parts import Part, require, require_array
from umccm.core.rows import Rows
from umccm.encoding.clock import Clock


class Pace(NamedTuple):
    """How fast one rate decays, and how it is smoothed."""

    name: str
    halvings: int  # the number of half-lives in the training span
    # The rows of a class that every entity is taken to have had. Little is expected in
    # a short time, so with a large prior a run of good rows would not show.
    prior_rows: float
    # A shortfall of up to this many rows is ignored. Trees would tell by it how stale a
    # history is, or whose it is, and memorise the few outbreaks of training.
    ignored_rows: float


RECENT = Pace("recent", halvings=32, prior_rows=0.03, ignored_rows=0.5)
FADING = Pace("fading", halvings=6, prior_rows=0.1, ignored_rows=0.5)
LASTING = Pace("lasting", halvings=0, prior_rows=2.0, ignored_rows=0.0)


@dataclass(frozen=True)
class FadingRates(Part):
    """A rate for each pace, and each class but the commonest."""

    tag = "fading-rates"
    names: list[str]
    growth: Floats  # (ticks, rates): the weight of a row
    prior_rows: Floats
    ignored_rows: Floats

    @classmethod
    def of(cls, clock: Clock, n_classes: int, is_changing: bool) -> Self:
        """Where entities do not change, rates that decay would only add noise."""
        paces = [RECENT, FADING, LASTING] if is_changing else [LASTING]
        rates = [(pace, k) for pace in paces for k in range(n_classes - 1)]
        spans = np.arange(clock.n_ticks) / clock.end
        return cls(
            names=[f"{pace.name}_rate{k}" for pace, k in rates],
            growth=2.0 ** np.outer(spans, [pace.halvings for pace, _ in rates]),
            prior_rows=np.array([pace.prior_rows for pace, _ in rates]),
            ignored_rows=np.array([pace.ignored_rows for pace, _ in rates]),
        )

    @property
    def width(self) -> int:
        return len(self.names)

    def terms(
        self, rows: Rows, order: Indices, weights: Floats, ticks: Indices
    ) -> Points:
        """Return what rows of weight 1 add to the observed and the expected counts.

        The result is (terms, rows), for the rows in an `order` that the `weights` and
        `ticks` have already. A row is expected to be as the table's rows of its tick
        were, so that a bad week is not blamed on an entity.
        """
        shape = len(self.growth), rows.n_classes
        cells = ticks * rows.n_classes + rows.labels[order]
        by_tick = np.bincount(cells, weights, np.prod(shape)).reshape(shape)
        totals = by_tick.sum(axis=1, keepdims=True)
        shares = by_tick / np.where(totals > 0, totals, 1)

        # A row's terms follow from its cell: (rates, ticks, classes).
        rated_classes = np.delete(np.arange(rows.n_classes), rows.counts.argmax())
        class_of_rate = np.resize(rated_classes, self.width)
        growth = self.growth.T[:, :, None]
        observed = growth * np.eye(rows.n_classes)[class_of_rate, None]
        expected = growth * shares.T[class_of_rate, :, None] * np.ones(rows.n_classes)
        cell_terms = np.concatenate([observed, expected]).reshape(2 * self.width, -1)
        return cell_terms.astype(np.float32).take(cells, axis=1)

    def __call__(self, sums: Points, ticks: Indices) -> Floats:
        """Return the rates, from the sums of the `terms` that each row reads."""
        observed, expected = sums[:, : self.width], sums[:, self.width :]
        growth = self.growth.take(ticks, axis=0)
        expected_limit = np.maximum(observed, expected - self.ignored_rows * growth)
        prior = self.prior_rows * growth
        return np.asarray(
            np.log((observed + prior) / (np.minimum(expected, expected_limit) + prior))
        )

    def export(self, sums: Tensor, ticks: Tensor) -> Tensor:
        rates = np.arange(self.width)
        observed, expected = sums.take(rates), sums.take(self.width + rates)
        growth = ticks.rows_of(self.growth).reshape(self.width)
        expected_limit = observed.apply("Max", expected - growth * self.ignored_rows)
        prior = growth * self.prior_rows
        return (
            (observed + prior) / (expected.apply("Min", expected_limit) + prior)
        ).apply("Log")

    def check(self, n_ticks: int) -> None:
        require(isinstance(self.names, list) and self.names, "rates")
        require(all(type(name) is str for name in self.names), "rates")
        require_array(self.growth, float, n_ticks, self.width)
        require_array(self.prior_rows, float, self.width)
        require_array(self.ignored_rows, float, self.width)
        require(self.growth.min() >= 1 and self.prior_rows.min() > 0, "rates")
