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
from umccm.encoding.target_encoding import N_INNER_FOLDS
from umccm.encoding.tf_idf import mean_row, scores_of

C = 10.0  # of the regression; rows of length 1 need a weak penalty
PRIOR_COUNT = 0.5  # that each term has already, shared by the classes as all terms are
RATIO_POWER = 0.5  # At 1, the ratios overfit where the rare rows are few.
# A fit ends when no weight's gradient is above that of so many misjudged rows.
TOLERANCE_ROWS = 0.5
# A regression's time goes with the terms in its texts. Past so many, it takes a sample
# in which the class has up to half of the rows. The ratios still come from every row.
MOST_FITTED_TERMS = 400_000
LEAST_FITTED_ROWS = 1000

MOST_REGRESSIONS = 10  # Among more classes, the ratios alone are the weights.
MOST_SCORES = 100  # Among still more, the largest classes get one.
MOST_CHANCE = 0.01  # that words which mean nothing would score as well
N_TOPICS = 16  # outputs, where there are no labels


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
        """Those that get a score. Of two, the larger one's follows from the other's."""
        by_size = np.argsort(-self.rows.counts, kind="stable")
        return by_size[1:] if len(by_size) == 2 else np.sort(by_size[:MOST_SCORES])

    @cached_property
    def mean_text(self) -> Points:
        """The mean row of `X`. Scores are measured from this one's."""
        return mean_row(self.X)

    def cross_fitted(self, is_held_out: Bits, rng: Generator) -> CrossFit:
        """Score training rows by the other inner folds, and held-out ones as new."""
        fold_of_key = rng.permutation(self.keys.max() + 1) % N_INNER_FOLDS
        folds = np.where(is_held_out, -1, fold_of_key[self.keys])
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
        """Whether some class's out-of-fold scores go with it, beyond chance."""
        for k, own in zip(self.classes, scores.T, strict=True):
            if np.ptp(own) > 0:
                correlation = np.corrcoef(own, self.rows.labels == k)[0, 1]
                chance = ndtr(-correlation * np.sqrt(len(own)))
                if chance < MOST_CHANCE / len(self.classes):
                    return True
        return False

    def _scores(self, weights: Points) -> Points:
        return scores_of(self.X, weights, self.mean_text @ weights)

    def _weights(self, is_trained: Bits, rng: Generator) -> Points:
        """Return (terms, classes). A class that these rows cannot teach gets zeros."""
        weights = np.zeros((self.X.shape[1], len(self.classes)), np.float32)
        trained = np.flatnonzero(is_trained)
        if not len(trained):
            return weights
        row_weights = np.zeros(len(is_trained), np.float32)
        row_weights[trained] = _worth(self.rows.weights[trained])
        totals = row_weights @ self.X
        for position, k in enumerate(self.classes):
            is_own = self.rows.labels == k
            own, others = trained[is_own[trained]], trained[~is_own[trained]]
            of_own = row_weights[own] @ self.X[own]
            of_others = (totals - of_own).clip(0)
            if not (len(others) and of_own.any() and of_others.any()):
                continue
            ratios = _log_count_ratios(of_own, of_others)
            if len(self.classes) > MOST_REGRESSIONS:
                weights[:, position] = ratios
            else:
                some = self._sample(own, others, rng)
                weights[:, position] = _regression(
                    self.X[some], is_own[some], row_weights[some], ratios
                )
        return weights

    def _sample(self, own: Indices, others: Indices, rng: Generator) -> Indices:
        """Return the rows for one regression: all, or else a more balanced sample."""
        terms_per_row = self.X.nnz / self.X.shape[0]
        most = max(LEAST_FITTED_ROWS, int(MOST_FITTED_TERMS / terms_per_row))
        fewer, more = sorted([own, others], key=len)
        fewer = rng.permutation(fewer)[: most // 2]
        more = rng.permutation(more)[: most - len(fewer)]
        return np.sort(np.concatenate([fewer, more]))


def _worth(weights: Floats) -> Floats:
    """Scale row weights to add up to the number of rows that they are worth (Kish)."""
    return weights * float(weights.sum() / (weights @ weights))


def _log_count_ratios(of_own: Floats, of_others: Floats) -> Floats:
    """Return the log of each term's share in a class ÷ its share in the others."""
    total = of_own.sum() + of_others.sum()
    in_own = of_own * (total / of_own.sum()) + PRIOR_COUNT
    in_others = of_others * (total / of_others.sum()) + PRIOR_COUNT
    return np.asarray(np.log(in_own / in_others))


def _regression(X: Any, is_own: Bits, row_weights: Points, ratios: Floats) -> Floats:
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
    model.fit(X, is_own, row_weights)
    return np.asarray(model.coef_[0] * scales * factor)


def topics(X: Any) -> Points:
    """Return weights that need no labels: those of latent semantic analysis."""
    n_topics = min(N_TOPICS, *X.shape)
    _, _, components = randomized_svd(X, n_topics, random_state=0)
    return np.ascontiguousarray(components.T, np.float32)
