"""Read numbers from text: decimal marks, thousands, signs, units and durations."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Floats
from umccm.parsing.spellings import SAMPLE, ByConvention, spread_sample
from umccm.parsing.spellings.clocks import TIME_OF_DAY, is_clock, read_hours


class _Convention(NamedTuple):
    """How numbers are written where the decimal mark is a point, or a comma."""

    decimal: str
    thousands: str  # A space or an apostrophe may separate thousands too.
    grouped: str  # A regex for a whole number with thousands separators.


_FIRST_GROUP = r"[1-9]\d{0,2}"
_INDIAN_GROUPS = r"(,\d\d)*,\d{3}"  # As in 12,34,567.
_CONVENTIONS = {
    "point": _Convention(
        ".", ",", rf"{_FIRST_GROUP}({_INDIAN_GROUPS}|([, ']\d{{3}})+)"
    ),
    "comma": _Convention(",", ".", rf"{_FIRST_GROUP}([. ']\d{{3}})+"),
}
_POINT_MAY_SEPARATE_THOUSANDS = re.compile(rf"[-+]?{_CONVENTIONS['comma'].grouped}")
# Other spellings of signs and values, each with its usual one.
_RESPELLINGS = {
    "[−–]": "-",  # A typographer's minus sign or dash.
    "\u2019": "'",  # A curly apostrophe between thousands.
    r"^\((.+)\)$": r"-\1",  # An accountant's (12).
    "^([^-]+)-$": r"-\1",  # 12-
    "(?i)^true$": "1",
    "(?i)^false$": "0",
}

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CNY|INR"
_SYMBOL_AFTER = rf" ?(?:{_CURRENCY}|%|°[CF]?)"
_WORD_AFTER = r" [^\W\d][\w/]{0,11}"  # 12 km/h
_LETTERS_AFTER = r"[a-z]{1,3}"  # 12kg; with more letters it is a category, as 5more.
_WITH_UNIT = re.compile(
    rf"[-+(]?(?P<before>{_CURRENCY})? ?[-+(]?"  # A sign goes on either side of a $.
    r"[\d.,' ]*\d\)?"
    rf"(?P<after>{_SYMBOL_AFTER}|{_WORD_AFTER}|{_LETTERS_AFTER})?\)?"
)
_UNIT_SAMPLE = 25  # A column's unit of measurement is found from this many texts.
_LONGEST_NUMBER = 60  # Only this many characters of a text are searched for a unit.
_DURATION = r"^-?\d+ days? \+?\d\d:\d\d:\d\d(\.\d+)?$"  # As pandas writes one.
# How a text must start to have any chance of being a number.
NUMBER_START = re.compile(rf"\W*({_CURRENCY})?\W*\d|(?i:true|false)$")


def unit_of(texts: pa.Array) -> str:
    """Return the unit or currency that most of these numbers carry, if any.

    >>> unit_of(pa.array(["12 kg", "3.5 kg"])), unit_of(pa.array(["2", "3", "5more"]))
    ('kg', '')
    """
    sample = spread_sample(texts.drop_null(), _UNIT_SAMPLE)
    for unit, count in Counter(map(_unit, sample)).items():
        if count > len(sample) / 2:
            return unit
    return ""


def _unit(text: str) -> str:
    """Return one text's unit; "" if it has none, or is no number."""
    if is_clock(text):
        return TIME_OF_DAY
    single_spaced = " ".join(text[:_LONGEST_NUMBER].split())
    found = _WITH_UNIT.fullmatch(single_spaced)
    return (found["before"] or found["after"] or "").strip() if found else ""


def is_currency(unit: str) -> bool:
    """Tell whether a unit is a currency's sign or code."""
    return bool(re.fullmatch(_CURRENCY, unit))


def without_currency(texts: pa.Array) -> pa.Array:
    """Drop a currency's sign or code from each text that has one."""
    return pc.replace_substring_regex(texts, _CURRENCY, "", max_replacements=1)


def read_durations(texts: pa.Array) -> Floats | None:
    """Return the seconds in texts such as 0 days 00:05:28, if there are any such."""
    if not pc.any(pc.match_substring(texts, " day")).as_py():  # Quicker than a regex.
        return None
    spans = pc.if_else(pc.match_substring_regex(texts, _DURATION), texts, None)
    if spans.null_count == len(spans):
        return None
    found = pd.to_timedelta(spans.to_pylist(), errors="coerce")
    return np.asarray(found.total_seconds(), float)


def read_numbers(
    texts: pa.Array, unit: str = "", only: str | None = None
) -> ByConvention:
    """Read texts with a decimal point and with a decimal comma, or `only` one way.

    Each text may carry `unit`, which is dropped.

    >>> read_numbers(pa.array(["1.234", "(2,5)"]))["comma"].tolist()
    [1234.0, -2.5]
    """
    conventions = [only] if only else list(_CONVENTIONS)
    if unit == TIME_OF_DAY:
        return dict.fromkeys(conventions, read_hours(texts))
    if only != "comma" and (plain := plain_numbers(texts)):
        return {only: plain[only]} if only else plain
    if unit:
        texts = pc.replace_substring(texts, unit, "", max_replacements=1)
    texts = _respelt(texts)
    return {name: _read_by(_CONVENTIONS[name], texts) for name in conventions}


def plain_numbers(texts: pa.Array) -> ByConvention:
    """The fast path for whole numbers, or ones with an unambiguous decimal point.

    For any other column it returns an empty dict.
    """
    try:
        texts[:SAMPLE].cast(pa.float64())  # Arrow is slow to fail on many texts.
        values = _finite_floats(texts)
    except pa.ArrowInvalid:
        return {}
    if not pc.any(pc.match_substring(texts, ".")).as_py():
        return dict.fromkeys(_CONVENTIONS, values)
    point_is_decimal = any(
        "." in text and not _POINT_MAY_SEPARATE_THOUSANDS.fullmatch(text)
        for text in texts[:SAMPLE].drop_null().to_pylist()
    )
    return {"point": values} if point_is_decimal else {}


def _respelt(texts: pa.Array) -> pa.Array:
    """Write digits, spaces and signs in the usual way."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.utf8_normalize(texts, "NFKC")  # Wide digits, and odd spaces.
    texts = pc.utf8_trim_whitespace(texts)
    # One search spares most columns all of the replacing.
    if pc.any(pc.match_substring_regex(texts, "|".join(_RESPELLINGS))).as_py():
        for regex, usual in _RESPELLINGS.items():
            texts = pc.replace_substring_regex(texts, regex, usual)
    return texts


def _read_by(convention: _Convention, texts: pa.Array) -> Floats:
    """Return the numbers, with NaN for a text that breaks the convention."""
    decimal, thousands, grouped = convention
    with_whole_part = rf"(\d+|{grouped})([{decimal}]\d*)?"
    fraction_alone = rf"[{decimal}]\d+"
    exponent = r"[eE][-+]?\d+"
    number = rf"^[-+]? ?({with_whole_part}|{fraction_alone})({exponent})?$"
    texts = pc.if_else(pc.match_substring_regex(texts, number), texts, None)
    texts = pc.replace_substring_regex(texts, f"[{thousands} '+]", "")
    return _finite_floats(pc.replace_substring(texts, decimal, "."))


def _finite_floats(texts: pa.Array) -> Floats:
    """Convert numbers that are written as Python does; infinity becomes NaN."""
    values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isinf(values), np.nan, values)
