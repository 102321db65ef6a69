"""What goes into a fit: one fold's training rows and test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing

from umccm.core.arrays import Indices, Table


@dataclass(frozen=True)
class TrainingRows:
    """The rows that a sampler or a classifier is fitted on."""

    X: Table
    y: NDArray[Any]  # the user's own labels
    groups: Indices | None
    positions: Indices | None  # in the data set; None after resampling

    def reordered(self, order: Indices) -> "TrainingRows":
        """Return the same rows in another order."""
        # A sampler may return a sparse format that cannot be indexed.
        X = self.X.tocsr() if sparse.issparse(self.X) else self.X
        return TrainingRows(
            X=_safe_indexing(X, order),
            y=self.y[order],
            groups=None if self.groups is None else self.groups[order],
            positions=None if self.positions is None else self.positions[order],
        )


@dataclass(frozen=True)
class HeldOutRows:
    """The rows that a classifier is tested on."""

    X: Table
    codes: Indices  # their true class numbers
    positions: Indices  # in the data set


@dataclass(frozen=True)
class Split:
    """Both sides of a fold, and the seed of the fits on it."""

    train: TrainingRows
    test: HeldOutRows
    classes: NDArray[Any]  # the label of each class number
    seed: int

    def codes_of(self, labels: NDArray[Any]) -> Indices:
        """Turn labels into class numbers, and refuse one that the data set lacks."""
        code_of = {label: code for code, label in enumerate(self.classes.tolist())}
        # Each distinct label is looked up once, not once for each row.
        inverse, distinct = pd.factorize(labels.ravel(), use_na_sentinel=False)
        codes = []
        for label in distinct.tolist():
            if label not in code_of:
                raise ValueError(
                    f"the method gave the label {label!r}, which is not in y"
                )
            codes.append(code_of[label])
        return np.asarray(np.take(codes, inverse), np.intp)
