"""G for invented columns: the joint evidence of a set, minus complexity penalties."""

from typing import NamedTuple

import numpy as np

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.formulas import Formula
from umccm.evolution.columns.language import Language
from umccm.evolution.columns.residuals import TINY
from umccm.evolution.objective import ABSENT, Objective

# This is added to a formula's variance once others have been regressed out of it, so
# that a near duplicate gains nothing from the few rows in which the two differ.
RIDGE = 0.3


class Judged(NamedTuple):
    """Some formulas, each tested alone."""

    formulas: list[Formula]
    vectors: Points  # (formulas, rows)
    z: Floats  # each one's z-score
    charges: Floats  # each one's complexity penalty

    @classmethod
    def of(cls, formulas: list[Formula], language: Language) -> "Judged":
        effects, charges = language.effects(formulas)
        return cls(formulas, *language.residuals.tested(effects), charges)

    def take(self, some: Indices) -> "Judged":
        formulas = [self.formulas[i] for i in some]
        return Judged(formulas, self.vectors[some], self.z[some], self.charges[some])


class Candidates:
    """Judged formulas and their correlations, from which any set can be scored.

    The first `n_rivals` are plain columns. They belong to every set, so that a formula
    is credited only with what they cannot explain.
    """

    def __init__(self, judged: Judged, n_rivals: int) -> None:
        self.judged = judged
        self.n_rivals = n_rivals
        self.correlations = judged.vectors @ judged.vectors.T

    def replace(self, positions: Indices, new: Judged) -> None:
        """Put new formulas in the place of some."""
        judged = self.judged
        for position, formula in zip(positions, new.formulas, strict=True):
            judged.formulas[position] = formula
        judged.vectors[positions] = new.vectors
        judged.z[positions] = new.z
        judged.charges[positions] = new.charges
        products = new.vectors @ judged.vectors.T
        self.correlations[positions] = products
        self.correlations[:, positions] = products.T

    def evidence(self, sets: Indices, entry_charge: float) -> Floats:
        """Return each set's evidence, minus its charges.

        Each row of `sets` has positions of formulas, or `ABSENT`. Every formula but the
        rivals is also charged `entry_charge`.
        """
        rivals = np.broadcast_to(np.arange(self.n_rivals), (len(sets), self.n_rivals))
        chosen = np.hstack([rivals, sets])
        charges = self.judged.charges[chosen]
        charges[:, self.n_rivals :] += np.where(sets == ABSENT, np.inf, entry_charge)
        correlations = self.correlations[chosen[:, :, None], chosen[:, None, :]]
        return forward_selection(self.judged.z[chosen], correlations, charges)


def forward_selection(z: Floats, covariances: Points, charges: Floats) -> Floats:
    """Return the net evidence of sets of z-scores, (sets, formulas).

    Formulas are added greedily, for as long as one's evidence, given those before it,
    exceeds its charge. The test is one-sided: a negative z-score is no evidence.
    """
    each_set = np.arange(len(z))
    totals = np.zeros(len(z))
    is_growing = np.ones(len(z), bool)
    for step in range(z.shape[1]):
        variances = covariances.diagonal(axis1=1, axis2=2) + (RIDGE if step else TINY)
        net_evidence = np.maximum(z, 0) ** 2 / variances - charges
        best = net_evidence.argmax(axis=1)
        gains = net_evidence[each_set, best]
        is_growing &= gains > 0
        if not is_growing.any():
            break
        totals[is_growing] += gains[is_growing]
        # Regress the others on the one that was taken.
        best_cov = covariances[each_set, best]
        slopes = best_cov / (best_cov[each_set, best, None] + TINY)
        z = z - slopes * z[each_set, best, None]
        covariances = covariances - slopes[:, :, None] * best_cov[:, None, :]
    return totals


class JointEvidence(Objective):
    """G of a set of formulas. `candidates` has the rivals, then the subpopulations."""

    def __init__(self, candidates: Candidates, size: int, entry_charge: float) -> None:
        self.candidates = candidates
        self.size = size  # of a subpopulation
        self.entry_charge = entry_charge
        n_candidates = len(candidates.judged.formulas)
        self.starts = np.arange(candidates.n_rivals, n_candidates, size)

    def positions(self, components: Indices) -> Indices:
        """Return where each gene's selector is among the candidates."""
        return np.where(components == ABSENT, ABSENT, self.starts + components)

    def __call__(self, components: Indices) -> Floats:
        self.n_evaluations += len(components)
        return self.candidates.evidence(self.positions(components), self.entry_charge)
