import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn import metrics

from umccm import UMCCMClassifier, UMCCMPrototypeClassifier, evaluate, load_model
from umccm.reporting.evaluation_tables import subgroup_table
from umccm.reporting.intervals import Outcomes, score_table

RELEASED = Path(__file__).parents[1] / "persistence" / "saved-format-1"


def payments(n_rows, seed, start="2024-01-01"):
    rng = np.random.default_rng(seed)
    time = pd.Series(pd.date_range(start, periods=n_rows, freq="37min"))
    X = pd.DataFrame(
        {
            "time": time,
            "opened": time - pd.to_timedelta(rng.integers(2000, size=n_rows), "D"),
            "amount": rng.lognormal(3, 1, n_rows),
            "age": rng.normal(40, 10, n_rows).round(),
            "abroad": rng.random(n_rows) < 0.05,
            "channel": rng.choice(["shop", "web", None], n_rows, p=[0.6, 0.35, 0.05]),
            "town": [f"town {k}" for k in rng.zipf(1.3, n_rows)],
        }
    )
    risk = 2 * np.log(X["amount"]) + (X["channel"] == "web") - 10
    return X, np.where(rng.random(n_rows) < expit(risk), "fraud", "ok")


@pytest.fixture(scope="module")
def model():
    kinds = {"town": "category", "time": "time"}
    model = UMCCMClassifier(n_estimators=4, column_kinds=kinds, random_state=0)
    return model.fit(*payments(4000, 0))


@pytest.fixture
def later():
    return payments(1500, 1, "2026-01-01")


def test_misses_that_come_in_one_burst_widen_the_interval(model, later):
    X, y = later
    y = np.where(np.arange(len(y)) < 120, "fraud", y)
    scattered = X.assign(time=np.random.default_rng(0).permutation(X["time"]))
    burst, even = (
        evaluate(model, table, y).scores.loc["recall_fraud"] for table in (X, scattered)
    )
    assert burst["high"] - burst["low"] > 1.5 * (even["high"] - even["low"])


def test_scores_are_scikit_learns(model, later):
    X, y = later
    result, decided = evaluate(model, X, y), model.predict(X)
    fraud, scores = y == "fraud", model.predict_proba(X)[:, 0]
    recalls = metrics.recall_score(y, decided, average=None)
    expected = {
        "g_mean": np.sqrt(recalls.prod()),
        "roc_auc": metrics.roc_auc_score(fraud, scores),
        "average_precision": metrics.average_precision_score(fraud, scores),
        "brier": metrics.brier_score_loss(fraud, scores),
        "recall_fraud": recalls[0],
        "fp_rate_fraud": 1 - recalls[1],
        "precision_ok": metrics.precision_score(y, decided, pos_label="ok"),
    }
    found = result.scores.loc[list(expected)]
    assert_allclose(found["value"], list(expected.values()))
    assert ((found["low"] < found["value"]) & (found["value"] < found["high"])).all()
    for row in result.cuts.itertuples():
        flagged = scores >= row.cut
        counted = flagged[fraud].mean(), fraud[flagged].mean(), flagged.mean()
        assert_allclose([row.recall, row.precision, row.flag_rate], counted)
    assert result.importances.index[0] == "amount"


def test_later_rows_that_are_alike_raise_no_alarm(model, later):
    result = evaluate(model, later[0])
    assert (result.findings, result.scores) == ([], None)
    assert "time" not in result.drift.index
    assert result.drift.loc["town", "unseen"] > 0.05
    assert "No change" in repr(result)


@pytest.mark.parametrize("n_rows", [80, 1500])
@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("amount", lambda x: 100 * x, "about 100 times .* another unit"),
        ("amount", lambda x: x / 1000, "about 1/1,000 of"),
        ("age", lambda x: x + 15, "mostly runs from"),
        ("age", lambda x: np.nan, "has gone empty"),
        ("age", lambda x: x.where(x.index % 2 == 0), "missing in 50% of rows"),
        ("age", lambda x: x.where(x.index % 8 > 0, 999), "range|mostly runs"),
        ("abroad", lambda x: x.index % 2 == 0, "above 0 in 50% of rows"),
        ("opened", lambda x: x - pd.Timedelta(days=3000), "days from the rows' time"),
        ("town", lambda x: None, "has gone empty"),
        ("channel", lambda x: x.where(x.index % 5 > 0, "app"), "new .* 20% .*'app'"),
        ("channel", lambda x: x.replace("shop", "web"), "another mix"),
    ],
)
def test_a_change_is_named(model, later, n_rows, column, change, words):
    X = later[0][:n_rows]
    result = evaluate(model, X.assign(**{column: change(X[column])}))
    alarms = result.drift.index[result.drift["alarm"]]
    assert set(alarms) - {"(scores)"} == {column}
    assert pd.Series(result.findings[0]).str.contains(f"'{column}'.*(?:{words})").all()


@pytest.mark.parametrize(
    ("column", "factor", "words"),
    [
        ("amount", 100, "100 times"),
        ("amount", 60, "60 times"),
        ("age", 2.2046, "2.2 times"),
        ("age", 1 / 12, "1/12 of"),
    ],
)
def test_a_unit_is_given_with_the_digits_that_are_known(model, column, factor, words):
    for seed in range(1, 5):
        X, _ = payments(1500, seed, "2026-01-01")
        drift = evaluate(model, X.assign(**{column: factor * X[column]})).drift
        assert drift.loc[column, "finding"].startswith(f"is about {words} what")


def test_scores_that_move_raise_an_alarm(model, later):
    drift = evaluate(model, later[0].assign(amount=3 * later[0]["amount"])).drift
    assert drift.loc["(scores)", "alarm"]
    words = r"have risen: \d+% of the rows now reach a score that \d+% reached"
    assert re.match(words, drift.loc["(scores)", "finding"])


def lumpy(n_rows, seed):
    """Columns that deciles and the ten commonest categories say little about."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "dose": rng.choice([0.1, 0.2, 0.3, 0.5], n_rows),
            "rebate": rng.choice([0.1, 0.3, 0.7], n_rows, p=[0.8, 0.1, 0.1]),
            "refund": rng.lognormal(3, 1, n_rows) * (rng.random(n_rows) < 0.08),
            "shop": [f"shop {k}" for k in rng.integers(100, size=n_rows)],
        }
    )


@pytest.fixture(scope="module")
def of_lumpy():
    model = UMCCMClassifier(n_estimators=1, random_state=0)
    return model.fit(lumpy(3000, 0), np.arange(3000) % 10 == 0)


def test_another_type_of_float_is_no_drift(of_lumpy):
    X = lumpy(3000, 0)
    single = X.astype(dict.fromkeys(["dose", "rebate", "refund"], np.float32))
    drift = evaluate(of_lumpy, single).drift.drop("(scores)")
    assert not drift["alarm"].any()
    assert_allclose(drift[["psi", "out_of_range"]].fillna(0), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("shop", lambda x: "shop 7", "'shop 7' is 100% of rows, against at most 2.0%"),
        ("shop", lambda x: x.str[:6], "another mix"),
        ("refund", lambda x: x / 100, r"not 0\) is about 1/100 of .* another unit"),
        ("refund", lambda x: x * 3, "another unit"),
    ],
)
def test_a_change_among_the_rarer_values_is_named(of_lumpy, column, change, words):
    X = lumpy(2000, 1)
    assert not evaluate(of_lumpy, X).drift["alarm"].any()
    found = evaluate(of_lumpy, X.assign(**{column: change(X[column])})).drift.loc[
        column
    ]
    assert found["alarm"] and found["psi"] > 0.1
    assert re.search(words, found["finding"])


def test_a_new_mix_of_a_small_count_is_named_where_it_moved_most():
    def children(shares):
        counts = np.repeat([1, 2, 3, 4, 5], np.multiply(shares, 20))
        return pd.DataFrame({"children": np.random.default_rng(0).permutation(counts)})

    model = UMCCMClassifier(n_estimators=1, random_state=0)
    model.fit(children([35, 5, 20, 20, 20]), np.arange(2000) % 10 == 0)
    drift = evaluate(model, children([15, 25, 20, 20, 20])).drift
    expected = "is above 1 in 85% of rows, against 65% in training"
    assert drift.loc["children", "finding"] == expected


def test_groups_are_not_taken_for_drift_and_widen_the_intervals():
    def visits(seed):
        rng, patient = np.random.default_rng(seed), np.arange(1200) // 30
        X = rng.normal(size=(40, 5))[patient] + rng.normal(0, 0.1, (1200, 5))
        return X, X[:, 0] + rng.normal(size=40)[patient] > 1, patient

    X, y, groups = visits(0)
    model = UMCCMClassifier(n_estimators=4, random_state=0).fit(X, y, groups=groups)
    X, y, groups = visits(1)
    careful, careless = (evaluate(model, X, y, groups=g) for g in (groups, None))
    assert careless.findings and not careful.findings
    widths = [
        (r.scores["high"] - r.scores["low"])["roc_auc"] for r in (careful, careless)
    ]
    assert widths[0] > 3 * widths[1]


@pytest.mark.parametrize("size", [1, 10])
def test_intervals_cover_the_truth(size):
    rng, covered = np.random.default_rng(0), []
    truth = pd.Series({"g_mean": 0.6915, "roc_auc": 0.7602, "recall_1": 0.6915})
    for _ in range(60):  # Normal scores, one standard deviation apart.
        labels = (rng.random(150) < 0.25).astype(int).repeat(size)
        scores = expit(rng.normal(size=150).repeat(size) + labels - 0.5)
        outcomes = Outcomes(labels, (scores > 0.5).astype(int), scores, 1, [0, 1])
        table = score_table(outcomes, [np.arange(150).repeat(size)], rng).loc[
            truth.index
        ]
        covered.append(truth.between(table["low"], table["high"]))
        assert (table["high"] - table["low"]).max() < 0.45
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("is_found", [0, 1])
def test_three_rows_that_are_all_found_or_all_missed_prove_little(is_found):
    labels = (np.arange(100) < 3).astype(int)
    outcomes = Outcomes(labels, labels * is_found, np.full(100, 0.1), 1, [0, 1])
    table = score_table(outcomes, [np.arange(100)], np.random.default_rng(0))
    assert (table["high"] - table["low"])[["g_mean", "recall_1"]].min() > 0.3


@pytest.mark.parametrize("width", [5, 1200])
def test_several_classes_in_a_sparse_matrix(make_data, tmp_path, width):
    X, y = make_data((400, 60, 140))
    X = sparse.hstack([X, sparse.csr_matrix((len(y), width - 4))], "csr")
    model = UMCCMClassifier(n_estimators=2, random_state=0).fit(X[::2], y[::2])
    result = evaluate(model, X[1::2], y[1::2], out=tmp_path / "page.html")
    recalls = metrics.recall_score(y[1::2], model.predict(X[1::2]), average=None)
    assert result.scores.loc["g_mean", "value"] == pytest.approx(
        recalls.prod() ** (1 / 3)
    )
    assert result.label == 1
    assert len(result.drift) == (7 if width == 5 else 1)


def test_prototypes_are_evaluated_too(later, tmp_path):
    X, y = payments(4000, 0)
    model = UMCCMPrototypeClassifier(8, max_iter=5, column_kinds={"town": "ignored"})
    model.set_params(random_state=0).fit(X, y)
    X, y = later
    result = evaluate(model, X, y, out=tmp_path / "page.html")
    auc = metrics.roc_auc_score(y == "fraud", model.predict_proba(X)[:, 0])
    assert result.scores.loc["roc_auc", "value"] == pytest.approx(auc)
    assert (result.findings, result.importances.index[0]) == ([], "amount")
    assert "unit" in evaluate(model, X.assign(amount=X["amount"] / 100)).findings[0]


def test_odd_labels(model, later, tmp_path):
    X, y = later
    page = tmp_path / "page.html"
    some = evaluate(model, X, np.where(X.index < 500, y, None))
    assert_allclose(some.scores, evaluate(model, X[:500], y[:500]).scores)
    for rows in (y == "ok", y == "fraud", X.index < 1):
        scores = evaluate(model, X[rows], y[rows], out=page).scores["value"]
        assert scores[["g_mean", "roc_auc"]].isna().all()
        assert " nan" not in page.read_text("utf-8")
    with pytest.raises(ValueError, match="no class 'maybe'"):
        evaluate(model, X, np.where(y == "ok", y, "maybe"))
    with pytest.raises(ValueError, match="each of the 1500 rows"):
        evaluate(model, X, y[1:])


def test_users_text_stays_text_on_the_page(make_data, tmp_path):
    X, y = make_data()
    X = pd.DataFrame(
        X, columns=["<script>a</script>", "$\\x$", "{{ 7 }}", "\x1b[2J", "e"]
    )
    y = np.where(y, "<img src=x> {0}", "ok")
    model = UMCCMClassifier(n_estimators=2, random_state=0).fit(X, y)
    result = evaluate(model, X + 50, y, by=y, out=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]
    assert "<script" not in page + result._repr_html_() and page.count("<img") == 2
    assert "&lt;script&gt;" in page and "{{ 7 }}" in page
    assert "\x1b" not in page + repr(result)


def test_a_format_1_model_is_scored_but_says_that_drift_needs_a_refit():
    model = load_model(RELEASED / "model.umccm")
    rows = pd.read_csv(RELEASED / "expected.csv", parse_dates=["when"])
    result = evaluate(model, rows, rows["prediction"])
    assert result.scores.loc["g_mean", "value"] == 1
    assert "format 1" in repr(result) and "No change" not in repr(result)
    with pytest.raises(ValueError, match=r"format 1.*fit it again"):
        evaluate(model, rows)


def test_the_column_that_gave_the_groups_gives_those_of_the_intervals():
    def visits(seed):
        rng, patient = np.random.default_rng(seed), np.arange(600) // 15
        X = pd.DataFrame({"x": rng.normal(size=40)[patient] + rng.normal(0, 0.1, 600)})
        X["patient"] = [f"{seed}-{number}" for number in patient]
        return X, X["x"] + rng.normal(size=40)[patient] > 0.8

    model = UMCCMClassifier(n_estimators=1, column_kinds={"patient": "group"})
    X, y = visits(1)
    model.set_params(random_state=0).fit(*visits(0))
    found, given = (evaluate(model, X, y, groups=g) for g in (None, X["patient"]))
    assert found.resampled == ["40 groups"]
    assert found.scores.equals(given.scores)


def test_a_page_without_labels_leads_with_the_first_ten_findings(tmp_path):
    X = np.random.default_rng(0).normal(size=(600, 14))
    model = UMCCMClassifier(n_estimators=1, max_formulas=0, random_state=0)
    result = evaluate(model.fit(X, X[:, 0] > 1), X + 3, out=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert len(result.findings) == 15  # with the scores
    assert "14 columns have changed" in page and "marks 5 more" in page
    assert "There are no labels" in page


def test_only_the_largest_subgroups_of_a_column_by_position_are_shown(model, later):
    X, y = later
    result = evaluate(model, X, y, by=list(X).index("town"))
    sizes = X["town"].value_counts()
    assert result.by_group["rows"].to_dict() == sizes.to_dict()
    (table,) = subgroup_table(result).values()
    assert f"{len(sizes) - 50} smaller values" in table.caption
    assert sum(int(row[-2].text) for row in table.rows) == sizes[:50].sum()


def test_labels_are_matched_however_a_file_spells_them(model, later):
    X, y = later
    as_trained, in_capitals = (
        evaluate(model, X, each) for each in (y, np.char.upper(y))
    )
    assert in_capitals.scores.equals(as_trained.scores)
