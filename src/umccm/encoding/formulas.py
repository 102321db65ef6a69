"""Invented columns of numbers: each formula's value follows its quantile curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.formulas import Formula, as_text, evaluate, is_arithmetic, operands_of
from umccm.core.graph import Tensor, hstack
from umccm.core.parts import require
from umccm.encoding.curves import QuantileCurves
from umccm.encoding.step import SeparableStep, require_columns
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.sample import random_rows

CURVE_ROWS = 20_000  # Each member fits its own curves, so they rest on a sample.
MOST_STORED_OPERANDS = 8  # A model file with a longer formula is refused.


@dataclass(frozen=True)
class Formulas(SeparableStep):
    """An output for each formula.

    It is always finite. Division by zero and overflow give an infinity, which gets the
    level at the curve's end. 0 ÷ 0 and a missing operand give NaN, which gets the level
    for missing values.
    """

    tag = "formulas"
    formulas: list[Formula]
    curves: QuantileCurves

    @classmethod
    def of(cls, formulas: list[Formula], values: Values) -> Self:
        """Fit the formulas' curves to their finite values in a training table."""
        sample = values.take(random_rows(len(values), CURVE_ROWS))
        results = _computed(formulas, np.array(_inputs(formulas)), sample)
        results[np.isinf(results)] = np.nan
        return cls(formulas, QuantileCurves.learn(results))

    @cached_property
    def inputs(self) -> list[int]:
        return _inputs(self.formulas)

    @cached_property
    def _positions(self) -> Indices:
        """The inputs as an array, which is quicker to select by."""
        return np.array(self.inputs, np.intp)

    @cached_property
    def sources(self) -> Indices:
        operands = [_inputs([formula]) for formula in self.formulas]
        # The array must be rectangular. Padding to the least common multiple repeats
        # each operand equally often, so that they still share the credit equally.
        length = np.lcm.reduce([len(columns) for columns in operands])
        return np.array([np.resize(columns, length) for columns in operands])

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return [as_text(formula, given) for formula in self.formulas]

    def transform(self, values: Values) -> Points:
        return self.curves(_computed(self.formulas, self._positions, values))

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        results = [evaluate(formula, read) for formula in self.formulas]
        return self.curves.export(hstack(results))

    def only(self, outputs: Indices) -> Self:
        formulas = [self.formulas[output] for output in outputs]
        return replace(self, formulas=formulas, curves=self.curves.only(outputs))

    def check(self, schema: Schema) -> None:
        require(isinstance(self.formulas, list), "formulas")
        for formula in self.formulas:
            require(is_arithmetic(formula), "formula")
            require(1 < len(operands_of(formula)) <= MOST_STORED_OPERANDS, "formula")
        require_columns(self.inputs, schema.measured)
        QuantileCurves.check(self.curves, len(self.formulas))


def _inputs(formulas: list[Formula]) -> list[int]:
    return sorted({column for formula in formulas for column in operands_of(formula)})


def _computed(formulas: list[Formula], inputs: Indices, values: Values) -> Floats:
    """Return the formulas' values, (rows, formulas), in doubles as ONNX has them."""
    numbers = np.asarray(values.select(inputs).T, float, order="C")
    columns = dict(zip(inputs.tolist(), numbers, strict=True))
    with np.errstate(all="ignore"):
        return np.array([evaluate(formula, columns) for formula in formulas]).T
