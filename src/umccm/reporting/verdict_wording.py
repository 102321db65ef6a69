"""An evaluation's verdict, and what to do about it, in words for anyone."""

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats
from umccm.decisions.promise import Promise
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema
from umccm.reporting.measurements import Measurements
from umccm.reporting.verdict import SCORE_SLACK, Verdict
from umccm.reporting.wording import percent

MAX_FIGURES = 3  # The headline quotes at most this many scores.
WEAK_ROC_AUC = 0.6  # A promise below this is hardly worth keeping.
# The report remarks on the class's share if it has grown or shrunk by this factor.
LARGE_CHANGE_OF_SHARE = 1.25


def headline_parts(result: Measurements) -> tuple[str, str]:
    """Return the two sentences of the first line: the verdict, and its figures."""
    if result.scores is None:
        unknown = "Without labels, what training promised cannot be checked"
        return result.drift_headline, unknown
    if result.verdict == "unchecked":
        unknown = "Training made no promise that these rows can be checked against"
        return unknown, _figures(result)
    return _opening(result.judged), _figures(result)


def _opening(verdict: Verdict) -> str:
    """Put the verdict in words that claim no more than the figures show."""
    if verdict.worse:
        return "The model does clearly worse than training promised"
    if verdict.doubtful:
        return "The model seems to do worse than training promised"
    if verdict.status == "unclear":
        return "These rows cannot tell whether the model does what training promised"
    if verdict.short:
        return "The model falls short of what training promised, but perhaps by chance"
    return "The model still does what training promised"


def _figures(result: Measurements) -> str:
    """Set the flagged class's rates beside their promises, and what else is telling."""
    assert result.scores is not None
    values = result.scores["value"]
    recall, precision = f"recall_{result.label}", f"precision_{result.label}"
    has_class = not np.isnan(values[recall])
    names = [recall, precision] if has_class else []
    if not has_class or np.isnan(result.promised(recall)):  # as in an older file
        names += [n for n in ("roc_auc", "g_mean") if not np.isnan(result.promised(n))]
    names += _faults_elsewhere(result)
    names = [name for name in dict.fromkeys(names) if not np.isnan(values[name])]
    if not names:
        return f"No row is {shown(str(result.label))}"

    phrases = []
    for name in names[:MAX_FIGURES]:
        promised = result.promised(name)
        beside = "" if np.isnan(promised) else f" (promised: {percent(promised)})"
        phrases.append(_phrase(name, percent(values[name]), result) + beside)
    text = ", and ".join(phrases)
    return text[0].upper() + text[1:]


def _faults_elsewhere(result: Measurements) -> list[str]:
    """Return the scores at fault, unless the flagged class's recall shows the fault."""
    at_fault = result.judged.worse or result.judged.doubtful or result.judged.short
    flagged_recall = f"recall_{result.label}"
    recalls = [
        name
        for name in at_fault
        if name.startswith("recall_") and name != flagged_recall
    ]
    # The other scores are harder to read, so they are quoted only if no recall failed.
    return recalls if recalls or flagged_recall in at_fault else list(at_fault)


def _phrase(name: str, figure: str, result: Measurements) -> str:
    """Say what a score means, with its figure."""
    label = shown(str(result.label))
    if name == "roc_auc":
        return f"it ranks {label} above another row {figure} of the time"
    if name == "g_mean":
        return f"it finds {figure} of a typical class, by G-means"
    if name.startswith("fp_rate_"):
        return f"it flags {figure} of the other rows by mistake"
    if name.startswith("precision_"):
        return f"{figure} of its flags are right"
    assert result.outcomes is not None
    label_of = {f"recall_{each}": each for each in result.outcomes.classes}
    return f"it finds {figure} of the {shown(str(label_of[name]))} rows"


def advice(result: Measurements) -> str:
    """Say what to do next."""
    has_drift = bool(result.findings)
    find_out = (
        "find out why the data has changed. If it is a fault, mend it; if the change "
        "is real, train the model again on recent rows."
    )
    match result.verdict:
        case "worse":
            return _advice_if_worse(result, find_out)
        case "kept" if has_drift:
            return f"You can keep using the model, but {find_out}"
        case "kept" if result.promised("roc_auc") < WEAK_ROC_AUC:
            return "The promise was little better than chance: look for better columns."
        case "kept":
            return "Keep using the model, and check again when more labels come in."
        case _ if has_drift:
            return f"First {find_out}"
        case "unclear":
            return (
                f"Check again with more labelled rows of {shown(str(result.label))}, "
                "from more groups or days if the rows have any."
            )
        case _ if result.scores is None:
            return "Check again with the labels, once they are known."
        case _:
            return "Judge the scores by your own needs, or train the model again."


def _advice_if_worse(result: Measurements, find_out: str) -> str:
    assert result.scores is not None
    ranking_lost = result.promised("roc_auc") - result.scores["value"]["roc_auc"]
    if ranking_lost <= SCORE_SLACK and not np.isnan(result.cut):
        fault = "The model ranks rows as well as ever, but flags too many or too few."
        remedy = "Choose another threshold (cut), or train it again on recent rows."
    else:
        fault = "Do not rely on the model for now."
        remedy = (
            "Check that these rows' labels are right and complete; if they are, train "
            "it again on recent rows."
        )
    return (
        f"{fault} First {find_out}" if result.n_changed_columns else f"{fault} {remedy}"
    )


def basis(schema: Schema, promises: list[Promise], shares: Floats) -> str:
    """Say which kinds of row the promise is for, given each one's share of the rows."""
    has_both = len({each.is_new for each in promises}) > 1
    kinds = [
        (share, _kind_of_row(promise, schema, has_both))
        for promise, share in zip(promises, shares, strict=True)
        if share
    ]
    if len(kinds) == 1:
        return f"The promise is training's estimate for {kinds[0][1]}."
    mix = " and ".join(f"{kind} ({percent(share)})" for share, kind in kinds)
    return f"The promise is training's estimate for this mix of {mix}."


def _kind_of_row(promise: Promise, schema: Schema, has_both: bool) -> str:
    """Name the kind of row that a promise is for.

    `has_both` is whether there are promises for new groups and for known ones.
    """
    rows = "later rows" if promise.is_later else "rows"
    unit = (
        shown(schema.titles[schema.grouped_by]) if schema.grouped_by >= 0 else "group"
    )
    if promise.is_new:
        return f"{rows} of a new {unit}"
    if has_both:
        return f"{rows} of a known {unit}"
    return rows if promise.is_later else "similar rows"


def change_of_share(label: str, before: float, now: float) -> list[str]:
    """Return a sentence if the class has become much rarer or commoner."""
    if before / LARGE_CHANGE_OF_SHARE < now < before * LARGE_CHANGE_OF_SHARE:
        return []
    return [
        f"{percent(now)} of the rows are {shown(label)}, against {percent(before)} in "
        "training. That moves the share of right flags, and the promise allows for it."
    ]


def gaps(scores: pd.DataFrame, expected: pd.DataFrame) -> list[str]:
    """Return a sentence if the promise leaves out some classes that have rows."""
    is_unpromised = scores["value"].notna() & expected["value"].isna()
    n_classes = is_unpromised.filter(regex="^recall_").sum()
    if not n_classes:
        return []
    return [f"The model has no promised recall for {n_classes:,} of the classes."]
