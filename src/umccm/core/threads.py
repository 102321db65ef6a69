"""Hold BLAS to one thread, so that results are the same on any number of cores."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import lru_cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

# BLAS's limit belongs to the process, so fits that overlap in threads share it.
_lock = Lock()
_limits = ExitStack()  # Closing it restores the limits from before the first block.
_holders: list[None] = []  # one item for each `one_thread` block that is open


@contextmanager
def one_thread(user_api: str | None = "blas") -> Iterator[None]:
    """Limit BLAS until the last such block has ended; with None, limit OpenMP too."""
    with _lock:
        pools = _pools(len(sys.modules), "blas")
        if any(pool.num_threads != 1 for pool in pools.lib_controllers):
            _limits.callback(_restore, pools.limit(limits=1))
            # threadpoolctl lets only this thread set OpenBLAS's limit, until one of its
            # `with` blocks ends. So we end one that changes nothing, and then whichever
            # thread is the last can restore the limit.
            _restore(pools.limit())
        _holders.append(None)
    try:
        # OpenMP's limit belongs to the calling thread, which must lift it itself.
        openmp = None if user_api else _pools(len(sys.modules), "openmp")
        with openmp.limit(limits=1) if openmp else nullcontext():
            yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limits.close()


def _restore(limit: Any) -> None:
    """Undo a limit of threadpoolctl's, as the end of its `with` block does."""
    with limit:
        pass


@lru_cache(maxsize=2)  # for BLAS and for OpenMP
def _pools(n_modules: int, user_api: str) -> Any:
    """Return the thread pools of the loaded libraries of one kind.

    Finding them takes milliseconds. Only an import can add one, so the number of
    imported modules serves as the cache's key.
    """
    return ThreadpoolController().select(user_api=user_api)
