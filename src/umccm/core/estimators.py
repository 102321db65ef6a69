"""Random seeds, and clones of the user's estimators that are ready for inner fits."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from umccm.core.checks import checked_count

SEED_LIMIT = 2**31  # Every library takes a seed that fits a signed 32-bit integer.
WIDE_SEED_LIMIT = 2**63  # for NumPy's own generators
MAX_RANDOM_STATE = 2**32 - 1  # the largest that scikit-learn takes
N_ENTROPY_WORDS = 4  # This many 32-bit seeds fill NumPy's entropy pool.

# Parameters that name classes by their labels.
_KEYED_BY_LABEL = ("class_weight", "class_weights", "costs", "sampling_strategy")
_HOLDING_A_LABEL = ("constant", "pos_label")
# Those of a parameter search, which hold lists of values for other parameters.
_GRIDS = ("param_grid", "param_distributions")

# A context in which scikit-learn skips its checks, for inner fits that we set up.
unchecked = partial(config_context, assume_finite=True, skip_parameter_validation=True)


def generator(random_state: Any) -> Generator:
    """Return an independent generator; None does not use NumPy's global state."""
    if random_state is None:
        return np.random.default_rng()
    if isinstance(random_state, Generator):
        return np.random.default_rng(random_state.integers(WIDE_SEED_LIMIT))
    if not isinstance(random_state, np.random.RandomState):
        checked_count("random_state", random_state, 0, MAX_RANDOM_STATE)
    # By way of a RandomState, so that a seed and RandomState(seed) give the same fit.
    state = check_random_state(random_state)
    return np.random.default_rng(state.randint(SEED_LIMIT, size=N_ENTROPY_WORDS))


def draw_seed(rng: Generator) -> int:
    """Return a seed for another library's estimator."""
    return int(rng.integers(SEED_LIMIT))


def seeds_from(rng: Generator) -> Iterator[int]:
    """Yield seeds for `seeded_clone`."""
    while True:
        yield draw_seed(rng)


def is_learner(estimator: Any) -> bool:
    """Tell whether an object is a scikit-learn classifier, and not the class of one."""
    has_tags = hasattr(estimator, "__sklearn_tags__")
    return has_tags and not isinstance(estimator, type) and is_classifier(estimator)


def is_imblearn(sampler: Any) -> bool:
    """Whether a sampler is imbalanced-learn's, and so may need labels 0 to k − 1."""
    ancestors = type(sampler).__mro__
    return any(each.__module__.startswith("imblearn.") for each in ancestors)


def seeded_clone(estimator: Any, seeds: Iterator[int], keep_given: bool = False) -> Any:
    """Return a clone in which each `random_state`, outermost first, has the next seed.

    With `keep_given`, only those that are None get one. `decision_function_shape` is
    set to "ovr", so that an SVC gives one score per class, not per pair of classes.
    """
    cloned = clone(estimator, safe=False)
    if hasattr(cloned, "get_params"):
        cloned.set_params(**_seeded_parameters(cloned.get_params(), seeds, keep_given))
        return cloned

    # An object without scikit-learn's interface may still have these attributes.
    names = {"random_state", "decision_function_shape"}.intersection(dir(cloned))
    given = {name: getattr(cloned, name) for name in names}
    for name, value in _seeded_parameters(given, seeds, keep_given).items():
        setattr(cloned, name, value)
    return cloned


def _seeded_parameters(
    given: Mapping[str, Any], seeds: Iterator[int], keep_given: bool
) -> dict[str, Any]:
    """Return the parameters that `seeded_clone` changes, with their new values."""
    changes: dict[str, Any] = {}
    outermost_first = sorted(given, key=lambda key: (key.count("__"), key))
    for key in outermost_first:
        name = _leaf_name(key)
        if name == "random_state" and (given[key] is None or not keep_given):
            changes[key] = next(seeds)
        elif name == "decision_function_shape":
            changes[key] = "ovr"
    return changes


def _leaf_name(key: str) -> str:
    """Return a nested parameter's name without its path: "C" for "svc__C"."""
    return key.rpartition("__")[2]


def for_class_numbers(estimator: Any, classes: Any) -> Any:
    """Return a clone whose parameters name classes by their positions in `classes`.

    Inner estimators are fitted on those numbers, whereas the user wrote labels.
    """
    cloned = clone(estimator)
    changes = {}
    for key, value in cloned.get_params().items():
        translated = _with_class_numbers(key, value, classes)
        if translated is not value:
            changes[key] = translated
    cloned.set_params(**changes)
    return cloned


def _with_class_numbers(key: str, value: Any, classes: Any) -> Any:
    """Replace the labels in a parameter's value; return it unchanged if it has none."""
    name = _leaf_name(key)
    if name in _HOLDING_A_LABEL and value is not None:
        return _class_number(key, value, classes)
    if name in _KEYED_BY_LABEL and isinstance(value, Mapping):
        return {_class_number(key, label, classes): value[label] for label in value}
    if name == "sampling_strategy" and isinstance(value, list):
        return [_class_number(key, label, classes) for label in value]
    if name == "sampling_strategy" and callable(value):
        # The user's function takes labels, and returns {label: rows}.
        return lambda y: _with_class_numbers(key, value(classes[y]), classes)
    if name in _GRIDS and isinstance(value, list):
        return [_grid_with_class_numbers(grid, classes) for grid in value]
    if name in _GRIDS:
        return _grid_with_class_numbers(value, classes)
    return value


def _grid_with_class_numbers(grid: Mapping[str, Any], classes: Any) -> dict[str, Any]:
    """Translate the listed values of a parameter search, and leave distributions."""
    translated = dict(grid)
    for key, values in grid.items():
        if isinstance(values, list | tuple):
            translated[key] = [_with_class_numbers(key, v, classes) for v in values]
    return translated


def _class_number(key: str, label: Any, classes: Any) -> int:
    """Return a label's position; `key` is the parameter that has it, for the error."""
    labels = classes.tolist()
    if label not in labels:
        raise ValueError(f"{key} names {label!r}; the classes are {labels}")
    return int(labels.index(label))
