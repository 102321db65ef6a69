"""Named methods that are another estimator with other settings."""

from typing import Any

from sklearn.base import clone
from sklearn.model_selection import TunedThresholdClassifierCV

import umccm
from umccm.metrics import g_mean_scorer

PRINTED_SETTINGS: dict[str, Any] = {
    "operators": "paper",
    "max_iter": 200,
    "n_iter_no_change": 1,  # The paper stops at the first generation without a gain.
    "edit_minority": True,
}


def as_printed(**changes: Any) -> Any:
    """The sampler as the paper prints it, but for the given parameters."""
    return umccm.UMCCMSampler(**(PRINTED_SETTINGS | changes))


def without_formulas() -> Any:
    """The classifier on the given columns: the control for those that it invents."""
    return umccm.UMCCMClassifier(max_formulas=0)


def without_search() -> Any:
    """The classifier on random subsets: the control that for its search for rows."""
    # The other variants need not wait for imbalanced-learn to load.
    from imblearn.under_sampling import RandomUnderSampler

    return umccm.UMCCMClassifier(sampler=RandomUnderSampler())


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
    return TunedThresholdClassifierCV(learner, scoring=g_mean_scorer)
