"""The three steps of a method on one fold: encode, resample, and fit and predict.

A saved fold's key covers this module and all that it imports. So whatever can change a
prediction belongs here, and no method may be imported here.
"""

import copy
import inspect
import itertools
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.model_selection import StratifiedGroupKFold

from umccm.core.arrays import Floats
from umccm.core.estimators import for_class_numbers, is_imblearn, seeded_clone
from umccm.core.hashing import Hashes
from umccm.encoding import TableEncoder
from umccm.experiments.fold_result import FoldResult, Resampling
from umccm.experiments.histories import history_of, n_evaluations_of
from umccm.experiments.plain_columns import plain_columns
from umccm.experiments.row_order import find_rows, row_hashes
from umccm.experiments.split import Split, TrainingRows

SKLEARN_DEFAULT_FOLDS = 5  # what a tuner's `cv=None` means
# (imbalanced-learn sampler, X, labels) -> (a sampler that can run on them, notes).
# It is passed in, so that this module does not import imbalanced-learn.
Adapt = Callable[[Any, Any, Any], tuple[Any, list[str]]]


def encode(split: Split, preprocessing: str) -> tuple[Split, float]:
    """Turn both sides into numbers, with an encoder fitted on the training side.

    Return the encoded split, and the seconds that it took.
    """
    train, test = split.train, split.test
    start = perf_counter()
    # Methods are promised an array or a CSR matrix, whatever the user has set globally.
    with config_context(transform_output="default"):
        if preprocessing == "umccm":
            encoder = TableEncoder()
            train_X = encoder.fit_transform(train.X, train.y, train.groups)
            test_X = encoder.transform(test.X)
        else:
            scaled = preprocessing == "minmax"
            train_X, test_X = plain_columns(train.X, test.X, scaled)
    train, test = replace(train, X=train_X), replace(test, X=test_X)
    return replace(split, train=train, test=test), perf_counter() - start


def resample(sampler: Any, split: Split, adapt: Adapt) -> tuple[Split, Resampling]:
    """Resample the training side. Return the new split, and what the sampler did."""
    sampler = _fresh_clone(sampler, split.seed)
    train = _shuffled(split)
    assert train.positions is not None  # No other sampler came before.
    notes: list[str] = []
    if is_imblearn(sampler):  # Some of these need labels from 0 to k − 1.
        sampler = for_class_numbers(sampler, split.classes)
        numbered_train = replace(train, y=split.codes_of(train.y))
        sampler, notes = adapt(sampler, numbered_train.X, numbered_train.y)
        (X, codes), seconds = _timed_fit(sampler.fit_resample, numbered_train)
        y = split.classes[codes]
    else:
        (X, y), seconds = _timed_fit(sampler.fit_resample, train)
    resampled = TrainingRows(X, np.asarray(y), groups=None, positions=None)

    kept = getattr(sampler, "sample_indices_", None)
    if kept is None or len(kept) != len(y):
        # It may have added synthetic rows. The kept ones are found by their content.
        kept = find_rows(_hashes(resampled, split), among=_hashes(train, split))
    elif train.groups is not None:
        resampled = replace(resampled, groups=train.groups[kept])
    resampling = Resampling(
        n_given=len(train.y),
        kept=np.sort(train.positions[kept]),
        seconds=seconds,
        history=history_of(sampler),
        n_evaluations=n_evaluations_of(sampler),
        notes=notes,
    )
    return replace(split, train=resampled), resampling


def fit_and_predict(
    classifier: Any, split: Split, resampling: Resampling | None, shuffle: bool
) -> FoldResult:
    """Fit on the training side, and predict the test side.

    If a sampler made the training side, the result includes its time and evaluations.
    """
    if shuffle:
        split = replace(split, train=_shuffled(split))
    train = split.train
    model = _fresh_clone(classifier, split.seed)
    _keep_groups_together(model, split)
    _, fit_seconds = _timed_fit(model.fit, train)
    arrays, predict_seconds = _predict(model, split)

    scores = {
        "rows_given": float(len(train.y)),
        "rows_kept": float(len(train.y)),
        "n_evaluations": n_evaluations_of(model),
        "fit_seconds": fit_seconds,
        "predict_seconds": predict_seconds,
        "resample_seconds": 0.0,
    }
    history, kept = history_of(model), None
    if resampling is not None:
        scores["rows_given"] = float(resampling.n_given)
        scores["n_evaluations"] += resampling.n_evaluations
        scores["fit_seconds"] += resampling.seconds
        scores["resample_seconds"] = resampling.seconds
        history, kept = resampling.history or history, resampling.kept
    elif train.positions is not None and hasattr(model, "sample_indices_"):
        kept = np.sort(train.positions[model.sample_indices_])  # It picks rows itself.
        scores["rows_kept"] = float(len(kept))
    notes = [] if resampling is None else resampling.notes
    return FoldResult(scores, arrays, history, kept=kept, notes=notes)


def _hashes(rows: TrainingRows, split: Split) -> Hashes:
    return row_hashes(rows.X, split.codes_of(rows.y), split.seed)


def _shuffled(split: Split) -> TrainingRows:
    """Return the training rows shuffled, by only their content and the seed."""
    order = _hashes(split.train, split).argsort(kind="stable")
    return split.train.reordered(order)


def _fresh_clone(estimator: Any, seed: int) -> Any:
    """Clone it, seed each `random_state` left at None, and limit it to one thread."""
    estimator = seeded_clone(estimator, itertools.count(seed), keep_given=True)
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    for key in parameters:
        path, _, name = key.rpartition("__")
        owner = parameters.get(path, estimator)
        # LightGBM and its like read None as every core. scikit-learn's own estimators
        # go through joblib, which the runner limits, and some have deprecated n_jobs.
        if name == "n_jobs" and not _is_from_sklearn(owner):
            estimator.set_params(**{key: 1})
    return estimator


def _is_from_sklearn(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("sklearn.")


def _keep_groups_together(model: Any, split: Split) -> None:
    """Give a scikit-learn tuner inner folds that keep each group whole."""
    train = split.train
    is_tuner = _is_from_sklearn(model) and hasattr(model, "cv")
    if train.groups is None or not is_tuner:
        return
    cv, codes = model.cv, split.codes_of(train.y)
    if cv is None or isinstance(cv, int):
        # Each inner fold needs a group of each class.
        fewest_groups = pd.Series(train.groups).groupby(codes).nunique().min()
        n_folds = min(cv or SKLEARN_DEFAULT_FOLDS, fewest_groups)
        cv = StratifiedGroupKFold(max(2, n_folds))
    if hasattr(cv, "get_n_splits"):  # Ready-made folds and "prefit" stay as they are.
        model.set_params(cv=list(cv.split(train.X, codes, train.groups)))


def _timed_fit(fit: Callable[..., Any], train: TrainingRows) -> tuple[Any, float]:
    """Call `fit` or `fit_resample`. Return its output, and the seconds that it took."""
    # The next method gets the same split, so one that writes to its input gets a copy.
    X, y, groups = copy.deepcopy((train.X, train.y, train.groups))
    passes_groups = groups is not None and "groups" in inspect.signature(fit).parameters
    start = perf_counter()
    output = fit(X, y, groups=groups) if passes_groups else fit(X, y)
    return output, perf_counter() - start


def _timed_call(predict: Callable[[Any], Any], X: Any) -> tuple[NDArray[Any], float]:
    """Predict on a copy of `X`. Return the output, and the seconds that it took."""
    X = copy.deepcopy(X)
    start = perf_counter()
    output = np.asarray(predict(X))
    return output, perf_counter() - start


def _predict(model: Any, split: Split) -> tuple[dict[str, NDArray[Any]], float]:
    """Return `FoldResult.arrays`, and the seconds that the model took for them."""
    test = split.test
    labels, label_seconds = _timed_call(model.predict, test.X)
    arrays: dict[str, NDArray[Any]] = {
        "row": test.positions,
        "true": test.codes,
        "predicted": split.codes_of(labels).astype(test.codes.dtype),
    }
    score_seconds = 0.0
    if hasattr(model, "predict_proba"):
        probabilities, score_seconds = _timed_call(model.predict_proba, test.X)
        arrays["probability"] = _for_all_classes(probabilities, model, split, fill=0.0)
    elif hasattr(model, "decision_function"):
        margins, score_seconds = _timed_call(model.decision_function, test.X)
        if margins.ndim == 1:  # With two classes, it is the second one's.
            margins = np.column_stack([-margins, margins])
        arrays["decision"] = _for_all_classes(margins, model, split, fill=margins.min())
    return arrays, label_seconds + score_seconds


def _for_all_classes(
    class_scores: NDArray[Any], model: Any, split: Split, fill: float
) -> Floats:
    """Give each class of the data set a column: `fill`, if training lacked it."""
    classes = model.classes_ if hasattr(model, "classes_") else np.unique(split.train.y)
    aligned = np.full((len(class_scores), len(split.classes)), fill, dtype=np.float64)
    aligned[:, split.codes_of(np.asarray(classes))] = class_scores
    if np.isnan(aligned).any():
        raise ValueError("the method gave NaN as a probability or a decision")
    return aligned
