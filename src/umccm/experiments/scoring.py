"""Encode, resample, fit and predict on one fold.

Saved folds are keyed by this module and all that it imports, so it holds whatever
can change a prediction, and imports no method.
"""

import copy
import inspect
import itertools
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from umccm.core.arrays import Floats, Indices
from umccm.core.estimators import for_class_numbers, is_imblearn, seeded_clone
from umccm.core.hashing import Hashes
from umccm.encoding import TableEncoder
from umccm.experiments.row_order import find_rows, row_hashes

FITNESS = ("best_fitness", "mean_fitness")
HISTORY = ("generation", *FITNESS, "g_mean", "n_kept", "n_evaluations")


@dataclass(frozen=True)
class Split:
    """One fold's data, as a method gets it."""

    X_train: Any
    y_train: NDArray[Any]
    groups: Indices | None
    train_rows: Indices  # Positions in the data, of the rows before resampling.
    X_test: Any
    true: Indices
    test_rows: Indices
    classes: NDArray[Any]
    positive: int
    seed: int
    encode_seconds: float = 0.0
    resample_seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    n_evaluations: float = 0
    kept: Indices | None = None  # Positions in the data, of the rows a sampler kept.


@dataclass(frozen=True)
class FoldResult:
    """What one method did on one fold. A failure has only `error`."""

    # Rows, evaluations and seconds. The other scores follow from the arrays.
    scores: dict[str, float] = field(default_factory=dict)
    # row, true and predicted; and probability or decision, with a column a class
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    error: str = ""
    kept: Indices | None = None

    @property
    def class_scores(self) -> NDArray[Any] | None:
        """How strongly each test row points to each class, if the method says."""
        return self.arrays.get("probability", self.arrays.get("decision"))


def encode(split: Split) -> Split:
    """Turn both sides into numbers, with an encoder fitted on the training side."""
    start, encoder = perf_counter(), TableEncoder()
    train = encoder.fit_transform(split.X_train, split.y_train, split.groups)
    test = encoder.transform(split.X_test)
    seconds = perf_counter() - start
    return replace(split, X_train=train, X_test=test, encode_seconds=seconds)


def resample(sampler: Any, split: Split) -> Split:
    """Resample the training side."""
    sampler, hashes = _fresh(sampler, split.seed), _hashes(split)
    order = hashes.argsort(kind="stable")
    given = _reordered(split, order)
    if numbered := is_imblearn(sampler):
        sampler = for_class_numbers(sampler, split.classes)
        given = replace(given, y_train=_codes(given.y_train, split))
    (X, y), seconds = _train(sampler.fit_resample, given)
    y = split.classes[y] if numbered else np.asarray(y)
    after = replace(split, X_train=X, y_train=y, resample_seconds=seconds)
    kept = getattr(sampler, "sample_indices_", None)
    if kept is not None and len(kept) == len(y):
        kept = order[kept]
        groups = None if split.groups is None else split.groups[kept]
    else:
        kept, groups = find_rows(_hashes(after), hashes), None
    return replace(
        after,
        groups=groups,
        history=_history(sampler),
        n_evaluations=_n_evaluations(sampler),
        kept=np.sort(split.train_rows[kept]),
    )


def evaluate(classifier: Any, split: Split, shuffle: bool) -> FoldResult:
    """Fit on the training side, and predict the test side."""
    order = np.arange(len(split.y_train))
    if shuffle:
        order = _hashes(split).argsort(kind="stable")
        split = _reordered(split, order)
    model = _fresh(classifier, split.seed)
    _keep_groups_together(model, split)
    _, fit_seconds = _train(model.fit, split)
    arrays, predict_seconds = _predict(model, split)
    kept, n_kept = split.kept, len(split.y_train)
    if kept is None and hasattr(model, "sample_indices_"):  # It picks rows itself.
        kept = np.sort(split.train_rows[order[model.sample_indices_]])
        n_kept = len(kept)
    measured = {
        "rows_given": len(split.train_rows),
        "rows_kept": n_kept,
        "n_evaluations": split.n_evaluations + _n_evaluations(model),
        "fit_seconds": split.resample_seconds + fit_seconds,
        "predict_seconds": predict_seconds,
        "resample_seconds": split.resample_seconds,
        "encode_seconds": split.encode_seconds,
    }
    scores = {name: float(value) for name, value in measured.items()}
    return FoldResult(scores, arrays, split.history or _history(model), kept=kept)


def _hashes(split: Split) -> Hashes:
    return row_hashes(split.X_train, _codes(split.y_train, split), split.seed)


def _reordered(split: Split, order: Indices) -> Split:
    X = split.X_train.tocsr() if hasattr(split.X_train, "tocsr") else split.X_train
    return replace(
        split,
        X_train=_safe_indexing(X, order),
        y_train=split.y_train[order],
        groups=None if split.groups is None else split.groups[order],
    )


def _keep_groups_together(model: Any, split: Split) -> None:
    """Deal the inner folds of scikit-learn's tuners, whose `fit` names no groups."""
    is_tuner = type(model).__module__.startswith("sklearn.") and hasattr(model, "cv")
    if split.groups is None or not is_tuner:
        return
    cv, codes = model.cv, _codes(split.y_train, split)
    if cv is None or isinstance(cv, int):
        fewest = pd.Series(split.groups).groupby(codes).nunique().min()
        cv = StratifiedGroupKFold(max(2, min(cv or 5, fewest)))
    if hasattr(cv, "get_n_splits"):
        model.set_params(cv=list(cv.split(split.X_train, codes, split.groups)))


def _fresh(estimator: Any, seed: int) -> Any:
    """Copy it, seed each `random_state` left at None, and hold it to one thread."""
    estimator = seeded_clone(estimator, itertools.count(seed), keep_given=True)
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    for key in parameters:
        path, _, name = key.rpartition("__")
        # LightGBM and its like read None as every core. scikit-learn's own estimators
        # go through joblib, which the runner holds, and some have deprecated n_jobs.
        owner = type(parameters.get(path, estimator)).__module__
        if name == "n_jobs" and not owner.startswith("sklearn."):
            estimator.set_params(**{key: 1})
    return estimator


def _train(fit: Any, split: Split) -> tuple[Any, float]:
    # The next method gets the same split, so one that writes to its input gets a copy.
    X, y, groups = copy.deepcopy((split.X_train, split.y_train, split.groups))
    wanted = groups is not None and "groups" in inspect.signature(fit).parameters
    start = perf_counter()
    result = fit(X, y, groups=groups) if wanted else fit(X, y)
    return result, perf_counter() - start


def _predict(model: Any, split: Split) -> tuple[dict[str, NDArray[Any]], float]:
    seconds: list[float] = []

    def ask(method: Any) -> NDArray[Any]:
        X, start = copy.deepcopy(split.X_test), perf_counter()
        answer = np.asarray(method(X))
        seconds.append(perf_counter() - start)
        return answer

    predicted = _codes(ask(model.predict), split).astype(split.true.dtype)
    arrays: dict[str, NDArray[Any]]
    arrays = {"row": split.test_rows, "true": split.true, "predicted": predicted}
    if hasattr(model, "predict_proba"):
        arrays["probability"] = _align(ask(model.predict_proba), model, split, 0.0)
    elif hasattr(model, "decision_function"):
        margin = ask(model.decision_function)
        margin = np.column_stack([-margin, margin]) if margin.ndim == 1 else margin
        arrays["decision"] = _align(margin, model, split, margin.min())
    return arrays, sum(seconds)


def _codes(labels: NDArray[Any], split: Split) -> Indices:
    place = {label: code for code, label in enumerate(split.classes.tolist())}
    codes, found = pd.factorize(labels.ravel(), use_na_sentinel=False)
    for label in found.tolist():
        if label not in place:
            raise ValueError(f"the method gave the label {label!r}, which is not in y")
    numbered: Indices = np.array([place[label] for label in found.tolist()])[codes]
    return numbered


def _align(values: NDArray[Any], model: Any, split: Split, absent: float) -> Floats:
    """Give each class of the data a column, even one that training lacked."""
    seen = model.classes_ if hasattr(model, "classes_") else np.unique(split.y_train)
    aligned = np.full((len(values), len(split.classes)), absent, dtype=np.float64)
    aligned[:, _codes(np.asarray(seen), split)] = values
    if np.isnan(aligned).any():
        raise ValueError("the method gave NaN as a probability or a decision")
    return aligned


def _searches(estimator: Any) -> list[list[dict[str, Any]]]:
    """The history of its search, or of each member's."""
    if isinstance(estimator, Pipeline):
        return [each for _, step in estimator.steps for each in _searches(step)]
    found = getattr(estimator, "history_", None)
    if not isinstance(found, list):
        return []
    return [
        [s for s in steps if isinstance(s, dict) and s.keys() >= set(FITNESS)]
        for steps in (found if all(isinstance(s, list) for s in found) else [found])
    ]


def _history(estimator: Any) -> list[dict[str, float]]:
    """Each generation of its search; an ensemble's first member stands for it."""
    return [
        {"generation": number} | {k: float(step[k]) for k in HISTORY if k in step}
        for steps in _searches(estimator)[:1]
        for number, step in enumerate(steps)
    ]


def _n_evaluations(estimator: Any) -> float:
    """How many subsets all its searches judged; NaN if they do not say."""
    lasts = [steps[-1] for steps in _searches(estimator) if steps]
    counted = sum(last.get("n_evaluations", np.nan) for last in lasts)
    return float(getattr(estimator, "n_evaluations_", counted))
