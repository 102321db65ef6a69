"""From the formulas and crosses that a search found to steps of the encoding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from umccm.core.arrays import Indices
from umccm.core.formulas import CROSS, Formula, as_text, operands_of
from umccm.core.parts import require
from umccm.encoding.crosses import Crosses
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
    crossed: list[Formula]
    crosses: Crosses | None  # the step for those
    learnt: list[Learnt]

    @classmethod
    def of(
        cls, formulas: Iterable[Formula], operands: Operands, table: TrainingTable
    ) -> Self:
        """Fit a step for all the formulas of numbers, and one for all the crosses."""
        in_order = sorted(set(formulas), key=str)
        arithmetic = [each for each in in_order if each[0] != CROSS]
        learnt = [Learnt(Formulas.of(arithmetic, table.values))] if arithmetic else []
        crossed = [each for each in in_order if each[0] == CROSS]
        if not crossed:
            return cls(arithmetic, [], None, learnt)
        used = sorted({k for each in crossed for k in operands_of(each)})
        factors = [operands.factor(k) for k in used]
        digits = [[used.index(k) for k in operands_of(each)] for each in crossed]
        crosses, out_of_fold = Crosses.of(factors, digits, table)
        learnt.append(Learnt(crosses, out_of_fold))
        return cls(arithmetic, crossed, crosses, learnt)

    def outputs_of(self, formulas: list[Formula]) -> Indices:
        """Return the positions of these formulas' outputs among all of them."""
        width = self.crosses.cross_width if self.crosses else 0
        owners = self.arithmetic + [each for each in self.crossed for _ in range(width)]
        return np.flatnonzero([owner in formulas for owner in owners])

    def listed(self, formula: Formula, gain: float, schema: Schema) -> Listed:
        """Describe one of the formulas. An array's columns are x0, x1 and so on."""
        names = schema.names or [f"x{j}" for j in range(len(schema.kinds))]
        if self.crosses and formula in self.crossed:
            cross = self.crosses.crosses[self.crossed.index(formula)]
            text = self.crosses.text(cross, schema, names)
            columns = self.crosses.columns_of(cross)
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
