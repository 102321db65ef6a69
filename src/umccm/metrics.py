"""Scores that a rare class cannot hide from: G-means, its rates, and a report."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import make_scorer

__all__ = [
    "fp_rate",
    "g_mean",
    "g_mean_scorer",
    "report",
    "report_from_counts",
    "tn_rate",
    "tp_rate",
]

_Floats = NDArray[np.float64]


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
    _, tp, _, fn, _ = _count(y_true, y_pred, sample_weight)
    present = tp + fn > 0
    recalls = tp[present] / (tp + fn)[present]
    return float(np.prod(recalls ** (1 / len(recalls))))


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
        the fewest rows in `y_true`, and among equals the one that sorts last.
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
    labels, tp, fp, fn, tn = _count(y_true, y_pred, sample_weight)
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
    given = [np.atleast_1d(np.asarray(each, dtype=float)) for each in (tp, fp, fn, tn)]
    names = list(range(len(given[0])) if labels is None else np.asarray(labels, object))
    if not names or any(each.shape != (len(names),) for each in given):
        raise ValueError("tp, fp, fn, tn and labels each need one entry for each class")
    if not (np.isfinite(given) & np.greater_equal(given, 0)).all():
        raise ValueError("tp, fp, fn and tn are counts: finite, and not negative")
    tp, fp, fn, tn = (np.append(each, each.sum()) for each in given)
    recall, specificity = _ratio(tp, tp + fn), _ratio(tn, tn + fp)
    scores = {
        "precision": _ratio(tp, tp + fp),
        "recall": recall,
        "tn_rate": specificity,
        "fp_rate": _ratio(fp, tn + fp),
        "g_mean": np.sqrt(recall * specificity),
        "f1": _ratio(2 * tp, 2 * tp + fp + fn),
    }
    table = {name: np.insert(s, -1, s[:-1].mean()) for name, s in scores.items()}
    precision, recall = table["precision"], table["recall"]
    table["harmonic_f1"] = _ratio(2 * precision * recall, precision + recall)
    table["support"] = np.append(tp + fn, (tp + fn)[-1])
    return pd.DataFrame(table, index=[*names, "macro", "micro"])


def _ratio(part: _Floats, whole: _Floats) -> _Floats:
    return part / np.where(whole > 0, whole, 1)


def _count(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[NDArray[Any], _Floats, _Floats, _Floats, _Floats]:
    """Return the sorted labels, and the TP, FP, FN and TN of each."""
    true_codes, true_labels = _factorize(y_true, "y_true")
    pred_codes, pred_labels = _factorize(y_pred, "y_pred")
    if len(true_codes) != len(pred_codes):
        raise ValueError(
            f"y_true has {len(true_codes)} labels and y_pred {len(pred_codes)}; "
            "give one of each for every row"
        )
    try:
        labels = sorted({*true_labels, *pred_labels})
    except TypeError:
        raise ValueError(
            f"y_true has labels such as {true_labels[:3]} and y_pred such as "
            f"{pred_labels[:3]}; make them all text or all numbers"
        ) from None
    place = {label: i for i, label in enumerate(labels)}
    true = np.array([place[label] for label in true_labels])[true_codes]
    pred = np.array([place[label] for label in pred_labels])[pred_codes]
    weight = _check_weights(sample_weight, len(true))
    tp, fp, fn = (
        np.bincount(codes, weight * rows, len(labels)).astype(np.float64)
        for codes, rows in [
            (true, true == pred),
            (pred, true != pred),
            (true, true != pred),
        ]
    )
    tn = np.maximum((tp + fn).sum() - (tp + fn) - fp, 0)
    return np.array(labels, dtype=object), tp, fp, fn, tn


def _count_positive(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    pos_label: Hashable | None,
    sample_weight: ArrayLike | None,
) -> list[float]:
    """Return the TP, FP, FN and TN of the positive class."""
    labels, *counts = _count(y_true, y_pred, sample_weight)
    if pos_label is None:
        codes, present = _factorize(y_true, "y_true")
        rows = dict(zip(present, np.bincount(codes), strict=True))
        pos_label = min(sorted(rows, reverse=True), key=rows.__getitem__)
    if pos_label in list(labels):
        return [float(each[list(labels).index(pos_label)]) for each in counts]
    if len(labels) == 1:  # A batch may well hold no rare row and no alarm.
        return [0.0, 0.0, 0.0, float(counts[0][0])]
    raise ValueError(f"pos_label={pos_label!r} is not among the labels {list(labels)}")


def _factorize(y: ArrayLike, name: str) -> tuple[NDArray[np.intp], list[Any]]:
    """Number the labels by hashing, which unlike sorting is quick on text too."""
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or not len(values):
        raise ValueError(
            f"{name} has shape {values.shape}; give one label for each row"
        )
    codes, labels = pd.factorize(values)
    if codes.min() < 0:
        raise ValueError(f"{name} has missing labels; drop those rows or label them")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(
            f"{name} holds fractions such as {labels[labels % 1 != 0][0]}; give class "
            "labels, not probabilities or measurements"
        )
    return codes, labels.tolist()


def _check_weights(sample_weight: ArrayLike | None, n_rows: int) -> _Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weight = np.asarray(sample_weight, dtype=np.float64)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}; give ({n_rows},)")
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise ValueError("sample_weight must be finite, not negative and not all zero")
    return weight
