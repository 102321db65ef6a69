"""Tables from Arrow and Polars, and the Arrow types that pandas cannot work on."""

from typing import Any

import pandas as pd
import pyarrow as pa

from umccm.core.arrays import Indices, Table

# pandas would make floats of whole numbers that have a null among them.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
# Arrow cannot filter, take or convert its "view" types. These hold the same values.
_WITHOUT_VIEW = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}


def is_polars(X: Table) -> bool:
    """Tell a Polars frame, without importing Polars."""
    return hasattr(type(X), "iter_rows")


def is_arrow(X: Table) -> bool:
    """Tell an Arrow table, or a batch of one."""
    return isinstance(X, pa.Table | pa.RecordBatch)


def frame_of(X: Table) -> pd.DataFrame:
    """Return an Arrow or Polars table as a pandas frame, with integer IDs exact."""
    if is_polars(X):
        # Arrow has no type for Polars' longest integers.
        X = X.cast({n: str for n, t in X.schema.items() if str(t).endswith("Int128")})
        has_gaps = any(c.dtype.is_integer() and c.null_count() for c in X.get_columns())
    else:
        X = table_without_views(X)
        has_gaps = any(c.type in _NULLABLE and c.null_count for c in X.columns)
    # Nullable columns are slower to read, so only a table that needs them gets them.
    frame: pd.DataFrame = X.to_pandas(types_mapper=_NULLABLE.get if has_gaps else None)
    return frame


def table_without_views(table: Any) -> Any:
    """Return an Arrow table or batch with no view type in any column."""
    fields = [_plain_field(field) for field in table.schema]
    schema = pa.schema(fields, table.schema.metadata)
    return table if schema == table.schema else table.cast(schema)


def frame_without_views(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a pandas frame with no Arrow view type in any column."""
    view_columns = [j for j, dtype in enumerate(frame.dtypes) if _has_view(dtype)]
    if view_columns:
        frame = frame.copy(deep=False)
    for j in view_columns:
        frame.isetitem(j, column_without_views(frame.iloc[:, j]).array)
    return frame


def column_without_views(column: pd.Series) -> pd.Series:
    """Return a pandas column with any Arrow view type replaced."""
    if not _has_view(column.dtype):
        return column
    plain = _cast(column, _plain_type(column.dtype.pyarrow_dtype))
    return pd.Series(plain, column.index, name=column.name)


def rows_of_frame(frame: pd.DataFrame, rows: Indices) -> pd.DataFrame:
    """Return a copy of some rows of a frame, whose columns keep any view type."""
    taken = frame_without_views(frame).take(rows)
    for j, dtype in enumerate(frame.dtypes):
        if _has_view(dtype):
            taken.isetitem(j, _cast(taken.iloc[:, j], dtype.pyarrow_dtype))
    return taken


def _cast(column: pd.Series, arrow_type: pa.DataType) -> Any:
    return pd.arrays.ArrowExtensionArray(pa.array(column.array).cast(arrow_type))


def _has_view(dtype: Any) -> bool:
    if not isinstance(dtype, pd.ArrowDtype):
        return False
    return bool(_plain_type(dtype.pyarrow_dtype) != dtype.pyarrow_dtype)


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain_type(field.type))


def _plain_type(arrow_type: pa.DataType) -> pa.DataType:
    """Return a type with each view in it replaced, however deep it lies."""
    if pa.types.is_dictionary(arrow_type):
        values = _plain_type(arrow_type.value_type)
        return pa.dictionary(arrow_type.index_type, values, arrow_type.ordered)
    if pa.types.is_struct(arrow_type):
        return pa.struct(map(_plain_field, arrow_type))
    if pa.types.is_list(arrow_type):
        return pa.list_(_plain_field(arrow_type.value_field))
    if pa.types.is_large_list(arrow_type):
        return pa.large_list(_plain_field(arrow_type.value_field))
    return _WITHOUT_VIEW.get(str(arrow_type), arrow_type)
