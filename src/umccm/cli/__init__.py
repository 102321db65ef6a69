"""The ``umccm`` command.

Each command is a module with ``HELP``, ``add_arguments(parser)`` and ``run(args)``.
They import the library inside ``run``, so that ``--help`` does not wait for it.
"""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import umccm
from umccm.cli import compare, fit, paper, predict, resample
from umccm.cli.tables import tell

_COMMANDS = {
    "fit": fit,
    "predict": predict,
    "resample": resample,
    "compare": compare,
    "paper": paper,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"{self.prog}: {message} (see {self.prog} --help)")
        self.exit(2)


class _Version(argparse.Action):
    """Look the version up only when it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"umccm {umccm.__version__}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="umccm", description=umccm.__doc__)
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.HELP, description=module.HELP)
        )
    return parser


def _run(args: argparse.Namespace) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label may not fit ASCII.
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"note: {message}")
        _COMMANDS[args.command].run(args)
    sys.stdout.flush()


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines())


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    try:
        args = _parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        _run(args)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, MemoryError) as error:
        tell(f"umccm {args.command}: {_explain(error)}")
        return 1
    return 0
