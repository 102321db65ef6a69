"""What the commands share: options, loading a table, and messages."""

import argparse
import math
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import umccm
from umccm.core.messages import Advised, about, joined
from umccm.core.output import for_terminal

if TYPE_CHECKING:
    from umccm.datasets.training import TrainingData
    from umccm.files.options import Options

OUTPUT_FORMATS = "a .csv, .tsv, .xlsx or .parquet file"
# The library's messages end with advice, which names Python keywords. This matches one,
# with its value if it has one: keep=, header=0, dates="day-first".
_KEYWORD = re.compile(r'(?P<name>\w+)=(?:"(?P<text>[^"]*)"|(?P<number>\d+))?')
_FLAG_OF_KEYWORD = {
    "n_jobs": "jobs",
    "max_formulas": "formulas",
    "random_state": "seed",
    "pos_label": "positive",
    "date_patterns": "date_pattern",
}
# One item of --costs. A label may itself hold "," or "=", as "<=50K" does.
_LABEL_AND_COST = re.compile(
    r"(?P<label>.+?)= *"
    r"(?P<cost>\d*\.?\d+(?:[eE][+-]?\d+)?)"
    r" *(?:,|$)"
)
# What an operating point can aim at, with the help of its flag.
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

    def as_flag(keyword: re.Match[str]) -> str:
        name = _FLAG_OF_KEYWORD.get(keyword["name"], keyword["name"])
        if name not in args:  # This command has no such flag.
            return keyword[0]
        value = keyword["text"] or keyword["number"]
        return f"{_flag(name)} {value}" if value else _flag(name)

    # An error or a warning has its message as its first argument.
    text = (
        message.args[0] if isinstance(message, Exception) and message.args else message
    )
    if isinstance(text, Advised):
        return joined(text.cause, _KEYWORD.sub(as_flag, text.advice))
    return str(message)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `load_training_table` reads."""
    add = parser.add_argument_group("columns").add_argument
    add("--target", metavar="COL", help="the column of labels (default: the last)")
    add("--groups", metavar="COL", help="rows that share this value stay together")
    add("--time", metavar="COL", help="when each row came about (default: found)")
    add_repeatable = partial(add, metavar="COL", action="append", default=[])
    add_repeatable(
        "--returning", help="a category whose values will come back (repeatable)"
    )
    add_repeatable(
        "--date", help="a date within whose range new rows will lie (repeatable)"
    )
    add_repeatable("--ignore", help="leave this column out (repeatable)")
    add_repeatable(
        "--keep", help="use it although it looks like an identifier (repeatable)"
    )
    add_repeatable(
        "--text",
        help="a category, such as a postcode: each value is one label, exactly as "
        "spelt; for free text use --words (repeatable)",
    )
    add_repeatable(
        "--words", help="free text, such as notes: learn from its words (repeatable)"
    )
    add_file_options(parser)


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `file_options` reads."""
    add = parser.add_argument_group("reading the file").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--encoding", metavar="NAME", default="utf-8", help="(default: utf-8)")
    add("--separator", metavar="CHAR", help="what separates fields; 'tab' for a tab")
    add(
        "--header",
        metavar="ROW",
        type=int,
        help="the row of names, counted from 1; 0 for none",
    )
    add("--decimal", choices=["point", "comma"], help="the mark in 1.234 or 1,234")
    add("--dates", choices=["day-first", "month-first"], help="the order in 01/02/2024")
    add_repeatable = partial(add, metavar="VALUE", action="append", default=[])
    add_repeatable(
        "--missing", help="another text that means a missing value (repeatable)"
    )
    add_repeatable(
        "--date-pattern",
        metavar="COL=PATTERN",
        type=_column_and_pattern,
        help="how a column spells its dates, such as opened=%%d%%m%%y (repeatable)",
    )


def _column_and_pattern(text: str) -> tuple[str, str]:
    column, _, pattern = text.rpartition("=")  # A column's name may hold "=" too.
    if not column:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not COL=PATTERN, as in day=%d%m%y"
        )
    return column, pattern


def file_options(args: argparse.Namespace) -> "Options":
    """Collect what the user said about how the file is written."""
    from umccm.files.options import Options

    return Options(
        sheet=args.sheet,
        encoding=args.encoding,
        separator=args.separator,
        header=args.header,
        decimal=args.decimal,
        dates=args.dates,
        missing=args.missing,
        date_patterns=dict(args.date_pattern),
    )


def load_training_table(
    path: str | Path,
    args: argparse.Namespace,
    name_it: bool = False,
    tell_groups: bool = True,
    constrained: Sequence[str] = (),
) -> "TrainingData":
    """Read a labelled table, and tell the user of all that was left out.

    With `name_it`, each note names the file. Pass `tell_groups=False` if an estimator
    is fitted next, as it warns of the groups that it finds. The `constrained` columns
    have monotone constraints, and must stay numbers.
    """
    from umccm.datasets.training import Roles, read_training_table

    roles = Roles(
        target=args.target,
        groups=args.groups,
        ignore=args.ignore,
        keep=args.keep,
        text=args.text,
        time=args.time,
        returning=args.returning,
        dates=args.date,
        words=args.words,
        constrained=constrained,
    )
    table = read_training_table(Path(path), roles, file_options(args), tell_groups)
    notes = [about(path, note) for note in table.notes] if name_it else table.notes
    tell_notes(notes, args)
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
    """Add what `decision_parameters` reads; return the mutually exclusive group."""
    group = parser.add_argument_group("deciding")
    exclusive = group.add_mutually_exclusive_group()
    exclusive.add_argument(
        "--costs",
        help="the cost of missing each class: balanced, equal, or a list such as "
        f"fraud=20,ok=1 (default: {default})",
    )
    for measure, text in _MEASURES.items():
        initial = measure[0].upper()
        exclusive.add_argument(_flag(measure), metavar=initial, type=_share, help=text)
    group.add_argument("--label", help="the class to flag (default: the rare one)")
    return exclusive


def _share(text: str) -> float:
    """Read a share from 0 to 1, which may be written as a percentage."""
    with suppress(ValueError):
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= share <= 1:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is no share, such as 0.05 or 5%")


def _class_named(text: str, classes: Iterable[Any]) -> Any:
    """Return the class that the user means, with its own type: 1 for "1"."""
    from umccm.parsing.names import find

    by_text = {str(label): label for label in classes}
    return by_text[find(text, list(by_text), "class")]


def chosen_label(
    args: argparse.Namespace, classes: list[Any], model: Any = None
) -> Any:
    """Return the class of --label, or of a model's operating point, or else None."""
    from umccm.parsing.names import listed

    if args.label is not None:
        return _class_named(args.label, classes)
    operating_point = getattr(model, "operating_point", None) or {}
    label = operating_point.get("label")
    if label is None and len(classes) > 2:
        raise ValueError(f"name the class to flag with --label: {listed(classes)}")
    return label


def decision_parameters(
    args: argparse.Namespace, classes: list[Any], model: Any = None
) -> dict[str, Any]:
    """Return the parameters that the flags ask for, in place of a model's own."""
    aims = {measure: getattr(args, measure) for measure in _MEASURES}
    point = {measure: aim for measure, aim in aims.items() if aim is not None}
    if point:
        label = chosen_label(args, classes, model)
        if label is not None:
            point["label"] = label
        # A model decides by its costs or by an operating point, so reset the other.
        return {"costs": "balanced", "operating_point": point}
    if args.label is not None and not getattr(args, "top", None):
        raise ValueError("--label needs what to reach for it, such as --recall 0.8")
    if not args.costs:
        return {}
    parameters: dict[str, Any] = {"costs": parse_costs(args.costs, classes)}
    if model and model.operating_point:
        parameters["operating_point"] = None
    return parameters


def load_model(args: argparse.Namespace) -> Any:
    """Load MODEL, to decide as the flags ask."""
    model = umccm.load_model(args.model)
    parameters = decision_parameters(args, model.classes_.tolist(), model)
    return model.set_params(**parameters)


def parse_costs(text: str, classes: Iterable[Any]) -> str | dict[Any, float]:
    """Turn --costs into the classifier's parameter. A class not named costs 1.

    >>> parse_costs("Fraud=20", ["fraud", "ok"])
    {'fraud': 20.0, 'ok': 1.0}
    """
    if text in ("balanced", "equal"):
        return text
    costs = dict.fromkeys(classes, 1.0)
    items = _LABEL_AND_COST.findall(text)
    left_over = _LABEL_AND_COST.sub("", text)
    are_positive = all(0 < float(cost) < math.inf for _, cost in items)
    if not items or left_over or not are_positive:
        raise ValueError(
            f"cannot read --costs {text!r}; give balanced, equal, or positive "
            f"costs such as {next(iter(costs))}=20"
        )
    for label, cost in items:
        costs[_class_named(label.strip(), costs)] = float(cost)
    return costs
