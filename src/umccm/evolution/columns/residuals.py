"""What a base model gets wrong, and how much of that an invented column explains.

No learner is fitted to score a column. The column is reduced to an *effect*: a number
for each row, by which it would move the base's log odds. Rao's score test then gives
the effect's *evidence*, z², which is about twice the log likelihood that it would gain.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from umccm.core.arrays import Floats, Indices, Points

TINY = 1e-9  # This is added to divisors, which are zero for a constant effect.
# An effect counts as keeping at least this share of its variance when the known effects
# are projected out. What is left of a near duplicate of them is only noise.
MIN_NEW_SHARE = 0.05
# If a score's observed variance exceeds the expected one, this share of the excess is
# added. The value comes from the third-order expansion of the log likelihood.
OBSERVED_EXCESS_SHARE = 1 / 3


class _Clusters(NamedTuple):
    """Rows whose errors are correlated, such as a patient's or a week's."""

    summing: sparse.csr_array  # (clusters, rows): it adds up each one's rows
    correlation: float  # of two errors in one cluster

    @classmethod
    def of(cls, keys: Indices, errors: Points) -> "_Clusters | None":
        """Return None if the keys join no rows, or all of them."""
        _, keys, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        if not 1 < len(sizes) < len(keys):
            return None
        ones, rows = np.ones(len(keys), np.float32), np.arange(len(keys))
        summing = sparse.csr_array((ones, (keys, rows)))
        sums = summing @ errors
        mean_product = (sums @ sums - errors @ errors) / (sizes @ (sizes - 1))
        return cls(summing, float(np.clip(mean_product, 0, 1)))

    def variances(self, vectors: Points, scores: Points) -> Points:
        """Return the cluster-robust variance of each effect's sum of scores."""
        sums = self.summing @ scores.T
        observed = len(sums) * sums.var(axis=0, ddof=1)
        # The expected variance runs from 1, for independent errors, up to this maximum.
        maximum = _squared_lengths((self.summing @ vectors.T).T)
        return _blended(1 + self.correlation * (maximum - 1), observed)


@dataclass(frozen=True)
class Residuals:
    """A base model's errors on a sample of rows."""

    errors: Floats  # the label, 0 or 1, minus its probability
    variances: Floats  # of the errors, if the base is right
    keyings: list[Indices]  # each row's cluster, for each clustering, coarsest first
    known: Points | None = None  # (effects, rows) to adjust for, beside an intercept

    def knowing(self, effects: Points) -> Self:
        """Return the residuals, with `effects` as covariates that tests adjust for."""
        return replace(self, known=effects)

    def tested(self, effects: Points) -> tuple[Points, Floats]:
        """Test each of `effects`, (formulas, rows); return its vector and its z-score.

        The `known` effects, such as those of a cross's single columns, are projected
        out first. The dot product of two vectors is the correlation of their z-scores.
        A vector has length 1, or less if it nearly duplicates the known effects.
        """
        # Weighted by each label's standard deviation, a squared length is a variance.
        vectors = effects * self._deviations
        totals = _squared_lengths(vectors)
        vectors -= (vectors @ self._known_basis) @ self._known_basis.T
        squares = np.maximum(_squared_lengths(vectors), MIN_NEW_SHARE * totals)
        vectors /= np.sqrt(squares + TINY)[:, None]

        scores = vectors * self._standardised_errors
        # Their sum has variance 1 if the base is right and the rows are independent.
        variances = _blended(1.0, observed=_squared_lengths(scores))
        for clusters in self._clusters:
            variances = np.maximum(variances, clusters.variances(vectors, scores))
        return vectors, scores.sum(axis=1, dtype=float) / np.sqrt(variances)

    @cached_property
    def _deviations(self) -> Points:
        return np.sqrt(self.variances + TINY).astype(np.float32)

    @cached_property
    def _standardised_errors(self) -> Points:
        return (self.errors / self._deviations).astype(np.float32)

    @cached_property
    def _known_basis(self) -> Points:
        """Orthonormal vectors, (rows, vectors), that span the known effects."""
        vectors = self._deviations[None].astype(float)
        if self.known is not None:
            vectors = np.vstack([vectors, self.known * vectors])
        eigenvalues, axes = np.linalg.eigh(vectors @ vectors.T)
        is_kept = eigenvalues > TINY * eigenvalues.max()
        basis = vectors.T @ (axes[:, is_kept] / np.sqrt(eigenvalues[is_kept]))
        return np.asarray(basis, np.float32)

    @cached_property
    def _clusters(self) -> list[_Clusters]:
        found = [_Clusters.of(keys, self._standardised_errors) for keys in self.keyings]
        return [clusters for clusters in found if clusters is not None]


def _blended(expected: Points | float, observed: Points) -> Points:
    """Return the variance under which z² is about the likelihood ratio statistic.

    The expected variance is too small where an effect rests on one row or one cluster.
    The observed one is too small where it singles out clusters that have no rare row.
    """
    return np.asarray(
        expected + OBSERVED_EXCESS_SHARE * np.maximum(observed - expected, 0)
    )


def _squared_lengths(vectors: Points) -> Points:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))
