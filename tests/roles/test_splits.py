import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from umccm import UMCCMClassifier, compare, datasets
from umccm.core.rows import read_rows
from umccm.roles.assignment import learn_schema
from umccm.roles.splits import time_blocks
from umccm.roles.validation import splits_of

RNG = np.random.default_rng(0)


def splits(X, y=None, groups=None):
    y = np.arange(X.shape[0]) % 5 == 0 if y is None else y
    rows = read_rows(len(y), y, None, groups)[0]
    return splits_of(learn_schema(X, rows.labels, None, rows.is_grouped), rows)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_matrix])
def test_copies_share_a_key_whatever_their_labels(form):
    X = RNG.normal(size=(101, 80)) * (RNG.random((101, 80)) < 0.3)
    each = RNG.integers(101, size=250)
    assert_array_equal(splits(form(X[each])).keys, pd.factorize(each)[0])


def test_missing_values_and_signed_zeros_do_not_tell_copies_apart():
    X = np.tile(RNG.normal(size=(100, 4)), (2, 1))
    X[:100, :2], X[100:, :2] = (0.0, np.nan), (-0.0, -np.nan)
    assert splits(X).keys.max() == 99


def test_rows_that_differ_only_in_a_column_left_out_are_copies():
    X = datasets.load_german()[0]
    twice = pd.concat([X, X], ignore_index=True).reset_index(names="row")
    assert_array_equal(splits(twice).keys, np.arange(2000) % 1000)


def test_repeats_among_a_few_categories_are_natural():
    assert splits(RNG.integers(2, size=(500, 7))).by == ""


def test_copies_join_the_groups_that_they_link():
    X = RNG.normal(size=(60, 3))
    X[59] = X[0]
    keys = splits(X, groups=np.arange(60) // 3).keys
    assert_array_equal(keys, np.arange(60) // 3 % 19)


def test_blocks_of_time_are_even_and_keep_equal_times_together():
    time = RNG.integers(2400, size=24_000).astype(float)
    blocks = time_blocks(time)
    assert np.bincount(blocks) == pytest.approx([1000] * 24, abs=25)
    assert (np.diff(blocks[time.argsort()]) >= 0).all()
    assert pd.Series(blocks).groupby(time).nunique().max() == 1


def test_blocks_get_finer_until_the_rare_class_spans_four():
    X = pd.DataFrame({"at": pd.date_range("2024", periods=4800, freq="h")})
    X = X.assign(x=RNG.normal(size=4800)).sample(frac=1, random_state=0)
    y = X.index.isin(range(2010, 2190, 4))
    found = splits(X, y)
    assert (found.by, len(set(found.keys[y]))) == ("blocks of time", 4)
    assert found.keys.max() + 1 == 96


def test_compare_keeps_copies_together_and_says_so():
    X, y = RNG.normal(size=(300, 5)), np.arange(300) % 5 == 0
    data = {"noise": (np.r_[X, X], np.r_[y, y])}
    with pytest.warns(UserWarning, match="keep copies of a row together"):
        result = compare(data, ["none"], learner="1nn", verbose=False)
    assert result.summary()["roc_auc"].item() < 0.6
    given = [(np.arange(300), np.arange(300, 600))]
    result = compare(data, ["none"], learner="1nn", cv=given, verbose=False)
    assert result.summary()["roc_auc"].item() == 1


def test_compare_folds_by_blocks_of_time():
    X = pd.DataFrame({"at": pd.date_range("2024", periods=480, freq="h")})
    data = {"d": (X.assign(x=RNG.normal(size=480)), np.arange(480) % 5 == 0)}
    with pytest.warns(UserWarning, match="keep blocks of time together"):
        found = compare(data, ["none"], learner="1nn", verbose=False).predictions(
            "d", "none"
        )
    assert found.groupby(found["row"] // 20)["fold"].nunique().tolist() == [1] * 24


@pytest.fixture
def class_of_one_patient():
    patient = np.arange(300) // 5
    X = pd.DataFrame({"patient": [f"p{each}" for each in patient]})
    y = np.where(patient == 0, "rare", np.where(patient % 3, "well", "ill"))
    return X.assign(x=np.random.default_rng(0).normal(size=300)), y, patient


def test_compare_splits_only_the_found_group_that_holds_a_class(class_of_one_patient):
    X, y, patient = class_of_one_patient
    with pytest.warns(UserWarning) as notes:
        result = compare({"d": (X, y)}, ["none"], learner="1nn", verbose=False)
    assert "class 'rare' lies within one group" in str([n.message for n in notes])
    found = result.predictions("d", "none")
    n_folds = found.groupby(patient[found["row"]])["fold"].nunique()
    assert n_folds.tolist() == [5] + [1] * 59


def test_compare_never_splits_a_given_group(class_of_one_patient):
    X, y, patient = class_of_one_patient
    with pytest.raises(ValueError, match="class 'rare' has one group"):
        compare({"d": (X, y)}, ["none"], groups=patient, verbose=False)


def test_repeats_are_natural_where_rows_that_nearly_match_are_common_too():
    # Twelve columns say the same; were they independent, no repeat would be likely.
    kind, age = RNG.integers(8, size=(1000, 1)), RNG.integers(40, size=(1000, 1))
    assert splits(np.c_[kind.repeat(12, axis=1), age]).by == ""


def test_sparse_rows_are_told_apart_by_their_values_and_beside_missing_ones():
    X = RNG.normal(size=(100, 4))
    X[::2, 0] = np.nan
    assert splits(sparse.csr_matrix(X)).by == ""
    assert_array_equal(splits(sparse.csr_matrix(np.r_[X, X])).keys, [*range(100)] * 2)


def test_copies_without_a_time_link_no_blocks():
    at = pd.Series(pd.date_range("2024", periods=480, freq="h"))
    X = pd.DataFrame(RNG.normal(size=(480, 3)), columns=[*"abc"])
    X = X.assign(at=at.mask(X["a"] > 0.8))
    X = pd.concat([X, X]).sample(frac=1, random_state=0)
    keys = pd.Series(splits(X).keys, X.index)
    assert (keys.nunique(), keys.groupby(level=0).nunique().max()) == (24, 1)


@pytest.mark.parametrize("tiny", [[2], [2, 2], [2, 2, 2, 3]])
def test_a_tiny_class_leaves_the_blocks_of_the_others_as_they_are(tiny):
    X = pd.DataFrame({"at": pd.date_range("2024", periods=96).repeat(5)})
    X["x"], y = RNG.normal(size=480), np.r_[tiny, np.arange(len(tiny), 480) % 2]
    assert_array_equal(splits(X, y).keys[y < 2], (np.arange(480) // 20)[y < 2])
    model = UMCCMClassifier(random_state=0).fit(X, y)
    assert not np.isnan(model.oob_decision_function_[y < 2]).any()


def noise_whose_copies_link_the_groups():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 5)), np.arange(600) % 4 == 0
    each = rng.permutation(np.r_[:600, :300])
    return X[each], y[each], np.arange(900) // 30, each


def test_copies_that_link_all_groups_leave_an_honest_estimate():
    X, y, groups, each = noise_whose_copies_link_the_groups()
    model = UMCCMClassifier(random_state=0).fit(X, y, groups=groups)
    assert 0.4 < model.oob_score_ < 0.58
    assert not np.isnan(model.oob_decision_function_[each >= 300]).any()


def test_compare_tests_no_row_whose_copy_in_another_group_is_trained_on():
    X, y, groups, each = noise_whose_copies_link_the_groups()
    with pytest.warns(UserWarning, match="link most of the groups"):
        result = compare(
            {"d": (X, y)}, ["none"], learner="1nn", groups=groups, verbose=False
        )
    assert result.summary()["roc_auc"].item() < 0.58
    assert set(np.flatnonzero(each >= 300)) < set(result.predictions("d", "none").row)


def test_rows_that_share_a_long_text_or_a_case_number_stay_together(make_notes):
    y = np.arange(400) % 5 == 0
    notes = [f"{note} {note}" for note in make_notes(y, {})]
    X = pd.DataFrame({"case": [f"C{i}" for i in range(400)], "note": notes})
    X["x"] = RNG.normal(size=400)
    X.loc[10, "case"], X.loc[21, "note"] = X["case"][0], X["note"][1]
    keys = splits(X, y).keys
    assert (keys[10], keys[21]) == (keys[0], keys[1])
    assert len(set(keys)) == 398
