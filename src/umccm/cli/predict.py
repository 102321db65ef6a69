"""``umccm predict``: write a table's rows with a model's predictions beside them."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from umccm.cli.fitting import add_costs_option, parse_costs
from umccm.cli.tables import add_file_options, check_output, file_options, tell

if TYPE_CHECKING:
    import pyarrow as pa

    from umccm.classifier import UMCCMClassifier
    from umccm.datasets.source import Source

HELP = "score a table with a saved model"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a saved model")
    parser.add_argument("data", metavar="DATA", type=Path, help="the table to score")
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        help="a .csv, .tsv, .xlsx or .parquet file (default: standard output)",
    )
    parser.add_argument(
        "--prefix",
        metavar="TEXT",
        default="",
        help="put this before the names of the added columns",
    )
    add_costs_option(parser, "the model's")
    add_file_options(parser)


def run(args: argparse.Namespace) -> None:
    from umccm.classifier import load_model
    from umccm.datasets.reading import open_table
    from umccm.datasets.writing import writer_for

    if args.out:
        check_output(args.out, args.model, args.data)
    write = writer_for(args.out)
    model = load_model(args.model)
    if args.costs:
        model.set_params(costs=parse_costs(args.costs, model.classes_.tolist()))
    source = open_table(args.data, file_options(args))
    write(_scored(model, source, args), source)
    for note in source.notes:
        tell(f"note: {note}")


def _scored(
    model: "UMCCMClassifier", source: "Source", args: argparse.Namespace
) -> Iterator["pa.Table"]:
    import pyarrow as pa

    from umccm.datasets.scoring import read_for_scoring

    added = [f"{args.prefix}prediction"]
    added += [f"{args.prefix}probability_{label}" for label in model.classes_]
    if taken := [name for name in added if name in source.names]:
        raise ValueError(
            f"{args.data} already has a column {taken[0]!r}; "
            "name the new ones apart with --prefix, such as --prefix new_"
        )
    for cells, X in read_for_scoring(args.data, source, model, file_options(args)):
        probabilities = model.predict_proba(X)
        columns = [model.decide(probabilities), *probabilities.T]
        for name, column in zip(added, columns, strict=True):
            cells = cells.append_column(name, pa.array(column))
        yield cells
