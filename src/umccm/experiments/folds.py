"""Check a data set and cut it into the folds that every method will see."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import _safe_indexing

from umccm.experiments.scoring import Rows, Split


@dataclass(frozen=True)
class Fold:
    """Row numbers, the seed of the fits, and the training rows' class numbers."""

    train: Rows
    test: Rows
    seed: int
    train_codes: Rows  # After noise; the test rows keep their true labels.


@dataclass(frozen=True)
class Problem:
    """A data set whose labels are numbered: `classes[codes]` is `y`."""

    X: Any
    codes: Rows
    classes: NDArray[Any]
    positive: int
    groups: Rows | None


def make_problem(data: Any, groups: Any, pos_label: Any) -> Problem:
    """Check `(X, y)`, and choose the positive class."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise ValueError(f"expected a pair (X, y), found {type(data).__name__}")
    X, y = data
    if sparse.issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = pd.DataFrame(X)
    codes, classes = _number(y, "y", X.shape[0])
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise ValueError("y holds fractions, like a regression target; give classes")
    labels = classes.tolist()
    if len(labels) < 2:
        raise ValueError(f"y has only the classes {labels}; at least two are needed")
    if pos_label is None:
        positive = len(labels) - 1 - int(np.bincount(codes)[::-1].argmin())
    elif pos_label in labels:
        positive = labels.index(pos_label)
    else:
        raise ValueError(f"pos_label={pos_label!r} is not among the labels {labels}")
    if groups is not None:
        groups, _ = _number(groups, "groups", X.shape[0])
    return Problem(X, codes, classes, positive, groups)


def make_folds(
    problem: Problem, cv: Any, repeats: int, noise: float, seed: int
) -> tuple[list[Fold], list[str]]:
    """Return the folds, and notes on where they differ from those asked for."""
    notes: list[str] = []
    if cv is None or isinstance(cv, Integral):
        pairs = _stratify(problem, 5 if cv is None else int(cv), repeats, seed, notes)
    elif repeats != 1:
        raise ValueError("repeats needs a number of folds, not ready-made ones as cv")
    else:
        pairs = _split(problem, cv, seed)
    checked = [_check_pair(problem, *pair) for pair in pairs]
    usable = [pair for pair in checked if all(_has_both(problem, r) for r in pair)]
    positive = problem.classes.tolist()[problem.positive]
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
        Fold(train, test, s, _swap(problem.codes[train], problem.positive, noise, s))
        for (train, test), s in zip(usable, seeds, strict=True)
    ], notes


def cut(problem: Problem, fold: Fold) -> Split:
    """Slice the fold's rows out of the data."""
    return Split(
        X_train=_safe_indexing(problem.X, fold.train),
        y_train=problem.classes[fold.train_codes],
        groups=None if problem.groups is None else problem.groups[fold.train],
        X_test=_safe_indexing(problem.X, fold.test),
        true=problem.codes[fold.test],
        test_rows=fold.test,
        classes=problem.classes,
        positive=problem.positive,
        seed=fold.seed,
    )


def _derive_seed(*path: int) -> int:
    return int(np.random.default_rng(path).integers(2**30))


def _number(values: Any, name: str, n_rows: int) -> tuple[Rows, NDArray[Any]]:
    values = np.asarray(values)
    if values.shape not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(
            f"{name} has shape {values.shape}; give one value for each of {n_rows} rows"
        )
    codes, found = pd.factorize(values.ravel(), sort=True)
    if (codes < 0).any():
        raise ValueError(f"{name} has missing values; drop those rows or fill them in")
    return codes.astype(np.min_scalar_type(-len(found))), np.array(found.tolist())


def _stratify(
    problem: Problem, wanted: int, repeats: int, seed: int, notes: list[str]
) -> list[Any]:
    if wanted < 2:
        raise ValueError(f"cannot cross-validate with {wanted} folds; use 2 or more")
    codes, groups = problem.codes, problem.groups
    if groups is None:
        unit, sizes, splitter = "row", np.bincount(codes), StratifiedKFold
    else:
        sizes = pd.Series(groups).groupby(codes).nunique().to_numpy()
        unit, splitter = "group", StratifiedGroupKFold
    label, size = problem.classes.tolist()[sizes.argmin()], int(sizes.min())
    if size < 2:
        raise ValueError(
            f"class {label!r} has one {unit}, which cannot serve both training and "
            "testing; drop that class or merge it with another"
        )
    if size < wanted:
        notes.append(f"{size} folds, not {wanted}: class {label!r} has {size} {unit}s")
    return [
        pair
        for repeat in range(repeats)
        for pair in splitter(
            min(wanted, size), shuffle=True, random_state=_derive_seed(seed, 0, repeat)
        ).split(codes, codes, groups)
    ]


def _split(problem: Problem, cv: Any, seed: int) -> list[Any]:
    if hasattr(cv, "get_n_splits"):
        splitter = copy.deepcopy(cv)
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = _derive_seed(seed, 0, 0)
        return list(
            splitter.split(problem.X, problem.classes[problem.codes], problem.groups)
        )
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(f"cv={cv!r}; give a number, a splitter or (train, test) pairs")
    return list(cv)


def _check_pair(problem: Problem, train: Any, test: Any) -> tuple[Rows, Rows]:
    rows = np.arange(len(problem.codes), dtype=np.int32)
    try:
        train, test = rows[np.asarray(train)], rows[np.asarray(test)]
    except IndexError as error:
        raise ValueError(
            f"cv does not hold row numbers of this data: {error}"
        ) from None
    if np.isin(test, train).any():
        raise ValueError(
            "cv puts a row in both the training and the test rows of a fold"
        )
    groups = problem.groups
    if groups is not None and np.isin(groups[test], groups[train]).any():
        raise ValueError(
            "cv puts a group in both the training and the test rows of a fold; give a "
            "number of folds, or a splitter such as GroupKFold"
        )
    return train, test


def _has_both(problem: Problem, rows: Rows) -> bool:
    return bool(0 < (problem.codes[rows] == problem.positive).sum() < len(rows))


def _swap(codes: Rows, positive: int, noise: float, seed: int) -> Rows:
    """Let a share of the positive rows swap labels with as many others, in place."""
    rng = np.random.default_rng(seed)
    sides = np.flatnonzero(codes == positive), np.flatnonzero(codes != positive)
    n_swaps = min(round(noise * len(sides[0])), len(sides[1]))
    rare, common = (rng.choice(side, n_swaps, replace=False) for side in sides)
    codes[rare], codes[common] = codes[common], positive
    return codes
