"""Validate parameters. An error names the parameter and the values that it accepts."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def checked_number(
    name: str, value: Any, low: float, high: float = np.inf, kind: Any = Real
) -> float:
    """Return a parameter as a float, or refuse it."""
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if is_number and low <= value <= high:  # NaN fails both comparisons.
        return float(value)
    noun = "a whole number" if kind is Integral else "a number"
    span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
    raise ValueError(f"{name} must be {noun} {span}; got {value!r}")


def checked_count(name: str, value: Any, low: int, high: float = np.inf) -> int:
    """Return a parameter as an int, or refuse it."""
    checked_number(name, value, low, high, Integral)
    return int(value)


def checked_choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    """Return a parameter if it is one of the choices, or refuse it."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}")
    return value


def check_running(n_jobs: Any, verbose: Any) -> None:
    """Validate `n_jobs` and `verbose`, which never affect a fit's result."""
    is_worker_count = isinstance(n_jobs, Integral) and n_jobs != 0
    if n_jobs is not None and not is_worker_count:
        raise ValueError(
            f"n_jobs must be None, a number of workers, or -1 for all; got {n_jobs!r}"
        )
    if not isinstance(verbose, bool | np.bool_):
        checked_count("verbose", verbose, 0)
