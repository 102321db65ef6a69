"""Find a column that gives the label away by itself, as a failure code does."""

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.messages import advised
from umccm.core.rows import Rows
from umccm.parsing.names import listed, shown
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

JUDGED_ROWS = 400  # in all, shared among the classes
LEAST_ROWS = 10  # of each class; with fewer, chance may part the classes
LEAST_RECALL = 0.95  # of every class, by one column alone


def leak_notes(schema: Schema, values: Values, rows: Rows) -> list[str]:
    """Name the columns that do, if there are any. Nothing can tell a leak from luck."""
    # The rows of one group would vouch for each other, whatever the column.
    firsts = np.unique(rows.groups, return_index=True)[1]
    rng = np.random.default_rng(0)
    some = rng.permutation(firsts[rows[firsts].draw_in_all(JUDGED_ROWS, rng)])
    labels = rows.labels[some]
    if np.bincount(labels, minlength=rows.n_classes).min() < LEAST_ROWS:
        return []
    found = [
        shown(schema.titles[column])
        for columns, cells in values.take(some).numeric_blocks()
        for column in columns[_worst_recalls(cells, labels) >= LEAST_RECALL]
        if schema.kinds[column] != "time" and column != schema.grouped_by
    ]
    if not found:
        return []
    cause = f"{listed(found, 3)} alone all but gives the label away"
    way_out = "ignore=" if schema.from_file else '"ignored" in column_kinds'
    return [
        advised(
            cause, f"unless it is known before the outcome, leave it out with {way_out}"
        )
    ]


def _worst_recalls(cells: Floats, labels: Indices) -> Floats:
    """Guess each row's class by the next row's, in each column's order.

    Return for each column the recall of the class that fares worst.
    """
    in_order = labels[np.argsort(cells, axis=0, kind="stable")]
    own, following = in_order[:-1], in_order[1:]
    recalls = [
        ((own == k) & (following == k)).sum(axis=0) / ((labels == k).sum() - 1)
        for k in range(labels.max() + 1)
    ]
    return np.asarray(np.min(recalls, axis=0))
