"""Parse a training table: each column as numbers, dates or texts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

import pandas as pd
from scipy import sparse

from umccm.core.arrays import Table
from umccm.core.checks import checked_choice
from umccm.parsing import dates, frames
from umccm.parsing.cells import Texts, cells_of, floats_of, has_number_type
from umccm.parsing.columns import DECLARED_KINDS, MEASURED, DeclaredKind, ParsedColumn
from umccm.parsing.names import find
from umccm.parsing.parser import ValueParser
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings.dates import check_pattern, is_pattern

ATTRS = "umccm"  # The key, in a frame's attrs, of the `FileHints` from `read_table`.


@dataclass(frozen=True)
class FileHints:
    """What the reader of a file knew, and the types of its frame do not say."""

    settings: ReadSettings = field(default_factory=ReadSettings)
    column_kinds: dict[str, DeclaredKind] = field(default_factory=dict)
    keep: list[str] = field(default_factory=list)
    # Categoricals that were plain text in the file. The user chose any others.
    undeclared: list[str] = field(default_factory=list)
    unheaded: list[str] = field(default_factory=list)

    def attach_to(self, frame: pd.DataFrame) -> None:
        """Put them in a frame's attrs, as plain data, which pandas can save."""
        others = {
            name: value for name, value in vars(self).items() if name != "settings"
        }
        frame.attrs[ATTRS] = vars(self.settings) | others

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "FileHints":
        """Return those that were attached to a frame; by default, empty ones."""
        attrs = frame.attrs.get(ATTRS, {})

        def fields_of(owner: Any) -> dict[str, Any]:
            names = [each.name for each in fields(owner)]
            return {name: attrs[name] for name in names if name in attrs}

        return cls(ReadSettings(**fields_of(ReadSettings)), **fields_of(cls))


@dataclass(frozen=True)
class ParsedTable:
    """A training table whose values are read, and whose columns have no roles yet."""

    source: Table  # As it was given.
    names: list[str] = field(default_factory=list)  # An array has none.
    # Empty for an array or a sparse matrix of numbers, which needs no parsing.
    columns: list[ParsedColumn] = field(default_factory=list)
    settings: ReadSettings = field(default_factory=ReadSettings)  # Of its text.
    from_file: bool = False  # Whether it came from `read_table`.
    notes: list[str] = field(default_factory=list)  # For the user.


def parse_table(
    table: Table, column_kinds: Any, may_be_ids: Callable[[str], bool]
) -> ParsedTable:
    """Parse a table from `frames.as_table`. `column_kinds` is the user's parameter.

    Text such as 007 may be an ID or a padded number, and the values do not say which.
    It stays text in the columns whose name `may_be_ids` accepts.
    """
    frames.check_column_names(table)
    names, n_columns = frames.names_of(table), table.shape[1]
    declared, patterns = _declared_kinds(column_kinds, names, n_columns)
    if not isinstance(table, pd.DataFrame):
        if not patterns and set(declared.values()) <= {"number"}:
            return ParsedTable(table)
        if sparse.issparse(table):
            raise ValueError(
                "every column of a sparse matrix is a number; drop column_kinds, or "
                "give X as a data frame"
            )
        declared = {
            j: declared.get(j, "number") for j in range(n_columns) if j not in patterns
        }
        table = pd.DataFrame(table, copy=False)

    hints = FileHints.of(table)
    titles = names or [str(j) for j in range(n_columns)]
    columns = _unparsed_columns(table, titles, declared, set(patterns), hints)
    by_title = {titles[j]: pattern for j, pattern in patterns.items()}
    parser = ValueParser(chosen=dict(by_title), may_be_ids=may_be_ids, is_frame=True)
    _fill_in_values(columns, parser, set(by_title))
    columns = [_with_declared_dates(column) for column in columns]
    settings = hints.settings | parser.settings
    from_file = ATTRS in table.attrs
    return ParsedTable(table, names, columns, settings, from_file, parser.notes)


def _declared_kinds(
    column_kinds: Any, names: list[str], n_columns: int
) -> tuple[dict[int, DeclaredKind], dict[int, str]]:
    """Check `column_kinds`. Return its kinds and its date patterns, by position.

    `n_columns` is given apart from `names`, which is empty for an array.
    """
    if column_kinds is None:
        return {}, {}
    if not isinstance(column_kinds, Mapping):
        raise ValueError(
            'column_kinds must be a dict such as {"zip": "category"}; '
            f"got {column_kinds!r}"
        )
    kinds: dict[int, DeclaredKind] = {}
    patterns: dict[int, str] = {}
    for column, kind in column_kinds.items():
        if is_pattern(kind):  # A pattern gives the dates' format, and not their kind.
            check_pattern(kind)
            patterns[position_of(column, names, n_columns, "column_kinds")] = kind
            continue
        checked_choice(f"column_kinds[{column!r}]", kind, DECLARED_KINDS)
        kinds[position_of(column, names, n_columns, "column_kinds")] = kind
    if list(kinds.values()).count("time") > 1:
        raise ValueError(
            'column_kinds has more than one "time"; call the others "date"'
        )
    return kinds, patterns


def position_of(column: Any, names: list[str], n_columns: int, parameter: str) -> int:
    """Find a key of a parameter. A number is a position, unless it is a name."""
    if isinstance(column, Integral) and str(column) not in names:
        if int(column) not in range(n_columns):
            raise ValueError(
                f"{parameter} has position {column}, and X has {n_columns} columns"
            )
        return int(column)
    if not names:
        raise ValueError(
            f"{parameter} names {column!r}, but X has no column names; give positions"
        )
    return names.index(find(str(column), names, f"column for {parameter} named"))


def _unparsed_columns(
    frame: pd.DataFrame,
    titles: list[str],
    declared: dict[int, DeclaredKind],
    with_pattern: set[int],
    hints: FileHints,
) -> list[ParsedColumn]:
    """Return the columns with what the user said of each, in `fit` or of its file."""
    file_kinds = hints.column_kinds
    if "time" in declared.values():  # `fit`'s time column overrides the file's.
        file_kinds = {n: kind for n, kind in file_kinds.items() if kind != "time"}
    kept, unheaded = set(hints.keep), set(hints.unheaded)
    undeclared = set(hints.undeclared)
    columns = []
    for j, source in enumerate(frames.columns_of(frame)):
        name = titles[j]
        kind = declared.get(j) or file_kinds.get(name)
        is_undeclared = not kind and j not in with_pattern and name not in undeclared
        is_category_by_dtype = is_undeclared and _is_categorical(source)
        if is_category_by_dtype:
            kind = "category"
        column = ParsedColumn(
            name,
            source,
            declared="category" if kind == "returning" else kind,
            is_returning=kind == "returning",
            is_only_categorical=is_category_by_dtype and ATTRS not in frame.attrs,
            is_kept=name in kept,
            has_heading=name not in unheaded,
        )
        columns.append(column)
    return columns


def _is_categorical(source: pd.Series) -> bool:
    return isinstance(source.dtype, pd.CategoricalDtype)


def _fill_in_values(
    columns: list[ParsedColumn], parser: ValueParser, with_pattern: set[str]
) -> None:
    """Give each column its numbers or its texts. A categorical needs neither.

    The columns named in `with_pattern` have a pattern, and are dates whatever their
    type.
    """
    to_parse = []
    for column in columns:
        if column.name in with_pattern:
            to_parse.append(column)
        elif column.declared == "group":
            column.written = Texts.of_series(column.source).trimmed()
        elif not _may_be_measured(column):
            continue
        elif has_number_type(column.source):
            column.numbers = floats_of(column.source)
        else:
            to_parse.append(column)
    if to_parse:
        _parse_together(to_parse, parser, with_pattern)


def _may_be_measured(column: ParsedColumn) -> bool:
    if column.declared:
        return column.declared in MEASURED
    return not _is_categorical(column.source)


def _parse_together(
    columns: list[ParsedColumn], parser: ValueParser, with_pattern: set[str]
) -> None:
    """Parse columns in one go, as each may show the others' convention."""
    cells = {column.name: cells_of(column.source) for column in columns}
    row_names = columns[0].source.index
    # The time may be a number or a date, so its text is left to show which.
    kinds = {c.name: None if c.declared == "time" else c.declared for c in columns}
    kinds |= dict.fromkeys(with_pattern, "date")
    parsed = parser.read(cells, row_names, kinds)
    for column in columns:
        values = parsed[column.name]
        if isinstance(values, Texts) and column.declared == "time":
            values = parser.read(cells, row_names, {column.name: "date"})[column.name]
        if isinstance(values, Texts):
            column.written = _written(column, values)
        elif values.dtype.kind == "M":
            column.numbers, column.is_date = dates.seconds_of(values), True
        else:
            column.numbers = values


def _written(column: ParsedColumn, texts: Texts) -> Texts:
    """Return a parsed column's texts; cells of other types are named as at scoring."""
    if pd.api.types.infer_dtype(column.source, skipna=True) == "string":
        return texts
    return Texts.of_series(column.source).trimmed()


def _with_declared_dates(column: ParsedColumn) -> ParsedColumn:
    """Read numbers as dates where the user declared a date, or a time that is one."""
    is_dated = column.declared in ("date", "time")
    if not is_dated or column.is_date or column.numbers is None:
        return column
    date_format = dates.format_by_magnitude(column.numbers)
    if column.declared == "time" and date_format is None:
        return column  # A count of steps, say.
    return column.as_dates(date_format)
