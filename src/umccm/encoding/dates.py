"""What a date tells of a row, without letting a model memorise the calendar.

The instant of the rows' time says which days were bad in training, and every later row
would count as the last of them. So dates yield what recurs: their place in the day, the
week and the year, and their distance from the rows' time. `trend.py` has the rest.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.graph import Tensor, hstack
from umccm.core.parts import Part, require
from umccm.encoding.curves import QuantileCurves
from umccm.encoding.step import (
    Learnt,
    SeparableStep,
    Step,
    TrainingTable,
    require_columns,
)
from umccm.parsing.dates import DAY, HOUR, YEAR
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.effects import recurs
from umccm.roles.patterns import follows, reach

WEEK = 7 * DAY
_MID_JANUARY = 14 * DAY  # of 1970
_WEEKDAY_OF_1970 = 3  # It began on a Thursday, and Monday is 0.
# The Gregorian calendar, in days.
_FROM_MARCH_OF_0_TO_1970 = 719_468
_FOUR_CENTURIES, _CENTURY, _FOUR_YEARS = 146_097, 36_524, 1461
_FIVE_MONTHS = 153  # From March on, the months' lengths repeat in runs of five.


def _hour(seconds: Any) -> Any:
    return seconds % DAY / HOUR


def _weekday(seconds: Any) -> Any:
    return (seconds // DAY + _WEEKDAY_OF_1970) % 7


def _month(seconds: Any) -> Any:
    """Return the month, 1 to 12, by arithmetic alone: ONNX has no calendar.

    Years are counted from March, so that a leap day is the last day of its year.
    """
    day = (seconds // DAY + _FROM_MARCH_OF_0_TO_1970) % _FOUR_CENTURIES
    leap_days = (
        day // (_FOUR_YEARS - 1) - day // _CENTURY + day // (_FOUR_CENTURIES - 1)
    )
    year = (day - leap_days) // 365
    day_of_year = day - (year * 365 + year // 4 - year // 100)
    months_since_march = (day_of_year * 5 + 2) // _FIVE_MONTHS
    return (months_since_march + 2) % 12 + 1


def _season(seconds: Any) -> Any:
    """Return the days to the nearest 15 January. Unlike months, they have no break."""
    since_midsummer = (seconds - _MID_JANUARY + YEAR / 2) % YEAR
    return abs(since_midsummer - YEAR / 2) / DAY


CALENDAR_PARTS: dict[str, Callable[[Any], Any]] = {  # of arrays, and of ONNX tensors
    "hour": _hour,
    "weekday": _weekday,
    "month": _month,
    "season": _season,
}
_CYCLES = {"hour": DAY, "weekday": WEEK, "month": YEAR, "season": YEAR}


@dataclass(frozen=True)
class DatePart(Part):
    """A number that is derived from a date."""

    tag = "date-part"
    column: int
    name: str  # a part of the calendar, "span" or "era"
    time: int = 0  # A span is the seconds since this column.
    era: float = 1.0  # An era's length in seconds. Only models of format 2 have one.

    @classmethod
    def span(cls, schema: Schema, column: int) -> Self:
        """Return a date's distance from the rows' time, in seconds."""
        return cls(column, "span", schema.time_column)

    @property
    def inputs(self) -> list[int]:
        """The columns that it reads."""
        return [self.column, self.time] if self.name == "span" else [self.column]

    def __call__(self, columns: Any) -> Any:
        """Derive it from `Values`, or from the columns of an ONNX graph."""
        seconds = columns[self.column]
        if self.name == "span":
            return seconds - columns[self.time]
        if self.name == "era":
            return seconds // self.era
        return CALENDAR_PARTS[self.name](seconds)

    def check(self, schema: Schema) -> None:
        require(self.name in (*CALENDAR_PARTS, "span", "era"), "part of a date")
        require(0 < self.era < np.inf, "part of a date")
        require_columns(self.inputs, schema.measured)


@dataclass(frozen=True)
class DateParts(SeparableStep):
    """The numbers that dates yield, each on its quantile curve."""

    tag = "date-parts"
    parts: list[DatePart]
    curves: QuantileCurves

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        parts = _useful_parts(table)
        if not parts:
            return []
        curves = QuantileCurves.learn(_derived(parts, table.values))
        return [Learnt(cls(parts, curves))]

    @property
    def inputs(self) -> list[int]:
        return sorted({column for part in self.parts for column in part.inputs})

    @cached_property
    def sources(self) -> Indices:
        return np.array([[part.column] for part in self.parts], np.intp)

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return [f"{given[part.column]}_{part.name}" for part in self.parts]

    def transform(self, values: Values) -> Points:
        return self.curves(_derived(self.parts, values))

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        return self.curves.export(hstack([part(read) for part in self.parts]))

    def only(self, outputs: Indices) -> Self:
        parts = [self.parts[output] for output in outputs]
        return replace(self, parts=parts, curves=self.curves.only(outputs))

    def check(self, schema: Schema) -> None:
        require(isinstance(self.parts, list) and self.parts, "dates")
        for part in self.parts:
            DatePart.check(part, schema)
        QuantileCurves.check(self.curves, len(self.parts))


def _derived(parts: list[DatePart], values: Values) -> Floats:
    numbers = np.empty((len(values), len(parts)))
    for position, part in enumerate(parts):
        numbers[:, position] = part(values)
    return numbers


def _dates(schema: Schema) -> list[int]:
    return [column for column in schema.measured.tolist() if schema.is_date[column]]


def _time_columns(table: TrainingTable) -> list[int]:
    """Return the time, and the dates that merely move with it."""
    if not table.schema.has_time:
        return []
    time, values = table.schema.time_column, table.values
    others = [j for j in _dates(table.schema) if j != time]
    return [time, *(j for j in others if follows(values[j], values[time]))]


def columns_with_instants(table: TrainingTable) -> list[int]:
    """Return the columns that must not be learnt as raw numbers: they reveal the time.

    Beside a time that is a date, that is every date, as it can be given as a span.
    """
    time_columns, dates = _time_columns(table), _dates(table.schema)
    return dates if time_columns and time_columns[0] in dates else time_columns


def _useful_parts(table: TrainingTable) -> list[DatePart]:
    """Decide what each date yields."""
    schema, values = table.schema, table.values
    rows = table.validation.rows if table.validation else None
    is_rare = None if rows is None else rows.is_rare
    dates, time_columns = _dates(schema), _time_columns(table)
    parts = [
        DatePart(column, name)
        for column in dates
        for name in _recurring_parts(values[column], is_rare, column in time_columns)
    ]
    if not time_columns or (time := time_columns[0]) not in dates:
        return parts
    spans = [DatePart.span(schema, column) for column in dates if column != time]
    return parts + [span for span in spans if _tells_more(span(values), values[time])]


def _recurring_parts(
    seconds: Floats, is_rare: Bits | None, is_time_column: bool
) -> Iterator[str]:
    """Yield the parts of the calendar that vary, and whose cycles repeat."""
    is_known = np.isfinite(seconds)
    seconds = seconds[is_known]
    is_rare = None if is_rare is None else is_rare[is_known]
    for name, cycle in _CYCLES.items():
        # If all rare rows lie within one cycle, its part would only mark that burst.
        if is_time_column and is_rare is not None and reach(seconds[is_rare]) < cycle:
            continue
        if recurs(seconds, cycle, is_rare) and _varies(seconds, name):
            yield name


def _varies(seconds: Floats, name: str) -> bool:
    """Whether some dates differ in a part of the calendar, and not just by accident."""
    if name == "hour":
        return bool(np.ptp(_hour(seconds)))
    days = np.unique(seconds // DAY)
    if name == "weekday":  # Among the firsts of months, it would only tell them apart.
        return bool(np.diff(days).min() < 7)
    return bool(np.ptp(_month(days * DAY)))


def _tells_more(span: Floats, time: Floats) -> bool:
    """Whether a date's distance from the time tells anything that the time does not."""
    if not reach(span):  # Its being missing may still tell.
        return 0 < int(np.isfinite(span).sum()) < len(span)
    return not follows(span, time)
