"""Read a labelled table into what an estimator is fitted on."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from umccm.core.arrays import Indices
from umccm.core.messages import about, advised
from umccm.files.formats import errors_naming, open_table
from umccm.files.source import Options, Source
from umccm.parsing.categories import (
    as_categories,
    categorical,
    merged_note,
    variants_of,
)
from umccm.parsing.cells import Texts
from umccm.parsing.columns import ATTRS, UNUSED, Column, read_columns
from umccm.parsing.labels import as_series, parse_labels
from umccm.parsing.names import find, listed, several, shown
from umccm.parsing.settings import ReadSettings
from umccm.roles.kinds import NO_VALUES, decide, groups_note, groups_of, left_out_note


class Roles(NamedTuple):
    """What the user says about the columns; `read_table` describes each."""

    target: str | None = None
    groups: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    text: Sequence[str] = ()
    time: str | None = None


@dataclass
class TrainingData:
    """The labelled rows of a file, as values and as they were written."""

    X: pd.DataFrame
    y: pd.Series
    groups: Indices | None  # Those that the user named, or else those found.
    left_out: dict[str, str]  # The reason, by column.
    cells: pa.Table
    source: Source

    def add_variants(self) -> None:
        """Let `fit` know the file's own spellings of the categories, too."""
        self.X.attrs[ATTRS]["variants"] = {
            name: variants_of(Texts.as_written(self.cells[name]), column.cat.categories)
            for name, column in self.X.select_dtypes("category").items()
        }


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a labelled table from a CSV, TSV, Excel, Parquet, ARFF or KEEL file.

    Rows with no label and columns that identify a row are left out, with a warning.
    An identifier that repeats stays, so that `fit` can keep its rows together.

    Parameters
    ----------
    path : str or path
        The file.
    target : str, optional
        The column of labels. By default the last, or a KEEL file's output.
    ignore : str or list of str, optional
        Columns to leave out.
    keep : str or list of str, optional
        Columns to keep although they look like identifiers.
    text : str or list of str, optional
        Columns whose values are categories, exactly as spelt.
    missing : str or list of str, optional
        Marks for a missing value besides the usual ones, such as ``"-999"``.
    sheet : str, optional
        The sheet, where a workbook has several tables.
    encoding : str, default="utf-8"
        The encoding of a text file.
    separator : str, optional
        The character between fields, if it is not found.
    header : int, optional
        The row of column names, counted from 1, or 0 if there is none.
    decimal : {"point", "comma"}, optional
        The decimal mark, where the values leave it open.
    dates : {"day-first", "month-first"}, optional
        The order in dates, where the values leave it open.

    Returns
    -------
    X : pandas.DataFrame
        Numbers as floats, dates as datetimes, and the rest as categories. Its
        ``attrs["umccm"]`` tell `fit` how values were spelt, and what `keep` and `text`
        asked for.
    y : pandas.Series
        The labels, as integers if all are whole numbers, or else as text.

    Raises
    ------
    ValueError
        If the file is damaged, past a limit, or can be read in two ways.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "cases.csv")
    ...     _ = path.write_text("amount;outcome\\n1.200,5;fraud\\n7,25;ok\\n")
    ...     X, y = read_table(path)
    >>> X["amount"].tolist(), y.tolist()
    ([1200.5, 7.25], ['fraud', 'ok'])
    """
    roles = Roles(target, None, several(ignore), several(keep), several(text))
    options = Options(sheet, encoding, separator, header, decimal, dates, missing)
    table = read_training_table(Path(path), roles, options, tell_groups=False)
    for note in table.source.notes:
        warnings.warn(about(path, note), stacklevel=2)
    return table.X, table.y


def read_training_table(
    path: Path, roles: Roles, options: Options, tell_groups: bool = True
) -> TrainingData:
    """Read a whole file. What was left out is in the result's ``source.notes``."""
    source = open_table(path, options)
    with errors_naming(path):
        rows = source.whole()
        target, roles = _resolve(roles, source)
        source.kinds |= dict.fromkeys(roles.text, "category")
        exact = source.kinds.get(target) == "category"
        labels, merged = parse_labels(rows.cells, target, options.missing, exact)
        _note_merged(source, target, merged)
        if unlabelled := rows.numbers[labels.isna()].tolist():
            source.notes.append(
                f"left out {len(unlabelled):,} of {len(labels):,} rows for having no "
                f"label in {shown(target)}: row {listed(unlabelled, 5)}"
            )
        rows, labels = rows.where(labels.notna()), labels.dropna()
        unused = {roles.groups, *source.unused} - {*roles.keep}
        unused |= {target, *roles.ignore}
        kinds = {n: source.kinds.get(n) for n in source.names if n not in unused}
        parser = source.parser()
        columns = parser.read(*rows, kinds)
        source.decimal_comma = "comma" in parser.conventions
        X = _frame(columns, rows.cells, source)
        X.attrs[ATTRS] = _word_for_fit(X, parser.settings, roles, source)
        left_out, grouping = _leave_out(X, labels.codes, roles, source)
    groups = None
    if roles.groups:
        groups = groups_in(rows.cells[roles.groups])
    elif grouping:
        groups = groups_of(grouping.codes)
        source.notes += [groups_note(grouping, from_file=True)] * tell_groups
    y = as_series(labels, target)
    return TrainingData(X, y, groups, left_out, rows.cells, source)


def groups_in(cells: pa.ChunkedArray) -> Indices:
    """Number the groups of the column that the user named for them."""
    return groups_of(categorical(as_categories(Texts.of(cells), ())[0]).codes)


def _resolve(roles: Roles, source: Source) -> tuple[str, Roles]:
    """Return the target, and the roles with names spelt as the file spells them."""
    names = source.names
    if len(names) < 2:
        raise ValueError(advised("it has only one column", "check separator="))
    ignore, keep, text = ([find(name, names) for name in role] for role in roles[2:5])
    groups = find(roles.groups, names) if roles.groups else None
    time = find(roles.time, names) if roles.time else None
    usable = [
        n for n in names if source.headings[n] and n not in (*ignore, groups, time)
    ]
    target = find(roles.target or source.target or (usable or names)[-1], names)
    if target in (*ignore, groups):
        raise ValueError(f"{shown(target)} cannot be the target and also be left out")
    if time and time in (target, *ignore, *text, *({groups} - {*keep})):
        raise ValueError(f"{shown(time)} cannot be the time and also something else")
    twins = [n for n in usable if source.headings[n] == source.headings[target]]
    if len(twins) > 1:
        cause = f"the target's heading is repeated: {listed(twins)}"
        advice = "name the labels with target=, and leave the other out with ignore="
        raise ValueError(advised(cause, advice))
    if source.repeated:
        source.notes.append(f"read repeated headings as {listed([*source.repeated])}")
    return target, Roles(target, groups, ignore, keep, text, time)


def _frame(columns: dict[str, Any], cells: pa.Table, source: Source) -> pd.DataFrame:
    for name, column in columns.items():
        if isinstance(column, Texts):
            exact = source.kinds.get(name) == "category"
            texts, merged = as_categories(column, source.options.missing, exact)
            _note_merged(source, name, merged)
            columns[name] = categorical(texts)
        elif column.dtype.kind == "f" and np.fmax.reduce(abs(column)) >= 2**53:
            columns[name] = _with_all_digits(column, cells[name])
    return pd.DataFrame(columns, copy=False)


def _with_all_digits(numbers: NDArray[np.float64], cells: pa.ChunkedArray) -> Any:
    """Floats would make one of two long account numbers."""
    distinct, codes = Texts.of(cells)
    texts = pc.if_else(np.isnan(numbers), None, distinct.take(codes))
    if not pc.all(pc.utf8_is_decimal(texts)).as_py():
        return numbers
    try:
        return texts.cast(pa.int64()).to_pandas(types_mapper=lambda _: pd.Int64Dtype())
    except pa.ArrowInvalid:
        return categorical(Texts.of(pa.chunked_array([texts])))


def _word_for_fit(
    X: pd.DataFrame, settings: ReadSettings, roles: Roles, source: Source
) -> dict[str, Any]:
    """Return what the frame's types do not say, as `read_columns` takes it."""
    categories = X.select_dtypes("category").columns
    return vars(settings) | {
        "column_kinds": {roles.time: "time"} if roles.time else {},
        "keep": list(roles.keep),
        "undeclared": [n for n in categories if source.kinds.get(n) != "category"],
    }


def _leave_out(
    X: pd.DataFrame, y: NDArray[Any], roles: Roles, source: Source
) -> tuple[dict[str, str], Column | None]:
    """Drop what `fit` would ignore. Return why, and the column of the groups."""
    left_out = {n: "not an input" for n in source.unused if n not in (*X, roles.target)}
    left_out |= dict.fromkeys(roles.ignore, "ignored")
    if roles.groups and roles.groups not in X:
        left_out[roles.groups] = "groups"
    columns = read_columns(X, list(X), {}, source.notes)[0]
    for column in columns:
        if not source.headings[column.name]:  # Mostly the index that a program wrote.
            column.name = "index"
    grouping = decide(columns, y.astype(np.intp)) if columns else None
    for name, column in zip(list(X), columns, strict=True):
        column.name = name
        if column.kind == "ignored":
            del X[name]
            if not source.headings[name]:
                if column.reason == NO_VALUES:
                    continue
                column.reason = "an identifier: it has no heading"
            left_out[name] = column.reason
            source.notes.append(left_out_note(column, from_file=True))
    if all(column.kind in UNUSED for column in columns):
        reasons = listed([f"{name} ({why})" for name, why in left_out.items()])
        cause = f"no column is left to learn from. Left out: {reasons or 'none'}"
        raise ValueError(advised(cause, "keep= uses an identifier anyway"))
    return left_out, grouping


def _note_merged(source: Source, name: str, merged: dict[str, str]) -> None:
    if merged:
        source.notes.append(
            advised(merged_note(name, merged), "text= keeps them apart")
        )
