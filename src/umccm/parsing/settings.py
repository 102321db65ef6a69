"""What later rows need to know of how the training table was written."""

from dataclasses import dataclass, field, replace
from datetime import MAXYEAR
from typing import Any

from umccm.core.parts import Part, require

_BY_COLUMN = ("units", "spellings", "zones", "variants")
_YEAR_OF_OLDER_FILES = 2027  # Of release 0.2, whose model files do not record theirs.


@dataclass(frozen=True)
class ReadSettings(Part):
    """How the training table's values were spelt. Columns go by their names."""

    tag = "read-settings"
    conventions: list[str] = field(default_factory=list)  # such as "comma", "day-first"
    missing: list[str] = field(default_factory=list)  # the user's own marks
    units: dict[str, str] = field(default_factory=dict)
    # A column's own convention, or how its numbers stand for dates.
    spellings: dict[str, str] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)  # see `dates.on_clock`
    durations: list[str] = field(default_factory=list)  # the columns that held them
    # Other spellings of a column's categories, for scorers that match exactly.
    variants: dict[str, list[str]] = field(default_factory=dict)
    fitted_in: int = _YEAR_OF_OLDER_FILES  # it settles the century of a two-digit year

    def renamed(self, names: dict[str, str]) -> "ReadSettings":
        """Return the settings of these columns only, under their new names."""
        changes: dict[str, Any] = {
            part: {names[n]: v for n, v in getattr(self, part).items() if n in names}
            for part in _BY_COLUMN
        }
        durations = [names[name] for name in self.durations if name in names]
        return replace(self, durations=durations, **changes)

    def __or__(self, other: "ReadSettings") -> "ReadSettings":
        mine, theirs = vars(self), vars(other)
        joined: dict[str, Any] = {
            part: mine[part] | theirs[part]
            if part in _BY_COLUMN
            else list(dict.fromkeys(mine[part] + theirs[part]))
            for part in mine
            if part != "fitted_in"
        }
        return replace(self, **joined)

    def check(self) -> None:
        texts = self.conventions + self.missing + self.durations
        texts += [*self.units.values(), *self.spellings.values(), *self.zones.values()]
        texts = sum(self.variants.values(), texts)
        require(all(isinstance(text, str) for text in texts), "reading rules")
        require(type(self.fitted_in) is int and 0 < self.fitted_in < MAXYEAR, "year")
