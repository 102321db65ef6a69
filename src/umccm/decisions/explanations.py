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
from umccm.parsing.names import matches
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

BACKGROUND_ROWS = 12
HYBRIDS = 480  # that a member scores for a row, unless one pair of orders takes more
MOST_ENUMERATED = 6  # columns, for which every coalition is scored
MOST_COLUMNS = 1000


@dataclass(frozen=True)
class Background(Part):
    """Made-up rows that stand for the training table."""

    tag = "background"
    numbers: Floats  # (rows, measured columns)
    is_missing: Bits
    codes: Indices  # (rows, category columns)

    @classmethod
    def learn(cls, sample: Values, rng: Generator) -> Self:
        """Give each column its evenly spaced quantiles, ranked as in some real rows.

        A dozen random rows would stand badly for any one column. These stand well for
        each, and the ranks keep the columns' correlations.
        """
        n_rows = len(sample.codes)
        some = rng.choice(n_rows, BACKGROUND_ROWS, replace=n_rows < BACKGROUND_ROWS)
        places = (2 * np.arange(len(some)) + 1) * n_rows // (2 * len(some))

        def spread(array: Any) -> Any:
            order = np.lexsort((rng.random(array[some].shape), array[some]), axis=0)
            quantiles = np.sort(array, axis=0)[places]
            return np.take_along_axis(quantiles, order.argsort(axis=0), axis=0)

        numbers = spread(sample.numbers)
        return cls(np.nan_to_num(numbers), np.isnan(numbers), spread(sample.codes))

    def values(self, schema: Schema) -> Values:
        """The rows, as a schema would have read them."""
        return schema.values(
            np.where(self.is_missing, np.nan, self.numbers), self.codes
        )

    def check(self, schema: Schema) -> None:
        shape = BACKGROUND_ROWS, len(schema.measured)
        require_array(self.numbers, float, *shape)
        require_array(self.is_missing, bool, *shape)
        require_array(self.codes, np.intp, BACKGROUND_ROWS, len(schema.known))
        sizes = [len(known) for known in schema.known]
        require(((self.codes >= -1) & (self.codes < sizes)).all(), "background")


def is_too_wide(schema: Schema) -> bool:
    """Whether a table has too many columns in use to be summarised column by column."""
    return len(schema.used) > MOST_COLUMNS


def check_width(schema: Schema) -> None:
    """Refuse a model whose explanations would take seconds for each row."""
    if is_too_wide(schema):
        raise ValueError(
            f"reasons are for models of at most {MOST_COLUMNS:,} columns, and this has "
            f"{len(schema.used):,}; fit it on the columns that lead in "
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
    """Explain class `k`, in the layout of the user's own `X`."""
    hybrids, committee = Hybrids(encoding, committee.columns), committee.narrowed()
    sources, owners = np.unique(hybrids.owners, return_inverse=True)
    others = hybrids.cells(background.values(encoding.schema))
    log_odds = partial(_log_odds, hybrids, k)
    if getattr(X, "ndim", 0) == 2 and not X.shape[0]:  # As when no row was flagged.
        columns = getattr(X, "columns", encoding.schema.names or None)
        frame = pd.DataFrame(np.zeros(X.shape), getattr(X, "index", None), columns)
    else:
        table, given = align(X), frames.as_table(X)
        columns, places = _layout(encoding.schema, given)
        values = np.zeros((table.shape[0], len(columns)))
        for rows in batches(len(values), max(table.shape[1], len(owners))):
            own = hybrids.cells(encoding.read(frames.rows_of(table, rows)))
            found = _of_committee(committee, log_odds, own, others, owners)
            values[rows, places[sources]] = found
        frame = pd.DataFrame(values, getattr(given, "index", None), columns, copy=False)
    frame.attrs["base"] = float(log_odds(committee, others).mean())
    return frame


def _of_committee(
    committee: Committee,
    log_odds: Callable[[Committee, Cells], Floats],
    rows: Cells,
    background: Cells,
    owners: Indices,
) -> Floats:
    """Enumerate few columns. Of more, each member walks orders of its own.

    That buys several times the orders for the price. The members' mean log odds are
    not quite the committee's; the columns share the gap by their size.
    """
    n_columns, score = owners.max() + 1, partial(log_odds, committee)
    if n_columns <= MOST_ENUMERATED:
        design = all_coalitions(n_columns, len(background))
        return shapley_values(score, design, rows, background, owners)
    values, rng = np.zeros((len(rows), n_columns)), np.random.default_rng(0)
    for member in committee.members:
        alone = partial(log_odds, replace(committee, members=[member]))
        design = paired_orders(n_columns, len(background), HYBRIDS, rng)
        values += shapley_values(alone, design, rows, background, owners)
    values /= len(committee.members)
    gaps = score(rows) - score(background).mean() - values.sum(axis=1)
    sizes = np.abs(values)
    values += sizes * (gaps / (sizes.sum(axis=1) + 1e-300))[:, None]
    return values


def _layout(schema: Schema, given: Table) -> tuple[Any, Indices]:
    """Return the user's columns, and where among them each of training's is."""
    names, places = frames.names_of(given), np.arange(len(schema.kinds))
    if not names:
        return schema.names or range(given.shape[1]), places
    found = matches(schema.names, names)
    if schema.names and all(schema.names[j] in found for j in schema.used):
        places[:] = 0  # The others have no reasons to put anywhere.
        places[schema.used] = [names.index(found[schema.names[j]]) for j in schema.used]
    return given.columns, places


def _log_odds(hybrids: Hybrids, k: int, committee: Committee, cells: Cells) -> Floats:
    """Return the log odds of class `k` against all the others."""
    probabilities = committee(hybrids.matrix(cells))
    others = np.delete(probabilities, k, axis=1).sum(axis=1)
    own, others = np.log(np.maximum([probabilities[:, k], others], 1e-300))
    return np.asarray(own - others)
