"""Train one member without its fold, and have it score that fold."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.committee import defaults
from umccm.committee.learners.interface import LearnerFitter, TrainingSet
from umccm.committee.picking import ErrorRate, Picker, Subset
from umccm.committee.predictor import Member, logits_of
from umccm.committee.stack import softmax
from umccm.core.arrays import Bits, Floats, Indices, Matrix, Points
from umccm.core.matrices import blocks
from umccm.core.rows import Rows
from umccm.core.threads import one_thread
from umccm.encoding.training import EncodedTable
from umccm.evolution.scout import CandidatePool, scout

CREDITED_ROWS = 300  # of a fold, on which the columns' importances are measured


@dataclass(frozen=True)
class MemberFit:
    """A member, and what was found while training it."""

    member: Member
    subset: Indices
    history: list[Any]
    fold: Indices
    logits: Points  # (matrices, learners, classes, rows of the fold)
    importances: Floats  # (2, the member's columns): on the fold, and by impurity


def train_member(
    data: EncodedTable,
    is_held_out: Bits,
    pick: Picker,
    rounds: list[list[LearnerFitter]],
    rng: Generator,
) -> MemberFit:
    """Learn without the held-out rows; then score those."""
    train = np.flatnonzero(~is_held_out)
    fold = np.flatnonzero(data.splits.scorable(is_held_out))
    rows, matrices = data.rows, data.matrices(is_held_out, rng)
    with one_thread():
        member, pool, subsets = _learn(
            matrices[0], train, rows[train], pick, rounds, rng
        )
        shape = (len(matrices), len(member.learners), rows.n_classes, len(fold))
        logits = np.empty(shape, np.float32)
        for X, out in zip(matrices, logits, strict=True):
            for part in blocks(len(fold)):
                out[..., part] = logits_of([member], X, fold[part], rows.n_classes)[0]
    credits = _credits(replace(pool, X=matrices[-1]), rows, fold, rng)
    kept = np.unique(np.concatenate([subset.kept for subset in subsets]))
    importances = np.array([credits, pool.importances])
    return MemberFit(member, kept, subsets[0].history, fold, logits, importances)


def _learn(
    X: Matrix,
    train: Indices,
    rows: Rows,
    pick: Picker,
    rounds: list[list[LearnerFitter]],
    rng: Generator,
) -> tuple[Member, CandidatePool, list[Subset]]:
    """Scout `X[train]`; then in each round, pick a subset and fit learners on it."""
    targets = pick.targets(rows)
    some = np.sort(rows.draw(defaults.pool_sizes(targets), rng))
    pool = scout(X, train[some], rows[some], targets, rng)
    member = Member(pool.columns, [])
    error_rate: ErrorRate = pool.error_rate
    subsets: list[Subset] = []
    for fitters in filter(None, rounds):
        if subsets:  # Go on to what the learners so far get wrong, among all the rows.
            targets = defaults.second_targets(rows.counts)
            pool = replace(pool, positions=train, rows=rows, targets=targets)
            error_rate = partial(_error_rate, member, pool)
        subset = pick(pool, error_rate, rng)
        kept = pool.rows[subset.kept].reweighted(subset.factors)
        data = TrainingSet(pool.values(subset.kept), kept, pool.scale)
        member.learners.extend(fit(data, rng) for fit in fitters)
        subsets.append(replace(subset, kept=pool.positions[subset.kept]))
    return member, pool, subsets


def _error_rate(member: Member, pool: CandidatePool, some: Indices) -> Floats:
    """Return the learners' mean probability that each row is of another class."""
    errors, n_classes = np.empty(len(some)), pool.rows.n_classes
    for part in blocks(len(some)):
        rows = some[part]
        (logits,) = logits_of([member], pool.X, pool.positions[rows], n_classes)
        shares = softmax(logits).mean(axis=0)
        errors[part] = 1 - shares[pool.rows.labels[rows], np.arange(len(rows))]
    return errors.clip(0)


def _credits(pool: CandidatePool, rows: Rows, fold: Indices, rng: Generator) -> Floats:
    """Credit each column by what it does for the fold's rows."""
    held_out = rows[fold]
    some = held_out.draw_in_all(CREDITED_ROWS, rng)
    seen = held_out[some]
    # Over all the folds, each class then weighs the same.
    weights = seen.balanced_weights() * (held_out.counts / rows.counts)[seen.labels]
    return pool.credits(fold[some], seen.labels, weights)
