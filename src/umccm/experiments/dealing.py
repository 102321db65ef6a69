"""Split a data set's rows into stratified folds, with related rows together.

Rows are related if our estimators would keep them together in their own folds: copies,
groups, or blocks of time. Separating them would leak test rows into the training rows.
"""

from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from umccm.core.arrays import Indices
from umccm.core.rows import Rows, read_rows
from umccm.core.sampling import cross_fitting_folds
from umccm.experiments.dataset import Dataset
from umccm.parsing.frames import as_table
from umccm.roles.assignment import learn_schema
from umccm.roles.splits import Splits, groups_of
from umccm.roles.validation import splits_of

TrainAndTest: TypeAlias = tuple[Indices, Indices]  # row numbers


def deal_folds(
    dataset: Dataset, n_requested: int, seeds: list[int]
) -> tuple[list[TrainAndTest], list[str]]:
    """Split the rows once for each seed. Return all folds, and notes for the user."""
    related = _find_related_rows(dataset)
    groups, description = _groups_to_deal(dataset, related)
    notes_on_parting: list[str] = []
    if related is not None and description:
        groups, notes_on_parting = _with_lone_groups_parted(dataset, related)
    n_folds, notes = _count_folds(dataset, groups, description, n_requested)
    pairs = []
    for seed in seeds:
        if groups is not None and description:
            pairs += _deal_found_groups(dataset, groups, n_folds, seed)
        else:
            splitter_class = StratifiedKFold if groups is None else StratifiedGroupKFold
            splitter = splitter_class(n_folds, shuffle=True, random_state=seed)
            # The splitter reads only the length of X, so the labels stand in for it.
            pairs += splitter.split(dataset.codes, dataset.codes, groups)
    if description:
        notes.append(
            f"the folds keep {description} together; "
            "to split otherwise, give compare() your own as cv"
        )
    if related is None:
        return pairs, notes
    pairs, notes_on_copies = _without_trained_copies(pairs, related)
    return pairs, notes + notes_on_parting + notes_on_copies


def _find_related_rows(dataset: Dataset) -> Splits | None:
    """Return what the estimators would keep together; None if `X` is no table."""
    try:
        table = as_table(dataset.X)
        rows = read_rows(len(dataset.codes), dataset.codes, None, dataset.groups)[0]
        learnt_schema = learn_schema(table, rows.labels, None, rows.is_grouped)
    except (ValueError, TypeError):
        return None  # The user's own methods may still take it.
    return splits_of(learnt_schema, rows)


def _groups_to_deal(
    dataset: Dataset, related: Splits | None
) -> tuple[Indices | None, str]:
    """Return each row's group (or None), and a description of the groups.

    The description is empty unless the groups were detected, and not given by the user.
    """
    if related is None or not related.by:
        return dataset.groups, ""
    if dataset.groups is None:
        return related.keys, related.by
    # Given groups keep their own numbers, unless copies have joined some of them.
    are_joined = related.keys.max() < dataset.groups.max()
    return (related.keys if are_joined else dataset.groups), ""


def _with_lone_groups_parted(
    dataset: Dataset, related: Splits
) -> tuple[Indices, list[str]]:
    """Part each detected group that holds a whole class, and note the class.

    Such a class could not be both learnt and tested, and the groups are only our guess.
    Copies still stay together.
    """
    is_parted = np.zeros(len(related.keys), bool)
    notes = []
    for code, label in enumerate(dataset.labels):
        keys = np.unique(related.keys[dataset.codes == code])
        if len(keys) == 1:
            is_parted |= related.keys == keys[0]
            notes.append(
                f"class {label!r} lies within one group of {related.by}, so that group "
                "is split; its scores say nothing about new groups"
            )
    if not notes:
        return related.keys, []
    own_keys = related.keys.max() + 1 + related.copies
    return groups_of(np.where(is_parted, own_keys, related.keys)), notes


def _count_folds(
    dataset: Dataset, groups: Indices | None, description: str, n_requested: int
) -> tuple[int, list[str]]:
    """Return how many folds can each hold every class, with a note if that is fewer."""
    if groups is None:
        noun, class_sizes = "row", np.bincount(dataset.codes)
    else:
        noun, class_sizes = "group", pd.Series(groups).groupby(dataset.codes).nunique()
    label = dataset.labels[class_sizes.argmin()]
    size = int(class_sizes.min())
    if size < 2:
        message = (
            f"class {label!r} has one {noun}, which cannot serve both training and "
            "testing; drop that class or merge it with another"
        )
        if description:
            message += (
                f"; the folds keep {description} together, "
                "unless you pass your own as cv"
            )
        raise ValueError(message)
    if size < n_requested:
        note = f"{size} folds, not {n_requested}: class {label!r} has {size} {noun}s"
        return size, [note]
    return n_requested, []


def _deal_found_groups(
    dataset: Dataset, groups: Indices, n_folds: int, seed: int
) -> list[TrainAndTest]:
    """Split detected groups into folds, as the classifier does.

    If the groups are copies, nearly every row is a group of its own, and
    `StratifiedGroupKFold` would take minutes.
    """
    rows = Rows(
        labels=dataset.codes.astype(np.intp),
        weights=np.ones(len(groups)),
        groups=groups,
        classes=dataset.classes,
    )
    fold_of_row = cross_fitting_folds(rows, n_folds, np.random.default_rng(seed))
    return [
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(n_folds)
    ]


def _without_trained_copies(
    pairs: list[TrainAndTest], related: Splits
) -> tuple[list[TrainAndTest], list[str]]:
    """Drop the test rows that have a copy in training, with a note if there are any.

    That happens where copies link most groups, which were therefore not merged.
    """
    clean_pairs, n_dropped = [], 0
    for train, test in pairs:
        is_tested = np.zeros(len(related.copies), bool)
        is_tested[test] = True
        scorable = np.flatnonzero(related.scorable(is_tested))
        clean_pairs.append((train, scorable))
        n_dropped += len(test) - len(scorable)
    note = (
        "copies of a row link most of the groups, so a row is not tested if its "
        "copy is trained on; pass your own folds as cv to split otherwise"
    )
    return clean_pairs, [note] if n_dropped else []
