"""``umccm fit``: train on a table, save the model and say how good it is."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import umccm
from umccm.cli import options
from umccm.cli.fit_report import fit_report

if TYPE_CHECKING:
    from umccm.datasets.training import TrainingData

HELP = "train on a table and save the model"
# An existing file with one of these suffixes is never overwritten with a model.
_TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".arff", ".dat"),
    *(".xlsx", ".xlsm", ".xls", ".parquet", ".pq"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="a labelled table")
    add("--model", metavar="FILE", type=Path, required=True, help="where to save it")
    prototypes_help = "keep only N of the rows as the model, and print them"
    add("--prototypes", metavar="N", type=int, help=prototypes_help)
    formulas_help = (
        "invent at most N columns, such as wear * torque; 0 for none (default: 8)"
    )
    add("--formulas", metavar="N", type=int, help=formulas_help)
    add_repeatable = partial(add, metavar="COL", action="append", default=[])
    add_repeatable(
        "--rising", help="the risk never falls as this number grows (repeatable)"
    )
    add_repeatable(
        "--falling", help="the risk never rises as this number grows (repeatable)"
    )
    options.add_decision_options(parser, "balanced")
    options.add_search_options(parser)
    options.add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    options.check_output(args.model, args.data)
    if args.model.exists() and args.model.suffix.lower() in _TABLE_SUFFIXES:
        raise ValueError(
            f"the model would replace the table {args.model}; give --model another "
            f"name, such as {args.model.stem}.umccm"
        )
    constrained = args.rising + args.falling
    if constrained and args.prototypes is not None:
        raise ValueError(
            "prototypes cannot keep monotone constraints; leave out --prototypes, or "
            "--rising and --falling"
        )
    # The model itself warns of any groups that it finds, so the reader need not.
    table = options.load_training_table(
        args.data, args, tell_groups=False, constrained=constrained
    )
    decision_parameters = options.decision_parameters(args, table.y.unique().tolist())
    parameters = {"n_jobs": args.jobs, "random_state": args.seed, **decision_parameters}
    model: Any
    if args.formulas is not None:
        if args.prototypes is not None:
            raise ValueError("prototypes have no formulas; leave out --formulas")
        parameters["max_formulas"] = args.formulas
    if args.prototypes is None:
        model = umccm.UMCCMClassifier(monotone=_monotone(args, table), **parameters)
    else:
        model = umccm.UMCCMPrototypeClassifier(args.prototypes, **parameters)
    _fit(model, table, args.groups)
    model.save(args.model)
    print(fit_report(table, model, args))
    options.tell(f"saved {args.model}")


def _monotone(args: argparse.Namespace, table: "TrainingData") -> dict[str, int] | None:
    """Return the parameter for --rising and --falling, with the file's own names."""
    from umccm.parsing.names import find, shown

    names = list(table.X)
    rising = {find(name, names): 1 for name in args.rising}
    falling = {find(name, names): -1 for name in args.falling}
    if both := [name for name in rising if name in falling]:
        raise ValueError(f"{shown(both[0])} is both --rising and --falling; keep one")
    return rising | falling or None


def _fit(model: Any, table: "TrainingData", groups: str | None) -> None:
    """Fit on the roles that were assigned as the file was read."""
    from umccm.parsing.table import FileHints

    schema = table.for_fit.learnt.schema
    declared = dict(FileHints.of(table.X).column_kinds)
    has_group_column = bool(groups) and schema.grouped_by >= 0
    if has_group_column:
        declared[schema.names[schema.grouped_by]] = "group"
    # The report asks whether free text leaks the label, so the model need not warn.
    declared |= {schema.names[j]: "words" for j in schema.worded}
    model.set_params(column_kinds=declared or None)  # A clone must know them too.
    # With --keep, the column of --groups is a feature, so the groups are passed.
    group_values = table.groups if groups and not has_group_column else None
    model.fit(table.for_fit, table.y, groups=group_values)
