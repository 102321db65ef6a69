"""Named methods that are another estimator with other settings."""

from typing import Any

import numpy as np
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.under_sampling import RandomUnderSampler
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import TunedThresholdClassifierCV

import umccm
from umccm.experiments.baselines.ensembles import like_c45
from umccm.metrics import g_mean_scorer

PRINTED_SETTINGS: dict[str, Any] = {
    "operators": "paper",
    "n_subpopulations": 5,
    "max_iter": 200,
    "n_iter_no_change": 1,  # The paper stops at the first generation without a gain.
    "edit_minority": True,
}
# `tuned` tries these thresholds. They are evenly spaced in log odds, to resolve small
# probabilities too. scikit-learn's default grid spans each inner fold's probabilities,
# and fails on a fold where they are all equal.
PROBABILITY_THRESHOLDS = expit(np.linspace(-8, 8, 101))


def as_printed(**changes: Any) -> Any:
    """The sampler as the paper prints it, except for the given parameters."""
    return umccm.UMCCMSampler(**(PRINTED_SETTINGS | changes))


def without_formulas() -> Any:
    """The classifier on the given columns: the control for those that it invents."""
    return umccm.UMCCMClassifier(max_formulas=0)


def without_search() -> Any:
    """The classifier on random subsets: the control for its search for rows."""
    return umccm.UMCCMClassifier(sampler=RandomUnderSampler())


class BagSampler(RandomUnderSampler):
    """Random under-sampling of a bootstrap sample, which may have missed a class."""

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return a sample of one class as it is, where the library's would raise."""
        if len(np.unique(y)) > 1:
            return tuple(super().fit_resample(X, y))
        self.sample_indices_ = np.arange(len(y))
        return X, y


def balanced_bagging() -> Any:
    """imbalanced-learn's ensemble, made to accept a bag without a rare row."""
    return BalancedBaggingClassifier(sampler=BagSampler())


def under_bagging() -> Any:
    """KEEL's UnderBagging: all rare rows, and as many others drawn with replacement."""
    return BalancedBaggingClassifier(like_c45(), bootstrap=False, replacement=True)


def weighted_lightgbm() -> Any:
    """LightGBM at its defaults, with each class weighing the same."""
    from lightgbm import LGBMClassifier  # The other variants need not wait for it.

    return LGBMClassifier(class_weight="balanced", verbose=-1)


def class_weighted(learner: Any) -> Any:
    """The learner, with each class weighing the same."""
    # In a pipeline, the parameter's name begins with its step's.
    keys = [key for key in learner.get_params() if key.endswith("class_weight")]
    if not keys:
        raise ValueError(
            f"class-weights needs a learner with class_weight, which "
            f"{type(learner).__name__} lacks; choose another, such as forest"
        )
    return clone(learner).set_params(**dict.fromkeys(keys, "balanced"))


def tuned(learner: Any) -> Any:
    """The learner, with its threshold tuned for G-means on the training rows."""
    tuner = TunedThresholdClassifierCV(learner, scoring=g_mean_scorer)
    if hasattr(learner, "predict_proba"):
        tuner.set_params(thresholds=PROBABILITY_THRESHOLDS)
    return tuner
