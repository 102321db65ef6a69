"""The ONNX graph's inputs, one a column, read as the schema would read them."""

from typing import NamedTuple

import numpy as np

from umccm.core.arrays import Floats
from umccm.core.graph import Graph, Tensor, steps_reached, where
from umccm.parsing import dates
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings.clocks import TIME_OF_DAY
from umccm.parsing.spellings.missing import numeric_markers

# The graph knows a zone's clock changes from 1900 to 2100. Days count from 1970.
FIRST_DAY, LAST_DAY = -25_567, 47_482
# onnxruntime turns any object in an input of strings into its text.
_STRINGIFIED_MISSING = ["None", "nan", "<NA>", "NaT"]


class Input(NamedTuple):
    """One of the user's columns in the graph."""

    given: Tensor  # the graph's raw input
    read: Tensor  # numbers, seconds on the model's clock, or the categories' codes
    meaning: str  # the input's doc string in the ONNX file


def declare(graph: Graph, schema: Schema, j: int, name: str) -> Input:
    """Return the input for column `j`."""
    if schema.kinds[j] == "category":
        given = Tensor(graph, name, np.dtype(object))
        meaning = "A category, spelt as in training; empty if missing."
        return Input(given, _codes(given, schema, j), meaning)
    given = Tensor(graph, name, np.dtype(float))
    reader = _date if schema.is_date[j] else _number
    read, meaning = reader(given, schema.titles[j], schema.settings)
    return Input(given, read, f"{meaning}; NaN if missing.")


def _number(given: Tensor, title: str, settings: ReadSettings) -> tuple[Tensor, str]:
    """Return the number, with markers such as -999 as NaN, and what the input means."""
    read = given
    for marker in numeric_markers(*settings.missing):
        read = where(given.equals(marker), np.nan, read)
    is_hour = settings.units.get(title) == TIME_OF_DAY
    return read, "The hour of the day, with its fraction" if is_hour else "A number"


def _date(given: Tensor, title: str, settings: ReadSettings) -> tuple[Tensor, str]:
    """Return the seconds on training's wall clock, and what the input means."""
    zone = settings.zones.get(title)
    if not zone:
        meaning = "Seconds from 1970-01-01 00:00 to the time as written, with no zone"
        return given, meaning
    changes, offsets = _clock_changes(title, zone)
    offset = steps_reached(given, changes[None]).rows_of(offsets)
    return given + offset, "Unix time in seconds"


def _codes(texts: Tensor, schema: Schema, j: int) -> Tensor:
    """Look up each text's code. Each update of `codes` overrides those before."""
    known = schema.known[schema.categorical.searchsorted(j)]
    variants, missing = schema.settings.variants, schema.settings.missing
    codes = dict.fromkeys(["", *missing], known.missing_code)
    codes |= known.codes_of(_STRINGIFIED_MISSING, missing)
    codes |= known.codes_of(variants.get(schema.titles[j], []), missing)
    codes |= {name: code for code, name in enumerate(known)}
    return texts.apply(
        "LabelEncoder",
        dtype=np.int64,
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=-1,
    )


def _clock_changes(title: str, zone: str) -> tuple[Floats, Floats]:
    """Return the Unix times at which a zone's clocks change, and each span's offset."""
    if len(dates.offsets_in(zone)) > 1:
        raise ValueError(
            f"column {shown(title)} had several offsets from UTC in training, and "
            "seconds since 1970 cannot say which a row has; fit again with the column "
            "in a named zone, as from pandas' tz_convert, or without its offsets"
        )

    def offsets(seconds: Floats) -> Floats:
        instants = np.datetime64(0, "us") + dates.as_span(seconds)
        local = dates.on_clock(title, instants, np.zeros(len(seconds)), zone)
        return dates.seconds_of(local) - seconds

    days = np.arange(FIRST_DAY, LAST_DAY, dtype=float) * dates.DAY
    daily = offsets(days)
    days_before_change = np.flatnonzero(np.diff(daily))
    # A binary search moves each to the last second of its offset.
    before = days[days_before_change]
    for level in reversed(range(dates.DAY.bit_length())):
        later = before + 2**level
        before = np.where(offsets(later) == daily[days_before_change], later, before)
    return before + 1, daily[np.r_[0, days_before_change + 1]]
