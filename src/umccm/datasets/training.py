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

from umccm.datasets.categories import as_categories
from umccm.datasets.identifiers import why_identifier
from umccm.datasets.labels import as_series, read_labels
from umccm.datasets.names import find, listed, shown
from umccm.datasets.reading import blaming, open_table
from umccm.datasets.source import MAX_HELD, Options, Rows, Source, as_text, several
from umccm.datasets.values import Interpreter, Texts

_FEWEST_GROUPS = 10


class Roles(NamedTuple):
    """What the user says about the columns; `read_table` describes each."""

    target: str | None = None
    groups: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    text: Sequence[str] = ()


@dataclass
class TrainingTable:
    """The labelled rows of a file, as values and as they were written."""

    X: pd.DataFrame
    y: pd.Series
    groups: NDArray[np.int64] | None
    left_out: dict[str, str]  # The reason, by column.
    habits: dict[str, Any]  # To save with a model, for `read_for_scoring`.
    rows: Rows
    source: Source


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

    Rows with no label and columns that look like identifiers are left out, with a
    warning. Messages name the command line's options: ``--keep`` is `keep` here.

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
        Numbers as floats, dates as datetimes, and the rest as categories.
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
    options = Options(
        sheet, encoding, separator, header, decimal, dates, several(missing)
    )
    table = read_training_table(Path(path), roles, options, takes_groups=False)
    for note in table.source.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return table.X, table.y


def read_training_table(
    path: Path, roles: Roles, options: Options, takes_groups: bool = True
) -> TrainingTable:
    """Read a whole file. What was left out is in the result's ``source.notes``."""
    source = open_table(path, options)
    with blaming(path):
        if source.unpacked > MAX_HELD:
            raise ValueError(
                f"it unpacks to more than the limit of {MAX_HELD:,} bytes; "
                "train on a sample of its rows"
            )
        cells, numbers = zip(*source.batches, strict=True)
        rows = Rows(pa.concat_tables(cells), np.concatenate(numbers))
        target, roles = _resolve(roles, source)
        labels, merged = read_labels(
            rows.cells, target, options.missing, _is_exact(target, roles, source)
        )
        _note_merged(source, target, merged)
        if unlabelled := rows.numbers[labels.isna()].tolist():
            source.notes.append(
                f"left out {len(unlabelled):,} of {len(labels):,} rows for having no "
                f"label in {shown(target)}: row {listed(unlabelled, 5)}"
            )
        rows, labels = rows.where(labels.notna()), labels.dropna()
        interpreter = Interpreter(source, options)
        columns = interpreter.read(rows, _kinds(source, target, roles))
        identifiers = _identifiers(columns, labels.codes, roles, source)
        X, left_out = _features(columns, identifiers, roles, source, options)
        grouping = roles.groups or _repeating(rows, [*identifiers])
        if grouping and not roles.groups:
            _note_groups(source, grouping, takes_groups)
        groups = _groups(rows.cells[grouping]) if grouping else None
    y = as_series(labels, target)
    return TrainingTable(X, y, groups, left_out, interpreter.habits, rows, source)


def _resolve(roles: Roles, source: Source) -> tuple[str, Roles]:
    """Return the target, and the roles with names spelt as the file spells them."""
    names = source.names
    if len(names) < 2:
        raise ValueError("it has only one column; give --separator if it has more")
    ignore, keep, text = ([find(name, names) for name in role] for role in roles[2:])
    groups = find(roles.groups, names) if roles.groups else None
    usable = [n for n in names if source.headings[n] and n not in (*ignore, groups)]
    target = find(roles.target or source.target or (usable or names)[-1], names)
    if target in (*ignore, groups):
        raise ValueError(f"{shown(target)} cannot be the target and also be left out")
    twins = [n for n in usable if source.headings[n] == source.headings[target]]
    if len(twins) > 1:
        raise ValueError(
            f"the target's heading is repeated: {listed(twins)}; name the labels "
            "with --target, and leave the other column out with --ignore"
        )
    if source.repeated:
        source.notes.append(f"read repeated headings as {listed([*source.repeated])}")
    return target, Roles(target, groups, ignore, keep, text)


def _is_exact(name: str, roles: Roles, source: Source) -> bool:
    """Whether a column's values are to be taken exactly as they are spelt."""
    return name in roles.text or source.kinds.get(name) == "category"


def _kinds(source: Source, target: str, roles: Roles) -> dict[str, str | None]:
    unused = {target, *roles.ignore, *({roles.groups} - set(roles.keep))}
    return {
        name: "category" if name in roles.text else source.kinds.get(name)
        for name in source.names
        if name not in unused
    }


def _identifiers(
    columns: dict[str, Any], y: NDArray[Any], roles: Roles, source: Source
) -> dict[str, str]:
    found = {}
    for name in [name for name in columns if name not in roles.keep]:
        # A column with no heading is mostly the index that a program wrote.
        heading = source.headings[name] or "index"
        if reason := why_identifier(heading, columns[name], y):
            found[name] = reason if source.headings[name] else "it has no heading"
    return found


def _features(
    columns: dict[str, Any],
    identifiers: dict[str, str],
    roles: Roles,
    source: Source,
    options: Options,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the columns to learn from, and why each of the others is not used."""
    left_out = dict.fromkeys(roles.ignore, "ignored")
    if roles.groups and roles.groups not in columns:
        left_out[roles.groups] = "groups"
    features = {}
    for name, column in columns.items():
        if name in identifiers:
            left_out[name] = f"an identifier: {identifiers[name]}"
            source.notes.append(
                f"left out {shown(name)} as {left_out[name]}; --keep uses it anyway"
            )
            continue
        if isinstance(column, Texts):
            exact = _is_exact(name, roles, source)
            column, merged = as_categories(column, options.missing, exact)
            _note_merged(source, name, merged)
        if not pd.isna(column).all():
            features[name] = column
        elif source.headings[name]:
            left_out[name] = "no values"
            source.notes.append(f"left out {shown(name)}, which has no values")
    if not features:
        reasons = [f"{name} ({reason})" for name, reason in left_out.items()]
        raise ValueError(
            f"no column is left to learn from; --keep uses an identifier anyway. "
            f"Left out: {listed(reasons) or 'none'}"
        )
    return pd.DataFrame(features, copy=False), left_out


def _note_merged(source: Source, name: str, merged: dict[str, str]) -> None:
    if merged:
        pairs = [f"{shown(rare)} as {shown(usual)}" for rare, usual in merged.items()]
        source.notes.append(
            f"in {shown(name)}, read {listed(pairs, 3)}; --text keeps them apart"
        )


def _repeating(rows: Rows, identifiers: list[str]) -> str | None:
    """Find the identifier that has several rows to a value, if there is one.

    Leaving a patient's number out is not enough: their other columns give them away.
    """
    counts = {n: pc.count_distinct(as_text(rows.cells[n])).as_py() for n in identifiers}
    most = 0.9 * len(rows.numbers)
    repeating = [n for n in counts if _FEWEST_GROUPS <= counts[n] <= most]
    return max(repeating, key=counts.__getitem__, default=None)


def _note_groups(source: Source, name: str, takes_groups: bool) -> None:
    source.notes.append(
        f"rows that share a {shown(name)} stay on one side of every split; "
        "--groups names another column for that, and --ignore turns it off"
        if takes_groups
        else f"rows share a {shown(name)}, so scores will be too good unless those "
        f"rows stay together: read with keep={name!r}, and give fit or compare "
        f"groups=X.pop({name!r})"
    )


def _groups(cells: pa.ChunkedArray) -> NDArray[np.int64]:
    codes = as_categories(Texts.of(cells), ())[0].codes.astype(np.int64)
    # A row with no group is a group of its own.
    return np.asarray(np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes))
