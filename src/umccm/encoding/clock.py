"""The rows' time, counted in *ticks*: periods that had about equally many rows.

Counted this way, an outlying date, a pause or a growing business does not distort time.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.core.graph import Tensor, steps_reached
from umccm.core.parts import Part, require, require_array
from umccm.roles.splits import time_borders

# Training has a tick for every `ROWS_PER_TICK` rows, within these limits.
MAX_TICKS = 256
MIN_TICKS = 24
ROWS_PER_TICK = 50  # so that no single row sets the table's rate in its tick
# New rows are assumed to come within this share of the training span after its end.
HORIZON = 1 / 3
# An early row is lagged by at most this share of the time before it. It keeps some
# history, as later rows will have.
MAX_LAG_SHARE = 0.7
GOLDEN_RATIO = (5**0.5 + 1) / 2  # The fractions of its multiples spread evenly.


@dataclass(frozen=True)
class Clock(Part):
    """Training's rows are in the ticks below `end`. It runs on to the horizon."""

    tag = "clock"
    column: int
    borders: Floats  # where each tick but the first starts
    end: int

    @classmethod
    def learn(cls, column: int, time: Floats) -> Self:
        """Beyond training, ticks are as long as its last ones were on average."""
        n_ticks = np.clip(len(time) // ROWS_PER_TICK, MIN_TICKS, MAX_TICKS)
        inner = time_borders(time, n_ticks)
        n_beyond = int(np.ceil(HORIZON * len(inner)))
        recent = inner[-n_beyond - 1 :]
        length = np.ptp(recent) / n_beyond
        training_end = np.nextafter(np.nanmax(time), np.inf)
        beyond = training_end + length * np.arange(n_beyond + 1)
        return cls(column, np.union1d(inner, beyond), len(inner) + 1)

    @property
    def n_ticks(self) -> int:
        """The number of ticks. The last has all the time beyond the horizon."""
        return len(self.borders) + 1

    def __call__(self, time: Floats) -> Indices:
        """Return each row's tick. One without a time gets 0, which has no past."""
        return np.where(np.isnan(time), 0, self.borders.searchsorted(time, "right"))

    def export(self, time: Tensor) -> Tensor:
        return steps_reached(time, self.borders[None])

    def training_lags(self, ticks: Indices, rng: Generator) -> Indices:
        """Draw by how many ticks each training row's history is out of date.

        They are log-uniform, so that learners see fresh history as well as stale.
        """
        lags = (self._max_lags(ticks) + 1) ** rng.random(len(ticks)) - 1
        return np.asarray(np.rint(lags), np.intp)

    def later_lags(self, ticks: Indices) -> Indices:
        """Return the lags of rows that stand for later ones: even, up to the horizon.

        Each tick is thus tested as if training had ended on a date of its own.
        """
        all_ticks = np.arange(self.n_ticks)
        lags = all_ticks * GOLDEN_RATIO % 1 * self._max_lags(all_ticks)
        return np.rint(lags).astype(np.intp)[ticks]

    def _max_lags(self, ticks: Indices) -> Floats:
        horizon = len(self.borders) - self.end
        return np.asarray(np.minimum(horizon, MAX_LAG_SHARE * ticks))

    def check(self) -> None:
        require_array(self.borders, float, len(self.borders))
        require((np.diff(self.borders) > 0).all(), "order of numbers")
        require(type(self.end) is int and 0 < self.end <= len(self.borders), "clock")
