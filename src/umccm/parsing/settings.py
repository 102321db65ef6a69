"""How the training table was written, so that new rows are read in the same way."""

from dataclasses import dataclass, field, replace
from datetime import MAXYEAR
from typing import Any

from umccm.core.parts import Part, require
from umccm.parsing.names import shown

# The default for the model files of release 0.2, which do not record their year.
_YEAR_OF_OLDER_FILES = 2027


@dataclass(frozen=True)
class ReadSettings(Part):
    """The formats of the training table's values. The dicts' keys are column names."""

    tag = "read-settings"
    conventions: list[str] = field(default_factory=list)  # such as "comma", "day-first"
    missing: list[str] = field(default_factory=list)  # the user's own markers
    units: dict[str, str] = field(default_factory=dict)  # of measurement, such as "kg"
    # Each column's own format: a convention, a `strptime` pattern, or a numeric date
    # format such as "yyyymmdd". `conventions` has those that all columns agreed on.
    spellings: dict[str, str] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)  # see `dates.on_clock`
    durations: list[str] = field(default_factory=list)  # the columns that held them
    # Other spellings of a column's categories, for ONNX, which matches texts exactly.
    variants: dict[str, list[str]] = field(default_factory=dict)
    fitted_in: int = _YEAR_OF_OLDER_FILES  # it settles the century of a two-digit year

    def renamed(self, names: dict[str, str]) -> "ReadSettings":
        """Return the settings of only the columns in `names`, under their new names."""

        def rename(by_column: dict[str, Any]) -> dict[str, Any]:
            return {names[old]: v for old, v in by_column.items() if old in names}

        return replace(
            self,
            units=rename(self.units),
            spellings=rename(self.spellings),
            zones=rename(self.zones),
            durations=[names[old] for old in self.durations if old in names],
            variants=rename(self.variants),
        )

    def __or__(self, other: "ReadSettings") -> "ReadSettings":
        """Merge two settings. Where both have an entry for a column, `other` wins."""
        return replace(
            self,
            conventions=_union(self.conventions, other.conventions),
            missing=_union(self.missing, other.missing),
            units=self.units | other.units,
            spellings=self.spellings | other.spellings,
            zones=self.zones | other.zones,
            durations=_union(self.durations, other.durations),
            variants=self.variants | other.variants,
        )

    def require_durations(self, name: str) -> None:
        """Refuse durations in a column that held numbers, whose unit is unknown."""
        if name not in self.durations:
            raise ValueError(
                f"column {shown(name)} held numbers in training, and holds durations "
                "here; give them as numbers, in the unit of training"
            )

    def check(self) -> None:
        texts = self.conventions + self.missing + self.durations
        texts += [*self.units.values(), *self.spellings.values(), *self.zones.values()]
        for variants in self.variants.values():
            require(isinstance(variants, list), "reading rules")
            texts += variants
        require(all(isinstance(text, str) for text in texts), "reading rules")
        require(type(self.fitted_in) is int and 0 < self.fitted_in < MAXYEAR, "year")


def _union(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))
