"""Find target leakage: a column that alone reveals the label."""

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.messages import advised
from umccm.core.rows import Rows
from umccm.parsing.names import listed, shown
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

JUDGED_ROWS = 400  # Columns are judged on this many rows, shared among the classes.
# The test needs this many rows of each class. With fewer, chance may separate them.
MIN_ROWS = 10
# A column is reported if it alone gives every class at least this recall.
MIN_RECALL = 0.95


def leak_notes(schema: Schema, values: Values, rows: Rows) -> list[str]:
    """Return a warning of any such columns. Only the user can confirm a leak."""
    # Take one row per group, as rows of one group predict each other in any column.
    firsts = np.unique(rows.groups, return_index=True)[1]
    rng = np.random.default_rng(0)
    sample = rng.permutation(firsts[rows[firsts].draw_in_all(JUDGED_ROWS, rng)])
    labels = rows.labels[sample]
    if np.bincount(labels, minlength=rows.n_classes).min() < MIN_ROWS:
        return []
    suspects = [
        shown(schema.titles[column])
        for columns, cells in values.take(sample).numeric_blocks()
        for column in columns[_worst_recalls(cells, labels) >= MIN_RECALL]
        if schema.kinds[column] != "time" and column != schema.grouped_by
    ]
    if not suspects:
        return []
    cause = f"{listed(suspects, 3)} alone all but gives the label away"
    option = "ignore=" if schema.from_file else '"ignored" in column_kinds'
    return [
        advised(
            cause, f"unless it is known before the outcome, leave it out with {option}"
        )
    ]


def _worst_recalls(cells: Floats, labels: Indices) -> Floats:
    """Return each column's lowest recall under a one-neighbour classifier.

    The rows are sorted by the column, and each is given the class of the next.
    """
    in_order = labels[np.argsort(cells, axis=0, kind="stable")]
    current, following = in_order[:-1], in_order[1:]
    recalls = [
        ((current == k) & (following == k)).sum(axis=0) / ((labels == k).sum() - 1)
        for k in range(labels.max() + 1)
    ]
    return np.asarray(np.min(recalls, axis=0))
