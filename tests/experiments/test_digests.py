"""A digest tells apart all tables that a method could tell apart."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from umccm.experiments.digests import digest_data

LONG_ID = 10**17


def column(values, dtype=None, **options):
    return pd.DataFrame({"a": pd.Series(values, dtype=dtype, **options)})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (column([1, "x"], object), column(["1", "x"], object)),
        (column([[1], [2]]), column([[1], [3]])),
        (column([1, 2]), column([1, 2], index=[5, 6])),
        (column([1, 2]), column([1, 2]).rename(columns={"a": "b"})),
        (
            column([*"ab"], pd.CategoricalDtype([*"ab"])),
            column([*"ab"], pd.CategoricalDtype([*"ab"], ordered=True)),
        ),
        *(
            (column([LONG_ID, None], dtype), column([LONG_ID + 1, None], dtype))
            for dtype in ("Int64", "int64[pyarrow]")
        ),
        *(
            (make({"a": [LONG_ID, None]}), make({"a": [LONG_ID + 1, None]}))
            for make in (pl.DataFrame, pa.table)
        ),
        (
            pl.DataFrame({"a": [2**100]}, schema={"a": pl.Int128}),
            pl.DataFrame({"a": [2**100 + 1]}, schema={"a": pl.Int128}),
        ),
        (np.array([[1, "x"]], object), np.array([["1", "x"]], object)),
        (np.zeros((2, 3)), np.zeros((3, 2))),
    ],
)
def test_a_small_difference_changes_the_digest_and_a_copy_does_not(first, second):
    assert digest_data(first) != digest_data(second)
    assert digest_data(first) == digest_data(copy.deepcopy(first))
