"""A column while its role is being decided."""

from dataclasses import dataclass, fields

import pandas as pd

from umccm.parsing.columns import Kind, ParsedColumn


@dataclass
class Column(ParsedColumn):
    """A parsed column, with the kind that it has so far."""

    kind: Kind = "number"
    reason: str = ""  # Why it is left out, or is an identifier or the time.

    @classmethod
    def of(cls, parsed: ParsedColumn) -> "Column":
        """Start from the user's word, or else from the type of the values."""
        by_type: Kind = "date" if parsed.is_date else "number"
        if parsed.numbers is None:
            by_type = "category"
        parts = {each.name: getattr(parsed, each.name) for each in fields(parsed)}
        return cls(**parts, kind=parsed.declared or by_type)

    @property
    def is_declared(self) -> bool:
        """Whether its kind is the user's word."""
        return self.declared is not None

    @property
    def may_drop(self) -> bool:
        """Whether it is for us to leave it out."""
        return not self.is_declared and not self.is_kept

    @property
    def heading(self) -> str:
        """The name to judge it by. One with none is mostly a program's row index."""
        return self.name if self.has_heading else "index"

    @property
    def values(self) -> pd.Series:
        """Its numbers, for pandas' methods, which pass over missing ones."""
        return pd.Series(self.numbers, copy=False)
