"""Take whatever a user calls a table, and hand over its columns."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from umccm.core.arrays import Indices, Table
from umccm.parsing.names import listed, matches, shown

FEW_ROWS = 8  # So few are read sooner than pandas hands their columns over.
_BY_POSITION = "position in an array"  # Marks the columns of a frame that we made.
_PLAIN_NUMBERS = ("floating", "integer", "mixed-integer-float")


def as_table(X: Table) -> Table:
    """Return `X` as a numeric array, a CSR matrix or a pandas frame; copy if needed."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X
    if hasattr(type(X), "collect"):
        raise ValueError("X is a lazy frame; pass X.collect()")
    if hasattr(type(X), "iter_rows"):  # Arrow has no type for Polars' longest integers.
        X = X.cast({n: str for n, t in X.schema.items() if str(t).endswith("Int128")})
    if hasattr(type(X), "to_pandas"):
        X = X.to_pandas()
    if (records := _records(X)) is not None:
        X = pd.DataFrame(records)
    elif _is_mapping(X):
        X = pd.DataFrame(dict(X))
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}; it needs a row and a column")
        return X
    return _from_array(X)


def _from_array(X: Table) -> Table:
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # Text in one column must not spread to all.
    if np.ma.isMaskedArray(X):
        X = np.where(X.mask, np.nan, X.data)
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X"
    )
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if X.dtype.kind in "biuf":
        return X
    if X.dtype == object and pd.api.types.infer_dtype(X.ravel("K")) in _PLAIN_NUMBERS:
        numbers = np.where(pd.isna(X), np.nan, X).astype(float)
        if not (np.abs(numbers) > 2**53).any():  # Long codes would lose digits.
            return numbers
    return pd.DataFrame(X).rename_axis(columns=_BY_POSITION)


def _is_mapping(X: Table) -> bool:
    return isinstance(X, Mapping) and not sparse.issparse(X)


def _records(X: Table) -> Sequence[Mapping[Any, Any]] | None:
    """Return a list of dicts, or a dict of one row, as a list of dicts."""
    if isinstance(X, list | tuple):
        return X if X and all(isinstance(row, Mapping) for row in X) else None
    if _is_mapping(X) and not any(map(pd.api.types.is_list_like, X.values())):
        return [X]
    return None


def names_of(table: Table) -> list[str]:
    """Return the names of a table's columns as text; an array has none."""
    if not isinstance(table, pd.DataFrame) or table.columns.name == _BY_POSITION:
        return []
    return list(map(str, table.columns.tolist()))


def check_column_names(table: Table) -> None:
    """Refuse names that scikit-learn cannot record."""
    names = list(getattr(table, "columns", []))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has several columns named {repeated[0]!r}; rename them")
    if len({isinstance(name, str) for name in names}) > 1:
        raise ValueError(
            "X has column names of text and of other types; "
            "use X.columns = X.columns.astype(str)"
        )


def rows_of(table: Table, rows: slice | Indices) -> Table:
    """Return some rows, in rising order, of a table from `as_table`."""
    n_rows = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
    if n_rows == table.shape[0]:
        return table
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def column_of(table: Table, position: int) -> pd.Series:
    """Return one column of a frame or an array."""
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, position]
    return pd.Series(table[:, position], name=position, dtype=table.dtype)


def columns_of(table: Table) -> list[pd.Series]:
    """Return all the columns of a frame or an array."""
    # A new frame has no attrs, which pandas would copy for every column.
    return [column for _, column in pd.DataFrame(table, copy=False).items()]


def by_name(X: Table, names: list[str], optional: Collection[str]) -> Table:
    """Return a table with these columns in this order, or as it is if it has no names.

    An optional column that `X` lacks is filled with missing values.
    """
    if type(X) is pd.DataFrame and X.columns.tolist() == names and len(X):
        return X
    if hasattr(type(X), "iter_rows") and 0 < len(X) <= FEW_ROWS:
        X = X.to_dicts()  # For Polars this is the quicker way.
    if (records := _records(X)) is not None:
        return _from_records(records, names, optional)
    table = as_table(X)
    given = names_of(table)
    one_is_numbered = are_positions(given) != are_positions(names)
    if not given or (one_is_numbered and not set(given) & set(names)):
        return table
    places = locate(names, given, optional, "X")
    present = table.iloc[:, list(places.values())].set_axis(list(places), axis=1)
    return present.reindex(columns=names)


def _from_records(
    records: Sequence[Mapping[Any, Any]], names: list[str], optional: Collection[str]
) -> Table:
    cells = np.full((len(records), len(names)), None, object)
    keys: list[Any] | None = None
    for i, record in enumerate(records):
        if keys != (keys := list(record)):
            subject = f"row {i} of X" if len(records) > 1 else "X"
            places = locate(names, list(map(str, keys)), optional, subject)
        for j, name in enumerate(names):
            if name in places:
                cells[i, j] = record[keys[places[name]]]
    return cells


def are_positions(names: Sequence[str]) -> bool:
    """Tell the names that pandas gives to the columns of an array."""
    return all(name == str(j) for j, name in enumerate(names))


def locate(
    names: Sequence[str], given: Sequence[str], optional: Collection[str], subject: str
) -> dict[str, int]:
    """Return the position among `given` of each of a model's columns."""
    found = matches(names, given)
    if absent := [shown(n) for n in names if n not in found and n not in optional]:
        raise ValueError(
            f"{subject} lacks the model's column {listed(absent)}; "
            f"it has {listed(given)}"
        )
    positions = {name: j for j, name in enumerate(given)}
    if len(positions) < len(given):
        counts = Counter(given)
        if repeated := [name for name in found.values() if counts[name] > 1]:
            raise ValueError(
                f"{subject} has several columns named {shown(repeated[0])}; rename them"
            )
    return {name: positions[found[name]] for name in names if name in found}
