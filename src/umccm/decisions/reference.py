"""What a model remembers of its training table, for reasons, cuts and drift."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from umccm.committee.out_of_fold import HeldOut
from umccm.committee.predictor import Committee
from umccm.core.arrays import Floats, Indices, Matrix, Points, Table
from umccm.core.parts import Part, require
from umccm.core.rows import Rows
from umccm.decisions.distributions import Distributions
from umccm.decisions.explanations import Background, is_too_wide
from umccm.decisions.held_out import held_out_curves
from umccm.decisions.rate_curves import Curves
from umccm.decisions.uncertainty import class_sizes, effective_rows
from umccm.encoding.table import Encoding
from umccm.parsing import frames
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import Scenario

# The columns' distributions are taken from a sample of at most so many rows and cells.
SAMPLE_ROWS = 5000
SAMPLE_CELLS = 500_000
MOST_SCENARIOS = 3  # similar rows, new units and later rows


@dataclass(frozen=True)
class Reference(Part):
    """Summaries of the training table. One of too many columns has only curves."""

    tag = "reference"
    curves: list[Curves]  # for each row of `estimates_`, the worst first
    background: Background | None = None
    distributions: Distributions | None = None
    target: str = ""  # the name of the labels, if they had one

    def has_curves(self, k: int) -> bool:
        """Whether any rows of class `k` were scored."""
        return bool(self.curves[0].sizes[k, 0])

    def check(self, schema: Schema, n_classes: int) -> None:
        require(1 <= len(self.curves) <= MOST_SCENARIOS, "reference")
        for curves in self.curves:
            Curves.check(curves, n_classes)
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
    curves = []
    for each in held_out:
        encode = partial(_encoded_as, each.scenario, encoding, table, as_if_new)
        curves.append(held_out_curves(each, rows, committee, encode, rng))
    if is_too_wide(schema):  # So wide a table may be sparse, and must stay so.
        return Reference(curves)
    drawn = _draw_sample(schema, rows.weights, rng)
    return _with_columns(curves, schema, schema.read, table, drawn, rng)


def _encoded_as(
    scenario: Scenario,
    encoding: Encoding,
    table: Table,
    as_if_new: dict[int, Points],
    rows: Indices,
) -> Matrix:
    """Encode some training rows as if they were new rows of this kind."""
    values = encoding.read(frames.rows_of(table, rows))
    given = {number: outputs[rows] for number, outputs in as_if_new.items()}
    return encoding.encode(values, scenario, given)


def reference_of_rule(
    table: Table,
    rows: Rows,
    schema: Schema,
    read: Callable[[Table], Values],
    predict_proba: Callable[[Table], Floats],
    rng: Generator,
) -> Reference:
    """Summarise for a model so small that it scores its own rows as it does others."""
    drawn = _draw_sample(schema, rows.weights, rng)
    some, counts = np.unique(drawn, return_counts=True)
    scores = predict_proba(frames.rows_of(table, some))
    seen = replace(rows[some], weights=counts.astype(float))
    curves = Curves.learn(scores.T, seen, rows.frequencies, class_sizes(seen))
    return _with_columns([curves], schema, read, table, drawn, rng)


def _with_columns(
    curves: list[Curves],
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
    return Reference(curves, Background.learn(schema, sample, rng), distributions)


def _draw_sample(schema: Schema, weights: Floats, rng: Generator) -> Indices:
    """Draw rows by their weights, and evenly over the table: a stratified sample.

    Of a small table without weights, that is every row once.
    """
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // len(schema.used), len(weights))
    running_weight = np.cumsum(weights)
    # Cut the total weight into equal strata, and take a random point in each. The row
    # that is drawn is the one in which the running weight passes that point.
    points = (np.arange(size) + rng.random(size)) * running_weight[-1] / size
    return np.asarray(running_weight[:-1].searchsorted(points, "right"))
