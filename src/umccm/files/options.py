"""What the user says about how a file is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from umccm.core.checks import checked_choice
from umccm.core.messages import advised
from umccm.parsing.names import several
from umccm.parsing.spellings.dates import check_pattern, is_pattern

ENCODING_ADVICE = "name the right one with encoding=, such as cp1252 or utf-16"


@dataclass(frozen=True)
class Options:
    """The options for reading a file; `read_table` describes each."""

    sheet: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header: int | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    date_patterns: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # One marker may be given alone. This is how a frozen dataclass sets a field.
        object.__setattr__(self, "missing", several(self.missing))
        checked_choice("decimal", self.decimal, (None, "point", "comma"))
        self._check_date_patterns()
        checked_choice("dates", self.dates, (None, "day-first", "month-first"))
        try:
            "".encode(self.encoding)
        except LookupError:
            cause = f"unknown encoding {self.encoding!r}"
            raise ValueError(advised(cause, ENCODING_ADVICE)) from None

    def _check_date_patterns(self) -> None:
        if is_pattern(self.dates):
            cause = f"{self.dates!r} is a pattern, not an order of day and month"
            raise ValueError(
                advised(cause, "give it, with its column, to date_patterns=")
            )
        if not isinstance(self.date_patterns, Mapping):
            raise ValueError(
                'date_patterns must be a dict such as {"opened": "%d%m%y"}; '
                f"got {self.date_patterns!r}"
            )
        for pattern in self.date_patterns.values():
            check_pattern(pattern)
