"""Read a labelled table into what an estimator is fitted on."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Floats, Indices
from umccm.core.messages import about, advised
from umccm.datasets.file_parser import parser_for
from umccm.files.formats import errors_naming, open_table
from umccm.files.layout import Layout
from umccm.files.options import Options
from umccm.files.source import Batch, Source
from umccm.parsing.categories import categorical
from umccm.parsing.cells import Texts, may_have_lost_digits
from umccm.parsing.columns import DeclaredKind
from umccm.parsing.labels import as_series, parse_labels
from umccm.parsing.merging import Merged, as_categories, merged_note
from umccm.parsing.names import find, listed, several, shown
from umccm.parsing.table import FileHints, parse_table
from umccm.roles.assignment import LearntFrame, assign_roles
from umccm.roles.free_text import holds_words
from umccm.roles.monotone import with_constrained
from umccm.roles.names import names_a_code
from umccm.roles.notes import groups_note, left_out_note
from umccm.roles.splits import groups_of


class Roles(NamedTuple):
    """What the user says about the columns; `read_table` describes each."""

    target: str | None = None
    groups: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    text: Sequence[str] = ()
    time: str | None = None
    returning: Sequence[str] = ()
    dates: Sequence[str] = ()
    words: Sequence[str] = ()
    constrained: Sequence[str] = ()  # the numbers that have a monotone constraint

    @property
    def column_kinds(self) -> dict[str, DeclaredKind]:
        """These roles, as far as the estimators' `column_kinds` can express them."""
        kinds: dict[str, DeclaredKind] = dict.fromkeys(self.returning, "returning")
        kinds |= dict.fromkeys(self.dates, "date")
        kinds |= dict.fromkeys(self.words, "words")
        return kinds | {self.time: "time"} if self.time else kinds


@dataclass
class TrainingData:
    """The labelled rows of a file, as values and as they were written."""

    X: pd.DataFrame  # As `read_table` returns it.
    y: pd.Series
    groups: Indices | None  # Those that the user named, or else those found.
    left_out: dict[str, str]  # The reason, by column.
    cells: pa.Table
    layout: Layout  # How to write `cells` back.
    notes: list[str]  # For the user: what was skipped, merged or left out.
    # What to give `fit`, with all of `y`. It is `X` and the column of `Roles.groups`,
    # so that `evaluate` can later find that column by name.
    for_fit: LearntFrame


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    words: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    date_patterns: Mapping[str, str] | None = None,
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
    words : str or list of str, optional
        Columns of free text, where that is not found.
    missing : str or list of str, optional
        Missing-value markers besides the usual ones, such as ``"-999"``.
    sheet : str, optional
        The sheet, where a workbook has several tables.
    encoding : str, default="utf-8"
        The encoding of a text file.
    separator : str, optional
        The character between fields, if it is not found.
    header : int, optional
        The row of column names, counted from 1, or 0 if there is none.
    decimal : {"point", "comma"}, optional
        The decimal mark, where the values are ambiguous.
    dates : {"day-first", "month-first"}, optional
        The order in dates, where the values are ambiguous.
    date_patterns : dict, optional
        For columns whose dates have an unusual format, a pattern as `strptime`
        takes it, such as ``{"opened": "%d%m%y"}``.

    Returns
    -------
    X : pandas.DataFrame
        Numbers as floats, dates as datetimes, free text as strings, and the rest as
        categories. Its ``attrs["umccm"]`` tell `fit` how values were spelt, and what
        `keep`, `text`, `words` and `missing` asked for. pandas drops them in a join, a
        merge or a concat; put them back with ``joined.attrs = X.attrs``.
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
    roles = Roles(
        target,
        ignore=several(ignore),
        keep=several(keep),
        text=several(text),
        words=several(words),
    )
    options = Options(
        sheet, encoding, separator, header, decimal, dates, missing, date_patterns or {}
    )
    table = read_training_table(Path(path), roles, options, tell_groups=False)
    for note in table.notes:
        warnings.warn(about(path, note), stacklevel=2)
    return table.X, table.y


def read_training_table(
    path: Path, roles: Roles, options: Options, tell_groups: bool = True
) -> TrainingData:
    """Read a whole file. What was left out is in the result's `notes`.

    With `tell_groups`, the notes also report groups that were found. Pass False if
    `fit` will warn of them, so that the user is not told twice.
    """
    source = open_table(path, options)
    with errors_naming(path):
        rows = source.whole()
        notes = list(source.notes)
        target, roles = _resolve(roles, source)
        if repeated := list(source.header.repeated):
            notes.append(f"read repeated headings as {listed(repeated)}")
        rows, labels = _labelled_rows(rows, target, roles, source, notes)
        classes = labels.codes.astype(np.intp)
        X = _features(rows, target, classes, roles, source, notes)
        layout = source.layout("comma" in FileHints.of(X).settings.conventions)
        groups = groups_in(rows.cells[roles.groups]) if roles.groups else None
        left_out = _left_out_as_asked(X, target, roles, source)
        if X.columns.empty:
            raise _nothing_to_learn_from(left_out)
        for_fit = _with_roles(X, classes, groups, roles, rows.cells)
        assignment = for_fit.learnt
        left_out |= assignment.dropped
        if not len(assignment.schema.used):
            raise _nothing_to_learn_from(left_out)
    for name, reason in assignment.dropped.items():
        notes.append(left_out_note(name, reason, from_file=True))
    if groups is None and assignment.groups is not None:
        groups = assignment.groups
        if tell_groups:
            notes.append(groups_note(assignment.schema))
    for name in set(X) - set(for_fit):
        del X[name]
    y = as_series(labels, target)
    return TrainingData(X, y, groups, left_out, rows.cells, layout, notes, for_fit)


def groups_in(cells: pa.ChunkedArray) -> Indices:
    """Number the groups of the column that the user named for them."""
    texts, _ = as_categories(Texts.of(cells), missing=())
    return groups_of(categorical(texts).codes)


def _resolve(roles: Roles, source: Source) -> tuple[str, Roles]:
    """Return the target, and the roles with names spelt as the file spells them."""
    names, headings = source.header.names, source.header.headings
    if len(names) < 2:
        raise ValueError(advised("it has only one column", "check separator="))
    ignore = [find(name, names) for name in roles.ignore]
    keep = [find(name, names) for name in roles.keep]
    text = [find(name, names) for name in roles.text]
    groups = find(roles.groups, names) if roles.groups else None
    time = find(roles.time, names) if roles.time else None
    other_roles = (*ignore, groups, time)
    candidates = [name for name in names if headings[name] and name not in other_roles]
    last = (candidates or names)[-1]
    target = find(roles.target or source.declared.target or last, names)
    if target in (*ignore, groups):
        raise ValueError(f"{shown(target)} cannot be the target and also be left out")
    is_only_groups = time == groups and groups not in keep
    if time and (time in (target, *ignore, *text) or is_only_groups):
        raise ValueError(f"{shown(time)} cannot be the time and also something else")
    duplicates = [name for name in candidates if headings[name] == headings[target]]
    # The other column may leak the labels.
    if len(duplicates) > 1:
        cause = f"the target's heading is repeated: {listed(duplicates)}"
        advice = "name the labels with target=, and leave the other out with ignore="
        raise ValueError(advised(cause, advice))
    resolved = Roles(
        target=target,
        groups=groups,
        ignore=ignore,
        keep=keep,
        text=text,
        time=time,
        returning=[find(name, names) for name in roles.returning],
        dates=[find(name, names) for name in roles.dates],
        words=[find(name, names) for name in roles.words],
        constrained=[find(name, names) for name in roles.constrained],
    )
    _check_kinds_agree(resolved)
    return target, resolved


def _check_kinds_agree(roles: Roles) -> None:
    """Refuse a column that the user has given two kinds."""
    assigned = {roles.target, roles.groups, roles.time, *roles.ignore}
    of_other_kinds = {*roles.returning, *roles.text, *roles.dates, *roles.words}
    for names, conflicting in (
        (roles.constrained, assigned | of_other_kinds),
        (roles.returning, assigned),
        (roles.dates, {*assigned, *roles.returning, *roles.text}),
        (roles.words, {*assigned, *roles.returning, *roles.text, *roles.dates}),
    ):
        if clashes := [name for name in names if name in conflicting]:
            raise ValueError(
                f"{shown(clashes[0])} is given to two options that rule each other out"
            )


def _given_kinds(roles: Roles, source: Source) -> dict[str, str]:
    """Return the kinds that the file declares, or that the user gave in their place."""
    kinds = dict(source.declared.kinds)
    kinds |= dict.fromkeys([*source.date_patterns, *roles.dates], "date")
    kinds |= dict.fromkeys(roles.words, "words")
    return kinds | dict.fromkeys([*roles.text, *roles.returning], "category")


def _labelled_rows(
    rows: Batch, target: str, roles: Roles, source: Source, notes: list[str]
) -> tuple[Batch, pd.Categorical]:
    """Return the rows that have a label, and their labels."""
    exact = _given_kinds(roles, source).get(target) == "category"
    labels, merged = parse_labels(rows.cells, target, source.options.missing, exact)
    _note_merged(notes, target, merged)
    if unlabelled := rows.numbers[labels.isna()].tolist():
        notes.append(
            f"left out {len(unlabelled):,} of {len(labels):,} rows for having no "
            f"label in {shown(target)}: row {listed(unlabelled, 5)}"
        )
    return rows.where(labels.notna()), labels.dropna()


def _features(
    rows: Batch,
    target: str,
    classes: Indices,
    roles: Roles,
    source: Source,
    notes: list[str],
) -> pd.DataFrame:
    """Parse the columns that may be features into a frame, with its `FileHints`."""
    unless_kept = {roles.groups, *source.declared.unused} - set(roles.keep)
    unused = {target, *roles.ignore, *unless_kept}
    given = _given_kinds(roles, source)
    kinds = {n: given.get(n) for n in source.header.names if n not in unused}
    parser = parser_for(source, kinds)
    columns = parser.read(rows.cells, rows.numbers, kinds)
    notes += parser.notes
    for name, values in columns.items():
        exact = kinds[name] == "category"
        # What the file declares a category is free text only by its form.
        labels = None if exact else classes
        if isinstance(values, Texts) and _holds_words(name, values, labels, roles):
            written = values.without({"", *source.options.missing})
            columns[name] = written.distinct.take(written.codes).to_pandas()
        elif isinstance(values, Texts):
            texts, merged = as_categories(values, source.options.missing, exact)
            _note_merged(notes, name, merged)
            columns[name] = categorical(texts)
        elif values.dtype.kind == "f" and may_have_lost_digits(values):
            columns[name] = _with_all_digits(values, rows.cells[name])
    X = pd.DataFrame(columns, copy=False)
    categoricals = X.select_dtypes("category").columns
    hints = FileHints(
        parser.settings,
        column_kinds=roles.column_kinds,
        keep=list(roles.keep),
        undeclared=[name for name in categoricals if kinds[name] != "category"],
        unheaded=[name for name in columns if not source.header.headings[name]],
    )
    hints.attach_to(X)
    return X


def _holds_words(name: str, texts: Texts, labels: Indices | None, roles: Roles) -> bool:
    """Whether a column stays text as it was written, and becomes no categorical."""
    if name in (*roles.text, *roles.returning):
        return False
    return name in roles.words or holds_words(texts, labels)


def _with_all_digits(numbers: Floats, cells: pa.ChunkedArray) -> Any:
    """Return long whole numbers exactly: floats would merge two account numbers."""
    distinct, codes = Texts.of(cells)
    texts = pc.if_else(np.isnan(numbers), None, distinct.take(codes))
    if not pc.all(pc.match_substring_regex(texts, r"^-?\d+$")).as_py():
        return numbers
    try:
        return texts.cast(pa.int64()).to_pandas(types_mapper=lambda _: pd.Int64Dtype())
    except pa.ArrowInvalid:  # They are too long for integers, too.
        return categorical(Texts.of(pa.chunked_array([texts])))


def _left_out_as_asked(
    X: pd.DataFrame, target: str, roles: Roles, source: Source
) -> dict[str, str]:
    """Return the reason for each column that the user or the file rules out."""
    not_inputs = [
        name for name in source.declared.unused if name != target and name not in X
    ]
    left_out = dict.fromkeys(not_inputs, "not an input")
    left_out |= dict.fromkeys(roles.ignore, "ignored")
    if roles.groups and roles.groups not in X:
        left_out[roles.groups] = "groups"
    return left_out


def _with_roles(
    X: pd.DataFrame,
    classes: Indices,
    groups: Indices | None,
    roles: Roles,
    cells: pa.Table,
) -> LearntFrame:
    """Assign the roles, and return the columns that are not ignored."""
    frame, column_kinds = X, {}
    if roles.groups and roles.groups not in X:
        frame = X.copy(deep=False)
        frame[roles.groups] = groups
        column_kinds = {roles.groups: "group"}
    parsed = parse_table(frame, column_kinds, names_a_code)
    positions = [parsed.names.index(find(n, parsed.names)) for n in roles.constrained]
    parsed = with_constrained(parsed, positions)
    columns = [replace(c, file_cells=cells[c.name]) for c in parsed.columns]
    assignment = assign_roles(
        replace(parsed, columns=columns),
        classes,
        has_groups=roles.groups in X,  # It is kept as a feature, and so not declared.
        drop_ignored=True,
    )
    names = set(assignment.schema.names)
    kept = {column.name: column.source for column in columns if column.name in names}
    for_fit = LearntFrame(kept, copy=False)
    for_fit.learnt = assignment
    return for_fit


def _nothing_to_learn_from(left_out: dict[str, str]) -> ValueError:
    reasons = listed([f"{name} ({why})" for name, why in left_out.items()])
    cause = f"no column is left to learn from. Left out: {reasons or 'none'}"
    return ValueError(advised(cause, "keep= uses an identifier anyway"))


def _note_merged(notes: list[str], name: str, merged: Merged) -> None:
    if merged:
        notes.append(advised(merged_note(name, merged), "text= keeps them apart"))
