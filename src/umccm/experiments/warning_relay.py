"""Show each warning of a comparison once, however many folds and workers raise it."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Hide the repeats of a warning, in all threads of this process.

    Python's default filter would do so, but forgets what it has shown whenever any code
    enters `catch_warnings`, as scikit-learn does in nearly every fit.
    """
    show = warnings.showwarning
    shown = set()

    def show_if_new(message: Any, category: Any, *source: Any, **more: Any) -> None:
        if (category, str(message)) not in shown:
            shown.add((category, str(message)))
            show(message, category, *source, **more)

    with warnings.catch_warnings():
        warnings.showwarning = show_if_new
        yield


@contextmanager
def held_for(caller_pid: int) -> Iterator[list[Warning]]:
    """In a worker process, put warnings into a list for the caller to raise again.

    Only plain `UserWarning`s are held, which ours are: a library's own class may not
    survive pickling. In the caller's own process nothing is held. There
    `each_warning_once` sees every warning, and `catch_warnings` is not thread-safe.
    """
    held: list[Warning] = []
    if os.getpid() == caller_pid:
        yield held
        return
    show = warnings.showwarning

    def hold_or_show(message: Any, category: Any, *source: Any, **more: Any) -> None:
        if category is UserWarning:
            held.append(message)
        else:
            show(message, category, *source, **more)

    with warnings.catch_warnings():
        warnings.showwarning = hold_or_show
        yield held
