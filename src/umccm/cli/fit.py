"""``umccm fit``: train on a table, save the model and say how good it is."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import umccm
from umccm.cli import options
from umccm.core.output import for_terminal

if TYPE_CHECKING:
    from umccm.classifier import UMCCMClassifier
    from umccm.datasets.training import TrainingData
    from umccm.prototypes import UMCCMPrototypeClassifier

HELP = "train on a table and save the model"
_MOST_IMPORTANT = 10
_TABLES = ".csv .tsv .txt .xlsx .xlsm .xls .parquet .pq .arff .dat"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="a labelled table")
    add("--model", metavar="FILE", type=Path, required=True, help="where to save it")
    few = "keep only N of the rows as the model, and print them"
    add("--prototypes", metavar="N", type=int, help=few)
    options.add_decision_options(parser, "balanced")
    options.add_search_options(parser)
    options.add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    options.check_output(args.model, args.data)
    if args.model.exists() and args.model.suffix.lower() in _TABLES.split():
        raise ValueError(
            f"the model would replace the table {args.model}; give --model another "
            f"name, such as {args.model.stem}.umccm"
        )
    table = options.load_training_table(args.data, args, tell_groups=False)
    deciding = options.decision_parameters(args, table.y.unique().tolist())
    parameters = {"n_jobs": args.jobs, "random_state": args.seed, **deciding}
    model: Any = (
        umccm.UMCCMClassifier(**parameters)
        if args.prototypes is None
        else umccm.UMCCMPrototypeClassifier(args.prototypes, **parameters)
    )
    _fit(model, table, args.groups)
    model.save(args.model)
    sections = [_understood(table, model, args.groups)]
    if args.prototypes is None:
        sections += [_scores(table, model), _importances(model)]
    else:
        sections += [_prototypes(model), _scales(model)]
    print("\n\n".join("\n".join(map(for_terminal, lines)) for lines in sections))
    options.tell(f"saved {args.model}")


def _fit(model: Any, table: "TrainingData", groups: str | None) -> None:
    """Fit on the roles that were assigned as the file was read."""
    if groups and table.for_fit.learnt.groups is not None:
        # The groups are a column, and a clone of the model must know that too.
        schema = table.for_fit.learnt.schema
        model.set_params(column_kinds={schema.names[schema.grouped_by]: "group"})
        model.fit(table.for_fit, table.y)
    else:
        model.fit(table.for_fit, table.y, groups=table.groups if groups else None)


def _understood(
    table: "TrainingData", model: "UMCCMClassifier", groups: str | None
) -> Iterator[str]:
    from umccm.nearest.reading import NOT_CHOSEN
    from umccm.parsing.names import listed

    yield f"Target: {table.y.name} ({len(table.y):,} rows)"
    schema = model.schema_
    columns = list(zip(schema.names, schema.kinds, schema.reasons, strict=True))
    for kind in ("number", "category", "date"):
        if names := [name for name, its_kind, _ in columns if its_kind == kind]:
            yield f"{kind.capitalize()} columns ({len(names):,}): {listed(names, 40)}"
    yield from (f"Time: {name}" for name, kind, _ in columns if kind == "time")
    if groups or schema.grouped_by >= 0:
        yield f"Groups: {groups or schema.names[schema.grouped_by]}"
    optional = schema.optional - table.left_out.keys()
    unused = {name: reason for name, _, reason in columns if name in optional}
    for name, reason in (table.left_out | unused).items():
        if reason != NOT_CHOSEN:
            yield f"Left out: {name} ({reason})"
    if spare := [name for name, reason in unused.items() if reason == NOT_CHOSEN]:
        yield f"Not chosen ({len(spare):,}): {listed(spare, 40)}"


def _scores(table: "TrainingData", model: "UMCCMClassifier") -> Iterator[str]:
    import numpy as np

    from umccm.metrics import report

    scored = ~np.isnan(model.oob_decision_function_[:, 0])
    figures = {}
    if scored.any():
        decided = model.decide(model.oob_decision_function_[scored])
        classes = report(table.y[scored], decided).iloc[:-2]  # Not the averages.
        for row in classes[classes["support"] > 0].itertuples():
            figures[row.Index] = _figure(row.recall), _figure(row.precision)
    if model.operating_point:
        yield f"Cut: {model.label_} from a probability of {model.cut_:.4g}"
    yield f"Out-of-fold G-means: {_figure(model.oob_score_)}"
    counts = table.y.value_counts().items()
    yield from _aligned(
        ("class", "rows", "recall", "precision"),
        *((label, f"{n:,}", *figures.get(label, ("-", "-"))) for label, n in counts),
    )


def _importances(model: "UMCCMClassifier") -> Iterator[str]:
    shares = zip(model.feature_names_in_, model.feature_importances_, strict=True)
    top = sorted(shares, key=lambda pair: -pair[1])[:_MOST_IMPORTANT]
    rows = ((name, _figure(share)) for name, share in top)
    return _aligned(("most important columns", "share"), *rows)


def _prototypes(model: "UMCCMPrototypeClassifier") -> Iterator[str]:
    table = model.prototypes_
    rates = table.columns[-1 - len(model.classes_) : -1]
    table[rates] = table[rates].map("{:.3g}".format)
    cells = table.astype(str).where(table.notna(), "")  # Whole days show no clock.
    yield from (
        cells.reset_index(allow_duplicates=True).to_string(index=False).split("\n")
    )


def _scales(model: "UMCCMPrototypeClassifier") -> Iterator[str]:
    from umccm.parsing.names import listed

    for column, reading, weight, marks in model.column_scales_.to_numpy():
        texts = [
            f"{m}={marks[m]:g}" if isinstance(marks, dict) else str(m) for m in marks
        ]
        yield f"{column} ({reading}, weight {weight:g}): {listed(texts, 12)}"


def _figure(value: float) -> str:
    return f"{value:.3f}".replace("nan", "-")


def _aligned(*rows: Sequence[object]) -> Iterator[str]:
    width = max(len(str(row[0])) for row in rows)
    for name, *figures in rows:
        yield f"{name!s:<{width}}" + "".join(f"{figure:>11}" for figure in figures)
