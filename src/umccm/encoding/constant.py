"""A column of zeros, for a table that yields nothing else: learners need one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from umccm.core.arrays import Indices, Points
from umccm.core.graph import Tensor
from umccm.encoding.step import Learnt, Step, TrainingTable, require_columns
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values


@dataclass(frozen=True)
class Constant(Step):
    """Gives 0 for every row."""

    tag = "constant"
    column: int  # any column in use; a graph takes the number of rows from it

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        return [] if earlier else [Learnt(cls(int(table.schema.used[0])))]

    @property
    def inputs(self) -> list[int]:
        return [self.column]

    @property
    def sources(self) -> Indices:
        return np.array([[self.column]], np.intp)

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return ["constant"]

    def transform(self, values: Values) -> Points:
        return np.zeros((len(values), 1), np.float32)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        return read[self.column].zeros_like(np.float32)

    def check(self, schema: Schema) -> None:
        require_columns(self.inputs, schema.used)
