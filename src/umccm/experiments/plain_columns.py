"""The usual preprocessing in papers: numbers as they are, and the rest one-hot."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder

from umccm.core.arrays import Table
from umccm.parsing import frames

# With more one-hot columns than this, the matrix is sparse. A column of identifiers
# would otherwise take rows × rows of memory.
MAX_DENSE_INDICATORS = 1000


def plain_columns(train: Table, test: Table, scaled: bool) -> tuple[Any, Any]:
    """Return both tables as floats. Only `train` is learnt from.

    A missing number gets its column's median. If `scaled`, each column of `train` then
    spans from 0 to 1; a sparse one is max-abs scaled instead, so that zeros stay.
    """
    train, test = frames.as_table(train), frames.as_table(test)
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    if sparse.issparse(train):
        encoder = make_pipeline(imputer, MaxAbsScaler() if scaled else None)
        return encoder.fit_transform(train).tocsr(), encoder.transform(test).tocsr()

    # Each value is converted alone, and by its column's type in the training rows.
    train, test = pd.DataFrame(train).infer_objects(), pd.DataFrame(test)
    numbers = [j for j, dtype in enumerate(train.dtypes) if _is_quantity(dtype)]
    others = sorted(set(range(train.shape[1])) - set(numbers))
    train, test = _converted(train, numbers), _converted(test, numbers)
    is_wide = train[others].nunique().sum() > MAX_DENSE_INDICATORS
    encoder = make_column_transformer(
        (make_pipeline(imputer, MinMaxScaler() if scaled else None), numbers),
        (OneHotEncoder(handle_unknown="ignore"), others),
        sparse_threshold=float(is_wide),
    )
    return encoder.fit_transform(train), encoder.transform(test)


def _is_quantity(dtype: Any) -> bool:
    """Tell numbers, booleans, dates and durations from categories."""
    return bool(types.is_numeric_dtype(dtype) or dtype.kind in "mM")


def _converted(table: pd.DataFrame, numbers: list[int]) -> pd.DataFrame:
    """Return the columns at the positions `numbers` as floats, and the rest as text."""
    is_number = np.isin(np.arange(table.shape[1]), numbers)
    return pd.DataFrame(
        {
            j: _as_floats(column) if is_number[j] else _as_text(column)
            for j, (_, column) in enumerate(table.items())
        }
    )


def _as_floats(column: pd.Series) -> Any:
    """Return dates and durations in days, and an infinite number as missing."""
    column = column.infer_objects()
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _as_text(column: pd.Series) -> Any:
    """Return each category's name. Missing values become an empty string."""
    return np.where(column.isna(), "", column.astype(object).map(str)).astype(object)
