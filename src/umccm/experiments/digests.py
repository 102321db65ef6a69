"""Digests of plain values and of data, which are the same in every process."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from umccm.core.matrices import batches
from umccm.parsing.frames import as_table

# A digest has this many hexadecimal digits: 128 bits, and short enough for a file name.
DIGEST_LENGTH = 32


def digest(*parts: object) -> str:
    """Hash plain values, and containers of them, by their `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:DIGEST_LENGTH]


def digest_data(data: Any) -> str:
    """Hash an array, a CSR matrix or a frame, by its values, names and types.

    A frame's `attrs` may hold any object, and are left to `Fingerprinter`.
    """
    if data is None:
        return ""
    if sparse.issparse(data):
        arrays = data.data, data.indices, data.indptr
        return digest(data.shape, *map(_digest_array, arrays))
    if isinstance(data, np.ndarray):
        return _digest_array(data)
    if hasattr(type(data), "to_pandas"):  # a Polars frame or an Arrow table
        schema = str(data.schema)  # It has types that pandas does not tell apart.
        frame = as_table(data)  # Unlike `to_pandas`, it keeps long ids exact.
    else:
        schema, frame = "", pd.DataFrame(data)
    columns = [(name, _digest_column(column)) for name, column in frame.items()]
    index = _digest_column(frame.index.to_series())
    return digest(type(data).__module__, schema, columns, index)


def _digest_array(array: NDArray[Any]) -> str:
    array = np.atleast_1d(array)
    content = hashlib.sha256()
    for rows in batches(len(array), array[:1].size):  # Each batch is copied.
        if array.dtype.hasobject:  # Its bytes would be addresses.
            content.update(repr(array[rows].tolist()).encode())
        else:
            content.update(array[rows].tobytes())
    return digest(array.shape, array.dtype.str, content.hexdigest())


def _digest_column(column: pd.Series) -> str:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _digest_column(dtype.categories.to_series())
        codes = _digest_array(column.cat.codes.to_numpy())
        return digest(dtype.ordered, categories, codes)
    if dtype == np.dtype(object) or isinstance(dtype, pd.ArrowDtype):
        # pandas' hash would take 1 for "1", round long ids, and refuse lists.
        return digest(str(dtype), column.tolist())
    cells = pd.util.hash_pandas_object(column, index=False)
    return digest(str(dtype), _digest_array(cells.to_numpy()))
