"""Check a fitted model on later data: its scores, and what has drifted."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.utils.validation import check_is_fitted

from umccm.base import BaseClassifier
from umccm.core.arrays import Floats, Indices, Table
from umccm.core.labels import read_groups
from umccm.core.matrices import batches
from umccm.decisions import drift
from umccm.decisions.cut_table import cuts_table, listed_cuts
from umccm.decisions.uncertainty import effective_rows
from umccm.parsing import frames
from umccm.parsing.cells import Texts, name_of
from umccm.parsing.names import listed, matches, shown
from umccm.parsing.schema import Schema
from umccm.reporting.intervals import Outcomes, score_table
from umccm.reporting.results import Evaluation
from umccm.roles.kinds import groups_of
from umccm.roles.splits import time_blocks

DRIFT_ROWS, DRIFT_CELLS = 100_000, 10_000_000  # More are sampled.
SHUFFLED_COLUMNS, SHUFFLED_ROWS = 20, 2000  # rows of the class, and as many others
LEAST_BLOCKS = 4  # of time, for them to be resampled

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
    schema, rng = model.schema_, np.random.default_rng(0)
    table = schema.aligned(X, type(model).__name__)
    probabilities, classes = model.predict_proba(table), model.classes_.tolist()
    k, decided = classes.index(model.label_), model.decide(probabilities)
    groups = _groups(schema, table, groups)
    result = Evaluation(
        classes[k],
        model.cut_,
        len(decided),
        float(np.mean(decided == model.label_)),
        *_drift(model, table, k, probabilities[:, k], groups, rng),
    )
    if y is not None:
        labels, known = _labels(y, classes, len(decided))
        decided = model.classes_.searchsorted(decided[known])
        outcomes = Outcomes(labels, decided, probabilities[known, k], k, classes)
        _add_scores(
            result, outcomes, model, frames.rows_of(table, known), groups[known]
        )
    if out is not None:
        from umccm.reporting.evaluation_page import write_evaluation

        write_evaluation(result, Path(out))
    return result


def _labels(y: Any, classes: list[Any], n_rows: int) -> tuple[Indices, Indices]:
    """Return the positions of the labels among the classes, and of their rows."""
    given = np.asarray(y, object)
    if given.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y has shape {given.shape}; give one label for each of the {n_rows} rows"
        )
    codes, found = pd.factorize(given.ravel())
    if not len(found):
        raise ValueError(
            "no row has a label; leave the labels out to check drift alone"
        )
    places = np.array([_place_of(label, classes) for label in found])
    return places[codes[codes >= 0]], np.flatnonzero(codes >= 0)


def _place_of(label: Any, classes: list[Any]) -> int:
    if label in classes:
        return classes.index(label)
    # A file spells True as text, and 1 perhaps as 1.0.
    name, names = name_of(label), [name_of(each) for each in classes]
    if name not in (found := matches([name], names)):
        raise ValueError(
            f"the model has no class {shown(str(label))}, only {listed(classes)}; "
            "relabel those rows, or leave them out"
        )
    return names.index(found[name])


def _groups(schema: Schema, table: Table, given: Any) -> Indices:
    n_rows = table.shape[0]
    if given is not None:
        return read_groups(given, n_rows, slice(None))
    if schema.grouped_by < 0:
        return np.arange(n_rows)
    column = pd.DataFrame(table, copy=False).iloc[:, schema.grouped_by]
    distinct, codes = Texts.of_series(column).trimmed().joined()
    codes = np.where(codes == distinct.index("").as_py(), -1, codes)
    return _renumbered(groups_of(codes.astype(np.intp)))


def _renumbered(units: Indices) -> Indices:
    return np.asarray(pd.factorize(units)[0])


def _drift(
    model: BaseClassifier,
    table: Table,
    k: int,
    scores: Floats,
    groups: Indices,
    rng: Generator,
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of drift, and notes on what it leaves out."""
    schema, reference, (n_rows, width) = model.schema_, model.reference_, table.shape
    rows, notes = [], []
    if reference is None:
        notes.append(f"Drift is not measured: {_FORMAT_1}.")
    elif reference.distributions is None:
        notes.append("The model has too many columns to watch: only its scores are.")
    else:
        size = min(n_rows, DRIFT_ROWS, DRIFT_CELLS // width)
        some = np.sort(rng.choice(n_rows, size, replace=False))
        sample = frames.rows_of(table, some), _renumbered(groups[some])
        found = drift.column_drift(schema, reference.distributions, *sample)
        rows = [{"column": schema.titles[j], **each} for j, each in found.items()]
    if reference is not None and reference.has_curves(k):
        figures = drift.score_drift(reference.curves, k, scores, groups, len(rows))
        rows.append({"column": drift.SCORES, **figures})
    frame = pd.DataFrame(rows, columns=["column", *drift.COLUMNS]).set_index("column")
    frame.insert(frame.shape[1] - 1, "alarm", frame["finding"] != "")
    return frame, notes


def _add_scores(
    result: Evaluation,
    outcomes: Outcomes,
    model: BaseClassifier,
    table: Table,
    groups: Indices,
) -> None:
    """Fill in all that takes labels, from the rows that have them."""
    rng, groups = np.random.default_rng(0), _renumbered(groups)
    n_groups = groups.max() + 1
    units = {"rows" if n_groups == len(groups) else f"{n_groups:,} groups": groups}
    if (blocks := _blocks(model.schema_, table)).max() + 1 >= LEAST_BLOCKS:
        units[f"{blocks.max() + 1} blocks of time"] = blocks
    result.outcomes, result.resampled = outcomes, list(units)
    result.scores = score_table(outcomes, list(units.values()), rng)
    if n_unlabelled := result.n_rows - len(groups):
        result.notes.append(
            f"Rows without a label count for drift only: {n_unlabelled:,}."
        )
    if 0 < outcomes.is_positive.mean() < 1:
        result.cuts = _cuts(outcomes, groups)
        result.importances = _importances(model, table, outcomes, rng)
    else:
        result.notes.append(
            f"Most scores need rows of {shown(str(result.label))} and of another class."
        )


def _blocks(schema: Schema, table: Table) -> Indices:
    if "time" not in schema.kinds:
        return np.zeros(1, np.intp)
    place = schema.time_place
    parts = (frames.rows_of(table, rows) for rows in batches(*table.shape))
    # A copy of the one column lets each part's other columns go.
    times = [schema.read(part).numbers[:, place].astype(float) for part in parts]
    return _renumbered(time_blocks(np.concatenate(times)))


def _cuts(outcomes: Outcomes, groups: Indices) -> pd.DataFrame:
    is_positive, rising = outcomes.is_positive, np.sort(outcomes.scores)
    own = np.sort(outcomes.scores[is_positive])

    def rates(cuts: Any) -> list[Any]:
        return [1 - each.searchsorted(cuts) / len(each) for each in (own, rising)]

    every = np.unique(rising)[::-1]
    found = listed_cuts(every, *rates(every))
    cuts = np.unique(rising[rising.searchsorted(found)] if len(found) else every)[::-1]
    sizes = [effective_rows(np.ones(len(g)), g) for g in (groups[is_positive], groups)]
    recall, flag_rate = rates(cuts)
    return cuts_table(cuts, recall, flag_rate, is_positive.mean(), sizes)


def _importances(
    model: BaseClassifier, table: Table, outcomes: Outcomes, rng: Generator
) -> pd.Series:
    """Return how much ROC AUC is lost when each leading column is shuffled."""
    schema, is_positive = model.schema_, outcomes.is_positive
    used = schema.used
    if (shares := getattr(model, "feature_importances_", None)) is not None:
        used = used[np.argsort(-shares[used], kind="stable")[:SHUFFLED_COLUMNS]]
    sides = [np.flatnonzero(side) for side in (is_positive, ~is_positive)]
    some = np.sort(np.concatenate([rng.permutation(s)[:SHUFFLED_ROWS] for s in sides]))
    sample = frames.rows_of(table, some)
    donors = rng.integers(len(is_positive), size=len(some))
    other = table.iloc[donors] if isinstance(table, pd.DataFrame) else table[donors]
    whole, losses = roc_auc_score(is_positive[some], outcomes.scores[some]), {}
    for j in used.tolist():
        scores = model.predict_proba(_with_column(sample, other, j))[:, outcomes.k]
        losses[schema.titles[j]] = whole - roc_auc_score(is_positive[some], scores)
    return pd.Series(losses, name="roc_auc_lost").sort_values(ascending=False)


def _with_column(table: Table, other: Table, j: int) -> Table:
    """Return a table with column `j` of another."""
    if sparse.issparse(table):
        return sparse.hstack([table[:, :j], other[:, [j]], table[:, j + 1 :]], "csr")
    table = table.copy()
    if isinstance(table, pd.DataFrame):
        table.isetitem(j, other.iloc[:, j].array)
    else:
        table[:, j] = other[:, j]
    return table
