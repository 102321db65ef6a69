"""Check what callers pass to the estimators, and put it in the form used below."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d
from threadpoolctl import ThreadpoolController

from umccm.base.compiled import Floats, Indices
from umccm.base.rows import Rows

MAX_CLASSES = 1000


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False
) -> None:
    """Refuse a parameter that is not a number from `low` to `high`."""
    right_type = isinstance(value, Integral if whole else Real)
    if not right_type or isinstance(value, bool) or not low <= value <= high:
        kind = "a whole number" if whole else "a number"
        span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {kind} {span}; got {value!r}")


def check_running(n_jobs: Any, verbose: Any) -> None:
    """Check the two parameters that change how a fit runs, and not its result."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(
            f"n_jobs must be None, a number of workers, or -1 for all; got {n_jobs!r}"
        )
    if not isinstance(verbose, bool):
        check_number("verbose", verbose, 0, whole=True)


def is_learner(estimator: Any) -> bool:
    """Tell whether an object is a scikit-learn classifier."""
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(
        estimator, type
    )
    return is_estimator and bool(is_classifier(estimator))


def generator(random_state: Any) -> Generator:
    """Return a generator of our own; None leaves NumPy's global state alone."""
    if random_state is None:
        return np.random.default_rng()
    if isinstance(random_state, Generator):
        return np.random.default_rng(random_state.integers(2**63))
    if not isinstance(random_state, np.random.RandomState):
        check_number("random_state", random_state, 0, 2**32 - 1, whole=True)
    return np.random.default_rng(
        check_random_state(random_state).randint(2**31, size=4)
    )


def seeded_clone(estimator: Any, rng: Generator) -> Any:
    """Return a copy whose every `random_state`, nested too, comes from `rng`."""
    copy = clone(estimator)
    names = [n for n in copy.get_params() if n.rpartition("__")[2] == "random_state"]
    return copy.set_params(**{name: int(rng.integers(2**31)) for name in names})


@cache
def _blas() -> Any:
    return ThreadpoolController().select(
        user_api="blas"
    )  # The search for them is slow.


@contextmanager
def lean_fits() -> Iterator[None]:
    """Skip checks already made, and keep results the same for any number of cores."""
    with (
        _blas().limit(limits=1),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        yield


def _one_a_row(name: str, values: Any, n_rows: int) -> Any:
    if np.shape(values) != (n_rows,):
        raise ValueError(
            f"{name} has shape {np.shape(values)} but X has {n_rows} rows; "
            "give one value for each row"
        )
    return values


def _read_labels(y: Any, n_rows: int) -> tuple[Any, Indices]:
    """Return the sorted classes, and each row's position among them."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if hasattr(y, "toarray") or np.shape(y := _plain(y))[1:] not in ((), (1,)):
        raise ValueError(
            f"y has shape {y.shape}, a multi-label or multi-output target; "
            "give one class label for each row"
        )
    y = _one_a_row("y", column_or_1d(y, warn=True), n_rows)
    codes, found = pd.factorize(y)
    if (codes < 0).any():
        raise ValueError(
            f"y has {(codes < 0).sum()} missing (NaN) labels, the first at position "
            f"{codes.argmin()}; drop those rows or label them"
        )
    kind = pd.api.types.infer_dtype(found)
    if kind in ("mixed", "mixed-integer"):
        types = sorted({type(label).__name__ for label in found})
        raise ValueError(f"Unknown label type: y holds {types}; use text or integers")
    if y.dtype != object or kind != "string":
        found = np.array(found.tolist(), None if y.dtype == object else y.dtype)
    if (
        found.dtype.kind == "f"
        and not (np.isfinite(found) & (found == found.round())).all()
    ):
        raise ValueError(
            "Unknown label type: y is continuous, as a regression target is; "
            "give class labels"
        )
    if len(found) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(found)} distinct values, and at most {MAX_CLASSES} classes "
            "are supported; is it a quantity or an identifier?"
        )
    order = found.argsort()
    return found[order], order.argsort()[codes]


def _plain(y: Any) -> Any:
    """Return an array; a list that mixes text and NaN must not become all text."""
    plain = np.asarray(y)
    is_text_list = isinstance(y, list | tuple) and plain.dtype.kind == "U"
    return np.array(y, object) if is_text_list else plain


def _read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights: Floats = _one_a_row(
        "sample_weight", np.asarray(sample_weight, float), n_rows
    )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must hold finite numbers, none below zero")
    if not weights.any():
        raise ValueError("every sample_weight is zero; at least two rows must count")
    return weights / float(weights.max())


def read_rows(
    n_rows: int, y: Any, sample_weight: Any, groups: Any
) -> tuple[Any, Rows, Indices]:
    """Return the classes, and the facts and places of rows of some weight."""
    classes, labels = _read_labels(y, n_rows)
    weights = _read_weights(sample_weight, n_rows)
    numbers = np.arange(n_rows)
    if groups is not None:
        groups = _one_a_row("groups", _plain(groups), n_rows)
    counted = numbers
    if not weights.all():
        counted = np.flatnonzero(weights)
        left, labels = np.unique(labels[counted], return_inverse=True)
        classes, weights, numbers = (
            classes[left],
            weights[counted],
            np.arange(len(labels)),
        )
    if groups is not None:
        numbers = pd.factorize(groups[counted])[0]
        if (numbers < 0).any():
            raise ValueError(
                f"groups has {(numbers < 0).sum()} missing values; give each row one"
            )
    if len(classes) < 2:
        raise ValueError(
            f"y has one class ({classes.tolist()[0]!r}); at least two are needed"
            + (", with weights above zero" if len(counted) < n_rows else "")
        )
    return classes, Rows(labels, weights, numbers, len(classes)), counted
