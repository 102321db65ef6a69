"""Read the columns of a training frame, before it is decided what each is for."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from umccm.core.arrays import Floats, Indices
from umccm.core.checks import checked_choice
from umccm.core.messages import advised
from umccm.parsing import dates
from umccm.parsing.categories import as_categories, merged_note
from umccm.parsing.cells import Texts, cells_of, floats_of
from umccm.parsing.frame_values import TrainingParser
from umccm.parsing.names import find
from umccm.parsing.settings import ReadSettings
from umccm.roles import identifiers

Kind = Literal["number", "date", "time", "category", "group", "ignored"]
MEASURED, UNUSED = ("number", "date", "time"), ("group", "ignored")
ATTRS = "umccm"  # The key in a frame's attrs under which `read_table` leaves word.
_PEEK = 64  # Rows; they mostly show that a column of floats is a plain measurement.


@dataclass
class Column:
    """One column of a training table, and what is known of it so far."""

    name: str
    source: pd.Series
    kind: Kind
    is_declared: bool = False  # Its kind is the user's word.
    is_kept: bool = False  # The user wants it as a feature.
    numbers: Floats | None = None  # Dates are in seconds.
    is_date: bool = False
    words: Texts | None = None  # Its categories, if it came as text.
    reason: str = ""

    @property
    def may_drop(self) -> bool:
        """Whether it is for us to leave it out."""
        return not self.is_declared and not self.is_kept

    @property
    def values(self) -> pd.Series:
        """Its numbers, for pandas' methods, which pass over missing ones."""
        return pd.Series(self.numbers, copy=False)

    @cached_property
    def texts(self) -> Texts:
        """Its values as categories."""
        return self.words or Texts.of_series(self.source).joined()

    @cached_property
    def codes(self) -> Indices:
        """A number for each distinct value, and -1 for a missing one."""
        if self.numbers is not None:
            has_digits_to_lose = np.fmax.reduce(abs(self.numbers)) >= 2**53
            found = pd.factorize(self.source if has_digits_to_lose else self.numbers)[0]
            return np.where(np.isnan(self.numbers), -1, found)
        distinct, codes = self.texts
        return np.where(codes == distinct.index("").as_py(), -1, codes).astype(np.intp)


def declared_kinds(column_kinds: Any, names: list[str], width: int) -> dict[int, Kind]:
    """Check the user's `column_kinds`, and return them by position."""
    if column_kinds is None:
        return {}
    if not isinstance(column_kinds, Mapping):
        raise ValueError(
            'column_kinds must be a dict such as {"zip": "category"}; '
            f"got {column_kinds!r}"
        )
    kinds: dict[int, Kind] = {}
    for column, kind in column_kinds.items():
        checked_choice(f"column_kinds[{column!r}]", kind, get_args(Kind))
        if isinstance(column, Integral) and str(column) not in names:
            if (place := int(column)) not in range(width):
                raise ValueError(
                    f"column_kinds has position {place}, and X has {width} columns"
                )
        elif names:
            place = names.index(
                find(str(column), names, "column for column_kinds named")
            )
        else:
            raise ValueError(
                f"column_kinds names {column!r}, but X has no column names; "
                "give positions"
            )
        kinds[place] = kind
    if list(kinds.values()).count("time") > 1:
        raise ValueError(
            'column_kinds has more than one "time"; call the others "date"'
        )
    return kinds


def read_columns(
    table: pd.DataFrame, names: list[str], declared: dict[int, Kind], notes: list[str]
) -> tuple[list[Column], ReadSettings]:
    """Read each column as numbers, dates or categories."""
    left = table.attrs.get(ATTRS, {})
    settings = ReadSettings(
        **{f.name: left[f.name] for f in fields(ReadSettings) if f.name in left}
    )
    from_file = {
        name: kind
        for name, kind in left.get("column_kinds", {}).items()
        if kind != "time" or "time" not in declared.values()
    }
    kept, undeclared = set(left.get("keep", ())), set(left.get("undeclared", ()))
    columns = []
    # A new frame has no attrs, which pandas would copy for every column.
    for j, (_, source) in enumerate(pd.DataFrame(table, copy=False).items()):
        name = names[j]
        is_categorical = isinstance(source.dtype, pd.CategoricalDtype)
        kind = declared.get(j) or from_file.get(name)
        if not kind and is_categorical and name not in undeclared:
            kind = "category"
        own = kind or ("category" if is_categorical else "number")
        columns.append(Column(name, source, own, bool(kind), name in kept))
    settings |= _parse([c for c in columns if c.kind in MEASURED], notes)
    for column in columns:
        if column.kind in MEASURED and not column.is_date:
            _find_dates(column, settings)
        elif column.kind == "group":
            texts = Texts.of_series(column.source).trimmed()
            column.words = as_categories(texts, ())[0]
    return columns, settings


def _parse(columns: list[Column], notes: list[str]) -> ReadSettings:
    """Fill in the values of the columns that may hold numbers or dates."""
    for column in columns:
        if column.source.dtype.kind in "biuf":
            column.numbers = floats_of(column.source)
    rest = {column.name: column for column in columns if column.numbers is None}
    if not rest:
        return ReadSettings()
    cells = {name: cells_of(column.source) for name, column in rest.items()}
    wanted = {n: c.kind for n, c in rest.items() if c.is_declared and c.kind != "time"}
    parser, rows = TrainingParser(notes=notes), columns[0].source.index
    found = parser.read(cells, rows, {name: wanted.get(name) for name in rest})
    for name, column in rest.items():
        values = found[name]
        if isinstance(values, Texts) and column.kind == "time":
            values = parser.read(cells, rows, {name: "date"})[name]
        if isinstance(values, Texts):
            _as_words(column, values, notes)
        else:
            column.is_date = values.dtype.kind == "M"
            column.numbers = dates.seconds_of(values) if column.is_date else values
            if column.is_date and not column.is_declared:
                column.kind = "date"
    return parser.settings


def _as_words(column: Column, texts: Texts, notes: list[str]) -> None:
    if pd.api.types.infer_dtype(column.source, skipna=True) != "string":
        texts = Texts.of_series(column.source).trimmed()  # As they will be at scoring.
    # Among codes of digits, 007 is not 7.
    are_codes = pc.all(pc.match_substring_regex(texts.distinct, r"^[\d.]*$")).as_py()
    column.kind = "category"
    column.words, merged = as_categories(texts, (), exact=are_codes)
    if merged:
        advice = 'as a "category" in column_kinds it keeps them apart'
        notes.append(advised(merged_note(column.name, merged), advice))


def _find_dates(column: Column, settings: ReadSettings) -> None:
    """Turn numbers such as 1706659200 and 20240131 into dates."""
    name, numbers = column.name, column.numbers
    assert numbers is not None
    if column.is_declared:
        spelling = None if column.kind == "number" else dates.spelling_by_size(numbers)
        if not spelling and column.kind != "date":
            return
    elif (abs(numbers[:_PEEK]) < 1e7).any() or name in settings.durations:
        return
    else:
        is_named = identifiers.says_what_it_is(name)
        if not (spelling := dates.spelling_if_clear(name, numbers, is_named)):
            return
        column.kind = "date"
    seconds = dates.seconds_of(dates.from_numbers(numbers, spelling)[0])
    if (unread := np.isnan(seconds) & ~np.isnan(numbers)).any():
        raise ValueError(
            f"column {name!r} is a date in column_kinds, but {numbers[unread][0]:g} is "
            "not one; convert the column with pandas.to_datetime"
        )
    column.numbers, column.is_date = seconds, True
    if spelling:
        settings.spellings[name] = spelling
    if spelling not in (None, "yyyymmdd"):
        settings.zones[name] = "UTC"


def is_whole(numbers: Floats) -> bool:
    """Whether all the numbers that are there are whole and finite."""
    return all(
        np.array_equal(part, np.rint(part), equal_nan=True) and not np.isinf(part).any()
        for part in (numbers[:_PEEK], numbers)
    )


def is_empty(column: Column) -> bool:
    """Whether a column has no value at all."""
    if (numbers := column.numbers) is None:
        return bool((column.codes < 0).all())
    return all(np.isnan(part).all() for part in (numbers[:_PEEK], numbers))
