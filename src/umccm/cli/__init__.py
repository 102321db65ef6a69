"""The ``umccm`` command.

Each command is a module with ``HELP``, ``add_arguments(parser)`` and ``run(args)``,
which may return an exit code. They import the library inside ``run``, so that
``--help`` does not wait for it.
"""

import argparse
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import umccm
from umccm.cli import compare, evaluate, export, fit, paper, predict, resample
from umccm.cli.options import tell, tell_notes, with_flags

_COMMANDS = (fit, predict, evaluate, export, resample, compare, paper)
# The garbage collector runs only after this many new objects; `start` says why.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# Exit codes. The last two are a shell's for SIGINT and SIGPIPE.
_FAILED, _WRONG_USAGE, _INTERRUPTED, _OUTPUT_CLOSED = 1, 2, 130, 141


class _Parser(argparse.ArgumentParser):
    """A parser that reports a mistake in one line, without the whole usage."""

    def error(self, message: str) -> NoReturn:
        tell(f"{self.prog}: {message} (see {self.prog} --help)")
        self.exit(_WRONG_USAGE)


class _Version(argparse.Action):
    """Looks the version up only when it is asked for, since that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"umccm {umccm.__version__}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="umccm", description=umccm.__doc__)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.HELP, description=module.HELP)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    return parser


def _explain(error: Exception, args: argparse.Namespace) -> str:
    """Say in one line what went wrong."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return " ".join(with_flags(error, args).splitlines())


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    try:
        args = _parser().parse_args(argv)
    except SystemExit as stop:  # After --help, --version or a mistake.
        return int(stop.code or 0)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label may not fit ASCII.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda warning, *_: tell_notes([warning], args)
            code = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # The reader closed the pipe, as `head` does.
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _OUTPUT_CLOSED
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        tell(f"umccm {args.command}: {_explain(error, args)}")
        return _FAILED
    return code or 0


def start() -> NoReturn:
    """Run the command as a process of its own, and end that process."""
    # Python would search the libraries' objects for cycles, over and over as they are
    # imported and once more on its way out. That takes a third of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    code = main()
    gc.freeze()
    sys.exit(code)
