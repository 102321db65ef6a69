"""Check what callers pass to the estimators, and put it in the form used below."""

from collections import Counter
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


def checked_number(name: str, value: Any, low: float, high: float = np.inf) -> float:
    """Return a parameter as a float, or refuse it."""
    return float(_checked(name, value, Real, "a number", low, high))


def checked_count(name: str, value: Any, low: int, high: float = np.inf) -> int:
    """Return a parameter as an int, or refuse it."""
    return int(_checked(name, value, Integral, "a whole number", low, high))


def _checked(
    name: str, value: Any, kind: Any, noun: str, low: float, high: float
) -> Any:
    if (
        not isinstance(value, kind)
        or isinstance(value, bool)
        or not low <= value <= high
    ):
        span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {noun} {span}; got {value!r}")
    return value


def check_running(n_jobs: Any, verbose: Any) -> None:
    """Check the two parameters that change how a fit runs, and not its result."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(
            f"n_jobs must be None, a number of workers, or -1 for all; got {n_jobs!r}"
        )
    if not isinstance(verbose, bool | np.bool_):
        checked_count("verbose", verbose, 0)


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
        checked_count("random_state", random_state, 0, 2**32 - 1)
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
    """Find the BLAS libraries, which takes milliseconds, only once."""
    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> Any:
    """A context in which results are the same on any number of cores."""
    return _blas().limit(limits=1)


def unchecked() -> Any:
    """A context in which scikit-learn skips checks, for inner fits that we set up."""
    return config_context(assume_finite=True, skip_parameter_validation=True)


def check_column_names(table: Any) -> None:
    """Refuse names that scikit-learn cannot record."""
    names = list(getattr(table, "columns", []))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has several columns named {repeated[0]!r}; rename them")
    if len({isinstance(name, str) for name in names}) > 1:
        raise ValueError(
            "X has column names of text and of other types; "
            "use X.columns = X.columns.astype(str)"
        )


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
    if is_text_list or plain.dtype.kind == "T":
        return np.array(y, object)
    return plain.astype(plain.dtype.newbyteorder("="), copy=False)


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
    # Beside the heaviest, far lighter rows would vanish in rounding, classes with them.
    return np.where(weights > 0, np.maximum(weights / weights.max(), 1e-9), 0)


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
