"""What the baseline ensembles share: learners on balanced subsets, and their vote."""

from typing import Any, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from umccm.core.arrays import Floats, Indices, Matrix
from umccm.core.checks import checked_count
from umccm.core.estimators import for_class_numbers, generator, seeded_clone, seeds_from
from umccm.core.rows import Rows, read_rows
from umccm.experiments.baselines.synthetic import Synthetic

_INPUT_FORMAT: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float32}


def like_c45() -> DecisionTreeClassifier:
    """Return a tree with C4.5's entropy and at least two rows per leaf, unpruned."""
    return DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2)


class SubsetEnsemble(ClassifierMixin, BaseEstimator):
    """A weighted vote of learners, each fitted on the subset that a subclass picks.

    It takes numbers only, as imbalanced-learn's ensembles do.
    """

    def __init__(
        self, estimator: Any = None, *, n_estimators: int = 10, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the learners. In a search, rows of one group are not neighbours."""
        X, y = validate_data(self, X, y, **_INPUT_FORMAT)
        checked_count("n_estimators", self.n_estimators, 1)
        rows, _ = read_rows(X.shape[0], y, groups=groups)
        self.classes_ = rows.classes
        self.estimators_: list[Any] = []
        self.estimators_samples_: list[Indices] = []
        weights = self._grow(X, rows, generator(self.random_state))
        self.estimator_weights_ = weights / weights.sum()
        return self

    def _grow(self, X: Matrix, rows: Rows, rng: Generator) -> Floats:
        """Call `_add` for each learner, and return their weights in the vote."""
        raise NotImplementedError

    def _default_estimator(self) -> Any:
        """Return the learner that `estimator=None` stands for."""
        return like_c45()

    def _add(
        self,
        X: Matrix,
        rows: Rows,
        kept: Indices,
        rng: Generator,
        synthetic: Synthetic | None = None,
        **options: Any,
    ) -> Floats:
        """Fit one more learner on the kept rows, and then any `synthetic` ones.

        Return its probabilities for all of `X`.
        """
        X_train, labels = X[kept], rows.labels[kept]
        if synthetic is not None:
            stack = sparse.vstack if sparse.issparse(X) else np.vstack
            X_train = stack([X_train, synthetic.X])
            labels = np.concatenate([labels, synthetic.labels])
        base = self._default_estimator() if self.estimator is None else self.estimator
        learner = seeded_clone(for_class_numbers(base, rows.classes), seeds_from(rng))
        self.estimators_.append(learner.fit(X_train, labels, **options))
        self.estimators_samples_.append(kept)
        return np.asarray(learner.predict_proba(X))

    def predict_proba(self, X: Any) -> Floats:
        """Return the weighted mean of the learners' probabilities."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_INPUT_FORMAT)
        probabilities = np.zeros((X.shape[0], len(self.classes_)))
        for weight, learner in zip(
            self.estimator_weights_, self.estimators_, strict=True
        ):
            probabilities += weight * learner.predict_proba(X)
        return probabilities

    def predict(self, X: Any) -> Any:
        """Return the class with the most votes."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
