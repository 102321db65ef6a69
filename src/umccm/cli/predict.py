"""``umccm predict``: write a table's rows with a model's predictions beside them."""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from umccm.cli import options

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from umccm.classifier import UMCCMClassifier
    from umccm.core.arrays import Indices
    from umccm.datasets.scoring import ScoringFile

HELP = "score a table with a saved model"
_OF_A_REASON = ("", "_value", "_effect")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a saved model")
    add("data", metavar="DATA", type=Path, help="the table to score")
    where = f"{options.OUTPUT_FORMATS} (default: standard output)"
    add("--out", metavar="FILE", type=Path, help=where)
    add("--prefix", metavar="TEXT", default="", help="starts each added column's name")
    add("--reasons", metavar="N", type=_count, help="add each row's strongest reasons")
    rivals = options.add_decision_options(parser, "the model's")
    rivals.add_argument("--top", metavar="N", type=_count, help="flag the N likeliest")
    options.add_file_options(parser)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number above zero")
    return int(text)


def run(args: argparse.Namespace) -> None:
    from umccm.datasets.scoring import ScoringFile
    from umccm.files.formats import writer_for

    if args.out:
        options.check_output(args.out, args.model, args.data)
    write = writer_for(args.out)
    model = options.load_model(args)
    if args.reasons and not hasattr(model, "explain"):
        raise ValueError(
            "a model of prototypes has no reasons but its table; drop --reasons"
        )
    file = ScoringFile(args.data, options.file_options(args), model.schema_)
    tables = _scored(model, file, args)
    first = next(tables)  # Only its values show the layout's decimal mark.
    write(chain([first], tables), file.layout)
    options.tell_notes(file.notes, args)


def _scored(
    model: "UMCCMClassifier", file: "ScoringFile", args: argparse.Namespace
) -> Iterator["pa.Table"]:
    import numpy as np
    import pyarrow as pa

    n_reasons = min(args.reasons or 0, len(model.schema_.kinds))
    added = ["prediction", *(f"probability_{label}" for label in model.classes_)]
    apply = getattr(model, "apply", None)
    added += ["prototype"] if apply else []
    added += [f"reason_{i + 1}{end}" for i in range(n_reasons) for end in _OF_A_REASON]
    added = [args.prefix + name for name in added]
    if taken := [name for name in added if name in file.names]:
        raise ValueError(
            f"{args.data} already has a column {taken[0]!r}; "
            "name the new ones apart with --prefix, such as --prefix new_"
        )
    top, start = _top_rows(model, args) if args.top else None, 0
    for cells, X in file.batches(resolved=True):
        probabilities = model.predict_proba(X)
        if top is None:
            decided = model.decide(probabilities)
        else:
            (k, rows), weighted = top, probabilities * model.costs_
            is_top = np.isin(np.arange(start, start := start + len(X)), rows)
            weighted[:, k] = np.where(is_top, np.inf, -1)
            decided = model.classes_[weighted.argmax(axis=1)]
        columns = [decided, *probabilities.T, *([apply(X)] if apply else [])]
        if n_reasons:
            columns += _reasons(model, X, cells, decided, n_reasons)
        for name, column in zip(added, columns, strict=True):
            cells = cells.append_column(name, pa.array(column))
        yield cells


def _top_rows(
    model: "UMCCMClassifier", args: argparse.Namespace
) -> "tuple[int, Indices]":
    """Return the class to flag, and its likeliest rows, from a reading of their own."""
    import numpy as np

    from umccm.datasets.scoring import ScoringFile

    classes = model.classes_.tolist()
    label = options.chosen_label(args, classes, model)
    k = classes.index(model.label_ if label is None else label)
    file = ScoringFile(args.data, options.file_options(args), model.schema_)
    scores, rows, start = np.empty(0), np.empty(0, np.intp), 0
    for _, X in file.batches(resolved=True):
        scores = np.r_[scores, model.predict_proba(X)[:, k]]
        rows = np.r_[rows, np.arange(start, start := start + len(X))]
        best = np.argsort(-scores, kind="stable")[: args.top]
        scores, rows = scores[best], rows[best]
    return k, rows


def _reasons(
    model: "UMCCMClassifier",
    X: "pd.DataFrame",
    cells: "pa.Table",
    decided: Any,
    n_reasons: int,
) -> list["pa.Array"]:
    """Return the columns that speak most for each prediction, values and effects."""
    import numpy as np
    import pyarrow as pa

    from umccm.parsing.cells import as_text
    from umccm.parsing.names import matches

    effects = np.zeros((len(X), max(n_reasons, X.shape[1])))
    for label in np.unique(decided):
        own = decided == label
        effects[own, : X.shape[1]] = model.explain(X[own], label)
    titles = list(map(str, X.columns))
    found = matches(titles, cells.column_names)
    names = (
        [found[t] for t in titles] if len(found) == len(titles) else cells.column_names
    )
    written = pa.concat_arrays([as_text(cells[n]).combine_chunks() for n in names])
    columns, rows = [], np.arange(len(X))
    for places in np.argsort(-effects, axis=1, kind="stable").T[:n_reasons]:
        effect = effects[rows, places].round(4)
        is_none = effect <= 0
        columns += [
            pa.array(names).take(pa.array(places, mask=is_none)),
            written.take(pa.array(places * len(X) + rows, mask=is_none)),
            pa.array(effect, mask=is_none),
        ]
    return columns
