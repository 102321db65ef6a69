"""From the counts of terms to scores, in training and in scoring alike."""

from typing import Any

import numpy as np

from umccm.core.arrays import Points
from umccm.core.matrices import blocks


def inverse_frequencies(counts: Any) -> Points:
    """Return each term's inverse document frequency, smoothed as scikit-learn does."""
    n_texts = np.zeros(counts.shape[1], np.intp)
    np.add.at(n_texts, counts.indices, 1)  # `bincount` would copy them all.
    return np.asarray(1 + np.log((1 + counts.shape[0]) / (1 + n_texts)), np.float32)


def shares_of_texts(idf: Points) -> Points:
    """Undo `inverse_frequencies`: return the smoothed share of texts with each term."""
    return np.asarray(np.exp(1 - idf))


def tf_idf(counts: Any, idf: Points) -> Any:
    """Turn a CSR matrix of counts into rows of TF-IDF of length 1, in place.

    This is ``TfidfTransformer(sublinear_tf=True)``, whose checks of its input alone
    would double the time of scoring one row.
    """
    for batch in blocks(counts.shape[0]):
        bounds = counts.indptr[batch.start : batch.stop + 1]
        cells = slice(bounds[0], bounds[-1])
        values = (1 + np.log(counts.data[cells])) * idf[counts.indices[cells]]
        rows = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        lengths = np.sqrt(np.bincount(rows, values**2))
        counts.data[cells] = values / lengths[rows]
    return counts


def mean_row(X: Any) -> Points:
    """Return the mean of a sparse matrix's rows."""
    return np.asarray(np.full(X.shape[0], 1 / X.shape[0], np.float32) @ X)


def scores_of(X: Any, weights: Points, centres: Points) -> Points:
    """Return (texts, scores). The mean text gets 0, as does one of no known term."""
    has_terms = np.diff(X.indptr) > 0
    return np.asarray(X @ weights - centres * has_terms[:, None])
