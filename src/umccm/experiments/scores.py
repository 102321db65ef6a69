"""Work scores out from a fold's saved predictions, so that a new one needs no refit."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from umccm.core.arrays import Bits, Indices
from umccm.experiments.names import METRICS
from umccm.experiments.scoring import FoldResult
from umccm.metrics import class_rates, g_mean_of_recalls, ranking_areas

LEADING = ("dataset", "method", "learner", "fold", "seed")
TRAILING = ("resample_seconds", "encode_seconds", "error")
# A score names a column and a table's file.
_TAKEN = {*LEADING, *METRICS, *TRAILING, "mean_rank", "summary", "significance", "data"}
_RANKING = {"y_score", "y_proba", "y_prob"}


@dataclass(frozen=True)
class Score:
    """A score of your own, for `compare(scores=...)` and `Comparison.with_scores`.

    Parameters
    ----------
    function : callable
        `(y_true, y_pred) -> float` on one fold's labels, as in `sklearn.metrics`. If it
        has a `pos_label` that you have not set, it gets the positive class there. If
        its second parameter is called `y_score` or `y_proba`, it gets the probabilities
        (or else decisions): with two classes the positive one's, and `y_true` is then
        1 for that class and 0 for the other; with more, a column a class.
    lower_is_better : bool, optional
        By default it is found out: lower is better if made-up answers that are mostly
        right score below some that are mostly wrong.

    Examples
    --------
    >>> from sklearn.metrics import log_loss
    >>> scores = {"log_loss": Score(log_loss, lower_is_better=True)}
    """

    function: Callable[..., float]
    lower_is_better: bool | None = None

    def __call__(self, fold: FoldResult, classes: list[Any], positive: int) -> float:
        """Score one fold; NaN if the function needs what the method does not give."""
        labels, true = np.array(classes), fold.arrays["true"]
        parameters = inspect.signature(self.function).parameters
        if _RANKING.intersection([*parameters][1:2]):
            if (values := fold.class_scores) is None:
                return np.nan
            if len(classes) > 2:
                if "probability" in fold.arrays:  # Those from float32 miss a sum of 1.
                    values = values / values.sum(axis=1, keepdims=True)
                return float(self.function(labels[true], values.copy()))
            return float(self.function(1 * (true == positive), +values[:, positive]))
        unset = {*parameters} - {*getattr(self.function, "keywords", ())}
        more = {"pos_label": classes[positive]} if "pos_label" in unset else {}
        predicted = labels[fold.arrays["predicted"]]
        return float(self.function(labels[true], predicted, **more))

    def sign(self, classes: list[Any], positive: int) -> int:
        """Return −1 if lower is better, and else 1."""
        if self.lower_is_better is not None:
            return -1 if self.lower_is_better else 1
        n_classes = len(classes)
        true, place = np.divmod(np.arange(4 * n_classes), 4)

        # Each class has hits and misses, and nothing is certain, so all is finite.
        def score(n_right: int) -> float:
            predicted = (true + (place >= n_right)) % n_classes
            shares = (np.eye(n_classes)[predicted] + 1 / n_classes) / 2
            arrays = {"true": true, "predicted": predicted, "probability": shares}
            return self(FoldResult(arrays=arrays), classes, positive)

        return -1 if score(n_right=3) < score(n_right=1) else 1


def checked_scores(given: Any) -> dict[str, Score]:
    """Return the user's scores by name, or refuse them."""
    if not isinstance(given, Mapping):
        raise ValueError(f'give scores as {{"name": function}}; got {given!r}')
    scores = {k: s if isinstance(s, Score) else Score(s) for k, s in given.items()}
    for name, score in scores.items():
        if not str(name).isidentifier() or name.lower() in _TAKEN:
            raise ValueError(
                f"a score cannot be called {name!r}; use letters, digits and _, and "
                f"none of {', '.join(sorted(_TAKEN))}"
            )
        try:
            inspect.signature(score.function).bind_partial("y_true", "y_pred")
        except TypeError:
            raise ValueError(
                f"score {name!r} must be a function (y_true, y_pred) -> number; got "
                f"{score.function!r}"
            ) from None
    return scores


def score_fold(fold: FoldResult, positive: int) -> dict[str, float]:
    """Return what the fit measured, and all the scores that go by name."""
    if fold.error:
        return {}
    true, predicted = fold.arrays["true"], fold.arrays["predicted"]
    return {
        **fold.scores,
        **_score_labels(true, predicted, positive),
        **_score_ranking(fold, positive),
        "reduction_rate": 1 - fold.scores["rows_kept"] / fold.scores["rows_given"],
    }


def _score_labels(true: Indices, predicted: Indices, positive: int) -> dict[str, float]:
    """Count with NumPy: a frame for each of thousands of fits would take seconds."""
    n_rows, n_classes = len(true), 1 + int(max(true.max(), predicted.max()))
    tp, given, called = (
        np.bincount(codes, minlength=n_classes).astype(float)
        for codes in (true[true == predicted], true, predicted)
    )
    rates = class_rates(tp, called - tp, given - tp, n_rows - given - called + tp)
    recalls, accuracy = rates["recall"][given > 0], tp.sum() / n_rows
    # Matthews' correlation and Cohen's kappa are one excess of hits, scaled two ways.
    t, p = given / n_rows, called / n_rows
    excess, spread = accuracy - t @ p, np.sqrt((1 - t @ t) * (1 - p @ p))
    return {
        "g_mean": g_mean_of_recalls(recalls),
        "tp_rate": rates["recall"][positive],
        **{k: rates[k][positive] for k in ("tn_rate", "fp_rate", "precision", "f1")},
        "macro_f1": rates["f1"][given + called > 0].mean(),
        "micro_f1": accuracy,
        "balanced_accuracy": recalls.mean(),
        "mcc": excess / spread if spread else 0.0,
        "kappa": excess / (1 - t @ p),
    }


def _score_ranking(result: FoldResult, positive: int) -> dict[str, float]:
    values, true = result.class_scores, result.arrays["true"]
    auc = precision = brier = np.nan
    if values is not None:
        two = values.shape[1] == 2
        hits = true[:, None] == np.arange(values.shape[1])
        scored = [positive] if two else np.unique(true).tolist()
        auc, precision = np.mean([_areas(hits[:, k], values[:, k]) for k in scored], 0)
        if "probability" in result.arrays:
            errors = np.mean((values - hits) ** 2, axis=0)
            brier = errors[positive] if two else errors.sum()
    return {"roc_auc": auc, "average_precision": precision, "brier": brier}


def _areas(hits: Bits, values: NDArray[Any]) -> tuple[float, float]:
    _, level = np.unique(-values, return_inverse=True)
    return ranking_areas(
        *(np.bincount(level, of).astype(float) for of in (hits, ~hits))
    )
