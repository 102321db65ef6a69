"""What a step of the encoding is. `steps.py` lists them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices, Matrix, Points
from umccm.core.graph import Tensor
from umccm.core.parts import Part, require
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import HoldOut, Scenario
from umccm.roles.validation import Validation

# The height of an indicator. It puts two categories two standard deviations apart.
INDICATOR = 2**0.5
MAX_HEIGHT = 10  # A model file with a height this large is refused as damaged.


class TrainingTable(NamedTuple):
    """What a step learns from."""

    schema: Schema
    values: Values
    validation: Validation | None  # `TableEncoder` may be fitted without labels.
    # For each column: 1 if the rare class's probability must never fall as it grows, -1
    # if it must never rise, or 0. None if no column is constrained.
    monotone: Floats | None = None

    @property
    def constrained(self) -> list[int]:
        """The columns that have a monotone constraint."""
        return [] if self.monotone is None else np.flatnonzero(self.monotone).tolist()


# Given which rows are held out, it returns a step's outputs for the training table, so
# that no row's label leaks into its own outputs.
OutOfFold = Callable[[HoldOut, Generator], Points]


class Learnt(NamedTuple):
    """A new step. One that was fitted to the labels must not encode their own rows."""

    step: "Step"
    out_of_fold: OutOfFold | None = None
    # The training rows' outputs as if they were new, if `transform` would recall their
    # labels too well for the operating points to be found from it.
    as_if_new: Points | None = None


class Step(Part, ABC):
    """Turns some of the user's columns into encoded ones, its *outputs*.

    Columns go by their position in the user's table. A row's outputs depend on that
    row alone.
    """

    takes_sparse: ClassVar[bool] = False  # whether its numbers may be a sparse matrix

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence["Step"]) -> list[Learnt]:
        """Return the steps of this kind that a table calls for; perhaps none.

        A step that only a search invents has none.
        """
        return []

    @property
    @abstractmethod
    def inputs(self) -> list[int]:
        """The columns that it reads."""

    @property
    @abstractmethod
    def sources(self) -> Indices:
        """The columns that get the credit for each output, as (outputs, columns).

        An input that only serves as a reference gets none: the days from the rows' time
        to a due date are credited to the due date.
        """

    @abstractmethod
    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        """Name the outputs, after the names `given` to the user's columns."""

    @abstractmethod
    def transform(self, values: Values) -> Matrix:
        """Return the outputs, as float32 of shape (rows, outputs)."""

    @abstractmethod
    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        """Return the same outputs in an ONNX graph, from the columns as read there."""

    @abstractmethod
    def check(self, schema: Schema) -> None:
        """Refuse a step from a model file that does not fit the schema, or itself."""

    def directions(self, moves: Floats) -> Floats:
        """Return how each output moves when columns rise (1), fall (-1) or stay (0).

        An output gets 1 if it then never falls, rounding included; -1 if it never
        rises; 0 if it stays; and NaN if the step cannot say. No learner gets to see
        such an output, so a step keeps monotone constraints without overriding this.
        """
        return np.full(self.width, np.nan if moves[self.inputs].any() else 0.0)

    def is_blank_in(self, scenario: Scenario, schema: Schema) -> bool:
        """Whether every new row of this kind gets zeros, as unknown values do."""
        return False

    def transform_as(
        self, values: Values, scenario: Scenario, schema: Schema
    ) -> Matrix:
        """Return the outputs of training's own rows, as if they were such new ones."""
        outputs = self.transform(values)
        if self.is_blank_in(scenario, schema):
            outputs[:] = 0
        return outputs

    def narrowed(self, outputs: Indices) -> tuple[Self, Indices]:
        """Return a step that may compute less, and where it has these outputs."""
        return self, outputs

    @property
    def width(self) -> int:
        """The number of outputs."""
        return len(self.sources)


class SeparableStep(Step):
    """A step whose outputs can each be had without the others."""

    @abstractmethod
    def only(self, outputs: Indices) -> Self:
        """Return the step with just these outputs, which are in ascending order."""

    def narrowed(self, outputs: Indices) -> tuple[Self, Indices]:
        return self.only(outputs), np.arange(len(outputs))


def as_sources(columns: list[list[int]]) -> Indices:
    """Return `Step.sources` for outputs that have different numbers of columns."""
    # The array must be rectangular. Padding to the least common multiple repeats each
    # column equally often, so that they still share the credit equally.
    length = np.lcm.reduce([len(each) for each in columns])
    return np.array([np.resize(each, length) for each in columns])


def require_columns(columns: Sequence[int], allowed: Indices) -> None:
    """Refuse anything but a list of some of the `allowed` columns."""
    require(isinstance(columns, list) and columns, "columns")
    require(all(type(column) is int for column in columns), "position")
    require(set(columns) <= set(allowed.tolist()), "position")


def require_rising(columns: Sequence[int]) -> None:
    """Refuse columns that are not strictly ascending, as `Values.select` needs."""
    require(list(columns) == sorted(set(columns)), "order of columns")
