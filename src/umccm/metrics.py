"""Metrics for imbalanced classes: G-means, its rates, and a report by class."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics import average_precision_score, make_scorer

from umccm.core.arrays import Bits, Floats, Table
from umccm.core.labels import rarest, read_labels, read_weights

__all__ = [
    "average_precision_scorer",
    "fp_rate",
    "g_mean",
    "g_mean_scorer",
    "report",
    "report_from_counts",
    "tn_rate",
    "tp_rate",
]


class _Counts(NamedTuple):
    """True and false positives and negatives, weighted, with an entry a class."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any


def g_mean(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Geometric mean of the recalls of the classes in `y_true`.

    With two classes it is the square root of TP-rate × TN-rate (the paper's eq. 9).
    It is zero as soon as one class is never found.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
        True and predicted labels, of any type.
    sample_weight : array-like of shape (n_rows,), optional
        A row of weight zero counts as absent.

    Returns
    -------
    float

    Examples
    --------
    >>> g_mean([0, 0, 0, 0, 1], [0, 1, 1, 1, 1])
    0.5
    """
    _, counts = _count(y_true, y_pred, sample_weight)
    support = counts.tp + counts.fn
    is_present = support > 0  # A label that is only predicted has no recall.
    return float(g_mean_of_recalls(counts.tp[is_present] / support[is_present]))


def tp_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Hashable | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Share of the positive rows that were found: TP / (TP + FN), the paper's eq. 7.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
        True and predicted labels, of any type.
    pos_label : label, optional
        The positive class; all others are negative. By default it is the class with
        the fewest rows in `y_true`, and among equals the one that sorts last. It must
        be given if `y_true` has just one class.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows. They play no part in choosing the positive class.

    Returns
    -------
    float
        NaN if `y_true` has no positive row.

    Examples
    --------
    >>> tp_rate(["ok", "ok", "ok", "bad", "bad"], ["ok", "ok", "ok", "ok", "bad"])
    0.5
    """
    tp, _, fn, _ = _count_positive(y_true, y_pred, pos_label, sample_weight)
    return tp / (tp + fn) if tp + fn else np.nan


def fp_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Hashable | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Share of the negative rows called positive: FP / (TN + FP), the paper's eq. 8.

    Parameters
    ----------
    y_true, y_pred, pos_label, sample_weight
        As in `tp_rate`.

    Returns
    -------
    float
        NaN if `y_true` has no negative row.

    Examples
    --------
    >>> fp_rate([0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    0.25
    """
    _, fp, _, tn = _count_positive(y_true, y_pred, pos_label, sample_weight)
    return fp / (tn + fp) if tn + fp else np.nan


def tn_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Hashable | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Share of the negative rows not called positive: TN / (TN + FP).

    Parameters
    ----------
    y_true, y_pred, pos_label, sample_weight
        As in `tp_rate`.

    Returns
    -------
    float
        NaN if `y_true` has no negative row.

    Examples
    --------
    >>> tn_rate([0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    0.75
    """
    return 1 - fp_rate(y_true, y_pred, pos_label=pos_label, sample_weight=sample_weight)


g_mean_scorer = make_scorer(g_mean)
"""`g_mean` as a scorer, for `scoring=` in `GridSearchCV` and `cross_validate`."""


class _AveragePrecisionScorer(BaseEstimator):
    """A scorer that, unlike `make_scorer`'s, picks the rare class's column itself."""

    def score(self, model: Any, X: Table, y: Any, sample_weight: Any = None) -> float:
        classes, true = read_labels(y, None)
        weights = read_weights(sample_weight, len(true))
        if len(classes) < 2:
            return np.nan
        model_classes = list(model.classes_)
        class_scores = _class_scores(model, X)
        is_binary = len({*model_classes, *classes}) == 2
        scored_classes = (
            [rarest(np.bincount(true))] if is_binary else np.unique(true[weights > 0])
        )
        areas = []
        for k in scored_classes:
            if classes[k] in model_classes:
                column = class_scores[:, model_classes.index(classes[k])]
            else:  # A class that training lacked is ranked no better than by chance.
                column = np.zeros(len(true))
            area = average_precision_score(true == k, column, sample_weight=weights)
            areas.append(area)
        return float(np.mean(areas))

    __call__ = score

    def _accept_sample_weight(self) -> bool:
        return True  # Searches ask this of each scorer in a dict.


def _class_scores(model: Any, X: Table) -> Any:
    """Return a column for each of the model's classes: probabilities, or decisions."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    margins = np.asarray(model.decision_function(X))
    if margins.ndim == 1:  # With two classes, it is the second one's.
        return np.column_stack([-margins, margins])
    # Three classes have three pairs, so the shape alone would not reveal "ovo".
    settings = [
        value for value in model.get_params().values() if isinstance(value, str)
    ]
    if "ovo" in settings:
        raise ValueError('decision_function_shape="ovo" scores pairs; use "ovr"')
    return margins


average_precision_scorer = _AveragePrecisionScorer()
"""Average precision of the rare class, whatever its label, for `scoring=`.

The rare class is chosen as in `tp_rate`. With more than two classes, it is the mean of
each against the rest, as in `compare`. It is NaN if the scored rows have one class.
"""


def report(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> pd.DataFrame:
    """Score each class against the rest, and average the scores.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
        True and predicted labels, of any type.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows.

    Returns
    -------
    DataFrame
        As `report_from_counts` gives it, with the classes in sorted order.

    Examples
    --------
    >>> report(list("aaab"), list("aabb"))[["precision", "recall", "f1"]].round(2)
           precision  recall    f1
    a           1.00    0.67  0.80
    b           0.50    1.00  0.67
    macro       0.75    0.83  0.73
    micro       0.75    0.75  0.75
    """
    labels, (tp, fp, fn, tn) = _count(y_true, y_pred, sample_weight)
    return report_from_counts(tp=tp, fp=fp, fn=fn, tn=tn, labels=labels)


def report_from_counts(
    *,
    tp: ArrayLike,
    fp: ArrayLike,
    fn: ArrayLike,
    tn: ArrayLike,
    labels: ArrayLike | None = None,
) -> pd.DataFrame:
    """Make the table of `report` from each class's counts.

    Parameters
    ----------
    tp, fp, fn, tn : array-like of shape (n_classes,)
        True positives, false positives, false negatives and true negatives.
    labels : array-like of shape (n_classes,), optional
        Names of the classes; by default 0, 1, 2 and so on.

    Returns
    -------
    DataFrame
        A row for each class, then `macro` (the mean of the classes' scores) and
        `micro` (the scores of their pooled counts). The columns are `precision`,
        `recall` (the TP-rate), `tn_rate`, `fp_rate`, `g_mean` (of that class against
        the rest), `f1`, `harmonic_f1` and `support`. The two F1s differ only in the
        macro row: `f1` is the mean of the classes' F1s, as in scikit-learn, and
        `harmonic_f1` the harmonic mean of macro precision and macro recall. A ratio
        with nothing to count is zero.

    Examples
    --------
    >>> table = report_from_counts(
    ...     tp=[70, 50, 80], fp=[30, 10, 20], fn=[20, 30, 10], tn=[80, 110, 90]
    ... )
    >>> table.loc[["macro", "micro"], ["recall", "f1", "harmonic_f1"]].round(4)
           recall      f1  harmonic_f1
    macro  0.7639  0.7644       0.7708
    micro  0.7692  0.7692       0.7692
    """
    counts = [np.atleast_1d(np.asarray(each, dtype=float)) for each in (tp, fp, fn, tn)]
    names = list(
        range(len(counts[0])) if labels is None else np.asarray(labels, object)
    )
    if not names or any(each.shape != (len(names),) for each in counts):
        raise ValueError("tp, fp, fn, tn and labels each need one entry for each class")
    if not (np.isfinite(counts) & np.greater_equal(counts, 0)).all():
        raise ValueError("tp, fp, fn and tn are counts: finite, and not negative")
    by_class = _Counts(*counts)
    pooled = _Counts(*(each.sum(keepdims=True) for each in by_class))
    micro = class_rates(*pooled)
    table = {
        name: np.concatenate([scores, [scores.mean()], micro[name]])
        for name, scores in class_rates(*by_class).items()
    }
    precision, recall = table["precision"], table["recall"]
    table["harmonic_f1"] = _ratio(2 * precision * recall, precision + recall)
    support = by_class.tp + by_class.fn
    table["support"] = np.append(support, [support.sum(), support.sum()])
    return pd.DataFrame(table, index=[*names, "macro", "micro"])


def g_mean_of_recalls(recalls: Floats) -> Any:
    """Return the geometric mean along the last axis, which holds the classes."""
    n_classes = recalls.shape[-1]
    # The roots come first, as the product of many small recalls would underflow.
    return np.prod(recalls ** (1 / n_classes), axis=-1)


def class_rates(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> dict[str, Floats]:
    """Return each class's one-vs-rest metrics; 0 ÷ 0 gives zero."""
    recall, specificity = _ratio(tp, tp + fn), _ratio(tn, tn + fp)
    return {
        "precision": _ratio(tp, tp + fp),
        "recall": recall,
        "tn_rate": specificity,
        "fp_rate": _ratio(fp, tn + fp),
        "g_mean": g_mean_of_recalls(np.stack([recall, specificity], axis=-1)),
        "f1": _ratio(2 * tp, 2 * tp + fp + fn),
    }


def ranking_areas(positives: Floats, negatives: Floats) -> tuple[Any, Any]:
    """Return ROC AUC and average precision, from the class counts at each score.

    The last axis has an entry for each distinct score, in descending order. Both
    results are NaN unless there are positive and negative rows. They equal
    scikit-learn's, whose checks of the input take as long as a small fit.
    """
    # The rows that are flagged if the threshold is lowered to each score.
    tp, fp = positives.cumsum(axis=-1), negatives.cumsum(axis=-1)
    n_positive, n_negative = tp[..., -1], fp[..., -1]
    n_positive = np.where((n_positive > 0) & (n_negative > 0), n_positive, np.nan)
    # ROC AUC is the share of pairs that have the positive row first; a tie counts half.
    positives_ahead = tp - positives / 2
    roc_auc = (negatives * positives_ahead).sum(axis=-1) / (n_positive * n_negative)
    # Average precision is the mean of the precision at each positive row's score.
    precisions = _ratio(tp, tp + fp)
    return roc_auc, (positives * precisions).sum(axis=-1) / n_positive


def ranking_areas_of_rows(
    is_positive: Bits, scores: Floats, weights: Floats | float = 1.0
) -> tuple[float, float]:
    """ROC AUC and average precision, from each row's class and score."""
    _, score_rank = np.unique(-scores, return_inverse=True)  # 0 for the highest score
    positives = np.bincount(score_rank, weights=is_positive * weights).astype(float)
    negatives = np.bincount(score_rank, weights=~is_positive * weights).astype(float)
    return ranking_areas(positives, negatives)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide a count by a total; 0 ÷ 0 gives zero."""
    return numerator / np.where(denominator > 0, denominator, 1)


def _count(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[NDArray[Any], _Counts]:
    """Return the sorted labels of both arrays, and the counts of each."""
    true_classes, true = read_labels(y_true, None, "y_true")
    pred_classes, pred = read_labels(y_pred, len(true), "y_pred")
    true_labels, pred_labels = true_classes.tolist(), pred_classes.tolist()
    try:
        labels = sorted({*true_labels, *pred_labels})
    except TypeError:
        raise ValueError(
            f"y_true has labels such as {true_labels[:3]} and y_pred such as "
            f"{pred_labels[:3]}; make them all text or all numbers"
        ) from None
    if true_labels != pred_labels:  # Each was numbered by its own labels.
        code_of = {label: code for code, label in enumerate(labels)}
        true = np.array([code_of[label] for label in true_labels])[true]
        pred = np.array([code_of[label] for label in pred_labels])[pred]
    weights = read_weights(sample_weight, len(true))
    right, wrong = weights * (true == pred), weights * (true != pred)
    tp = np.bincount(true, right, minlength=len(labels))
    fp = np.bincount(pred, wrong, minlength=len(labels))
    fn = np.bincount(true, wrong, minlength=len(labels))
    support = tp + fn
    # Sums of weights are rounded, and could leave a little less than zero.
    tn = np.maximum(support.sum() - support - fp, 0)
    return np.array(labels, dtype=object), _Counts(tp, fp, fn, tn)


def _count_positive(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    pos_label: Hashable | None,
    sample_weight: ArrayLike | None,
) -> tuple[float, float, float, float]:
    """Return the TP, FP, FN and TN of the positive class."""
    labels, counts = _count(y_true, y_pred, sample_weight)
    if pos_label is None:
        classes, true = read_labels(y_true, None, "y_true")
        if len(classes) == 1:
            raise ValueError(
                f"y_true has only the class {classes.tolist()[0]!r}, so it does not "
                "show which is the rare one; name the positive class with pos_label"
            )
        pos_label = classes.tolist()[rarest(np.bincount(true))]
    if pos_label in list(labels):
        k = list(labels).index(pos_label)
        tp, fp, fn, tn = (float(by_class[k]) for by_class in counts)
        return tp, fp, fn, tn
    if len(labels) == 1:
        # The user named a class that this batch lacks: all rows are true negatives.
        return 0.0, 0.0, 0.0, float(counts.tp.sum())
    raise ValueError(f"pos_label={pos_label!r} is not among the labels {list(labels)}")
