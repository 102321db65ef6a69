"""From the formulas and crosses that a search found to steps of the encoding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from umccm.core.arrays import Indices
from umccm.core.formulas import CROSS, Formula, as_text, operands_of
from umccm.core.parts import require
from umccm.encoding.crosses import Cross
from umccm.encoding.formulas import Formulas
from umccm.encoding.operands import Operands
from umccm.encoding.step import Learnt, TrainingTable, require_columns
from umccm.parsing.schema import Schema

# A row of `formulas_`: the text, the columns' positions, and the gain.
Listed = tuple[str, list[int], float]


@dataclass(frozen=True)
class Inventions:
    """Some formulas, and the steps that compute them.

    Their order depends on nothing but themselves. So one member's outputs are in the
    same order among those of all the members.
    """

    arithmetic: list[Formula]
    crosses: dict[Formula, Cross]
    learnt: list[Learnt]

    @classmethod
    def of(
        cls, formulas: Iterable[Formula], operands: Operands, table: TrainingTable
    ) -> Self:
        """Fit a step for all the formulas of numbers, and one for each cross."""
        in_order = sorted(set(formulas), key=str)
        arithmetic = [each for each in in_order if each[0] != CROSS]
        learnt = [Learnt(Formulas.of(arithmetic, table.values))] if arithmetic else []
        crosses = {}
        for formula in in_order:
            if formula[0] == CROSS:
                factors = [operands.factor(k) for k in operands_of(formula)]
                crosses[formula], out_of_fold = Cross.of(factors, table)
                learnt.append(Learnt(crosses[formula], out_of_fold))
        return cls(arithmetic, crosses, learnt)

    def outputs_of(self, formulas: list[Formula]) -> Indices:
        """Return the positions of these formulas' outputs among all of them."""
        owners = list(self.arithmetic)
        for formula, step in self.crosses.items():
            owners += [formula] * step.width
        return np.flatnonzero([owner in formulas for owner in owners])

    def listed(self, formula: Formula, gain: float, schema: Schema) -> Listed:
        """Describe one of the formulas. An array's columns are x0, x1 and so on."""
        names = schema.names or [f"x{j}" for j in range(len(schema.kinds))]
        if step := self.crosses.get(formula):
            text, columns = step.text(schema, names), step.sources[0].tolist()
        else:
            text, columns = as_text(formula, names), operands_of(formula)
        return text, list(dict.fromkeys(columns)), gain


def formulas_table(listed: Sequence[Listed], schema: Schema) -> pd.DataFrame:
    """Lay out `formulas_`."""
    names = schema.names or range(len(schema.kinds))
    rows = [
        (text, tuple(names[j] for j in columns), gain) for text, columns, gain in listed
    ]
    table = pd.DataFrame(rows, columns=["formula", "columns", "gain"])
    return table.astype({"formula": str, "gain": float})


def as_listed(table: pd.DataFrame, schema: Schema) -> list[Listed]:
    """Return the rows of `formulas_` in plain values, for a model file."""
    names = schema.names or range(len(schema.kinds))
    position_of = {name: position for position, name in enumerate(names)}
    return [
        (text, [position_of[name] for name in columns], gain)
        for text, columns, gain in table.itertuples(index=False)
    ]


def check_listed(listed: Sequence[Listed], schema: Schema) -> None:
    """Refuse such rows from a model file, unless they are text, columns and numbers."""
    for text, columns, gain in listed:
        require(isinstance(text, str) and isinstance(gain, float), "formulas")
        require_columns(columns, schema.used)
