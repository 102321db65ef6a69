"""Tell columns that identify a row or a person from columns that measure something.

Numbers given out class by class predict the class perfectly, and say nothing about a
new case. Being unique or sorted proves nothing, since measurements can be both; so we
look at the name, and for patterns that a measurement does not leave. Without labels,
`y` is all zeros, and shows no pattern.
"""

import re

import numpy as np
import pyarrow as pa

from umccm.core.arrays import Floats
from umccm.parsing.names import spaced
from umccm.roles import patterns
from umccm.roles.patterns import FEW, Codes

_PEOPLE = (
    "applicant|client|cust|customer|employee|kunde|kunden|member|merchant|participant"
    "|passenger|patient|patienten|person|respondent|student|subject|user"
)
_THINGS = (
    "account|acct|application|case|claim|device|emp|invoice|line|loan|order|pat|policy"
    "|record|row|sample|serial|shop|store|ticket|transaction|vendor"
)
_TAGS = "#|code|idx|index|key|nbr|no|nr|num|number|numero|nummer|ref|reference"
# These match a name's words, joined by spaces.
_NAMES_AN_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|pid|uuid|guid|identifier|mrn|ssn|iban)|id .*|unnamed \d+|rownames"
    rf"|index level \d+|(.* )?({_PEOPLE}|{_THINGS}) ?(id|{_TAGS})|{_PEOPLE}|index|idx|#"
)
_MAY_NAME_ONE = re.compile(rf"(.* )?({_TAGS})")
_NAMES_A_MEASUREMENT = re.compile(
    r"\b(age|amount|area|assets|balance|budget|bytes|cents|cost|count|cycle|date|day"
    r"|debt|depth|distance|duration|height|hour|income|km|length|level|mile|mileage"
    r"|minute|month|odometer|percentile|population|position|pressure|price|rank|ranking"
    r"|revenue|salary|sales|score|second|size|step|temperature|tenure|time|timestamp"
    r"|total|turnover|value|volume|week|weight|year)s?\b"
)
_NAMES_A_CODE = re.compile(
    r"code\b|\b(zip|postal|plz|fips|icd|diag|diagnosis|mcc|naics|sic)\d*\b"
)
STARTS_AGAIN = "it numbers the rows of each class"  # So its repeats mean nothing.
MANY = 20  # Values; more than a person would list as kinds.
_FEW_ROWS = 20  # of one value; a person seldom has more
_NEARLY_ALL = 0.9


def names_a_measurement(name: str) -> bool:
    """Whether a name is that of a quantity, such as an age or an amount."""
    return bool(_NAMES_A_MEASUREMENT.search(spaced(name)))


def names_a_code(name: str) -> bool:
    """Whether a name is that of a postcode, a diagnosis or the like."""
    return bool(_NAMES_A_CODE.search(spaced(name)))


def may_name_codes(name: str) -> bool:
    """Whether a frame's text such as 007 may be codes, in a column of this name.

    Someone chose to keep it as text, so it may, unless it is named as a quantity. In a
    file all is text, and exports pad amounts too; there `names_a_code` decides.
    """
    return names_a_code(name) or not names_a_measurement(name)


def says_what_it_is(name: str) -> bool:
    """Whether a name is that of a measurement or of an identifier."""
    rules = _NAMES_AN_IDENTIFIER, _MAY_NAME_ONE
    return names_a_measurement(name) or any(r.fullmatch(spaced(name)) for r in rules)


def is_unique(codes: Codes) -> bool:
    """Whether nearly every row has a value of its own, and no value is common."""
    sizes = np.bincount(codes)
    return bool(
        np.count_nonzero(sizes) >= _NEARLY_ALL * len(codes) and sizes.max() <= _FEW_ROWS
    )


def may_list_people(name: str, codes: Codes, is_text: bool) -> bool:
    """Whether many values have a few rows each, and more suggests a study's design."""
    codes, name = codes[codes >= 0], spaced(name)
    rows = np.bincount(codes)
    rows = rows[rows > 0]
    if len(rows) <= MANY or rows.mean() < 2 or _NAMES_A_MEASUREMENT.search(name):
        return False
    if is_text and rows.mean() > _FEW_ROWS:  # Such as a country, which will be back.
        return False
    return bool(_MAY_NAME_ONE.fullmatch(name)) or _are_listed(codes, rows)


def _are_listed(codes: Codes, rows: Codes) -> bool:
    """Whether each value's rows stand together, or all have about as many."""
    together = np.count_nonzero(np.diff(codes)) + 1 == len(rows)
    return bool(together or rows.var() < rows.mean() / 2)  # Chance makes them equal.


def why_text(
    name: str, texts: pa.Array, codes: Codes, y: Codes, is_declared: bool
) -> str | None:
    """Say why a column of categories, with no missing values, is an identifier."""
    sizes = np.bincount(codes)
    distinct = int(np.count_nonzero(sizes))
    if distinct < FEW:
        return None
    if not is_declared and is_unique(codes):
        return "nearly every row has a value of its own"
    if _is_named(spaced(name), distinct, codes, y):
        return "its name says so"
    if distinct <= MANY:
        return None
    serial, small = _are_serial(texts), len(codes) <= _FEW_ROWS * distinct
    scattered = sizes.max() <= len(codes) / MANY
    if (serial or small or scattered) and patterns.one_class_each(codes, y):
        return "each of its many values has rows of one class only"
    return "it holds serial codes" if serial and small and not is_declared else None


def _are_serial(texts: pa.Array) -> bool:
    sample = filter(None, texts[:: max(1, len(texts) // 100)].to_pylist())
    shapes = {re.sub(r"\d+$", "0", text) for text in sample}
    return len(shapes) == 1 and bool(re.fullmatch(r"\D+0", min(shapes)))


def why_number(name: str, values: Floats, codes: Codes, y: Codes) -> str | None:
    """Say why a column of whole numbers, with no missing values, is an identifier."""
    name, distinct = spaced(name), int(codes.max()) + 1
    if distinct < FEW:
        return None
    if _is_named(name, distinct, codes, y):
        return "its name says so"
    if _NAMES_A_MEASUREMENT.search(name):
        return None
    if values.min() >= 1e15:
        return "its numbers are too long to be measurements"
    if distinct >= _NEARLY_ALL * np.bincount(y).max():
        if _starts_again(values, distinct, y):
            return STARTS_AGAIN
        if _numbers_rows(values, y):
            return "it numbers the rows"
    may_be_one = distinct > MANY and _MAY_NAME_ONE.fullmatch(name)
    # A postal code, or a stock index, is long and alike as well.
    if (
        may_be_one
        and _are_long_and_alike(values)
        and not name.endswith(("code", "index"))
    ):
        return "its name and its values say so"
    if distinct < _NEARLY_ALL * len(values):
        repeated = distinct > MANY and _numbers_people(values, codes, y)
        return "it numbers groups of rows of one class" if repeated else None
    # Each class may have a range of its own, but a few rows of anything look even.
    commonest = patterns.of_commonest_class(values, y)
    given_out = (
        patterns.is_sorted(values)
        or patterns.is_even(values)
        or (len(commonest) >= 200 and patterns.is_even(commonest))
    )
    if given_out and distinct > MANY and patterns.in_class_blocks(values, y):
        return "its numbers were given out class by class"
    return "its name and its values say so" if given_out and may_be_one else None


def _is_named(name: str, distinct: int, codes: Codes, y: Codes) -> bool:
    """A `region_id` with a dozen values is a category, unless it gives classes away."""
    return bool(_NAMES_AN_IDENTIFIER.fullmatch(name)) and (
        distinct > MANY or distinct == len(codes) or patterns.one_class_each(codes, y)
    )


def _are_long_and_alike(values: Floats) -> bool:
    """Counts start near zero; numbers on files have much the same length."""
    return bool(values.min() >= 10_000 and values.max() < 20 * values.min())


def _starts_again(values: Floats, distinct: int, y: Codes) -> bool:
    """Whether the rarer classes' rows repeat the numbers of the commonest."""
    commonest = patterns.of_commonest_class(values, y)
    ties, others = len(values) - distinct, len(values) - len(commonest)
    is_unique = len(np.unique(commonest)) == len(commonest)
    return ties > others / 2 and is_unique and patterns.never_collide(commonest)


def _numbers_rows(values: Floats, y: Codes) -> bool:
    """Tell a row number from a rank, which bears on the class without fixing it."""
    if patterns.never_collide(values):
        is_idle = y.any() and not patterns.bears_on_class(values, y)
        if is_idle or (np.diff(values) == 1).all():
            return True
    elif not patterns.never_collide(patterns.of_commonest_class(values, y)):
        return False
    return patterns.in_class_blocks(values, y)


def _numbers_people(values: Floats, codes: Codes, y: Codes) -> bool:
    """Tell repeated patient numbers from a measurement that decides the class."""
    rows = np.bincount(codes)
    if rows.max() > 10 * rows.mean() or not patterns.one_class_each(codes, y):
        return False
    is_listed, distinct = _are_listed(codes, rows), np.unique(values)
    if patterns.in_class_blocks(values, y):
        # With a few rows to a value, chance leaves some values out, but not most.
        steps = patterns.steps_between(distinct)
        spread = 2 <= rows.mean() <= 10 and ((steps == 1).all() or np.median(steps) > 2)
        even = patterns.is_even(np.unique(patterns.of_commonest_class(values, y)))
        return bool(is_listed or spread) and even
    # A measurement has its rare rows in the tails; numbers have them anywhere.
    changes = patterns.class_changes(values, y)
    scattered = changes > 3 * int(y.max()) and patterns.is_even(distinct)
    return bool(is_listed or scattered) and patterns.never_collide(distinct)
