"""Reasons: what each of the user's columns adds to a row's log odds.

The members are black boxes here. A column is left out by giving all that is encoded
from it the values of a background row, and the Shapley values are a fixed weighted sum
of the scores of such hybrid rows. So they depend on neither the batch nor the run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from umccm.committee.predictor import Committee
from umccm.core.arrays import Bits, Block, Floats, Indices, Matrix, Table
from umccm.core.matrices import batches
from umccm.core.parts import Part, require, require_array
from umccm.decisions.hybrids import Cells, Hybrids
from umccm.decisions.shapley import Walks, estimated_values, exact_values, paired_orders
from umccm.encoding.table import Encoding
from umccm.parsing import frames
from umccm.parsing.categories import UNKNOWN
from umccm.parsing.free_text import NO_WORDS
from umccm.parsing.names import matches
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

# A row is compared with this many background rows. The time grows in proportion.
BACKGROUND_ROWS = 12
# Each member scores about this many hybrids to explain a row; on a wide table, more.
HYBRIDS_PER_MEMBER = 480
# With up to this many columns, every coalition is scored, which gives exact values and
# costs about as much as an estimate.
MAX_ENUMERATED_COLUMNS = 6
# A model with more columns gives no reasons, as each row would take seconds.
MAX_EXPLAINED_COLUMNS = 1000

ORDER_SEED = 0  # Every row is explained by the same orders of the columns.
TINY = 1e-300  # It keeps logs and quotients finite, and changes no other result.


@dataclass(frozen=True)
class Background(Part):
    """Synthetic rows that represent the training table."""

    tag = "background"
    numbers: Floats  # (rows, measured columns)
    is_missing: Bits  # of the numbers, which are then 0
    codes: Indices  # (rows, category columns)

    @classmethod
    def learn(cls, schema: Schema, sample: Values, rng: Generator) -> Self:
        """Give each column its evenly spaced quantiles, ranked as in some real rows.

        A dozen random rows would represent any one column badly. These represent
        each well, and the ranks keep the columns' correlations.
        """
        n_rows = len(sample)
        drawn = rng.choice(n_rows, BACKGROUND_ROWS, replace=n_rows < BACKGROUND_ROWS)
        numbers = sample.select(schema.measured).astype(float)
        codes = sample.select(schema.categorical).astype(np.intp)
        numbers = _quantiles_ranked_as(numbers, drawn, rng)
        codes = _quantiles_ranked_as(codes, drawn, rng)
        return cls(np.nan_to_num(numbers), np.isnan(numbers), codes)

    def values(self, schema: Schema) -> Values:
        """The rows, as a schema would have read them."""
        numbers = np.where(self.is_missing, np.nan, self.numbers)
        # No text of training is kept. One without words scores as an average one does.
        texts = np.full((len(numbers), len(schema.worded)), NO_WORDS, object)
        return schema.values(numbers, self.codes, texts)

    def check(self, schema: Schema) -> None:
        shape = BACKGROUND_ROWS, len(schema.measured)
        require_array(self.numbers, float, *shape)
        require_array(self.is_missing, bool, *shape)
        require_array(self.codes, np.intp, BACKGROUND_ROWS, len(schema.known))
        sizes = [len(known) for known in schema.known]
        require(((self.codes >= UNKNOWN) & (self.codes < sizes)).all(), "background")


def _quantiles_ranked_as(array: Any, drawn: Indices, rng: Generator) -> Any:
    """Return `array[drawn]`, each column's values replaced in rank by its quantiles."""
    # Split the sorted rows into as many equal runs as are drawn, and take their
    # middles.
    middles = (2 * np.arange(len(drawn)) + 1) * len(array) // (2 * len(drawn))
    quantiles = np.sort(array, axis=0)[middles]
    # Ties are broken at random, or columns with many would seem to rise together.
    tie_breakers = rng.random(array[drawn].shape)
    ranks = np.lexsort((tie_breakers, array[drawn]), axis=0).argsort(axis=0)
    return np.take_along_axis(quantiles, ranks, axis=0)


def is_too_wide(schema: Schema) -> bool:
    """Whether a table has too many columns in use to be summarised column by column."""
    return len(schema.used) > MAX_EXPLAINED_COLUMNS


def check_width(schema: Schema) -> None:
    """Refuse a model whose explanations would take seconds for each row."""
    if is_too_wide(schema):
        raise ValueError(
            f"reasons are for models of at most {MAX_EXPLAINED_COLUMNS:,} columns, "
            f"and this has {len(schema.used):,}; fit it on the columns that lead in "
            "feature_importances_"
        )


def explain(
    encoding: Encoding,
    committee: Committee,
    background: Background,
    k: int,
    X: Table,
    align: Callable[[Table], Table],
) -> pd.DataFrame:
    """Explain class `k`, in the layout of the user's own `X`.

    `align` returns a table with training's columns, in training's order.
    """
    explainer = _Explainer(encoding, committee, k, background.values(encoding.schema))
    has_no_rows = getattr(X, "ndim", 0) == 2 and X.shape[0] == 0
    if has_no_rows:  # As when no row was flagged. `align` would refuse it.
        columns = getattr(X, "columns", encoding.schema.names or None)
        frame = pd.DataFrame(np.zeros(X.shape), getattr(X, "index", None), columns)
    else:
        table = align(X)
        given = frames.as_table(X)
        columns, position_in_given = _layout(encoding.schema, given)
        reasons = np.zeros((table.shape[0], len(columns)))
        used = position_in_given[explainer.columns]
        for rows in batches(len(reasons), _cells_per_row(encoding)):
            values = encoding.read(frames.rows_of(table, rows))
            reasons[rows, used] = explainer(values)
        index = getattr(given, "index", None)
        frame = pd.DataFrame(reasons, index, columns, copy=False)
    frame.attrs["base"] = float(explainer.partner_scores.mean())
    return frame


class _Explainer:
    """Works out the Shapley values of a committee's log odds of class `k`."""

    def __init__(
        self, encoding: Encoding, committee: Committee, k: int, background: Values
    ) -> None:
        self.encoding = encoding
        self.committee = committee
        self.k = k
        self.background = background
        self.hybrids = Hybrids(encoding, committee.columns)
        self.columns = self.hybrids.columns  # those of the user's that are explained
        self.partners = self.hybrids.cells(background, encoding.encode(background))
        self.partner_scores = self._scores(self.partners)

    def __call__(self, values: Values) -> Floats:
        """Return (rows, `columns`): exact values for few columns, else estimates.

        For an estimate, each member is explained alone, by random orders of its own.
        That tries several times as many orders as explaining the committee would in
        that time, and each has only the columns that its member sees.
        """
        matrix = self.encoding.encode(values)
        rows = self.hybrids.cells(values, matrix)
        if len(self.columns) <= MAX_ENUMERATED_COLUMNS:
            score = partial(self._walk_scores, rows)
            return exact_values(score, len(values), BACKGROUND_ROWS, len(self.columns))

        rng = np.random.default_rng(ORDER_SEED)
        reasons = np.zeros((len(values), len(self.columns)))
        for member in self._members:
            positions = self.columns.searchsorted(member.columns)
            reasons[:, positions] += member._estimate(values, matrix, rng)
        reasons /= len(self._members)

        # The members' mean log odds are not quite the committee's. So that the values
        # add up to the latter, the columns share the gap by the size of their values.
        gaps = self._scores(rows) - self.partner_scores.mean() - reasons.sum(axis=1)
        magnitudes = np.abs(reasons)
        gap_per_size = gaps / (magnitudes.sum(axis=1) + TINY)
        reasons += magnitudes * gap_per_size[:, None]
        return reasons

    @cached_property
    def _members(self) -> list["_Explainer"]:
        """An explainer for each member, as a committee of one."""
        alone = [replace(self.committee, members=[m]) for m in self.committee.members]
        return [_Explainer(self.encoding, c, self.k, self.background) for c in alone]

    def _estimate(self, values: Values, matrix: Matrix, rng: Generator) -> Floats:
        """Walk from each background row at least once forwards, and once in reverse."""
        rows = self.hybrids.cells(values, matrix)
        n_columns = len(self.columns)
        n_rounds = max(1, HYBRIDS_PER_MEMBER // (2 * BACKGROUND_ROWS * n_columns))
        return estimated_values(
            partial(self._walk_scores, rows),
            orders=paired_orders(n_rounds * BACKGROUND_ROWS, n_columns, rng),
            differs=self.hybrids.differences(rows, self.partners),
            row_scores=self._scores(rows),
            partner_scores=self.partner_scores,
        )

    def _scores(self, rows: Cells) -> Floats:
        return self._log_odds(np.ascontiguousarray(rows.encoded.T))

    def _walk_scores(self, rows: Cells, walks: Walks) -> Floats:
        blocks = self.hybrids.blocks(rows, self.partners, walks)
        scores = [self._log_odds(block) for block in blocks]
        return np.concatenate(scores) if scores else np.empty(0)

    def _log_odds(self, block: Block) -> Floats:
        """Return the log odds of class `k` against all the others."""
        probabilities = self.committee.score(block)
        probability = probabilities[self.k]
        # Their sum keeps digits that 1 − p would lose, if the class is nearly certain.
        others = np.delete(probabilities, self.k, axis=0).sum(axis=0)
        return np.asarray(
            np.log(np.maximum(probability, TINY)) - np.log(np.maximum(others, TINY))
        )


def _cells_per_row(encoding: Encoding) -> int:
    """Return about how many cells the largest array has for each explained row."""
    width = max(encoding.width, len(encoding.schema.kinds))
    of_coalitions = 2**MAX_ENUMERATED_COLUMNS * MAX_ENUMERATED_COLUMNS
    return BACKGROUND_ROWS * int(max(2 * width, of_coalitions))


def _layout(schema: Schema, given: Table) -> tuple[Any, Indices]:
    """Return the result's column names, and where each of training's columns is in it.

    Only the positions of the columns in use mean anything.
    """
    names = frames.names_of(given)
    positions = np.arange(len(schema.kinds))
    if not names:
        return schema.names or range(given.shape[1]), positions
    given_name = matches(schema.names, names)
    if schema.names and all(schema.names[j] in given_name for j in schema.used):
        for j in schema.used:
            positions[j] = names.index(given_name[schema.names[j]])
    return given.columns, positions
