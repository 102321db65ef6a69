"""The prototype classifier, as its users see it."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from umccm import (
    Operators,
    UMCCMClassifier,
    UMCCMPrototypeClassifier,
    UMCCMSampler,
    compare,
    load_model,
    metrics,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:left out", "ignore:rows that share", "ignore:prototypes keep no history"
)


def quick(*arguments, **parameters):
    guide = UMCCMClassifier(n_estimators=2, sampler=UMCCMSampler(max_iter=0))
    defaults = {"estimator": guide, "max_iter": 20, "random_state": 0}
    return UMCCMPrototypeClassifier(*arguments, **defaults | parameters)


def orders(n_rows=900, n_classes=2, seed=0):
    """A table with a column of every kind, most of which bear on the class."""
    rng = np.random.default_rng(seed)
    hours = np.sort(rng.random(n_rows)) * 24 * 1000
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h").round("s")
    age, shop = rng.exponential(200, n_rows).round(), rng.integers(30, size=n_rows)
    X = pd.DataFrame(
        {
            "order_id": [f"A{seed}{i:05}" for i in rng.permutation(n_rows)],
            "when": when,
            "joined": when - pd.to_timedelta(age, "D"),
            "amount": rng.lognormal(3, 1.5, n_rows).round(2),
            "items": rng.integers(1, 5, n_rows),
            "channel": rng.choice(["web", "phone", "post", None], n_rows),
            "shop": [f"shop {k}" for k in shop],
            "noise": rng.normal(size=n_rows),
        }
    )
    risk = np.log(X["amount"]) / 2 + 2 * (shop % 3 == 0) + (X["channel"] == "web")
    risk += 2 * (when.hour < 6) + 2 * (age < 50) + X["items"] / 2
    X.loc[rng.random(n_rows) < 0.15, "amount"] = np.nan
    X.loc[rng.random(n_rows) < 0.05, "joined"] = pd.NaT
    cuts = risk.quantile([0.85, 0.6][: n_classes - 1]).sort_values()
    return X, np.array(["ok", "odd", "bad"])[np.searchsorted(cuts, risk)]


def days_to_mid_january(dates):
    year = 365.2425
    since = (dates - pd.Timestamp("1970-01-15")) / pd.Timedelta(days=1) % year
    return np.minimum(since, year - since)


def places_by_hand(table, scale):
    """Follow docs/reference/prototypes.md; NaN is a missing value."""
    values = table[scale.column]
    if scale.reading.endswith("category"):
        marks = scale.marks
        places = (
            marks if isinstance(marks, dict) else {c: i for i, c in enumerate(marks)}
        )
        return values.fillna("").map(places).to_numpy(float)
    day = pd.Timedelta(days=1)
    numbers = {
        "number": lambda: values,
        "hour": lambda: (values - values.dt.normalize()) / day * 24,
        "weekday": lambda: values.dt.day_of_week,
        "month": lambda: values.dt.month,
        "season": lambda: days_to_mid_january(values),
        "days": lambda: (values - pd.Timestamp(0)) / day,
        "span": lambda: (values - table["when"]) / day,
    }[scale.reading]().to_numpy(float)
    places = np.interp(numbers, scale.marks, np.linspace(0, 1, len(scale.marks)))
    return np.where(np.isnan(numbers), np.nan, places)


def nearest_by_hand(X, prototypes, scales):
    distances = 0
    for scale in scales.itertuples():
        a, b = places_by_hand(X, scale)[:, None], places_by_hand(prototypes, scale)
        gaps = np.where(np.isnan(a - b), np.isnan(a) != np.isnan(b), abs(a - b))
        distances += scale.weight * gaps.clip(max=1) ** 2
    return (distances <= distances.min(axis=1, keepdims=True) + 1e-9).argmax(axis=1)


@parametrize_with_checks(
    [quick(max_iter=5)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "prototypes are drawn by row"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("n_classes", "kinds", "readings"),
    [
        (2, {"when": "time"}, {"hour", "weekday", "month", "span", "ranked category"}),
        (3, {"when": "date", "joined": "date"}, {"days", "category"}),
    ],
)
def test_the_table_and_the_scales_give_every_prediction(n_classes, kinds, readings):
    X, y = orders(n_classes=n_classes)
    model = quick(n_columns=20, column_kinds=kinds).fit(X, y)
    table, scales = model.prototypes_, model.column_scales_
    assert readings <= set(scales["reading"])
    new = orders(seed=1)[0]
    new.loc[:20, ["channel", "shop"]] = "never seen"
    new.loc[10:30, "noise"], new.loc[25:40, "items"] = np.nan, 1000
    for rows in (X, new, new.head(3)):
        nearest = table.loc[nearest_by_hand(rows, table, scales)]
        assert (model.apply(rows) == nearest.index).all()
        assert (model.predict(rows) == nearest["decision"]).all()
        rates = nearest[[f"rate_{label}" for label in model.classes_]]
        assert (model.predict_proba(rows) == rates).all(axis=None)


def test_ties_go_to_the_first_prototype():
    X = pd.DataFrame(
        np.random.default_rng(0).integers(4, size=(400, 3)), columns=[*"abc"]
    )
    model = quick().fit(X, X.sum(axis=1) > 6)
    between = X + 0.5
    expected = nearest_by_hand(between, model.prototypes_, model.column_scales_)
    assert (model.apply(between) == expected).all()
    assert model.prototypes_["n_rows"].min() > 0


def test_the_table_shows_real_rows_and_what_they_stand_for():
    X, y = orders()
    weights = np.arange(len(y)) % 3
    model = quick(12, n_columns=5).fit(X, y, weights)
    table = model.prototypes_
    shown = table.columns[: table.columns.get_loc("row")]
    assert len(table) == 12
    assert len(shown) <= 5
    real = X.iloc[table["row"]][shown].reset_index(drop=True)
    for name in shown:
        assert table[name].dropna().tolist() == real[name].dropna().tolist()
    assert (table["label"] == y[table["row"]]).all()
    assert weights[table["row"]].min() > 0
    assert (table["n_rows"] == np.bincount(model.apply(X[weights > 0]))).all()
    mean_rate = np.average(model.predict_proba(X)[:, 0], weights=weights)
    assert mean_rate == pytest.approx(np.average(y == "odd", weights=weights), abs=0.02)


@pytest.mark.parametrize("n_columns", [1, 2, 3])
def test_only_the_chosen_columns_are_needed(n_columns):
    X, y = orders()
    model = quick(n_columns=n_columns).fit(X, y)
    chosen = [name for name in X if name in model.prototypes_]
    assert 0 < len(chosen) <= n_columns
    assert (model.apply(X[chosen[::-1]]) == model.apply(X)).all()
    assert model.apply(X[chosen].iloc[5].to_dict()) == model.apply(X)[5]
    with pytest.raises(ValueError, match=chosen[0]):
        model.predict(X.drop(columns=chosen[0]))


def test_identifiers_groups_and_ignored_columns_are_never_stored():
    X, y = orders()
    X["patient"] = [f"secret{i // 3}" for i in range(len(X))]
    X["note"] = np.where(y == "ok", "secret yes", "secret no")
    kinds = {"patient": "group", "note": "ignored"}
    model = quick(n_columns=20, column_kinds=kinds).fit(X, y)
    assert not {"order_id", "patient", "note"} & set(model.prototypes_)
    assert b"secret" not in pickle.dumps(model)
    assert b"A000" not in pickle.dumps(model)


def test_a_time_does_not_let_it_memorise_the_calendar():
    X, y = orders()
    y[400:480] = "odd"  # three bad months
    model = quick(n_columns=20, column_kinds={"when": "time"}).fit(X, y)
    assert "days" not in set(model.column_scales_["reading"])
    shift = pd.Timedelta(days=28 * 365 + 7)  # The calendar repeats.
    later = X.assign(when=X["when"] + shift, joined=X["joined"] + shift)
    # The season goes by mean years, of which 28 are five hours shorter.
    assert (model.apply(later) == model.apply(X)).mean() > 0.98


@pytest.mark.parametrize(
    ("size", "reading"), [(10, "category"), (11, "ranked category")]
)
def test_among_several_classes_only_a_few_categories_go_unranked(size, reading):
    shop = np.arange(600) % size
    model = quick().fit(pd.DataFrame({"shop": [f"shop {k}" for k in shop]}), shop % 3)
    assert model.column_scales_["reading"].tolist() == [reading]


def test_rates_do_not_flatter_a_small_class_that_is_only_noise():
    X = np.random.default_rng(0).normal(size=(600, 4))
    rates = quick().fit(X, np.arange(600) < 12).predict_proba(X)[:, 1]
    assert 0.02 / 5 < rates.min() <= rates.max() < 0.02 * 5


def test_no_probe_has_a_date_before_its_cause():
    class Strict(UMCCMClassifier):
        def predict_proba(self, X):
            assert not (X["joined"] > X["when"]).any()
            return super().predict_proba(X)

    quick(estimator=Strict(n_estimators=2), n_columns=20).fit(*orders())


def test_many_categories_are_ranked_so_that_two_rows_stand_for_all():
    shop = np.random.default_rng(0).integers(60, size=1500)
    X, y = pd.DataFrame({"shop": [f"shop {k}" for k in shop]}), shop % 5 == 0
    noisy = y ^ (np.arange(len(y)) % 11 == 0)
    assert metrics.g_mean(y, quick(2).fit(X, noisy).predict(X)) > 0.95


def test_the_generations_pay_on_vehicle(vehicle):
    def mean_score(max_iter):
        # The gain is 0.04. Its standard deviation is 0.015 a seed, and 0.009 for three.
        models = [quick(8, max_iter=max_iter, random_state=seed) for seed in range(3)]
        scoring = metrics.g_mean_scorer
        return np.mean([cross_val_score(m, *vehicle, scoring=scoring) for m in models])

    assert mean_score("auto") > max(0.93, mean_score(0) + 0.015)


def test_the_search_finds_the_columns_that_matter():
    X = np.random.default_rng(0).normal(size=(800, 30))
    model = quick(n_columns=2).fit(X, X[:, 7] + X[:, 19] > 1.5)
    assert model.column_weights_.index.tolist() == [7, 19]


def test_every_class_gets_a_prototype():
    X = np.random.default_rng(0).normal(size=(301, 2))
    y = np.r_[np.arange(300) % 5, 5]
    assert sorted(quick(3).fit(X, y).prototypes_["label"]) == [*range(6)]
    counts = quick(21).fit(X, y).prototypes_["label"].value_counts(sort=False)
    assert counts.tolist() == [4, 4, 4, 4, 4, 1]


def test_costs_change_the_decisions_without_a_refit():
    model = quick().fit(*orders())
    table = model.set_params(costs={"odd": 3}).prototypes_
    assert ((table["decision"] == "odd") == (table["rate_odd"] >= 0.25)).all()


def test_sparse_rows_score_as_dense_ones():
    X = sparse.random(400, 40, 0.3, "csr", random_state=0)
    y = X[:, 3].toarray().ravel() > 0.5
    model = quick().fit(X, y)
    assert (model.apply(X) == model.apply(X.toarray())).all()
    assert metrics.g_mean(y, model.predict(X)) > 0.9


def test_the_users_column_names_come_before_ours():
    X = pd.DataFrame(np.random.default_rng(0).random((99, 2)), columns=["row", "row_"])
    table = quick().fit(X, X["row"] > 0.7).prototypes_
    assert (table["row"] == X["row"][table["row__"]].to_numpy()).all()


def test_a_seed_gives_one_model_and_a_budget_is_exact(vehicle):
    model = quick(max_iter="auto", max_evaluations=777).fit(*vehicle)
    assert model.n_evaluations_ == 777
    again = clone(model).set_params(n_jobs=2).fit(*vehicle)
    assert model.prototypes_.equals(again.prototypes_)


def test_other_operators_keep_to_the_sizes(vehicle):
    X, y = vehicle

    def by_rows(selector, rate, rng, rows, labels):
        assert (np.asarray(y)[rows] == labels).all()
        assert len(set(labels)) == 1
        return np.ones_like(selector)

    for operators in ("paper", Operators(mutation=by_rows)):
        model = quick(10, n_columns=4, operators=operators).fit(X, y)
        assert (len(model.prototypes_), len(model.column_scales_)) == (10, 4)


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_prototypes": 1},
        {"n_columns": 0},
        {"max_iter": -1},
        {"costs": "cheap"},
        {"estimator": LogisticRegression()},
    ],
)
def test_a_wrong_parameter_is_named(wrong, vehicle):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        quick(**wrong).fit(*vehicle)


def test_infinity_is_refused_by_its_column():
    X = pd.DataFrame({"a": np.arange(50.0)})
    with pytest.raises(ValueError, match="'a' holds infinity"):
        quick().fit(X, X["a"] > 40).predict(X + np.inf)


def test_a_cut_decides_but_no_rate_is_promised():
    X, y = orders()
    model = quick(operating_point={"cut": 0.4}).fit(X, y)
    assert ((model.predict(X) == "odd") == (model.predict_proba(X)[:, 0] >= 0.4)).all()
    with pytest.raises(ValueError, match="no held-out rows"):
        quick(operating_point={"recall": 0.8}).fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_loaded_model_is_the_saved_one(n_classes, tmp_path):
    X, y = orders(n_classes=n_classes)
    model = quick(10, n_columns=7, costs={"odd": 4}).fit(X, y)
    model.save(tmp_path / "model", notes={"by": "me"})
    loaded = load_model(tmp_path / "model")
    assert isinstance(loaded, UMCCMPrototypeClassifier)
    assert (loaded.n_prototypes, loaded.notes_) == (10, {"by": "me"})
    assert loaded.prototypes_.equals(model.prototypes_)
    assert loaded.column_scales_.equals(model.column_scales_)
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()


@pytest.mark.parametrize(
    "edit",
    [
        lambda part: part["scales"][0].update(column=99),
        lambda part: part["scales"][0].update(column=0),
        lambda part: part["scales"][0].update(weight=-1.0),
        lambda part: part["scales"][0].update(reading="moon"),
        lambda part: part["places"]["shape"].reverse(),
        lambda part: part["cells"][0].pop(),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(edit, tmp_path):
    quick().fit(*orders()).save(path := tmp_path / "model")
    with zipfile.ZipFile(path) as old:
        document, data = json.loads(old.read("model.json")), old.read("arrays.bin")
    edit(document["parts"][0])
    with zipfile.ZipFile(path, "w") as new:
        new.writestr("model.json", json.dumps(document))
        new.writestr("arrays.bin", data)
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize("useless", [1.0, "same", np.arange(60) * 1e-310])
def test_a_column_that_tells_no_rows_apart_is_not_shown(useless):
    X = pd.DataFrame({"a": np.arange(60) % 30 + 0.5, "useless": useless})
    y = X["a"] > 22
    assert "useless" not in quick().fit(X, y).prototypes_
    alone = quick().fit(X[["useless"]], y)
    assert np.allclose(alone.predict_proba(X[["useless"]])[:, 1], y.mean())


def test_compare_knows_it_by_name_and_gives_it_the_budget(vehicle):
    options = {"cv": 2, "max_evaluations": 300, "report": False}
    result = compare({"vehicle": vehicle}, ["umccm-prototypes"], **options)
    assert result.failures.empty
    assert (result.scores[["rows_kept", "n_evaluations"]] == [24, 300]).all(axis=None)


def implied_recall(model):
    table = model.prototypes_
    n_rare = table["n_rows"] * table["rate_True"]
    return n_rare[table["decision"]].sum() / n_rare.sum()


@pytest.mark.parametrize("n_copies", [1, 3])
def test_the_rates_of_many_categories_are_those_of_new_rows(n_copies):
    rng = np.random.default_rng(0)
    shop = rng.integers(200, size=1500)
    X = pd.DataFrame({"shop": pd.Categorical(shop), "x": rng.normal(size=1500)})
    y = rng.random(1500) < 0.2  # So every prototype's true rate is 0.2.
    model = quick().fit(pd.concat([X] * n_copies), np.tile(y, n_copies))
    assert np.abs(model.predict_proba(X)[:, 1] - 0.2).mean() < 0.05


def test_the_rates_allow_for_categories_that_are_bad_for_a_while(payments):
    X, y = payments
    model = quick().fit(X[:6000], y[:6000])
    reached = metrics.tp_rate(y[6000:], model.predict(X[6000:]))
    assert implied_recall(model) < reached + 0.15


def test_rows_whose_labels_are_late_are_left_out(payments):
    X, y = payments
    with pytest.warns(UserWarning, match="seem not to have arrived"):
        table = quick().fit(X, y & (X.index < 6400)).prototypes_
    assert table["n_rows"].sum() == pytest.approx(6400, abs=100)
    mean_rate = np.average(table["rate_True"], weights=table["n_rows"])
    assert mean_rate == pytest.approx(y[:6400].mean(), rel=0.1)


def test_later_rows_are_decided_by_the_columns_beside_the_trend():
    rng = np.random.default_rng(0)
    day, x = np.sort(rng.uniform(0, 300, 2000)), rng.normal(size=2000)
    X = pd.DataFrame({"when": pd.Timestamp("2024") + pd.to_timedelta(day, "D"), "x": x})
    X.loc[::12, "when"] = pd.NaT
    model = quick(60).fit(X, x + 1.5 * (day < 100) + rng.normal(0, 0.5, 2000) > 1.8)
    scales = model.column_scales_
    is_trend = scales["reading"] == "trend"
    days = (X["when"] - pd.Timestamp(0)) / pd.Timedelta(days=1)
    marks = scales["marks"][is_trend].item()
    assert [marks[0], marks[-1]] == pytest.approx([days.min(), days.max()], abs=1e-6)
    later = X.assign(when=X["when"] + pd.Timedelta(weeks=52)).dropna()
    expected = nearest_by_hand(later, model.prototypes_, scales[~is_trend])
    assert (model.apply(later) == expected).all()
