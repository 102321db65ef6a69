"""Cross-fitting: members take the folds in turn, and the stack learns from them."""

from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from numpy.random import Generator
from tqdm.auto import tqdm

from umccm.committee import defaults
from umccm.committee.costs import balanced_costs
from umccm.committee.learners.custom import Custom
from umccm.committee.members import MemberFit, train_member
from umccm.committee.picking import Picker
from umccm.committee.predictor import Committee, HeldOut, Member
from umccm.committee.stack import Stack, fit_stack
from umccm.core.arrays import Floats, Indices, Points
from umccm.core.matrices import batches
from umccm.core.rows import Rows
from umccm.core.sampling import cross_fitting_folds
from umccm.encoding.training import EncodedTable


def train_members(
    data: EncodedTable,
    pick: Picker,
    rng: Generator,
    *,
    estimators: list[Any] | None,
    n_members: int | None,
    n_jobs: int | None,
    verbose: bool,
) -> list[MemberFit]:
    """Train the members through joblib, each with a generator of its own."""
    rows, (backend, _) = data.rows, get_active_backend(prefer="threads")
    n_members = n_members or defaults.n_members(rows.counts)
    folds = cross_fitting_folds(
        replace(rows, groups=data.splits.keys), defaults.n_folds(n_members), rng
    )
    # If no class can be split, every member leaves out the empty fold 0.
    filled = np.flatnonzero(np.bincount(folds[folds >= 0])).tolist() or [0]
    rounds = defaults.learners(rows.counts)
    if not pick.picks_twice:
        rounds = [rounds[0] + rounds[1]]
    if estimators is not None:
        rounds = [[partial(Custom.fit, estimator) for estimator in estimators]]
    elif pick.is_built_in and isinstance(backend, ThreadingBackend):
        is_tiny = pick.targets(rows).sum() * data.X.shape[1] < defaults.FEW_CELLS
        n_jobs = 1 if is_tiny else n_jobs

    tasks = (
        delayed(train_member)(data, folds == fold, pick, rounds, own_rng)
        for fold, own_rng in zip(cycle(filled), rng.spawn(n_members))
    )
    streams = verbose and backend.supports_return_generator
    done = Parallel(
        n_jobs, prefer="threads", return_as="generator" if streams else "list"
    )(tasks)
    return list(tqdm(done, total=n_members, unit="member") if verbose else done)


def form_committee(
    fits: list[MemberFit], rows: Rows, rng: Generator
) -> tuple[Committee, HeldOut]:
    """Fit the stack; return the committee, and each row's held-out probabilities."""
    scored = np.concatenate([each.fold for each in fits])
    views = np.concatenate([each.logits for each in fits], axis=-1)
    frequencies = rows.frequencies
    logits = views[0] if len(views) == 1 else np.concatenate(views, axis=-1)
    stack = fit_stack(logits, rows[np.tile(scored, len(views))], frequencies, rng)
    held_out = [_held_out(stack, view, scored, len(rows)) for view in views]
    costs = balanced_costs(held_out[0], rows, frequencies, rng)

    # Learners of weight zero would only slow predictions down.
    used = np.flatnonzero(stack.weights) if stack.weights.any() else np.arange(1)
    members = [
        Member(each.member.columns, [each.member.learners[i] for i in used])
        for each in fits
    ]
    stack = replace(stack, weights=stack.weights[used])
    folds = [each.fold for each in fits]
    return Committee(members, stack, costs), HeldOut([v.T for v in held_out], folds)


def _held_out(stack: Stack, logits: Points, scored: Indices, n_rows: int) -> Floats:
    """Average each row's probabilities over the members that left it out, if any."""
    totals = np.zeros((logits.shape[1], n_rows))
    for part in batches(len(scored), 32 * logits.shape[1]):
        for total, shares in zip(totals, stack(logits[..., part]), strict=True):
            np.add.at(total, scored[part], shares)
    with np.errstate(invalid="ignore"):
        totals /= totals.sum(axis=0)
    return totals


def column_importances(
    fits: list[MemberFit], sources: Indices, n_columns: int
) -> Floats:
    """Return each given column's share of the credit; by impurity if none helps."""
    totals = np.zeros((2, n_columns))
    for each in fits:
        np.add.at(totals.T, sources[each.member.columns], each.importances.T)
    credits, impurity = totals
    shares: Floats = credits.clip(0) if credits.max() > 0 else impurity
    return shares / (shares.sum() or 1.0)
