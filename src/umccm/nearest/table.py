"""Prototypes and their scales as tables, in the user's own values and names."""

from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Indices, Table
from umccm.nearest.reading import Reader
from umccm.nearest.scales import CATEGORY_READINGS, MISSING, Scale
from umccm.parsing.cells import Texts
from umccm.parsing.columns import is_whole
from umccm.parsing.schema import Schema


def cells_of_rows(table: Table, rows: Indices, reader: Reader) -> list[list[Any]]:
    """Return the rows' values in each column in use, as plain numbers and texts."""
    part = table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]
    schema, values = reader.schema, reader(part)
    numbers = values.numbers.T.astype(float).tolist()
    cells: dict[int, list[Any]] = {
        j: [None if np.isnan(x) else x for x in column]
        for j, column in zip(schema.measured.tolist(), numbers, strict=True)
    }
    for j, codes in zip(schema.categorical.tolist(), values.codes.T, strict=True):
        # The schema does not know a category that only this row had.
        texts = Texts.of_series(pd.DataFrame(part, copy=False).iloc[:, j])
        written, known = texts.distinct.take(texts.codes).tolist(), schema.categories[j]
        cells[j] = [
            (known[code] if code >= 0 else text) or None
            for code, text in zip(codes.tolist(), written, strict=True)
        ]
    return [cells[j] for j in sorted(cells)]


def prototype_table(model: Any, classes: Any, decisions: Any) -> pd.DataFrame:
    """Return a row for each of a model's `Prototypes`."""
    columns = {
        _name(model.schema, j): _shown(cells, model.schema, j)
        for j, cells in zip(model.reader.columns.tolist(), model.cells, strict=True)
    }
    facts = {"row": model.rows, "label": classes[model.labels], "n_rows": model.counts}
    facts |= {f"rate_{c}": r for c, r in zip(classes, model.rates.T, strict=True)}
    for name, column in (facts | {"decision": decisions}).items():
        free = name
        while free in columns:  # The user's names come first.
            free += "_"
        columns[free] = column
    return pd.DataFrame(columns).rename_axis("prototype")


def _name(schema: Schema, column: int) -> Any:
    return schema.names[column] if schema.names else column


def _shown(cells: list[Any], schema: Schema, column: int) -> Any:
    if schema.kinds[column] == "category":
        return pd.Series(cells, dtype=object)
    numbers = np.array(cells, float)
    if schema.is_date[column]:
        return (numbers * 1e6).round().astype("datetime64[us]")
    fits = is_whole(numbers) and (np.abs(numbers) < 2**53).all()
    return numbers.astype(np.int64) if fits else numbers


def scale_table(scales: list[Scale], schema: Schema) -> pd.DataFrame:
    """Return a row for each scale."""
    rows = [
        (_name(schema, s.column), s.reading, s.weight, _marks(s, schema))
        for s in scales
    ]
    return pd.DataFrame(rows, columns=["column", "reading", "weight", "marks"])


def _marks(scale: Scale, schema: Schema) -> Any:
    marks = scale.marks.tolist()
    if scale.reading not in CATEGORY_READINGS:
        return marks
    pairs = sorted(zip(marks, schema.categories[scale.column], strict=True))
    listed = {name: place for place, name in pairs if place != MISSING}
    return list(listed) if scale.reading == "category" else listed
