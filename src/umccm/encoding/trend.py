"""The trend of the rows' time: class rates for each period within training's range.

Inside that range a trend is real, as with a date of diagnosis. Beyond it, a row must
not be taken for the last day seen. So it gets zeros, as an unknown category does; and
the learners are trained for both, since half of their rows get zeros too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Points
from umccm.encoding.class_rates import ClassRates, rate_names, rated_column
from umccm.encoding.codes import Periods
from umccm.encoding.step import Learnt, Step, TrainingTable
from umccm.encoding.target_encoding import RatedColumn
from umccm.parsing.schema import Schema
from umccm.roles.holding_out import HoldOut, Scenario
from umccm.roles.splits import Splits, time_borders

# There is a period for every this many rare rows, within the two limits below.
RARE_ROWS_PER_PERIOD = 50
MIN_PERIODS = 6
MAX_PERIODS = 32


@dataclass(frozen=True)
class Trend(ClassRates):
    """The target encoding of the periods of the rows' time."""

    tag = "trend"

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        validation = table.validation
        if validation is None or not validation.effects.has_trend:
            return []
        column = table.schema.time_column
        time = table.values[column]
        n_rare = validation.rows.n_rare
        n_periods = np.clip(n_rare // RARE_ROWS_PER_PERIOD, MIN_PERIODS, MAX_PERIODS)
        ends = np.nanmin(time), np.nextafter(np.nanmax(time), np.inf)
        periods = Periods(column, np.union1d(time_borders(time, n_periods), ends))
        rated = rated_column(table, periods)
        out_of_fold = partial(_out_of_fold, rated, validation.splits)
        return [Learnt(cls(periods, rated.table()), out_of_fold)]

    def is_blank_in(self, scenario: Scenario, schema: Schema) -> bool:
        return scenario.is_later

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return rate_names(f"{given[self.codes.column]}_trend", self.width)


def _out_of_fold(
    rated: RatedColumn, splits: Splits, hold_out: HoldOut, rng: Generator
) -> Points:
    rates = rated.cross_fitted(splits.groups, hold_out.is_held_out, rng)
    rates[hold_out.is_later] = 0
    return rates
