"""The classifiers' base class: decisions from probabilities, saving and export."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from umccm.core.arrays import Floats, Table
from umccm.core.checks import checked_choice
from umccm.core.graph import Tensor, where
from umccm.core.labels import rarest
from umccm.core.messages import advised
from umccm.decisions.costs import cost_of_each
from umccm.decisions.operating_points import (
    OperatingPoint,
    read_request,
    weighted_at_cut,
)
from umccm.decisions.rate_curves import Curves, cautious_cut
from umccm.decisions.reference import Reference
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.persistence import model_file
from umccm.roles.notes import unit_advice

_Value = TypeVar("_Value")


class UndecidedError(ValueError, AttributeError):
    """An attribute has no value, as `costs` or `operating_point` cannot be met."""


def needs_decision(getter: Callable[[Any], _Value]) -> Callable[[Any], _Value]:
    """Mark a property that follows from `costs` or `operating_point`.

    Those may be set to what the fitted model cannot give. Asking for the property then
    says why. But `hasattr`, `dir` and a notebook's display read every property, and go
    on only after an AttributeError; so the error is one too, as `NotFittedError` is.
    """

    @wraps(getter)
    def guarded(model: Any) -> _Value:
        try:
            return getter(model)
        except AttributeError:  # A `NotFittedError` keeps its type.
            raise
        except ValueError as error:
            raise UndecidedError(*error.args) from None

    return guarded


class BaseClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier of raw tables that decides by probability × cost."""

    costs: str | Mapping[Any, float]
    operating_point: Mapping[str, Any] | None = None
    classes_: Any
    reference_: Reference | None = None
    notes_: dict[str, Any]

    @abstractmethod
    def predict_proba(self, X: Table) -> Floats:
        """Return the probability of each class in `classes_`, for each row of `X`."""

    @abstractmethod
    def _read(self, table: Table) -> Values:
        """The first half of `predict_proba`: read a table from `Schema.aligned`."""

    @abstractmethod
    def _probabilities_of(self, values: Values) -> Floats:
        """The second half: score what has been read."""

    @property
    @abstractmethod
    def schema_(self) -> Schema:
        """How the columns are read."""

    @property
    @abstractmethod
    def _balanced_costs(self) -> Floats:
        """The cost of each class under ``costs="balanced"``."""

    @property
    @abstractmethod
    def _frequencies(self) -> Floats:
        """Each class's share of the training rows."""

    def _aligned(self, X: Table) -> Table:
        """Return the table with training's columns, in training's order."""
        if not hasattr(self, "classes_"):  # The full check is slow beside one row.
            check_is_fitted(self)
        return self.schema_.aligned(X, type(self).__name__)

    def predict(self, X: Table) -> Any:
        """Return the class with the largest probability × cost, for each row of `X`."""
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: Floats) -> Any:
        """Return the labels that `predict` gives for these probabilities."""
        return self.classes_[self._cost_weighted(probabilities).argmax(axis=1)]

    def decision_function(self, X: Table) -> Floats:
        """Return log(probability × cost); for two classes, second minus first."""
        weighted = self._cost_weighted(self.predict_proba(X))
        above_zero = np.maximum(weighted, np.finfo(float).tiny)  # for a finite log
        scores: Floats = np.log(above_zero)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _cost_weighted(self, probabilities: Floats) -> Floats:
        """Return scores (rows, classes); each row's highest is its decision."""
        request = self._request()
        if request is None:
            return probabilities * self._given_costs()
        k = self._position(request.label)
        cut = self._cut(request)
        # The cut decides class k. An operating point replaces `costs`, so the other
        # classes, if there are several, compete under balanced costs.
        return weighted_at_cut(probabilities, self._balanced_costs, k, cut)

    def _given_costs(self) -> Floats:
        """Return the cost of each class that the `costs` parameter comes to."""
        return cost_of_each(self.costs, self.classes_, self._balanced_costs)

    def _check_decision(self, classes: Any) -> OperatingPoint | None:
        """Refuse bad `costs` or a bad `operating_point` before a fit, not after it."""
        cost_of_each(self.costs, classes, np.ones(len(classes)))
        return read_request(self.operating_point, self.costs, classes)

    def _request(self) -> OperatingPoint | None:
        """Read `operating_point` afresh, since it may be changed without a refit."""
        return read_request(self.operating_point, self.costs, self.classes_)

    def _position(self, label: Any) -> int:
        """Return a class's position in `classes_`; for None, that of `label_`."""
        if label is None and (request := self._request()):
            label = request.label
        if label is None:
            return rarest(self._frequencies)
        labels = self.classes_.tolist()
        return int(labels.index(checked_choice("label", label, labels)))

    @property
    def _entities(self) -> list[int]:
        """The columns that have a history."""
        return []

    def _cut(self, request: OperatingPoint) -> float:
        """Return the probability at or above which the requested class is flagged."""
        if request.measure == "cut":
            return request.value
        k = self._position(request.label)
        curves = self._curves(k)
        try:
            return cautious_cut(curves, request, k)
        except ValueError as error:
            if len(curves) == 1 or not self.schema_.unit_may_return:
                raise
            # The user may well know that the worst case does not apply.
            name = shown(self.schema_.titles[self.schema_.grouped_by])
            cause = f"{error}. That allows for new values of {name}"
            raise ValueError(advised(cause, unit_advice(self.schema_))) from None

    def _curves(self, k: int) -> list[Curves]:
        """Return each scenario's curves; refuse if they have no rows of class `k`."""
        reference = self._reference("operating points")
        if not reference.has_curves(k):
            raise ValueError(
                f"class {self.classes_.tolist()[k]!r} had too few rows or groups to be "
                "held out, so has no operating points; set a cut or costs instead"
            )
        return reference.curves

    def _reference(self, purpose: str) -> Reference:
        """Return the summary of the training table; or refuse, naming the purpose."""
        if self.reference_ is None:
            raise ValueError(
                "this model comes from a file of format 1, which lacks the summary of "
                f"the training table for {purpose}; fit it again with this release"
            )
        return self.reference_

    @property
    @needs_decision
    def label_(self) -> Any:
        return self.classes_[self._position(None)]

    @property
    @needs_decision
    def cut_(self) -> float:
        request = self._request()
        if request is not None:
            return self._cut(request)
        costs = self._given_costs()
        if len(costs) > 2:
            return np.nan
        # The two classes tie where p × its cost = (1 − p) × the other's cost.
        return float(1 - costs[self._position(None)] / costs.sum())

    @property
    @needs_decision
    def costs_(self) -> Floats:
        if self._request() is None or len(self.classes_) > 2:
            return self._given_costs()
        cut = self.cut_  # Under these costs, the two classes tie just at the cut.
        return np.where(self.classes_ == self.label_, 1 - cut, cut)

    @property
    def column_kinds_(self) -> list[str]:
        kinds, returning = self.schema_.kinds, self.schema_.returning
        return ["returning" if j in returning else kind for j, kind in enumerate(kinds)]

    @property
    def categories_(self) -> list[list[str]]:
        return [list(known) for known in self.schema_.categories]

    def save(
        self, path: str | os.PathLike[str], notes: dict[str, Any] | None = None
    ) -> None:
        """Write the model as plain arrays and JSON, for :func:`load_model`.

        The file holds all that predictions need, and what describes the model as a
        whole. It leaves out the search, its history, and results for each training row.

        Parameters
        ----------
        path : path-like
            An existing file is replaced only once the new one is whole.
        notes : dict, optional
            Any JSON of your own; it comes back as ``notes_``.
        """
        check_is_fitted(self)
        model_file.save(self, self.notes_ if notes is None else notes, path)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model as ONNX, with the decision as it stands.

        The graph has an input of shape (rows, 1) for each column in use, by name:
        double for numbers and for dates (seconds since 1970), string for categories.
        Its outputs are ``label`` and ``probabilities``. It needs the ``onnx`` extra.

        Parameters
        ----------
        path : path-like
            An existing file is replaced only once the new one is whole.
        """
        from umccm.persistence import onnx_file  # It needs an optional package.

        check_is_fitted(self)
        inputs, probabilities = onnx_file.trace(self)
        decided = self._export_decision(probabilities)
        onnx_file.write(inputs, probabilities, decided, self.classes_.tolist(), path)

    def _export_decision(self, probabilities: Tensor) -> Tensor:
        """Return the position of the class that `decide` gives, in an ONNX graph."""
        request = self._request()
        if request is None:
            return (probabilities * self.costs_).argmax()
        k = self._position(request.label)
        is_k = np.arange(len(self.classes_)) == k
        # Class k scores −1 here, so that it loses even to a probability of zero.
        others = probabilities * np.where(is_k, 0, self._balanced_costs) - is_k
        is_flagged = probabilities.take(k) >= self._cut(request)
        return where(is_flagged, k, others.argmax())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags
