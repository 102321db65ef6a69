"""A category is found under any type, and a batch with none is not scored silently."""

import warnings
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from umccm import UMCCMClassifier, UMCCMPrototypeClassifier, load_model
from umccm.cli import main
from umccm.parsing.categories import Categories
from umccm.parsing.frames import as_table
from umccm.parsing.schema import Schema
from umccm.roles.assignment import learn_schema

IDS = [10**17 + 1, 10**17 + 2, None]  # As floats, the two are one.
FRACTIONS = [0.1, 0.7]
SPANS = [timedelta(seconds=5), timedelta(days=1, milliseconds=500)]


def codes(train, X):
    """Return the codes of the first column, and the categories that they stand for."""
    schema = learn_schema(as_table(train), None, {0: "category"}).schema
    return schema.read(schema.aligned(X))[0], list(schema.known[0])


ID_TABLES = {
    "polars": lambda ids: pl.DataFrame({"x": ids}),
    "polars unsigned": lambda ids: pl.DataFrame({"x": ids}, {"x": pl.UInt64}),
    "arrow": lambda ids: pa.table({"x": ids}),
    "arrow batch": lambda ids: pa.record_batch({"x": ids}),
    "columns": lambda ids: {"x": ids},
    "records": lambda ids: [{"x": each} for each in ids],
    "categorical": lambda ids: pd.DataFrame({"x": pd.Categorical(pd.array(ids))}),
    "masked": lambda ids: np.ma.masked_equal([[each or 0] for each in ids], 0),
}


@pytest.mark.parametrize("times", [1, 5])
@pytest.mark.parametrize("table", ID_TABLES.values(), ids=ID_TABLES)
def test_long_ids_stay_exact_beside_a_null(table, times):
    found, names = codes(table(IDS * 4), table(IDS * times))
    assert names == ["", "100000000000000001", "100000000000000002"]
    assert_array_equal(found, [1, 2, 0] * times)


SAME_VALUES = {
    "booleans": [
        lambda n: pd.DataFrame({"x": [False, True] * n}),
        lambda n: pd.DataFrame({"x": [0, 1] * n}),
        lambda n: pd.DataFrame({"x": [0.0, 1.0] * n}),
        lambda n: pd.DataFrame({"x": ["FALSE", "TRUE"] * n}),
        lambda n: pl.DataFrame({"x": [False, True] * n}),
    ],
    "fractions": [
        lambda n: pl.DataFrame({"x": FRACTIONS * n}, {"x": pl.Float32}),
        lambda n: pd.DataFrame({"x": FRACTIONS * n}),
        lambda n: pd.DataFrame({"x": FRACTIONS * n}, dtype="float32"),
        lambda n: pd.DataFrame({"x": FRACTIONS * n}, dtype="float32[pyarrow]"),
        lambda n: pd.DataFrame({"x": FRACTIONS * n}, dtype="float32").astype(float),
    ],
    "durations": [
        lambda n: pl.DataFrame({"x": SPANS * n}),
        lambda n: pd.DataFrame({"x": SPANS * n}),
        lambda n: [{"x": span} for span in SPANS * n],
    ],
}


@pytest.mark.parametrize("n", [1, 4, 5, 60])
@pytest.mark.parametrize("tables", SAME_VALUES.values(), ids=SAME_VALUES)
def test_a_category_is_the_same_under_any_type_and_in_any_batch(tables, n):
    for train in tables:
        for scored in tables:
            assert_array_equal(codes(train(5), scored(n))[0], [0, 1] * n)


def test_a_duration_is_found_by_the_seconds_that_a_file_has():
    found, _ = codes({"x": SPANS * 2}, {"x": ["5", "86400.5", "6"]})
    assert_array_equal(found, [0, 1, -1])


def test_one_and_true_stay_apart_where_training_had_both():
    found, names = codes({"x": ["1", "true"] * 2}, {"x": ["true", "1"]})
    assert [names[code] for code in found] == ["true", "1"]


TOWNS = ["Lima", "Oslo", "Rome"] * 40


@pytest.mark.parametrize(
    ("train", "scored", "message"),
    [
        (TOWNS, [0, 1, 2] * 40, "'x' held words and now holds numbers"),
        (TOWNS, ["0", "1", None] * 40, "'x' held words and now holds numbers"),
        ([0, 1, 2] * 40, TOWNS, "'x' held numbers and now holds words"),
    ],
)
def test_a_large_batch_of_another_type_is_refused(train, scored, message):
    with pytest.raises(ValueError, match=message):
        codes({"x": train}, {"x": scored})


@pytest.mark.parametrize(
    ("train", "scored", "message", "expected"),
    [
        (TOWNS, ["LIM", "OSL"] * 60, "'x' has none of the categories", -1),
        (TOWNS, [None] * 120, "'x' is missing in every row", -1),
        ([*TOWNS, None, None], [np.nan] * 120, "'x' is missing in every row", 0),
    ],
)
def test_a_large_batch_with_no_known_category_gets_a_warning(
    train, scored, message, expected
):
    with pytest.warns(UserWarning, match=message):
        assert set(codes({"x": train}, {"x": scored})[0]) == {expected}
    assert codes({"x": train}, {"x": scored[:1]})[0] == expected


@pytest.mark.parametrize(
    ("train", "scored"),
    [
        (TOWNS, [0, 1, 2] * 30),
        (TOWNS, ["Lima", *range(200)]),
        ([*TOWNS, "Bern"], ["Bern"] * 120),
        (TOWNS + [None] * 5000, [None] * 120),
        (TOWNS + [f"village {i}" for i in range(9)], ["hamlet"] * 120),
    ],
    ids=["small", "one known", "seen once", "mostly missing", "mostly seen once"],
)
def test_no_word_is_said_of_a_batch_that_training_makes_likely(train, scored):
    with warnings.catch_warnings(action="error"):
        assert len(codes({"x": train}, {"x": scored})[0]) == len(scored)


@pytest.mark.filterwarnings("ignore:rows that share")
@pytest.mark.parametrize(
    "model", [UMCCMClassifier(n_estimators=1), UMCCMPrototypeClassifier(max_iter=1)]
)
def test_new_values_of_an_identifier_are_expected(model):
    patient = np.arange(240) // 4
    X = pd.DataFrame({"row id": range(240), "patient_id": patient, "town": TOWNS * 2})
    with pytest.warns(UserWarning, match="left out 'row id'"):
        model.fit(X, (X["town"] == "Lima") & (patient % 3 > 0))
    with warnings.catch_warnings(action="error"):
        model.predict(X.assign(patient_id=patient + 1000))
    with pytest.raises(ValueError, match="'town' held words"):
        model.predict(X.assign(town=1))


def test_the_command_questions_a_batch_as_python_does(tmp_path, capsys):
    model, new = tmp_path / "m.umccm", tmp_path / "new.csv"
    X = pd.DataFrame({"town": TOWNS, "x": np.sin(np.arange(120))})
    UMCCMClassifier(n_estimators=1).fit(X, X["x"] > 0.5).save(model)
    X.assign(town=7).to_csv(new, index=False)
    assert main(["predict", str(model), str(new)]) == 1
    assert "'town' held words and now holds numbers" in capsys.readouterr().err
    X.assign(town=None).to_csv(new, index=False)
    assert main(["predict", str(model), str(new)]) == 0
    assert capsys.readouterr().err.count("'town' is missing in every row") == 1
    with pytest.warns(UserWarning, match="'town' is missing in every row"):
        load_model(model).predict(pd.read_csv(new))


@pytest.mark.parametrize("n_rows", [1, 20])  # the fast path, and the general one
@pytest.mark.parametrize("n_others", [3, 20_001])
def test_a_category_that_pandas_reads_as_nan_is_found_among_any_number(
    n_others, n_rows
):
    names = sorted(["None", *(f"town {i}" for i in range(n_others))])
    schema = Schema(["category"], ["x"], [Categories.of(names)], from_file=True)
    X = pd.DataFrame({"x": [np.nan] * n_rows}, dtype=object)
    assert_array_equal(schema.read(X)[0], [names.index("None")] * n_rows)

    with_empty = replace(schema, known=[Categories.of(["", *names])])
    with pytest.raises(ValueError, match="pandas may have made of the category 'None'"):
        with_empty.read(X)
