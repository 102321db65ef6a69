"""Train one member without its fold, and have it score that fold."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.committee import defaults
from umccm.committee.inventing import Inventor
from umccm.committee.learners.interface import LearnerFitter, TrainingSet
from umccm.committee.picking import ErrorRate, Picker, Subset
from umccm.committee.predictor import Member
from umccm.committee.stack import softmax
from umccm.core.arrays import Floats, Indices, Matrix, Points
from umccm.core.matrices import blocks
from umccm.core.rows import Rows
from umccm.core.threads import one_thread
from umccm.encoding.training import EncodedTable
from umccm.evolution.columns.search import Find
from umccm.evolution.subsets.scout import CandidatePool, scout
from umccm.roles.holding_out import HoldOut

# For speed, importances use at most this many rows of a fold.
MAX_IMPORTANCE_ROWS = 300


@dataclass(frozen=True)
class MemberFit:
    """A member, and what was found while training it."""

    member: Member
    finds: list[Find]  # Their outputs are the last of the columns that it was given.
    subset: Indices  # the rows that it learnt from, in any round
    history: list[Any]  # of the first round's search
    scored: Indices  # the rows that it left out, and then scored
    scored_for: Indices  # the scenario of each of those, by its number
    logits: Points  # (learners, classes, scored rows)
    fold_importances: Floats  # of the member's columns, measured on the fold
    impurity_importances: Floats  # of the same columns, from the scout's training


def train_member(
    data: EncodedTable,
    held_out_for: Indices,
    pick: Picker,
    rounds: list[list[LearnerFitter]],
    inventor: Inventor,
    number: int,
    rng: Generator,
) -> MemberFit:
    """Learn without the held-out rows; then score those.

    `held_out_for` has the number of each row's scenario, or `TRAINED`.
    """
    rows, validation = data.rows, data.validation
    hold_out = HoldOut.of(held_out_for, validation.scenarios, rng)
    train = np.flatnonzero(~hold_out.is_held_out)
    scored = np.flatnonzero(validation.splits.scorable(hold_out.is_held_out))
    X, train_rows = data.matrix(rng, hold_out), rows[train]
    width = X.shape[1]
    with one_thread():  # A worker in another process does not inherit the fit's limit.
        directions = inventor.directions([])
        pool = _scouted(X, directions, train, train_rows, pick, rng)
        # With a generator of its own, a search that finds nothing changes nothing.
        (search_rng,) = rng.spawn(1)
        finds = inventor.find(pool, train, number, search_rng)
        if finds:
            invented = inventor.learnt(finds)
            X = inventor.extended(X, invented, hold_out, rng)
            directions = inventor.directions(invented)
            pool = _scouted(X, directions, train, train_rows, pick, rng)
        n_invented = int(np.count_nonzero(pool.columns >= width))
        member, subsets = _learn(pool, n_invented, train, train_rows, pick, rounds, rng)
        logits = _fold_logits(member, X, scored, rows.n_classes)

    # A unit or a trend can show its worth only where its values come back.
    known = scored[held_out_for[scored] > 0]
    importances = _fold_importances(pool, rows, known if len(known) else scored, rng)
    return MemberFit(
        member=member,
        finds=finds,
        subset=np.unique(np.concatenate([subset.kept for subset in subsets])),
        history=subsets[0].history,
        scored=scored,
        scored_for=held_out_for[scored],
        logits=logits,
        fold_importances=importances,
        impurity_importances=pool.importances,
    )


def _scouted(
    X: Matrix,
    directions: Floats | None,
    train: Indices,
    rows: Rows,
    pick: Picker,
    rng: Generator,
) -> CandidatePool:
    """Draw the first round's pool from `X[train]`, which `rows` describes."""
    targets = pick.targets(rows)
    pooled = np.sort(rows.draw(defaults.pool_sizes(targets), rng))
    n_trees = defaults.n_scout_trees(X.shape[1])
    return scout(X, train[pooled], rows[pooled], targets, rng, directions, n_trees)


def _learn(
    pool: CandidatePool,
    n_invented: int,
    train: Indices,
    rows: Rows,
    pick: Picker,
    rounds: list[list[LearnerFitter]],
    rng: Generator,
) -> tuple[Member, list[Subset]]:
    """In each round, pick a subset and fit learners on it.

    `rows` describes the table's rows at `train`. The subsets name rows of the table.
    """
    member = Member(pool.columns, [])

    # The first round favours the rows that the scout gets wrong, in a random pool.
    error_rate: ErrorRate = pool.error_rate
    subsets: list[Subset] = []
    for fitters in rounds:
        if not fitters:
            continue
        if subsets:
            # The second favours those that the learners get wrong, among all the rows.
            targets = defaults.second_targets(rows.counts)
            pool = replace(pool, positions=train, rows=rows, targets=targets)
            error_rate = partial(_error_rate, member, pool)
        subset = pick(pool, error_rate, rng)
        kept_rows = pool.rows[subset.kept].reweighted(subset.factors)
        values = pool.values(subset.kept)
        training_set = TrainingSet(
            values, kept_rows, pool.scale, pool.directions, n_invented
        )
        member.learners.extend(fit(training_set, rng) for fit in fitters)
        subsets.append(replace(subset, kept=pool.positions[subset.kept]))
    return member, subsets


def _error_rate(member: Member, pool: CandidatePool, rows: Indices) -> Floats:
    """Return the learners' mean probability of a wrong class, for rows of the pool."""
    errors = np.empty(len(rows))
    for batch in blocks(len(rows)):
        in_pool = rows[batch]
        positions = pool.positions[in_pool]
        logits = member.logits(pool.X, positions, pool.rows.n_classes)
        probabilities = softmax(logits).mean(axis=0)
        true_class_probability = probabilities[
            pool.rows.labels[in_pool], np.arange(len(in_pool))
        ]
        errors[batch] = 1 - true_class_probability
    return errors.clip(0)  # Rounding may take a probability just above 1.


def _fold_logits(member: Member, X: Matrix, fold: Indices, n_classes: int) -> Points:
    """Return the learners' logits, (learners, classes, rows of the fold)."""
    logits = np.empty((len(member.learners), n_classes, len(fold)), np.float32)
    for batch in blocks(len(fold)):
        logits[..., batch] = member.logits(X, fold[batch], n_classes)
    return logits


def _fold_importances(
    pool: CandidatePool, rows: Rows, fold: Indices, rng: Generator
) -> Floats:
    """Return how far the scout's splits on each column help on the fold's rows."""
    fold_rows = rows[fold]
    drawn = fold_rows.draw_in_all(MAX_IMPORTANCE_ROWS, rng)
    sample = fold_rows[drawn]
    # A class weighs the share of it that this fold has; over all the folds, 1.
    share_in_fold = fold_rows.counts / rows.counts
    weights = sample.balanced_weights() * share_in_fold[sample.labels]
    return pool.credits(fold[drawn], sample.labels, weights)
