"""``umccm evaluate``: check a saved model on later data."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import umccm
from umccm.cli import options

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from umccm.base import BaseClassifier

HELP = "check on later data that a saved model still does what training promised"
_ALARM = 3  # With --check, an alarm ends the command with this exit code.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a saved model")
    add("data", metavar="DATA", type=Path, help="a table, with or without labels")
    add("--target", metavar="COL", help="the column of labels (default: as in fit)")
    add("--groups", metavar="COL", help="rows that share this value stay together")
    add("--by", metavar="COL", help="give the rates for each value of this column")
    add("--out", metavar="FILE", type=Path, help="write the report, as .html or .json")
    add("--check", action="store_true", help=f"exit with code {_ALARM} on an alarm")
    options.add_decision_options(parser, "the model's")
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    import pyarrow as pa

    from umccm.datasets.scoring import ScoringFile, joined_batches
    from umccm.datasets.training import groups_in
    from umccm.parsing.names import find
    from umccm.reporting.evaluation_tables import score_tables, subgroup_table
    from umccm.reporting.tables import to_text

    if args.out:
        options.check_output(args.out, args.model, args.data)
        if args.out.suffix.lower() not in (".html", ".htm", ".json"):
            raise ValueError(f"cannot write {args.out}; name an .html or a .json file")
    model = options.load_model(args)
    file = ScoringFile(args.data, options.file_options(args), model.schema_)
    batches, frames = zip(*file.batches(), strict=True)
    cells, X = pa.concat_tables(batches), joined_batches(frames)
    y, label_notes = _labels(model, cells, args)
    groups = groups_in(cells[find(args.groups, file.names)]) if args.groups else None
    by = _subgroups(cells, find(args.by, file.names), args) if args.by else None
    result = umccm.evaluate(model, X, y, by=by, groups=groups, out=args.out)
    tables = score_tables(result) | subgroup_table(result)
    print(result, *map(to_text, tables.values()), sep="\n\n")
    options.tell_notes(file.notes + label_notes, args)
    if args.out:
        options.tell(f"wrote {args.out}")
    return _ALARM if args.check and result.alarm else 0


def _subgroups(cells: "pa.Table", name: str, args: argparse.Namespace) -> "pd.Series":
    """Return a column as categories, which are in order of size if all are numbers."""
    import pandas as pd

    from umccm.parsing.categories import categorical
    from umccm.parsing.cells import Texts
    from umccm.parsing.merging import as_categories

    texts, _ = as_categories(Texts.of(cells[name]), args.missing)
    values = categorical(texts)
    numbers = pd.to_numeric(values.categories, errors="coerce")
    if not numbers.hasnans:
        values = values.reorder_categories(values.categories[numbers.argsort()])
    return pd.Series(values, name=name)


def _labels(
    model: "BaseClassifier", cells: "pa.Table", args: argparse.Namespace
) -> tuple[Any, list[str]]:
    """Return the file's labels; or None, with a note that says why there are none.

    They are in --target, or else in the column that is named as training's were.
    """
    from umccm.parsing.categories import categorical
    from umccm.parsing.cells import Texts, name_of
    from umccm.parsing.names import find, key, matches
    from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING

    trained_target = model.reference_.target if model.reference_ else ""
    if not args.target and not matches([trained_target], cells.column_names):
        return None, ["found no column of labels; --target names one"]
    column = cells[find(args.target or trained_target, cells.column_names)]
    # A missing-value marker such as "none" is a label if the model has a class of that
    # name.
    classes = {key(name_of(label)) for label in model.classes_.tolist()}
    markers = {*MISSING, *MAYBE_MISSING, *args.missing, *model.schema_.settings.missing}
    no_label = {marker for marker in markers if key(marker) not in classes}
    labels = categorical(Texts.of(column).without(no_label))
    if not args.target and labels.isna().all():
        return None, ["the column of labels is empty"]
    return labels, []
