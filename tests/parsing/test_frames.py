"""Tables of unusual types work, or the error names the column."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from umccm import UMCCMSampler
from umccm.datasets import read_table
from umccm.parsing.frames import as_table
from umccm.roles.assignment import learn_schema

COLUMNS = {
    "town": ["Lima", "Oslo", None] * 10,
    "amount": ["1.5", None, "2"] * 10,
    "x": np.sin(np.arange(30)).tolist(),
}
LABELS = np.arange(30) < 9
VIEWS = pa.table(
    COLUMNS,
    pa.schema({"town": pa.string_view(), "amount": pa.string_view(), "x": "double"}),
)
FORMS = {
    "arrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
}


def kept_rows(X):
    sampler = UMCCMSampler(max_iter=1, random_state=0)
    return sampler.fit_resample(X, LABELS)[0], sampler.sample_indices_


@pytest.mark.parametrize("n_rows", [1, 3, 30])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_string_views_are_read_as_text(form, n_rows):
    schema = learn_schema(as_table(form(VIEWS))).schema
    values = schema.read(schema.aligned(form(VIEWS[:n_rows])))
    assert_array_equal(values[0], ([1, 2, 0] * 10)[:n_rows])
    assert_array_equal(values[1], ([1.5, np.nan, 2] * 10)[:n_rows])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_sampler_gives_string_views_back(form):
    kept, rows = kept_rows(form(VIEWS))
    assert type(kept) is type(form(VIEWS))
    assert pa.table(kept)["town"].type == pa.string_view()
    assert pa.table(kept)["town"].to_pylist() == [COLUMNS["town"][i] for i in rows]


def test_a_parquet_file_may_have_string_views(tmp_path):
    labels = pa.array(np.where(LABELS, "bad", "ok"), pa.string_view())
    parquet.write_table(VIEWS.append_column("y", labels), tmp_path / "t.parquet")
    X, y = read_table(tmp_path / "t.parquet")
    assert X["town"][:2].tolist() == ["Lima", "Oslo"]
    assert_array_equal(X["amount"][:3], [1.5, np.nan, 2])
    assert_array_equal(y == "bad", LABELS)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "nested",
    [
        pa.array([[1], [2, 3], None] * 10),
        pa.array([{"a": 1}] * 30),
        pa.array([["a"]] * 30, pa.list_(pa.string_view())),
    ],
    ids=["lists", "structs", "lists of views"],
)
def test_a_nested_column_is_named_or_can_be_ignored(form, nested):
    table = pa.table(COLUMNS | {"town": nested})
    with pytest.raises(TypeError, match="column 'town' holds nested values"):
        learn_schema(as_table(form(table)))
    schema = learn_schema(as_table(COLUMNS)).schema
    for n_rows in (1, 30):
        with pytest.raises(TypeError, match="column 'town' holds nested values"):
            schema.read(schema.aligned(form(table[:n_rows])))
    schema = learn_schema(as_table(form(table)), None, {"town": "ignored"}).schema
    for n_rows in (1, 30):
        assert schema.read(schema.aligned(form(table[:n_rows])))[1][0] == 1.5


def test_the_sampler_gives_a_dict_of_columns_back():
    columns = COLUMNS | {"x": np.array(COLUMNS["x"]), "z": pd.Series(np.arange(30) / 7)}
    kept, rows = kept_rows(columns)
    assert_array_equal(rows, kept_rows(pd.DataFrame(columns))[1])
    assert [type(column) for column in kept.values()] == [*map(type, columns.values())]
    for name, column in columns.items():
        assert list(kept[name]) == [column[i] for i in rows]
