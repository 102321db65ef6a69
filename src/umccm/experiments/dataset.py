"""Check a data set that is to be compared on, and number its labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from umccm.core.arrays import Indices, Table
from umccm.core.checks import checked_choice
from umccm.core.labels import rarest, read_groups, read_labels


@dataclass(frozen=True)
class Dataset:
    """A data set whose labels are numbered: `classes[codes]` is `y`."""

    X: Table
    codes: Indices  # each row's class number
    classes: NDArray[Any]
    positive: int  # a class number
    groups: Indices | None

    @property
    def labels(self) -> list[Any]:
        """The classes as Python's own values, which messages show plainly."""
        return list(self.classes.tolist())


def check_dataset(data: Any, groups: Any, pos_label: Any) -> Dataset:
    """Check `(X, y)`, and choose the positive class."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise ValueError(f"expected a pair (X, y), found {type(data).__name__}")
    X, y = data
    if sparse.issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):  # a list of rows, or a dict of columns
        X = pd.DataFrame(X)
    classes, codes = read_labels(y, X.shape[0])
    labels = classes.tolist()
    if len(labels) < 2:
        raise ValueError(f"y has one class ({labels[0]!r}); at least two are needed")
    if pos_label is None:
        pos_label = labels[rarest(np.bincount(codes))]
    positive = labels.index(checked_choice("pos_label", pos_label, labels))
    if groups is not None:
        # Numbered in sorted order, groups get the same folds for any order of the rows.
        groups = read_groups(groups, len(codes), slice(None), sort=True)
    # Each fold keeps a copy of the class numbers, so use the smallest signed type.
    codes = codes.astype(np.min_scalar_type(-len(labels)))
    return Dataset(X, codes, np.array(labels), positive, groups)
