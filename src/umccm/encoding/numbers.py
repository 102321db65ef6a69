"""Numbers follow their quantile curves, and missing ones get an indicator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.graph import Tensor, hstack
from umccm.core.parts import require
from umccm.encoding.curves import QuantileCurves
from umccm.encoding.dates import columns_with_instants
from umccm.encoding.step import (
    INDICATOR,
    MAX_HEIGHT,
    Learnt,
    SeparableStep,
    Step,
    TrainingTable,
    require_columns,
    require_rising,
)
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values


@dataclass(frozen=True)
class EachNumber(SeparableStep):
    """A step that has one output for each of some columns of numbers."""

    columns: list[int]

    @cached_property
    def positions(self) -> Indices:
        """The columns as an array, which is quicker to select by."""
        return np.array(self.columns, np.intp)

    @property
    def inputs(self) -> list[int]:
        return self.columns

    @property
    def sources(self) -> Indices:
        return self.positions[:, None]

    def check(self, schema: Schema) -> None:
        require_columns(self.columns, schema.measured)
        require_rising(self.columns)


@dataclass(frozen=True)
class Numbers(EachNumber):
    """The columns that are used directly, each on its quantile curve."""

    tag = "numbers"
    curves: QuantileCurves

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        time_columns = columns_with_instants(table)
        columns = [j for j in table.schema.measured.tolist() if j not in time_columns]
        if not columns:
            return []
        curves = QuantileCurves.learn(table.values.select(columns))
        exact = curves.exactly_rising(np.isin(columns, table.constrained))
        return [Learnt(cls(columns, exact))]

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return [given[column] for column in self.columns]

    def transform(self, values: Values) -> Points:
        return self.curves(values.select(self.positions))

    def directions(self, moves: Floats) -> Floats:
        return moves[self.positions]

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        return self.curves.export(hstack([read[column] for column in self.columns]))

    def only(self, outputs: Indices) -> Self:
        columns = self.positions[outputs].tolist()
        return replace(self, columns=columns, curves=self.curves.only(outputs))

    def check(self, schema: Schema) -> None:
        super().check(schema)
        QuantileCurves.check(self.curves, len(self.columns))


@dataclass(frozen=True)
class MissingFlags(EachNumber):
    """An indicator for each number or date in use that training had missing."""

    tag = "missing-flags"
    height: float = INDICATOR

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        measured = table.schema.measured
        has_missing = np.isnan(table.values.select(measured)).any(axis=0)
        in_use = {column for step in earlier for column in step.sources.flat}
        columns = [j for j in measured[has_missing].tolist() if j in in_use]
        return [Learnt(cls(columns))] if columns else []

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return [f"{given[column]}_missing" for column in self.columns]

    def transform(self, values: Values) -> Points:
        is_missing = np.isnan(values.select(self.positions))
        return np.asarray(is_missing * np.float32(self.height), order="C")

    def directions(self, moves: Floats) -> Floats:
        return np.zeros(self.width)  # A number that moves is not missing.

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        numbers = hstack([read[column] for column in self.columns])
        return numbers.is_nan().astype(np.float32) * self.height

    def only(self, outputs: Indices) -> Self:
        return replace(self, columns=self.positions[outputs].tolist())

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(0 < self.height < MAX_HEIGHT, "flags")
