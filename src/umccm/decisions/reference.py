"""What a model remembers of its training table, for reasons, cuts and evaluation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from umccm.committee.out_of_fold import HeldOut
from umccm.committee.predictor import Committee
from umccm.core.arrays import Floats, Indices, Matrix, Points, Table
from umccm.core.parts import Part, require, require_array
from umccm.core.rows import Rows
from umccm.decisions.cut_table import shares_reaching
from umccm.decisions.distributions import Distributions
from umccm.decisions.explanations import Background, is_too_wide
from umccm.decisions.held_out import held_out_curves
from umccm.decisions.operating_points import finite_logit
from umccm.decisions.promise import Promise, ScoredRows
from umccm.decisions.rate_curves import Curves
from umccm.decisions.uncertainty import class_sizes, effective_rows
from umccm.encoding.history import History
from umccm.encoding.table import Encoding
from umccm.parsing import frames
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import Scenario

# The columns' distributions are taken from a sample of at most this many rows and
# cells.
SAMPLE_ROWS = 5000
SAMPLE_CELLS = 500_000
MAX_SCENARIOS = 3  # similar rows, new units and later rows


@dataclass(frozen=True)
class Reference(Part):
    """Summaries of the training table. A very wide table gets none of its columns."""

    tag = "reference"
    curves: list[Curves]  # for each row of `estimates_`, the worst first
    promises: list[Promise]  # one for each of those
    background: Background | None = None
    distributions: Distributions | None = None
    target: str = ""  # the name of the labels, if they had one
    period: list[float] = field(default_factory=list)  # the first time, and the last
    # With a history: the flag rates at the first curves' cuts, just after training and
    # at the history's horizon, as (2, classes, knots).
    aged_flag_rates: Floats | None = None

    def has_curves(self, k: int) -> bool:
        """Whether any rows of class `k` were scored."""
        return bool(self.curves[0].sizes[k, 0])

    def check(self, schema: Schema, n_classes: int) -> None:
        require(1 <= len(self.curves) <= MAX_SCENARIOS, "reference")
        for curves, promise in zip(self.curves, self.promises, strict=True):
            Curves.check(curves, n_classes)
            Promise.check(promise, n_classes)
        if self.aged_flag_rates is not None:
            require_array(self.aged_flag_rates, float, 2, *self.curves[0].cuts.shape)
        if self.period != []:
            require([type(end) for end in self.period] == [float, float], "period")
            require(schema.has_time, "period")
        require(isinstance(self.target, str), "reference")
        if self.background is None or self.distributions is None:
            require(is_too_wide(schema), "reference")
        else:
            Background.check(self.background, schema)
            Distributions.check(self.distributions, schema)


def learn_reference(
    table: Table,
    rows: Rows,
    encoding: Encoding,
    committee: Committee,
    held_out: list[HeldOut],
    as_if_new: dict[int, Points],
    rng: Generator,
) -> Reference:
    """Summarise the training table and the committee's held-out probabilities."""
    schema = encoding.schema
    training = _TrainingRows(table, encoding, as_if_new)
    reference = Reference(curves=[], promises=[])
    for scenario_scores in held_out:
        scenario = scenario_scores.scenario
        encode = partial(training.encoded_as, scenario)
        curves, scored = held_out_curves(scenario_scores, rows, committee, encode, rng)
        reference.curves.append(curves)
        reference.promises.append(Promise(scenario.is_new, scenario.is_later, scored))
    if is_too_wide(schema):  # So wide a table may be sparse, and must stay so.
        return reference
    drawn = _draw_sample(schema, rows.weights, rng)
    if any(isinstance(step, History) for step in encoding.steps):
        distinct, repeats = np.unique(drawn, return_inverse=True)
        later = held_out[0].scenario._replace(is_later=True)
        aged = training.encoded_after_training(later, distinct)
        cuts = reference.curves[0].cuts
        rates = [_flag_rates(committee(X)[repeats], cuts) for X in aged]
        reference = replace(reference, aged_flag_rates=np.array(rates))
    return _with_columns(reference, schema, schema.read, table, drawn, rng)


class _TrainingRows(NamedTuple):
    """Encodes some rows of the training table as if they were new."""

    table: Table
    encoding: Encoding
    as_if_new: dict[int, Points]  # some steps' outputs, by their place in the encoding

    def encoded_as(self, scenario: Scenario, rows: Indices) -> Matrix:
        """Encode them as new rows of this kind."""
        values, given = self._read(rows)
        return self.encoding.encode(values, scenario, given)

    def encoded_after_training(
        self, scenario: Scenario, rows: Indices
    ) -> Iterator[Matrix]:
        """Encode them as if they came just after training; then long after.

        New rows read all of a history, and a held-out row only what came before it. So
        their scores are spread differently, even if the data never changes.
        """
        values, given = self._read(rows)
        histories = {
            number: step
            for number, step in enumerate(self.encoding.steps)
            if isinstance(step, History)
        }
        clock = next(iter(histories.values())).clock  # They all have the same.
        for tick in (clock.end, clock.n_ticks - 1):
            for number, history in histories.items():
                given[number] = history.after_training(values, tick)
            yield self.encoding.encode(values, scenario, given)

    def _read(self, rows: Indices) -> tuple[Values, dict[int, Points]]:
        values = self.encoding.read(frames.rows_of(self.table, rows))
        return values, {step: outputs[rows] for step, outputs in self.as_if_new.items()}


def _flag_rates(probabilities: Floats, cuts: Floats) -> Floats:
    """Return the share of the rows that reach each class's cuts, (classes, knots)."""
    pairs = zip(finite_logit(probabilities).T, cuts, strict=True)
    return np.array([shares_reaching(*pair) for pair in pairs])


def reference_of_rule(
    table: Table,
    rows: Rows,
    schema: Schema,
    read: Callable[[Table], Values],
    predict_proba: Callable[[Table], Floats],
    promised: ScoredRows,
    rng: Generator,
) -> Reference:
    """Summarise for a model too small to score its training rows unlike new ones.

    That holds for its flag rates. It was picked to suit these rows' labels, though, so
    its recalls would be optimistic. The caller estimates those, and passes them as
    `promised`.
    """
    drawn = _draw_sample(schema, rows.weights, rng)
    distinct, counts = np.unique(drawn, return_counts=True)
    scores = predict_proba(frames.rows_of(table, distinct))
    sample = replace(rows[distinct], weights=counts.astype(float))
    curves = Curves.learn(scores.T, sample, rows.frequencies, class_sizes(sample))
    reference = Reference([curves], [Promise(scored=promised)])
    return _with_columns(reference, schema, read, table, drawn, rng)


def _with_columns(
    reference: Reference,
    schema: Schema,
    read: Callable[[Table], Values],
    table: Table,
    drawn: Indices,
    rng: Generator,
) -> Reference:
    """Add the summaries of the columns, from rows of which some may be drawn twice."""
    # Each row is read once, and then repeated as often as it was drawn.
    distinct, repeats = np.unique(drawn, return_inverse=True)
    sample = read(frames.rows_of(table, distinct)).take(repeats)
    n_sampled = effective_rows(np.ones(len(drawn)), drawn)
    distributions = Distributions.learn(schema, sample, n_sampled, table.shape[0])
    return replace(
        reference,
        background=Background.learn(schema, sample, rng),
        distributions=distributions,
        period=_period(schema, sample),
    )


def _period(schema: Schema, sample: Values) -> list[float]:
    """Return the sample's first time and its last; nothing if it has no time."""
    if not schema.has_time:
        return []
    time = sample[schema.time_column]
    known = time[~np.isnan(time)]
    return [float(known.min()), float(known.max())] if len(known) else []


def _draw_sample(schema: Schema, weights: Floats, rng: Generator) -> Indices:
    """Draw rows by their weights, and evenly over the table: a stratified sample.

    Of a small table without weights, that is every row once.
    """
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // len(schema.used), len(weights))
    running_weight = np.cumsum(weights)
    # Split the total weight into equal strata, and take a random point in each. The row
    # that is drawn is the one in which the running weight passes that point.
    points = (np.arange(size) + rng.random(size)) * running_weight[-1] / size
    return np.asarray(running_weight[:-1].searchsorted(points, "right"))
