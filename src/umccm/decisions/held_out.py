"""Held-out scores, and what the whole committee would have made of those rows.

A row is held out of one member only, and single members spread wider than their mean.
The others have learnt from the row and flatter it, but their ranking of the rows still
shows how far members agree. So each of them lends its rank, and the held-out scores
lend the value that goes with it.

Where many rows have one score, as on a table of a few categories, a cut takes all of
them or none. They keep the committee's own score, which no single row has moved much.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from umccm.committee.predictor import Committee, HeldOut, Member
from umccm.core.arrays import Bits, Floats, Indices, Matrix
from umccm.core.labels import rarest
from umccm.core.rows import Rows
from umccm.decisions.operating_points import Curves, class_sizes

COUNTED_CELLS = 400_000  # of the held-out probabilities, at most
RESCORED_ROWS = 4000  # of those, in all, shared among the classes
TOP_SHARE = 0.01  # They are drawn evenly among so many top rows, and thin out below.
LEAST_OF_A_CLASS = 20  # rows, however many classes share those limits
TIED_SHARE, TIED_GROUPS = 0.01, 30  # A tie has so much of the weight, and of groups.


def held_out_curves(
    held_out: HeldOut,
    rows: Rows,
    committee: Committee,
    encode: Callable[[Indices], Matrix],
    rng: Generator,
) -> list[Curves]:
    """Return, for each view, the rates that the committee's cuts will give."""
    frequencies = committee.stack.frequencies
    most = max(LEAST_OF_A_CLASS, COUNTED_CELLS // rows.n_classes**2)
    counted = rows.draw(most, rng)
    counted = counted[~np.isnan(held_out.views[0][counted, 0])]
    seen = rows[counted]
    seen = replace(seen, weights=seen.balanced_weights() * frequencies[seen.labels])
    if np.count_nonzero(seen.counts) < 2:
        return [Curves.of_no_rows(frequencies)]

    kept, sample = _thinned(seen, held_out.views[-1][counted, frequencies.argmax()])
    some, sizes, curves = counted[kept], class_sizes(seen), []
    by_fold, is_left_out, own = _rescored(held_out, committee, some, encode)
    is_tied = _is_tied(own[:, rarest(frequencies)], sample)
    for view in held_out.views:
        scores = _mean_scores(view[some], sample, by_fold, is_left_out)
        scores[:, is_tied] = own[is_tied].T
        curves.append(Curves.learn(scores, sample, frequencies, sizes, is_tied))
    return curves


def _rescored(
    held_out: HeldOut,
    committee: Committee,
    some: Indices,
    encode: Callable[[Indices], Matrix],
) -> tuple[Floats, Bits, Floats]:
    """Return each fold's members' scores, the rows they left out, and the mean."""
    folds = {fold.tobytes(): fold for fold in held_out.folds}  # Members may share one.
    members: dict[bytes, list[Member]] = {key: [] for key in folds}
    for member, fold in zip(committee.members, held_out.folds, strict=True):
        members[fold.tobytes()].append(member)
    order = some.argsort()
    X, back = encode(some[order]), order.argsort()
    scores = [replace(committee, members=m)(X)[back] for m in members.values()]
    is_left_out = [np.isin(some, fold, kind="table") for fold in folds.values()]
    mean = np.average(scores, axis=0, weights=[len(m) for m in members.values()])
    return np.array(scores), np.array(is_left_out), mean


def _thinned(rows: Rows, of_commonest: Floats) -> tuple[Indices, Rows]:
    """Let one row stand for each run of like scores; runs grow away from the top."""
    some, weights = [], []
    most = max(LEAST_OF_A_CLASS, RESCORED_ROWS // rows.n_classes)
    for own in filter(len, rows.by_class):
        ranked, starts = own[of_commonest[own].argsort()], np.arange(len(own))
        if len(own) > most:
            ends = TOP_SHARE, 1 + TOP_SHARE
            shares = np.geomspace(*ends, most, endpoint=False) - TOP_SHARE
            starts = np.unique((shares * len(own)).astype(np.intp))
        some.append(ranked[(starts + np.r_[starts[1:], len(own)]) // 2])
        weights.append(np.add.reduceat(rows.weights[ranked], starts))
    kept = np.concatenate(some)
    return kept, replace(rows[kept], weights=np.concatenate(weights))


def _is_tied(scores: Floats, rows: Rows) -> Bits:
    """Mark the rows whose score many others have, and not just their own group."""
    ties = np.unique(scores, return_inverse=True)[1]
    is_tie = np.bincount(ties, rows.weights) >= TIED_SHARE * rows.weights.sum()
    for tie in np.flatnonzero(is_tie):
        is_tie[tie] = len(np.unique(rows.groups[ties == tie])) >= TIED_GROUPS
    return np.asarray(is_tie[ties])


def _mean_scores(
    held_out: Floats, rows: Rows, by_fold: Floats, is_left_out: Bits
) -> Floats:
    """Return (classes, rows); a class's own rows are ranked apart from the others."""
    scores = np.empty((rows.n_classes, len(rows)))
    for k in range(rows.n_classes):
        for side in (rows.labels == k, rows.labels != k):
            scores[k, side] = _mean_score(
                held_out[side, k],
                rows.weights[side],
                by_fold[:, side, k],
                is_left_out[:, side],
            )
    return scores


def _mean_score(
    held_out: Floats, weights: Floats, scores: Floats, is_left_out: Bits
) -> Floats:
    """Average the members, giving each the held-out score of its own score's rank."""
    members, rows = np.nonzero(~is_left_out)
    total = held_out * is_left_out.sum(axis=0)
    if len(rows):
        ranked = rows[np.lexsort((held_out[rows], scores[members, rows]))]
        order = held_out.argsort()
        levels = _levels(weights[ranked]), _levels(weights[order])
        total += np.bincount(ranked, np.interp(*levels, held_out[order]), len(total))
    return np.asarray(total / len(scores))


def _levels(weights: Floats) -> Floats:
    """Return the quantile level at the middle of each of these sorted rows."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())
