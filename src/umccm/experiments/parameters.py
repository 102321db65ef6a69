"""Read and set the parameters of a method, be it an estimator or a plain object."""

import copy
from collections.abc import Mapping
from typing import Any

from sklearn.base import clone

from umccm.classifier import UMCCMClassifier
from umccm.sampler import UMCCMSampler


def parameters_of(method: Any, deep: bool = True) -> dict[str, Any]:
    """Return an estimator's parameters, or a plain object's public attributes."""
    if hasattr(method, "get_params"):
        return dict(method.get_params(deep=deep))
    attributes = [*getattr(method, "__dict__", ()), *getattr(method, "__slots__", ())]
    return {
        name: getattr(method, name)
        for name in attributes
        if not name.startswith("_") and hasattr(method, name)  # A slot may be empty.
    }


def with_parameters(method: Any, changes: Mapping[str, Any]) -> Any:
    """Return a clone with some parameters changed."""
    cloned = clone(method, safe=False)
    if hasattr(cloned, "set_params"):
        # Setting `sampler__alpha` would write to a `sampler` that other clones share.
        cloned.set_params(**copy.deepcopy(dict(changes)))
    else:
        vars(cloned).update(changes)
    return cloned


def with_budget(method: Any, max_evaluations: int) -> Any:
    """Give the budget to each search in a method."""
    # Our classifier has no budget of its own. It takes that of its `sampler`.
    for prefix, estimator in _nested_estimators(method).items():
        if isinstance(estimator, UMCCMClassifier) and estimator.sampler is None:
            method = with_parameters(method, {f"{prefix}sampler": UMCCMSampler()})
    changes = {
        f"{prefix}max_evaluations": max_evaluations
        for prefix, estimator in _nested_estimators(method).items()
        if "max_evaluations" in parameters_of(estimator, deep=False)
    }
    return with_parameters(method, changes) if changes else method


def _nested_estimators(method: Any) -> dict[str, Any]:
    """Return the method and the estimators in it, by the prefix of their parameters."""
    by_prefix = {"": method}
    if hasattr(method, "get_params"):
        for name, value in method.get_params(deep=True).items():
            if hasattr(type(value), "get_params"):  # an estimator, and not its class
                by_prefix[f"{name}__"] = value
    return by_prefix
