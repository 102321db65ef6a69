"""Dates: their zones, and the numbers that stand for them."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from umccm.core.arrays import Floats
from umccm.parsing.names import shown, spaced

Dates = NDArray[np.datetime64]

DATE_TYPE = "datetime64[us]"
MINUTE, HOUR, DAY = 60, 3600, 86_400  # In seconds.
YEAR = 31_556_952  # The mean of the Gregorian calendar, in seconds.
TICKS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_LIKELY_SECONDS = (3e8, 4.2e9)  # since 1970: from 1979 to 2103
_LIKELY_SERIALS = (3000, 80_000)  # A spreadsheet's days from 1908 on; never a year.
_SERIAL_OF_1970 = 25_569
_NAMES_A_BIRTH = re.compile(r"birth|\b(born|dob|geboren)\b|geburt|naissance|nacimiento")
_YEARS_AHEAD = 10  # A card may expire that late.


def seconds_of(dates: Dates) -> Floats:
    """Return the seconds since 1970, with NaN for a missing date."""
    return np.asarray((dates - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def as_span(seconds: Floats) -> NDArray[np.timedelta64]:
    """Return seconds as durations, with NaT for NaN."""
    return np.rint(seconds * 1e6).astype("timedelta64[us]")


def names_a_birth(name: str) -> bool:
    """Whether a column's name says that it holds dates of birth."""
    return bool(_NAMES_A_BIRTH.search(spaced(name)))


def this_year() -> int:
    """Return the year by the machine's clock, which only training may go by."""
    return int(pd.Timestamp.now().year)


def latest_year(name: str, fitted_in: int) -> int:
    """Return the last year that two digits can mean in a column, for a model."""
    return fitted_in if names_a_birth(name) else fitted_in + _YEARS_AHEAD


def zone_of(offsets: Floats) -> str:
    """Describe a column's offsets from UTC, in seconds, as `on_clock` takes them."""
    found = np.unique(offsets[~np.isnan(offsets)]).astype(int).tolist()
    return "UTC" if found == [0] else " ".join(map(str, found))


def offsets_in(zone: str) -> Floats:
    """Return the offsets that `zone_of` listed; a zone's name has none."""
    return np.array(zone.split() if re.fullmatch(r"[-\d ]+", zone) else [], float)


def wall_clock(instants: Dates, zone: str) -> Dates:
    """Return what the clocks of a named zone show at these times in UTC."""
    local = pd.DatetimeIndex(instants, tz="UTC").tz_convert(zone).tz_localize(None)
    return np.asarray(local, DATE_TYPE)


def on_clock(name: str, dates: Dates, offsets: Floats, zone: str) -> Dates:
    """Move dates that carry an offset from UTC to the clock that training went by.

    `zone` is a zone's name, or the offsets that training's text had, or empty.
    """
    zoned = ~np.isnan(offsets) & ~np.isnat(dates)
    if not zone or not zoned.any():
        return dates
    instants = dates - as_span(offsets)
    if not len(known := offsets_in(zone)):
        return np.where(zoned, wall_clock(instants, zone), dates)
    if len(known) == 1:  # The same place may since have changed to summer time.
        same_place = (abs(offsets - known[0]) == HOUR) & (offsets != 0)
        return np.where(zoned & ~same_place, instants + as_span(known), dates)
    if np.ptp(known) <= HOUR and not np.isin(offsets[zoned], known).all():
        hours = " and ".join(f"{offset / HOUR:+g}" for offset in known)
        raise ValueError(
            f"column {shown(name)} was {hours} hours from UTC in training, and is in "
            "another zone here; convert it to the zone of training"
        )
    return dates  # Rows from many places each go by their own clock.


def from_numbers(values: Floats, spelling: str | None) -> tuple[Dates, Floats]:
    """Read numbers as dates, with their offsets: by `spelling`, or by their size."""
    seconds = np.full(len(values), np.nan)
    in_utc = np.zeros(len(values), bool)
    for unit, ticks in TICKS.items():
        bounds = (-1e11, 1e11) if spelling == unit else _LIKELY_SECONDS
        fits = _within(values / ticks, bounds) & (spelling in (unit, None))
        seconds[fits], in_utc[fits] = values[fits] / ticks, True
    if spelling not in TICKS:
        serial = _within(values, _LIKELY_SERIALS)
        seconds[serial] = np.rint((values[serial] - _SERIAL_OF_1970) * DAY)
        digits = _within(values, (18000101, 22001231)) & (values == np.rint(values))
        codes, distinct = pd.factorize(values[digits].astype(np.int64))
        days = pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce")
        seconds[digits] = seconds_of(days.to_numpy(DATE_TYPE))[codes]
    return np.datetime64(0, "us") + as_span(seconds), np.where(in_utc, 0, np.nan)


def number_spelling(spelling: str | None) -> str | None:
    """Return a column's spelling if it says how numbers stand for dates."""
    return spelling if spelling in (*TICKS, "yyyymmdd") else None


def spelling_by_size(values: Floats) -> str | None:
    """Say how all these numbers could stand for dates, if they could."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for unit, ticks in TICKS.items():
        if _within(np.array([low, high]) / ticks, _LIKELY_SECONDS).all():
            return unit
    if 19000101 <= low <= high <= 21001231:
        dates = from_numbers(values, "yyyymmdd")[0]
        return "yyyymmdd" if (np.isnat(dates) == np.isnan(values)).all() else None
    return None


def _within(values: Floats, bounds: tuple[float, float]) -> NDArray[np.bool_]:
    return (values >= bounds[0]) & (values <= bounds[1])
