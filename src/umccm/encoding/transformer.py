"""The encoding as a scikit-learn transformer."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from umccm.core.arrays import Bits, Indices, Matrix, Table
from umccm.core.labels import read_groups
from umccm.core.rows import Rows, read_rows
from umccm.encoding.training import EncodedTable, encode_for_training
from umccm.parsing import frames


class TableEncoder(TransformerMixin, BaseEstimator):
    """The estimators' encoding as a transformer, for learners that need numbers.

    Given class labels, it turns a column of many categories into class rates. As with
    scikit-learn's ``TargetEncoder``, `fit_transform` cross-fits those, so train on
    that; it differs from `fit` followed by `transform`. Where some labels are missing,
    it learns from the other rows. In a table with a time, a category whose values come
    back yields its history instead, from the labels of earlier rows alone. Free text
    becomes a score for the class, which is cross-fitted too; or without class labels,
    its 16 leading SVD components.

    Parameters
    ----------
    column_kinds : dict, optional
        As for :class:`umccm.UMCCMClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [30, None, 50, 41], "town": [*"abab"]})
    >>> TableEncoder().fit_transform(table).shape  # age, its missing flag, two towns
    (4, 4)
    """

    def __init__(self, *, column_kinds: Any = None) -> None:
        self.column_kinds = column_kinds

    def fit(self, X: Table, y: Any = None, groups: Any = None) -> Self:
        """Learn the encoding of `X`."""
        self._fit(X, y, groups)
        return self

    def fit_transform(self, X: Table, y: Any = None, groups: Any = None) -> Matrix:
        """Learn the encoding; no label of a row's own group reaches its rates."""
        encoded, is_used = self._fit(X, y, groups)
        if not isinstance(encoded, EncodedTable):
            return encoded
        matrix = encoded.matrix(np.random.default_rng(0))
        if is_used.all():
            return matrix
        rest = self.transform(
            frames.rows_of(frames.as_table(X), (~is_used).nonzero()[0])
        )
        stack = sparse.vstack if sparse.issparse(rest) else np.vstack
        return stack([rest, matrix])[is_used.argsort(kind="stable").argsort()]

    def _fit(self, X: Table, y: Any, groups: Any) -> tuple[Any, Bits]:
        """Return the encoded rows that were learnt from, and which those are."""
        table, rows = frames.as_table(X), None
        check_consistent_length(table, y)
        is_used = np.ones(table.shape[0], bool)
        if groups is not None:
            groups = read_groups(groups, len(is_used), slice(None))
        with suppress(ValueError):  # In a pipeline, y may be absent or a quantity.
            rows, is_used = _labelled_rows(y, groups)
        training_table = frames.rows_of(table, is_used.nonzero()[0])
        self.encoding_, encoded = encode_for_training(
            training_table, rows, self.column_kinds
        )
        if rows is not None:  # Rows whose labels are late count as unlabelled.
            learnt_from = is_used.nonzero()[0][encoded.validation.kept]
            is_used = np.isin(np.arange(len(is_used)), learnt_from, kind="table")
        validate_data(self, table, skip_check_array=True)
        return encoded, is_used

    def transform(self, X: Table) -> Matrix:
        """Return `X` as float32: sparse if it was, or has very many categories."""
        check_is_fitted(self)
        return self.encoding_(self.encoding_.schema.aligned(X, type(self).__name__))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the encoded columns."""
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array(self.encoding_.names(given), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _labelled_rows(y: Any, groups: Indices | None) -> tuple[Rows, Bits]:
    labels = np.asarray(y, object if isinstance(y, list) else None)
    has_label = pd.DataFrame(labels).notna().all(axis=1).to_numpy()
    groups = None if groups is None else groups[has_label]
    return read_rows(has_label.sum(), labels[has_label], None, groups)[0], has_label
