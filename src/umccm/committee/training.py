"""Cross-fitting: each member leaves a fold out, and the stack learns from those."""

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
from umccm.committee.balancing import balanced_costs
from umccm.committee.learners.custom import Custom
from umccm.committee.learners.interface import LearnerFitter
from umccm.committee.members import MemberFit, train_member
from umccm.committee.out_of_fold import HeldOut, out_of_fold_probabilities
from umccm.committee.picking import Picker
from umccm.committee.predictor import Committee, Member
from umccm.committee.stack import Stack, fit_stack
from umccm.core.arrays import Floats
from umccm.core.rows import Rows
from umccm.core.sampling import NO_FOLD, cross_fitting_folds
from umccm.encoding.table import Encoding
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
    """Train the members through joblib.

    Each has a generator of its own, so the result does not depend on the workers.
    """
    rows = data.rows
    n_members = n_members or defaults.n_members(rows.counts)
    by_split_key = replace(rows, groups=data.splits.keys)
    folds = cross_fitting_folds(by_split_key, defaults.n_folds(n_members), rng)
    filled_folds = np.flatnonzero(np.bincount(folds[folds != NO_FOLD])).tolist()
    # If no class can be split, every member leaves out the empty fold 0.
    left_out = cycle(filled_folds or [0])
    rounds = _rounds(rows, pick, estimators)
    tasks = (
        delayed(train_member)(data, folds == fold, pick, rounds, member_rng)
        for fold, member_rng in zip(left_out, rng.spawn(n_members), strict=False)
    )

    backend, _ = get_active_backend(prefer="threads")
    # Only of our own learners and search do we know how long they take.
    is_built_in = estimators is None and pick.is_built_in
    if is_built_in and isinstance(backend, ThreadingBackend):
        n_cells = pick.targets(rows).sum() * data.X.shape[1]
        if n_cells < defaults.MIN_THREADED_CELLS:
            n_jobs = 1
    # The progress bar needs each member as it is done, which not every backend offers.
    streams = verbose and backend.supports_return_generator
    return_as = "generator" if streams else "list"
    fits = Parallel(n_jobs, prefer="threads", return_as=return_as)(tasks)
    return list(tqdm(fits, total=n_members, unit="member") if verbose else fits)


def _rounds(
    rows: Rows, pick: Picker, estimators: list[Any] | None
) -> list[list[LearnerFitter]]:
    """Return what fits the learners of each round. The user's own all share one."""
    if estimators is not None:
        return [[partial(Custom.fit, estimator) for estimator in estimators]]
    first, second = defaults.learners(rows.counts)
    return [first, second] if pick.picks_twice else [first + second]


def form_committee(
    fits: list[MemberFit], rows: Rows, rng: Generator
) -> tuple[Committee, HeldOut]:
    """Fit the stack; return the committee, and each row's held-out probabilities."""
    folds = [fit.fold for fit in fits]
    scored = np.concatenate(folds)
    # (scenarios, learners, classes, scored rows)
    logits = np.concatenate([fit.logits for fit in fits], axis=-1)
    frequencies = rows.frequencies

    # One stack serves every scenario, so it learns from each row once in each.
    n_scenarios = len(logits)
    pooled = logits[0] if n_scenarios == 1 else np.concatenate(logits, axis=-1)
    stack = fit_stack(pooled, rows[np.tile(scored, n_scenarios)], frequencies, rng)

    scenarios = [
        out_of_fold_probabilities(stack, each, scored, len(rows)) for each in logits
    ]
    held_out = HeldOut(scenarios, folds)
    costs = balanced_costs(held_out.for_new_values.T, rows, frequencies, rng)
    members, stack = _without_idle_learners([fit.member for fit in fits], stack)
    return Committee(members, stack, costs), held_out


def _without_idle_learners(
    members: list[Member], stack: Stack
) -> tuple[list[Member], Stack]:
    """Drop the learners of weight zero, which would only slow predictions down."""
    used = np.flatnonzero(stack.weights)
    if len(used) == 0:  # None helps, but a member needs a learner.
        used = np.array([0])
    members = [
        Member(member.columns, [member.learners[i] for i in used]) for member in members
    ]
    return members, replace(stack, weights=stack.weights[used])


def column_importances(fits: list[MemberFit], encoding: Encoding) -> Floats:
    """Return the importance of each of the user's columns; they add up to 1.

    They are those on the held-out rows. If no column helps there, they are those by
    impurity.
    """
    on_folds = np.zeros(encoding.width)
    by_impurity = np.zeros(encoding.width)
    for fit in fits:
        on_folds[fit.member.columns] += fit.fold_importances
        by_impurity[fit.member.columns] += fit.impurity_importances
    importances: Floats = encoding.by_source(on_folds).clip(0)
    if not importances.any():
        importances = encoding.by_source(by_impurity)
    return importances / (importances.sum() or 1.0)
