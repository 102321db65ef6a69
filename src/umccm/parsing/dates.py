"""Time zones, and dates that are stored as numbers.

A *numeric format* is "yyyymmdd", or a unit of Unix time from `UNITS_PER_SECOND`.
"""

import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from umccm.core.arrays import Floats
from umccm.parsing.names import shown, spaced

Dates = NDArray[np.datetime64]

DATE_TYPE = "datetime64[us]"
MINUTE, HOUR, DAY = 60, 3600, 86_400  # In seconds.
YEAR = 31_556_952  # The mean of the Gregorian calendar, in seconds.
# How many of each unit of Unix time make a second.
UNITS_PER_SECOND = {
    "seconds": 1,
    "milliseconds": 1e3,
    "microseconds": 1e6,
    "nanoseconds": 1e9,
}

# A number is taken for a date only within these bounds.
_LIKELY_SECONDS = (3e8, 4.2e9)  # Unix time from 1979 to 2103.
_POSSIBLE_SECONDS = (-1e11, 1e11)  # 3,000 years either way, where the unit is known.
_LIKELY_YYYYMMDD = (1900_01_01, 2100_12_31)
_POSSIBLE_YYYYMMDD = (1800_01_01, 2200_12_31)  # In a column known to hold dates.
_LIKELY_SERIALS = (3000, 80_000)  # A spreadsheet's days from 1908 on; never a year.
_SERIAL_OF_1970 = 25_569

_NAMES_A_BIRTH = re.compile(r"birth|\b(born|dob|geboren)\b|geburt|naissance|nacimiento")
# A two-digit year may lie up to this many years after the fit, as a card's expiry does.
_YEARS_AHEAD = 10


def seconds_of(dates: Dates) -> Floats:
    """Return the seconds since 1970, with NaN for a missing date."""
    return np.asarray((dates - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def as_span(seconds: Floats) -> NDArray[np.timedelta64]:
    """Return seconds as durations, with NaT for NaN."""
    return np.rint(seconds * UNITS_PER_SECOND["microseconds"]).astype("timedelta64[us]")


def names_a_birth(name: str) -> bool:
    """Whether a column's name says that it holds dates of birth."""
    return bool(_NAMES_A_BIRTH.search(spaced(name)))


def this_year() -> int:
    """Return the current year. Only training uses it, so scores never depend on it."""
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
    lists_offsets = re.fullmatch(r"[-\d ]+", zone)
    return np.array(zone.split() if lists_offsets else [], float)


def wall_clock(instants: Dates, zone: str) -> Dates:
    """Return what the clocks of a named zone show at these times in UTC."""
    # Given only a name, pandas 2 takes pytz's rules, whose summer time ends in 2037.
    rules = ZoneInfo(zone) if "/" in zone or zone.isalnum() else zone
    local = pd.DatetimeIndex(instants, tz="UTC").tz_convert(rules).tz_localize(None)
    return np.asarray(local, DATE_TYPE)


def on_clock(name: str, dates: Dates, offsets: Floats, zone: str) -> Dates:
    """Convert dates that carry a UTC offset to the training table's local time.

    `zone` is a zone's name, or the offsets that training's text had, or empty.
    """
    has_offset = ~np.isnan(offsets) & ~np.isnat(dates)
    if not zone or not has_offset.any():
        return dates
    instants = dates - as_span(offsets)
    training_offsets = offsets_in(zone)
    if len(training_offsets) == 0:  # The zone has a name, and so rules for summer time.
        return np.where(has_offset, wall_clock(instants, zone), dates)
    if len(training_offsets) == 1:
        # An hour's difference is taken for the same place in another season. But not so
        # for UTC, to which programs convert times from anywhere.
        same_place = (abs(offsets - training_offsets[0]) == HOUR) & (offsets != 0)
        return np.where(
            has_offset & ~same_place, instants + as_span(training_offsets), dates
        )
    # Training had a place's summer and winter time, but not the days when they change.
    is_one_place = np.ptp(training_offsets) <= HOUR
    if is_one_place and not np.isin(offsets[has_offset], training_offsets).all():
        hours = " and ".join(f"{offset / HOUR:+g}" for offset in training_offsets)
        raise ValueError(
            f"column {shown(name)} was {hours} hours from UTC in training, and is in "
            "another zone here; convert it to the zone of training"
        )
    return dates  # Rows from many places each keep their local time.


def from_numbers(values: Floats, date_format: str | None) -> tuple[Dates, Floats]:
    """Read numbers as dates: by `date_format`, or by their magnitude.

    The offsets that are returned too are 0 for Unix time, which is in UTC, and NaN
    for a spreadsheet's serial number or for 20240131, which have no zone.
    """
    seconds = _from_unix_time(values, date_format)
    offsets = np.where(np.isnan(seconds), np.nan, 0)
    if date_format not in UNITS_PER_SECOND:
        is_serial = _within(values, _LIKELY_SERIALS)
        seconds[is_serial] = np.rint((values[is_serial] - _SERIAL_OF_1970) * DAY)
        is_yyyymmdd = _within(values, _POSSIBLE_YYYYMMDD) & (values == np.rint(values))
        seconds[is_yyyymmdd] = _from_yyyymmdd(values[is_yyyymmdd])
    return np.datetime64(0, "us") + as_span(seconds), offsets


def _from_unix_time(values: Floats, date_format: str | None) -> Floats:
    """Return seconds, or NaN. Without a format, the magnitude gives the unit."""
    seconds = np.full(len(values), np.nan)
    bounds = _LIKELY_SECONDS if date_format is None else _POSSIBLE_SECONDS
    for unit, per_second in UNITS_PER_SECOND.items():
        if date_format in (unit, None):
            fits = _within(values / per_second, bounds)
            seconds[fits] = values[fits] / per_second
    return seconds


def _from_yyyymmdd(values: Floats) -> Floats:
    """Return seconds since 1970, or NaN for a day that the calendar lacks."""
    codes, distinct = pd.factorize(values.astype(np.int64))
    days = pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce")
    return seconds_of(days.to_numpy(DATE_TYPE).take(codes))


def numeric_format(date_format: str | None) -> str | None:
    """Return a column's date format if it is a numeric format; otherwise None."""
    return date_format if date_format in (*UNITS_PER_SECOND, "yyyymmdd") else None


def format_by_magnitude(values: Floats) -> str | None:
    """Return the numeric format under which all values are plausible dates, or None."""
    extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    for unit, per_second in UNITS_PER_SECOND.items():
        if _within(extremes / per_second, _LIKELY_SECONDS).all():
            return unit
    if not _within(extremes, _LIKELY_YYYYMMDD).all():
        return None
    dates, _ = from_numbers(values, "yyyymmdd")
    are_all_days = (np.isnat(dates) == np.isnan(values)).all()
    return "yyyymmdd" if are_all_days else None


def _within(values: Floats, bounds: tuple[float, float]) -> NDArray[np.bool_]:
    low, high = bounds
    return (low <= values) & (values <= high)
