"""Fit the weights of a text's terms, so that no row's label reaches its own score.

Each class gets a logistic regression on TF-IDF. Its terms are first scaled by how
unevenly they fall in and outside the class (the log-count ratio of naive Bayes; after
Wang and Manning, 2012), so that the penalty bears hardest on those that say little.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.utils.extmath import randomized_svd

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.rows import Rows
from umccm.core.threads import one_thread
from umccm.encoding.target_encoding import N_INNER_FOLDS, inner_folds
from umccm.encoding.tf_idf import mean_row, scores_of

C = 10.0  # The inverse of the penalty, which is weak because rows have length 1.
PRIOR_COUNT = 0.5  # This is added to each term's counts, to smooth its log-count ratio.
RATIO_POWER = 0.5  # At 1, the ratios overfit where the rare rows are few.
# A fit ends when no weight's gradient is above that of this many misclassified rows.
TOLERANCE_ROWS = 0.5
# A regression's time goes with the terms in its texts. Past this many, it takes a
# sample in which the class has up to half of the rows. The ratios still come from every
# row.
MAX_FITTED_TERMS = 400_000
MIN_FITTED_ROWS = 1000

MAX_REGRESSIONS = 10  # With more classes than this, the ratios alone are the weights.
MAX_SCORES = 100  # Only this many of the largest classes get a score.
MAX_P_VALUE = 0.01  # A text is used only if its scores' p-value is below this.
N_TOPICS = 16  # Without labels, a text becomes this many SVD components.


class CrossFit(NamedTuple):
    """The regressions of the inner folds."""

    weights: Points  # (terms, classes): their mean
    scores: Points  # (rows, classes): each row's, from those that never saw it


@dataclass(frozen=True)
class WordRegression:
    """A training column's texts, from which weights are fitted."""

    X: Any  # TF-IDF, as a CSR matrix
    rows: Rows
    keys: Indices  # Rows that share one learn nothing from each other's labels.

    @cached_property
    def classes(self) -> Indices:
        """The classes that get a score. Of two, only the smaller needs one."""
        by_size = np.argsort(-self.rows.counts, kind="stable")
        return by_size[1:] if len(by_size) == 2 else np.sort(by_size[:MAX_SCORES])

    @cached_property
    def mean_text(self) -> Points:
        """The mean row of `X`. Scores are measured from this one's."""
        return mean_row(self.X)

    def cross_fitted(self, is_held_out: Bits, rng: Generator) -> CrossFit:
        """Score training rows by the other inner folds, and held-out ones as new."""
        folds = inner_folds(self.keys, is_held_out, rng)
        mean = np.zeros((self.X.shape[1], len(self.classes)), np.float32)
        scores = np.empty((len(folds), len(self.classes)), np.float32)
        with one_thread():
            for fold, fold_rng in enumerate(rng.spawn(N_INNER_FOLDS)):
                weights = self._weights((folds != fold) & ~is_held_out, fold_rng)
                scores[folds == fold] = self._scores(weights)[folds == fold]
                mean += weights / N_INNER_FOLDS
            scores[is_held_out] = self._scores(mean)[is_held_out]
        return CrossFit(mean, scores)

    def has_skill(self, scores: Points) -> bool:
        """Whether some class's out-of-fold scores correlate with it significantly."""
        for k, class_scores in zip(self.classes, scores.T, strict=True):
            if np.ptp(class_scores) > 0:
                correlation = np.corrcoef(class_scores, self.rows.labels == k)[0, 1]
                p_value = ndtr(-correlation * np.sqrt(len(class_scores)))
                if p_value < MAX_P_VALUE / len(self.classes):
                    return True
        return False

    def _scores(self, weights: Points) -> Points:
        return scores_of(self.X, weights, self.mean_text @ weights)

    def _weights(self, is_trained: Bits, rng: Generator) -> Points:
        """Return (terms, classes). A class that these rows cannot teach gets zeros."""
        weights = np.zeros((self.X.shape[1], len(self.classes)), np.float32)
        training_rows = np.flatnonzero(is_trained)
        if not len(training_rows):
            return weights
        row_weights = np.zeros(len(is_trained), np.float32)
        row_weights[training_rows] = self.rows[training_rows].effective_weights()
        totals = row_weights @ self.X
        for position, k in enumerate(self.classes):
            is_positive = self.rows.labels == k
            positives, negatives = (
                training_rows[is_positive[training_rows]],
                training_rows[~is_positive[training_rows]],
            )
            positive_counts = row_weights[positives] @ self.X[positives]
            negative_counts = (totals - positive_counts).clip(0)
            if not (len(negatives) and positive_counts.any() and negative_counts.any()):
                continue
            ratios = _log_count_ratios(positive_counts, negative_counts)
            if len(self.classes) > MAX_REGRESSIONS:
                weights[:, position] = ratios
            else:
                sampled = self._sample(positives, negatives, rng)
                weights[:, position] = _regression(
                    self.X[sampled], is_positive[sampled], row_weights[sampled], ratios
                )
        return weights

    def _sample(
        self, positives: Indices, negatives: Indices, rng: Generator
    ) -> Indices:
        """Return the rows for one regression: all, or else a more balanced sample."""
        terms_per_row = self.X.nnz / self.X.shape[0]
        max_rows = max(MIN_FITTED_ROWS, int(MAX_FITTED_TERMS / terms_per_row))
        fewer, more = sorted([positives, negatives], key=len)
        fewer = rng.permutation(fewer)[: max_rows // 2]
        more = rng.permutation(more)[: max_rows - len(fewer)]
        return np.sort(np.concatenate([fewer, more]))


def _log_count_ratios(positive_counts: Floats, negative_counts: Floats) -> Floats:
    """Return the log of each term's share in a class ÷ its share in the others."""
    total = positive_counts.sum() + negative_counts.sum()
    in_positives = positive_counts * (total / positive_counts.sum()) + PRIOR_COUNT
    in_negatives = negative_counts * (total / negative_counts.sum()) + PRIOR_COUNT
    return np.asarray(np.log(in_positives / in_negatives))


def _regression(
    X: Any, is_positive: Bits, row_weights: Points, ratios: Floats
) -> Floats:
    """Return the weights of the terms for one class. `X` is overwritten."""
    scales = np.abs(ratios) ** RATIO_POWER
    size_before = np.linalg.norm(X.data)
    X.data *= scales[X.indices]
    if not X.data.any():
        return np.zeros(len(ratios))
    # The rows keep their mean length, and so the penalty keeps its meaning.
    factor = size_before / np.linalg.norm(X.data)
    X.data *= factor
    tolerance = TOLERANCE_ROWS / float(row_weights.sum())
    # liblinear is as quick, but its threads would share one random generator.
    model = LogisticRegression(C=C, solver="newton-cg", tol=tolerance)
    model.fit(X, is_positive, row_weights)
    return np.asarray(model.coef_[0] * scales * factor)


def topics(X: Any) -> Points:
    """Return weights that need no labels: those of latent semantic analysis."""
    n_topics = min(N_TOPICS, *X.shape)
    _, _, components = randomized_svd(X, n_topics, random_state=0)
    return np.ascontiguousarray(components.T, np.float32)
