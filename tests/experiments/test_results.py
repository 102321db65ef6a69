"""Scores of one's own, and selections."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier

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
