"""Which of a table's columns an invented column may be made of."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from umccm.encoding.class_rates import rated_codes
from umccm.encoding.codes import CategoryCodes, NumberCodes
from umccm.encoding.crosses import BinCodes, Factor
from umccm.encoding.dates import DateParts
from umccm.encoding.numbers import Numbers
from umccm.encoding.step import SeparableStep, Step, TrainingTable
from umccm.parsing.values import Values
from umccm.roles import patterns
from umccm.roles.sample import random_rows

SAMPLE_ROWS = 500  # enough to place a number's bins, and to suspect a counter
MOST_CATEGORIES = 2**17  # A cross of three such columns can still number its cells.


@dataclass(frozen=True)
class Operands:
    """The leaves of formulas and of crosses.

    A formula names its `numbers` by their column. A cross names its *factors* by their
    position among the `categories`, which the `outputs` follow.
    """

    numbers: list[int]
    categories: list[CategoryCodes | NumberCodes]
    outputs: list[tuple[SeparableStep, int]]  # numbers and dates' parts, as encoded
    sample: Values

    @classmethod
    def of(cls, table: TrainingTable, steps: list[Step]) -> Self:
        """Choose them by the columns' roles, and by no label."""
        schema = table.schema
        sample = table.values.take(random_rows(len(table.values), SAMPLE_ROWS))
        barred = _barred(table, sample)
        coded = [each for each in rated_codes(table) if isinstance(each, NumberCodes)]
        of_texts = map(CategoryCodes, schema.categorical.tolist())
        every_category: list[CategoryCodes | NumberCodes] = [*of_texts, *coded]
        categories = [
            each
            for each in every_category
            if each.column not in barred and 1 < each.count(schema) <= MOST_CATEGORIES
        ]
        barred |= {each.column for each in coded}  # The size of a code means nothing.
        numbers = [j for j, kind in enumerate(schema.kinds) if kind == "number"]
        outputs: list[tuple[SeparableStep, int]] = [
            (step, output)
            for step in steps
            if isinstance(step, Numbers | DateParts)
            for output, column in enumerate(step.sources[:, 0].tolist())
            if column not in barred
        ]
        return cls([j for j in numbers if j not in barred], categories, outputs, sample)

    @property
    def factor_columns(self) -> list[int]:
        """The user's column behind each factor."""
        of_outputs = [int(step.sources[output, 0]) for step, output in self.outputs]
        return [each.column for each in self.categories] + of_outputs

    def factor(self, position: int) -> Factor:
        """Return one factor. A wide table has many, so none is made before its use."""
        if position < len(self.categories):
            return self.categories[position]
        step, output = self.outputs[position - len(self.categories)]
        return BinCodes.learn(step.only(np.array([output])), self.sample)


def _barred(table: TrainingTable, sample: Values) -> set[int]:
    """Return the columns that are learnt from, but are never an operand.

    They are the numbers that count rows or time: an array keeps even an identifier. And
    they are the entities, since a cross's rates would use labels later than the row.
    A constrained number is barred too: what is made of it may move either way.
    """
    assert table.validation is not None
    kinds = table.schema.kinds
    numbers = [j for j, kind in enumerate(kinds) if kind == "number"]
    cells = np.sort(sample.select(numbers).astype(float), axis=0)
    is_whole = ~(cells % 1 > 0).any(axis=0)
    is_distinct = (np.diff(cells, axis=0) > 0).mean(axis=0) >= patterns.NEARLY_ALL
    barred = {*table.validation.effects.entities, *table.constrained}
    for column in np.compress(is_whole & is_distinct, numbers).tolist():
        values = table.values[column].astype(float)
        if patterns.has_too_few_ties(values[~np.isnan(values)]):
            barred.add(column)
    if "time" in kinds:
        time = sample[kinds.index("time")]
        barred |= {j for j in numbers if patterns.follows(sample[j], time)}
    return barred
