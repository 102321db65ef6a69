"""Read a few of a table's columns, and leave the others alone."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Table
from umccm.encoding.table import refuse_infinity
from umccm.parsing.columns import UNUSED
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

NOT_CHOSEN = "not among the prototypes' columns"
FREE_TEXT = "free text, which prototypes do not read"


def narrowed(schema: Schema, columns: Collection[int]) -> Schema:
    """Return a schema that ignores all other columns, and forgets their categories."""
    kinds: list[Any] = list(schema.kinds)
    reasons = list(schema.reasons)
    for j, kind in enumerate(kinds):
        if j not in columns and kind not in UNUSED:
            kinds[j] = "ignored"
            if reasons:  # The schema of an array has none.
                reasons[j] = FREE_TEXT if kind == "words" else NOT_CHOSEN
    pairs = zip(schema.categorical.tolist(), schema.known, strict=True)
    # Renaming keeps the settings of just the columns that it is told of.
    same_titles = {schema.titles[j]: schema.titles[j] for j in columns}
    return replace(
        schema,
        kinds=kinds,
        returning=[j for j in schema.returning if j in columns],
        reasons=reasons,
        known=[known for j, known in pairs if j in columns],
        settings=schema.settings.renamed(same_titles),
    )


class Reader:
    """Reads only the columns that a schema uses, so the others cost no time."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.columns = np.sort(schema.used)
        self._compact = schema.without_unused()

    def __call__(self, table: Table) -> Values:
        """Read a table that has all of training's columns, in order."""
        is_frame = isinstance(table, pd.DataFrame)
        used_columns = (
            table.iloc[:, self.columns] if is_frame else table[:, self.columns]
        )
        compact = self._compact.read(used_columns)
        # The values go back to their columns' positions in the whole table.
        values = self.schema.values(*(block.cells for block in compact.blocks))
        refuse_infinity(self.schema, values)
        return values
