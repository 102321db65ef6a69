"""Users' own classifiers as learners. They have no tag, and so are never saved."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from sklearn.utils.validation import has_fit_parameter

from umccm.committee.learners.interface import Learner, TrainingSet
from umccm.core.arrays import Block, Points
from umccm.core.estimators import for_class_numbers, seeded_clone, seeds_from
from umccm.core.graph import Tensor

PROBABILITY_FLOOR = 1e-9  # It keeps the log of a probability of 0 finite.
HARD_LABEL_LOGIT = 2  # A model without scores gives its predicted class this logit.


@dataclass(frozen=True)
class Custom(Learner):
    """A fitted scikit-learn classifier, giving logits as the default learners do."""

    model: Any

    @classmethod
    def fit(cls, estimator: Any, data: TrainingSet, rng: Generator) -> Self:
        """Fit a copy of the user's classifier, with weights if it takes them."""
        model = for_class_numbers(estimator, data.rows.classes)
        model = seeded_clone(model, seeds_from(rng))
        takes_weights = has_fit_parameter(model, "sample_weight")
        options = {"sample_weight": data.weights} if takes_weights else {}
        try:
            return cls(model.fit(data.X, data.rows.labels, **options))
        except ValueError as error:
            # A step that picks columns by name asks for a data frame, in vain.
            if "dataframe" not in str(error).lower():
                raise
            raise ValueError(
                "learners get the encoded table, an array without your column names, "
                "so estimator cannot pick columns by name; put that step before "
                "UMCCMClassifier in a pipeline"
            ) from error

    def __call__(self, X: Block, out: Points) -> None:
        rows = np.ascontiguousarray(X.T)
        if hasattr(self.model, "predict_proba"):
            out[:] = np.log(self.model.predict_proba(rows) + PROBABILITY_FLOOR).T
        elif hasattr(self.model, "decision_function"):
            margins = self.model.decision_function(rows)
            is_binary = margins.ndim == 1  # Then it has only the second class's.
            out[:] = (-margins, margins) if is_binary else margins.T
        else:
            is_predicted = self.model.predict(rows) == np.arange(len(out))[:, None]
            out[:] = HARD_LABEL_LOGIT * is_predicted

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        raise ValueError(
            "a model with your own learners cannot be written as ONNX; fit it without "
            "estimator=, or keep it with joblib.dump(model, path) and score in Python"
        )

    def check(self, n_columns: int, n_classes: int) -> None:
        raise ValueError("your own learners are never read from a model file")
