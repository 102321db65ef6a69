"""What both classifiers share."""

import inspect

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from umccm import UMCCMClassifier, UMCCMPrototypeClassifier

NOISE = np.random.default_rng(0).normal(size=(300, 2))
COMMITTEE = UMCCMClassifier(n_estimators=4, random_state=0)
PROTOTYPES = UMCCMPrototypeClassifier(max_iter=1, random_state=0)


@pytest.mark.filterwarnings("ignore:oob_score_ is NaN")
@pytest.mark.parametrize(
    ("model", "n_rare", "parameters", "reason"),
    [
        (COMMITTEE, 30, {"operating_point": {"precision": 0.99}}, "no cut gives"),
        (COMMITTEE, 1, {"operating_point": {"recall": 0.5}}, "too few rows"),
        (COMMITTEE, 30, {"operating_point": {"cut": 0.5, "label": "x"}}, "label"),
        (COMMITTEE, 30, {"costs": {"x": 1}}, "costs names"),
        (PROTOTYPES, 30, {"operating_point": {"recall": 0.5}}, "no held-out rows"),
    ],
)
def test_a_model_that_cannot_decide_is_still_shown(model, n_rare, parameters, reason):
    model = clone(model).fit(NOISE, np.arange(300) < n_rare).set_params(**parameters)
    (changed,) = parameters
    assert changed in repr(model)
    assert changed in estimator_html_repr(model)
    assert changed in estimator_html_repr(make_pipeline(model))
    assert clone(model).get_params()[changed] == parameters[changed]
    assert "classes_" in dir(model)
    assert "classes_" in dict(inspect.getmembers(model))
    assert not hasattr(model, "cut_")
    assert not hasattr(model, "costs_")

    # Whoever asks for the decision is still told why there is none.
    with pytest.raises(ValueError, match=reason):
        _ = model.cut_
    with pytest.raises(ValueError, match=reason):
        model.predict(NOISE)


@pytest.mark.parametrize("model", [COMMITTEE, PROTOTYPES])
def test_an_unfitted_model_has_no_decision(model):
    assert not any(hasattr(model, name) for name in ("label_", "cut_", "costs_"))
    with pytest.raises(NotFittedError):
        model.predict(NOISE)
