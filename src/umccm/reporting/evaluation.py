"""Check a fitted model on later data: its scores, and what has drifted."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from umccm.base import BaseClassifier
from umccm.core.arrays import Floats, Indices, Table
from umccm.core.labels import read_groups
from umccm.core.matrices import batches
from umccm.decisions.cut_table import counted_cuts_table
from umccm.decisions.drift import Drift, column_drift, score_drift
from umccm.parsing import frames
from umccm.parsing.cells import Texts, name_of
from umccm.parsing.names import listed, matches, shown
from umccm.parsing.schema import Schema
from umccm.reporting.importances import roc_auc_lost
from umccm.reporting.intervals import Outcomes, score_table
from umccm.reporting.results import SCORES, Evaluation
from umccm.reporting.wording import finding
from umccm.roles.splits import groups_of, time_blocks

# Drift shows in a sample as well as in all of a huge table.
MAX_DRIFT_ROWS = 100_000
MAX_DRIFT_CELLS = 10_000_000
MIN_TIME_BLOCKS = 4  # Resampling fewer would tell little.
SEED = 0  # The same rows always give the same report.

_DRIFT_FIGURES = ["psi", "missing", "missing_in_training", "unseen", "out_of_range"]
_FORMAT_1 = (
    "this model, like any from a file of format 1, lacks the summary of the training "
    "table that drift is measured from; fit it again with this release"
)


def evaluate(
    model: BaseClassifier,
    X: Table,
    y: Any = None,
    *,
    groups: Any = None,
    out: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Check a fitted model on rows that it has not seen.

    Parameters
    ----------
    model : UMCCMClassifier or UMCCMPrototypeClassifier
        A fitted or loaded model. Its costs or operating point make the decisions.
    X : array, sparse matrix or data frame
        The rows.
    y : array-like, optional
        Their labels. Without them, only drift is checked. A row whose label is missing
        counts for drift alone.
    groups : array-like, optional
        Rows of one group are resampled together. By default, the groups are those of
        the column that gave them in training, if `X` has it.
    out : path-like, optional
        Where to write the report, as one HTML page.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from umccm import UMCCMClassifier, datasets, evaluate
    >>> X, y = datasets.load_vehicle()
    >>> model = UMCCMClassifier(random_state=0).fit(X[:600], y[:600])
    >>> result = evaluate(model, X[600:], y[600:])
    >>> bool(result.scores.loc["roc_auc", "low"] > 0.95), result.findings
    (True, [])
    """
    if not isinstance(model, BaseClassifier):
        raise ValueError(f"model must be one of umccm's classifiers; got {model!r}")
    check_is_fitted(model)
    if y is None and model.reference_ is None:
        raise ValueError(f"there are no labels to score, and {_FORMAT_1}")
    table = model.schema_.aligned(X, type(model).__name__)
    groups = _groups(model.schema_, table, groups)
    classes = model.classes_.tolist()
    k = classes.index(model.label_)
    probabilities = model.predict_proba(table)
    scores = probabilities[:, k]
    decided = model.classes_.searchsorted(model.decide(probabilities))

    drift, notes = _drift(model, table, k, scores, groups)
    result = Evaluation(
        label=classes[k],
        cut=model.cut_,
        n_rows=len(decided),
        flag_rate=float(np.mean(decided == k)),
        drift=drift,
        notes=notes,
    )
    if y is not None:
        labels, labelled = _labels(y, classes, len(decided))
        outcomes = Outcomes(labels, decided[labelled], scores[labelled], k, classes)
        labelled_table = frames.rows_of(table, labelled)
        _add_scores(result, outcomes, model, labelled_table, groups[labelled])
    if out is not None:
        # Only the page needs matplotlib and jinja2, which are slow to import.
        from umccm.reporting.evaluation_page import write_evaluation

        write_evaluation(result, Path(out))
    return result


def _labels(y: Any, classes: list[Any], n_rows: int) -> tuple[Indices, Indices]:
    """Return the class numbers of the rows that have a label, and those rows."""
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
    labelled = np.flatnonzero(codes >= 0)
    return class_of_code[codes[labelled]], labelled


def _class_number(label: Any, classes: list[Any]) -> int:
    """Return a label's position among the classes, however it is spelt."""
    if label in classes:
        return classes.index(label)
    # A file spells True as text, and 1 perhaps as 1.0.
    name = name_of(label)
    class_names = [name_of(each) for each in classes]
    meant = matches([name], class_names)
    if name not in meant:
        raise ValueError(
            f"the model has no class {shown(str(label))}, only {listed(classes)}; "
            "relabel those rows, or leave them out"
        )
    return class_names.index(meant[name])


def _groups(schema: Schema, table: Table, given: Any) -> Indices:
    """Number the groups: those given, or those of training's column, or single rows."""
    n_rows = table.shape[0]
    if given is not None:
        return read_groups(given, n_rows, slice(None))
    if schema.grouped_by < 0:
        return np.arange(n_rows)
    # The texts serve, not the model's codes, in which all new values are the same.
    column = frames.column_of(table, schema.grouped_by)
    distinct, codes = Texts.of_series(column).trimmed().joined()
    is_blank = codes == distinct.index("").as_py()
    return _renumbered(groups_of(np.where(is_blank, -1, codes).astype(np.intp)))


def _renumbered(units: Indices) -> Indices:
    """Number groups or blocks from 0, without gaps."""
    return np.asarray(pd.factorize(units)[0])


def _drift(
    model: BaseClassifier, table: Table, k: int, scores: Floats, groups: Indices
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of drift, and notes on what it leaves out."""
    schema = model.schema_
    reference = model.reference_
    if reference is None:
        return _drift_table([]), [f"Drift is not measured: {_FORMAT_1}."]

    found, notes = [], []
    if reference.distributions is None:
        notes.append("The model has too many columns to watch: only its scores are.")
    else:
        sampled = _drift_sample(*table.shape)
        by_column = column_drift(
            schema,
            reference.distributions,
            frames.rows_of(table, sampled),
            _renumbered(groups[sampled]),
        )
        found = [(schema.titles[j], drift) for j, drift in by_column.items()]
    if reference.has_curves(k):
        drift = score_drift(reference.curves, k, scores, groups, n_columns=len(found))
        found.append((SCORES, drift))
    return _drift_table(found), notes


def _drift_sample(n_rows: int, n_columns: int) -> Indices:
    """Return the rising positions of the rows to check; of most tables, all."""
    size = min(n_rows, MAX_DRIFT_ROWS, MAX_DRIFT_CELLS // n_columns)
    return np.sort(np.random.default_rng(SEED).choice(n_rows, size, replace=False))


def _drift_table(found: list[tuple[str, Drift]]) -> pd.DataFrame:
    """Lay out the drift of each named column, as `Evaluation.drift`."""
    rows = []
    for name, drift in found:
        figures = [getattr(drift, figure) for figure in _DRIFT_FIGURES]
        rows.append([name, *figures, bool(drift.changes), finding(drift.changes)])
    table = pd.DataFrame(rows, columns=["column", *_DRIFT_FIGURES, "alarm", "finding"])
    return table.set_index("column").astype({"alarm": bool})  # even without any row


def _add_scores(
    result: Evaluation,
    outcomes: Outcomes,
    model: BaseClassifier,
    table: Table,
    groups: Indices,
) -> None:
    """Fill in all that takes labels, from the rows that have them."""
    rng = np.random.default_rng(SEED)
    groups = _renumbered(groups)
    groupings = _groupings(model.schema_, table, groups)
    result.outcomes = outcomes
    result.resampled = list(groupings)
    result.scores = score_table(outcomes, list(groupings.values()), rng)

    n_unlabelled = result.n_rows - len(groups)
    if n_unlabelled:
        result.notes.append(
            f"Rows without a label count for drift only: {n_unlabelled:,}."
        )
    is_positive = outcomes.is_positive
    if is_positive.any() and not is_positive.all():
        result.cuts = counted_cuts_table(outcomes.scores, is_positive, groups)
        result.importances = roc_auc_lost(model, table, outcomes, rng)
    else:
        result.notes.append(
            f"Most scores need rows of {shown(str(result.label))} and of another class."
        )


def _groupings(schema: Schema, table: Table, groups: Indices) -> dict[str, Indices]:
    """Return each way to resample the rows, by what the report calls it."""
    n_groups = groups.max() + 1
    name = "rows" if n_groups == len(groups) else f"{n_groups:,} groups"
    groupings = {name: groups}
    if "time" in schema.kinds:
        blocks = _renumbered(time_blocks(_times(schema, table)))
        n_blocks = blocks.max() + 1
        if n_blocks >= MIN_TIME_BLOCKS:
            groupings[f"{n_blocks} blocks of time"] = blocks
    return groupings


def _times(schema: Schema, table: Table) -> Floats:
    """Read the rows' time, in batches."""
    column = schema.kinds.index("time")
    times = []
    for rows in batches(*table.shape):
        values = schema.read(frames.rows_of(table, rows))
        times.append(values[column].astype(float))  # A copy lets the other columns go.
    return np.concatenate(times)
