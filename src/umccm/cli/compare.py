"""``umccm compare``: cross-validate methods on data sets."""

import argparse
import ast
import textwrap
from collections.abc import Container
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import umccm
from umccm.cli import compare_data
from umccm.cli.options import add_table_options, tell
from umccm.cli.running import (
    add_run_options,
    allow_imports_from_here,
    running,
    split_list,
)
from umccm.core.output import for_terminal
from umccm.experiments import names

if TYPE_CHECKING:
    from umccm.experiments.results import Comparison

HELP = "Cross-validate UMCCM and other methods, and test the differences."
# The options that go with --from, which is stored as `saved`.
_REPORTING_OPTIONS = (
    "saved",
    "data",
    "methods",
    "control",
    "metric",
    "scores",
    "rope",
    "out",
)
_LINE_WIDTH = 88  # The sentences that end the output are wrapped at this width.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="*",
        metavar="DATA",
        help="table files (FILE:COL names that file's column of labels), folders or "
        "zips of KEEL partitions, flag, or (by default all of) "
        + ", ".join(names.PAPER_DATA),
    )
    default_methods = ",".join(names.DEFAULT_METHODS)
    add("--methods", metavar="A,B", help=f"see below (default: {default_methods})")
    add(
        "--preprocessing",
        choices=names.PREPROCESSING,
        default=names.PREPROCESSING[0],
        help="what methods that need numbers get: our encoding (the default), or the "
        "plain columns, scaled from 0 to 1 or not",
    )
    add("--control", metavar="A", help="tested against the others (default: the first)")
    add("--metric", metavar="SCORE", help="the score to rank by (default: g_mean)")
    add("--scores", metavar="A,B", help="functions of your own, each as module:name")
    add(
        "--rope",
        type=float,
        metavar="GAP",
        help=f"the Bayesian test counts a smaller gap as none (default: {names.ROPE})",
    )
    add(
        "--grid",
        action="append",
        metavar="NAME=A,B",
        help="run the methods that have this parameter at each value; may be repeated",
    )
    add("--max-evaluations", type=int, metavar="N", help="one budget for every search")
    add("--seeds", type=int, default=1, metavar="N", help="fits a fold (default: 1)")
    add("--folds", type=int, metavar="N", help=f"(default: {names.DEFAULT_FOLDS})")
    add("--repeats", type=int, default=1, metavar="N", help="(default: 1)")
    add("--positive", metavar="LABEL", help="the positive class (default: the rarest)")
    add(
        "--noise",
        type=float,
        default=0,
        metavar="SHARE",
        help="the share of rare training labels to swap",
    )
    add("--out", type=Path, metavar="DIR", help="save results here, and resume from it")
    add(
        "--from",
        dest="saved",
        type=Path,
        metavar="DIR",
        help="fit nothing: report these saved results, or DATA and --methods of them",
    )
    add_run_options(parser, learner=names.DEFAULT_LEARNER)
    add_table_options(parser)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _list_names()


def _list_names() -> str:
    """List the methods and the scores, for the end of --help."""
    all_methods = names.METHODS | names.LEARNER_METHODS
    descriptions = {name: method.description for name, method in all_methods.items()}
    descriptions["module:name"] = "your own classifier or sampler"
    methods = "".join(f"  {name:18}{text}\n" for name, text in descriptions.items())
    scores = textwrap.fill(
        ", ".join(names.METRICS), initial_indent="  ", subsequent_indent="  "
    )
    return f"methods:\n{methods}\nscores:\n{scores}"


def run(args: argparse.Namespace) -> None:
    result = _report_saved(args) if args.saved else _compare(args)
    if (result.scores["error"] != "").all():
        raise ValueError("every method failed")
    _show(result)
    if args.out:
        tell(f"wrote {args.out / 'report.html'}, with its tables and figures")


def _compare(args: argparse.Namespace) -> "Comparison":
    """Load the data, and run the comparison that the options ask for."""
    data = compare_data.load_all(args)
    methods = split_list(args.methods) or list(names.DEFAULT_METHODS)
    if args.repeats != 1 and any(each.partitions for each in data.values()):
        raise ValueError("ready-made partitions cannot be repeated; drop --repeats")
    if args.folds is not None and all(each.partitions for each in data.values()):
        tell("note: --folds has no effect on ready-made partitions")
    positive_labels = {
        name: compare_data.positive_label(args.positive, each.y)
        for name, each in data.items()
    }
    with running(args, methods) as options:
        return umccm.compare(
            {name: (each.X, each.y) for name, each in data.items()},
            methods,
            cv={name: each.partitions or args.folds for name, each in data.items()},
            repeats=args.repeats,
            groups={name: each.groups for name, each in data.items()},
            control=_name_in_results(args.control),
            metric=_name_in_results(args.metric or "g_mean"),
            scores=_own_scores(args),
            rope=names.ROPE if args.rope is None else args.rope,
            preprocessing=args.preprocessing,
            grid=dict(map(_parse_grid, args.grid)) if args.grid else None,
            max_evaluations=args.max_evaluations,
            seeds=args.seeds,
            pos_label=positive_labels,
            noise=args.noise,
            out=args.out,
            **options,
        )


def _report_saved(args: argparse.Namespace) -> "Comparison":
    """Open the results of --from, and keep the part that the options ask for."""
    from umccm.experiments.report import write_report
    from umccm.experiments.results import Comparison

    _refuse_fitting_options(args)
    saved = Comparison.load(args.saved).with_scores(_own_scores(args))
    record = saved.record
    methods = [
        _name_in_results(name, record.methods) for name in split_list(args.methods)
    ]
    datasets = [
        given if given in record.datasets else compare_data.short_name(given)
        for given in args.data
    ]
    result = saved.select(
        methods or None,
        datasets or None,
        control=_name_in_results(args.control, record.methods),
        metric=_name_in_results(args.metric),
        rope=args.rope,
    )
    for note in result.notes:
        tell(f"note: {note}")
    if args.out:
        write_report(result, args.out)
    return result


def _refuse_fitting_options(args: argparse.Namespace) -> None:
    """Refuse an option that is not at its default, and that --from would ignore."""
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    defaults = vars(parser.parse_args([]))
    for name, default in defaults.items():
        if name not in _REPORTING_OPTIONS and getattr(args, name) != default:
            flag = name.replace("_", "-")
            raise ValueError(f"--from fits nothing, so --{flag} has no effect; drop it")


def _name_in_results(given: str | None, known: Container[str] = ()) -> Any:
    """Drop the module from `module:name`, unless the whole is a known name."""
    if given is None or given in known:
        return given
    return given.rpartition(":")[2]


def _own_scores(args: argparse.Namespace) -> dict[str, Any]:
    """Import the functions of --scores, by their names."""
    from umccm.experiments.methods import load

    paths = split_list(args.scores)
    if paths:
        allow_imports_from_here()
    return {_name_in_results(path): load(path) for path in paths}


def _parse_grid(text: str) -> tuple[str, dict[str, Any]]:
    """Read one --grid: a parameter's name, and its values by how they were written."""
    name, _, values = text.partition("=")
    if not values:
        raise ValueError(
            f"--grid {text} has no values; write it like alpha=1/2,2/3,0.8"
        )
    return name, {label: _parse_value(label) for label in split_list(values)}


def _parse_value(text: str) -> Any:
    """Read a Python literal or a fraction; anything else is text."""
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    with suppress(ValueError, ZeroDivisionError):
        return float(Fraction(text))
    return text


def _show(result: "Comparison") -> None:
    """Print the main tables, and the answer in words."""
    from umccm.reporting import tables

    has_several_sets = len(result.record.datasets) > 1
    if has_several_sets:
        print(tables.to_text(result.formatted()), end="\n\n")
    over = "data sets" if has_several_sets else "folds"
    summary = result.formatted_summary(f"Means over the {over} (* marks the best)")
    print(tables.to_text(summary), end="\n\n")
    for sentence in result.answer():
        # A hyphen is part of a method's name, as in balanced-forest.
        print(
            textwrap.fill(for_terminal(sentence), _LINE_WIDTH, break_on_hyphens=False)
        )
