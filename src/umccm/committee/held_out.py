"""Held-out scores, and what the whole committee would have made of those rows.

A row is held out of one member only, and single members spread wider than their mean.
The others have learnt from the row and flatter it, but their ranking of the rows still
shows how far members agree. So each of them lends its rank, and the held-out scores
lend the value that goes with it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from umccm.committee.operating_points import Curves, class_sizes
from umccm.committee.predictor import Committee, Member
from umccm.core.arrays import Bits, Floats, Indices, Matrix
from umccm.core.rows import Rows

COUNTED_CELLS = 400_000  # of the held-out probabilities, at most
RESCORED_ROWS = 4000  # of those, in all, shared among the classes
TOP_SHARE = 0.01  # They are drawn evenly among so many top rows, and thin out below.


@dataclass(frozen=True)
class HeldOut:
    """Each training row's probabilities from the members that left it out, or NaN."""

    # (rows, classes). If a category gave the groups: as new values, then as returning.
    views: list[Floats]
    folds: list[Indices]  # the rows that each member left out

    def curves(
        self,
        rows: Rows,
        committee: Committee,
        encode: Callable[[Indices], Matrix],
        rng: Generator,
    ) -> list[Curves]:
        """Return, for each view, the rates that the committee's cuts will give."""
        frequencies = committee.stack.frequencies
        counted = rows.draw(max(20, COUNTED_CELLS // rows.n_classes**2), rng)
        counted = counted[~np.isnan(self.views[0][counted, 0])]
        seen = rows[counted]
        seen = replace(seen, weights=seen.balanced_weights() * frequencies[seen.labels])
        if np.count_nonzero(seen.counts) < 2:
            return [Curves.of_no_rows(frequencies)]

        some, sample = _thinned(seen, self.views[-1][counted, frequencies.argmax()])
        some, sizes, curves = counted[some], class_sizes(seen), []
        scores, is_left_out = self._rescored(committee, some, encode)
        for view in self.views:
            together = np.empty((rows.n_classes, len(some)))
            for k, out in enumerate(together):
                for side in (sample.labels == k, sample.labels != k):
                    of_members = scores[:, side, k], is_left_out[:, side]
                    held_out, weights = view[some[side], k], sample.weights[side]
                    out[side] = _mean_score(held_out, weights, *of_members)
            curves.append(Curves.learn(together, sample, frequencies, sizes))
        return curves

    def _rescored(
        self,
        committee: Committee,
        some: Indices,
        encode: Callable[[Indices], Matrix],
    ) -> tuple[Floats, Bits]:
        """Return the scores of each fold's members, and which rows they left out."""
        order = some.argsort()
        teams: dict[bytes, tuple[Indices, list[Member]]] = {}
        for member, fold in zip(committee.members, self.folds, strict=True):
            teams.setdefault(fold[:1].tobytes(), (fold, []))[1].append(member)
        X, back = encode(some[order]), order.argsort()
        scores = [replace(committee, members=m)(X)[back] for _, m in teams.values()]
        is_left_out = [np.isin(some, fold, kind="table") for fold, _ in teams.values()]
        return np.array(scores), np.array(is_left_out)


def _thinned(rows: Rows, of_commonest: Floats) -> tuple[Indices, Rows]:
    """Let one row stand for each run of like scores; runs grow away from the top."""
    some, weights = [], []
    most = max(20, RESCORED_ROWS // rows.n_classes)
    for own in filter(len, rows.by_class):
        ranked, starts = own[of_commonest[own].argsort()], np.arange(len(own))
        if len(own) > most:
            shares = np.geomspace(TOP_SHARE, 1 + TOP_SHARE, most, False) - TOP_SHARE
            starts = np.unique((shares * len(own)).astype(np.intp))
        some.append(ranked[(starts + np.r_[starts[1:], len(own)]) // 2])
        weights.append(np.add.reduceat(rows.weights[ranked], starts))
    kept = np.concatenate(some)
    return kept, replace(rows[kept], weights=np.concatenate(weights))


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
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())
