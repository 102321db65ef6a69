"""`estimates_` has a row for each kind of new row, and each one holds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

from umccm import UMCCMClassifier, compare, load_model
from umccm.cli import main
from umccm.metrics import g_mean

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(X, y, **parameters):
    return UMCCMClassifier(random_state=0, **parameters).fit(X, y)


def score(model, X, y):
    return g_mean(y, model.predict(X))


@pytest.fixture(scope="module")
def schools():
    """Training rows, more rows of its schools, and rows of new schools."""
    rng = np.random.default_rng(0)
    wealth, luck = rng.normal(size=(2, 1000))

    def pupils(first, last):
        school = rng.integers(first, last, size=5000)
        X = pd.DataFrame({"x1": school, "x2": wealth[school]})
        X["x3"] = rng.normal(size=5000)
        return X, rng.random(5000) < expit(2 * luck[school] + X["x3"] - 2.5)

    return pupils(0, 150), pupils(0, 150), pupils(150, 1000)


@pytest.fixture(scope="module")
def diagnoses():
    """The risk falls over ten years: training rows, others of then, and later ones."""
    rng = np.random.default_rng(0)

    def cases(first_day, last_day):
        days = rng.integers(first_day, last_day, size=4000)
        X = pd.DataFrame({"day": pd.to_datetime(days + 10_000, unit="D")})
        X["x"] = rng.normal(size=4000)
        trend = np.where(days < 3650, 1 - days / 600, -1.5)
        return X, rng.random(4000) < expit(trend + X["x"])

    return cases(0, 3650), cases(0, 3650), cases(3700, 5000)


def test_the_estimates_hold_for_new_units_and_for_known_ones(schools, tmp_path):
    train, known, new = schools
    model = fit(*train)
    estimates = model.estimates_["g_mean"]
    assert estimates.index.tolist() == ["new x1", "similar"]
    assert_allclose(estimates, [score(model, *new), score(model, *known)], atol=0.04)
    assert model.oob_score_ == estimates.min() < estimates.max() - 0.1
    model.set_params(operating_point={"recall": 0.8})
    assert recall_score(new[1], model.predict(new[0])) > 0.74
    model.save(tmp_path / "m")
    assert_frame_equal(load_model(tmp_path / "m").estimates_, model.estimates_)


@pytest.mark.parametrize(
    ("kind", "name", "test"), [("returning", "similar", 1), ("group", "new x1", 2)]
)
def test_a_declared_unit_leaves_one_estimate(schools, kind, name, test):
    model = fit(*schools[0], column_kinds={"x1": kind})
    assert (model.estimates_.index.tolist(), model.column_kinds_[0]) == ([name], kind)
    assert model.oob_score_ == pytest.approx(score(model, *schools[test]), abs=0.04)


def test_compare_keeps_a_found_unit_together(schools):
    result = compare({"d": schools[0]}, ["none"], learner="tree", verbose=False)
    tested = result.predictions("d", "none")
    folds = tested.groupby(schools[0][0]["x1"].to_numpy()[tested["row"]])["fold"]
    assert folds.nunique().max() == 1


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_trend_helps_within_its_range_and_does_no_harm_beyond(diagnoses, is_sorted):
    (X, y), within, later = diagnoses
    order = X["day"].argsort() if is_sorted else X.index
    model = fit(X.iloc[order], y[order])
    declared = fit(X, y, column_kinds={"day": "time"})
    assert declared.estimates_.index.tolist() == ["later"]
    assert score(model, *within) > score(declared, *within) + 0.1
    assert score(model, *later) > score(declared, *later) - 0.02
    assert model.estimates_.index.tolist() == ["later", "similar"]
    similar = model.estimates_.loc["similar", "g_mean"]
    assert similar == pytest.approx(score(model, *within), abs=0.03)


@pytest.mark.parametrize("counts", [(270, 30), (200, 60, 40)])
def test_the_scores_are_those_of_the_held_out_probabilities(make_data, counts):
    X, y = make_data(counts)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = UMCCMClassifier(random_state=0).fit(X, y, weights)
    chances = model.oob_decision_function_
    ranked = [1] if len(counts) == 2 else range(3)
    expected = [g_mean(y, model.decide(chances), sample_weight=weights)] + [
        np.mean([area(y == k, chances[:, k], sample_weight=weights) for k in ranked])
        for area in (roc_auc_score, average_precision_score)
    ]
    assert_allclose(model.estimates_.loc["similar"], expected)


def test_a_small_table_given_three_times_gains_no_confidence():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(3, size=(300, 5))), np.arange(300) < 60
    thrice = fit(pd.concat([X] * 3), np.tile(y, 3))
    assert thrice.oob_score_ < fit(X, y).oob_score_ + 0.04


def test_a_column_that_gives_the_label_away_is_named(make_data):
    X, y = make_data((900, 100))
    X = pd.DataFrame(X).add_prefix("x")
    X["mode"] = np.where(y, np.resize(["heat", "wear"], 1000), None)
    with pytest.warns(UserWarning, match="^'mode' alone all but gives the label away"):
        fit(X, y, n_estimators=1)


def test_the_command_prints_each_estimate_with_its_option(
    schools, diagnoses, tmp_path, capsys
):
    def printed(table, *options):
        table[0].assign(y=table[1]).to_csv(tmp_path / "t.csv", index=False)
        arguments = [tmp_path / "t.csv", "--model", tmp_path / "m", *options]
        assert main(["fit", *map(str, arguments)]) == 0
        return capsys.readouterr().out

    out = printed(schools[0])
    assert "for rows with a new x1 (if so, give --groups x1)" in out
    assert "for rows with a known x1 (if so, give --returning x1)" in out
    assert "worst case" not in printed(schools[0], "--returning", "x1")
    assert load_model(tmp_path / "m").column_kinds == {"x1": "returning"}
    out = printed(diagnoses[0])
    assert "for rows later than the last day (if so, give --time day)" in out
    assert "for rows within the range of day (if so, give --date day)" in out
    assert "worst case" not in printed(diagnoses[0], "--date", "day")
    assert load_model(tmp_path / "m").oob_score_ > 0.75


def test_a_precision_that_only_known_units_reach_names_the_way_to_it(schools):
    train, _, _ = schools
    asked = {"operating_point": {"precision": 0.8}}
    with pytest.raises(ValueError, match=r"new values of 'x1'.*returning"):
        fit(*train, **asked).predict(train[0])
    model = fit(*train, column_kinds={"x1": "returning"}, **asked)
    assert model.predict(train[0]).any()
