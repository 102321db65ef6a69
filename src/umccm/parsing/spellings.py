"""The ways people write numbers, dates and missing values.

A text such as 1.234 or 01/02/2024 has two readings. The readers here return one array
for each convention, with NaN or NaT where a text makes no sense under it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from umccm.core.arrays import Floats

Readings = dict[str, NDArray[Any]]

# In lower case. The second set marks missing values among numbers and dates only.
MISSING = frozenset({
    "", "?", "nan", "nat", "null", "<null>", "(null)", "<na>", "\\n", "n/a", "n.a.",
    "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!",
})  # fmt: skip
MAYBE_MISSING = frozenset({"na", "none", "nil", "missing", ".", "-", "--", "–", "—"})
SAMPLE = 200
BLANKS = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CNY|INR"
_WITH_UNIT = re.compile(
    rf"[-+(]?({_CURRENCY})? ?[-+(]?[\d.,' ]*\d\)?"
    rf"( ?(?:{_CURRENCY}|%|°[CF]?)| [^\W\d][\w/]{{0,11}}|[a-z]{{1,3}})?\)?"
)
_REWRITES = {
    "[−–]": "-",
    "\u2019": "'",
    r"^\((.+)\)$": r"-\1",
    "^([^-]+)-$": r"-\1",
    "(?i)^true$": "1",
    "(?i)^false$": "0",
}
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # Decimal, thousands.
_GROUPED = {
    "point": r"[1-9]\d{0,2}((,\d\d)*,\d{3}|([, ']\d{3})+)",
    "comma": r"[1-9]\d{0,2}([. ']\d{3})+",
}
_MAY_BE_THOUSANDS = re.compile(rf"[-+]?{_GROUPED['comma']}")

_DATE_AND_CLOCK = (
    r"^(?P<day>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    r"|\d\d?[-. ]*[A-Za-z]{3,9}[-., ]*\d\d(?:\d\d)?|[A-Za-z]{3,9}[. ]+\d\d?[, ]+\d{4})"
    r"(?:(?:T|,? +)(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
    r"(?: ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?))?))?$"
)
_ORDERS = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
}
_NAMED_MONTHS = ("%d %b %Y", "%b %d %Y", "%d %b %y")
_CLOCK = re.compile(r"(\d+):(\d+)(?::(\d+(?:[.,]\d+)?))? ?([AaPp])?")
_OFFSET = re.compile(r"(?:Z|UTC|([-+])(\d\d):?(\d\d)?)$")
_DURATION = r"^-?\d+ days? \+?\d\d:\d\d:\d\d(\.\d+)?$"  # As pandas writes one.
DATE_TYPE = "datetime64[us]"
# How a text must start to have any chance of being read as each kind.
SHAPES = {
    "number": re.compile(rf"\W*({_CURRENCY})?\W*\d|(?i:true|false)$"),
    "date": re.compile(r"\d\d?\D|\d{4}\D|[A-Za-z]{3,9}[. ]+\d"),
}


def without_marks(values: Floats, marks: Sequence[str]) -> Floats:
    """Turn the numbers that mark a missing value into NaN; -999 is also -999.0."""
    if not marks:
        return values
    return np.where(np.isin(values, marked_numbers(*marks)), np.nan, values)


@lru_cache
def marked_numbers(*marks: str) -> Floats:
    """Return the numbers among the marks for a missing value."""
    numbers = read_numbers(pa.array(marks, pa.string()), only="point")["point"]
    return numbers[~np.isnan(numbers)]


def unit_of(texts: pa.Array) -> str:
    """Return the unit or currency that most of these numbers carry, if any.

    >>> unit_of(pa.array(["12 kg", "3.5 kg"])), unit_of(pa.array(["2", "3", "5more"]))
    ('kg', '')
    """
    sample = texts.drop_null()
    sample = sample[:: max(1, len(sample) // 25)].to_pylist()
    found = (_WITH_UNIT.fullmatch(" ".join(text[:60].split())) for text in sample)
    units = Counter((f[1] or f[2] or "").strip() for f in found if f)
    return next((unit for unit, n in units.items() if n > len(sample) / 2), "")


def is_currency(unit: str) -> bool:
    """A spreadsheet shows and exports a currency that its cells do not hold."""
    return bool(re.fullmatch(_CURRENCY, unit))


def without_currency(texts: pa.Array) -> pa.Array:
    """Drop a currency's sign or code from each text that has one."""
    return pc.replace_substring_regex(texts, _CURRENCY, "", max_replacements=1)


def read_durations(texts: pa.Array) -> Floats | None:
    """Return the seconds in texts such as 0 days 00:05:28, if there are any such."""
    if not pc.any(pc.match_substring(texts, " day")).as_py():
        return None
    spans = pc.if_else(pc.match_substring_regex(texts, _DURATION), texts, None)
    if spans.null_count == len(spans):
        return None
    found = pd.to_timedelta(spans.to_pylist(), errors="coerce")
    return np.asarray(found.total_seconds(), float)


def read_numbers(texts: pa.Array, unit: str = "", only: str | None = None) -> Readings:
    """Read texts with a decimal point and with a decimal comma, or `only` one way.

    >>> read_numbers(pa.array(["1.234", "(2,5)"]))["comma"].tolist()
    [1234.0, -2.5]
    """
    if only != "comma" and (plain := plain_numbers(texts)):
        return {only: plain[only]} if only else plain
    if unit:
        texts = pc.replace_substring(texts, unit, "", max_replacements=1)
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.utf8_normalize(texts, "NFKC")
    texts = pc.utf8_trim_whitespace(texts)
    if pc.any(pc.match_substring_regex(texts, "|".join(_REWRITES))).as_py():
        for pattern, replacement in _REWRITES.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return {way: _numbers(texts, way) for way in ([only] if only else _MARKS)}


def plain_numbers(texts: pa.Array) -> Readings:
    """The quick way, for whole numbers and those that clearly have a decimal point."""
    try:
        texts[:SAMPLE].cast(pa.float64())  # Arrow is slow to fail on many texts.
        values = _finite(texts)
    except pa.ArrowInvalid:
        return {}
    if not pc.any(pc.match_substring(texts, ".")).as_py():
        return dict.fromkeys(_MARKS, values)
    sample = filter(None, texts[:SAMPLE].to_pylist())
    clear = any(
        "." in text and not _MAY_BE_THOUSANDS.fullmatch(text) for text in sample
    )
    return {"point": values} if clear else {}


def _numbers(texts: pa.Array, convention: str) -> NDArray[np.float64]:
    mark, thousands = _MARKS[convention]
    digits = rf"(\d+|{_GROUPED[convention]})([{mark}]\d*)?|[{mark}]\d+"
    valid = pc.match_substring_regex(texts, rf"^[-+]? ?({digits})([eE][-+]?\d+)?$")
    texts = pc.if_else(valid, texts, None)
    texts = pc.replace_substring_regex(texts, f"[{thousands} '+]", "")
    return _finite(pc.replace_substring(texts, mark, "."))


def _finite(texts: pa.Array) -> NDArray[np.float64]:
    values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isinf(values), np.nan, values)


def read_dates(texts: pa.Array, latest: int, only: str | None = None) -> Readings:
    """Read texts with the day first and with the month first, by their own clocks.

    A year of two digits is the last such year up to `latest`. `only` may also be a
    pattern for `strptime`.

    >>> str(read_dates(pa.array(["1/2/55 3:00 PM"]), 2030)["day-first"][0])
    '1955-02-01T15:00:00.000000'
    """
    if only and "%" in only:
        found = [_moment(text or "", only, latest) for text in texts.to_pylist()]
        usual = read_dates(texts, latest, "ISO")["ISO"]
        declared = np.array(found, DATE_TYPE)
        return {only: np.where(np.isnat(declared), usual, declared)}
    orders = [only] if only else list(_ORDERS)
    for zone in (None, "UTC"):  # The quick way, for ISO 8601.
        with suppress(pa.ArrowInvalid):
            texts[:SAMPLE].cast(pa.timestamp("us", zone))
            moments = np.asarray(texts.cast(pa.timestamp("us", zone)), DATE_TYPE)
            ahead = np.nan_to_num(offsets_of(texts)).astype("m8[s]") if zone else 0
            return dict.fromkeys(orders, moments + np.asarray(ahead, "m8[s]"))
    # A million moments fall on a few days, and at a few times of day.
    parts = pc.extract_regex(texts, _DATE_AND_CLOCK).flatten()
    days, clocks = (pc.fill_null(part, "").dictionary_encode() for part in parts)
    seconds = np.array([_seconds(text) for text in clocks.dictionary.to_pylist()])
    times = np.rint(seconds * 1e6).astype("m8[us]")[clocks.indices]
    readings = {}
    for order in orders:
        distinct = [_day(text, order, latest) for text in days.dictionary.to_pylist()]
        readings[order] = np.array(distinct, DATE_TYPE)[days.indices] + times
    return readings


def offsets_of(texts: pa.Array) -> Floats:
    """Return the seconds by which each date is ahead of UTC; NaN if it has none."""
    timed = pc.if_else(pc.match_substring(texts, ":"), texts, "").fill_null("")
    ends = pc.utf8_slice_codeunits(timed, -6).dictionary_encode()
    offsets = np.full(len(ends.dictionary), np.nan)
    for i, end in enumerate(ends.dictionary.to_pylist()):
        if found := _OFFSET.search(end):
            minutes = 60 * int(found[2] or 0) + int(found[3] or 0)
            offsets[i] = -60 * minutes if found[1] == "-" else 60 * minutes
    return offsets.take(np.asarray(ends.indices))


@lru_cache(maxsize=2**16)  # Each batch of a file has much the same days.
def _day(text: str, order: str, latest: int) -> np.datetime64:
    # Three letters of a month's name will do, which covers Sept too.
    spaced = " ".join(re.findall(r"\d+|(?<![a-z])[a-z]{3}", text.lower()))
    # strptime caches five patterns, and takes a hundred times as long for a sixth.
    in_figures = spaced.replace(" ", "").isdigit()
    for pattern in (
        (*_ORDERS.get(order, ()), "%Y %m %d") if in_figures else _NAMED_MONTHS
    ):
        if not np.isnat(day := _moment(spaced, pattern, latest)):
            return day
    return np.datetime64("NaT", "us")


def _moment(text: str, pattern: str, latest: int) -> np.datetime64:
    try:
        moment = datetime.strptime(text, pattern).replace(tzinfo=None)
        if "%y" in pattern:
            moment = moment.replace(year=latest - (latest - moment.year) % 100)
    except (ValueError, re.error):
        return np.datetime64("NaT", "us")
    return np.datetime64(moment, "us")


def _seconds(clock: str) -> float:
    """Return the seconds since midnight, or NaN for a time that no clock shows."""
    if not (found := _CLOCK.match(clock)):
        return 0.0
    hours, minutes = int(found[1]), int(found[2])
    seconds = float((found[3] or "0").replace(",", "."))
    if hours > (12 if found[4] else 23) or minutes > 59 or seconds >= 61:
        return np.nan
    if found[4]:
        hours = hours % 12 + (12 if found[4] in "Pp" else 0)
    return 3600 * hours + 60 * minutes + seconds
