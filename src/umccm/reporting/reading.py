"""The rows that are evaluated, whose text is read once however often it is scored."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from umccm.base import BaseClassifier
from umccm.core.arrays import Floats, Indices, Table
from umccm.core.matrices import MAX_CELLS_OF_A_ROW, batches
from umccm.parsing.values import Values


class ReadTable:
    """A table from `Schema.aligned`, as a model reads it."""

    def __init__(self, model: BaseClassifier, table: Table) -> None:
        self.model = model
        self.table = table
        # Only a frame has text. An array needs no parsing, and a sparse matrix may be
        # made dense only in parts; so those are read when their rows are asked for.
        is_frame = isinstance(table, pd.DataFrame)
        self._values = model._read(table) if is_frame else None

    def values(self, rows: Indices | slice) -> Values:
        """Return some of the rows, in any order."""
        if self._values is None:
            return self.model._read(self.table[rows])
        return self._values.take(rows)

    def probabilities(self) -> Floats:
        """Return what the model's `predict_proba` gives for the table."""
        score = self.model._probabilities_of
        return np.concatenate([score(self.values(rows)) for rows in self._batches()])

    def column(self, position: int) -> Floats:
        """Return the numbers or the codes of one column in use."""
        # `astype` makes a copy, so that the batch's memory can be freed.
        parts = [self.values(rows)[position].astype(float) for rows in self._batches()]
        return np.concatenate(parts)

    def _batches(self) -> Iterator[slice]:
        n_rows, n_columns = self.table.shape
        return batches(n_rows, min(n_columns, MAX_CELLS_OF_A_ROW))
