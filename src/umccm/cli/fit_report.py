"""What ``umccm fit`` prints: the columns' roles, the scores, and what was learnt."""

import argparse
import math
import shlex
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from umccm.cli import options
from umccm.core.output import for_terminal

if TYPE_CHECKING:
    import pandas as pd

    from umccm.classifier import UMCCMClassifier
    from umccm.datasets.training import TrainingData
    from umccm.prototypes import UMCCMPrototypeClassifier

# The report lists at most this many of each of these.
_MAX_IMPORTANT = 10  # columns, by importance
_MAX_NAMES = 40  # column names in one line
_MAX_POINTS = 12  # knots or categories of one of the prototypes' scales
_MAX_WORDS = 10  # words for the class, and as many against it

_FIGURE_WIDTH = 11  # A figure is padded to this many characters.
_N_AVERAGES = 2  # This many rows of averages follow the classes in `metrics.report`.


def fit_report(table: "TrainingData", model: Any, args: argparse.Namespace) -> str:
    """Return the report, as text that is safe for a terminal."""
    sections = [_column_roles(table, model, args.groups)]
    if args.prototypes is None:
        sections += [_scores(table, model), _importances(model)]
        if len(model.formulas_):
            sections.append(_formulas(model))
        if len(words := model.top_words(_MAX_WORDS)):
            sections.append(chain(_top_words(model, words), _leak_check(model, args)))
    else:
        sections += [_prototypes(model), _scales(model)]
    paragraphs = ["\n".join(map(for_terminal, lines)) for lines in sections]
    return "\n\n".join(paragraphs)


def _column_roles(
    table: "TrainingData", model: "UMCCMClassifier", groups: str | None
) -> Iterator[str]:
    """Yield the lines that say what each column was taken for."""
    from umccm.parsing.names import listed

    yield f"Target: {table.y.name} ({len(table.y):,} rows)"
    schema = model.schema_
    kind_of = dict(zip(schema.names, schema.kinds, strict=True))
    for kind in ("number", "category", "date", "words"):
        if names := [name for name in kind_of if kind_of[name] == kind]:
            heading = f"{kind.capitalize()} columns ({len(names):,})"
            yield f"{heading}: {listed(names, _MAX_NAMES)}"
    if schema.has_time:
        yield f"Time: {schema.names[schema.time_column]}"
    if entities := model._entities:
        yield f"History of: {listed([schema.names[j] for j in entities], _MAX_NAMES)}"
    if groups or schema.grouped_by >= 0:
        yield f"Groups: {groups or schema.names[schema.grouped_by]}"
    if getattr(model, "monotone", None):
        yield from _constraints(model)
    yield from _left_out(table, model)


def _constraints(model: Any) -> Iterator[str]:
    """Yield a line for either direction. It names the class that is the risk."""
    from umccm.core.labels import rarest
    from umccm.parsing.names import listed

    rare = model.classes_[rarest(model.committee_.stack.frequencies)]
    for sign, moves in ((1, "falls"), (-1, "rises")):
        if names := [name for name in model.monotone if model.monotone[name] == sign]:
            yield f"Risk of {rare} never {moves} with: {listed(names, _MAX_NAMES)}"


def _left_out(table: "TrainingData", model: "UMCCMClassifier") -> Iterator[str]:
    """Yield a line for each column that the reader or the model leaves out."""
    from umccm.nearest.reading import NOT_CHOSEN
    from umccm.parsing.names import listed

    schema, reasons = model.schema_, dict(table.left_out)
    for name, reason in zip(schema.names, schema.reasons, strict=True):
        if name in schema.optional:
            reasons.setdefault(name, reason)
    for name, reason in reasons.items():
        if reason != NOT_CHOSEN:
            yield f"Left out: {name} ({reason})"
    # Prototypes use only a few columns, so all the others share one line.
    if unused := [name for name, reason in reasons.items() if reason == NOT_CHOSEN]:
        yield f"Not chosen ({len(unused):,}): {listed(unused, _MAX_NAMES)}"


def _scores(table: "TrainingData", model: "UMCCMClassifier") -> Iterator[str]:
    """Yield the out-of-fold scores: overall, and a line for each class."""
    if model.operating_point:
        yield f"Cut: {model.label_} from a probability of {model.cut_:.4g}"
    yield f"Out-of-fold G-means: {_figure(model.oob_score_)}"
    if len(model.estimates_) > 1:
        yield from _estimates(model)
    figures = _recall_and_precision(table, model)
    rows = [
        (label, f"{n_rows:,}", *figures.get(label, ("-", "-")))
        for label, n_rows in table.y.value_counts().items()
    ]
    yield from _aligned(("class", "rows", "recall", "precision"), *rows)


def _estimates(model: "UMCCMClassifier") -> Iterator[str]:
    """Yield what to expect of each kind of new row, and the option that says which."""
    schema, scores = model.schema_, model.estimates_["g_mean"]
    unit = schema.names[schema.grouped_by] if schema.grouped_by >= 0 else ""
    time = schema.names[schema.time_column] if schema.has_time else ""
    in_range = f"within the range of {time}" if "later" in scores else ""
    range_flags = [f"--date {shlex.quote(time)}"] if in_range else []

    yield "That is the worst case. New rows score differently, by what they are like:"
    for name, score in scores.items():
        if name == "later":
            rows, flags = f"later than the last {time}", [f"--time {shlex.quote(time)}"]
        elif name == "similar" and schema.unit_may_return:
            rows = f"with a known {unit}" + (f", {in_range}" if in_range else "")
            flags = [f"--returning {shlex.quote(unit)}", *range_flags]
        elif schema.unit_may_return:
            rows, flags = f"with a new {unit}", [f"--groups {shlex.quote(unit)}"]
        else:
            rows, flags = in_range, range_flags
        yield f"  {_figure(score)} for rows {rows} (if so, give {' '.join(flags)})"


def _recall_and_precision(
    table: "TrainingData", model: "UMCCMClassifier"
) -> dict[Any, tuple[str, str]]:
    """Return the figures of each class that had rows held out."""
    import numpy as np

    from umccm.metrics import report

    probabilities = model.oob_decision_function_
    was_held_out = ~np.isnan(probabilities[:, 0])
    if not was_held_out.any():
        return {}
    decided = model.decide(probabilities[was_held_out])
    classes = report(table.y[was_held_out], decided).iloc[:-_N_AVERAGES]
    return {
        row.Index: (_figure(row.recall), _figure(row.precision))
        for row in classes[classes["support"] > 0].itertuples()
    }


def _importances(model: "UMCCMClassifier") -> Iterator[str]:
    shares = zip(model.feature_names_in_, model.feature_importances_, strict=True)
    top = sorted(shares, key=itemgetter(1), reverse=True)[:_MAX_IMPORTANT]
    rows = ((name, _figure(share)) for name, share in top)
    return _aligned(("most important columns", "share"), *rows)


def _formulas(model: "UMCCMClassifier") -> Iterator[str]:
    table = model.formulas_
    rows = zip(table["formula"], table["gain"].map("{:.0f}".format), strict=True)
    return _aligned(("invented columns", "gain"), *rows)


def _top_words(model: "UMCCMClassifier", words: "pd.DataFrame") -> Iterator[str]:
    """Yield each text column's strongest words for the class, and against it."""
    for column, column_words in words.groupby("column", sort=False):
        for side, sign in (("for", 1), ("against", -1)):
            weights = sign * column_words["weight"]
            strongest = weights[weights > 0].nlargest(_MAX_WORDS).index
            listed = ", ".join(column_words["word"][strongest]) or "none"
            yield f"Words in {column} {side} {model.label_}: {listed}"


def _leak_check(model: "UMCCMClassifier", args: argparse.Namespace) -> Iterator[str]:
    """Ask whether a text leaks the label, if the model relies mainly on its words."""
    from umccm.decisions.top_words import leading_text, leak_question

    leading = leading_text(model.schema_, model.feature_importances_)
    if leading is not None:
        question = leak_question(model.schema_, leading, examples=[])
        yield f"Check: {options.with_flags(question, args)}"


def _prototypes(model: "UMCCMPrototypeClassifier") -> Iterator[str]:
    """Yield the lines of the prototypes' table."""
    table = model.prototypes_
    # It ends with a rate for each class, and then the decision.
    rates = table.columns[-1 - len(model.classes_) : -1]
    table[rates] = table[rates].map("{:.3g}".format)
    cells = table.astype(str).where(table.notna(), "")  # Whole days show no clock.
    # One of the user's columns may have the name of the index.
    numbered = cells.reset_index(allow_duplicates=True)
    yield from numbered.to_string(index=False).split("\n")


def _scales(model: "UMCCMPrototypeClassifier") -> Iterator[str]:
    """Yield a line for each scale on which the prototypes measure distance."""
    from umccm.parsing.names import listed

    for column, reading, weight, points in model.column_scales_.to_numpy():
        if isinstance(points, dict):  # Categories, each with its place on the scale.
            points = [f"{category}={place:g}" for category, place in points.items()]
        yield f"{column} ({reading}, weight {weight:g}): {listed(points, _MAX_POINTS)}"


def _figure(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def _aligned(*rows: Sequence[object]) -> Iterator[str]:
    """Yield each row as a name on the left, and its figures aligned on the right."""
    width = max(len(str(row[0])) for row in rows)
    for name, *figures in rows:
        cells = [str(figure).rjust(_FIGURE_WIDTH) for figure in figures]
        yield str(name).ljust(width) + "".join(cells)
