"""Prototypes and their scales as tables, in the user's own values and names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Indices, Table
from umccm.nearest.predictor import Prototypes
from umccm.nearest.reading import Reader
from umccm.nearest.scales import CATEGORY_READINGS, MISSING, Scale
from umccm.parsing import frames
from umccm.parsing.categories import UNKNOWN
from umccm.parsing.cells import EXACT_BELOW, Texts
from umccm.parsing.columns import is_whole
from umccm.parsing.dates import as_span
from umccm.parsing.schema import Schema


def cells_of_rows(table: Table, rows: Indices, reader: Reader) -> list[list[Any]]:
    """Return the rows' values in each column in use, as plain numbers and texts.

    A missing value is None.
    """
    schema = reader.schema
    subtable = table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]
    values = reader(subtable)
    cells = []
    for j in reader.columns.tolist():
        if schema.kinds[j] == "category":
            column = frames.column_of(subtable, j)
            cells.append(_category_cells(column, values[j], schema.categories[j]))
        else:
            numbers = values[j].astype(float).tolist()
            cells.append([None if np.isnan(number) else number for number in numbers])
    return cells


def _category_cells(
    column: pd.Series, codes: Indices, known: Sequence[str]
) -> list[Any]:
    """Spell each category as the schema does; one that it lacks, as it was written."""
    texts = Texts.of_series(column)
    written = texts.distinct.take(texts.codes).tolist()
    names = [
        text if code == UNKNOWN else known[code]
        for code, text in zip(codes.tolist(), written, strict=True)
    ]
    return [name or None for name in names]


def prototype_table(model: Prototypes, classes: Any, decisions: Any) -> pd.DataFrame:
    """Return a row for each prototype: its values, then its rates and its decision."""
    columns = {
        _name(model.schema, j): _shown(cells, model.schema, j)
        for j, cells in zip(model.reader.columns.tolist(), model.cells, strict=True)
    }
    added_columns = {
        "row": model.rows,
        "label": classes[model.labels],
        "n_rows": model.counts,
    }
    for label, rates in zip(classes, model.rates.T, strict=True):
        added_columns[f"rate_{label}"] = rates
    added_columns["decision"] = decisions
    for name, column in added_columns.items():
        free_name = name
        while free_name in columns:  # The user's names come first.
            free_name += "_"
        columns[free_name] = column
    return pd.DataFrame(columns).rename_axis("prototype")


def _name(schema: Schema, column: int) -> Any:
    """Return a column's name; or in an array, its position."""
    return schema.names[column] if schema.names else column


def _shown(cells: list[Any], schema: Schema, column: int) -> Any:
    """Return stored cells as a column of texts, dates, integers or floats."""
    if schema.kinds[column] == "category":
        return pd.Series(cells, dtype=object)
    numbers = np.array(cells, float)
    if schema.is_date[column]:
        return np.datetime64(0, "us") + as_span(numbers)
    are_integers = is_whole(numbers) and (np.abs(numbers) < EXACT_BELOW).all()
    return numbers.astype(np.int64) if are_integers else numbers


def scale_table(scales: list[Scale], schema: Schema) -> pd.DataFrame:
    """Return a row for each scale."""
    rows = [
        (_name(schema, each.column), each.reading, each.weight, _marks(each, schema))
        for each in scales
    ]
    return pd.DataFrame(rows, columns=["column", "reading", "weight", "marks"])


def _marks(scale: Scale, schema: Schema) -> Any:
    """Return a list of numbers; or of categories, with their coordinates if ranked."""
    marks = scale.marks.tolist()
    if scale.reading not in CATEGORY_READINGS:
        return marks
    pairs = sorted(zip(marks, schema.categories[scale.column], strict=True))
    listed = {name: coordinate for coordinate, name in pairs if coordinate != MISSING}
    return list(listed) if scale.reading == "category" else listed
