"""Seeds, and the copies through which other people's estimators are fitted."""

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

# Parameters that name classes by their labels.
_BY_LABEL = ("class_weight", "class_weights", "costs", "sampling_strategy")
_A_LABEL = ("constant", "pos_label")

# A context in which scikit-learn skips its checks, for inner fits that we set up.
unchecked = partial(config_context, assume_finite=True, skip_parameter_validation=True)


def generator(random_state: Any) -> Generator:
    """Return a generator of our own; None leaves NumPy's global state alone."""
    if random_state is None:
        return np.random.default_rng()
    if isinstance(random_state, Generator):
        return np.random.default_rng(random_state.integers(2**63))
    if not isinstance(random_state, np.random.RandomState):
        checked_count("random_state", random_state, 0, 2**32 - 1)
    entropy = check_random_state(random_state).randint(2**31, size=4)
    return np.random.default_rng(entropy)


def draw_seed(rng: Generator) -> int:
    """Return a seed for another library's estimator."""
    return int(rng.integers(SEED_LIMIT))


def seeds_from(rng: Generator) -> Iterator[int]:
    """Yield seeds for `seeded_clone`."""
    while True:
        yield draw_seed(rng)


def is_learner(estimator: Any) -> bool:
    """Tell whether an object is a scikit-learn classifier."""
    has_tags = hasattr(estimator, "__sklearn_tags__")
    return has_tags and not isinstance(estimator, type) and is_classifier(estimator)


def is_imblearn(sampler: Any) -> bool:
    """Tell imbalanced-learn's samplers, some of which need labels from 0 to k − 1."""
    return any(c.__module__.startswith("imblearn.") for c in type(sampler).__mro__)


def seeded_clone(estimator: Any, seeds: Iterator[int], keep_given: bool = False) -> Any:
    """Return a copy in which each `random_state`, outermost first, has the next seed.

    Its decision function gives one score a class, never one for each pair of them.
    """
    copy = clone(estimator, safe=False)
    is_plain = not hasattr(copy, "get_params")
    attributes = {*dir(copy)} & {"random_state", "decision_function_shape"}
    given = {a: getattr(copy, a) for a in attributes} if is_plain else copy.get_params()
    changes: dict[str, Any] = {}
    for key in sorted(given, key=lambda key: (key.count("__"), key)):
        name = key.rpartition("__")[2]
        if name == "random_state" and (given[key] is None or not keep_given):
            changes[key] = next(seeds)
        elif name == "decision_function_shape":
            changes[key] = "ovr"
    if is_plain:
        for key, value in changes.items():
            setattr(copy, key, value)
        return copy
    copy.set_params(**changes)
    return copy


def for_class_numbers(estimator: Any, classes: Any) -> Any:
    """Return a copy whose parameters name classes by their positions in `classes`."""
    numbers = {label: k for k, label in enumerate(classes.tolist())}

    def number(key: str, label: Any) -> int:
        if label not in numbers:
            raise ValueError(f"{key} names {label!r}; the classes are {[*numbers]}")
        return numbers[label]

    def renamed(key: str, value: Any) -> Any:
        name = key.rpartition("__")[2]
        if name in _A_LABEL and value is not None:
            return number(key, value)
        if name in _BY_LABEL and isinstance(value, Mapping):
            return {number(key, label): each for label, each in value.items()}
        if name == "sampling_strategy" and isinstance(value, list):
            return [number(key, label) for label in value]
        if name == "sampling_strategy" and callable(value):
            return lambda y: renamed(key, value(classes[y]))
        if name in ("param_grid", "param_distributions"):
            if isinstance(value, list):
                return [renamed(key, grid) for grid in value]
            lists = {k: v for k, v in value.items() if isinstance(v, list | tuple)}
            return value | {k: [renamed(k, x) for x in v] for k, v in lists.items()}
        return value

    copy = clone(estimator)
    given = copy.get_params()
    new = {key: renamed(key, value) for key, value in given.items()}
    copy.set_params(**{key: new[key] for key in new if new[key] is not given[key]})
    return copy
