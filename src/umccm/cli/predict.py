"""``umccm predict``: write a table's rows with a model's predictions beside them."""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from umccm.cli import options

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from umccm.classifier import UMCCMClassifier
    from umccm.core.arrays import Floats, Indices
    from umccm.datasets.scoring import ScoringFile

HELP = "score a table with a saved model"
# The endings of a reason's three columns: a column's name, its value, and its effect.
_REASON_ENDINGS = ("", "_value", "_effect")
_EFFECT_DECIMALS = 4


class _Top(NamedTuple):
    """What --top flags."""

    position: int  # Of the class, in the model's `classes_`.
    rows: "Indices"  # The rows likeliest to be of it, as positions in the whole file.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a saved model")
    add("data", metavar="DATA", type=Path, help="the table to score")
    out_help = f"{options.OUTPUT_FORMATS} (default: standard output)"
    add("--out", metavar="FILE", type=Path, help=out_help)
    add("--prefix", metavar="TEXT", default="", help="starts each added column's name")
    add("--reasons", metavar="N", type=_count, help="add each row's strongest reasons")
    add(
        "--explain-all",
        action="store_true",
        help="give reasons for the rows that --top or a cut leaves unflagged too",
    )
    exclusive = options.add_decision_options(parser, "the model's")
    exclusive.add_argument(
        "--top", metavar="N", type=_count, help="flag the N likeliest"
    )
    options.add_file_options(parser)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number above zero")
    return int(text)


def run(args: argparse.Namespace) -> None:
    from umccm.datasets.scoring import ScoringFile
    from umccm.files.formats import writer_for

    if args.explain_all and not args.reasons:
        raise ValueError("--explain-all needs --reasons, such as --reasons 3")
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
    """Yield each batch of rows as it was written, with the added columns after it."""
    import pyarrow as pa

    n_reasons = min(args.reasons or 0, len(model.schema_.kinds))
    added_names = [args.prefix + name for name in _added_names(model, n_reasons)]
    if clashes := [name for name in added_names if name in file.names]:
        raise ValueError(
            f"{args.data} already has a column {clashes[0]!r}; "
            "name the new ones apart with --prefix, such as --prefix new_"
        )
    top = _find_top(model, args) if args.top else None
    explained_labels = _explained_labels(model, top, args)
    first_row = 0
    for cells, X in file.batches(resolved=True):
        probabilities = model.predict_proba(X)
        if top is None:
            decided = model.decide(probabilities)
        else:
            decided = _decide_by_top(model, probabilities, top, first_row)
        columns = [decided, *probabilities.T]
        if hasattr(model, "apply"):
            columns.append(model.apply(X))
        if n_reasons:
            effects = _effects(model, X, decided, explained_labels)
            columns += _reasons(effects, cells.select(file.names_in_use), n_reasons)
        for name, column in zip(added_names, columns, strict=True):
            cells = cells.append_column(name, pa.array(column))
        first_row += len(X)
        yield cells


def _added_names(model: "UMCCMClassifier", n_reasons: int) -> list[str]:
    names = ["prediction", *(f"probability_{label}" for label in model.classes_)]
    if hasattr(model, "apply"):  # A model of prototypes says which is nearest.
        names.append("prototype")
    for number in range(1, n_reasons + 1):
        names += [f"reason_{number}{ending}" for ending in _REASON_ENDINGS]
    return names


def _explained_labels(
    model: "UMCCMClassifier", top: _Top | None, args: argparse.Namespace
) -> Any:
    """Return the predictions that get reasons.

    Explaining is slow, so with --top or a cut only the flagged rows get reasons.
    """
    if args.explain_all:
        return model.classes_
    if top is not None:
        return [model.classes_[top.position]]
    asked = (args.recall, args.precision, args.flag_rate, args.cut)
    has_cut = any(share is not None for share in asked)
    return [model.label_] if has_cut else model.classes_


def _find_top(model: "UMCCMClassifier", args: argparse.Namespace) -> _Top:
    """Score the whole file once beforehand, holding only the best rows so far."""
    import numpy as np

    from umccm.datasets.scoring import ScoringFile

    classes = model.classes_.tolist()
    label = options.chosen_label(args, classes, model)
    position = classes.index(model.label_ if label is None else label)
    file = ScoringFile(args.data, options.file_options(args), model.schema_)
    scores, rows = np.empty(0), np.empty(0, np.intp)
    first_row = 0
    for _, X in file.batches(resolved=True):
        scores = np.append(scores, model.predict_proba(X)[:, position])
        rows = np.append(rows, first_row + np.arange(len(X)))
        best = np.argsort(-scores, kind="stable")[: args.top]  # Ties: the earlier row.
        scores, rows = scores[best], rows[best]
        first_row += len(X)
    return _Top(position, rows)


def _decide_by_top(
    model: "UMCCMClassifier", probabilities: "Floats", top: _Top, first_row: int
) -> Any:
    """Give the top rows their class, and each other row the best of the others."""
    import numpy as np

    is_top = np.isin(first_row + np.arange(len(probabilities)), top.rows)
    weighted = probabilities * model.costs_
    weighted[:, top.position] = np.where(is_top, np.inf, -np.inf)
    return model.classes_[weighted.argmax(axis=1)]


def _effects(
    model: "UMCCMClassifier", X: "pd.DataFrame", decided: Any, labels: Any
) -> "Floats":
    """Return how much each column speaks for the class that its row was given.

    A row that was given none of the `labels` gets zeros.
    """
    import numpy as np

    effects = np.zeros(X.shape)
    for label in np.intersect1d(decided, labels):
        has_label = decided == label
        effects[has_label] = model.explain(X[has_label], label)
    return effects


def _reasons(effects: "Floats", cells: "pa.Table", n_reasons: int) -> list["pa.Array"]:
    """Return three columns for each of the strongest reasons: name, value and effect.

    `cells` has the columns of `effects`, as written. One that does not speak for the
    prediction is no reason, and leaves the three empty.
    """
    import numpy as np
    import pyarrow as pa

    from umccm.parsing.cells import as_text

    n_rows, width = effects.shape
    rows = np.arange(n_rows)
    # The file may lack optional columns, and so have fewer than there are reasons.
    effects = np.pad(effects, [(0, 0), (0, max(0, n_reasons - width))])
    strongest_first = np.argsort(-effects, axis=1, kind="stable")
    names = pa.array(cells.column_names)
    # With the columns end to end, one `take` picks a cell of any column for each row.
    texts = pa.concat_arrays([as_text(each).combine_chunks() for each in cells.columns])
    reason_columns = []
    for rank in range(n_reasons):
        columns = strongest_first[:, rank]
        effect = effects[rows, columns].round(_EFFECT_DECIMALS)
        is_no_reason = effect <= 0
        reason_columns += [
            names.take(pa.array(columns, mask=is_no_reason)),
            texts.take(pa.array(columns * n_rows + rows, mask=is_no_reason)),
            pa.array(effect, mask=is_no_reason),
        ]
    return reason_columns
