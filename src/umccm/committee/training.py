"""Cross-fitting: each member learns without one fold, and then scores it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from tqdm.auto import tqdm

from umccm.base.compiled import Floats, Indices, Matrix, Points
from umccm.base.inputs import lean_fits
from umccm.base.rows import BLOCK, Rows, block, cross_fitting_folds
from umccm.base.scout import Offer, scout
from umccm.committee import learners
from umccm.committee.costs import balanced_costs
from umccm.committee.custom import fit_custom
from umccm.committee.learners import Learner, Lesson
from umccm.committee.predictor import Committee, Member
from umccm.committee.stack import fit_stack

LARGE = 30_000  # rows; from here on there are fewer members
MOST_KEPT = 120_000  # rows that one member learns from
POOL = 20  # rows that a member's sampler may choose from, for each that it keeps


@dataclass(frozen=True)
class Pick:
    """A subset of an offer."""

    kept: Indices
    stands_for: Floats | float  # factors on the kept rows' weights
    history: list[Any]


class Picker(Protocol):
    """Chooses each member's rows."""

    def targets(self, counts: Indices) -> Indices:
        """Return how many rows of each class to keep, given how many there are."""

    def __call__(self, offer: Offer, rng: Generator) -> Pick:
        """Pick a subset."""


Teacher = Callable[[Lesson, Generator], Learner]


@dataclass(frozen=True)
class Training:
    """The committee, and what was found while training it."""

    committee: Committee
    subsets: list[Indices]
    histories: list[list[Any]]
    importances: Floats  # (2, encoded columns): on held-out rows, and by impurity
    held_out: Floats  # each row's probabilities from members that never saw it, or NaN


def class_targets(counts: Indices) -> Indices:
    """Return how many rows of each class a member keeps."""
    rare = np.sort(counts)[:-1].mean()
    target = 3 * rare
    if counts.sum() < LARGE / 2:  # All seven learners run, so each row costs more.
        target = min(target, max(450, rare))
    if len(counts) > 2:
        target = max(target, 100)
    return np.minimum(counts, int(min(np.ceil(target), MOST_KEPT / len(counts))))


def _default_teachers(rows: Rows) -> list[Teacher]:
    teachers: list[Teacher] = [learners.fit_boosting, learners.fit_discriminant]
    # Given thousands of rows to learn from, the others add time and little else.
    if len(rows) < LARGE or class_targets(rows.counts).sum() <= 2000:
        teachers += [
            learners.keep_scouts,
            learners.fit_forest,
            learners.fit_neighbours,
            learners.fit_machine,
            learners.fit_logistic,
        ]
    return teachers


def train(
    X: Matrix,
    rows: Rows,
    pick: Picker,
    rng: Generator,
    *,
    estimators: list[Any] | None,
    n_members: int | None,
    n_jobs: int | None,
    verbose: bool,
) -> Training:
    """Train the members through joblib, then the stack on the folds they left out."""
    n_members = n_members or (10 if len(rows) < LARGE else 4)
    folds = cross_fitting_folds(rows, int(np.clip(n_members, 4, 10)), rng)
    # If no class can be split, the one "fold" is empty.
    turns = np.resize(
        np.flatnonzero(np.bincount(folds + 1, minlength=2)[1:]), n_members
    )
    teachers = _default_teachers(rows)
    if estimators is not None:
        teachers = [partial(fit_custom, estimator) for estimator in estimators]

    tasks = (
        delayed(_train_member)(X, rows, folds == fold, pick, teachers, own_rng)
        for fold, own_rng in zip(turns, rng.spawn(n_members), strict=True)
    )
    done = Parallel(n_jobs, prefer="threads", return_as="generator")(tasks)
    if verbose:
        done = tqdm(done, total=n_members, unit="member")
    members, subsets, histories, shares, logits = zip(*done, strict=True)

    scored = np.concatenate([np.flatnonzero(folds == fold) for fold in turns])
    all_logits = np.concatenate(logits, axis=2)
    frequencies = np.bincount(rows.labels, rows.weights) / rows.weights.sum()
    stack = fit_stack(all_logits, rows[scored], frequencies, rng)

    held_out = np.zeros((rows.n_classes, len(rows)))
    for start in range(0, len(scored), 8 * BLOCK):
        part = slice(start, start + 8 * BLOCK)
        found = stack(all_logits[:, :, part])
        for total, share in zip(held_out, found, strict=True):
            np.add.at(total, scored[part], share)
    with np.errstate(invalid="ignore"):
        held_out /= held_out.sum(axis=0)

    costs = balanced_costs(held_out, rows, frequencies, rng)

    importances = np.zeros((2, X.shape[1]))
    for member, share in zip(members, shares, strict=True):
        importances[:, member.columns] += share
    committee = _without_idle_learners(Committee(list(members), stack, costs))
    return Training(committee, list(subsets), list(histories), importances, held_out.T)


def _train_member(
    X: Matrix,
    rows: Rows,
    is_held_out: Any,
    pick: Picker,
    teachers: list[Teacher],
    rng: Generator,
) -> tuple[Member, Indices, list[Any], Floats, Points]:
    with lean_fits():
        pool = np.flatnonzero(~is_held_out)
        available = rows[pool]
        targets = pick.targets(available.counts)
        pool = pool[np.sort(available.draw(np.maximum(POOL * targets, 4000), rng))]
        offer = scout(X, pool, rows[pool], targets, rng)
        picked = pick(offer, rng)

        kept = offer.rows[picked.kept].reweighted(picked.stands_for)
        lesson = Lesson(offer.values(picked.kept), kept, offer.scale, offer.forest)
        member = Member(offer.columns, [teach(lesson, rng) for teach in teachers])

        fold = np.flatnonzero(is_held_out)
        logits = [np.empty((len(teachers), rows.n_classes, 0), np.float32)]
        for start in range(0, len(fold), BLOCK):
            part = fold[start : start + BLOCK]
            logits.append(np.empty((*logits[0].shape[:2], len(part)), np.float32))
            member.fill(logits[-1], X, part)
    return (
        member,
        np.sort(pool[picked.kept]),
        picked.history,
        _importances(offer, rows, fold, rng),
        np.dstack(logits),
    )


def _importances(offer: Offer, rows: Rows, fold: Indices, rng: Generator) -> Floats:
    """Credit the member's columns by what the scout's splits do for held-out rows."""
    some = fold[rows[fold].draw_in_all(300, rng)]
    seen, n_classes = rows[some], rows.n_classes
    share_of_class = np.bincount(rows.labels[fold], minlength=n_classes) / rows.counts
    weights = seen.balanced_weights() * share_of_class[seen.labels]
    wanted = (seen.labels[:, None] == np.arange(n_classes)) - 1 / n_classes
    credits = offer.forest.credit(
        block(offer.X, some, offer.columns), wanted * weights[:, None]
    )
    return np.array([credits, offer.importances])


def _without_idle_learners(committee: Committee) -> Committee:
    """Drop the learners to which the stack gives no weight."""
    weights = committee.stack.weights
    used = np.flatnonzero(weights) if weights.any() else np.arange(1)
    members = [
        Member(member.columns, [member.learners[i] for i in used])
        for member in committee.members
    ]
    stack = replace(committee.stack, weights=weights[used])
    return replace(committee, members=members, stack=stack)
