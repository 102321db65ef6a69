"""An entity's past: its decaying class rates, and a row's gap from its mean values.

A card or a terminal is an *entity*: a category whose values come back over time. A row
reads only the sums of rows from earlier ticks. So neither its own label nor a later one
reaches its outputs, even if it was trained on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Matrix, Points
from umccm.core.graph import Tensor, hstack
from umccm.core.matrices import blocks
from umccm.core.parts import require, require_array
from umccm.encoding.clock import Clock
from umccm.encoding.codes import CategoryCodes, NumberCodes
from umccm.encoding.fading import FadingRates
from umccm.encoding.running_sums import RunningSums, entry_order
from umccm.encoding.step import Learnt, Step, TrainingTable, require_columns
from umccm.encoding.usual import Levels, usual_levels
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import HoldOut, Scenario
from umccm.roles.splits import groups_of
from umccm.roles.validation import Validation

RATE_SCALE = 3.0  # It brings the rates' spread near that of the other encoded columns.
BLOCK_ROWS = 16_000  # This many rows are encoded at once, to stay in the cache.
# A model stores at most this many sums for a column, unless the final ones exceed that.
MAX_STORED = 2_000_000


@dataclass(frozen=True)
class History(Step):
    """One entity column's class rates, its frequency, and gaps from its usual levels.

    The running sums are of the rows' weights, their levels, and the terms of the rates.
    """

    tag = "history"
    codes: CategoryCodes | NumberCodes
    clock: Clock
    rates: FadingRates
    levels: Levels | None
    sums: RunningSums
    typical: Floats  # the weight that a typical row's entity had before each tick
    rate_scale: float = RATE_SCALE

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        validation = table.validation
        if validation is None or not validation.effects.entities:
            return []
        column = table.schema.time_column
        time = table.values[column]
        clock = Clock.learn(column, time)
        # A row without a time enters no history.
        weights = validation.rows.effective_weights() * ~np.isnan(time)
        events = _Events(table, validation, clock, clock(time), weights)
        return [_learn(events, entity) for entity in validation.effects.entities]

    @property
    def numbers(self) -> list[int]:
        """The columns that are compared with the entity's usual level, its mean."""
        return self.levels.columns if self.levels else []

    @property
    def inputs(self) -> list[int]:
        return sorted({self.codes.column, self.clock.column, *self.numbers})

    @property
    def sources(self) -> Indices:
        entity_sources = [self.codes.column] * (self.rates.width + 1)
        return np.array([*entity_sources, *self.numbers], np.intp)[:, None]

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        entity = given[self.codes.column]
        return [
            *(f"{entity}_{name}" for name in self.rates.names),
            f"{entity}_frequency",
            *(f"{given[column]}_less_{entity}_usual" for column in self.numbers),
        ]

    def transform(self, values: Values) -> Points:
        ticks = self.clock(values[self.clock.column])
        return self._as_of(values, ticks, np.minimum(ticks, self.clock.end))

    def transform_as(
        self, values: Values, scenario: Scenario, schema: Schema
    ) -> Matrix:
        if not scenario.is_later:
            return self.transform(values)
        ticks = self.clock(values[self.clock.column])
        return self._as_of(values, ticks, ticks - self.clock.later_lags(ticks))

    def after_training(self, values: Values, tick: int) -> Points:
        """Return the outputs that rows would have, had they come in a later tick."""
        n_rows = len(values)
        return self._as_of(
            values, np.full(n_rows, tick), np.full(n_rows, self.clock.end)
        )

    def directions(self, moves: Floats) -> Floats:
        if moves[[self.codes.column, self.clock.column]].any():
            return super().directions(moves)
        # The usual level is from stored sums, so a gap moves with the row's own number.
        return moves[self.sources[:, 0]]

    def _as_of(self, values: Values, ticks: Indices, cutoffs: Indices) -> Points:
        """Return the outputs of rows that read the ticks before their `cutoffs`."""
        sums = self.sums.before(self.codes(values), cutoffs)
        return self.outputs(sums, _levels_of(self.levels, values), ticks, cutoffs)

    def outputs(
        self, sums: Points, levels: Points, ticks: Indices, cutoffs: Indices
    ) -> Points:
        """Return the outputs, given the sums that rows read and their own levels."""
        weight, rates_start = sums[:, :1].astype(float), 1 + len(self.numbers)
        rates = self.rate_scale * self.rates(sums[:, rates_start:], ticks)
        # Without a past this is 0 at any time, and so does not tell the time.
        frequency = np.log1p(weight / (self.typical[cutoffs, None] + 1))
        # Every entity is taken to have had one row already, at the median level of 0.
        usual = sums[:, 1:rates_start] / (weight + 1)
        return np.hstack([rates, frequency, levels - usual], dtype=np.float32)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        ticks = self.clock.export(read[self.clock.column])
        cutoffs = ticks.apply("Min", self.clock.end)
        sums = self.sums.export(self.codes.export(read), cutoffs)
        weight, rates_start = sums.take([0]), 1 + len(self.numbers)
        rate_sums = sums.take(rates_start + np.arange(2 * self.rates.width))
        rates = self.rates.export(rate_sums, ticks) * self.rate_scale
        frequency = (weight / cutoffs.rows_of(self.typical + 1) + 1).apply("Log")
        outputs = [rates, frequency]
        if self.levels is not None:
            usual = sums.take(np.arange(1, rates_start)) / (weight + 1)
            outputs.append(self.levels.export(read) - usual)
        return hstack(outputs).astype(np.float32)

    def check(self, schema: Schema) -> None:
        require(isinstance(self.codes, CategoryCodes | NumberCodes), "codes")
        self.codes.check(schema)
        Clock.check(self.clock)
        require_columns([self.clock.column], schema.measured)
        FadingRates.check(self.rates, self.clock.n_ticks)
        if self.levels is not None:
            Levels.check(self.levels, schema)
        rates_start = 1 + len(self.numbers)
        width = rates_start + 2 * self.rates.width
        RunningSums.check(self.sums, self.clock.end, width)
        require_array(self.typical, float, self.clock.end + 1)
        sums = self.sums.sums
        for weights in (self.typical, sums[:, 0], sums[:, rates_start:]):
            require(weights.min() >= 0, "history")
        require(0 < self.rate_scale < np.inf, "history")


class _Events(NamedTuple):
    """The training rows in time."""

    table: TrainingTable
    validation: Validation
    clock: Clock
    ticks: Indices
    weights: Floats


@dataclass(frozen=True)
class _OutOfFold:
    """Gives each training row a lagged history, as a later row will have.

    The rows are kept by entity and tick, in which order looking up is much quicker.
    """

    step: History  # with all of its sums
    positions: Indices  # of the rows in the table
    codes: Indices
    ticks: Indices
    levels: Points
    # If new rows may be of new groups: sums and codes for each entity in each group.
    in_groups: tuple[RunningSums, Indices] | None

    def __call__(self, hold_out: HoldOut, rng: Generator) -> Points:
        is_new = hold_out.is_new & (self.in_groups is not None)
        selected = np.flatnonzero((hold_out.is_held_out | is_new)[self.positions])
        positions = self.positions[selected]
        held_out_lags = self.step.clock.later_lags(self.ticks[selected])
        held_out_lags *= hold_out.is_later[positions]
        is_held_out = hold_out.is_held_out[positions]
        lags = np.where(is_held_out, held_out_lags, self._training_lags[selected])
        return self._fill(
            self._training_outputs.copy(), selected, lags, is_new[positions]
        )

    @cached_property
    def _training_lags(self) -> Indices:
        return self.step.clock.training_lags(self.ticks, np.random.default_rng(0))

    @cached_property
    def _training_outputs(self) -> Points:
        """The outputs of rows that are trained on, which all members share."""
        n_rows = len(self.ticks)
        outputs = np.empty((n_rows, self.step.width), np.float32)
        is_new = np.zeros(n_rows, bool)
        return self._fill(outputs, np.arange(n_rows), self._training_lags, is_new)

    def _fill(
        self, outputs: Points, selected: Indices, lags: Indices, is_new: Bits
    ) -> Points:
        """Fill in `outputs` for the selected rows, and return it."""
        for block in blocks(len(selected), BLOCK_ROWS):
            rows = selected[block]
            ticks = self.ticks[rows]
            cutoffs = ticks - lags[block]
            sums = self.step.sums.before(self.codes[rows], cutoffs)
            if self.in_groups is not None:  # A new group has had no rows.
                group_sums, codes = self.in_groups
                sums -= group_sums.before(codes[rows], cutoffs * is_new[block])
            levels = self.levels.take(rows, axis=0)
            block_outputs = self.step.outputs(sums, levels, ticks, cutoffs)
            outputs[self.positions[rows]] = block_outputs
        return outputs


def _learn(events: _Events, column: int) -> Learnt:
    """Sum up the past of one column's entities."""
    table, validation, clock, ticks, weights = events
    rows, values = validation.rows, table.values
    coding: CategoryCodes | NumberCodes = CategoryCodes(column)
    if table.schema.kinds[column] != "category":
        coding = NumberCodes.learn(column, values[column])
    codes = coding(values)
    levels = usual_levels(table, codes, rows.is_rare)
    is_changing = column in validation.effects.changing
    rates = FadingRates.of(clock, rows.n_classes, is_changing)

    # A random row's entity has this share of all the rows, on average.
    share = np.sum((np.bincount(codes[codes >= 0]) / len(codes)) ** 2)
    typical = share * np.cumsum(np.bincount(ticks + 1, weights, clock.end + 1))

    order = entry_order(codes, ticks, clock.end)
    codes, ticks, weights = codes[order], ticks[order], weights[order]
    own_levels = _levels_of(levels, values).take(order, axis=0)
    rate_terms = rates.terms(rows, order, weights, ticks)
    terms = np.vstack([np.ones(len(order)), own_levels.T, rate_terms], dtype=np.float32)
    terms *= weights
    sums = RunningSums.learn(codes, ticks, clock.end, terms)
    step = History(coding, clock, rates, levels, sums, typical)

    in_groups = None
    if any(scenario.is_new for scenario in validation.scenarios):
        pairs = groups_of(rows.groups[order] * (codes.max() + 1) + codes)
        pairs[codes < 0] = -1
        in_groups = RunningSums.learn(pairs, ticks, clock.end, terms), pairs
    out_of_fold = _OutOfFold(step, order, codes, ticks, own_levels, in_groups)
    return Learnt(replace(step, sums=sums.thinned(MAX_STORED)), out_of_fold)


def _levels_of(levels: Levels | None, values: Values) -> Points:
    return levels(values) if levels else np.empty((len(values), 0), np.float32)
