"""Read times of day and their zones, alone or as parts of dates."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Floats
from umccm.parsing.dates import HOUR, MINUTE
from umccm.parsing.spellings import named_groups

# The unit of measurement of a column of times of day. Its numbers are hours since
# midnight.
TIME_OF_DAY = "time of day"

FRACTION = r"(?:[.,]\d+)?"  # Of a second.
AM_OR_PM = "(?:[ \u202f]?[AaPp]\\.?[Mm]\\.?)?"  # Browsers put a narrow space before it.
CLOCK = rf"\d\d?:\d\d(?::\d\d{FRACTION})?{AM_OR_PM}"
OFFSET = r"[-+]\d\d(?::?\d\d)?"  # From UTC: +01, +0100 or +01:00.
_ZONE_NAME = "Z|UTC?|MSK|[A-Z]{2,4}T"  # Nearly all end in T, for time.
ZONE = rf"(?:GMT|UTC)?{OFFSET}|{_ZONE_NAME}"

# The parts of any time that a date may have, with colons, points or nothing between.
_PARTS = (
    r"^(?P<hours>\d\d?)[:.]?(?P<minutes>\d\d)"
    rf"(?:[:.]?(?P<seconds>\d\d{FRACTION}))?"
    r"[^AaPp]?(?:(?P<half>[AaPp])\.?[Mm])?"
)
_OFFSET_PARTS = re.compile(r"(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?")
# Hours ahead of UTC. The North American names are those of e-mail (RFC 5322). A name
# that is not here, such as IST, which three countries use, gives no offset.
_NAMED_OFFSETS = {
    "Z": 0, "UT": 0, "UTC": 0, "GMT": 0,
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5,
    "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
# Without a date, 09:00-12:00 is a span of time. So an offset must follow the seconds.
_WITH_OFFSET = rf"\d\d:\d\d:\d\d{FRACTION}{OFFSET}"
_WITH_ZONE_NAME = rf"{CLOCK} ?(?:{'|'.join(_NAMED_OFFSETS)})"
_ALONE = rf"^(?:{CLOCK}|{_WITH_OFFSET}|{_WITH_ZONE_NAME})$"
_NUMBERS_AND_COLONS = r"^-?\d+(:\d+)+([.,]\d+)?$"
_BARE_NUMBER = r"^\d+([.,]\d*)?$"


def is_clock(text: str) -> bool:
    """Tell whether a text is written as a time of day is, such as 8:24 PM."""
    return bool(re.match(_ALONE, text))


def are_ratios_or_durations(texts: pa.Array) -> bool:
    """Tell whether a column with times such as 12:30 holds no times of day after all.

    >>> are_ratios_or_durations(pa.array(["12:30", "90:00"]))
    True
    """
    texts = texts.filter(pc.match_substring_regex(texts, _NUMBERS_AND_COLONS))
    if not len(texts):
        return False
    are_dilutions = pc.all(pc.starts_with(texts, "1:")).as_py()  # 1:10, 1:20, 1:40
    return bool(are_dilutions or np.isnan(read_hours(texts)).any())


def read_hours(texts: pa.Array) -> Floats:
    """Return each time of day as hours since local midnight, or else NaN.

    A bare number from 0 to 24 is an hour already.

    >>> read_hours(pa.array(["8:30 PM", "20.5", "90:00", "2030"])).tolist()
    [20.5, 20.5, nan, nan]
    """
    clocks = pc.if_else(pc.match_substring_regex(texts, _ALONE), texts, None)
    bare = pc.if_else(pc.match_substring_regex(texts, _BARE_NUMBER), texts, None)
    hours = np.fmax(seconds_since_midnight(clocks) / HOUR, _floats(bare))
    return np.where(hours <= 24, hours, np.nan)


def seconds_since_midnight(clocks: pa.Array) -> Floats:
    """Read 22:08:38, 10.08.38 PM or 220838; NaN for a time that no clock shows."""
    parts = named_groups(clocks, _PARTS)
    hours, minutes = _floats(parts["hours"]), _floats(parts["minutes"])
    seconds = np.nan_to_num(_floats(parts["seconds"]))
    am_or_pm = np.asarray(pc.utf8_upper(parts["half"]))
    is_am, is_pm = am_or_pm == "A", am_or_pm == "P"
    is_12_hour = is_am | is_pm

    ends_the_day = (hours == 24) & (minutes == 0) & (seconds == 0)
    hour_exists = np.where(is_12_hour, hours <= 12, (hours <= 23) | ends_the_day)
    exists = hour_exists & (minutes < 60) & (seconds < 61)  # A leap second is 60.

    hours = np.where(is_12_hour, hours % 12 + 12 * is_pm, hours)  # 12 AM is midnight.
    return np.where(exists, HOUR * hours + MINUTE * minutes + seconds, np.nan)


def _floats(texts: pa.Array) -> Floats:
    """Convert digits with either decimal mark; an empty text becomes NaN."""
    non_empty = pc.if_else(pc.equal(texts, ""), None, texts)
    return np.asarray(pc.replace_substring(non_empty, ",", ".").cast(pa.float64()))


def read_offsets(zones: pa.Array) -> Floats:
    """Return the seconds by which each zone is ahead of UTC; NaN where it is unknown.

    >>> read_offsets(pa.array(["+01:00", "EDT", ""])).tolist()
    [3600.0, -14400.0, nan]
    """
    coded = zones.fill_null("").dictionary_encode()
    offsets = np.array([_offset(zone) for zone in coded.dictionary.to_pylist()], float)
    return offsets.take(np.asarray(coded.indices))


def _offset(zone: str) -> float:
    """Return the seconds by which one zone is ahead of UTC, or NaN."""
    if found := _OFFSET_PARTS.search(zone):
        seconds = HOUR * int(found["hours"]) + MINUTE * int(found["minutes"] or 0)
        return -seconds if found["sign"] == "-" else seconds
    return HOUR * _NAMED_OFFSETS.get(zone, np.nan)
