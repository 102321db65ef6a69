"""The user's own scores, computed from a fold's saved predictions."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import d2_log_loss_score, log_loss

from umccm.experiments import names
from umccm.experiments.fold_result import FoldResult

# A user's score may not have these names, since its name becomes a column of
# `Comparison.scores` and a file among the report's tables.
TAKEN_NAMES = {
    *names.LEADING_COLUMNS,
    *names.METRICS,
    *names.TRAILING_COLUMNS,
    *("mean_rank", "summary", "significance", "data"),
}
# The name of a function's second parameter says what it takes, as in scikit-learn.
CLASS_SCORE_PARAMETERS = ("y_score", "y_proba", "y_prob")
DECISION_PARAMETER = "pred_decision"
# These take probabilities, though older scikit-learn calls them `y_pred`.
LOG_LOSSES = (log_loss, d2_log_loss_score)

# To find out whether higher is better, a score is tried on dummy predictions with this
# many rows of each class.
MADE_UP_ROWS = 4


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
        1 for that class and 0 for the other; with more, a column per class. So does
        `log_loss`, in any version of scikit-learn. With `pred_decision`, as in
        `hinge_loss`, it gets the decisions of a method that has no probabilities.
    lower_is_better : bool, optional
        By default it is inferred: lower is better if dummy predictions that are mostly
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
        parameter = _second_parameter(self.function)
        if parameter == DECISION_PARAMETER:
            decisions = fold.arrays.get("decision")
            return self._on_class_scores(decisions, fold, classes, positive)
        if parameter not in CLASS_SCORE_PARAMETERS:
            return self._on_labels(fold, classes, positive)
        class_scores = fold.class_scores
        if "probability" in fold.arrays and len(classes) > 2:
            # float32 probabilities do not sum to exactly 1, which scikit-learn checks.
            probabilities = fold.arrays["probability"]
            class_scores = probabilities / probabilities.sum(axis=1, keepdims=True)
        return self._on_class_scores(class_scores, fold, classes, positive)

    def sign(self, classes: list[Any], positive: int) -> int:
        """Return −1 if lower is better, and else 1."""
        lower_is_better = self.lower_is_better
        if lower_is_better is None:
            mostly_right = _dummy_fold(len(classes), n_right=MADE_UP_ROWS - 1)
            mostly_wrong = _dummy_fold(len(classes), n_right=1)
            good_score = self(mostly_right, classes, positive)
            bad_score = self(mostly_wrong, classes, positive)
            lower_is_better = good_score < bad_score
        return names.LOWER_IS_BETTER if lower_is_better else names.HIGHER_IS_BETTER

    def _on_labels(self, fold: FoldResult, classes: list[Any], positive: int) -> float:
        labels = np.array(classes)
        y_true, y_pred = labels[fold.arrays["true"]], labels[fold.arrays["predicted"]]
        takes_pos_label = "pos_label" in inspect.signature(self.function).parameters
        is_set_by_partial = "pos_label" in getattr(self.function, "keywords", ())
        if takes_pos_label and not is_set_by_partial:
            return float(self.function(y_true, y_pred, pos_label=classes[positive]))
        return float(self.function(y_true, y_pred))

    def _on_class_scores(
        self,
        class_scores: NDArray[Any] | None,
        fold: FoldResult,
        classes: list[Any],
        positive: int,
    ) -> float:
        if class_scores is None:
            return np.nan
        true = fold.arrays["true"]
        class_scores = class_scores.copy()  # The function may write to its input.
        if len(classes) > 2:
            return float(self.function(np.array(classes)[true], class_scores))
        is_positive = (true == positive).astype(int)
        return float(self.function(is_positive, class_scores[:, positive]))


def checked_scores(given: Any) -> dict[str, Score]:
    """Return the user's scores by name, or refuse them."""
    if not isinstance(given, Mapping):
        raise ValueError(f'give scores as {{"name": function}}; got {given!r}')
    scores = {}
    for name, each in given.items():
        score = each if isinstance(each, Score) else Score(each)
        if not str(name).isidentifier() or name.lower() in TAKEN_NAMES:
            raise ValueError(
                f"a score cannot be called {name!r}; use letters, digits and _, and "
                f"none of {', '.join(sorted(TAKEN_NAMES))}"
            )
        try:
            inspect.signature(score.function).bind_partial("y_true", "y_pred")
        except TypeError:
            raise ValueError(
                f"score {name!r} must be a function (y_true, y_pred) -> number; got "
                f"{score.function!r}"
            ) from None
        scores[name] = score
    return scores


def _second_parameter(function: Callable[..., float]) -> str:
    """Return the name of the predictions' parameter; for a log loss, "y_proba"."""
    inner = function.func if isinstance(function, partial) else function
    if any(inspect.unwrap(inner) is inspect.unwrap(loss) for loss in LOG_LOSSES):
        return "y_proba"
    parameters = list(inspect.signature(function).parameters)
    return parameters[1] if len(parameters) > 1 else ""  # It may take `*args`.


def _dummy_fold(n_classes: int, n_right: int) -> FoldResult:
    """Return dummy predictions that are right on `n_right` rows of each class.

    Each class has hits and misses and no probability is 0, so any score is finite.
    """
    true = np.repeat(np.arange(n_classes), MADE_UP_ROWS)
    is_right = np.tile(np.arange(MADE_UP_ROWS) < n_right, n_classes)
    next_class = (true + 1) % n_classes
    predicted = np.where(is_right, true, next_class)
    one_hot, uniform = np.eye(n_classes)[predicted], 1 / n_classes
    probabilities = (one_hot + uniform) / 2
    arrays = {
        "true": true,
        "predicted": predicted,
        "probability": probabilities,
        "decision": probabilities - uniform,
    }
    return FoldResult(arrays=arrays)
