"""The folds that every method will see, with their seeds and their label noise."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from umccm.core.arrays import Indices
from umccm.core.checks import checked_count
from umccm.core.estimators import seeded_clone
from umccm.experiments.dataset import Dataset
from umccm.experiments.dealing import TrainAndTest, deal_folds
from umccm.experiments.names import DEFAULT_FOLDS
from umccm.experiments.split import HeldOutRows, Split, TrainingRows

# The run's seed gives one stream of seeds for splitting rows, and another for the fits.
DEALING_STREAM, FITTING_STREAM = 0, 1
# A fold's seed is below this. Its estimators' seeds count up from it, and must still
# fit the 31 bits that some libraries take.
SEED_LIMIT = 2**30


@dataclass(frozen=True)
class Fold:
    """Row numbers, the seed of the fits, and the training rows' class numbers."""

    train: Indices
    test: Indices
    seed: int
    train_codes: Indices  # after noise; the test rows keep their true labels


def make_folds(
    dataset: Dataset, cv: Any, repeats: int, noise: float, seed: int
) -> tuple[list[Fold], list[str]]:
    """Return the folds, and notes on where they differ from those asked for."""
    if cv is None or isinstance(cv, Integral):
        n_folds = checked_count("cv", DEFAULT_FOLDS if cv is None else cv, 2)
        seeds = [_derive_seed(seed, DEALING_STREAM, n) for n in range(repeats)]
        pairs, notes = deal_folds(dataset, n_folds, seeds)
    elif repeats != 1:
        raise ValueError("repeats needs a number of folds, not ready-made ones as cv")
    else:
        pairs, notes = _users_pairs(dataset, cv, seed), []
    pairs = [_checked_pair(dataset, train, test) for train, test in pairs]
    pairs, notes_on_unusable = _usable_pairs(dataset, pairs)
    folds = []
    for number, (train, test) in enumerate(pairs):
        fold_seed = _derive_seed(seed, FITTING_STREAM, number)
        codes = _with_noise(dataset.codes[train], dataset.positive, noise, fold_seed)
        folds.append(Fold(train, test, fold_seed, codes))
    return folds, notes + notes_on_unusable


def with_seeds(folds: list[Fold], n_seeds: int) -> list[Fold]:
    """Repeat each fold with `n_seeds` seeds.

    Its own seed comes first, so that a later run with more seeds reuses the saved fits.
    """
    seeded_folds = []
    for fold in folds:
        seeded_folds.append(fold)
        for number in range(1, n_seeds):
            seeded_folds.append(replace(fold, seed=_derive_seed(fold.seed, number)))
    return seeded_folds


def to_split(dataset: Dataset, fold: Fold) -> Split:
    """Slice the fold's rows out of the data."""
    train = TrainingRows(
        X=_safe_indexing(dataset.X, fold.train),
        y=dataset.classes[fold.train_codes],
        groups=None if dataset.groups is None else dataset.groups[fold.train],
        positions=fold.train,
    )
    test = HeldOutRows(
        X=_safe_indexing(dataset.X, fold.test),
        codes=dataset.codes[fold.test],
        positions=fold.test,
    )
    return Split(train, test, dataset.classes, fold.seed)


def _derive_seed(*numbers: int) -> int:
    """Return a seed that depends on these numbers alone, and not on earlier draws."""
    return int(np.random.default_rng(numbers).integers(SEED_LIMIT))


def _users_pairs(dataset: Dataset, cv: Any, seed: int) -> list[Any]:
    """Return the training and test rows of a splitter, or of ready-made folds."""
    if hasattr(cv, "get_n_splits"):
        seeds = itertools.count(_derive_seed(seed, DEALING_STREAM, 0))
        splitter = seeded_clone(cv, seeds, keep_given=True)
        y = dataset.classes[dataset.codes]
        return list(splitter.split(dataset.X, y, dataset.groups))
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(f"cv={cv!r}; give a number, a splitter or (train, test) pairs")
    return list(cv)


def _checked_pair(dataset: Dataset, train: Any, test: Any) -> TrainAndTest:
    """Return both sides as row numbers, and refuse a row or a group that is on both."""
    # Indexing checks the range, and turns masks and negative numbers into row numbers.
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


def _usable_pairs(
    dataset: Dataset, pairs: list[TrainAndTest]
) -> tuple[list[TrainAndTest], list[str]]:
    """Keep the folds with positive and other rows on both sides; note any others."""

    def has_both(rows: Indices) -> bool:
        is_positive = dataset.codes[rows] == dataset.positive
        return bool(is_positive.any() and not is_positive.all())

    usable = [
        (train, test) for train, test in pairs if has_both(train) and has_both(test)
    ]
    positive = dataset.labels[dataset.positive]
    if not usable:
        raise ValueError(
            f"no fold has {positive!r} and another class in both its training and its "
            "test rows; split the data another way"
        )
    note = (
        f"{len(usable)} folds of {len(pairs)} are used: the others lack "
        f"{positive!r}, or any other class, in their training or test rows"
    )
    return usable, [note] if len(usable) < len(pairs) else []


def _with_noise(codes: Indices, positive: int, noise: float, seed: int) -> Indices:
    """Let a share of the positive rows swap labels with as many other rows.

    A swap keeps each class's size, so the noise leaves the imbalance as it is.
    """
    rng = np.random.default_rng(seed)
    positives = np.flatnonzero(codes == positive)
    others = np.flatnonzero(codes != positive)
    n_swaps = min(round(noise * len(positives)), len(others))
    positives = rng.choice(positives, n_swaps, replace=False)
    others = rng.choice(others, n_swaps, replace=False)
    noisy = codes.copy()
    noisy[positives] = codes[others]
    noisy[others] = positive
    return noisy
