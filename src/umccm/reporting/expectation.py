"""The scores that training leads one to expect of the rows that are evaluated.

Training has a promise for each kind of new row that scores differently. Each evaluated
row is matched to one. Then held-out rows stand in for it: those of its own kind and
class, decided as the model decides today. So the expected scores are for these rows'
mix of kinds and of classes, and a class that has become rarer breaks no promise.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from umccm.base import BaseClassifier
from umccm.core.arrays import Floats, Indices
from umccm.decisions.operating_points import finite_logit
from umccm.decisions.promise import ScoredRows
from umccm.decisions.rate_curves import Curves
from umccm.parsing.categories import UNKNOWN
from umccm.reporting.intervals import (
    Outcomes,
    Stratum,
    rate_names,
    score_names,
    stratified_score_table,
)
from umccm.reporting.reading import ReadTable

_RANKING_SCORES = ["roc_auc", "average_precision", "brier"]  # These need no decision.
_COLUMNS = ["value", "low", "high"]


class _StandIns(NamedTuple):
    """The held-out rows of one kind. Rows that were scored alike are one."""

    decided: Indices
    scores: Floats  # the probability of the flagged class
    weights: Floats  # (rows, classes)
    sizes: Floats  # the effective rows of each class


def promise_of_each(read: ReadTable, k: int) -> Indices:
    """Return the number of the promise for each row, if the flagged class is `k`.

    It is the promise whose kind of row differs least, and among equals the worst.
    """
    schema, reference = read.model.schema_, read.model.reference_
    assert reference is not None
    promises = reference.promises
    differences = np.zeros((read.table.shape[0], len(promises)), np.int8)
    if schema.grouped_by in schema.categorical:
        is_new = read.column(schema.grouped_by) == UNKNOWN
        differences += is_new[:, None] != [each.is_new for each in promises]
    if reference.period:
        first, last = reference.period
        time = read.column(schema.time_column)
        # The model knows as little of the time before training as of the time after.
        is_beyond = ~((time >= first) & (time <= last))
        differences += is_beyond[:, None] != [each.is_later for each in promises]
    has_class = np.array([curves.sizes[k, 0] > 0 for curves in reference.curves])
    usable = np.flatnonzero(has_class == has_class.any())  # all, if none has it
    return np.asarray(usable[differences[:, usable].argmin(axis=1)])


def expected_scores(
    model: BaseClassifier, k: int, counts: Floats, rng: Generator
) -> pd.DataFrame:
    """Return the expected scores, laid out as the real ones. Unknown ones are NaN.

    `counts` is (promises, classes), and has the evaluated rows of each.
    """
    reference = model.reference_
    assert reference is not None
    classes = model.classes_.tolist()
    used_promises = np.flatnonzero(counts.any(axis=1))
    kept_rows = [reference.promises[number].scored for number in used_promises]
    stand_ins = [
        _of_kept_rows(each, model, k) for each in kept_rows if each is not None
    ]
    if len(stand_ins) == len(used_promises):
        return _score_mix(stand_ins, counts[used_promises], k, classes, rng)

    # The curves tell class k from the rest, which here count as one class.
    stand_ins = [
        _of_curves(reference.curves[number], k, model.cut_) for number in used_promises
    ]
    positive_counts = counts[used_promises, k]
    two_counts = np.column_stack(
        [counts[used_promises].sum(axis=1) - positive_counts, positive_counts]
    )
    # The rest needs a label. With two classes this is the right one; with more, the
    # rest's scores are dropped below.
    rest = classes[k - 1]
    table = _score_mix(stand_ins, two_counts, 1, [rest, classes[k]], rng)
    if len(classes) > 2:
        scores_at_cut = [] if np.isnan(model.cut_) else rate_names([classes[k]])
        table = table.loc[_RANKING_SCORES + scores_at_cut]
    return table.reindex(pd.Index(score_names(classes), name="score"))


def expected_without_summary(model: BaseClassifier) -> pd.DataFrame | None:
    """Return what a model from a file of format 1 promises: one G-means, or nothing."""
    g_mean = getattr(model, "oob_score_", np.nan)
    # The file does not say which costs that score was for; the default is likeliest.
    is_default = model.costs == "balanced" and model.operating_point is None
    if np.isnan(g_mean) or not is_default:
        return None
    names = pd.Index(score_names(model.classes_.tolist()), name="score")
    table = pd.DataFrame(np.nan, names, _COLUMNS)
    table.loc["g_mean", "value"] = g_mean
    return table


def _of_kept_rows(scored: ScoredRows, model: BaseClassifier, k: int) -> _StandIns:
    probabilities = scored.probabilities.astype(float)
    decided = model.classes_.searchsorted(model.decide(probabilities))
    weights = scored.weights.astype(float)
    return _StandIns(decided, probabilities[:, k], weights, scored.sizes)


def _of_curves(curves: Curves, k: int, cut: float) -> _StandIns:
    """Make a row of each interval between knots. Class 1 is `k`, and 0 the rest."""
    cut_in_log_odds = finite_logit(cut)
    knots = curves.cuts[k]
    if knots[-1] < cut_in_log_odds < knots[0]:  # No interval may span the cut.
        knots = np.append(knots, cut_in_log_odds)
    knots = np.unique(knots)[::-1]

    frequency = curves.frequencies[k]
    recalls = curves.recalls_at(knots, k)
    fp_rates = (curves.flag_rates_at(knots, k) - recalls * frequency) / (1 - frequency)
    weights = np.diff(np.column_stack([fp_rates, recalls]), axis=0, prepend=0)
    upper_ends = np.append(knots[0], knots[:-1])
    n_of_class, n_of_all = curves.sizes[k]
    return _StandIns(
        decided=(knots >= cut_in_log_odds).astype(np.intp),
        scores=expit((knots + upper_ends) / 2),
        weights=weights.clip(0),
        sizes=np.array([max(1, n_of_all * (1 - frequency)), n_of_class]),
    )


def _score_mix(
    stand_ins: list[_StandIns],
    counts: Floats,
    k: int,
    classes: list[Any],
    rng: Generator,
) -> pd.DataFrame:
    """Score each kind's stand-ins, weighted to that kind's `counts` of each class."""
    labels, decided, scores, strata = [], [], [], []
    for kind, class_counts in zip(stand_ins, counts, strict=True):
        has_stand_ins = (kind.sizes > 0) & kind.weights.any(axis=0)
        for label in np.flatnonzero((class_counts > 0) & has_stand_ins):
            rows = np.flatnonzero(kind.weights[:, label])
            weights = kind.weights[rows, label]
            labels.append(np.full(len(rows), label))
            decided.append(kind.decided[rows])
            scores.append(kind.scores[rows])
            strata.append(
                Stratum(weights / weights.sum(), class_counts[label], kind.sizes[label])
            )
    if not strata:
        return pd.DataFrame(np.nan, score_names(classes), _COLUMNS)
    outcomes = Outcomes(
        np.concatenate(labels),
        np.concatenate(decided),
        np.concatenate(scores),
        k,
        classes,
    )
    table = stratified_score_table(outcomes, strata, rng)
    never_held_out = np.setdiff1d(np.flatnonzero(counts.any(axis=0)), outcomes.labels)
    if len(never_held_out):
        unknown = ["g_mean", *rate_names([classes[each] for each in never_held_out])]
        table.loc[unknown + (_RANKING_SCORES if k in never_held_out else [])] = np.nan
    return table
