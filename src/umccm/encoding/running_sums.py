"""Each entity's running sums over the ticks of a clock, and how to look them up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from umccm.core.arrays import Bits, Indices, Points
from umccm.core.graph import Tensor, steps_reached, where
from umccm.core.parts import Part, require, require_array


@dataclass(frozen=True)
class RunningSums(Part):
    """An *entry* for each entity and each tick in which it had rows.

    The entry holds the sums of the entity's rows up to the end of that tick.
    """

    tag = "running-sums"
    n_ticks: int
    keys: Indices  # of the entries, ascending: the entity's code × `n_ticks` + the tick
    sums: Points  # a row of zeros, and then a row for each entry

    @classmethod
    def learn(cls, codes: Indices, ticks: Indices, n_ticks: int, terms: Points) -> Self:
        """Add up `terms`, of shape (terms, rows). A row of code -1 is no entity's."""
        order = entry_order(codes, ticks, n_ticks)[np.count_nonzero(codes < 0) :]
        keys = codes[order] * n_ticks + ticks[order]
        # One sum over all rows, less its value at each entity's start, would let the
        # rounding errors of other entities' later rows through.
        frame = pd.DataFrame(terms.take(order, axis=1).T, copy=False)
        running = frame.groupby(codes[order], sort=False).cumsum().to_numpy(np.float32)
        is_last = _is_last_of_run(keys)
        sums = np.insert(running[is_last], 0, 0, axis=0)
        return cls(n_ticks, keys[is_last], np.ascontiguousarray(sums))

    def before(self, codes: Indices, ticks: Indices) -> Points:
        """Return the sums of each entity's rows before a tick, of at most `n_ticks`."""
        starts = codes * self.n_ticks
        n_before = self.keys.searchsorted(starts + ticks)
        # The last entry before that may be another entity's, or there may be none.
        is_own = (self.keys[n_before - 1] >= starts) & (n_before > 0)
        return self.sums.take(n_before * is_own, axis=0)

    def export(self, codes: Tensor, ticks: Tensor) -> Tensor:
        """Return the same sums in an ONNX graph, as doubles."""
        starts = codes * self.n_ticks
        last_key = (starts + ticks - 1).astype(float)
        n_before = steps_reached(last_key, self.keys[None].astype(float))
        is_others = (n_before - 1).rows_of(self.keys) < starts
        sums = where(is_others, 0, n_before).rows_of(self.sums)
        return sums.reshape(self.sums.shape[1]).astype(float)

    def thinned(self, most_numbers: int) -> Self:
        """Keep each entity's last entry in ever longer periods, until they fit.

        A row then reads older sums, but never later ones. Rows after training read the
        final sums, which always stay.
        """
        entities, ticks = divmod(self.keys, self.n_ticks)
        is_kept, period = np.ones(len(self.keys), bool), 1
        while (
            is_kept.sum() * self.sums.shape[1] > most_numbers and period < self.n_ticks
        ):
            period *= 2
            is_kept = _is_last_of_run(entities * self.n_ticks + ticks // period)
        sums = self.sums[np.r_[True, is_kept]]
        return replace(self, keys=self.keys[is_kept], sums=sums)

    def check(self, n_ticks: int, width: int) -> None:
        require(self.n_ticks == n_ticks and len(self.keys) > 0, "history")
        require_array(self.keys, np.intp, len(self.keys))
        require(
            self.keys[0] >= 0 and (np.diff(self.keys) > 0).all(), "order of numbers"
        )
        require_array(self.sums, np.float32, len(self.keys) + 1, width)


def entry_order(codes: Indices, ticks: Indices, n_ticks: int) -> Indices:
    """Return the rows' positions by entity, then by tick, and then as they came."""
    # Unique keys need no stable sort, which is several times slower.
    keys = (codes * n_ticks + ticks) * len(codes) + np.arange(len(codes))
    return np.sort(keys) % len(codes)


def _is_last_of_run(keys: Indices) -> Bits:
    return np.asarray(np.diff(keys, append=-1) != 0)
