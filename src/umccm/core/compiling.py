"""Decorators that compile loops over arrays (*kernels*) with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function, fastmath: Any = False) -> _Function:
    """Compile a loop over arrays: serial, free of the GIL, and cached on disk."""
    # Under NumPy's error model a division by zero gives inf, so loops need no test.
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is.
        with suppress(RuntimeError):  # No folder is writable: compile in each process.
            compiled.enable_caching()
    return cast(_Function, compiled)


def for_kernel(array: Any, dtype: type) -> Any:
    """Return an array as contiguous and writable, with a copy only if it takes one.

    numba compiles a kernel again for each layout and type, and for a read-only array.
    `np.require` does the same, but is slow beside the scoring of one row.
    """
    contiguous: Any = np.ascontiguousarray(array, dtype)
    return contiguous if contiguous.flags.writeable else contiguous.copy()


def fused_kernel(function: _Function) -> _Function:
    """Compile a kernel that may use fused multiply-add instructions."""
    return kernel(function, {"contract"})


def summing_kernel(function: _Function) -> _Function:
    """Compile a kernel that may add in any order, so that its sums run in SIMD."""
    return kernel(function, {"reassoc"})  # The rest of fastmath breaks NaN and inf.
