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
from umccm.roles.times import YEARS

SAMPLE_ROWS = 500  # A number's bins are placed, and IDs looked for, on this many rows.
# A column with more categories is not crossed, so that three stay within `MAX_CELLS`.
MAX_CATEGORIES = 2**17


@dataclass(frozen=True)
class Operands:
    """The leaves of formulas and of crosses.

    A formula names its `numbers` by their column. A cross names its *factors* by their
    position in `categories + outputs`.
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
        excluded = _excluded_columns(table, sample)
        coded = [each for each in rated_codes(table) if isinstance(each, NumberCodes)]
        # A cross with a calendar year has rates only for the years that are over.
        uncrossed = excluded | _calendar_years(table, sample)
        text_categories = map(CategoryCodes, schema.categorical.tolist())
        every_category: list[CategoryCodes | NumberCodes] = [*text_categories, *coded]
        categories = [
            each
            for each in every_category
            if each.column not in uncrossed and 1 < each.count(schema) <= MAX_CATEGORIES
        ]
        # The magnitude of a code means nothing.
        codes = {each.column for each in coded}
        numbers = [j for j, kind in enumerate(schema.kinds) if kind == "number"]
        outputs: list[tuple[SeparableStep, int]] = [
            (step, output)
            for step in steps
            if isinstance(step, Numbers | DateParts)
            for output, column in enumerate(step.sources[:, 0].tolist())
            if column not in uncrossed and column not in codes
        ]
        numbers = [j for j in numbers if j not in excluded and j not in codes]
        return cls(numbers, categories, outputs, sample)

    @property
    def factor_columns(self) -> list[int]:
        """The user's column behind each factor."""
        output_columns = [int(step.sources[output, 0]) for step, output in self.outputs]
        return [each.column for each in self.categories] + output_columns

    def factor(self, position: int) -> Factor:
        """Return one factor. A wide table has many, so none is made before its use."""
        if position < len(self.categories):
            return self.categories[position]
        step, output = self.outputs[position - len(self.categories)]
        return BinCodes.learn(step.only(np.array([output])), self.sample)


def _calendar_years(table: TrainingTable, sample: Values) -> set[int]:
    numbers = [j for j, kind in enumerate(table.schema.kinds) if kind == "number"]
    cells = sample.select(numbers)
    is_other = ((cells < YEARS.start) | (cells >= YEARS.stop)).any(axis=0)
    return set(np.compress(~is_other, numbers).tolist())


def _excluded_columns(table: TrainingTable, sample: Values) -> set[int]:
    """Return the columns that are learnt from, but are never an operand.

    - IDs and numbers that move with the time. In an array, even an ID stays in use.
    - Entities, since a cross's rates would leak labels that are later than the row.
    - Numbers with a monotone constraint, since a formula of one may move either way.
    """
    assert table.validation is not None
    schema = table.schema
    numbers = [j for j, kind in enumerate(schema.kinds) if kind == "number"]
    cells = np.sort(sample.select(numbers).astype(float), axis=0)
    is_whole = ~(cells % 1 > 0).any(axis=0)
    is_distinct = (np.diff(cells, axis=0) > 0).mean(axis=0) >= patterns.NEARLY_ALL
    excluded = {*table.validation.effects.entities, *table.constrained}
    for column in np.compress(is_whole & is_distinct, numbers).tolist():
        values = table.values[column].astype(float)
        if patterns.has_too_few_ties(values[~np.isnan(values)]):
            excluded.add(column)
    if schema.has_time:
        time = sample[schema.time_column]
        excluded |= {j for j in numbers if patterns.follows(sample[j], time)}
    return excluded
