"""Hints from English column names, used only where the values are inconclusive."""

import re

from umccm.parsing.names import spaced

_PEOPLE = (
    "applicant|client|cust|customer|employee|member|merchant|participant|passenger"
    "|patient|person|respondent|student|subject|user"
)
_THINGS = (
    "account|acct|application|case|claim|device|emp|hospital|invoice|line|loan|order"
    "|pat|policy|record|row|sample|serial|shop|store|ticket|transaction|vendor"
)
_TAGS = "#|code|id|idx|index|key|nbr|no|nr|num|number|ref|reference"
# Each pattern is matched against a name's words, joined by spaces.
_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|pid|uuid|guid|identifier|mrn|ssn|iban)|id .*"
    r"|unnamed \d+|rownames|index|idx|#|index level \d+"  # what programs call an index
    rf"|{_PEOPLE}|(.* )?({_PEOPLE}|{_THINGS}) ?({_TAGS})"
)
_MEASUREMENT = re.compile(
    r"\b(age|amount|area|assets|balance|budget|bytes|cents|cost|count|cycle|date|day"
    r"|debt|depth|distance|duration|height|hour|income|km|length|level|mile|mileage"
    r"|minute|month|odometer|percentile|population|position|pressure|price|rank|ranking"
    r"|revenue|salary|sales|score|second|size|step|temperature|tenure|time|timestamp"
    r"|total|turnover|value|volume|week|weight|year)s?\b"
)
_CODE = re.compile(
    r"code\b|\b(zip|postal|plz|fips|icd|diag|diagnosis|mcc|naics|sic)\d*\b"
)
_DATE = re.compile(
    r"\b(date|datetime|datum|day|dob|dt|epoch|time|timestamp|ts|unix|unixtime|when"
    r"|born|created|updated)\b|\w (at|on)$"
)
_ONLY_A_DATE = re.compile(r"(\w+ )?(?<!to )date( of \w+)?")
_CLOCK = re.compile(r"time|step|period|(\w+ )?(?<!per )(day|week)( no| num\w*)?")


def names_an_identifier(name: str) -> bool:
    """Whether a name is that of a row's or a person's ID, as `CustomerID` is."""
    return bool(_IDENTIFIER.fullmatch(spaced(name)))


def names_a_measurement(name: str) -> bool:
    """Whether a name is that of a quantity, such as an age or an amount."""
    return bool(_MEASUREMENT.search(spaced(name))) and not names_an_identifier(name)


def names_a_date(name: str) -> bool:
    """Whether a name is that of a date, as `created_at` is."""
    return bool(_DATE.search(spaced(name)))


def names_only_a_date(name: str) -> bool:
    """Whether a name can be of nothing but a date: `sale_date`, but not `sale_time`."""
    return bool(_ONLY_A_DATE.fullmatch(spaced(name)))


def names_a_clock(name: str) -> bool:
    """Whether a name is that of a count of days or steps, as `study_day` is."""
    return bool(_CLOCK.fullmatch(spaced(name)))


def names_a_code(name: str) -> bool:
    """Whether a name is that of a postcode, a diagnosis or the like."""
    return bool(_CODE.search(spaced(name)))


def may_name_codes(name: str) -> bool:
    """Whether a frame's text such as 007 may be IDs, in a column of this name.

    Someone chose to keep it as text, so it may, unless it is named as a quantity. In a
    file all is text, and exports pad amounts too; there `names_a_code` decides.
    """
    return names_a_code(name) or not names_a_measurement(name)
