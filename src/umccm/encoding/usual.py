"""The numbers that are compared with an entity's mean, such as a card's amounts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.graph import Tensor, hstack
from umccm.core.parts import Part
from umccm.encoding.curves import QuantileCurves
from umccm.encoding.step import TrainingTable, require_columns, require_rising
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.patterns import NEARLY_ALL
from umccm.roles.sample import rows_by_value

MAX_NUMBERS = 4  # At most this many numbers are compared for each entity column.
# The share of a number's variance that lies between entities must be in this range.
# With less, all entities have the same mean; with more, each has just one value.
MIN_BETWEEN = 0.1
MAX_BETWEEN = 0.99
# The gap from the mean must predict the class by more than this many standard errors.
MIN_EVIDENCE = 3.0
# That is judged on a sample of about this many cells, which is large as the rare class
# has few rows, and with about this many rows of each entity to find its mean from.
JUDGED_CELLS = 200_000
SAMPLED_ROWS_EACH = 20
# Before its log is taken, a number is raised by this share of its typical value.
LOG_OFFSET = 0.1


@dataclass(frozen=True)
class Levels(Part):
    """Some numbers, on scales on which their differences can be compared."""

    tag = "levels"
    columns: list[int]
    curves: QuantileCurves

    @classmethod
    def learn(cls, columns: list[int], values: Values) -> Self:
        """Take logs where a number is never negative. The median and NaN get 0."""
        curves = QuantileCurves.learn(values.select(columns))
        levels = curves.levels.copy()
        for position, knots in enumerate(curves.knots):
            if knots[0] >= 0 and knots[-1] > 0:
                offset = LOG_OFFSET * np.median(knots[knots > 0])
                logs = np.log(knots + offset)
                # The logs get the range of the plain levels.
                levels[position] = logs * np.ptp(levels[position]) / (np.ptp(logs) or 1)
        levels -= levels[:, [levels.shape[1] // 2]]
        curves = replace(curves, levels=levels, if_missing=np.zeros(len(columns)))
        return cls(columns, curves)

    def __call__(self, values: Values) -> Points:
        return self.curves(values.select(self.columns))

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        numbers = hstack([read[column] for column in self.columns])
        return self.curves.export(numbers).astype(float)

    def check(self, schema: Schema) -> None:
        require_columns(self.columns, schema.measured)
        require_rising(self.columns)
        QuantileCurves.check(self.curves, len(self.columns))


def usual_levels(table: TrainingTable, codes: Indices, is_rare: Bits) -> Levels | None:
    """Choose the numbers that the entities with these `codes` have a usual value of.

    A number is taken only if its distance from the entity's mean predicts the class
    beyond what the number itself and the entity's rare rate do.
    """
    kinds = table.schema.kinds
    columns = [j for j, kind in enumerate(kinds) if kind == "number"]
    if not columns:
        return None
    rng = np.random.default_rng(0)
    sampled = rows_by_value(codes, JUDGED_CELLS // len(columns), SAMPLED_ROWS_EACH, rng)
    sample, is_rare = table.values.take(sampled), is_rare[sampled]
    is_complete = np.isfinite(sample.select(columns)).mean(axis=0) >= NEARLY_ALL
    entities = pd.factorize(codes[sampled])[0]
    sizes = np.bincount(entities)
    residuals = is_rare - is_rare.mean()
    # Each row's entity's excess of rare rows, without that row.
    excess = (np.bincount(entities, residuals)[entities] - residuals) / sizes[entities]

    evidence = {}
    for position, levels in enumerate(Levels.learn(columns, sample)(sample).T):
        distances = levels - (np.bincount(entities, levels) / sizes)[entities]
        if is_complete[position] and _has_usual_level(levels, distances, len(sizes)):
            covariates = np.column_stack(
                [np.ones(len(sampled)), levels, abs(levels), excess]
            )
            evidence[columns[position]] = _evidence(distances, covariates, is_rare)
    strong_columns = [column for column in evidence if evidence[column] > MIN_EVIDENCE]
    chosen = sorted(strong_columns, key=evidence.__getitem__)[-MAX_NUMBERS:]
    if not chosen:
        return None
    learnt = Levels.learn(sorted(chosen), table.values)
    is_constrained = np.isin(learnt.columns, table.constrained)
    return replace(learnt, curves=learnt.curves.exactly_rising(is_constrained))


def _has_usual_level(levels: Points, distances: Floats, n_entities: int) -> bool:
    """Whether a number differs between entities, and still varies within them."""
    if not np.ptp(levels) or n_entities == len(levels):
        return False
    within = distances @ distances / (len(levels) - n_entities)
    return bool(MIN_BETWEEN <= 1 - within / levels.var() <= MAX_BETWEEN)


def _evidence(distances: Floats, covariates: Floats, is_rare: Bits) -> float:
    """Return in standard errors what the distances add, by their sign or their size."""
    responses = np.column_stack([is_rare, distances, abs(distances)])
    unexplained = (
        responses - covariates @ np.linalg.lstsq(covariates, responses, rcond=None)[0]
    )
    products = unexplained[:, :1] * unexplained[:, 1:]
    errors = np.linalg.norm(products, axis=0)
    return float(np.max(abs(products.sum(axis=0)) / np.where(errors > 0, errors, 1)))
