"""The table of drift in an evaluation: a row for each column, and for the scores."""

import pandas as pd

from umccm.core.arrays import Floats, Indices
from umccm.decisions.drift import Drift, column_drift, score_drift
from umccm.parsing import frames
from umccm.reporting.measurements import SCORES
from umccm.reporting.reading import ReadTable
from umccm.reporting.wording import finding
from umccm.roles.sample import random_rows

# Drift is measured on a sample of at most this many rows and cells, which shows it as
# well as all of a huge table would.
MAX_DRIFT_ROWS = 100_000
MAX_DRIFT_CELLS = 10_000_000

FORMAT_1 = (
    "this model, like any from a file of format 1, lacks the summary of the training "
    "table that drift is measured from; fit it again with this release"
)
_DRIFT_FIGURES = ["psi", "missing", "missing_in_training", "unseen", "out_of_range"]


def measure_drift(
    read: ReadTable, k: int, scores: Floats, groups: Indices
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of drift, and notes on what it leaves out."""
    schema = read.model.schema_
    reference = read.model.reference_
    if reference is None:
        return _drift_table([]), [f"Drift is not measured: {FORMAT_1}."]

    named_drifts, notes = [], []
    if reference.distributions is None:
        notes.append("The model has too many columns to watch: only its scores are.")
    else:
        n_rows, n_columns = read.table.shape
        sampled = random_rows(n_rows, min(MAX_DRIFT_ROWS, MAX_DRIFT_CELLS // n_columns))
        by_column = column_drift(
            schema,
            reference.distributions,
            frames.rows_of(read.table, sampled),
            read.values(sampled),
            pd.factorize(groups[sampled])[0],
        )
        named_drifts = [(schema.titles[j], drift) for j, drift in by_column.items()]
    if reference.has_curves(k):
        drift = score_drift(reference, k, scores, groups, n_columns=len(named_drifts))
        named_drifts.append((SCORES, drift))
    return _drift_table(named_drifts), notes


def _drift_table(named_drifts: list[tuple[str, Drift]]) -> pd.DataFrame:
    """Lay out the drift of each named column, as `Evaluation.drift`."""
    rows = []
    for name, drift in named_drifts:
        figures = [getattr(drift, figure) for figure in _DRIFT_FIGURES]
        rows.append([name, *figures, bool(drift.changes), finding(drift.changes)])
    table = pd.DataFrame(rows, columns=["column", *_DRIFT_FIGURES, "alarm", "finding"])
    return table.set_index("column").astype({"alarm": bool})  # even without any row
