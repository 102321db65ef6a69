"""Permutation importance: what a model loses on labelled rows without each column."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse
from sklearn.metrics import roc_auc_score

from umccm.base import BaseClassifier
from umccm.core.arrays import Indices, Table
from umccm.parsing import frames
from umccm.reporting.intervals import Outcomes

# Each shuffled column takes another prediction, so both are limited.
MAX_SHUFFLED_COLUMNS = 20
MAX_SHUFFLED_ROWS = 2000  # of the flagged class, and as many of the others


def roc_auc_lost(
    model: BaseClassifier, table: Table, outcomes: Outcomes, rng: Generator
) -> pd.Series:
    """Return how much ROC AUC is lost when each leading column is shuffled."""
    is_positive = outcomes.is_positive
    sides = [np.flatnonzero(is_positive), np.flatnonzero(~is_positive)]
    drawn = [rng.permutation(side)[:MAX_SHUFFLED_ROWS] for side in sides]
    sampled = np.sort(np.concatenate(drawn))
    sample = frames.rows_of(table, sampled)
    truth = is_positive[sampled]

    # The sample has too many rare rows, so new values come from the whole table. These
    # positions repeat and are in no order, which `rows_of` does not take.
    positions = rng.integers(len(is_positive), size=len(sampled))
    is_frame = isinstance(table, pd.DataFrame)
    donors = table.iloc[positions] if is_frame else table[positions]

    unshuffled = roc_auc_score(truth, outcomes.scores[sampled])
    losses = {}
    for column in _leading_columns(model).tolist():
        shuffled = _with_column(sample, donors, column)
        scores = model.predict_proba(shuffled)[:, outcomes.k]
        losses[model.schema_.titles[column]] = unshuffled - roc_auc_score(truth, scores)
    return pd.Series(losses, name="roc_auc_lost").sort_values(ascending=False)


def _leading_columns(model: BaseClassifier) -> Indices:
    """Return the columns that mattered most in training; of prototypes, all in use."""
    used = model.schema_.used
    importances = getattr(model, "feature_importances_", None)
    if importances is None:
        return used
    return used[np.argsort(-importances[used], kind="stable")[:MAX_SHUFFLED_COLUMNS]]


def _with_column(table: Table, other: Table, j: int) -> Table:
    """Return a copy of a table, with column `j` from another."""
    if sparse.issparse(table):
        return sparse.hstack([table[:, :j], other[:, [j]], table[:, j + 1 :]], "csr")
    table = table.copy()
    if isinstance(table, pd.DataFrame):
        table.isetitem(j, other.iloc[:, j].array)
    else:
        table[:, j] = other[:, j]
    return table
