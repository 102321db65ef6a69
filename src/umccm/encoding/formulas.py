"""Invented columns of numbers: each formula's value follows its quantile curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.compiling import for_kernel, kernel
from umccm.core.formulas import Formula, as_text, evaluate, is_arithmetic, operands_of
from umccm.core.graph import Tensor, hstack
from umccm.core.parts import require
from umccm.encoding.curves import QuantileCurves
from umccm.encoding.step import SeparableStep, as_sources, require_columns
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.sample import random_rows

CURVE_ROWS = 20_000  # Each member fits its own curves, so they rest on a sample.
MAX_STORED_OPERANDS = 8  # A model file with a longer formula is refused.
ROWS_AT_ONCE = 72  # The operations' results then stay in the processor's fastest cache.
_PLUS, _MINUS, _TIMES = map(ord, "+-*")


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
        results = _Program.of(formulas)(sample)
        results[np.isinf(results)] = np.nan
        return cls(formulas, QuantileCurves.learn(results))

    @cached_property
    def inputs(self) -> list[int]:
        return _inputs(self.formulas)

    @cached_property
    def _program(self) -> "_Program":
        return _Program.of(self.formulas)

    @cached_property
    def sources(self) -> Indices:
        return as_sources([_inputs([formula]) for formula in self.formulas])

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return [as_text(formula, given) for formula in self.formulas]

    def transform(self, values: Values) -> Points:
        return self.curves(self._program(values))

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
            require(1 < len(operands_of(formula)) <= MAX_STORED_OPERANDS, "formula")
        require_columns(self.inputs, schema.measured)
        QuantileCurves.check(self.curves, len(self.formulas))


def _inputs(formulas: list[Formula]) -> list[int]:
    return sorted({column for formula in formulas for column in operands_of(formula)})


class _Program(NamedTuple):
    """Formulas as a list of operations, which one compiled loop carries out.

    They work on *slots*: first one for each input, then one for each operation.
    """

    inputs: Indices
    operations: Indices  # rows of: the operator's character code, and two slots
    results: Indices  # each formula's slot

    @classmethod
    def of(cls, formulas: list[Formula]) -> Self:
        inputs = _inputs(formulas)
        slots = {column: slot for slot, column in enumerate(inputs)}
        operations: dict[tuple[int, int, int], int] = {}  # A repeat shares its slot.

        def slot_of(formula: Formula) -> int:
            if isinstance(formula, int):
                return slots[formula]
            symbol, left, right = formula
            operation = ord(symbol), slot_of(left), slot_of(right)
            return operations.setdefault(operation, len(inputs) + len(operations))

        results = [slot_of(formula) for formula in formulas]
        return cls(*(np.array(a, np.intp) for a in (inputs, [*operations], results)))

    def __call__(self, values: Values) -> Floats:
        """Return the formulas' values, (rows, formulas), in doubles as in ONNX."""
        numbers = for_kernel(values.select(self.inputs).T, float)
        out = np.empty((numbers.shape[1], len(self.results)))
        slots = np.empty((len(self.inputs) + len(self.operations), ROWS_AT_ONCE))
        _run(numbers, self.operations, self.results, slots, out)
        return out


@kernel
def _run(
    numbers: Floats, operations: Indices, results: Indices, slots: Floats, out: Floats
) -> None:
    n_inputs, n_rows = numbers.shape
    for start in range(0, n_rows, ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, n_rows - start)
        for j in range(n_inputs):
            for i in range(count):
                slots[j, i] = numbers[j, np.uintp(start + i)]
        for k in range(len(operations)):
            code, left, right = operations[k, 0], operations[k, 1], operations[k, 2]
            for i in range(count):
                a, b = slots[left, i], slots[right, i]
                if code == _PLUS:
                    slots[n_inputs + k, i] = a + b
                elif code == _MINUS:
                    slots[n_inputs + k, i] = a - b
                elif code == _TIMES:
                    slots[n_inputs + k, i] = a * b
                else:
                    slots[n_inputs + k, i] = a / b
        for i in range(count):
            for j in range(len(results)):
                out[start + i, j] = slots[results[j], i]
