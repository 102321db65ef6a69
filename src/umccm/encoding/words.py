"""A column of free text becomes a score for the class, from its words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Indices, Points
from umccm.core.graph import Tensor
from umccm.core.labels import MAX_CLASSES
from umccm.core.parts import require, require_array, require_positions
from umccm.encoding.step import Learnt, Step, TrainingTable, require_columns
from umccm.encoding.tf_idf import inverse_frequencies, mean_row, scores_of, tf_idf
from umccm.encoding.vocabulary import Vocabulary
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import HoldOut

# A model file with a larger weight or IDF is refused, so that no score can overflow.
MAX_STORED = 1e6


@dataclass(frozen=True)
class Words(Step):
    """Linear scores of a column's TF-IDF: a class's log odds minus the mean text's."""

    tag = "words"
    column: int
    vocabulary: Vocabulary
    idf: Points  # of each term
    weights: Points  # (terms, outputs)
    centres: Points  # the mean text's scores, which are taken off
    classes: Indices  # the class of each output; none, if fitted without labels

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        steps = [cls._of_column(table, j) for j in table.schema.worded.tolist()]
        return [learnt for learnt in steps if learnt is not None]

    @classmethod
    def _of_column(cls, table: TrainingTable, column: int) -> Learnt | None:
        """Learn a column's step; None if its words do not predict the class."""
        from umccm.encoding import word_regression  # Predicting does not need it.

        vocabulary, counts = Vocabulary.learn(table.values[column])
        if not len(vocabulary):
            return None
        idf = inverse_frequencies(counts)
        X = tf_idf(counts, idf)

        def step(weights: Points, classes: Indices) -> "Words":
            return cls(column, vocabulary, idf, weights, mean_row(X) @ weights, classes)

        if table.validation is None:
            return Learnt(step(word_regression.topics(X), np.empty(0, np.intp)))
        rows, keys = table.validation.rows, table.validation.splits.keys
        regression = word_regression.WordRegression(X, rows, keys)
        none_held_out = np.zeros(len(rows), bool)
        whole = regression.cross_fitted(none_held_out, np.random.default_rng(0))
        if not regression.has_skill(whole.scores):
            return None

        def out_of_fold(hold_out: HoldOut, rng: Generator) -> Points:
            if not hold_out.is_held_out.any():
                return whole.scores
            return regression.cross_fitted(hold_out.is_held_out, rng).scores

        return Learnt(
            step(whole.weights, regression.classes), out_of_fold, whole.scores
        )

    @property
    def inputs(self) -> list[int]:
        return [self.column]

    @property
    def sources(self) -> Indices:
        return np.full((self.weights.shape[1], 1), self.column)

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return [f"{given[self.column]}_words{k}" for k in range(self.width)]

    def transform(self, values: Values) -> Points:
        batches = self.vocabulary.counts_in_batches(values[self.column])
        scores = [
            scores_of(tf_idf(counts, self.idf), self.weights, self.centres)
            for counts in batches
        ]
        return np.concatenate(scores)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        raise NotImplementedError("a schema with free text is refused before this")

    def check(self, schema: Schema) -> None:
        require_columns(self.inputs, schema.worded)
        Vocabulary.check(self.vocabulary)
        n_terms, width = len(self.vocabulary), len(self.centres)
        require_array(self.idf, np.float32, n_terms)
        require_array(self.weights, np.float32, n_terms, width)
        require_array(self.centres, np.float32, width)
        require(require_positions(self.classes, MAX_CLASSES) == width > 0, "classes")
        require(self.idf.min() >= 1, "weights of words")
        for array in (self.idf, self.weights, self.centres):
            require(np.abs(array).max() <= MAX_STORED, "weights of words")
