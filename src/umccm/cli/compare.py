"""``umccm compare``: cross-validate methods on data sets."""

import argparse
import ast
import re
import sys
import textwrap
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import umccm
from umccm.cli.options import (
    add_search_options,
    add_table_options,
    load_training_table,
    tell,
)
from umccm.core.output import for_terminal
from umccm.experiments import names

if TYPE_CHECKING:
    from umccm.experiments.results import Comparison

HELP = "Cross-validate UMCCM and other methods, and test the differences."
# The options that go with --from.
_REPORTING = ("saved", "data", "methods", "control", "metric", "scores", "rope", "out")


class _Data(NamedTuple):
    X: Any
    y: Any
    groups: Any = None
    partitions: Any = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="*",
        metavar="DATA",
        help="table files (FILE:COL names that file's column of labels), folders of "
        "KEEL partitions, flag, or (by default all of) " + ", ".join(names.PAPER_DATA),
    )
    usual = ",".join(names.DEFAULT_METHODS)
    add("--methods", metavar="A,B", help=f"see below (default: {usual})")
    add("--control", metavar="A", help="tested against the others (default: the first)")
    add("--metric", metavar="SCORE", help="ranks go by it (default: g_mean)")
    add("--scores", metavar="A,B", help="functions of your own, each as module:name")
    add(
        "--rope",
        type=float,
        metavar="GAP",
        help=f"a gap that the Bayesian test calls no gap (default: {names.ROPE})",
    )
    add(
        "--grid",
        action="append",
        metavar="NAME=A,B",
        help="run the methods that have this parameter at each value; may be repeated",
    )
    add("--max-evaluations", type=int, metavar="N", help="one budget for every search")
    add("--seeds", type=int, default=1, metavar="N", help="fits a fold (default: 1)")
    add("--folds", type=int, metavar="N", help="(default: 5)")
    add("--repeats", type=int, default=1, metavar="N", help="(default: 1)")
    add("--positive", metavar="LABEL", help="the positive class (default: the rarest)")
    add(
        "--noise",
        type=float,
        default=0,
        metavar="SHARE",
        help="of rare training labels to swap",
    )
    add("--out", type=Path, metavar="DIR", help="save results here, and resume from it")
    add(
        "--from",
        dest="saved",
        type=Path,
        metavar="DIR",
        help="fit nothing: report these saved results, or DATA and --methods of them",
    )
    add_run_options(parser, learner="forest")
    add_table_options(parser)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    methods = {
        **names.METHODS,
        **names.LEARNER_METHODS,
        "module:name": ("your own classifier or sampler", ""),
    }
    listed = "".join(f"  {name:18}{text}\n" for name, (text, _) in methods.items())
    scores = textwrap.fill(
        ", ".join(names.METRICS), initial_indent="  ", subsequent_indent="  "
    )
    parser.epilog = f"methods:\n{listed}\nscores:\n{scores}"


def add_run_options(parser: argparse.ArgumentParser, learner: str) -> None:
    """Add the options that `running` reads."""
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
    learners = _listed(args.learner)
    own = {m.partition(":")[0] for m in [*methods, *learners] if ":" in m}
    if own:
        sys.path.append(str(Path.cwd()))
    options = {"learner": learners, "n_jobs": args.jobs, "random_state": args.seed}
    if args.scheduler is None:
        yield options
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'umccm[dask]'") from None
    from joblib import parallel_config

    with Client(args.scheduler) as client, parallel_config(backend="dask"):
        for module in own:
            if Path(f"{module}.py").is_file():
                client.upload_file(f"{module}.py")
        yield options


def run(args: argparse.Namespace) -> None:
    result = _select(args) if args.saved else _compare(args)
    if result.scores["error"].all():
        raise ValueError("every method failed")
    _show(result)
    if args.out:
        tell(f"wrote {args.out / 'report.html'}, with its tables and figures")


def _compare(args: argparse.Namespace) -> "Comparison":
    data = {
        name: _load(given, args)
        for name, given in _name(args.data or names.PAPER_DATA).items()
    }
    methods = _listed(args.methods) or [*names.DEFAULT_METHODS]
    if args.repeats != 1 and any(each.partitions for each in data.values()):
        raise ValueError("ready-made partitions cannot be repeated; drop --repeats")
    if args.folds is not None and all(each.partitions for each in data.values()):
        tell("note: --folds has no effect on ready-made partitions")
    with running(args, methods) as options:
        return umccm.compare(
            {name: (each.X, each.y) for name, each in data.items()},
            methods,
            cv={name: each.partitions or args.folds for name, each in data.items()},
            repeats=args.repeats,
            groups={name: each.groups for name, each in data.items()},
            control=_short(args.control),
            metric=_short(args.metric or "g_mean"),
            scores=_scores(args),
            rope=names.ROPE if args.rope is None else args.rope,
            grid=args.grid and dict(map(_grid_line, args.grid)),
            max_evaluations=args.max_evaluations,
            seeds=args.seeds,
            pos_label={
                name: _label(args.positive, each.y) for name, each in data.items()
            },
            noise=args.noise,
            out=args.out,
            **options,
        )


def _select(args: argparse.Namespace) -> "Comparison":
    from umccm.experiments.report import write_report
    from umccm.experiments.results import Comparison

    plain = argparse.ArgumentParser()
    add_arguments(plain)
    for name, default in vars(plain.parse_args([])).items():
        if name not in _REPORTING and getattr(args, name) != default:
            flag = name.replace("_", "-")
            raise ValueError(f"--from fits nothing, so --{flag} has no effect; drop it")
    result = Comparison.load(args.saved).with_scores(_scores(args))
    run = result.record
    result = result.select(
        [_short(name, run.methods) for name in _listed(args.methods)] or None,
        [d if d in run.datasets else _stem(d) for d in args.data] or None,
        control=_short(args.control, run.methods),
        metric=_short(args.metric),
        rope=args.rope,
    )
    for note in result.notes:
        tell(f"note: {note}")
    if args.out:
        write_report(result, args.out)
    return result


def _listed(text: str | None) -> list[str]:
    """Split at commas, but not at those within the name of a point of a grid."""
    parts = re.split(r",(?! \w+=)", text) if text else []
    return [part.strip() for part in parts]


def _short(given: str | None, known: Container[str] = ()) -> Any:
    """The name that `module:name` goes by in the results."""
    return given if given is None or given in known else given.rpartition(":")[2]


def _scores(args: argparse.Namespace) -> dict[str, Any]:
    from umccm.experiments.methods import load

    paths = _listed(args.scores)
    if paths:
        sys.path.append(str(Path.cwd()))
    return {_short(path): load(path) for path in paths}


def _grid_line(text: str) -> tuple[str, dict[str, Any]]:
    name, _, values = text.partition("=")
    if not values:
        raise ValueError(
            f"--grid {text} has no values; write it like alpha=1/2,2/3,0.8"
        )
    return name, {label: _value(label) for label in _listed(values)}


def _value(text: str) -> Any:
    """Read a Python literal or a fraction; anything else is text."""
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    with suppress(ValueError, ZeroDivisionError):
        return float(Fraction(text))
    return text


def _name(given: Any) -> dict[str, str]:
    """Call each data set by its file's name, or by its path where names clash."""
    paths = list(dict.fromkeys(given))
    short = [_stem(path) for path in paths]
    pairs = zip(short, paths, strict=True)
    return {name if short.count(name) == 1 else path: path for name, path in pairs}


def _stem(given: str) -> str:
    path = Path(_with_target(given)[0])
    return path.resolve().name if path.is_dir() else path.stem


def _with_target(given: str) -> tuple[str, str | None]:
    """Split `FILE:COL`. Either may hold a colon, so the file is the one that exists."""
    for end in (len(given), *(i for i, mark in enumerate(given) if mark == ":")):
        if Path(given[:end]).is_file():
            return given[:end], given[end + 1 :] or None
    return given, None


def _load(given: str, args: argparse.Namespace) -> _Data:
    from umccm.experiments.partitions import read_partitions

    def read(path: Path) -> tuple[Any, Any]:
        table = load_training_table(path, args, name_it=True)
        return table.X, table.y

    given, target = _with_target(given)
    if target:
        args = argparse.Namespace(**vars(args) | {"target": target})
    bundled, folder = given in (*names.PAPER_DATA, "flag"), Path(given).is_dir()
    if args.groups and (bundled or folder):
        raise ValueError(f"--groups applies to table files, and {given} is not one")
    if bundled:
        if args.target or args.ignore or args.keep or args.text or args.time:
            raise ValueError(
                f"{given} is built in; drop --target, --ignore, --keep, --text "
                "and --time"
            )
        return _Data(*getattr(umccm.datasets, f"load_{given}")())
    if folder:
        X, y, partitions = read_partitions(given, read)
        return _Data(X, y, partitions=partitions)
    if not Path(given).exists():
        raise ValueError(
            f"{given} is neither a file nor one of {', '.join(names.PAPER_DATA)}, flag"
        )
    table = load_training_table(given, args, name_it=len(args.data) > 1)
    return _Data(table.X, table.y, table.groups)


def _label(text: str | None, y: Any) -> Any:
    """The label that is spelt as `text`, which may be a number in `y`."""
    from umccm.parsing.names import matches

    labels = {str(label): label for label in y.unique().tolist()}
    found = matches([text] if text else [], list(labels))
    return labels[found[text]] if text in found else text


def _show(result: "Comparison") -> None:
    from umccm.reporting import tables

    several = len(result.record.datasets) > 1
    if several:
        print(tables.to_text(result.formatted()), end="\n\n")
    caption = f"Means over the {'data sets' if several else 'folds'} (* marks the best)"
    print(tables.to_text(result.formatted_summary(caption)), end="\n\n")
    for sentence in result.answer():
        print(textwrap.fill(for_terminal(sentence), 88, break_on_hyphens=False))
