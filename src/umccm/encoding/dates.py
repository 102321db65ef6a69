"""What a date tells of a row, without letting a model memorise the calendar.

The instant of the rows' time says which days were bad in training, and every later row
would count as the last of them. So dates yield what recurs: their place in the day, the
week and the year, and their distance from the rows' time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.graph import Tensor
from umccm.core.parts import Part, require
from umccm.core.rows import Rows
from umccm.parsing.dates import DAY, HOUR, YEAR, names_a_birth
from umccm.parsing.schema import Schema
from umccm.roles.patterns import follows, reach
from umccm.roles.splits import time_blocks

LEAST_CYCLES = 2  # A part of a cycle that has not come round again is an instant.
N_ERAS = 16
LIFETIME = 15 * YEAR  # Whole days over so long a range are more likely births.
IN_ORDER = 0.8  # the excess of steps one way, as a share of all steps between rows
LEAST_TREND = 0.45  # correlation between the class shares of neighbouring blocks


def _month(seconds: Any) -> Any:
    """The Gregorian calendar repeats after 400 years; here years start in March."""
    day = (seconds // DAY + 719_468) % 146_097  # since 1 March of the year 0
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= year * 365 + year // 4 - year // 100
    return ((day * 5 + 2) // 153 + 2) % 12 + 1


CALENDAR_PARTS: dict[str, Callable[[Any], Any]] = {  # of arrays, and of ONNX tensors
    "hour": lambda seconds: seconds % DAY / HOUR,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,  # Monday is 0.
    "month": _month,
}
_CYCLES = {"hour": DAY, "weekday": 7 * DAY, "month": YEAR}


@dataclass(frozen=True)
class DateFeatures(Part):
    """Numbers that are derived from dates. Columns count among the measured ones."""

    tag = "date-features"
    replaced: list[int]  # columns that are not also used as they are
    columns: list[int]
    parts: list[str]  # a part of the calendar, "span" (from the time) or "era"
    time: int = 0
    era: float = 1.0  # seconds

    def sources(self, n_measured: int) -> Indices:
        """Return the column that each number comes from."""
        kept = np.delete(np.arange(n_measured), self.replaced)
        return np.array([*kept, *self.columns], np.intp)

    @cached_property
    def _is_idle(self) -> bool:
        return not (self.replaced or self.columns)

    def __call__(self, numbers: Any) -> Any:
        """Return the columns that are used as they are, then the derived ones."""
        if self._is_idle:
            return numbers
        out = numbers[:, self.sources(numbers.shape[1])].astype(float, copy=False)
        self._derive(out.T, numbers.T)
        return out

    def export(self, numbers: list[Tensor]) -> list[Tensor]:
        """Return the same columns in an ONNX graph."""
        out = [numbers[j] for j in self.sources(len(numbers))]
        self._derive(out, numbers)
        return out

    def _derive(self, columns: Any, measured: Any) -> None:
        """Turn the last of the columns, which hold dates, into their parts."""
        for j, part in enumerate(self.parts, len(columns) - len(self.parts)):
            if part == "span":
                columns[j] = columns[j] - measured[self.time]
            elif part == "era":
                columns[j] = columns[j] // self.era
            else:
                columns[j] = CALENDAR_PARTS[part](columns[j])

    def check(self, n_measured: int) -> None:
        positions = [*self.replaced, *self.columns, *[self.time][: len(self.columns)]]
        require(
            all(type(j) is int and 0 <= j < n_measured for j in positions), "position"
        )
        require(len(self.parts) == len(self.columns) and 0 < self.era < np.inf, "dates")
        require(set(self.parts) <= {*CALENDAR_PARTS, "span", "era"}, "part of a date")


def learn_dates(schema: Schema, numbers: Any, rows: Rows | None) -> DateFeatures:
    """Decide what each date yields. Without a time, dates also stay as they are."""
    dates = [j for j, given in enumerate(schema.measured) if schema.is_date[given]]
    derived = [(j, part) for j in dates for part in _calendar_parts(numbers[:, j])]
    if "time" not in schema.kinds:
        return DateFeatures([], [j for j, _ in derived], [part for _, part in derived])
    time = schema.time_place
    clock, era = numbers[:, time], 1.0
    clocks = [time, *(j for j in dates if j != time and follows(numbers[:, j], clock))]
    # The part of a cycle in which all rare rows fell, once, would only name that burst.
    derived = [
        (j, part)
        for j, part in derived
        if j not in clocks or _rare_reach(numbers[:, j], rows) >= _CYCLES[part]
    ]
    if time in dates:
        derived += [
            (j, "span") for j in dates if j != time and _adds(numbers[:, j], clock)
        ]
        if _is_attribute(clock, schema.titles[schema.measured[time]], rows):
            derived.append((time, "era"))
            era = reach(clock) / N_ERAS or 1.0
    columns, parts = [j for j, _ in derived], [part for _, part in derived]
    return DateFeatures(dates if time in dates else clocks, columns, parts, time, era)


def _rare_reach(seconds: Floats, rows: Rows | None) -> float:
    """Return how long it is from the first to the last row of the rarer classes."""
    return reach(seconds[rows.labels != rows.counts.argmax()] if rows else seconds)


def _calendar_parts(seconds: Floats) -> Iterator[str]:
    seconds, longest = seconds[np.isfinite(seconds)], reach(seconds) / LEAST_CYCLES
    if longest >= DAY and np.ptp(seconds % DAY):
        yield "hour"
    # Among the firsts of months, say, the weekday would only tell one from another.
    if longest >= 7 * DAY and np.diff(np.unique(seconds // DAY)).min() < 7:
        yield "weekday"
    if longest >= YEAR and np.ptp(_month(np.unique(seconds // DAY) * DAY)):
        yield "month"


def _adds(date: Floats, time: Floats) -> bool:
    """Whether a date's distance from the time tells anything more."""
    span = date - time
    if not reach(span):  # Its being missing may still tell.
        return 0 < int(np.isfinite(span).sum()) < len(span)
    return not follows(span, time)


def _is_attribute(time: Floats, name: str, rows: Rows | None) -> bool:
    """Whether the time describes a row, as a birth does, so that it will recur."""
    if names_a_birth(name):
        return True
    known = np.flatnonzero(np.isfinite(time))
    steps = np.sign(np.diff(time[known]))
    is_in_order = abs(steps.sum()) >= IN_ORDER * abs(steps).sum()
    if is_in_order or np.ptp(time[known] % DAY):
        return False  # It has times of day, or follows the rows: it is the clock.
    is_long = bool(np.ptp(time[known]) > LIFETIME)
    if rows is None:
        return is_long
    blocks, rows = time_blocks(time[known]), rows[known]
    shares = np.zeros((blocks.max() + 1, rows.n_classes))
    np.add.at(shares, (blocks, rows.labels), rows.weights)
    shares = shares[shares.any(axis=1)]
    # The latest rows may just lack their labels, so a trend has to show before them.
    shares = shares[: len(shares) if is_long else 3 * len(shares) // 4 + 1]
    shares = np.sqrt(shares / shares.sum(axis=1, keepdims=True))
    shares -= shares.mean(axis=0)
    agreement, spread = np.vdot(shares[1:], shares[:-1]), np.vdot(shares, shares)
    return bool(agreement > (0 if is_long else LEAST_TREND) * spread)
