"""The built-in scores of a fold, from its saved predictions: a new one needs no refit.

They are counted with NumPy. On thousands of fits, scikit-learn's checks of the input or
a frame for each would take many seconds.
"""

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats, Indices
from umccm.experiments.fold_result import FoldResult
from umccm.experiments.names import LEADING_COLUMNS, METRICS, TRAILING_COLUMNS
from umccm.experiments.records import Run
from umccm.metrics import class_rates, g_mean_of_recalls, ranking_areas_of_rows


def score_table(run: Run, by_key: dict[str, FoldResult]) -> pd.DataFrame:
    """Return `Comparison.scores`: a row for each fit, with the user's scores too."""
    rows = [
        {
            "dataset": fit.dataset,
            "method": fit.method,
            "learner": run.methods[fit.method].learner,
            "fold": fit.fold,
            "seed": fit.seed,
            "error": fit.error,
            **_score_fold(by_key[fit.key], run.datasets[fit.dataset].positive),
            **fit.scores,
        }
        for fit in run.fits
    ]
    columns = [*LEADING_COLUMNS, *METRICS, *run.own_scores, *TRAILING_COLUMNS]
    return pd.DataFrame(rows).reindex(columns=columns)


def _score_fold(fold: FoldResult, positive: int) -> dict[str, float]:
    """Return what the fit measured, and all the built-in scores."""
    if fold.error:
        return {}
    true, predicted = fold.arrays["true"], fold.arrays["predicted"]
    return {
        **fold.scores,
        **_label_scores(true, predicted, positive),
        **_ranking_scores(fold, positive),
        "brier": _brier_score(fold, positive),
        "reduction_rate": 1 - fold.scores["rows_kept"] / fold.scores["rows_given"],
    }


def _label_scores(true: Indices, predicted: Indices, positive: int) -> dict[str, float]:
    """Return the scores that follow from the predicted class numbers."""
    n_rows = len(true)
    n_classes = 1 + int(max(true.max(), predicted.max()))

    def count_by_class(codes: Indices) -> Floats:
        return np.bincount(codes, minlength=n_classes).astype(float)

    n_true, n_predicted = count_by_class(true), count_by_class(predicted)
    tp = count_by_class(true[true == predicted])
    fp, fn = n_predicted - tp, n_true - tp
    rates = class_rates(tp, fp, fn, tn=n_rows - tp - fp - fn)
    # As in scikit-learn, a class that the test rows lack has no recall, but has an F1
    # (of zero) if it was predicted.
    recalls = rates["recall"][n_true > 0]
    f1_scores = rates["f1"][n_true + n_predicted > 0]
    accuracy = tp.sum() / n_rows
    return {
        "g_mean": g_mean_of_recalls(recalls),
        "tp_rate": rates["recall"][positive],
        "tn_rate": rates["tn_rate"][positive],
        "fp_rate": rates["fp_rate"][positive],
        "precision": rates["precision"][positive],
        "f1": rates["f1"][positive],
        "macro_f1": f1_scores.mean(),
        "micro_f1": accuracy,  # With one label per row, the two are the same.
        "balanced_accuracy": recalls.mean(),
        **_agreement_scores(accuracy, n_true / n_rows, n_predicted / n_rows),
    }


def _agreement_scores(
    accuracy: float, true_shares: Floats, predicted_shares: Floats
) -> dict[str, float]:
    """Return Matthews' correlation and Cohen's kappa, given each class's shares.

    Both are the accuracy beyond chance, scaled in two ways.
    """
    chance_accuracy = true_shares @ predicted_shares
    beyond_chance = accuracy - chance_accuracy
    true_variance = 1 - true_shares @ true_shares
    predicted_variance = 1 - predicted_shares @ predicted_shares
    spread = np.sqrt(true_variance * predicted_variance)  # 0 if one class is predicted
    return {
        "mcc": float(beyond_chance / spread) if spread else 0.0,
        "kappa": float(beyond_chance / (1 - chance_accuracy)),
    }


def _ranking_scores(fold: FoldResult, positive: int) -> dict[str, float]:
    """Return ROC AUC and average precision; with over two classes, macro-averaged."""
    class_scores, true = fold.class_scores, fold.arrays["true"]
    if class_scores is None:
        return {"roc_auc": np.nan, "average_precision": np.nan}
    classes = [positive] if class_scores.shape[1] == 2 else np.unique(true).tolist()
    areas = [ranking_areas_of_rows(true == k, class_scores[:, k]) for k in classes]
    roc_auc, average_precision = np.mean(areas, axis=0)
    return {"roc_auc": roc_auc, "average_precision": average_precision}


def _brier_score(fold: FoldResult, positive: int) -> float:
    """Return the positive class's Brier score; with more classes, the sum of all."""
    probabilities = fold.arrays.get("probability")
    if probabilities is None:
        return np.nan
    n_classes = probabilities.shape[1]
    is_true_class = fold.arrays["true"][:, None] == np.arange(n_classes)
    errors = np.mean((probabilities - is_true_class) ** 2, axis=0)
    return float(errors[positive] if n_classes == 2 else errors.sum())
