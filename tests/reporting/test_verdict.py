import copy
import json
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics

from umccm import UMCCMClassifier, UMCCMPrototypeClassifier, evaluate, load_model
from umccm.parsing.scoring import NumberReader
from umccm.persistence.migrations.format_2 import with_promises
from umccm.reporting.subgroups import by_value
from umccm.reporting.verdict import judge

SAVED = Path(__file__).parents[1] / "persistence"
RATES = ["g_mean", "roc_auc", "recall_fraud", "fp_rate_fraud", "precision_fraud"]


def orders(n_rows, seed, start="2024-01-01"):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    X["time"] = pd.date_range(start, periods=n_rows, freq="h")
    is_fraud = rng.random(n_rows) < expit(2 * X["a"] + X["b"] - 3)
    return X, np.where(is_fraud, "fraud", "ok")


@pytest.fixture(scope="module")
def model():
    model = UMCCMClassifier(
        n_estimators=4, column_kinds={"time": "time"}, random_state=0
    )
    return model.fit(*orders(5000, 0))


@pytest.fixture(scope="module")
def later():
    return orders(4000, 1, "2025-01-01")


@pytest.fixture(scope="module")
def sound(model, later):
    return evaluate(model, *later)


@pytest.fixture(scope="module")
def failed(model, later, tmp_path_factory):
    X, y = later
    page = tmp_path_factory.mktemp("verdict") / "page.html"
    result = evaluate(model, X, np.random.default_rng(0).permutation(y), out=page)
    return result, page.read_text("utf-8")


def test_a_sound_model_gets_what_it_promised(sound):
    assert (sound.verdict, sound.alarm) == ("kept", False)
    assert sound.expected.index.equals(sound.scores.index)
    assert sound.expected.columns.equals(sound.scores.columns)
    assert_allclose(sound.expected["value"], sound.scores["value"], atol=0.05)
    assert repr(sound).startswith("The model still does what training promised")


def test_shuffled_labels_are_an_alarm_though_no_column_has_drifted(failed):
    result, page = failed
    assert result.alarm and not result.drift["alarm"].any()
    assert result.worse[0] == "recall_fraud"
    now, promised = result.scores["value"], result.expected["value"]
    figures = f"{now['recall_fraud']:.0%} of the 'fraud' rows"
    figures += f" (promised: {promised['recall_fraud']:.0%})"
    first, second, *_ = repr(result).splitlines()
    assert "clearly worse" in first and figures in first
    assert second == "No change since training was found in any column."
    heading = page[page.index("<h1>") : page.index("</h1>")].replace("&#39;", "'")
    assert "clearly worse" in heading and figures in heading
    assert 'alt="recall over time"' in page


def test_a_notebook_shows_the_verdict_and_leaves_its_own_style_alone(failed):
    html = failed[0]._repr_html_()
    assert "clearly worse" in html and "<table>" in html
    assert "<style" not in html and "<html" not in html


def test_the_promise_follows_the_operating_point(model, later):
    model = copy.copy(model).set_params(operating_point={"recall": 0.4})
    result = evaluate(model, *later)
    assert result.promised("recall_fraud") == pytest.approx(0.4, abs=1e-3)
    assert result.verdict == "kept"


def test_a_rarer_class_lowers_the_promised_precision_and_is_no_fault(
    model, later, sound
):
    X, y = later
    rows = (y == "ok") | (X.index % 4 == 0)
    result = evaluate(model, X[rows], y[rows])
    odds = [1 / (1 / each.promised("precision_fraud") - 1) for each in (result, sound)]
    kept_share = (y[rows] == "fraud").sum() / (y == "fraud").sum()
    assert odds[0] == pytest.approx(kept_share * odds[1])
    assert result.verdict == "kept"


def test_more_false_flags_are_an_alarm_though_the_recall_holds(model, later):
    X, y = later
    result = evaluate(model, X.assign(a=X["a"] + 0.7), y)
    assert result.worse == ["fp_rate_fraud"]
    assert "of the other rows by mistake (promised" in result.headline
    assert "flags too many" in result.advice


@pytest.mark.parametrize(
    ("score", "value", "high", "verdict", "words"),
    [
        ("precision_fraud", 0.20, 0.21, "kept", "still does"),
        ("precision_fraud", 0.15, 0.24, "kept", "falls short .* perhaps by chance"),
        ("precision_fraud", 0.15, 0.18, "unclear", r"seems to do worse.* 15% of its"),
        ("precision_fraud", 0.05, 0.30, "unclear", "seems to do worse"),
        ("recall_fraud", 0.72, 0.85, "kept", "falls short .* perhaps by chance"),
        ("recall_fraud", 0.72, 0.78, "unclear", "seems to do worse"),
        ("recall_fraud", 0.60, 0.66, "worse", "clearly worse"),
        ("roc_auc", 0.86, 0.91, "kept", "falls short .* another row 86%"),
    ],
)
def test_the_words_claim_no_more_than_the_figures_show(
    sound, score, value, high, verdict, words
):
    result = copy.copy(sound)
    promised = sound.expected["value"].copy()
    promised[["recall_fraud", "precision_fraud", "roc_auc"]] = 0.8, 0.22, 0.9
    ends = {"low": promised - 0.02, "high": promised + 0.02}
    result.expected = pd.DataFrame({"value": promised, **ends})
    result.scores = result.expected.copy()
    result.scores.loc[score] = value, 2 * value - high, high
    result.judged = judge(result.scores, result.expected, result.outcomes)
    assert result.verdict == verdict
    assert re.search(words, result.headline)


def test_a_model_that_watches_no_column_vouches_for_none():
    X = np.random.default_rng(0).normal(size=(400, 1001))
    y = X[:, 0] > 0.5
    model = UMCCMClassifier(n_estimators=1, max_formulas=0, random_state=0)
    result = evaluate(model.fit(X[:370], y[:370]), X[370:], y[370:])
    assert result.drift_headline == "No change since training was found in the scores"


def test_few_rows_or_a_single_group_prove_nothing(model, later):
    X, y = later
    assert evaluate(model, X[:30], y[:30]).verdict == "unclear"
    assert evaluate(model, X[:900], y[:900], groups=[0] * 900).verdict == "unclear"
    assert evaluate(model, X[:900]).verdict == "unchecked"


def test_the_periods_show_when_the_model_failed(model, later):
    X, y = later
    y = np.concatenate([y[:2000], y[2000:][::-1]])
    result = evaluate(model, X, y)
    recall = result.over_time["recall"]
    is_early = recall.index < X["time"][2000]
    assert recall[is_early].min() > 0.6 > recall[~is_early].max()
    assert result.verdict == "worse"


def visits(seed, prefix):
    """A shop's rows resemble each other, and its own risk decides much."""
    of_shop = np.random.default_rng(ord(prefix)).normal(size=(150, 3))
    rng, shop = np.random.default_rng(seed), np.arange(4500) % 150
    X = pd.DataFrame({"size": of_shop[shop, 0], "rent": of_shop[shop, 1]})
    X = X.assign(a=rng.normal(size=4500), shop=[f"{prefix}{k}" for k in shop])
    return X, rng.random(4500) < expit(X["a"] + 3 * of_shop[shop, 2] - 3)


@pytest.mark.filterwarnings("ignore:rows that share")
def test_the_promise_is_for_known_values_or_new_ones_or_their_mix():
    model = UMCCMClassifier(n_estimators=4, random_state=0).fit(*visits(0, "S"))
    (X, y), (X_new, y_new) = visits(1, "S"), visits(1, "T")
    known, new = evaluate(model, X, y), evaluate(model, X_new, y_new)
    both = evaluate(model, pd.concat([X, X_new]), pd.concat([y, y_new]))
    areas = [each.promised("roc_auc") for each in (known, new)]
    estimates = model.estimates_.loc[["similar", "new shop"], "roc_auc"]
    assert_allclose(areas, estimates, atol=0.03)
    assert areas[0] > areas[1] + 0.15
    recalls = [each.promised("recall_True") for each in (known, new)]
    mixed = np.average(recalls, weights=[y.sum(), y_new.sum()])
    assert both.promised("recall_True") == pytest.approx(mixed)
    assert "worse" not in {known.verdict, new.verdict, both.verdict}
    assert "rows of a new 'shop' (50%)" in repr(both)


def test_the_promise_is_for_rows_within_the_time_of_training_or_later():
    def cases(seed, start):
        X, _ = orders(4000, seed, start)
        risk = X["a"] + np.linspace(-6, 2, 4000)
        return X, np.random.default_rng(seed + 9).random(4000) < expit(risk)

    model = UMCCMClassifier(n_estimators=4, random_state=0).fit(*cases(0, "2024"))
    within, beyond = (evaluate(model, *cases(1, year)) for year in ("2024", "2025"))
    areas = [each.promised("roc_auc") for each in (within, beyond)]
    assert_allclose(
        areas, model.estimates_.loc[["similar", "later"], "roc_auc"], atol=0.05
    )
    assert areas[0] > areas[1] + 0.1


def test_several_classes_have_a_promise_at_any_costs_once_saved(make_data, tmp_path):
    X, y = make_data((2400, 600, 1200))
    UMCCMClassifier(n_estimators=4, random_state=0).fit(X[::2], y[::2]).save(
        tmp_path / "m"
    )
    model, X, y = load_model(tmp_path / "m"), X[1::2], y[1::2]
    for costs in ("balanced", {0: 100}):
        result = evaluate(model.set_params(costs=costs), X, y)
        assert_allclose(result.expected["value"], result.scores["value"], atol=0.07)
        assert not result.alarm
    swapped = evaluate(model.set_params(costs="balanced"), X, np.choose(y, [2, 1, 0]))
    assert {"recall_0", "recall_2"} <= set(swapped.worse)
    assert "of the '0' rows (promised" in swapped.headline


def test_a_class_of_one_row_leaves_the_other_classes_their_promise(make_data):
    X, y = make_data((300, 100, 1))
    model = UMCCMClassifier(n_estimators=2, random_state=0).fit(X, y)
    result = evaluate(model, X, np.choose(y, [1, 0, 2]))
    assert result.worse == ["recall_0", "recall_1"]
    assert result.expected.loc[["g_mean", "precision_2"]].isna().all(axis=None)
    assert "no promised recall for 1 of the classes" in repr(result)


def test_prototypes_have_a_promise_too(later, tmp_path):
    X, y = later
    model = UMCCMPrototypeClassifier(8, max_iter=5, random_state=0)
    model.set_params(estimator=UMCCMClassifier(n_estimators=2))
    model.fit(*orders(3000, 0)).save(tmp_path / "m")
    model = load_model(tmp_path / "m")
    result = evaluate(model, X, y)
    assert_allclose(
        *(t.loc[RATES, "value"] for t in (result.expected, result.scores)), atol=0.06
    )
    assert result.verdict == "kept"
    assert evaluate(model, X, y[::-1]).verdict == "worse"
    # A file of format 2 has only the table, which here says much the same.
    _, model.reference_ = with_promises([model.predictor_, model.reference_])
    from_table = evaluate(model, X, y).expected
    assert_allclose(from_table["value"], result.expected["value"], atol=0.06)


def test_older_prototypes_on_many_categories_promise_nothing():
    model = load_model(SAVED / "saved-format-2/prototypes.umccm")
    X = pd.read_csv(SAVED / "saved-format-2/prototypes.csv")
    result = evaluate(model, X, model.predict(X))
    assert (result.verdict, result.expected) == ("unchecked", None)
    assert result.headline.startswith("Training made no promise")


def test_prototypes_promise_nothing_that_a_category_learnt_by_heart():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": pd.Categorical(rng.integers(300, size=3000))})
    model = UMCCMPrototypeClassifier(8, max_iter=5, random_state=0)
    model.set_params(estimator=UMCCMClassifier(n_estimators=2))
    y, y_new = rng.random((2, 3000)) < 0.2
    result = evaluate(model.fit(X, y), X, y_new)
    rates_in_training = pd.Series(y).groupby(model.apply(X)).transform("mean")
    assert metrics.roc_auc_score(y, rates_in_training) > 0.65
    assert result.promised("roc_auc") == pytest.approx(0.5, abs=0.02)


def test_prototypes_promise_nothing_that_their_search_fitted_to_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6000, 10)), rng.random(6000) < 0.1
    model = UMCCMPrototypeClassifier(max_iter=50, random_state=0).fit(X[:900], y[:900])
    assert metrics.roc_auc_score(y[:900], model.predict_proba(X[:900])[:, 1]) > 0.58
    result = evaluate(model, X[900:], y[900:])
    assert result.promised("roc_auc") == pytest.approx(0.5, abs=0.03)
    assert not result.alarm


@pytest.mark.filterwarnings("ignore:oob_score_ is NaN")
def test_prototypes_promise_nothing_if_no_row_could_be_held_out():
    X, y = np.arange(40.0)[:, None], np.arange(40) >= 30
    model = UMCCMPrototypeClassifier(2, max_iter=2, random_state=0).fit(X, y, groups=y)
    assert evaluate(model, X, y).verdict == "unchecked"


@pytest.mark.parametrize(
    ("path", "known", "unknown"),
    [
        ("saved-format-1/classes", ["g_mean"], ["roc_auc"]),
        ("saved-format-2/classes", ["roc_auc"], ["g_mean"]),
        ("saved-format-2/shops", ["g_mean", "roc_auc"], []),
    ],
)
def test_an_older_file_promises_what_its_summary_allows(path, known, unknown):
    model = load_model(SAVED / f"{path}.umccm")
    X = pd.concat([pd.read_csv(SAVED / f"{path}.csv")] * 3, ignore_index=True)
    X = X if model.schema_.names else X.iloc[:, : model.n_features_in_].to_numpy()
    probabilities = model.predict_proba(X)
    # Each class gets the rows that are the least likely to have it.
    ranks = pd.DataFrame(probabilities).rank(method="first")
    result = evaluate(model, X, model.classes_[ranks.to_numpy().argmin(axis=1)])
    assert result.expected.loc[known, "value"].between(0.5, 1).all()
    assert result.expected.loc[unknown, "value"].isna().all()
    assert result.verdict == "worse" and "(promised: " in result.headline


def test_subgroups_have_scikit_learns_rates_and_wilsons_intervals(model, later):
    X, y = later
    region = np.random.default_rng(0).choice(["south", "north", None], len(y))
    table = evaluate(model, X.assign(region=region), y, by="region").by_group
    assert table.index[:2].tolist() == ["north", "south"] and pd.isna(table.index[2])
    assert_allclose(table, evaluate(model, X, y, by=list(region)).by_group)
    is_fraud, is_flagged = y == "fraud", model.predict(X) == "fraud"
    for value, (_, found) in zip(
        ["north", "south", None], table.iterrows(), strict=True
    ):
        truth, flags = is_fraud[region == value], is_flagged[region == value]
        rates = (
            metrics.recall_score(truth, flags),
            metrics.precision_score(truth, flags),
        )
        assert_allclose(
            found[["recall", "precision", "flag_rate"]], [*rates, flags.mean()]
        )
        interval = binomtest(flags[truth].sum(), truth.sum()).proportion_ci(
            method="wilson"
        )
        assert_allclose(found[["recall_low", "recall_high"]], interval, atol=1e-3)


def test_copies_within_groups_do_not_narrow_a_subgroups_interval():
    flags, labels = np.random.default_rng(0).integers(2, size=(2, 200))

    def intervals(rows):
        values = pd.Series(rows % 2)
        return by_value(values, flags[rows] == 1, labels[rows], 1, rows).filter(
            like="_low"
        )

    assert_allclose(
        intervals(np.arange(200).repeat(9)), intervals(np.arange(200)), atol=2e-3
    )


@pytest.mark.parametrize(
    ("by", "words"),
    [
        ("tim", "did you mean 'time'"),
        (7, "X has 3 columns"),
        ([1, 2], "each of the 4000"),
    ],
)
def test_a_bad_by_is_named(model, later, by, words):
    with pytest.raises(ValueError, match=words):
        evaluate(model, *later, by=by)


def test_json_has_the_result_and_no_nan(model, later, tmp_path):
    X, y = later
    by = np.where(y == "ok", "clean", None)
    result = evaluate(model, X, y, by=by, out=tmp_path / "report.json")
    text = (tmp_path / "report.json").read_text()
    report = json.loads(text, parse_constant=pytest.fail)
    assert (report["alarm"], report["verdict"]) == (False, "kept")
    assert report["expected"]["g_mean"] == result.expected.loc["g_mean"].to_dict()
    clean, missing = report["by_group"]
    assert (clean["value"], clean["recall"], missing["value"]) == ("clean", None, None)
    assert report["over_time"][0]["time"].startswith("2025-01")


def test_text_is_read_once(model, later):
    X, y = later
    parse = NumberReader._parse
    with mock.patch.object(
        NumberReader, "_parse", autospec=True, side_effect=parse
    ) as spy:
        evaluate(model, X.assign(time=X["time"].astype(str)), y)
    assert spy.call_count == 1
