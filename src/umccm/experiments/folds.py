"""Check a data set and cut it into the folds that every method will see."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import _safe_indexing

from umccm.core.arrays import Indices
from umccm.core.checks import checked_choice, checked_count
from umccm.core.estimators import seeded_clone
from umccm.core.labels import rarest, read_groups, read_labels
from umccm.core.rows import Rows, read_rows
from umccm.core.sampling import cross_fitting_folds
from umccm.experiments.scoring import Split
from umccm.parsing.frames import as_table
from umccm.roles.assignment import learn_schema
from umccm.roles.splits import Splits, find_splits


@dataclass(frozen=True)
class Fold:
    """Row numbers, the seed of the fits, and the training rows' class numbers."""

    train: Indices
    test: Indices
    seed: int
    train_codes: Indices  # After noise; the test rows keep their true labels.


@dataclass(frozen=True)
class Dataset:
    """A data set whose labels are numbered: `classes[codes]` is `y`."""

    X: Any
    codes: Indices
    classes: NDArray[Any]
    positive: int
    groups: Indices | None


def check_dataset(data: Any, groups: Any, pos_label: Any) -> Dataset:
    """Check `(X, y)`, and choose the positive class."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise ValueError(f"expected a pair (X, y), found {type(data).__name__}")
    X, y = data
    if sparse.issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = pd.DataFrame(X)
    classes, codes = read_labels(y, X.shape[0])
    labels = classes.tolist()
    if len(labels) < 2:
        raise ValueError(f"y has one class ({labels[0]!r}); at least two are needed")
    if pos_label is None:
        pos_label = labels[rarest(np.bincount(codes))]
    positive = labels.index(checked_choice("pos_label", pos_label, labels))
    if groups is not None:
        groups = read_groups(groups, len(codes), slice(None), sort=True)
    codes = codes.astype(np.min_scalar_type(-len(labels)))  # Each fold keeps a copy.
    return Dataset(X, codes, np.array(labels), positive, groups)


def make_folds(
    dataset: Dataset, cv: Any, repeats: int, noise: float, seed: int
) -> tuple[list[Fold], list[str]]:
    """Return the folds, and notes on where they differ from those asked for."""
    notes: list[str] = []
    if cv is None or isinstance(cv, Integral):
        n_folds = checked_count("cv", 5 if cv is None else cv, 2)
        pairs = _stratify(dataset, n_folds, repeats, seed, notes)
    elif repeats != 1:
        raise ValueError("repeats needs a number of folds, not ready-made ones as cv")
    else:
        pairs = _split(dataset, cv, seed)
    checked = [_check_pair(dataset, *pair) for pair in pairs]
    usable = [pair for pair in checked if all(_has_both(dataset, r) for r in pair)]
    positive = dataset.classes.tolist()[dataset.positive]
    if not usable:
        raise ValueError(
            f"no fold has {positive!r} and another class in both its training and its "
            "test rows; split the data another way"
        )
    if len(usable) < len(checked):
        notes.append(
            f"{len(usable)} folds of {len(checked)} are used: the others lack "
            f"{positive!r}, or any other class, in their training or test rows"
        )
    seeds = [_derive_seed(seed, 1, number) for number in range(len(usable))]
    return [
        Fold(train, test, s, _swap(dataset.codes[train], dataset.positive, noise, s))
        for (train, test), s in zip(usable, seeds, strict=True)
    ], notes


def with_seeds(folds: list[Fold], n_seeds: int) -> list[Fold]:
    """Repeat each fold, its own seed first, so that more seeds reuse its fits."""
    return [
        replace(fold, seed=_derive_seed(fold.seed, number)) if number else fold
        for fold in folds
        for number in range(n_seeds)
    ]


def to_split(dataset: Dataset, fold: Fold) -> Split:
    """Slice the fold's rows out of the data."""
    return Split(
        X_train=_safe_indexing(dataset.X, fold.train),
        y_train=dataset.classes[fold.train_codes],
        groups=None if dataset.groups is None else dataset.groups[fold.train],
        train_rows=fold.train,
        X_test=_safe_indexing(dataset.X, fold.test),
        true=dataset.codes[fold.test],
        test_rows=fold.test,
        classes=dataset.classes,
        positive=dataset.positive,
        seed=fold.seed,
    )


def _derive_seed(*path: int) -> int:
    return int(np.random.default_rng(path).integers(2**30))


def _stratify(
    dataset: Dataset, wanted: int, repeats: int, seed: int, notes: list[str]
) -> list[Any]:
    codes, keys, splits = dataset.codes, dataset.groups, _find_splits(dataset)
    by = splits.by if splits and keys is None else ""
    # Given groups keep their own numbers, unless copies have joined some of them.
    if splits and splits.by and (keys is None or splits.keys.max() < keys.max()):
        keys = splits.keys
    n_folds = _count_folds(dataset, keys, by, wanted, notes)
    seeds = [_derive_seed(seed, 0, repeat) for repeat in range(repeats)]
    if keys is not None and by:
        notes.append(
            f"the folds keep {by} together; pass your own as cv to split otherwise"
        )
        # scikit-learn's splitter takes minutes where nearly every row is a group.
        rows = Rows(codes.astype(np.intp), np.ones(len(codes)), keys, dataset.classes)
        rngs = map(np.random.default_rng, seeds)
        deals = [cross_fitting_folds(rows, n_folds, rng) for rng in rngs]
        pairs = [(folds != k, folds == k) for folds in deals for k in range(n_folds)]
    else:
        splitter = StratifiedKFold if keys is None else StratifiedGroupKFold
        cvs = [splitter(n_folds, shuffle=True, random_state=s) for s in seeds]
        pairs = [pair for cv in cvs for pair in cv.split(codes, codes, keys)]
    return _without_copies(pairs, splits, notes) if splits else pairs


def _find_splits(dataset: Dataset) -> Splits | None:
    """Return what the estimators would keep together."""
    try:
        table = as_table(dataset.X)
        rows = read_rows(len(dataset.codes), dataset.codes, None, dataset.groups)[0]
        learnt = learn_schema(table, rows.labels, None, rows.is_grouped)
    except (ValueError, TypeError):
        return None  # It is no table, but the user's methods may take it.
    values = table if learnt.values is None else learnt.values
    return find_splits(rows, learnt.schema, values, learnt.groups)


def _count_folds(
    dataset: Dataset, keys: Indices | None, by: str, wanted: int, notes: list[str]
) -> int:
    """Return how many folds can each hold every class."""
    unit, sizes = "row", np.bincount(dataset.codes)
    if keys is not None:
        unit, sizes = "group", pd.Series(keys).groupby(dataset.codes).nunique()
    label, size = dataset.classes.tolist()[sizes.argmin()], int(sizes.min())
    if size < 2:
        own = f"; the folds keep {by} together, unless you pass your own as cv"
        raise ValueError(
            f"class {label!r} has one {unit}, which cannot serve both training and "
            f"testing; drop that class or merge it with another{own if by else ''}"
        )
    if size < wanted:
        notes.append(f"{size} folds, not {wanted}: class {label!r} has {size} {unit}s")
    return min(wanted, size)


def _without_copies(pairs: list[Any], splits: Splits, notes: list[str]) -> list[Any]:
    """Test no row that has a copy in training, as one in another group may."""
    marks = np.zeros((len(pairs), len(splits.copies)), bool)
    for is_tested, (_, test) in zip(marks, pairs, strict=True):
        is_tested[test] = True
    tests = [np.flatnonzero(splits.scorable(is_tested)) for is_tested in marks]
    if sum(map(len, tests)) < marks.sum():
        notes.append(
            "copies of a row link most of the groups, so a row is not tested if its "
            "copy is trained on; pass your own folds as cv to split otherwise"
        )
    return [(train, test) for (train, _), test in zip(pairs, tests, strict=True)]


def _split(dataset: Dataset, cv: Any, seed: int) -> list[Any]:
    if hasattr(cv, "get_n_splits"):
        seeds = itertools.count(_derive_seed(seed, 0, 0))
        splitter = seeded_clone(cv, seeds, keep_given=True)
        y = dataset.classes[dataset.codes]
        return list(splitter.split(dataset.X, y, dataset.groups))
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(f"cv={cv!r}; give a number, a splitter or (train, test) pairs")
    return list(cv)


def _check_pair(dataset: Dataset, train: Any, test: Any) -> tuple[Indices, Indices]:
    rows = np.arange(len(dataset.codes), dtype=np.int32)
    try:
        train, test = rows[np.asarray(train)], rows[np.asarray(test)]
    except IndexError as error:
        raise ValueError(f"cv must hold row numbers of this data: {error}") from None
    if np.isin(test, train).any():
        raise ValueError("cv puts a row in both the training and test rows of a fold")
    groups = dataset.groups
    if groups is not None and np.isin(groups[test], groups[train]).any():
        raise ValueError(
            "cv puts a group in both the training and the test rows of a fold; give a "
            "number of folds, or a splitter such as GroupKFold"
        )
    return train, test


def _has_both(dataset: Dataset, rows: Indices) -> bool:
    return bool(0 < (dataset.codes[rows] == dataset.positive).sum() < len(rows))


def _swap(codes: Indices, positive: int, noise: float, seed: int) -> Indices:
    """Let a share of the positive rows swap labels with as many others, in place."""
    rng = np.random.default_rng(seed)
    sides = np.flatnonzero(codes == positive), np.flatnonzero(codes != positive)
    n_swaps = min(round(noise * len(sides[0])), len(sides[1]))
    rare, common = (rng.choice(side, n_swaps, replace=False) for side in sides)
    codes[rare], codes[common] = codes[common], positive
    return codes
