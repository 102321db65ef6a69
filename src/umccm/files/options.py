"""What the user says about how a file is written."""

from collections.abc import Sequence
from dataclasses import dataclass

from umccm.core.checks import checked_choice
from umccm.core.messages import advised
from umccm.parsing.names import several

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

    def __post_init__(self) -> None:
        # One mark may be given alone. This is how a frozen dataclass sets a field.
        object.__setattr__(self, "missing", several(self.missing))
        checked_choice("decimal", self.decimal, (None, "point", "comma"))
        checked_choice("dates", self.dates, (None, "day-first", "month-first"))
        try:
            "".encode(self.encoding)
        except LookupError:
            cause = f"unknown encoding {self.encoding!r}"
            raise ValueError(advised(cause, ENCODING_ADVICE)) from None
