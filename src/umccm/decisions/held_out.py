"""Estimate the scores that the whole committee would give to rows that it never saw.

Cuts are applied to the mean of all the members. But a training row was held out of only
one fold's members, and their scores spread wider than that mean, so they would give the
wrong cuts. The other members have learnt from the row, so their scores are too good.

We correct those by quantile mapping. Among the rows of one class, a score at the 90th
percentile of such trained-on scores is replaced by the 90th percentile of the held-out
ones. That removes the optimism, and keeps how far the members agree on which rows rank
high. A row's estimate is the mean of its held-out score and its corrected ones.

Where many rows have one score, as on a table of a few categories, a cut takes all of
them or none. They keep the committee's own score, which no single row has moved much.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from umccm.committee.out_of_fold import HeldOut
from umccm.committee.predictor import Committee, Member
from umccm.core.arrays import Bits, Floats, Indices, Matrix
from umccm.core.labels import rarest
from umccm.core.rows import Rows
from umccm.decisions.promise import ScoredRows
from umccm.decisions.rate_curves import Curves
from umccm.decisions.uncertainty import class_sizes

# For speed, the curves rest on a random sample of the held-out rows, with at most this
# many probabilities (rows × classes).
MAX_SAMPLED_CELLS = 400_000
# At most this many of the sampled rows are scored again by every member. Each carries
# the weight of the rows that rank near it.
MAX_RESCORED_ROWS = 4000
# However many classes share those two limits, each class may have this many rows.
MIN_ROWS_PER_CLASS = 20
# With more than two classes, the model stores up to this many estimated probabilities
# (rows × classes). It stores none if a class would get under `MIN_ROWS_PER_CLASS` rows.
MAX_KEPT_CELLS = 50_000
# Cuts mostly fall among the top rows. The rescored rows are about evenly spaced within
# this share of a class, and ever further apart below it.
DENSE_TOP_SHARE = 0.01
# A score counts as a tie if the rows that have it carry at least this share of the
# weight, and come from at least this many different groups.
MIN_TIE_SHARE = 0.01
MIN_TIE_GROUPS = 30


class FoldScores(NamedTuple):
    """Some rows' probabilities from the members of each fold."""

    by_fold: Floats  # (folds, rows, classes)
    is_left_out: Bits  # (folds, rows): whether those members never saw the row
    of_committee: Floats  # (rows, classes): the mean of all the members


def held_out_curves(
    held_out: HeldOut,
    rows: Rows,
    committee: Committee,
    encode: Callable[[Indices], Matrix],
    rng: Generator,
) -> tuple[Curves, ScoredRows | None]:
    """Return, for one scenario, the rates that the committee's cuts will give.

    With more than two classes, also return some rows' estimated probabilities.
    `encode` takes positions of training rows, and encodes them as such new rows.
    """
    frequencies = committee.stack.frequencies
    drawn, sample = _draw_held_out(held_out, rows, frequencies, rng)
    if np.count_nonzero(sample.counts) < 2:
        return Curves.of_no_rows(frequencies), None
    sizes = class_sizes(sample)

    commonest_class_scores = held_out.probabilities[drawn, frequencies.argmax()]
    kept, thinned = _thinned(sample, commonest_class_scores, MAX_RESCORED_ROWS)
    positions = drawn[kept]
    rescored = _score_by_fold(committee, held_out.folds, positions, encode)
    is_tied = _is_tied(rescored.of_committee[:, rarest(frequencies)], thinned)

    scores = _estimated_scores(held_out.probabilities[positions], thinned, rescored)
    scores[:, is_tied] = rescored.of_committee[is_tied].T
    curves = Curves.learn(scores, thinned, frequencies, sizes, is_tied)
    return curves, _rows_to_keep(scores.T, thinned, frequencies, sizes[:, 0])


def _rows_to_keep(
    scores: Floats, rows: Rows, frequencies: Floats, sizes: Floats
) -> ScoredRows | None:
    """Thin the estimates (rows, classes) again, for the model to keep."""
    max_rows = MAX_KEPT_CELLS // rows.n_classes
    if rows.n_classes == 2 or max_rows < MIN_ROWS_PER_CLASS * rows.n_classes:
        return None
    kept, thinned = _thinned(rows, scores[:, frequencies.argmax()], max_rows)
    # A class's figures rest on no more rows than are kept of it.
    sizes = np.minimum(sizes, class_sizes(thinned)[:, 0])
    return ScoredRows.of_labelled(scores[kept], thinned, sizes)


def _draw_held_out(
    held_out: HeldOut, rows: Rows, frequencies: Floats, rng: Generator
) -> tuple[Indices, Rows]:
    """Draw rows that have held-out scores; return their positions, and those rows.

    Every class has the same limit, so large classes lose the most rows. The weights
    restore each class's frequency.
    """
    max_rows = MAX_SAMPLED_CELLS // rows.n_classes  # A row has a cell for each class.
    per_class = max(MIN_ROWS_PER_CLASS, max_rows // rows.n_classes)
    scored_rows = rows[held_out.scored]
    drawn = held_out.scored[scored_rows.draw(per_class, rng)]
    sample = rows[drawn]
    weights = sample.balanced_weights() * frequencies[sample.labels]
    return drawn, replace(sample, weights=weights)


def _thinned(
    rows: Rows, commonest_class_scores: Floats, max_rows: int
) -> tuple[Indices, Rows]:
    """Keep up to `max_rows` rows; return their positions, and those rows reweighted.

    Each class is ranked by the commonest class's probability, so that the rows which
    get flagged are on top. It is split into runs, which grow longer away from the top.
    A run's middle row is kept, and gets the weight of the whole run.
    """
    per_class = max(MIN_ROWS_PER_CLASS, max_rows // rows.n_classes)
    middles, weights = [], []
    for class_rows in rows.by_class:
        if len(class_rows) == 0:
            continue
        ranked = class_rows[commonest_class_scores[class_rows].argsort()]
        starts = _run_starts(len(class_rows), per_class)
        ends = np.append(starts[1:], len(class_rows))
        middles.append(ranked[(starts + ends) // 2])
        weights.append(np.add.reduceat(rows.weights[ranked], starts))
    kept = np.concatenate(middles)
    return kept, replace(rows[kept], weights=np.concatenate(weights))


def _run_starts(n_rows: int, max_runs: int) -> Indices:
    """Split ranks into runs of growing length, and return the first rank of each."""
    if n_rows <= max_runs:
        return np.arange(n_rows)
    # A geometric series, shifted so that it goes from 0 towards 1.
    series = np.geomspace(
        DENSE_TOP_SHARE, 1 + DENSE_TOP_SHARE, max_runs, endpoint=False
    )
    shares = series - DENSE_TOP_SHARE
    return np.unique((shares * n_rows).astype(np.intp))


def _score_by_fold(
    committee: Committee,
    folds: list[Indices],
    positions: Indices,
    encode: Callable[[Indices], Matrix],
) -> FoldScores:
    """Have each fold's members score the training rows at these positions."""
    # Members may share a fold. An array is no dict key, but its bytes are.
    distinct_folds = {fold.tobytes(): fold for fold in folds}
    members_of_fold: dict[bytes, list[Member]] = {key: [] for key in distinct_folds}
    for member, fold in zip(committee.members, folds, strict=True):
        members_of_fold[fold.tobytes()].append(member)

    # The table is read in its own order, and the scores are put back in ours.
    order = positions.argsort()
    inverse_order = order.argsort()
    X = encode(positions[order])
    teams = members_of_fold.values()
    by_fold = [replace(committee, members=team)(X)[inverse_order] for team in teams]
    is_left_out = [
        np.isin(positions, fold, kind="table") for fold in distinct_folds.values()
    ]
    return FoldScores(
        by_fold=np.array(by_fold),
        is_left_out=np.array(is_left_out),
        of_committee=np.average(by_fold, axis=0, weights=[len(team) for team in teams]),
    )


def _is_tied(scores: Floats, rows: Rows) -> Bits:
    """Mark the rows whose score many others have.

    A few groups of copies do not count: the committee has learnt their very labels.
    """
    _, score_numbers = np.unique(scores, return_inverse=True)
    weight_of_score = np.bincount(score_numbers, rows.weights)
    is_tie = weight_of_score >= MIN_TIE_SHARE * rows.weights.sum()
    for number in np.flatnonzero(is_tie):
        groups = np.unique(rows.groups[score_numbers == number])
        is_tie[number] = len(groups) >= MIN_TIE_GROUPS
    return np.asarray(is_tie[score_numbers])


def _estimated_scores(held_out: Floats, rows: Rows, rescored: FoldScores) -> Floats:
    """Return the estimates (classes, rows), given held-out scores (rows, classes).

    Training raises a class's score on its own rows and lowers it on the others, so
    those two sides are corrected apart.
    """
    scores = np.empty((rows.n_classes, len(rows)))
    for k in range(rows.n_classes):
        for side in (rows.labels == k, rows.labels != k):
            scores[k, side] = _quantile_mapped_mean(
                held_out=held_out[side, k],
                weights=rows.weights[side],
                by_fold=rescored.by_fold[:, side, k],
                is_left_out=rescored.is_left_out[:, side],
            )
    return scores


def _quantile_mapped_mean(
    held_out: Floats, weights: Floats, by_fold: Floats, is_left_out: Bits
) -> Floats:
    """Return each row's mean score over the folds, without the optimism of training.

    Where a fold's members left the row out, its held-out score counts. Where they
    trained on it, their score is replaced by the held-out score of the same quantile.
    `by_fold` and `is_left_out` are (folds, rows).
    """
    n_folds, n_rows = by_fold.shape
    totals = held_out * is_left_out.sum(axis=0)
    folds, rows = np.nonzero(~is_left_out)  # each pair in which the row was trained on
    if len(rows):
        # Sort the pairs by the trained-on score; the held-out score breaks ties.
        ranked = rows[np.lexsort((held_out[rows], by_fold[folds, rows]))]
        order = held_out.argsort()
        mapped = np.interp(
            _quantile_levels(weights[ranked]),
            _quantile_levels(weights[order]),
            held_out[order],
        )
        totals += np.bincount(ranked, mapped, minlength=n_rows)
    return np.asarray(totals / n_folds)


def _quantile_levels(weights: Floats) -> Floats:
    """Return the share of the weight that lies below the middle of each sorted row."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())
