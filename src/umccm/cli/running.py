"""What `compare` and `paper` share: the learner, the user's modules and a cluster."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from umccm.cli.options import add_search_options
from umccm.experiments import names

# A comma, unless it is within the name of a point of a grid, as in "depth=2, size=5".
_SEPARATOR = re.compile(r",(?! \w+=)")


def add_run_options(parser: argparse.ArgumentParser, learner: str) -> None:
    """Add the options that `running` reads. `learner` is the command's default."""
    add = parser.add_argument
    add(
        "--learner",
        metavar="NAME",
        default=learner,
        help=f"what follows a sampler: {', '.join(names.LEARNERS)} or module:name "
        "(default: %(default)s)",
    )
    add_search_options(parser)
    add("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")


@contextmanager
def running(args: argparse.Namespace, methods: list[str]) -> Iterator[dict[str, Any]]:
    """Find the user's modules, join the cluster, and yield options for `compare`."""
    learners = split_list(args.learner)
    modules = {name.partition(":")[0] for name in [*methods, *learners] if ":" in name}
    if modules:
        allow_imports_from_here()
    options = {"learner": learners, "n_jobs": args.jobs, "random_state": args.seed}
    options["verbose"] = sys.stderr.isatty()  # A log has no use for a progress bar.
    if args.scheduler is None:
        yield options
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'umccm[dask]'") from None
    from joblib import parallel_config

    with Client(args.scheduler) as client, parallel_config(backend="dask"):
        for module in modules:
            # The workers have the installed libraries, but not the user's own files.
            if Path(f"{module}.py").is_file():
                client.upload_file(f"{module}.py")
        yield options


def allow_imports_from_here() -> None:
    """Let `module:name` find a file in the current folder, as `python` itself would."""
    sys.path.append(str(Path.cwd()))


def split_list(text: str | None) -> list[str]:
    """Split an option such as `--methods rus,smote` into its items."""
    return [item.strip() for item in _SEPARATOR.split(text)] if text else []
