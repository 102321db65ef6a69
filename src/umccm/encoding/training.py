"""Learn a table's encoding, and encode it so that no label leaks."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from scipy import sparse

from umccm.core.arrays import Floats, Matrix, Points, Table
from umccm.core.matrices import batches
from umccm.core.rows import Rows
from umccm.encoding.history import History
from umccm.encoding.step import Learnt, OutOfFold, Step, TrainingTable
from umccm.encoding.steps import STEPS, STEPS_FOR_SPARSE_INPUT
from umccm.encoding.table import Encoding, refuse_infinity, side_by_side
from umccm.parsing.values import Values
from umccm.roles.assignment import learn_schema
from umccm.roles.holding_out import TRAINED, HoldOut
from umccm.roles.validation import Validation, plan_validation


@dataclass(frozen=True)
class EncodedTable:
    """A training table, whose last columns depend on which rows are held out."""

    X: Matrix  # the outputs of the steps that saw no labels
    out_of_fold: list[OutOfFold]  # those of the others
    validation: Validation
    as_if_new: dict[int, Points]  # see `Learnt`; by the step's place in the encoding
    source: TrainingTable  # what it was encoded from

    @property
    def rows(self) -> Rows:
        """The rows' classes, weights and groups."""
        return self.validation.rows

    def matrix(self, rng: Generator, hold_out: HoldOut | None = None) -> Matrix:
        """Return the matrix; no held-out label has reached a training row's outputs.

        By default it is for a learner that is fitted on all of the rows.
        """
        if hold_out is None:
            all_trained = np.full(len(self.rows), TRAINED)
            hold_out = HoldOut.of(all_trained, self.validation.scenarios, rng)
        outputs = [step(hold_out, rng) for step in self.out_of_fold]
        return side_by_side([self.X, *outputs])


def encode_for_training(
    table: Table,
    rows: Rows | None,
    column_kinds: Any,
    n_jobs: int | None = 1,
    without_steps: Collection[type] = (),
    monotone: Floats | None = None,
) -> tuple[Encoding, Any]:
    """Return the encoding, and an `EncodedTable`; or without `rows`, a plain matrix.

    Rows whose labels are late are left out of it, unless `without_steps` has `History`.
    """
    training = _read(table, rows, column_kinds, History not in without_steps, monotone)
    kinds = STEPS_FOR_SPARSE_INPUT if sparse.issparse(table) else STEPS
    learnt = _learn_steps(training, [k for k in kinds if k not in without_steps])
    unsupervised_steps = [each.step for each in learnt if each.out_of_fold is None]
    supervised = [each for each in learnt if each.out_of_fold is not None]
    encoding = Encoding(
        training.schema, unsupervised_steps + [each.step for each in supervised]
    )
    X = _encoded_in_batches(unsupervised_steps, training.values, n_jobs)
    if training.validation is None:
        return encoding, X
    out_of_fold = [each.out_of_fold for each in learnt if each.out_of_fold is not None]
    as_if_new = {
        number: each.as_if_new
        for number, each in enumerate(supervised, len(unsupervised_steps))
        if each.as_if_new is not None
    }
    encoded = EncodedTable(X, out_of_fold, training.validation, as_if_new, training)
    return encoding, encoded


def _read(
    table: Table,
    rows: Rows | None,
    column_kinds: Any,
    with_history: bool,
    monotone: Floats | None,
) -> TrainingTable:
    """Read the columns, decide what they are for, and warn of each guess."""
    if rows is None:
        # Without labels nothing is held out, so no groups need to be looked for.
        roles = learn_schema(table, None, column_kinds, has_groups=True)
    else:
        constrained = [] if monotone is None else np.flatnonzero(monotone).tolist()
        roles = learn_schema(
            table, rows.labels, column_kinds, rows.is_grouped, constrained
        )
    refuse_infinity(roles.schema, roles.values)
    validation = None if rows is None else plan_validation(roles, rows, with_history)
    for note in roles.notes + (validation.notes if validation else []):
        warnings.warn(note, stacklevel=4)
    values = roles.values.take(validation.kept) if validation else roles.values
    return TrainingTable(roles.schema, values, validation, monotone)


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
        batch = values.take(rows)
        return side_by_side([step.transform(batch) for step in steps])

    width = sum(step.width for step in steps)
    runs = list(batches(len(values), width))
    if len(runs) == 1 or sparse.issparse(encoded(slice(0, 1))):
        return encoded(slice(None))
    out = np.empty((len(values), width), np.float32)

    def fill(rows: slice) -> None:
        out[rows] = encoded(rows)

    Parallel(n_jobs, require="sharedmem")(delayed(fill)(rows) for rows in runs)
    return out
