import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.metrics import geometric_mean_score, specificity_score
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import (
    average_precision_score,
    make_scorer,
    precision_recall_fscore_support,
    recall_score,
)
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.svm import SVC

from umccm import metrics


def noisy_labels(n_classes, weighted):
    rng = np.random.default_rng(n_classes)
    shares = np.arange(n_classes, 0, -1) ** 2
    true = rng.choice(n_classes, 500, p=shares / shares.sum())
    pred = np.where(rng.random(500) < 0.6, true, rng.integers(n_classes, size=500))
    return true, pred, rng.random(500) if weighted else None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 5])
class TestAgainstOtherLibraries:
    def test_g_mean(self, n_classes, weighted):
        true, pred, weight = noisy_labels(n_classes, weighted)
        expected = geometric_mean_score(true, pred, sample_weight=weight)
        assert metrics.g_mean(true, pred, sample_weight=weight) == pytest.approx(
            expected
        )

    def test_rates_take_the_rare_class_as_positive(self, n_classes, weighted):
        true, pred, weight = noisy_labels(n_classes, weighted)
        found = recall_score(true, pred, average=None, sample_weight=weight)[-1]
        rare = n_classes - 1
        passed = recall_score(true != rare, pred != rare, sample_weight=weight)
        rates = (metrics.tp_rate, metrics.tn_rate, metrics.fp_rate)
        assert [
            rate(true, pred, sample_weight=weight) for rate in rates
        ] == pytest.approx([found, passed, 1 - passed])

    def test_report(self, n_classes, weighted):
        true, pred, weight = noisy_labels(n_classes, weighted)
        table = metrics.report(true, pred, sample_weight=weight)
        for rows, average in [
            (list(range(n_classes)), None),
            *[[a, a] for a in ("macro", "micro")],
        ]:
            expected = precision_recall_fscore_support(
                true, pred, average=average, sample_weight=weight
            )
            ours = table.loc[rows, ["precision", "recall", "f1"]].to_numpy().T
            np.testing.assert_allclose(ours, expected[:3])


def test_report_gives_each_class_its_specificity():
    true, pred, _ = noisy_labels(4, weighted=False)
    expected = specificity_score(true, pred, average=None)
    np.testing.assert_allclose(metrics.report(true, pred)["tn_rate"].iloc[:4], expected)


def test_worked_example_of_macro_and_micro_averages():
    table = metrics.report_from_counts(
        tp=[70, 50, 80], fp=[30, 10, 20], fn=[20, 30, 10], tn=[80, 110, 90]
    )[["precision", "recall", "harmonic_f1", "f1"]].round(4)
    assert table.loc["micro"].tolist() == [0.7692] * 4
    assert table.loc["macro"].tolist() == [0.7778, 0.7639, 0.7708, 0.7644]


@pytest.mark.parametrize(
    "container", [list, np.array, pd.Series, pd.Categorical, pl.Series]
)
@pytest.mark.parametrize(
    ("common", "rare"),
    [("ok", "bad"), (True, False), (1, -1), (1, 2), (2**60, 2**60 + 1)],
)
def test_any_labels_in_any_container(container, common, rare):
    true = container([common] * 4 + [rare] * 2)
    pred = [common, common, common, rare, rare, common]
    assert metrics.tp_rate(true, pred) == 0.5
    assert metrics.tp_rate(true, pred, pos_label=common) == 0.75
    assert metrics.g_mean(true, pred) == pytest.approx(np.sqrt(0.5 * 0.75))


def test_balanced_classes_take_the_last_label_as_positive():
    assert metrics.tp_rate([1, 1, 0, 0], [1, 1, 1, 0]) == 1


def test_only_classes_with_weight_in_the_truth_enter_g_mean():
    assert metrics.g_mean([0, 0, 1], [0, 2, 1]) == pytest.approx(np.sqrt(0.5))
    assert metrics.g_mean([0, 1, 2], [0, 1, 0], sample_weight=[1, 1, 0]) == 1
    assert metrics.g_mean([0, 1, 2], [0, 1, 0]) == 0


def test_a_batch_without_rare_rows_has_no_tp_rate():
    assert np.isnan(metrics.tp_rate([0, 0], [0, 0], pos_label=1))
    assert metrics.tn_rate([0, 0], [0, 0], pos_label=1) == 1


@pytest.mark.parametrize("rate", [metrics.tp_rate, metrics.fp_rate, metrics.tn_rate])
def test_a_batch_of_one_class_needs_the_positive_label(rate):
    with pytest.raises(ValueError, match=r"only the class 'ok'.* pos_label"):
        rate(["ok", "ok"], ["ok", "bad"])
    assert metrics.fp_rate(["ok", "ok"], ["ok", "bad"], pos_label="bad") == 0.5


def test_scorer_works_in_cross_validation():
    y, _, noise = noisy_labels(2, weighted=True)
    X = (y + 2 * noise)[:, None]
    ours, theirs = (
        cross_val_score(LogisticRegression(), X, y, scoring=scoring)
        for scoring in (metrics.g_mean_scorer, make_scorer(geometric_mean_score))
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize(
    ("true", "pred", "options", "message"),
    [
        ([0, 1], [0], {}, "y_pred has shape .* each of the 2 rows"),
        ([], [], {}, "one value for each row"),
        ([[0, 1]], [[0, 1]], {}, "one class label for each row"),
        ([0, None], [0, 1], {}, "y_true has 1 missing"),
        ([0, 1], [0.2, 0.9], {}, "y_pred is continuous"),
        ([0, 1], ["0", "1"], {}, "all text or all numbers"),
        ([0, 1], [0, 1], {"pos_label": 2}, "not among the labels"),
        ([0, 1], [0, 1], {"sample_weight": [1]}, "sample_weight has shape"),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "none below zero"),
    ],
)
def test_bad_input_is_refused_with_its_cause(true, pred, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.tp_rate(true, pred, **options)


@pytest.mark.parametrize("learner", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("labels", [("ok", "bad"), (2, 1), (1, 2), (1, -1)])
def test_average_precision_is_that_of_the_rare_class_whatever_its_label(
    make_data, learner, labels
):
    X, y = make_data()
    X, cv = X[:, 3:], KFold(3)
    scorer = pickle.loads(pickle.dumps(metrics.average_precision_scorer))
    found = cross_validate(learner, X, np.array(labels)[y], cv=cv, scoring=scorer)
    expected = cross_val_score(learner, X, y, cv=cv, scoring="average_precision")
    np.testing.assert_allclose(found["test_score"], expected)


@pytest.mark.parametrize("present", [[0, 1, 2], [0, 2]])
def test_average_precision_of_several_classes_is_the_mean_of_those_present(
    make_data, present
):
    X, y = make_data((90, 60, 30))
    model, rows = LogisticRegression().fit(X, y), np.isin(y, present)
    X, y, weights = X[rows], y[rows], np.arange(rows.sum()) % 4
    p = model.predict_proba(X)
    each = [
        average_precision_score(y == k, p[:, k], sample_weight=weights) for k in present
    ]
    found = metrics.average_precision_scorer(model, X, y, sample_weight=weights)
    assert found == pytest.approx(np.mean(each))


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_weighs_average_precision_as_it_does_its_own_scorers(
    make_data, routing
):
    X, y = make_data()
    ours = pickle.loads(pickle.dumps(metrics.average_precision_scorer))
    theirs = make_scorer(average_precision_score, response_method="predict_proba")
    search = GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, cv=2, refit=False)
    search.set_params(scoring={"ours": ours, "theirs": theirs})
    with config_context(enable_metadata_routing=routing):
        if routing:
            search.estimator.set_fit_request(sample_weight=True)
            ours.set_score_request(sample_weight=True)
            theirs.set_score_request(sample_weight=True)
        found = search.fit(
            X[:, 3:], y, sample_weight=1 + np.arange(300) % 7
        ).cv_results_
    np.testing.assert_allclose(found["mean_test_ours"], found["mean_test_theirs"])


def test_average_precision_refuses_pairwise_margins(make_data):
    X, y = make_data((30, 20, 10))
    model = SVC(decision_function_shape="ovo").fit(X, y)
    with pytest.raises(ValueError, match="scores pairs"):
        metrics.average_precision_scorer(model, X, y)
