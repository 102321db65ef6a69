import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from umccm.encoding import TableEncoder
from umccm.parsing import frames
from umccm.roles.assignment import learn_schema


def encode(train, test=None):
    return TableEncoder().fit(train).transform(train if test is None else test)


def test_numbers_go_midway_between_z_scores_and_normal_scores():
    x = np.random.default_rng(0).gamma(2, size=1500)
    normal = stats.norm.ppf(stats.rankdata(x) / 1501)
    expected = (stats.zscore(x).clip(-4, 4) + normal) / 2
    assert np.abs(encode(x[:, None])[:, 0] - expected).mean() < 0.02


def test_the_curve_is_numpys_interpolation_and_ignores_units():
    rng = np.random.default_rng(0)
    train = np.c_[rng.lognormal(size=3000), rng.poisson(0.3, 3000)]
    test = rng.uniform(-5, 60, (500, 2))
    learnt = TableEncoder().fit(train).encoding_
    curves = learnt.steps[0].curves
    expected = [
        np.interp(*each)
        for each in zip(test.T, curves.knots, curves.levels, strict=True)
    ]
    assert_allclose(learnt(test).T, expected, atol=1e-6)
    assert_allclose(
        encode(train * 1e-9 + 3e-9, test * 1e-9 + 3e-9), learnt(test), atol=1e-4
    )


def test_extreme_and_empty_columns_stay_finite():
    X = np.c_[[1.7e308, -1.7e308, 0, 1], [np.nan] * 4, [5] * 4, [1e-320, 0, 0, 0]]
    assert np.isfinite(encode(X)).all()
    assert encode(X)[:, 0].argsort(kind="stable").tolist() == [1, 2, 3, 0]


def test_a_missing_value_gets_the_middle_value_and_a_flag():
    found = encode(np.array([[1], [2], [np.nan], [3]]))
    assert found[2, 0] == found[1, 0]
    assert (found[:, 1] > 0).tolist() == [False, False, True, False]


@pytest.mark.parametrize("repeats", [1, 20])
def test_categories_become_indicators_and_unseen_ones_none(repeats):
    train = pd.DataFrame({"c": pd.Categorical([7, 7, 8, 8, None, None, 9])})
    test = pd.DataFrame({"c": [7.0, "8", None, 9, "new"] * repeats})
    expected = [[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 0, 0], [0, 0, 0]] * repeats
    assert_array_equal(encode(train, test) > 0, expected)


def test_many_categories_give_a_sparse_matrix_in_any_batches(monkeypatch):
    names = [f"{i:04}" for i in range(600)] * 2
    X = pd.DataFrame(
        {"lone": [f"x{i}" for i in range(1200)], "name": names, "n": range(1200)}
    )
    whole = encode(X)
    assert sparse.issparse(whole)
    assert_array_equal(whole.toarray()[:, -600:] > 0, pd.get_dummies(names))
    monkeypatch.setattr("umccm.core.matrices.BATCH_CELLS", 100)
    assert_array_equal(encode(X).toarray(), whole.toarray())


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([Decimal(1), Decimal(2), Decimal(3)], "number"),
        ([dt.timedelta(d) for d in (1, 2, 3)], "number"),
        ([dt.date(2024, 1, d) for d in (1, 2, 3)], "date"),
        (pd.date_range("2024", periods=3, tz="Asia/Tokyo"), "date"),
        (pd.period_range("2024", periods=3, freq="D"), "date"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 20])
def test_quantities_of_any_type_are_read_as_such(values, kind, repeats):
    X = pd.concat([pd.DataFrame({"x": values})] * repeats)
    assert learn_schema(X).schema.kinds == [kind.replace("date", "time")]
    found = TableEncoder(column_kinds={"x": kind}).fit_transform(X)
    assert_allclose(found, encode([[1], [2], [3]] * repeats), atol=1e-6)


def test_amounts_kept_as_text_are_numbers_and_codes_are_categories():
    amounts = [*(np.arange(39) / 4).astype(str), " "]
    X = pd.DataFrame({"amount": amounts, "code": ["250.1", "250.10"] * 20})
    assert learn_schema(X).schema.kinds == ["number", "category"]
    numbers = X.assign(amount=[*np.arange(39) / 4, np.nan])
    assert_array_equal(encode(X), encode(numbers))
    odd = pd.DataFrame({"amount": ["n/a"], "code": ["V45"]})
    assert_array_equal(encode(X, odd), encode(numbers, odd.assign(amount=np.nan)))


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_column_that_was_empty_may_hold_anything_later(gap):
    found = encode(
        pd.DataFrame({"note": [gap] * 3}), pd.DataFrame({"note": ["late", 3]})
    )
    assert not found.any()


def test_masked_cells_are_missing():
    X = np.array([[1], [2], [np.nan], [3]])
    assert_array_equal(encode(np.ma.masked_equal(np.nan_to_num(X), 0)), encode(X))


def test_repeated_sparse_entries_are_summed():
    X = sparse.csr_matrix((np.ones(4), [0, 0, 0, 0], [0, 3, 4]), (2, 1))
    assert_allclose(encode(X).toarray(), [[2], [2 / 3]])
    assert X.nnz == 4


def test_dates_mean_the_same_in_any_unit_zone_or_as_text():
    days = pd.Series(pd.date_range("2024", periods=30, tz="UTC"))
    train = pd.DataFrame({"day": days})
    for same in (
        days.dt.as_unit("s"),
        days.dt.tz_convert("Asia/Tokyo"),
        days.astype(str),
    ):
        assert_array_equal(encode(train, pd.DataFrame({"day": same})), encode(train))


def test_text_in_a_list_does_not_turn_numbers_into_categories():
    table = frames.as_table([[1, "a"], [2, "b"]])
    assert learn_schema(table).schema.kinds == ["number", "category"]


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize(
    ("before", "after"),
    [(1.0, "high"), (1.0, pd.Timestamp("2024")), (pd.Timestamp("2024"), 3.0)],
)
def test_a_column_of_another_kind_than_in_training_is_named(before, after, repeats):
    with pytest.raises(ValueError, match=r"column 'dose'.* held in training"):
        encode(
            pd.DataFrame({"dose": [before]}), pd.DataFrame({"dose": [after] * repeats})
        )


def test_sparse_input_is_only_scaled_and_not_changed():
    X = sparse.csr_matrix([[0, -4, 0], [1, 2, 0], [np.nan, 0, 0]])
    assert_array_equal(encode(X).toarray(), [[0, -2, 0], [2, 1, 0], [0, 0, 0]])
    assert_array_equal(encode(X, X.toarray()).toarray(), encode(X).toarray())
    assert_array_equal(X.data, [-4, 1, 2, np.nan])


@parametrize_with_checks([TableEncoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_encoded_columns_have_names():
    X = pd.DataFrame({"town": [*"abab"], "age": [30, None, 50, 41]}, index=[*"wxyz"])
    found = TableEncoder().set_output(transform="pandas").fit_transform(X)
    assert found.columns.tolist() == ["age", "age_missing", "town=a", "town=b"]
    assert found.index[found["town=b"] > 0].tolist() == ["x", "z"]
    assert found.index[found["age_missing"] > 0].tolist() == ["x"]


def test_a_few_values_among_many_missing_ones_stay_apart():
    X = np.full((100_000, 1), np.nan)
    X[7::5000, 0] = np.arange(5, 25)
    assert (np.diff(TableEncoder().fit_transform(X)[7::5000, 0]) > 0).all()


def test_labels_of_another_length_are_refused():
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        TableEncoder().fit(np.eye(4), [0, 1, 0])
