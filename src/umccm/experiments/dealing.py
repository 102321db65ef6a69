"""Deal a data set's rows into a number of stratified folds, with related rows together.

Related are the rows that our estimators would keep together in their own folds: copies,
groups, or blocks of time. Were they parted, a method could score by recognising them.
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
from umccm.roles.splits import Splits
from umccm.roles.validation import splits_of

TrainAndTest: TypeAlias = tuple[Indices, Indices]  # row numbers


def deal_folds(
    dataset: Dataset, n_wanted: int, seeds: list[int]
) -> tuple[list[TrainAndTest], list[str]]:
    """Deal the rows once for each seed. Return all folds, and notes for the user."""
    related = _find_related_rows(dataset)
    groups, found_by = _groups_to_deal(dataset, related)
    n_folds, notes = _count_folds(dataset, groups, found_by, n_wanted)
    pairs = []
    for seed in seeds:
        if groups is not None and found_by:
            pairs += _deal_found_groups(dataset, groups, n_folds, seed)
        else:
            kind = StratifiedKFold if groups is None else StratifiedGroupKFold
            splitter = kind(n_folds, shuffle=True, random_state=seed)
            # It reads only the length of its first argument.
            pairs += splitter.split(dataset.codes, dataset.codes, groups)
    if found_by:
        notes.append(
            f"the folds keep {found_by} together; "
            "pass your own as cv to split otherwise"
        )
    if related is None:
        return pairs, notes
    pairs, notes_on_copies = _without_trained_copies(pairs, related)
    return pairs, notes + notes_on_copies


def _find_related_rows(dataset: Dataset) -> Splits | None:
    """Return what the estimators would keep together; None if `X` is no table."""
    try:
        table = as_table(dataset.X)
        rows = read_rows(len(dataset.codes), dataset.codes, None, dataset.groups)[0]
        learnt = learn_schema(table, rows.labels, None, rows.is_grouped)
    except (ValueError, TypeError):
        return None  # The user's own methods may still take it.
    return splits_of(learnt, rows)


def _groups_to_deal(
    dataset: Dataset, related: Splits | None
) -> tuple[Indices | None, str]:
    """Return each row's group, if any; and in words what they are, if we found them."""
    if related is None or not related.by:
        return dataset.groups, ""
    if dataset.groups is None:
        return related.keys, related.by
    # Given groups keep their own numbers, unless copies have joined some of them.
    are_joined = related.keys.max() < dataset.groups.max()
    return (related.keys if are_joined else dataset.groups), ""


def _count_folds(
    dataset: Dataset, groups: Indices | None, found_by: str, n_wanted: int
) -> tuple[int, list[str]]:
    """Return how many folds can each hold every class, with a note if that is fewer."""
    if groups is None:
        unit, class_sizes = "row", np.bincount(dataset.codes)
    else:
        unit, class_sizes = "group", pd.Series(groups).groupby(dataset.codes).nunique()
    label = dataset.labels[class_sizes.argmin()]
    size = int(class_sizes.min())
    if size < 2:
        message = (
            f"class {label!r} has one {unit}, which cannot serve both training and "
            "testing; drop that class or merge it with another"
        )
        if found_by:
            message += (
                f"; the folds keep {found_by} together, unless you pass your own as cv"
            )
        raise ValueError(message)
    if size < n_wanted:
        note = f"{size} folds, not {n_wanted}: class {label!r} has {size} {unit}s"
        return size, [note]
    return n_wanted, []


def _deal_found_groups(
    dataset: Dataset, groups: Indices, n_folds: int, seed: int
) -> list[TrainAndTest]:
    """Deal as the classifier does.

    Among copies nearly every row is a group, and `StratifiedGroupKFold` takes minutes.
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
    """Test no row that has a copy in training, and say so if there was one.

    That happens where copies link so many groups that these were not joined.
    """
    cleaned, n_dropped = [], 0
    for train, test in pairs:
        is_tested = np.zeros(len(related.copies), bool)
        is_tested[test] = True
        scorable = np.flatnonzero(related.scorable(is_tested))
        cleaned.append((train, scorable))
        n_dropped += len(test) - len(scorable)
    note = (
        "copies of a row link most of the groups, so a row is not tested if its "
        "copy is trained on; pass your own folds as cv to split otherwise"
    )
    return cleaned, [note] if n_dropped else []
