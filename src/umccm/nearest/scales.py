"""A *scale* turns a column's values into coordinates, for measuring distances.

Its *reading* is the feature that it takes from the column: the number itself, a date's
hour, or a category. Its *marks* map that feature to a coordinate from 0 to 1. Both
words are public, in `column_scales_`.

For a number, the marks are the knots of a piecewise linear curve: with the marks (0,
10, 100), the values 10 and 55 have the coordinates 0.5 and 0.75. For a category, they
are the coordinates themselves.

A difference counts as 1 at most, so a coordinate that is further than that from all
others, as `MISSING` is, makes a value differ from them fully.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from umccm.core.arrays import Floats
from umccm.core.compiling import for_kernel, kernel
from umccm.core.graph import Tensor, interpolated, where
from umccm.core.parts import Part, require, require_array
from umccm.encoding.dates import CALENDAR_PARTS, DatePart
from umccm.parsing.dates import DAY
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

MISSING = -2.0  # the coordinate of a missing value, and of an unlisted category
# A trend has this coordinate outside training's range. No prototype has it, so a later
# row is equally far from them all, and is not taken for the last day seen.
BEYOND = 3.0
# Unranked categories are this far apart, so that any two of them differ fully.
APART = 2.0
# A column with more categories than this is always ranked by its class rates. One with
# fewer is ranked only if there are two classes.
MANY_CATEGORIES = 10

# The last three are in days.
DATE_READINGS = (*CALENDAR_PARTS, "days", "trend", "span")
CATEGORY_READINGS = ("category", "ranked category")


@dataclass(frozen=True)
class Scale(Part):
    """How one of the user's columns enters the distance."""

    tag = "scale"
    column: int  # its position in the user's table
    reading: str  # "number", or one of the readings of dates or of categories
    # Of numbers, the ascending values whose coordinates are at even steps from 0 to 1.
    # Of categories, the coordinate of each code.
    marks: Floats
    weight: float = 1.0

    @property
    def learns_labels(self) -> bool:
        """Whether it target-encodes enough categories to leak single rows' labels."""
        return self.reading == "ranked category" and len(self.marks) > MANY_CATEGORIES

    def columns(self, schema: Schema) -> list[int]:
        """Return the user's columns that it needs."""
        if self.reading == "span":
            return DatePart.span(schema, self.column).inputs
        return [self.column]

    def read(self, schema: Schema, columns: Any) -> Any:
        """Return the scale's feature, from `Values` or from an ONNX graph's columns."""
        if self.reading in CALENDAR_PARTS:
            return DatePart(self.column, self.reading)(columns)
        if self.reading == "span":
            return DatePart.span(schema, self.column)(columns) / DAY
        values = columns[self.column]
        is_in_days = self.reading in ("days", "trend") and schema.is_date[self.column]
        return values / DAY if is_in_days else values

    def coordinates(self, feature: Any) -> Floats:
        """Return the coordinates of what `read` gave."""
        if self.reading in CATEGORY_READINGS:
            return np.asarray(self._by_code.take(feature))
        numbers = for_kernel(feature, float)
        coordinates = _interpolate(numbers, self.marks)
        if self.reading == "trend":
            coordinates[(numbers < self.marks[0]) | (numbers > self.marks[-1])] = BEYOND
        return coordinates

    @cached_property
    def _by_code(self) -> Floats:
        """The categories' coordinates. The last serves the unknown code, −1."""
        return np.append(self.marks, MISSING)

    def export(self, schema: Schema, read: dict[int, Tensor]) -> Tensor:
        """Return the rows' coordinates in an ONNX graph, from the table's columns."""
        feature: Tensor = self.read(schema, read)
        if self.reading in CATEGORY_READINGS:
            return feature.rows_of(self._by_code)
        if len(self.marks) == 1:  # The scale tells only whether a value is missing.
            return where(feature.is_nan(), MISSING, feature.zeros_like(float))
        steps = np.linspace(0, 1, len(self.marks))
        coordinates = interpolated(feature, self.marks[None], steps[None])
        if self.reading == "trend":
            is_within = feature.clip(self.marks[0], self.marks[-1]).equals(feature)
            coordinates = where(is_within.apply("Not"), BEYOND, coordinates)
        return where(feature.is_nan(), MISSING, coordinates)

    def check(self, schema: Schema) -> None:
        require(type(self.column) is int and self.column >= 0, "position")
        require(type(self.weight) is float and 0 < self.weight < np.inf, "weight")
        if self.reading in CATEGORY_READINGS:
            require(schema.kinds[self.column] == "category", "reading")
            require_array(self.marks, float, len(schema.categories[self.column]))
            return
        require(self.reading in ("number", *DATE_READINGS), "reading")
        require(set(self.columns(schema)) <= set(schema.measured.tolist()), "reading")
        require_array(self.marks, float, max(1, len(self.marks)))
        require((np.diff(self.marks) > 0).all(), "marks")


def coordinates_of(scales: list[Scale], schema: Schema, values: Values) -> Floats:
    """Return the rows' coordinates on each scale, of shape (scales, rows)."""
    return np.array([scale.coordinates(scale.read(schema, values)) for scale in scales])


def weights_of(scales: list[Scale]) -> Floats:
    """Return each scale's weight in the distance."""
    return np.array([scale.weight for scale in scales])


@kernel
def _interpolate(numbers: Floats, marks: Floats) -> Floats:
    """Return `np.interp(numbers, marks, even steps from 0 to 1)`, or `MISSING` for NaN.

    It adds up a ramp for each step, which needs no search, and so runs in SIMD.
    """
    n_steps = len(marks) - 1
    coordinates = np.zeros(len(numbers))
    for k in range(n_steps):
        low, high = marks[k], marks[k + 1]
        slope = 1 / (high - low) / n_steps
        for i in range(len(numbers)):
            coordinates[i] += (min(max(numbers[i], low), high) - low) * slope
    for i in range(len(numbers)):
        coordinates[i] = MISSING if np.isnan(numbers[i]) else coordinates[i]
    return coordinates
