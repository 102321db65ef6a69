"""The array types that cross module borders, and how loops over them are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bits: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Points: TypeAlias = NDArray[np.float32]
Matrix: TypeAlias = Any  # Points, or a SciPy CSR matrix of them
Table: TypeAlias = Any  # whatever the user holds: array, sparse matrix or data frame

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a loop over arrays: serial, free of the GIL, and cached on disk."""
    # Reordering sums lets them run in SIMD; the rest of fastmath breaks NaN and inf.
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc"}}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled.enable_caching()
    return cast(_Function, compiled)
