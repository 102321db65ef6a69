"""Convert the supported kinds of input to a table, and select rows and columns."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from umccm.core.arrays import Indices, Table
from umccm.parsing import arrow
from umccm.parsing.cells import has_number_type, may_have_lost_digits
from umccm.parsing.names import listed, matches, shown

FEW_ROWS = 8  # Up to this many rows take the fast path in `few_rows`.
# A frame made from an array has this as `columns.name`, to show that it has no real
# column names.
_BY_POSITION = "position in an array"
_PLAIN_NUMBERS = ("floating", "integer", "mixed-integer-float")  # to `infer_dtype`

Records = Sequence[Mapping[Any, Any]]  # A dict for each row.


def as_table(X: Table) -> Table:
    """Return `X` as a numeric array, a CSR matrix or a pandas frame; copy if needed."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and has_number_type(X):
        return X
    if hasattr(type(X), "collect"):
        raise ValueError("X is a lazy frame; pass X.collect()")
    if arrow.is_polars(X) or arrow.is_arrow(X):
        X = arrow.frame_of(X)
    elif hasattr(type(X), "to_pandas"):
        X = X.to_pandas()
    elif (records := _records(X)) is not None:
        X = _exact_frame(records)
    elif _is_mapping(X):
        X = _exact_frame(dict(X))
    if not isinstance(X, pd.DataFrame):
        return _from_array(X)
    if 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}; it needs a row and a column")
    return arrow.frame_without_views(X)


def _exact_frame(data: Any) -> pd.DataFrame:
    """Make a frame of Python's values, in which long IDs beside None stay exact."""
    frame = pd.DataFrame(data)
    floats = frame.select_dtypes("float64")
    if floats.size and may_have_lost_digits(floats.to_numpy()):
        rounded_columns = [
            n for n in floats if may_have_lost_digits(floats[n].to_numpy())
        ]
        frame[rounded_columns] = pd.DataFrame(data, dtype=object)[rounded_columns]
    return frame


def _from_array(X: Table) -> Table:
    """`as_table` for what has no column names: arrays, matrices and nested lists."""
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # Text in one column must not spread to all.
    if np.ma.isMaskedArray(X):
        has_long_ids = X.dtype.kind in "iu" and may_have_lost_digits(X.filled(0))
        X = np.where(X.mask, np.nan, X.data.astype(object) if has_long_ids else X.data)
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X"
    )
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()  # The user's own matrix is left as it is.
        X.sum_duplicates()
    if has_number_type(X):
        return X
    if X.dtype == object and pd.api.types.infer_dtype(X.ravel("K")) in _PLAIN_NUMBERS:
        numbers = np.where(pd.isna(X), np.nan, X).astype(float)
        if not may_have_lost_digits(numbers):
            return numbers
    return pd.DataFrame(X).rename_axis(columns=_BY_POSITION)


def _is_mapping(X: Table) -> bool:
    return isinstance(X, Mapping) and not sparse.issparse(X)  # A DOK matrix is a dict.


def _records(X: Table) -> Records | None:
    """Return a list of dicts, or a dict of one row, as records; else None."""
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
    are_texts = [isinstance(name, str) for name in names]
    if any(are_texts) and not all(are_texts):
        raise ValueError(
            "X has column names of text and of other types; "
            "use X.columns = X.columns.astype(str)"
        )


def rows_of(table: Table, rows: slice | Indices) -> Table:
    """Return the strictly ascending `rows` of a table from `as_table`."""
    n_rows = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
    if n_rows == table.shape[0]:
        return table
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def rows_as_given(data: Any, rows: Indices) -> Any:
    """Return some rows of the user's own table or labels, in the type they came in."""
    if sparse.issparse(data):
        return data.tocsr()[rows].asformat(data.format)
    if isinstance(data, Mapping):  # Of columns; a single value stands for all rows.
        return {
            name: rows_as_given(v, rows) if pd.api.types.is_list_like(v) else v
            for name, v in data.items()
        }
    if arrow.is_arrow(data):
        return arrow.table_without_views(data).take(rows).cast(data.schema)
    if isinstance(data, pd.DataFrame):
        return arrow.rows_of_frame(data, rows)
    return _safe_indexing(data, rows)


def column_of(table: Table, position: int) -> pd.Series:
    """Return one column of a frame or an array."""
    if isinstance(table, pd.DataFrame):
        return arrow.column_without_views(table.iloc[:, position])
    return pd.Series(table[:, position], name=position, dtype=table.dtype)


def columns_of(table: Table) -> list[pd.Series]:
    """Return all the columns of a frame or an array."""
    frame = pd.DataFrame(table, copy=False)  # It has no attrs to copy for each column.
    return [arrow.column_without_views(column) for _, column in frame.items()]


def by_name(X: Table, names: list[str], optional: Collection[str]) -> Table:
    """Return a table with these columns in this order, or as it is if it has no names.

    An optional column that `X` lacks is filled with missing values.
    """
    if type(X) is pd.DataFrame and X.columns.tolist() == names and len(X):
        return X
    if arrow.is_polars(X) and 0 < len(X) <= FEW_ROWS:
        X = X.to_dicts()  # That is far quicker than making a pandas frame.
    if (records := _records(X)) is not None:
        return _from_records(records, names, optional)
    table = as_table(X)
    given = names_of(table)
    if not given or _only_one_is_numbered(given, names):
        return table
    positions = locate(names, given, optional, "X")
    present = table.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)
    return present.reindex(columns=names)


def _only_one_is_numbered(given: Sequence[str], names: Sequence[str]) -> bool:
    """Whether one table has real names, and the other just pandas' 0, 1, 2."""
    return are_positions(given) != are_positions(names) and set(given).isdisjoint(names)


def _from_records(records: Records, names: list[str], optional: Collection[str]) -> Any:
    """Return the named cells of each record, as an array of objects."""
    cells = np.full((len(records), len(names)), None, object)
    last_keys = None
    for i, record in enumerate(records):
        keys = list(record)
        if keys != last_keys:  # Matching names is slow, and rows mostly share them.
            subject = f"row {i} of X" if len(records) > 1 else "X"
            positions = locate(names, list(map(str, keys)), optional, subject)
            last_keys = keys
        for j, name in enumerate(names):
            if name in positions:
                cells[i, j] = record[keys[positions[name]]]
    return cells


def are_positions(names: Sequence[str]) -> bool:
    """Whether the names are pandas' default ones: "0", "1", "2" and so on."""
    return all(name == str(j) for j, name in enumerate(names))


def locate(
    names: Sequence[str], given: Sequence[str], optional: Collection[str], subject: str
) -> dict[str, int]:
    """Return the position among `given` of each of a model's columns that is there.

    `subject` is what an error calls the table.
    """
    found = matches(names, given)
    if absent_names := [
        shown(n) for n in names if n not in found and n not in optional
    ]:
        raise ValueError(
            f"{subject} lacks the model's column {listed(absent_names)}; "
            f"it has {listed(given)}"
        )
    positions = {name: j for j, name in enumerate(given)}
    if len(positions) < len(given):  # It matters only if the model needs such a name.
        counts = Counter(given)
        if repeated := [name for name in found.values() if counts[name] > 1]:
            raise ValueError(
                f"{subject} has several columns named {shown(repeated[0])}; rename them"
            )
    return {name: positions[found[name]] for name in names if name in found}
