import copy
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from umccm import UMCCMClassifier, evaluate, load_model
from umccm.core.rows import read_rows
from umccm.decisions.operating_points import OperatingPoint
from umccm.decisions.rate_curves import Curves
from umccm.decisions.uncertainty import class_sizes, wilson

RELEASED = Path(__file__).parents[1] / "persistence" / "saved-format-1"


def payments(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, rng.random(n_rows) < expit(2 * X[:, 0] + X[:, 1] - 4)


def rates(y, flagged):
    return {
        "recall": flagged[y].mean(),
        "precision": y[flagged].mean(),
        "flag_rate": flagged.mean(),
    }


@pytest.fixture(scope="module")
def fitted():
    return UMCCMClassifier(random_state=0).fit(*payments(20_000, 0))


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.mark.parametrize(
    ("measure", "value"), [("recall", 0.8), ("precision", 0.5), ("flag_rate", 0.02)]
)
def test_what_is_asked_holds_on_new_rows_after_loading(model, tmp_path, measure, value):
    X, y = payments(40_000, 1)
    model.set_params(operating_point={measure: np.float32(value)}).save(tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    flagged = loaded.predict(X)
    assert rates(y, flagged)[measure] == pytest.approx(value, rel=0.1)
    assert_array_equal(flagged, model.predict_proba(X)[:, 1] >= model.cut_)
    assert_array_equal(flagged, loaded.decision_function(X) > 0)
    assert_array_equal(
        flagged, (loaded.predict_proba(X) * loaded.costs_).argmax(axis=1)
    )


def test_the_table_foretells_each_cut(model):
    (X, y), table = payments(40_000, 1), model.operating_points()
    assert table["cut"].is_monotonic_decreasing
    scores = model.predict_proba(X)[:, 1]
    found = pd.DataFrame([rates(y, scores >= cut) for cut in table["cut"]])
    for name, real in found.items():
        assert_allclose(real[3:], table[name][3:], rtol=0.2)
        assert table[name].between(table[f"{name}_low"], table[f"{name}_high"]).all()


def test_a_row_at_the_cut_is_flagged(model):
    model.set_params(operating_point={"cut": 0.25})
    scores = np.array([0, 0.2499, 0.25, 1])
    assert model.decide(np.c_[1 - scores, scores]).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("n_members", [8, 20])
def test_the_wider_spread_of_single_members_is_corrected(n_members):
    tree = DecisionTreeClassifier(min_samples_leaf=25, max_features=1)
    model = UMCCMClassifier(
        tree, n_estimators=n_members, operating_point={"flag_rate": 0.05}
    )
    misses = []
    for seed in range(4):
        model.set_params(random_state=seed).fit(*payments(6000, 0))
        scores = model.predict_proba(payments(20_000, 1)[0])[:, 1]
        plain = np.quantile(model.oob_decision_function_[:, 1], 0.95)
        misses.append([abs((scores >= c).mean() - 0.05) for c in (model.cut_, plain)])
    corrected, plain = np.mean(misses, axis=0)
    assert corrected < plain / 2


def test_weights_stand_for_the_rows_that_were_left_out():
    X, y = payments(60_000, 0)
    kept = y | (np.arange(len(y)) % 5 == 0)
    model = UMCCMClassifier(operating_point={"flag_rate": 0.05}, random_state=0)
    model.fit(X[kept], y[kept], sample_weight=np.where(y[kept], 1, 5))
    assert model.predict(payments(20_000, 1)[0]).mean() == pytest.approx(0.05, rel=0.1)


def test_a_class_too_large_to_be_counted_whole_keeps_its_share_of_the_flags():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(21), [4000] + [50] * 20))
    X = rng.normal(size=(len(y), 2)) + y[:, None]
    point = {"flag_rate": 0.05, "label": 10}
    model = UMCCMClassifier(GaussianNB(), operating_point=point, random_state=0)
    assert (model.fit(X, y).predict(X) == 10).mean() == pytest.approx(0.05, rel=0.2)


def test_intervals_count_a_group_as_one_row():
    X, y = payments(1000, 0)
    each = np.arange(len(y)).repeat(5)
    model = UMCCMClassifier(n_estimators=4, random_state=0)
    table = model.fit(X[each], y[each], groups=each).operating_points()
    assert_allclose(table["recall_low"], wilson(table["recall"], y.sum())[0])


def test_a_few_lucky_rows_on_top_promise_no_precision():
    y = (np.arange(1000) < 3) | (np.arange(1000) % 20 == 0)
    rows, scores = read_rows(len(y), y)[0], np.linspace(0.9, 0.1, len(y))
    both = np.array([1 - scores, scores])
    curves = Curves.learn(both, rows, rows.frequencies, class_sizes(rows))
    with pytest.raises(ValueError, match="no cut gives a precision"):
        curves.cut_for(OperatingPoint("precision", 0.5, None), 1)


def yes_or_no(n_rows, seed):
    """Two questions, and so only four scores."""
    rng = np.random.default_rng(seed)
    X = (rng.random((n_rows, 2)) < 0.3).astype(float)
    return X, rng.random(n_rows) < expit(X @ [2, 0.7] - 3)


def test_a_promise_holds_where_many_rows_share_a_score(tmp_path):
    X, y = yes_or_no(6000, 0)
    UMCCMClassifier(random_state=0).fit(X, y).save(tmp_path / "m")
    model = load_model(tmp_path / "m")
    scores = model.predict_proba(X)[:, 1]
    steps = pd.DataFrame([rates(y, scores >= cut) for cut in np.unique(scores)])
    for measure, best in [
        ("recall", lambda value: steps["recall"][steps["recall"] >= value].min()),
        ("flag_rate", lambda v: steps["flag_rate"][steps["flag_rate"] <= v].max()),
        ("precision", lambda v: steps["precision"][steps["precision"] >= v].min()),
    ]:
        values = np.sort(steps[measure])
        for value in (values[:-1] + np.diff(values) * [[0.2], [0.8]]).ravel():
            model.set_params(operating_point={measure: value})
            assert rates(y, model.predict(X))[measure] == best(value)
    table = model.operating_points()
    found = pd.DataFrame([rates(y, scores >= cut) for cut in table["cut"]])
    assert_allclose(table[found.columns], found, atol=0.01)


def test_rows_of_one_group_are_no_tie_since_the_committee_has_learnt_them():
    rng = np.random.default_rng(0)
    patient = np.arange(40).repeat(40)
    X, y = rng.normal(size=(40, 6))[patient], patient < 12
    model = UMCCMClassifier(random_state=0).fit(X, y, groups=patient)
    assert model.operating_points().query("recall > 0.7")["precision"].max() < 0.6


def test_a_model_of_one_score_is_saved_and_names_what_can_be_asked(tmp_path):
    model = UMCCMClassifier(n_estimators=4, random_state=0)
    model.fit(np.ones((240, 1)), np.arange(240) < 40).save(tmp_path / "m")
    model = load_model(tmp_path / "m").set_params(operating_point={"precision": 0.5})
    with pytest.raises(ValueError, match=r"from 0\.166 to 0\.166"):
        model.predict([[1]])


def test_a_precision_can_be_asked_though_one_row_outweighs_the_rest():
    X, y = payments(2000, 0)
    weights = np.where(np.arange(len(y)) == y.argmin(), 2000, 1)
    model = UMCCMClassifier(operating_point={"precision": 0.01}, random_state=0)
    assert 0 < model.fit(X, y, weights).cut_ < 1


def shops(seed, n_rows, n_shops=2000, prefix="S"):
    """Payments in shops of which some see much fraud; a prefix makes other shops."""
    rng = np.random.default_rng(seed)
    risk = np.random.default_rng(ord(prefix)).normal(0, 2.2, n_shops)
    X, shop = rng.normal(size=(n_rows, 3)), rng.integers(n_shops, size=n_rows)
    y = rng.random(n_rows) < expit(X[:, 0] + risk[shop] - 4)
    codes = [f"{prefix}{number:05}" for number in shop]
    return pd.DataFrame(X).add_prefix("x").assign(shop_id=codes), y


@pytest.fixture(scope="module")
def grouped_by_shop():
    with pytest.warns(UserWarning, match="shop_id"):
        return UMCCMClassifier(random_state=0).fit(*shops(0, 12_000))


@pytest.mark.parametrize(
    ("measure", "value", "worst"), [("recall", 0.7, min), ("flag_rate", 0.03, max)]
)
def test_a_promise_holds_whether_the_values_of_a_group_column_return_or_not(
    grouped_by_shop, measure, value, worst
):
    model = copy.copy(grouped_by_shop).set_params(operating_point={measure: value})
    later = [shops(1, 20_000, prefix=prefix) for prefix in "ST"]
    found = [rates(y, model.predict(X))[measure] for X, y in later]
    assert worst(found) == pytest.approx(value, rel=0.15)
    table = model.operating_points()
    listed = np.interp(-model.cut_, -table["cut"], table[measure])
    assert listed == pytest.approx(value, rel=0.15)


def test_scores_drift_only_beyond_any_mix_of_new_and_returning_values(grouped_by_shop):
    known, new = (shops(1, 3000, prefix=prefix)[0] for prefix in "ST")
    for X, alarm in [
        (known, False),
        (new, False),
        (pd.concat([known, new]), False),
        (known.assign(x0=known["x0"] + 2), True),
    ]:
        assert evaluate(grouped_by_shop, X).drift.loc["(scores)", "alarm"] == alarm


@pytest.mark.parametrize("n_shops", [2000, 6000])
def test_a_strong_category_of_thin_values_flags_as_asked(n_shops):
    model = UMCCMClassifier(operating_point={"flag_rate": 0.03}, random_state=0)
    later, shares = shops(9, 20_000, n_shops)[0].set_axis(list("abcd"), axis=1), []
    for seed in range(4):
        X, y = shops(seed, 12_000, n_shops)
        X = X.set_axis(later.columns, axis=1).astype({"d": "category"})
        shares.append(model.fit(X, y).predict(later).mean())
    assert np.mean(shares) == pytest.approx(0.03, rel=0.1)


def test_among_several_classes_the_label_is_cut_and_the_rest_compete(make_data):
    X, y = make_data((2400, 1200, 600))
    model = UMCCMClassifier(n_estimators=4, random_state=0).fit(X[::2], y[::2])
    X, y = X[1::2], y[1::2]
    before = model.predict(X)
    with pytest.raises(ValueError, match="needs a label"):
        model.set_params(operating_point={"recall": 0.5}).predict(X)
    after = model.set_params(operating_point={"recall": 0.5, "label": 1}).predict(X)
    assert (after[y == 1] == 1).mean() == pytest.approx(0.5, rel=0.15)
    assert_array_equal(after[before != 1], before[before != 1])
    assert_array_equal(model.decision_function(X).argmax(axis=1), after)


@pytest.mark.parametrize("point", [{"precision": 0.9}, {"flag_rate": 1e-6}])
def test_a_point_out_of_reach_names_what_can_be_asked(point):
    X, y = payments(2000, 0)
    model = UMCCMClassifier(n_estimators=4, random_state=0).fit(X[:, 1:], y)
    with pytest.raises(ValueError, match="no cut gives") as error:
        model.set_params(operating_point=point).predict(X[:, 1:])
    for limit in re.search(r"from (\S+) to (\S+)$", str(error.value)).groups():
        model.set_params(operating_point=dict.fromkeys(point, float(limit)))
        assert 0 < model.cut_ < 1


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"operating_point": 0.8}, "one of the keys"),
        ({"operating_point": {"recall": 0.8, "precision": 0.3}}, "one of the keys"),
        ({"operating_point": {"recall": 80}}, "from 0 to 1"),
        ({"operating_point": {"recall": 0.8, "label": "x"}}, "label"),
        ({"operating_point": {"recall": 0.8}, "costs": "equal"}, "place of costs"),
    ],
)
def test_a_bad_request_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        UMCCMClassifier(**parameters).fit(*payments(200, 0))


def test_a_class_of_one_row_has_no_operating_points():
    X = np.arange(40.0)[:, None]
    model = UMCCMClassifier(n_estimators=1).fit(X, X[:, 0] > 38)
    with pytest.raises(ValueError, match="too few rows"):
        model.operating_points()


def test_a_format_1_model_says_what_it_lacks_and_still_takes_a_cut():
    model = load_model(RELEASED / "classes.umccm")
    X = pd.read_csv(RELEASED / "classes.csv").to_numpy()[:, : model.n_features_in_]
    for job in (model.operating_points, lambda: model.explain(X)):
        with pytest.raises(ValueError, match=r"format 1.*fit it again"):
            job()
    model.set_params(operating_point={"cut": 0, "label": model.classes_[1]})
    assert set(model.predict(X)) == {model.classes_[1]}


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_intervals_are_wilsons(hits):
    expected = binomtest(hits, 20).proportion_ci(method="wilson")
    assert_allclose(wilson(hits / 20, 20), expected, atol=1e-4)
