"""Rows to score give training's values in any batch, or an error with the column."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from umccm.parsing.frames import FEW_ROWS
from umccm.roles.assignment import learn_schema

TABLE = pd.DataFrame(
    {
        "row id": range(12),
        "amount": np.arange(12) / 4,
        "side": ["North", "South", None] * 4,
        "zip": ["01234", "99501"] * 6,
        "when": pd.date_range("2024-03-30", periods=12, freq="5h"),
    }
)
BERLIN = pd.Series(
    pd.date_range("2024-03-30", periods=12, freq="5h", tz="Europe/Berlin")
)


def read(train, X):
    schema = learn_schema(train).schema
    values = schema.read(schema.aligned(X))
    return np.column_stack([values[j] for j in schema.used])


def column(train, values):
    return read(pd.DataFrame({"x": train}), pd.DataFrame({"x": values}))[:, 0]


FORMS = {
    "reordered": lambda X: X.iloc[:, ::-1],
    "extra and optional columns": lambda X: X.drop(columns="row id").assign(y=1),
    "capitals": lambda X: X.rename(columns=str.upper),
    "columns": lambda X: X.iloc[:, ::-1].to_dict("list"),
    "records": lambda X: X.iloc[:, :0:-1].to_dict("records"),
    "objects": lambda X: X.to_numpy(object),
    "lists": lambda X: X.to_numpy(object).tolist(),
    "polars": lambda X: pl.from_pandas(X.iloc[:, ::-1]),
    "text": lambda X: X.astype(str),
    "categoricals": lambda X: X.astype("category"),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "respelt": lambda X: X.assign(side=X["side"].str.lower() + " "),
    "postcodes as numbers": lambda X: X.astype({"zip": int}),
    "postcodes as floats": lambda X: X.astype({"zip": float}),
}


@pytest.mark.parametrize("n_rows", [1, 3, 12])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_of_a_table_gives_trainings_values(form, n_rows):
    learnt = learn_schema(TABLE)
    expected = np.column_stack([learnt.values[j] for j in learnt.schema.used])[:n_rows]
    assert_array_equal(read(TABLE, form(TABLE[:n_rows])), expected)


def test_a_dict_of_one_row_and_integer_names_are_matched_by_name():
    assert_array_equal(
        read(TABLE, TABLE.iloc[2, ::-1].to_dict()), read(TABLE, TABLE)[2:3]
    )
    numbered = TABLE.set_axis(range(5), axis=1)
    assert_array_equal(read(numbered, numbered.iloc[:, ::-1]), read(TABLE, TABLE))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (TABLE.drop(columns="zip"), "lacks the model's column 'zip'"),
        ([TABLE.iloc[0].to_dict(), {"amount": 1}], "row 1 of X lacks .*'side'"),
        (pd.concat([TABLE, TABLE["zip"]], axis=1), "several columns named 'zip'"),
        (np.ones((2, 3)), "X has 3 features, but the model is expecting 5"),
        (TABLE.assign(amount=pd.Timedelta(3, "s")), "'amount'.*durations"),
        (TABLE[:1].assign(amount=pd.Timedelta(3, "s")), "'amount'.*durations"),
        (TABLE.assign(when=2024), "'when'"),
    ],
)
def test_what_cannot_be_matched_is_named(X, message):
    with pytest.raises(ValueError, match=message):
        read(TABLE, X)


@pytest.mark.parametrize("others", [0, 8])
@pytest.mark.parametrize(
    ("train", "value", "number"),
    [
        ("1234.50", "25,000.50", 25000.5),
        ("1234.50", "$25000.50", 25000.5),
        ("1234.50", "1,500", 1500),
        ("1234.50", "1_500", None),
        ("1234.50", "2,5", None),
        ("1234.50", "5 kg", None),
        ("1.234,50", "1.500", 1500),
        ("1.234,50", 1.234, 1.234),
        (1234.5, "1,500", None),
        ("45%", "50%", 50),
        ("45%", "0.5", None),
        ("31/01/2024", "02/01/1970", 86400),
        ("2024-01-31", "02/01/1970", None),
        ("2024-01-31", "13/01/1970", 12 * 86400),
        ("2024-01-31", "1970-02", 31 * 86400),
        ("2024-01-31", 25570, 86400),
        ("2024-01-31", 19700102, 86400),
    ],
)
def test_a_value_is_read_or_refused_whatever_rows_it_comes_with(
    train, value, number, others
):
    values = [value] + [train] * others
    if number is None:
        with pytest.raises(ValueError, match="row 0, column 'x'"):
            column([train] * 2, values)
    else:
        assert column([train] * 2, values)[0] == number


@pytest.mark.parametrize("n_rows", [1, 12])
def test_a_number_that_may_be_either_of_two_codes_is_refused(n_rows):
    assert column(["250.10", "1.1", "1.10"] * 2, [250.1] * n_rows)[0] == 2
    for codes, number in ((["01234", "1234"], 1234), (["250.1", "250.10"], 250.1)):
        with pytest.raises(ValueError, match=r"'x' holds the number.*as text"):
            column(codes * 2, [number] * n_rows)


def test_long_whole_numbers_keep_their_digits_beside_floats():
    X = pd.DataFrame({"card": 2**60 + np.arange(12) % 2, "x": np.arange(12) / 7})
    train = X.astype({"card": "category"})
    assert [read(train, X[i : i + 1])[0, 1] for i in range(2)] == [0, 1]


def test_the_same_instants_give_trainings_wall_clock():
    wall = BERLIN.dt.tz_localize(None)
    expected = (wall - pd.Timestamp(0)).dt.total_seconds()
    tokyo = BERLIN.dt.tz_convert("Asia/Tokyo")
    for same in (BERLIN, wall, tokyo, tokyo.astype(str), tokyo.dt.as_unit("s")):
        assert_array_equal(column(BERLIN, same), expected)
        assert column(BERLIN, same[-1:]) == expected.iloc[-1]
    written = BERLIN.astype(str)
    for train in (written, written[:3]):  # With summer time, and before it.
        assert_array_equal(column(train, written), expected)
        assert_array_equal(column(train, BERLIN), expected)
    assert_array_equal(column(written[:3], tokyo[:3]), expected[:3])
    with pytest.raises(ValueError, match=r"'x'.*another zone"):
        column(written, tokyo)


def test_any_number_of_categories_is_kept_and_stored_as_arrays():
    names = np.array([f"shop {i}" for i in range(40_000)], object)
    train = pd.DataFrame({"x": pd.Categorical(np.r_[names, names[:30_000]])})
    schema, values, *_ = learn_schema(train)
    assert list(schema.categories[0]) == sorted(names[:30_000])
    assert_array_equal(schema.read(train)[0], values[0])
    assert schema.read(train[7:8])[0] == values[0][7]
    assert len(pickle.dumps(learn_schema(train).schema)) < 30 * len(names)


def test_utc_an_hour_from_trainings_offset_is_not_taken_for_summer_time():
    train = pd.DataFrame({"at": [f"2024-01-0{day} 09:00+01:00" for day in "123"]})
    schema = learn_schema(train).schema
    found = [
        schema.read(pd.DataFrame({"at": [f"2024-07-01 {clock}"]}))[0].item()
        for clock in ("08:00Z", "09:00+02:00")
    ]
    assert found == [pd.Timestamp("2024-07-01 09:00").timestamp()] * 2


DAYS = pd.date_range("2024-03-30", periods=3, freq="31h")
COLUMN_TYPES = {
    "floats": pd.Series([0.1, np.nan, -2.0]),
    "float32": pd.Series([0.1, np.nan, 7], dtype="float32"),
    "integers": pd.Series([0, 1, -7]),
    "small integers": pd.Series([0, 1, 200], dtype="uint8"),
    "long integers": pd.Series(2**60 + np.arange(3)),
    "nullable integers": pd.Series([2**60 + 1, None, 2**60], dtype="Int64"),
    "nullable floats": pd.Series([0.1, None, 7], dtype="Float32"),
    "Arrow integers": pd.Series([2**60 + 1, None, 2**60], dtype="int64[pyarrow]"),
    "booleans": pd.Series([True, False, True]),
    "nullable booleans": pd.Series([True, None, False], dtype="boolean"),
    "decimals": pd.Series([Decimal("0.10"), None, Decimal(7)]),
    "text": pd.Series(["North", None, "south "]),
    "numbers in text": pd.Series(["1,200.5", "n/a", "7"]),
    "codes in text": pd.Series(["007", "12", None]),
    "mixed": pd.Series([7, "2.5", None], dtype=object),
    "categorical": pd.Series(["a", None, "b"], dtype="category"),
    "categorical numbers": pd.Series([1.5, None, 2], dtype="category"),
    "dates": pd.Series([DAYS[0], None, DAYS[2]]),
    "dates in seconds": pd.Series(DAYS.as_unit("s")),
    "zoned dates": pd.Series(DAYS.tz_localize("Europe/Berlin")),
    "date objects": pd.Series(DAYS.date),
    "dates in text": pd.Series(DAYS.strftime("%d/%m/%Y %H:%M")),
    "dates in digits": pd.Series([20240131, 20240201, 20231224]),
    "periods": pd.Series(DAYS.to_period("D")),
    "durations": pd.Series(pd.to_timedelta([1.5, None, 60], "s")),
}


@pytest.mark.parametrize("kind", [None, "category"])
@pytest.mark.parametrize("beside", [0.5, "text"])  # A row takes its cells' common type.
@pytest.mark.parametrize("values", COLUMN_TYPES.values(), ids=COLUMN_TYPES)
def test_one_row_is_read_as_it_is_in_a_large_table_and_in_training(
    values, beside, kind
):
    table = pd.DataFrame({"date": pd.concat([values] * 4), "other": beside})
    learnt = learn_schema(table, None, {"date": kind} if kind else None)
    expected = learnt.values[0]
    assert len(table) > FEW_ROWS
    assert_array_equal(learnt.schema.read(table)[0], expected)
    assert_array_equal(learnt.schema.read(table[:FEW_ROWS])[0], expected[:FEW_ROWS])
    singly = [learnt.schema.read(table[i : i + 1])[0].item() for i in range(3)]
    assert_array_equal(singly, expected[:3])
