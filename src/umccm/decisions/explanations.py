"""Reasons: what each of the user's columns adds to a row's log odds.

The members are black boxes here. A column is left out by giving all that is encoded
from it the values of a background row, and the Shapley values are a fixed weighted sum
of the scores of such hybrid rows. So they depend on neither the batch nor the run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from umccm.committee.predictor import Committee
from umccm.core.arrays import Bits, Floats, Indices, Table
from umccm.core.matrices import batches
from umccm.core.parts import Part, require, require_array
from umccm.decisions.hybrids import Cells, Hybrids
from umccm.decisions.shapley import all_coalitions, paired_orders, shapley_values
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
    hybrids = Hybrids(encoding, committee.columns)
    committee = committee.narrowed()
    log_odds = partial(_log_odds, hybrids, k)
    background_cells = hybrids.cells(background.values(encoding.schema))
    # The columns that the model sees, and each cell's column, numbered among them.
    used_columns, owners = np.unique(hybrids.owners, return_inverse=True)

    has_no_rows = getattr(X, "ndim", 0) == 2 and X.shape[0] == 0
    if has_no_rows:  # As when no row was flagged. `align` would refuse it.
        columns = getattr(X, "columns", encoding.schema.names or None)
        frame = pd.DataFrame(np.zeros(X.shape), getattr(X, "index", None), columns)
    else:
        table = align(X)
        given = frames.as_table(X)
        columns, position_in_given = _layout(encoding.schema, given)
        reasons = np.zeros((table.shape[0], len(columns)))
        for rows in batches(len(reasons), max(table.shape[1], len(owners))):
            cells = hybrids.cells(encoding.read(frames.rows_of(table, rows)))
            reasons[rows, position_in_given[used_columns]] = _committee_values(
                committee, log_odds, cells, background_cells, owners
            )
        index = getattr(given, "index", None)
        frame = pd.DataFrame(reasons, index, columns, copy=False)
    frame.attrs["base"] = float(log_odds(committee, background_cells).mean())
    return frame


def _committee_values(
    committee: Committee,
    log_odds: Callable[[Committee, Cells], Floats],
    rows: Cells,
    background: Cells,
    owners: Indices,
) -> Floats:
    """Return Shapley values, (rows, columns): exact for few columns, else estimates.

    For an estimate, each member is explained alone, by random orders of its own. That
    tries several times as many orders as explaining the committee would in that time.
    """
    n_columns = owners.max() + 1
    score = partial(log_odds, committee)
    if n_columns <= MAX_ENUMERATED_COLUMNS:
        design = all_coalitions(n_columns, len(background))
        return shapley_values(score, design, rows, background, owners)

    rng = np.random.default_rng(ORDER_SEED)
    values = np.zeros((len(rows), n_columns))
    for member in committee.members:
        member_score = partial(log_odds, replace(committee, members=[member]))
        design = paired_orders(n_columns, len(background), HYBRIDS_PER_MEMBER, rng)
        values += shapley_values(member_score, design, rows, background, owners)
    values /= len(committee.members)

    # The members' mean log odds are not quite the committee's. So that the values add
    # up to the latter, the columns share the gap by the size of their values.
    gaps = score(rows) - score(background).mean() - values.sum(axis=1)
    magnitudes = np.abs(values)
    gap_per_size = gaps / (magnitudes.sum(axis=1) + TINY)
    values += magnitudes * gap_per_size[:, None]
    return values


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


def _log_odds(hybrids: Hybrids, k: int, committee: Committee, cells: Cells) -> Floats:
    """Return the log odds of class `k` against all the others."""
    probabilities = committee(hybrids.matrix(cells))
    probability = probabilities[:, k]
    # Their sum keeps digits that 1 − p would lose, where the class is nearly certain.
    others = np.delete(probabilities, k, axis=1).sum(axis=1)
    return np.asarray(
        np.log(np.maximum(probability, TINY)) - np.log(np.maximum(others, TINY))
    )
