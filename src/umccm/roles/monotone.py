"""Read the monotone constraints. A constrained column is a number, as if declared."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from umccm.core.arrays import Floats, Table
from umccm.parsing import frames
from umccm.parsing.columns import ParsedColumn
from umccm.parsing.names import shown
from umccm.parsing.table import ParsedTable, position_of


def read_monotone(monotone: Any, table: Table, n_classes: int) -> Floats | None:
    """Check the parameter. Return 1, -1 or 0 for each column; None if all are free."""
    if monotone is not None and not isinstance(monotone, Mapping):
        raise ValueError(
            'monotone must be a dict such as {"arrears": 1, "income": -1}; '
            f"got {monotone!r}"
        )
    if not monotone:
        return None
    if n_classes > 2:
        raise ValueError(
            f"monotone constraints need two classes, and the labels have {n_classes}; "
            "learn one class against the rest, or drop the constraints"
        )
    names, signs = frames.names_of(table), np.zeros(table.shape[1])
    for column, sign in monotone.items():
        if isinstance(sign, bool) or not isinstance(sign, Real) or abs(sign) != 1:
            raise ValueError(
                f"monotone[{column!r}] must be 1 if the rare class grows likelier with "
                f"that number, or -1 if less likely; got {sign!r}"
            )
        position = position_of(column, names, len(signs), "monotone")
        if signs[position] == -sign:
            raise ValueError(f"monotone has both 1 and -1 for {column!r}; keep one")
        signs[position] = sign
    return signs


def with_constrained(table: ParsedTable, positions: Collection[int]) -> ParsedTable:
    """Declare some columns numbers, so that none is taken for an ID, a unit or a date.

    They were parsed as any other, which shows whether they are numbers.
    """
    if not table.columns:  # It is an array of numbers.
        return table
    columns = list(table.columns)
    for position in positions:
        _require_number(columns[position])
        columns[position] = replace(columns[position], declared="number")
    return replace(table, columns=columns)


def _require_number(column: ParsedColumn) -> None:
    if column.is_date:
        fault, advice = "holds dates", "use a number in its place, such as an age"
    elif column.numbers is None and column.declared in (None, "category"):
        fault, advice = "holds categories", "turn them into numbers in their order"
    elif column.declared not in (None, "number"):
        fault, advice = f'is declared "{column.declared}"', "take that back"
    else:
        return
    raise ValueError(
        f"a monotone constraint needs a number, but column {shown(column.name)} "
        f"{fault}; {advice}, or drop its constraint"
    )
