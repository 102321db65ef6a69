"""A scale gives each value of a column a place, and so says how far apart two are.

Places on a line run from 0 to 1. A difference counts as 1 at most, so a place that is
further than that from all others makes a value differ from them fully.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from umccm.core.arrays import Floats
from umccm.core.compiling import kernel
from umccm.core.graph import Tensor, interpolated, where
from umccm.core.parts import Part, require, require_array
from umccm.encoding.dates import CALENDAR_PARTS, DatePart
from umccm.parsing.dates import DAY
from umccm.parsing.schema import Schema

MISSING = -2.0  # the place of a missing value, and of a category that is not listed
APART = 2.0  # between the places of categories that are only the same or different


DATE_READINGS = (*CALENDAR_PARTS, "days", "span")  # The last two are in days.
CATEGORY_READINGS = ("category", "ranked category")


@dataclass(frozen=True)
class Scale(Part):
    """How one of the user's columns enters the distance."""

    tag = "scale"
    column: int  # its position in the user's table
    reading: str  # "number", or one of the readings of dates or of categories
    # Rising values at even steps from place 0 to 1; or each known category's place.
    marks: Floats
    weight: float = 1.0

    def columns(self, schema: Schema) -> list[int]:
        """Return the user's columns that it needs."""
        if self.reading == "span":
            return DatePart.span(schema, self.column).inputs
        return [self.column]

    def read(self, schema: Schema, columns: Any) -> Any:
        """Return what the marks apply to, from `Values` or from an ONNX graph's."""
        if self.reading in CALENDAR_PARTS:
            return DatePart(self.column, self.reading)(columns)
        if self.reading == "span":
            return DatePart.span(schema, self.column)(columns) / DAY
        own = columns[self.column]
        return own / DAY if self.reading == "days" else own

    def place(self, read: Any) -> Floats:
        """Return the places of what was read."""
        if self.reading in CATEGORY_READINGS:
            return np.asarray(np.append(self.marks, MISSING).take(read))
        return _on_line(np.require(read, float, ("C", "W")), self.marks)

    def export(self, schema: Schema, read: dict[int, Tensor]) -> Tensor:
        """Return the rows' places in an ONNX graph, from the table's columns."""
        own: Tensor = self.read(schema, read)
        if self.reading in CATEGORY_READINGS:
            return own.rows_of(np.append(self.marks, MISSING))
        steps = np.linspace(0, 1, len(self.marks))
        if len(steps) == 1:
            return where(own.is_nan(), MISSING, own.zeros_like(float))
        places = interpolated(own, self.marks[None], steps[None])
        return where(own.is_nan(), MISSING, places)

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


@kernel
def _on_line(numbers: Floats, marks: Floats) -> Floats:
    """`numpy.interp` to even steps, as a sum of ramps, which runs in SIMD."""
    places, n_steps = np.zeros(len(numbers)), len(marks) - 1
    for k in range(n_steps):
        low, high = marks[k], marks[k + 1]
        slope = 1 / (high - low) / n_steps
        for i in range(len(numbers)):
            places[i] += (min(max(numbers[i], low), high) - low) * slope
    for i in range(len(numbers)):
        places[i] = MISSING if np.isnan(numbers[i]) else places[i]
    return places
