"""The field's protocol: plain columns, tiny rare classes, and what the summary says."""

import numpy as np
import pandas as pd
import pytest
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from umccm import compare
from umccm.experiments.few_rows import for_few_rows
from umccm.experiments.plain_columns import plain_columns
from umccm.experiments.results import Comparison

QUIET = {"verbose": False, "report": False}


def test_plain_columns_give_what_scikit_learns_pipeline_does(make_data, tmp_path):
    X, y = make_data()
    X, cv = np.exp(X) * [1, 100, 0.01, 1, 5], StratifiedKFold(2)
    for preprocessing, scaler in [("minmax", MinMaxScaler()), ("none", None)]:
        # In one folder, so that the second must not take the first's saved fits.
        options = {"preprocessing": preprocessing, "out": tmp_path, **QUIET}
        compare({"a": (X, y)}, ["none"], learner="5nn", cv=cv, **options)
        result = Comparison.load(tmp_path)
        pipeline = make_pipeline(scaler, KNeighborsClassifier())
        expected = cross_val_predict(pipeline, X, y, cv=cv, method="predict_proba")
        found = result.predictions("a", "none").sort_values("row")["probability_1"]
        assert_allclose(found, expected[:, 1])
        assert result.run["preprocessing"] == preprocessing


def test_an_unknown_preprocessing_is_refused(make_data):
    with pytest.raises(ValueError, match=r"preprocessing.*minmax"):
        compare({"a": make_data()}, ["none"], preprocessing="standard")


def test_plain_columns_are_learnt_from_the_training_rows_alone():
    table = pd.DataFrame(
        {
            "town": ["b", "a", None, "new"],
            "size": [2, 6, np.inf, 10],
            "day": pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-05", None]),
        }
    )
    train, test = plain_columns(table[:3], table[3:], scaled=True)
    # size, day; and the towns: missing, a, b
    assert_allclose(train, [[0, 0, 0, 0, 1], [1, 0.5, 0, 1, 0], [0.5, 1, 1, 0, 0]])
    assert_allclose(test, [[2, 0.5, 0, 0, 0]])


def test_plain_columns_take_every_kind_of_column(mixed_frame):
    table, _ = mixed_frame
    train, test = plain_columns(table[:100], table[100:], scaled=True)
    assert train.min() == pytest.approx(0) and train.max() == pytest.approx(1)
    assert np.isfinite(test).all()


def test_sparse_rows_and_many_categories_give_sparse_columns():
    X = sparse.csr_matrix([[0, 4.0], [-2, 0]])
    assert_allclose(plain_columns(X, X, scaled=True)[0].toarray(), [[0, 1], [-1, 0]])
    ids = pd.DataFrame({"id": [f"a{i}" for i in range(1500)]})
    assert plain_columns(ids, ids, scaled=False)[1].nnz == 1500


@pytest.fixture(scope="module")
def with_few_rare_rows(tmp_path_factory):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = np.arange(60) < 6
    data = {"mixed": (X, y), "apart": (X + 20 * y[:, None], y)}
    methods = "smote adasyn borderline-smote smote-enn lightgbm".split()  # noqa: SIM905
    methods = {name: name for name in methods} | {"broken": SMOTE(k_neighbors=0)}
    folder = tmp_path_factory.mktemp("few")
    with pytest.warns(UserWarning):
        compare(data, methods, learner="tree", cv=2, out=folder, **QUIET)
    return Comparison.load(folder)


def test_smote_and_its_kin_run_on_three_rare_rows_with_a_note(with_few_rare_rows):
    assert set(with_few_rare_rows.failures["method"]) == {"broken"}
    notes = "\n".join(with_few_rare_rows.notes)
    assert "smote looked at fewer neighbours" in notes
    assert "of another class, on apart (2 of 2 folds)" in notes


def test_neighbours_are_capped_only_where_they_must_be():
    X, y = np.arange(30.0)[:, None], 1 * (np.arange(30) < 4)
    capped, _ = for_few_rows(SMOTEENN(random_state=1), X, y)
    expected = SMOTEENN(smote=SMOTE(k_neighbors=3, random_state=1))
    assert_array_equal(capped.fit_resample(X, y)[0], expected.fit_resample(X, y)[0])
    enough = SMOTE(k_neighbors=3)
    assert for_few_rows(enough, X, y) == (enough, [])


def test_the_answer_names_a_failure_before_the_winner(with_few_rare_rows):
    headline = with_few_rare_rows.answer()[0]
    assert headline.startswith("Failed, and not ranked: broken (on 2 of 2 sets). Of")


def test_no_count_of_evaluations_is_the_best(with_few_rare_rows):
    assert "**" not in with_few_rare_rows.to_markdown("n_evaluations")
    assert "**" in with_few_rare_rows.to_markdown("g_mean")


def test_latex_is_labelled_by_its_score(with_few_rare_rows):
    assert r"\label{tab:mcc-std}" in with_few_rare_rows.to_latex("mcc", std=True)
    assert r"\label{mine}" in with_few_rare_rows.to_latex(label="mine")
