"""The classifier at its defaults, on tables as people have them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from umccm import UMCCMClassifier, datasets, load_model
from umccm.metrics import g_mean

pytestmark = pytest.mark.filterwarnings("ignore:(left out|rows that share)")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, **facts):
    return UMCCMClassifier(random_state=0).fit(X, y, **facts)


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


def series(rng, n_rows=24_000):
    """A year of rows whose risk follows the hour, one measurement, and bad days."""
    minutes = np.sort(rng.integers(365 * 1440, size=n_rows))
    X = pd.DataFrame({"at": pd.Timestamp("2023") + pd.to_timedelta(minutes, "m")})
    X["size"] = rng.normal(size=n_rows)
    is_bad_day = (rng.random(365) < 0.04)[minutes // 1440]
    risk = X["size"] + 2 * (X["at"].dt.hour >= 18) + 2.5 * is_bad_day - 4.5
    return X, np.asarray(rng.random(n_rows) < expit(risk))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_later_rows_score_as_the_estimate_says(rng, is_shuffled):
    X, y = series(rng)
    past = rng.permutation(18_000) if is_shuffled else np.arange(18_000)
    model = fit(X.iloc[past], y[past])
    later = g_mean(y[18_000:], model.predict(X[18_000:]))
    assert later > 0.72
    assert model.oob_score_ == pytest.approx(later, abs=0.04)


@pytest.mark.parametrize(
    "parts", ["at year month day", "year month day", "month day", "step"]
)
def test_the_calendar_is_not_learnt_from_its_parts_or_from_a_count(rng, parts):
    X, y = series(rng)
    at = X["at"].dt
    X = X.assign(year=at.year, month=at.month, day=at.day, hour=at.hour)
    X = X.assign(step=at.day_of_year)[["size", "hour", *parts.split()]]
    model = fit(X[:18_000], y[:18_000])
    later = g_mean(y[18_000:], model.predict(X[18_000:]))
    assert later > 0.72
    assert model.oob_score_ == pytest.approx(later, abs=0.04)


def test_one_burst_of_rare_rows_is_named(rng):
    X, _ = series(rng, 2400)
    with pytest.warns(UserWarning, match="class True fall in one short stretch"):
        fit(X, X.index.isin(range(1070, 1130, 2)))


def test_labels_that_have_not_come_in_yet_do_little_harm(rng):
    X, y = series(rng)
    pending = y[:18_000] & (np.arange(18_000) < 15_750)
    whole, short = (
        g_mean(y[18_000:], fit(X[:18_000], labels).predict(X[18_000:]))
        for labels in (y[:18_000], pending)
    )
    assert short > whole - 0.02


@pytest.mark.parametrize("name", ["date_of_birth", "d"])
def test_a_date_of_birth_predicts_even_as_the_only_date(rng, name):
    days = rng.integers(70 * 365, size=2000)
    X = pd.DataFrame({name: pd.Timestamp("1935") + pd.to_timedelta(days, "D")})
    X["noise"], y = rng.normal(size=2000), rng.random(2000) < expit(1 - days / 2500)
    best = roc_auc_score(y[1000:], -days[1000:])
    assert auc(fit(X[:1000], y[:1000]), X[1000:], y[1000:]) > best - 0.03


def test_the_span_between_two_dates_predicts(rng):
    paid = pd.date_range("2020", periods=3000, freq="11h")
    age = rng.integers(300, size=3000)
    X = pd.DataFrame(
        {"paid": paid, "opened": paid.normalize() - pd.to_timedelta(age, "D")}
    )
    y = rng.random(3000) < np.where(age < 30, 0.8, 0.01)
    assert auc(fit(X[:2000], y[:2000]), X[2000:], y[2000:]) > 0.93


@pytest.mark.parametrize("share", [1, 0.5])
def test_a_few_small_shops_of_thousands_are_found(rng, share):
    shops = rng.integers(3000, size=40_000)
    X = pd.DataFrame({"shop": [f"s{i}" for i in shops], "x": rng.normal(size=40_000)})
    y = (shops % 100 == 0) & (rng.random(40_000) < share)
    model = fit(X[:30_000], y[:30_000])
    assert auc(model, X[30_000:], y[30_000:]) > 0.98
    assert g_mean(y[30_000:], model.predict(X[30_000:])) > 0.9
    assert model.feature_importances_[0] > 0.9


def test_a_merchant_id_that_comes_back_is_among_the_best_columns(rng):
    X, _ = series(rng, 12_000)
    X["merchant_id"] = 10_000 + rng.integers(400, size=12_000)
    risk = rng.normal(-4, 1.5, 400)[X["merchant_id"] - 10_000] + X["size"] / 2
    model = fit(X, rng.random(12_000) < expit(risk))
    assert model.column_kinds_ == ["time", "number", "category"]
    assert model.feature_importances_.argmax() == 2


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_column_of_noise_with_5000_values_leaves_the_estimate_at_chance(
    rng, n_classes
):
    X = pd.DataFrame({"code": pd.Categorical(rng.integers(5000, size=20_000))})
    y = np.minimum(rng.integers(10, size=20_000), n_classes - 1)
    model = fit(X, y, sample_weight=rng.uniform(0.5, 2, 20_000))
    assert model.oob_score_ < 1 / n_classes + 0.02
    assert roc_auc_score(y == 0, model.oob_decision_function_[:, 0]) == pytest.approx(
        0.5, abs=0.03
    )


def test_several_classes_are_told_by_one_column_of_many_categories(rng):
    codes = rng.integers(300, size=6000)
    X, y = pd.DataFrame({"code": pd.Categorical(codes)}), np.minimum(codes % 10, 3)
    assert g_mean(y[4000:], fit(X[:4000], y[:4000]).predict(X[4000:])) > 0.97


def test_each_of_thirty_classes_is_told_by_its_categories(rng):
    codes = rng.integers(150, size=4000)
    X, y = pd.DataFrame({"code": pd.Categorical(codes)}), codes % 30
    assert g_mean(y[3000:], fit(X[:3000], y[:3000]).predict(X[3000:])) > 0.97


def patients(rng, first, count):
    """Five visits each, whose columns give the patient away."""
    traits = rng.normal(size=(count, 6))
    is_ill = rng.random(count) < expit(1.5 * traits[:, 0] - 2)
    each = np.arange(count).repeat(5)
    X = pd.DataFrame(traits[each] + 0.05 * rng.normal(size=(5 * count, 6))).add_prefix(
        "x"
    )
    return X.assign(patient_id=first + each), is_ill[each]


def test_the_estimate_holds_for_new_patients_and_their_number_costs_them_little(rng):
    (X, y), (new, later) = patients(rng, 0, 600), patients(rng, 600, 3000)
    model = fit(X, y)
    score = g_mean(later, model.predict(new))
    assert model.oob_score_ == pytest.approx(score, abs=0.04)
    by_hand = fit(X.drop(columns="patient_id"), y, groups=X["patient_id"])
    assert score > g_mean(later, by_hand.predict(new)) - 0.02
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(later.mean(), rel=0.2)


def test_rows_given_twice_score_like_one_copy():
    X, y = datasets.load_german()
    once = fit(X[:750], y[:750])
    twice = fit(pd.concat([X[:750]] * 2), pd.concat([y[:750]] * 2))
    assert twice.oob_score_ == pytest.approx(once.oob_score_, abs=0.04)
    scores = [g_mean(y[750:], model.predict(X[750:])) for model in (once, twice)]
    assert scores[1] > scores[0] - 0.04
    means = [model.predict_proba(X[750:])[:, 0].mean() for model in (once, twice)]
    assert means[1] == pytest.approx(means[0], rel=0.1)


def test_doubled_noise_stays_at_chance(rng):
    X, y = rng.normal(size=(600, 8)), np.arange(600) < 120
    assert fit(np.r_[X, X], np.r_[y, y]).oob_score_ < 0.57


def test_noise_with_three_rare_rows_gets_no_flattering_estimate(rng):
    y = np.arange(150) < 3
    scores = [fit(rng.normal(size=(150, 5)), y).oob_score_ for _ in range(12)]
    assert np.isnan(scores).all() or np.nanmean(scores) < 0.55


@pytest.mark.parametrize("outlier", [0, 1e12])
def test_the_far_tail_of_a_skewed_column_is_found(rng, outlier):
    X = rng.lognormal(sigma=2, size=(600_000, 4))
    y = X[:, 0] > np.quantile(X[:, 0], 0.9999)
    X[np.argmax(y), 0] += outlier
    chances = fit(X[:200_000], y[:200_000]).predict_proba(X[200_000:])[:, 1]
    assert average_precision_score(y[200_000:], chances) > 0.95


def test_a_model_of_dates_and_many_categories_is_saved_whole(rng, tmp_path):
    X, y = series(rng, 3000)
    X["shop"] = pd.Categorical(rng.integers(200, size=3000))
    X["opened"] = X["at"].dt.normalize() - pd.to_timedelta(
        rng.integers(900, size=3000), "D"
    )
    model = fit(X, y)
    model.save(tmp_path / "m")
    expected = model.predict_proba(X)
    assert_array_equal(load_model(tmp_path / "m").predict_proba(X), expected)
    assert model.predict_proba(X[7:8]) == pytest.approx(expected[7:8], abs=1e-12)
