"""What the commands share: options, loading a table, and messages."""

import argparse
import math
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import umccm
from umccm.core.messages import Advised, about
from umccm.core.output import for_terminal

if TYPE_CHECKING:
    from umccm.datasets.training import TrainingData
    from umccm.files.source import Options

OUTPUT_FORMATS = "a .csv, .tsv, .xlsx or .parquet file"
_KEYWORD = re.compile(r'(\w+)=(?:"([^"]*)"|(\d+))?')
_FLAGS = {"n_jobs": "jobs", "random_state": "seed", "pos_label": "positive"}
_MEASURES = {
    "recall": "find this share of the class, such as 0.8",
    "precision": "be right about this share of the flagged rows",
    "flag_rate": "flag this share of all rows",
    "cut": "flag the rows whose probability reaches this",
}


def tell(message: str) -> None:
    """Write one line to standard error."""
    print(for_terminal(message), file=sys.stderr)


def tell_notes(notes: Iterable[object], args: argparse.Namespace) -> None:
    """Tell each note or warning, in this command's words."""
    for note in notes:
        tell(f"note: {with_flags(note, args)}")


def with_flags(message: object, args: argparse.Namespace) -> str:
    """Respell the keywords in a message's advice as this command's flags."""

    def flag(found: re.Match[str]) -> str:
        name, value = _FLAGS.get(found[1], found[1]), found[2] or found[3] or ""
        return f"--{name} {value}".rstrip() if name in args else found[0]

    text = next(iter(getattr(message, "args", ())), message)  # Of an error or warning.
    if isinstance(text, Advised):
        return f"{text.cause}; {_KEYWORD.sub(flag, text.advice)}"
    return str(message)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `load_training_table` reads."""
    add = parser.add_argument_group("columns").add_argument
    add("--target", metavar="COL", help="the column of labels (default: the last)")
    add("--groups", metavar="COL", help="rows that share this value stay together")
    add("--time", metavar="COL", help="when each row came about (default: found)")
    add = partial(add, metavar="COL", action="append", default=[])
    add("--ignore", help="leave this column out (repeatable)")
    add("--keep", help="use it although it looks like an identifier (repeatable)")
    add("--text", help="take its values as categories, exactly as spelt (repeatable)")
    add_file_options(parser)


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `file_options` reads."""
    add = parser.add_argument_group("reading the file").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--encoding", metavar="NAME", default="utf-8", help="(default: utf-8)")
    add("--separator", metavar="CHAR", help="what separates fields; 'tab' for a tab")
    add("--header", metavar="ROW", type=int, help="the row of names; 0 for none")
    add("--decimal", choices=["point", "comma"], help="the mark in 1.234 or 1,234")
    add("--dates", choices=["day-first", "month-first"], help="the order in 01/02/2024")
    add = partial(add, metavar="VALUE", action="append", default=[])
    add("--missing", help="one more mark for a missing value (repeatable)")


def file_options(args: argparse.Namespace) -> "Options":
    """Collect what the user said about how the file is written."""
    from umccm.files.source import Options

    return Options(**{f.name: getattr(args, f.name) for f in fields(Options)})


def load_training_table(
    path: str | Path,
    args: argparse.Namespace,
    name_it: bool = False,
    tell_groups: bool = True,
) -> "TrainingData":
    """Read a labelled table, and tell the user of all that was left out.

    An estimator tells of the groups that it finds, so needs no `tell_groups`.
    """
    from umccm.datasets.training import Roles, read_training_table

    roles = Roles(
        args.target, args.groups, args.ignore, args.keep, args.text, args.time
    )
    table = read_training_table(Path(path), roles, file_options(args), tell_groups)
    tell_notes((about(path, n) if name_it else n for n in table.source.notes), args)
    return table


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if output.is_dir():
        raise ValueError(f"{output} is a folder; name a file to write")
    if not output.resolve().parent.is_dir():
        raise ValueError(f"cannot write {output}: its folder does not exist")
    if output.exists() and any(output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is an input; name another file to write")


def add_search_options(parser: argparse.ArgumentParser) -> None:
    """Add --seed and --jobs."""
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="(default: 0)")
    parser.add_argument("--jobs", metavar="N", type=int, help="cores; -1 for all")


def add_decision_options(parser: argparse.ArgumentParser, default: str) -> Any:
    """Add what `decision_parameters` reads; return the group of rival options."""
    group = parser.add_argument_group("deciding")
    rivals = group.add_mutually_exclusive_group()
    rivals.add_argument(
        "--costs",
        help="the cost of missing each class: balanced, equal, or a list such as "
        f"fraud=20,ok=1 (default: {default})",
    )
    for measure, text in _MEASURES.items():
        flag, letter = f"--{measure.replace('_', '-')}", measure[0].upper()
        rivals.add_argument(flag, metavar=letter, type=_share, help=text)
    group.add_argument("--label", help="the class to flag (default: the rare one)")
    return rivals


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text.removesuffix("%")) / 100 ** ("%" in text)) <= 1:
            return float(share)
    raise argparse.ArgumentTypeError(f"{text!r} is no share, such as 0.05 or 5%")


def chosen_label(
    args: argparse.Namespace, classes: list[Any], model: Any = None
) -> Any:
    """Return the class of --label, or of a model's operating point, or else None."""
    from umccm.parsing.names import find, listed

    if args.label is not None:
        labels = {str(label): label for label in classes}
        return labels[find(args.label, list(labels), "class")]
    label = (getattr(model, "operating_point", None) or {}).get("label")
    if label is None and len(classes) > 2:
        raise ValueError(f"name the class to flag with --label: {listed(classes)}")
    return label


def decision_parameters(
    args: argparse.Namespace, classes: list[Any], model: Any = None
) -> dict[str, Any]:
    """Return the parameters that the flags ask for, in place of a model's own."""
    point = {m: value for m in _MEASURES if (value := getattr(args, m)) is not None}
    if point:
        if (label := chosen_label(args, classes, model)) is not None:
            point["label"] = label
        return {"costs": "balanced", "operating_point": point}
    if args.label is not None and not getattr(args, "top", None):
        raise ValueError("--label needs what to reach for it, such as --recall 0.8")
    if not args.costs:
        return {}
    replaced = {"operating_point": None} if model and model.operating_point else {}
    return {"costs": parse_costs(args.costs, classes), **replaced}


def load_model(args: argparse.Namespace) -> Any:
    """Load MODEL, to decide as the flags ask."""
    model = umccm.load_model(args.model)
    return model.set_params(**decision_parameters(args, model.classes_.tolist(), model))


def parse_costs(text: str, classes: Iterable[Any]) -> str | dict[Any, float]:
    """Turn --costs into the classifier's parameter. A class not named costs 1.

    >>> parse_costs("Fraud=20", ["fraud", "ok"])
    {'fraud': 20.0, 'ok': 1.0}
    """
    from umccm.parsing.names import find

    if text in ("balanced", "equal"):
        return text
    labels = {str(label): label for label in classes}
    costs = dict.fromkeys(labels.values(), 1.0)
    # A label may itself hold "," or "=", as "<=50K" does.
    pairs = re.findall(r"(.+?)= *(\d*\.?\d+(?:[eE][+-]?\d+)?) *(?:,|$)|.+", text)
    for label, cost in pairs or [("", "")]:
        if not cost or not 0 < float(cost) < math.inf:
            raise ValueError(
                f"cannot read --costs {text!r}; give balanced, equal, or positive "
                f"costs such as {next(iter(labels))}=20"
            )
        costs[labels[find(label.strip(), list(labels), "class")]] = float(cost)
    return costs
