"""A column while its role is being decided."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats, Indices
from umccm.parsing.cells import may_have_lost_digits
from umccm.parsing.columns import Kind, ParsedColumn, is_whole


@dataclass
class Column(ParsedColumn):
    """A parsed column, with the kind that it has so far."""

    kind: Kind = "number"
    reason: str = ""  # Why it is left out, or is an ID or the time.
    doubt: str = ""  # A warning about a column that is used as a number.

    @classmethod
    def of(cls, parsed: ParsedColumn) -> "Column":
        """Start with the declared kind, or else with the type of the values."""
        by_type: Kind = "date" if parsed.is_date else "number"
        if parsed.numbers is None:
            by_type = "category"
        attributes = {each.name: getattr(parsed, each.name) for each in fields(parsed)}
        return cls(**attributes, kind=parsed.declared or by_type)

    @property
    def is_declared(self) -> bool:
        """Whether the user declared its kind."""
        return self.declared is not None

    @property
    def may_drop(self) -> bool:
        """Whether it may be left out: the user neither declared it nor kept it."""
        return not self.is_declared and not self.is_kept

    @property
    def heading(self) -> str:
        """The name for the heuristics. A column with none is usually a row index."""
        return self.name if self.has_heading else "index"

    @property
    def values(self) -> pd.Series:
        """Its numbers, for pandas' methods, which skip NaN."""
        return pd.Series(self.numbers, copy=False)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers that are not dates."""
        return self.numbers is not None and not self.is_date and is_whole(self.numbers)

    @property
    def has_merged_numbers(self) -> bool:
        """Whether some of its numbers differ only in digits that a float lacks."""
        if self.numbers is None or not may_have_lost_digits(self.numbers):
            return False
        return bool(self.values.nunique() <= self.codes.max())

    @property
    def may_be_unit(self) -> bool:
        """Whether its type and the user's options allow it to be a unit's ID."""
        if self.is_kept or self.is_returning:
            return False
        is_undeclared_integer = (
            self.kind == "number" and self.may_drop and self.is_whole
        )
        return self.kind == "category" or is_undeclared_integer

    def cells(self, rows: Indices) -> Floats:
        """Return some rows' numbers, or their categories' codes; NaN if missing."""
        if self.numbers is not None:
            return self.numbers[rows]
        codes = self.codes[rows]
        return np.where(codes < 0, np.nan, codes)
