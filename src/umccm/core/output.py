"""Safe output: atomic file writes, and escaping for terminals and spreadsheets."""

import os
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

_CONTROL = re.compile(
    "["
    "\x00-\x1f\x7f-\x9f"  # Control characters, such as escape.
    "\u202a-\u202e\u2066-\u2069"  # Those that reverse the direction of text.
    "]"
)
_FORMULA_STARTS = ("=", "+", "-", "@")
_SIGNED_NUMBER_OR_SIGN = re.compile(r"[+-](\d*[.,]?\d+([eE][+-]?\d+)?)?")
_KILLED_BY_SIGNAL = 128  # A shell's exit code is this plus the signal's number.


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A device or a pipe is written to, never replaced.
        return
    destination = Path(path).resolve()  # Write through a symlink, and keep the link.
    if not destination.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    # In the same folder, since a rename is atomic only within one file system.
    scratch = destination.with_name(
        f".partial-{secrets.token_hex(6)}{destination.suffix}"
    )
    with _cleaning_up_on_sigterm():
        try:
            scratch.touch(exist_ok=False)
            if destination.exists():
                shutil.copymode(destination, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())  # Or a power cut may leave an empty file.
            scratch.replace(destination)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """Let the block's `finally` clauses run before SIGTERM ends the process.

    By default the signal ends Python at once. A program's own handler is left alone.
    """
    can_set_handler = threading.current_thread() is threading.main_thread()
    if not can_set_handler or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    was_signalled = False

    def leave_the_block(*_: object) -> NoReturn:
        nonlocal was_signalled
        was_signalled = True
        raise SystemExit(_KILLED_BY_SIGNAL + signal.SIGTERM)

    signal.signal(signal.SIGTERM, leave_the_block)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if was_signalled:
            signal.raise_signal(signal.SIGTERM)  # Now it has its usual effect.


def for_terminal(text: object) -> str:
    r"""Escape the control characters that a terminal would obey, and line ends.

    >>> print(for_terminal("a\x1b[2J"))
    a\x1b[2J
    """
    return _CONTROL.sub(lambda found: ascii(found[0]).strip("'"), str(text))


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before a CSV field that a spreadsheet would run as a formula.

    >>> for_spreadsheet("=1+1"), for_spreadsheet("-1")
    ("'=1+1", '-1')
    """
    starts_as_formula = text.lstrip().startswith(_FORMULA_STARTS)
    if starts_as_formula and not _SIGNED_NUMBER_OR_SIGN.fullmatch(text):
        return f"'{text}"
    return text
