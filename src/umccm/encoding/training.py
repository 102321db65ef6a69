"""Learn a table's encoding, and encode it so that no label leaks."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from scipy import sparse

from umccm.core.arrays import Bits, Matrix, Table
from umccm.core.matrices import batches
from umccm.core.rows import Rows
from umccm.encoding.step import Labels, Learnt, OutOfFold, Step, TrainingTable
from umccm.encoding.steps import STEPS, STEPS_FOR_SPARSE_INPUT
from umccm.encoding.table import Encoding, refuse_infinity, side_by_side, sparse_values
from umccm.parsing.values import Values
from umccm.roles.assignment import learn_schema
from umccm.roles.splits import Splits, burst_notes, find_splits


@dataclass(frozen=True)
class EncodedTable:
    """A training table, whose last columns depend on which rows are held out."""

    X: Matrix  # the outputs of the steps that saw no labels
    out_of_fold: list[OutOfFold]  # those of the others
    rows: Rows
    splits: Splits

    def matrices(self, is_held_out: Bits, rng: Generator) -> list[Matrix]:
        """Return the matrix; no held-out label has reached a training row's outputs.

        If a column's values may return, a second matrix takes the held-out rows for
        returning.
        """
        outputs = [step(is_held_out, rng) for step in self.out_of_fold]
        matrices = [side_by_side([self.X, *(each[0] for each in outputs)])]
        if is_held_out.any() and any(len(each) > 1 for each in outputs):
            matrices.append(side_by_side([self.X, *(each[-1] for each in outputs)]))
        return matrices

    def matrix(self, rng: Generator) -> Matrix:
        """Return the matrix for a learner that is fitted on all of the rows."""
        return self.matrices(np.zeros(len(self.rows), bool), rng)[0]


def encode_for_training(
    table: Table, rows: Rows | None, column_kinds: Any, n_jobs: int | None = 1
) -> tuple[Encoding, Any]:
    """Return the encoding, and an `EncodedTable`; or without `rows`, a plain matrix."""
    training = _read(table, rows, column_kinds)
    learnt = _learn_steps(
        training, STEPS_FOR_SPARSE_INPUT if sparse.issparse(table) else STEPS
    )
    plain = [each.step for each in learnt if each.out_of_fold is None]
    fitted = [each.step for each in learnt if each.out_of_fold is not None]
    encoding = Encoding(training.schema, plain + fitted)
    X = _encoded_in_batches(plain, training.values, n_jobs)
    if training.labels is None:
        return encoding, X
    out_of_fold = [each.out_of_fold for each in learnt if each.out_of_fold is not None]
    return encoding, EncodedTable(X, out_of_fold, *training.labels)


def _read(table: Table, rows: Rows | None, column_kinds: Any) -> TrainingTable:
    labels = None if rows is None else rows.labels
    as_given = rows is None or rows.is_grouped  # Then no groups are looked for.
    schema, values, groups, notes, _ = learn_schema(
        table, labels, column_kinds, as_given
    )
    if rows is not None and "time" in schema.kinds:
        notes = notes + burst_notes(values[schema.kinds.index("time")], rows)
    for note in notes:
        warnings.warn(note, stacklevel=4)
    is_sparse = values is None
    values = sparse_values(schema, table) if is_sparse else values
    refuse_infinity(schema, values)
    if rows is None:
        return TrainingTable(schema, values, None)
    splits = find_splits(rows, schema, table if is_sparse else values, groups)
    rows = replace(rows, groups=splits.groups)
    return TrainingTable(schema, values, Labels(rows, splits))


def _learn_steps(table: TrainingTable, kinds: list[type[Step]]) -> list[Learnt]:
    learnt: list[Learnt] = []
    for kind in kinds:
        learnt += kind.learn(table, [each.step for each in learnt])
    return learnt


def _encoded_in_batches(
    steps: list[Step], values: Values, n_jobs: int | None
) -> Matrix:
    """Return the steps' outputs, without holding a second copy of a large table."""
    if not steps:
        return np.empty((len(values), 0), np.float32)

    def encoded(rows: slice) -> Matrix:
        some = values.take(rows)
        return side_by_side([step.transform(some) for step in steps])

    width = sum(step.width for step in steps)
    runs = list(batches(len(values), width))
    if len(runs) == 1 or sparse.issparse(encoded(slice(0, 1))):
        return encoded(slice(None))
    out = np.empty((len(values), width), np.float32)

    def fill(rows: slice) -> None:
        out[rows] = encoded(rows)

    Parallel(n_jobs, require="sharedmem")(delayed(fill)(rows) for rows in runs)
    return out
