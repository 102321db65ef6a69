"""The ways to sort rows into categories, for target encoding.

Each gives a row a code from 0 to `count` − 1, or −1 if training knew no such value.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.compiling import for_kernel, kernel
from umccm.core.graph import Tensor, steps_reached, where
from umccm.core.parts import Part, require, require_array
from umccm.encoding.step import require_columns
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values


@dataclass(frozen=True)
class CategoryCodes(Part):
    """The categories of a category column."""

    tag = "category-codes"
    column: int

    def count(self, schema: Schema) -> int:
        return len(schema.categories[self.column])

    def __call__(self, values: Values) -> Indices:
        return np.asarray(values[self.column])

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        return read[self.column]

    def check(self, schema: Schema) -> None:
        require_columns([self.column], schema.categorical)


@dataclass(frozen=True)
class NumberCodes(Part):
    """The values of a column of numbers that act as categories, as postcodes do."""

    tag = "number-codes"
    column: int
    known: Floats  # ascending

    @classmethod
    def learn(cls, column: int, numbers: Floats) -> Self:
        """As with categories, a value is known if training had it twice."""
        distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        return cls(column, distinct[counts > 1].astype(float))

    def count(self, schema: Schema) -> int:
        return len(self.known)

    def __call__(self, values: Values) -> Indices:
        return positions_among(self.known, values[self.column])

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        return export_positions_among(self.known, read[self.column])

    def check(self, schema: Schema) -> None:
        require_columns([self.column], schema.measured)
        require_rising_numbers(self.known, least=1)


@dataclass(frozen=True)
class Periods(Part):
    """Stretches of the rows' time. Any time outside training's range is unknown."""

    tag = "periods"
    column: int
    borders: Floats  # where each starts, and where the last has just ended

    def count(self, schema: Schema) -> int:
        return len(self.borders) - 1

    def __call__(self, values: Values) -> Indices:
        periods = self.borders.searchsorted(values[self.column], "right") - 1
        return np.where(periods == len(self.borders) - 1, -1, periods)  # NaN too

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        periods = steps_reached(read[self.column], self.borders[None]) - 1
        return where(periods.equals(len(self.borders) - 1), -1, periods)

    def check(self, schema: Schema) -> None:
        require_columns([self.column], schema.measured)
        require_rising_numbers(self.borders, least=2)


Codes: TypeAlias = CategoryCodes | NumberCodes | Periods


def positions_among(known: Floats, numbers: Any) -> Indices:
    """Return where each number is among the sorted `known`, or −1 if it is not."""
    counts = np.array([len(known)], np.intp)
    positions: Indices = positions_among_each(known, counts, numbers[None])[0]
    return positions


def positions_among_each(known: Floats, counts: Indices, numbers: Any) -> Indices:
    """Do the same for each row of `numbers`, with the next `counts[row]` of `known`."""
    positions = np.zeros(numbers.shape, np.intp)
    _bisect(known, counts, for_kernel(numbers, float), positions)
    return positions


@kernel
def _bisect(known: Floats, counts: Indices, numbers: Floats, out: Indices) -> None:
    """Run a binary search for all the numbers in step; `out` starts as zeros.

    No search waits for another, and none branches. So it takes a fraction of the time
    of `searchsorted`. The indices are unsigned, which spares a test for negative ones.
    """
    start = 0
    for row in range(len(counts)):
        n_left = counts[row]
        while n_left > 1:
            half = n_left // 2
            for i in range(numbers.shape[1]):
                middle = known[np.uintp(start + out[row, i] + half)]
                out[row, i] += half * (middle <= numbers[row, i])
            n_left -= half
        for i in range(numbers.shape[1]):
            is_known = known[np.uintp(start + out[row, i])] == numbers[row, i]
            out[row, i] = out[row, i] if is_known else -1
        start += counts[row]


def export_positions_among(known: Floats, numbers: Tensor) -> Tensor:
    """Return the same positions in an ONNX graph."""
    nearest = steps_reached(numbers, known[None]) - 1
    is_known = nearest.rows_of(known).equals(numbers)
    return where(is_known.apply("Not"), -1, nearest)


def require_rising_numbers(numbers: Floats, least: int) -> None:
    """Refuse anything but an array of `least` or more ascending numbers."""
    require_array(numbers, float, max(least, len(numbers)))
    require((np.diff(numbers) > 0).all(), "order of numbers")
