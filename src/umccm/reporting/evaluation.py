"""Check a model on later data: does it keep its promise, and what has drifted?"""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from umccm.base import BaseClassifier
from umccm.core.arrays import Floats, Indices, Table
from umccm.core.labels import read_groups
from umccm.decisions.cut_table import counted_cuts_table
from umccm.decisions.reference import Reference
from umccm.parsing import frames
from umccm.parsing.cells import Texts, name_of
from umccm.parsing.names import listed, matches, shown
from umccm.parsing.schema import Schema
from umccm.reporting import subgroups, verdict_wording
from umccm.reporting.drift_table import FORMAT_1, measure_drift
from umccm.reporting.expectation import (
    expected_scores,
    expected_without_summary,
    promise_of_each,
)
from umccm.reporting.importances import roc_auc_lost
from umccm.reporting.intervals import Outcomes, score_table
from umccm.reporting.reading import ReadTable
from umccm.reporting.results import Evaluation
from umccm.reporting.subgroups import NO_LABEL
from umccm.reporting.verdict import judge
from umccm.roles.splits import groups_of, time_blocks

MIN_TIME_BLOCKS = 4  # Blocks of time are resampled only if there are this many.
SEED = 0  # The same rows always give the same report.


class _Rows(NamedTuple):
    """What is known of each row that is evaluated. Classes go by their numbers."""

    labels: Indices  # `NO_LABEL` where there is none
    decided: Indices
    scores: Floats  # the probability of class `k`
    groups: Indices
    time: Floats | None
    k: int  # the class that is flagged


def evaluate(
    model: BaseClassifier,
    X: Table,
    y: Any = None,
    *,
    by: Any = None,
    groups: Any = None,
    out: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Check on rows that it has not seen whether a model does what training promised.

    Parameters
    ----------
    model : UMCCMClassifier or UMCCMPrototypeClassifier
        A fitted or loaded model. Its costs or operating point make the decisions.
    X : array, sparse matrix or data frame
        The rows.
    y : array-like, optional
        Their labels. Without them, only drift is checked. A row whose label is missing
        counts for drift alone.
    by : str, int or array-like, optional
        A column of `X`, by name or position, or a value for each row. The result's
        `by_group` then has the rates for each value. The model need not use it.
    groups : array-like, optional
        Rows of one group are resampled together. By default, the groups are those of
        the column that gave them in training, if `X` has it.
    out : path-like, optional
        Where to write the report, as one HTML page; or as JSON, if it ends in ".json".

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from umccm import UMCCMClassifier, datasets, evaluate
    >>> X, y = datasets.load_vehicle()
    >>> model = UMCCMClassifier(random_state=0).fit(X[:600], y[:600])
    >>> result = evaluate(model, X[600:], y[600:])
    >>> result.verdict, result.alarm
    ('kept', False)
    >>> evaluate(model, X[600:], y[600:][::-1]).verdict
    'worse'
    """
    if not isinstance(model, BaseClassifier):
        raise ValueError(f"model must be one of umccm's classifiers; got {model!r}")
    check_is_fitted(model)
    if y is None and model.reference_ is None:
        raise ValueError(f"there are no labels to score, and {FORMAT_1}")
    table = model.schema_.aligned(X, type(model).__name__)
    by_values = None if by is None else subgroups.values_of(by, X, table.shape[0])
    read = ReadTable(model, table)
    rows = _score_rows(read, y, groups)

    drift, notes = measure_drift(read, rows.k, rows.scores, rows.groups)
    result = Evaluation(
        label=model.classes_.tolist()[rows.k],
        cut=model.cut_,
        n_rows=len(rows.decided),
        flag_rate=float(np.mean(rows.decided == rows.k)),
        drift=drift,
        notes=notes,
    )
    if y is not None:
        _add_scores(result, read, rows)
    _add_verdict(result, read, rows)
    _add_subgroups(result, model.schema_, rows, by_values)
    if out is not None:
        _write(result, Path(out))
    return result


def _score_rows(read: ReadTable, y: Any, groups: Any) -> _Rows:
    """Check the labels and the groups, and have the model decide."""
    model, schema = read.model, read.model.schema_
    classes = model.classes_.tolist()
    k = classes.index(model.label_)
    labels = _labels(y, classes, read.table.shape[0])
    groups = _groups(schema, read.table, groups)
    probabilities = read.probabilities()
    decided = model.classes_.searchsorted(model.decide(probabilities))
    time = read.column(schema.time_column) if schema.has_time else None
    return _Rows(labels, decided, probabilities[:, k], groups, time, k)


def _write(result: Evaluation, path: Path) -> None:
    # Only the page needs matplotlib and jinja2, which are slow to import.
    if path.suffix.lower() == ".json":
        from umccm.reporting.evaluation_json import write_json

        write_json(result, path)
    else:
        from umccm.reporting.evaluation_page import write_evaluation

        write_evaluation(result, path)


def _labels(y: Any, classes: list[Any], n_rows: int) -> Indices:
    """Return each row's class number, or `NO_LABEL`."""
    if y is None:
        return np.full(n_rows, NO_LABEL)
    given = np.asarray(y, object)
    if given.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y has shape {given.shape}; give one label for each of the {n_rows} rows"
        )
    codes, distinct = pd.factorize(given.ravel())  # A missing label gets -1.
    if not len(distinct):
        raise ValueError(
            "no row has a label; leave the labels out to check drift alone"
        )
    class_of_code = np.array([_class_number(label, classes) for label in distinct])
    return np.where(codes >= 0, class_of_code[codes], NO_LABEL)


def _class_number(label: Any, classes: list[Any]) -> int:
    """Return a label's position among the classes, however it is spelt."""
    if label in classes:
        return classes.index(label)
    # A file spells True as text, and 1 perhaps as 1.0.
    name = name_of(label)
    class_names = [name_of(each) for each in classes]
    matched_names = matches([name], class_names)
    if name not in matched_names:
        raise ValueError(
            f"the model has no class {shown(str(label))}, only {listed(classes)}; "
            "relabel those rows, or leave them out"
        )
    return class_names.index(matched_names[name])


def _groups(schema: Schema, table: Table, given: Any) -> Indices:
    """Number the groups: those given, or those of training's column, or single rows."""
    n_rows = table.shape[0]
    if given is not None:
        return read_groups(given, n_rows, slice(None))
    if schema.grouped_by < 0:
        return np.arange(n_rows)
    # Group by the texts, because the model gives all unseen values the same code.
    column = frames.column_of(table, schema.grouped_by)
    distinct, codes = Texts.of_series(column).trimmed().joined()
    is_blank = codes == distinct.index("").as_py()
    return _renumbered(groups_of(np.where(is_blank, -1, codes).astype(np.intp)))


def _renumbered(numbers: Indices) -> Indices:
    """Number groups or blocks from 0, without gaps."""
    return np.asarray(pd.factorize(numbers)[0])


def _add_scores(result: Evaluation, read: ReadTable, rows: _Rows) -> None:
    """Fill in the scores, from the rows that have labels."""
    rng = np.random.default_rng(SEED)
    labelled = np.flatnonzero(rows.labels != NO_LABEL)
    outcomes = Outcomes(
        labels=rows.labels[labelled],
        decided=rows.decided[labelled],
        scores=rows.scores[labelled],
        k=rows.k,
        classes=read.model.classes_.tolist(),
    )
    groups = _renumbered(rows.groups[labelled])
    groupings = _groupings(groups, None if rows.time is None else rows.time[labelled])
    result.outcomes = outcomes
    result.resampled = list(groupings)
    result.scores = score_table(outcomes, list(groupings.values()), rng)

    n_unlabelled = result.n_rows - len(labelled)
    if n_unlabelled:
        result.notes.append(
            f"Rows without a label count for drift only: {n_unlabelled:,}."
        )
    is_positive = outcomes.is_positive
    if is_positive.any() and not is_positive.all():
        result.cuts = counted_cuts_table(outcomes.scores, is_positive, groups)
        result.importances = roc_auc_lost(read, labelled, outcomes, rng)
    else:
        result.notes.append(
            f"Most scores need rows of {shown(str(result.label))} and of another class."
        )


def _groupings(groups: Indices, time: Floats | None) -> dict[str, Indices]:
    """Return each way to resample the rows, by what the report calls it."""
    n_groups = groups.max() + 1
    name = "rows" if n_groups == len(groups) else f"{n_groups:,} groups"
    groupings = {name: groups}
    if time is not None:
        blocks = _renumbered(time_blocks(time))
        n_blocks = blocks.max() + 1
        if n_blocks >= MIN_TIME_BLOCKS:
            groupings[f"{n_blocks} blocks of time"] = blocks
    return groupings


def _add_verdict(result: Evaluation, read: ReadTable, rows: _Rows) -> None:
    """Fill in what training promised for such rows, and whether it is kept."""
    model, reference = read.model, read.model.reference_
    if reference is None:
        result.expected = expected_without_summary(model)
    else:
        counts = _counts(promise_of_each(read, rows.k), rows.labels, reference)
        rng = np.random.default_rng(SEED)
        result.expected = expected_scores(model, rows.k, counts, rng)
        shares = counts / counts.sum()
        result.basis = [
            verdict_wording.basis(
                model.schema_, reference.promises, shares.sum(axis=1)
            ),
            *verdict_wording.change_of_share(
                str(result.label),
                before=reference.curves[0].frequencies[rows.k],
                now=shares[:, rows.k].sum(),
            ),
        ]
    if result.expected is None or result.expected["value"].isna().all():
        result.expected, result.basis = None, []
    elif result.scores is not None and result.outcomes is not None:
        result.basis += verdict_wording.gaps(result.scores, result.expected)
        result.judged = judge(result.scores, result.expected, result.outcomes)


def _counts(promises: Indices, labels: Indices, reference: Reference) -> Floats:
    """Count the labelled rows of each promise and class, as (promises, classes).

    Without any labels, the classes are taken to have their shares of training.
    """
    frequencies = reference.curves[0].frequencies
    n_promises = len(reference.promises)
    is_labelled = labels != NO_LABEL
    if not is_labelled.any():
        return np.outer(np.bincount(promises, minlength=n_promises), frequencies)
    counts = np.zeros((n_promises, len(frequencies)))
    np.add.at(counts, (promises[is_labelled], labels[is_labelled]), 1)
    return counts


def _add_subgroups(
    result: Evaluation, schema: Schema, rows: _Rows, by_values: pd.Series | None
) -> None:
    """Fill in the rates for each value of `by`, and for each period of time."""
    outcomes = (rows.decided == rows.k, rows.labels, rows.k, rows.groups)
    if by_values is not None:
        result.by_group = subgroups.by_value(by_values, *outcomes)
    if rows.time is not None:
        result.over_time = table = subgroups.by_period(rows.time, *outcomes)
        if table is not None and schema.time_is_date:
            table.index = pd.to_datetime(table.index.astype(int), unit="s")
