"""Scores of one's own, and selections."""

import inspect
from functools import partial, wraps

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC

import umccm
from umccm.experiments.results import Comparison
from umccm.experiments.scores import Score

compare = partial(umccm.compare, learner="logistic", cv=2, verbose=False, report=False)


@pytest.mark.parametrize("labels", [("bad", "ok"), (2, 1)])
def test_own_scores_are_about_the_rare_class_and_are_saved(make_data, tmp_path, labels):
    X, y = make_data()
    scores = {
        "recall": sk.recall_score,
        "specificity": partial(sk.recall_score, pos_label=labels[1]),
        "area": sk.average_precision_score,
        "loss": Score(sk.brier_score_loss, lower_is_better=True),
    }
    data, methods = {"d": (X, np.where(y, *labels))}, [DummyClassifier(), "none"]
    compare(data, methods, scores=scores, metric="loss", out=tmp_path)
    result = Comparison.load(tmp_path)
    built_in = ["tp_rate", "tn_rate", "average_precision", "brier"]
    np.testing.assert_allclose(result.scores[[*scores]], result.scores[built_in])
    assert result.answer()[0].startswith("none has the best mean loss")


def test_a_score_that_fails_loses_no_fit(make_data):
    with pytest.warns(UserWarning, match="the score bad failed.*ZeroDivisionError"):
        result = compare(
            {"d": make_data()}, ["none"], scores={"bad": lambda t, p: 1 / 0}
        )
    assert result.scores["bad"].isna().all() and result.scores["g_mean"].notna().all()


def test_a_selection_is_the_comparison_of_those_alone(make_data):
    data = {name: make_data(seed) for seed, name in enumerate("abc")}
    whole = compare(data, ["none", "rus", "ros", "smote"])
    methods = ["smote", "rus", "ros"]
    part, alone = (
        whole.select(methods, ["c", "a"]),
        compare({k: data[k] for k in "ca"}, methods),
    )
    for question in ("table", "ranks", "std", "significance", "bayesian"):
        pd.testing.assert_frame_equal(*(getattr(r, question)() for r in (part, alone)))
    assert part.answer() == alone.answer()
    assert whole.table().shape == (3, 4)
    with pytest.raises(ValueError, match=r"one of \['none', .*got 'enn'"):
        whole.select(["enn"])


@pytest.mark.parametrize("metric", ["g_mean", "brier"])
def test_the_bayesian_test_knows_which_way_is_better(make_data, metric):
    data = {str(seed): make_data(seed) for seed in range(6)}
    result = compare(data, ["none", DummyClassifier()])
    assert result.bayesian(metric).loc["DummyClassifier", "better"] > 0.95
    assert result.bayesian(metric, rope=1).loc["DummyClassifier", "equivalent"] == 1
    assert result.select(datasets="0").bayesian().empty


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weights", [(0.8, 0.2), (0.6, 0.2, 0.2)])
def test_a_loss_ranks_the_lowest_first_unless_told_otherwise(make_data, weights):
    scores = {
        "hits": sk.accuracy_score,
        "misses": sk.zero_one_loss,
        "log_loss": sk.log_loss,
        "reversed": Score(sk.zero_one_loss, lower_is_better=False),
    }
    data = {"d": make_data(weights=weights)}
    result = compare(data, [DummyClassifier(), "none"], scores=scores)
    assert [result.ranks(name).loc["d", "none"] for name in scores] == [1, 1, 1, 2]
    assert "misses" in repr(result.select(metric="misses"))


@pytest.mark.parametrize("weights", [(0.8, 0.2), (0.6, 0.2, 0.2)])
def test_log_losses_get_probabilities_whatever_their_signature(make_data, weights):
    @wraps(sk.log_loss)
    def log_loss(y_true, y_pred):
        return sk.log_loss(y_true, y_pred)

    # So scikit-learn 1.6 names its parameters.
    log_loss.__signature__ = inspect.signature(lambda y_true, y_pred: None)
    scores = {"plain": sk.log_loss, "old": log_loss, "bound": partial(log_loss)}
    scores["d2"] = sk.d2_log_loss_score
    result = compare({"d": make_data(weights=weights)}, ["none"], scores=scores)
    tested = result.predictions("d", "none").query("fold == 0")
    true, probabilities = tested["true"], tested.filter(like="probability").to_numpy()
    loss = -np.log(probabilities[np.arange(len(true)), true]).mean()
    shares = np.bincount(true) / len(true)
    d2 = 1 - loss / -(shares @ np.log(shares))
    found = result.scores.loc[0, [*scores]].tolist()
    assert found == pytest.approx([loss, loss, loss, d2], rel=1e-5)


def test_the_hinge_loss_gets_decisions_and_is_empty_without_them(make_data):
    result = compare(
        {"d": make_data()}, [SVC(), "none"], scores={"hinge": sk.hinge_loss}
    )
    tested = result.predictions("d", "SVC").query("fold == 0")
    margins = (2 * tested["true"] - 1) * tested["decision_1"]
    assert result.scores["hinge"][0] == pytest.approx(np.maximum(1 - margins, 0).mean())
    assert np.isnan(result.table("hinge").loc["d", "none"])
    assert result.metrics["hinge"].lower_is_better
