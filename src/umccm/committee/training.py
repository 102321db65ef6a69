"""Cross-fitting: each member leaves a fold out, and the stack learns from those."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from numpy.random import Generator
from tqdm.auto import tqdm

from umccm.committee import defaults
from umccm.committee.balancing import balanced_costs
from umccm.committee.estimates import distinct_scenarios
from umccm.committee.folds import deal
from umccm.committee.inventing import Inventor
from umccm.committee.learners.custom import Custom
from umccm.committee.learners.interface import LearnerFitter
from umccm.committee.members import MemberFit, train_member
from umccm.committee.monotone_stack import MonotoneStack
from umccm.committee.out_of_fold import HeldOut, out_of_fold_probabilities
from umccm.committee.picking import Picker
from umccm.committee.predictor import Committee, Member
from umccm.committee.stack import Stack, fit_stack
from umccm.core.arrays import Floats
from umccm.core.rows import Rows
from umccm.encoding.inventions import Listed
from umccm.encoding.table import Encoding
from umccm.encoding.training import EncodedTable
from umccm.roles.holding_out import Scenario


def train_members(
    data: EncodedTable,
    pick: Picker,
    inventor: Inventor,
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
    held_out_for = deal(data.validation, n_members, rng)
    rounds = _rounds(rows, pick, estimators, data.source.monotone is not None)
    tasks = (
        delayed(train_member)(
            data, held_out_for[number], pick, rounds, inventor, number, member_rng
        )
        for number, member_rng in enumerate(rng.spawn(n_members))
    )

    backend, _ = get_active_backend(prefer="threads")
    # Threads slow down a small fit, but we know the cost only of our own learners.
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
    rows: Rows, pick: Picker, estimators: list[Any] | None, is_monotone: bool
) -> list[list[LearnerFitter]]:
    """Return what fits the learners of each round. The user's own all share one."""
    if estimators is not None:
        return [[partial(Custom.fit, estimator) for estimator in estimators]]
    first, second = defaults.learners(rows.counts, is_monotone)
    return [first, second] if pick.picks_twice else [first + second]


def merge_inventions(
    fits: list[MemberFit], inventor: Inventor
) -> tuple[Encoding, list[MemberFit], list[Listed]]:
    """Return the encoding with all the finds, the fits on it, and the best finds."""
    members, finds = [fit.member for fit in fits], [fit.finds for fit in fits]
    encoding, members, best_finds = inventor.merged(members, finds)
    moved = zip(fits, members, strict=True)
    return encoding, [replace(fit, member=member) for fit, member in moved], best_finds


def form_committee(
    fits: list[MemberFit],
    scenarios: list[Scenario],
    rows: Rows,
    is_monotone: bool,
    rng: Generator,
) -> tuple[Committee, list[HeldOut]]:
    """Fit the stack, and return the committee with its held-out probabilities.

    Those are for each scenario that scores differently, the worst first.
    """
    scored = np.concatenate([fit.scored for fit in fits])
    scored_for = np.concatenate([fit.scored_for for fit in fits])
    logits = np.concatenate([fit.logits for fit in fits], axis=-1)
    frequencies = rows.frequencies
    is_slow = np.array([learner.is_slow for learner in fits[0].member.learners])
    # One stack serves all scenarios.
    stack = fit_stack(logits, rows[scored], frequencies, is_slow, rng)
    if is_monotone:
        stack = MonotoneStack.of(stack)

    held_out = []
    for number, scenario in enumerate(scenarios):
        in_scenario = (
            np.flatnonzero(scored_for == number) if len(scenarios) > 1 else np.s_[:]
        )
        probabilities = out_of_fold_probabilities(
            stack, logits[..., in_scenario], scored[in_scenario], len(rows)
        )
        folds = [fit.scored[fit.scored_for == number] for fit in fits]
        held_out.append(HeldOut(scenario, probabilities, folds))
    held_out = distinct_scenarios(held_out, rows)
    costs = balanced_costs(held_out[0].probabilities.T, rows, frequencies, rng)
    members, stack = _without_idle_learners([fit.member for fit in fits], stack)
    return Committee(members, stack, costs), held_out


def _without_idle_learners(
    members: list[Member], stack: Stack
) -> tuple[list[Member], Stack]:
    """Drop the learners of weight zero, which would only slow predictions down."""
    kept_learners = np.flatnonzero(stack.weights)
    if len(kept_learners) == 0:  # None helps, but a member needs a learner.
        kept_learners = np.array([0])
    members = [
        Member(member.columns, [member.learners[i] for i in kept_learners])
        for member in members
    ]
    return members, replace(stack, weights=stack.weights[kept_learners])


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
