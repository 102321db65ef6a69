"""Let imbalanced-learn's samplers run where a class has only a few rows."""

from typing import Any

import numpy as np
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE
from imblearn.under_sampling import NearMiss
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors

from umccm.core.arrays import Indices, Matrix
from umccm.core.labels import rare_mask

# These notes follow a method's name in `Comparison.notes`.
CAPPED = "looked at fewer neighbours, as the rare class has too few rows"
AS_SMOTE = "ran as SMOTE, as no rare row has a neighbour of another class"


def for_few_rows(sampler: Any, X: Matrix, labels: Indices) -> tuple[Any, list[str]]:
    """Return the sampler as it can run on these rows, and notes on what was changed."""
    counts = np.bincount(labels)
    n_rare = int(counts[counts > 0].min())
    capped = _capped(sampler, n_rare, n_rows=len(labels))
    notes = [] if capped is sampler else [CAPPED]
    if type(capped) is ADASYN and not _has_hard_rows(capped, X, labels):
        # ADASYN is SMOTE with more new rows around the hard ones, and none is hard.
        settings = capped.get_params(deep=False)
        settings["k_neighbors"] = settings.pop("n_neighbors")
        return SMOTE(**settings), [*notes, AS_SMOTE]
    return capped, notes


def _capped(sampler: Any, n_rare: int, n_rows: int) -> Any:
    """Return a copy that asks for no more neighbours than exist, if one is needed."""
    if isinstance(sampler, SMOTEENN | SMOTETomek):
        smote = sampler.smote or SMOTE(
            sampling_strategy=sampler.sampling_strategy,
            random_state=sampler.random_state,
        )
        capped = _capped(smote, n_rare, n_rows)
        return sampler if capped is smote else clone(sampler).set_params(smote=capped)

    # A row is not its own neighbour. The cleaning samplers' `n_neighbors` are of any
    # class, and need no cap.
    limits = {"k_neighbors": n_rare - 1, "m_neighbors": n_rows - 1}
    if isinstance(sampler, ADASYN):
        limits["n_neighbors"] = n_rare - 1
    elif isinstance(sampler, NearMiss):
        limits["n_neighbors"] = n_rare
    changes = {
        name: limits[name]
        for name, value in sampler.get_params(deep=False).items()
        if name in limits and isinstance(value, int) and 0 < limits[name] < value
    }
    return clone(sampler).set_params(**changes) if changes else sampler


def _has_hard_rows(adasyn: ADASYN, X: Matrix, labels: Indices) -> bool:
    """Tell whether any row of a rare class has a neighbour of another class."""
    if not isinstance(adasyn.n_neighbors, int):  # It is the user's own estimator.
        return True
    rare = np.flatnonzero(rare_mask(labels))
    finder = NearestNeighbors(n_neighbors=adasyn.n_neighbors + 1).fit(X)
    neighbours = finder.kneighbors(X[rare], return_distance=False)[:, 1:]
    return bool((labels[neighbours] != labels[rare, None]).any())
