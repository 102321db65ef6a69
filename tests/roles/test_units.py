"""Units are found by their values, under any name and in any order."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from umccm.core.rows import read_rows
from umccm.roles.assignment import learn_schema
from umccm.roles.recognition import _pairs_won
from umccm.roles.resemblance import class_resemblance
from umccm.roles.validation import plan_validation


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def schools(rng):
    """Schools of uneven size, whose mean wealth gives them away."""
    school = rng.integers(80, size=4000)
    X = pd.DataFrame({"unit": rng.choice(9000, 80, replace=False)[school]})
    X["wealth"], X["own"] = rng.normal(size=80)[school], rng.normal(size=4000)
    return X, rng.random(4000) < expit(rng.normal(-1.5, 2, 80)[school] + X["own"] / 2)


def children(rng):
    """Four visits each. They are numbered by risk, and nothing else tells them."""
    child = np.arange(500).repeat(4)
    X = pd.DataFrame({"unit": child, "age": np.tile(np.arange(4), 500)})
    return X, rng.random(2000) < (child / 500) ** 4


def patients(rng):
    """Any number of visits, and one diagnosis for all of them."""
    patient = np.arange(300).repeat(rng.geometric(0.25, 300))
    X = pd.DataFrame({"unit": [f"{k * 7919:x}" for k in patient]})
    X["x"] = rng.normal(size=len(X))
    return X, (rng.random(300) < 0.2)[patient]


def pupils(rng):
    """One to three yearly visits. They are numbered by risk, as if measured."""
    pupil, year = np.nonzero(rng.random((1500, 3)) < rng.random((1500, 1)))
    X = pd.DataFrame({"unit": pupil, "year": year})
    X["x"] = rng.normal(size=len(X))
    return X, rng.random(len(X)) < (pupil / 1500) ** 4


def households(rng):
    """They are numbered as they came, buy unevenly often, and have their own taste."""
    household = np.arange(120).repeat(rng.geometric(0.05, 120))
    X = pd.DataFrame({"unit": household, "price": rng.normal(size=len(household))})
    return X, rng.random(len(X)) < expit(rng.normal(-1.5, 2, 120)[household])


def subscribers(rng):
    """A row for each month until they cancel, which two in three do within a year."""
    n_months = rng.geometric(0.09, 300)
    subscriber = np.arange(300).repeat(n_months.clip(max=12))
    X = pd.DataFrame({"unit": [f"{k * 7919:x}" for k in subscriber]})
    X["x"] = rng.normal(size=len(X))
    return X, ~X["unit"].duplicated(keep="last") & (n_months <= 12)[subscriber]


def with_a_row_number_and_a_repeat(X):
    return X.assign(record_id=np.arange(len(X))).iloc[[*range(len(X)), 7]]


CHANGES = {
    "none": lambda X: X,
    "shuffled": lambda X: X.sample(frac=1, random_state=0),
    "sorted by label": lambda X: X.sort_values("label"),
    "sorted by a feature": lambda X: X.sort_values(X.columns[1]),
    "columns reversed": lambda X: X.iloc[:, ::-1],
    "a row number and a repeat": with_a_row_number_and_a_repeat,
    "three times over": lambda X: pd.concat([X] * 3),
}


def unit_of(X, y, **column_kinds):
    schema = learn_schema(X, np.asarray(y, np.intp), column_kinds or None).schema
    return schema.names[schema.grouped_by] if schema.grouped_by >= 0 else None


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize(
    "make", [schools, children, patients, pupils, households, subscribers]
)
def test_a_unit_is_found_whatever_carries_no_information(rng, make, change):
    X, y = make(rng)
    X = change(X.assign(label=y))
    assert unit_of(X.drop(columns="label"), X["label"]) == "unit"


def test_a_unit_that_ends_in_its_one_rare_row_is_not_learnt_from(rng):
    X, y = subscribers(rng)
    assert learn_schema(X, y.to_numpy(np.intp)).schema.kinds == ["group", "number"]


def test_a_measurement_of_such_units_is_still_learnt_from(rng):
    X, y = subscribers(rng)
    X["unit"] = rng.lognormal(8, 1, 300).round()[pd.factorize(X["unit"])[0]]
    assert learn_schema(X, y.to_numpy(np.intp)).schema.kinds == ["number", "number"]


def test_a_few_ties_without_two_rare_rows_make_no_unit():
    day = np.r_[np.arange(200), np.arange(100)]
    X = pd.DataFrame({"day": [f"d{k}" for k in day], "x": np.arange(300) / 7})
    assert unit_of(X, np.isin(np.arange(300), np.r_[:50, 100:120])) is None


def test_an_amount_whose_commonest_value_is_safe_is_no_unit(rng):
    amount = rng.integers(1, 1500, size=3000) * (rng.random(3000) < 0.85)
    X = pd.DataFrame({"amount": amount, "x": rng.normal(size=3000)})
    assert unit_of(X, rng.random(3000) < 0.1 * (amount > 0) + 0.002) is None


def test_a_measurement_that_a_units_rows_often_share_does_not_outrank_it(rng):
    patient = np.arange(700).repeat(2)
    days, age = rng.integers(2000, size=(2, 1400)), rng.normal(size=700)
    is_shared = (rng.random(700) < 0.6)[patient]
    X = pd.DataFrame({"unit": patient, "age": age[patient]})
    X["days"] = np.where(is_shared, days[0][patient], days[1])
    X["visit"] = np.arange(1400) % 2
    schema = learn_schema(X, 1 * (rng.random(700) < 0.25)[patient]).schema
    assert (schema.grouped_by, schema.kinds[2]) == (0, "number")


def test_a_second_identifier_may_have_new_values_without_a_warning(rng):
    X, y = patients(rng)
    X["alias"] = "a" + X["unit"]
    schema = learn_schema(X, y.astype(np.intp)).schema
    assert [reader.is_identifier for reader in schema.category_readers] == [True, True]


def test_the_user_has_the_last_word(rng):
    X, y = schools(rng)
    assert unit_of(X, y, unit="category") == "unit"
    assert unit_of(X, y, unit="returning") is unit_of(X, y, unit="number") is None
    assert unit_of(X.assign(town=X.index % 30), y, town="group") == "town"
    assert learn_schema(X, y.to_numpy(np.intp), has_groups=True).groups is None


@pytest.mark.parametrize("form", [str, int])
def test_a_strong_category_that_nothing_gives_away_is_no_unit(rng, form):
    X, y = schools(rng)
    assert (
        unit_of(
            X.drop(columns="wealth").astype(
                {"unit": "category" if form is str else int}
            ),
            y,
        )
        is None
    )


def test_where_values_come_back_over_time_there_is_no_doubt(rng):
    X, y = schools(rng)
    hours = pd.date_range("2024", periods=len(X), freq="h")
    assert unit_of(X.assign(at=hours), y) is None
    waves = pd.to_datetime((2000 + X.index % 8).astype(str))
    assert unit_of(X.assign(at=waves), y) == "unit"


@pytest.mark.parametrize("name", ["transaction_num", "x"])
@pytest.mark.parametrize("draw", ["poisson", "integers"])
def test_a_count_that_decides_the_class_is_a_number(rng, name, draw):
    counts = getattr(rng, draw)(40, size=2000)
    X = pd.DataFrame({name: counts, "twin": counts + rng.normal(size=2000)})
    found = learn_schema(X, 1 * (counts > np.quantile(counts, 0.85)))
    assert (found.schema.kinds[0], found.groups) == ("number", None)


def test_the_levels_of_an_experiment_are_no_units(rng):
    dose = np.arange(40).repeat(15)
    X = pd.DataFrame({"x": dose, "noise": rng.normal(size=600)})
    assert unit_of(X, rng.random(600) < expit(dose / 5 - 6)) is None


def test_only_codes_get_class_rates_and_only_if_nothing_was_said_of_them(rng):
    X = pd.DataFrame(rng.integers(100, size=(6000, 3)), columns=["code", "age", "idle"])
    risk = rng.normal(size=100)[X["code"]] + X["age"] / 30 - 3
    X["code"] = rng.choice(9000, 100, replace=False)[X["code"]]
    rows = read_rows(6000, rng.random(6000) < expit(risk))[0]

    def coded(table, column_kinds=None):
        found = learn_schema(table, rows.labels, column_kinds)
        return plan_validation(found, rows).effects.coded

    assert coded(X) == (0,)
    assert coded(X, {"code": "number"}) == coded(X.to_numpy()) == ()


def test_chance_gives_little_evidence_of_resemblance(rng):
    codes = rng.integers(200, size=1000)
    codes = np.unique(codes, return_inverse=True)[1]
    found = [class_resemblance(codes, rng.random(1000) < 0.2) for _ in range(300)]
    evidence = [each.evidence for each in found]
    assert np.mean(evidence) == pytest.approx(0, abs=0.2)
    assert np.std(evidence) == pytest.approx(1, abs=0.15)
    assert not any(each.is_alike for each in found)


def test_the_pairs_that_rows_win_average_to_the_roc_auc(rng):
    is_rare = rng.random(200) < 0.3
    scores = (is_rare + rng.normal(size=200)).round(1)
    won = _pairs_won(scores, is_rare)
    expected = roc_auc_score(is_rare, scores)
    assert [won[is_rare].mean(), won[~is_rare].mean()] == pytest.approx([expected] * 2)


def test_a_unit_is_found_in_a_table_far_larger_than_the_sample(rng):
    patient = rng.permutation(np.arange(60_000).repeat(5))
    X = pd.DataFrame({"unit": patient, "weight": rng.normal(size=60_000)[patient]})
    X["x"] = rng.normal(size=len(X))
    assert unit_of(X, (rng.random(60_000) < 0.1)[patient]) == "unit"


def test_a_number_that_may_count_units_or_measure_them_is_kept_with_a_note(rng):
    child = np.arange(900).repeat(rng.geometric(0.4, 900))
    X = pd.DataFrame({"x1": child, "x2": rng.normal(size=900)[child]})
    X["x3"] = rng.normal(size=len(X))
    found = learn_schema(X, (rng.random(len(X)) < (child / 1000) ** 3).astype(int))
    assert found.schema.kinds[0] == "number"
    assert "'x1' is learnt as a number, but it may only number units" in found.notes[0]
