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
Block: TypeAlias = NDArray[np.float32]  # (columns, rows): loops run along the rows
Matrix: TypeAlias = Any  # Points, or a SciPy CSR matrix of them
Table: TypeAlias = Any  # whatever the user holds: array, sparse matrix or data frame

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function, fastmath: Any = False) -> _Function:
    """Compile a loop over arrays: serial, free of the GIL, and cached on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled.enable_caching()
    return cast(_Function, compiled)


def summing_kernel(function: _Function) -> _Function:
    """Compile a kernel that may add in any order, so that its sums run in SIMD."""
    return kernel(function, {"reassoc"})  # The rest of fastmath breaks NaN and inf.
