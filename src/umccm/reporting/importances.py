"""Permutation importance: what a model loses on labelled rows without each column."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse
from sklearn.metrics import roc_auc_score

from umccm.base import BaseClassifier
from umccm.core.arrays import Indices
from umccm.parsing.values import ColumnBlock, Values
from umccm.reporting.intervals import Outcomes
from umccm.reporting.reading import ReadTable

# At most this many columns are shuffled, as each takes another prediction.
MAX_SHUFFLED_COLUMNS = 20
# The sample has at most this many rows of the flagged class, and as many of the others.
MAX_SHUFFLED_ROWS = 2000


def roc_auc_lost(
    read: ReadTable, labelled: Indices, outcomes: Outcomes, rng: Generator
) -> pd.Series:
    """Return how much ROC AUC is lost when each leading column is shuffled.

    `labelled` has the table's rows that the `outcomes` are of.
    """
    model = read.model
    is_positive = outcomes.is_positive
    sides = [np.flatnonzero(is_positive), np.flatnonzero(~is_positive)]
    drawn = [rng.permutation(side)[:MAX_SHUFFLED_ROWS] for side in sides]
    sampled = np.sort(np.concatenate(drawn))
    sample = read.values(labelled[sampled])
    truth = is_positive[sampled]
    # The sample has too many rare rows, so new values come from the whole table.
    donors = read.values(rng.choice(labelled, len(sampled)))

    unshuffled = roc_auc_score(truth, outcomes.scores[sampled])
    losses = {}
    for column in _leading_columns(model).tolist():
        shuffled = _with_column(sample, donors, column)
        scores = model._probabilities_of(shuffled)[:, outcomes.k]
        losses[model.schema_.titles[column]] = unshuffled - roc_auc_score(truth, scores)
    return pd.Series(losses, name="roc_auc_lost").sort_values(ascending=False)


def _leading_columns(model: BaseClassifier) -> Indices:
    """Return the columns that mattered most in training; of prototypes, all in use."""
    used_columns = model.schema_.used
    importances = getattr(model, "feature_importances_", None)
    if importances is None:
        return used_columns
    return used_columns[
        np.argsort(-importances[used_columns], kind="stable")[:MAX_SHUFFLED_COLUMNS]
    ]


def _with_column(values: Values, other: Values, column: int) -> Values:
    """Return the values, with one column's from other rows."""
    blocks = []
    for block, donors in zip(values.blocks, other.blocks, strict=True):
        cells = block.cells
        if column in block.columns:
            cells = _replaced(cells, donors.cells, block.columns.searchsorted(column))
        blocks.append(ColumnBlock(block.columns, cells))
    return Values(tuple(blocks))


def _replaced(cells: Any, other: Any, j: np.intp) -> Any:
    """Return a copy of an array or a sparse matrix, with column `j` from another."""
    if sparse.issparse(cells):
        return sparse.hstack([cells[:, :j], other[:, [j]], cells[:, j + 1 :]], "csr")
    cells = cells.copy()
    cells[:, j] = other[:, j]
    return cells
