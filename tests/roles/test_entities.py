"""Which columns name entities, and which rows still lack their labels."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from umccm import UMCCMClassifier, UMCCMSampler
from umccm.core.rows import read_rows
from umccm.encoding import TableEncoder
from umccm.roles.assignment import learn_schema
from umccm.roles.late_labels import find_late
from umccm.roles.validation import plan_validation


def planned(X, y, column_kinds=None):
    rows, _ = read_rows(len(y), y)
    roles = learn_schema(X, rows.labels, column_kinds)
    return roles.schema, plan_validation(roles, rows)


@pytest.mark.parametrize("names", [["a", "b", "c", "d"], ["t", "card_id", "ID", "x"]])
def test_whole_numbers_are_found_to_be_entities_under_any_name(payments, names):
    X, y = payments
    schema, validation = planned(X.set_axis(names, axis=1), y)
    assert schema.kinds == ["time", "category", "category", "number"]
    assert validation.effects.entities == (1, 2)
    assert validation.effects.changing == (2,)  # A card's rate is the same all year.


def cards(seed, n_noisy, n=3000):
    """Payments whose amount is the last column. Only it tells the cards apart."""
    rng = np.random.default_rng(seed)
    card = rng.integers(100, size=n)
    X = pd.DataFrame(rng.normal(size=(n, n_noisy))).add_prefix("x")
    X["time"] = pd.Timestamp("2025") + pd.to_timedelta(rng.uniform(0, 200, n), "D")
    X["card"] = card
    X["amount"] = rng.lognormal(3, 1, 100)[card] * rng.lognormal(0, 0.3, n)
    return X, rng.random(n) < 0.03


def test_chance_seldom_costs_a_card_its_history():
    kinds = [planned(*cards(seed, n_noisy=3))[0].kinds[-2] for seed in range(40)]
    assert kinds.count("number") <= 1


def test_a_card_is_found_by_an_amount_in_any_place_and_in_cents():
    X, y = cards(0, n_noisy=10)
    for amount in X["amount"], (100 * X["amount"]).round():
        assert planned(X.assign(amount=amount), y)[0].kinds[-2] == "category"


def test_the_order_of_two_like_dates_does_not_decide_the_time():
    rng = np.random.default_rng(0)
    days = rng.integers(60, size=(2, 2000)) + np.array([[0], [5]])
    ordered, delivered = (pd.to_datetime(each, unit="D") for each in days)
    X = pd.DataFrame({"a": ordered, "b": delivered, "x": rng.normal(size=2000)})
    for names in ["a", "b", "x"], ["b", "a", "x"]:
        schema, _ = planned(X[names], rng.random(2000) < 0.1)
        assert schema.names[schema.time_column] == "a"


def test_measurements_stay_numbers_and_passing_values_have_no_past(payments):
    X, y = payments
    rng = np.random.default_rng(0)
    X = X.assign(
        amount=X["amount"].round(),
        age=rng.integers(18, 70, len(y)) + 10 * y,
        noise=rng.integers(100, size=len(y)),
        batch=[f"b{row // 100}" for row in range(len(y))],
        channel=rng.choice(["shop", "web"], len(y)),
    )
    schema, validation = planned(X, y)
    assert schema.kinds[3:6] == ["number"] * 3
    assert set(validation.effects.entities) <= {1, 2}


def test_a_reading_whose_values_are_some_stations_own_stays_a_number(payments):
    X, rng = payments[0][["time"]], np.random.default_rng(0)
    humidity = rng.integers(30, 100, len(X))
    rain = humidity / 12 + 3 * rng.normal(size=100)[humidity] + rng.normal(size=len(X))
    y = rng.random(len(X)) < 0.1
    schema, _ = planned(X.assign(humidity=humidity, rain=rain), y)
    assert schema.kinds[1] == "number"


def test_a_few_values_get_a_history_if_they_change_or_are_declared(payments):
    X, rng = payments[0][["time"]], np.random.default_rng(0)
    machine = rng.integers(6, size=len(X))
    X = X.assign(machine=[f"m{number}" for number in machine])
    is_worn = machine == np.arange(len(X)) * 6 // len(X)
    changing, steady = (
        rng.random(len(X)) < 0.3 * bad for bad in (is_worn, machine < 2)
    )
    assert planned(X, changing)[1].effects.changing == (1,)
    assert planned(X, steady)[1].effects.entities == ()
    assert planned(X, steady, {"machine": "returning"})[1].effects.entities == (1,)


def test_without_a_stream_of_times_there_is_no_history(payments):
    X, y = payments
    quarterly = X.assign(time=X["time"].dt.to_period("Q").dt.start_time)
    half_known = X.assign(time=X["time"].where(X.index % 2 == 0))
    for table, kinds in [(quarterly, None), (half_known, None), (X, {"time": "date"})]:
        assert planned(table.astype({"till": str}), y, kinds)[1].effects.entities == ()


DAYS = np.linspace(0, 360, 20_000, endpoint=False)


def first_late_day(rates, seed):
    y = np.random.default_rng(seed).random(len(DAYS)) < rates
    is_late = find_late(DAYS, read_rows(len(y), y)[0], is_date=False)
    return None if is_late is None else DAYS[is_late].min()


@pytest.mark.parametrize("seed", range(5))
def test_a_collapse_is_found_where_it_starts(seed):
    assert first_late_day(0.03 * (DAYS < 330), seed) == pytest.approx(330, abs=4)
    arriving = np.interp(DAYS, [280, 350], [0.03, 0])
    assert 290 < first_late_day(arriving, seed) < 340


@pytest.mark.parametrize(
    "rates",
    [
        0.02,
        0.001,
        np.where(DAYS < 300, 0.04, 0.025),
        0.05 * (DAYS % 120 < 80),
        0.3 * (abs(DAYS - 290) < 10),
        np.interp(DAYS, [0, 360], [0.05, 0]),
    ],
    ids=["steady", "very rare", "a mild drop", "seasons", "a burst", "a slow fall"],
)
def test_other_quiet_ends_are_no_collapse(rates):
    assert [first_late_day(rates, seed) for seed in range(10)] == [None] * 10


def test_late_rows_are_named_and_change_nothing(payments):
    X, y = payments
    y = y & (X.index < 6500)
    quick = {"n_estimators": 1, "sampler": UMCCMSampler(max_iter=1), "random_state": 0}
    with pytest.warns(UserWarning, match=r"last 1,\d+ rows, from 2025-.* in 'time'"):
        model = UMCCMClassifier(**quick).fit(X, y)
    n_kept = planned(X, y)[1].kept[-1] + 1
    assert np.isnan(model.oob_decision_function_[n_kept:]).all()
    without = UMCCMClassifier(**quick).fit(X[:n_kept], y[:n_kept])
    assert_array_equal(model.predict_proba(X), without.predict_proba(X))

    with warnings.catch_warnings(action="ignore"):
        encoder = TableEncoder()
        matrix = encoder.fit_transform(X[::-1], y[::-1])[::-1]
    assert_array_equal(matrix[n_kept:], encoder.transform(X[n_kept:]))
    assert planned(X, y, {"time": "date"})[1].notes == []


def test_the_sampler_still_picks_among_late_rows(payments):
    X, y = payments
    sampler = UMCCMSampler(max_iter=1, random_state=0)
    kept, _ = sampler.fit_resample(X, pd.Series(y & (X.index < 6500)))
    assert kept.index.max() > 7000
