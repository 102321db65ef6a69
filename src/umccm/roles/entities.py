"""Find the *entities*, such as cards and terminals, whose values come back over time.

What an entity did before says most of what it will do, so it gets a history.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.labels import rare_mask
from umccm.core.rows import Rows
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles import patterns
from umccm.roles.columns import Column
from umccm.roles.patterns import MANY_VALUES, NEARLY_ALL, UNEVEN_NUMBERING
from umccm.roles.resemblance import STRONG_EVIDENCE, class_resemblance
from umccm.roles.sample import MAX_ROWS, random_rows, rows_by_value
from umccm.roles.splits import time_blocks

# Histories are limited to this many columns, and to tables of up to this many classes,
# as each column yields three rates for each class, for every row.
MAX_ENTITY_COLUMNS = 8
MAX_CLASSES_WITH_HISTORY = 10
# A column gets a history only if at least this share of the later rows have a value
# that earlier rows had. With less, few rows have a past.
MIN_RETURNING = 0.2

# Whether numbers are IDs is judged on a sample of about this many rows, with about this
# many for each value. It is large because an entity has few rows, and fewer rare ones.
JUDGED_ROWS = 200_000
JUDGED_ROWS_EACH = 20
# Up to this many measurements are tested for depending on the supposed ID. They are
# those that seem to the most, on a sample of about this many rows.
MAX_WITNESSES = 4
SCREENED_ROWS = 2000
# A number is a measurement if the class, or a witness, rises or falls with it by this
# many standard errors. IDs in random order reach that once in 400 times.
MIN_SLOPE = 3.0

N_PERIODS = 48  # A value's rare rate is compared among this many periods.
# A history needs times that fill at least this many periods. Fewer distinct times are
# more like the yearly rounds of a survey than a stream of events.
MIN_PERIODS = 12
# Entities' rates count as changing above this many standard errors. The bar is low, as
# missing a change costs far more than allowing for one that is not there.
MIN_EVIDENCE_OF_CHANGE = 2.0


def settle_entities(columns: list[Column], labels: Indices, time: Column) -> None:
    """Make categories of the integer columns that are entities' IDs.

    As numbers, trees would memorise which of them were bad at any time.
    """
    numbers = [column for column in columns if column.kind == "number"]
    candidates = [column for column in numbers if column.may_be_unit]
    if not candidates or time.numbers is None or not _is_stream(time.numbers):
        return
    is_rare = rare_mask(labels)
    for column in filter(_may_be_ids, candidates):
        if _comes_back(column.codes, time.numbers) and _acts_as_ids(
            column, time, is_rare, numbers
        ):
            column.kind = "category"


def find_entities(
    schema: Schema, values: Values, rows: Rows, coded: Sequence[int]
) -> dict[int, bool]:
    """Return the columns that get a history, and whether their values' rates change.

    They are among the categories and the `coded` numbers. A column of few values gets
    one only if it is declared, or if its rates clearly change.
    """
    columns = [*schema.categorical.tolist(), *coded]
    columns = [j for j in columns if j != schema.grouped_by]
    time = values[schema.time_column]
    if not columns or rows.n_classes > MAX_CLASSES_WITH_HISTORY or not _is_stream(time):
        return {}
    is_rare = rows.is_rare
    periods = time_blocks(time, N_PERIODS)
    rates = np.bincount(periods, is_rare) / np.bincount(periods).clip(1)
    residuals = is_rare - rates[periods]  # This removes what all entities share.

    priorities, is_changing = {}, {}
    for j in columns:
        codes = _codes_of(values[j]) if j in coded else values[j]
        n_values = len(patterns.sizes_of(codes))
        is_declared = j in schema.returning
        if n_values < 2 or not (is_declared or _comes_back(codes, time)):
            continue
        evidence = _evidence_of_change(codes, periods, residuals)
        if is_declared or n_values > MANY_VALUES or evidence > STRONG_EVIDENCE:
            priorities[j] = is_declared, n_values
            is_changing[j] = evidence > MIN_EVIDENCE_OF_CHANGE
    # Declared columns have priority, and then those with the most values.
    chosen = sorted(priorities, key=priorities.__getitem__)[-MAX_ENTITY_COLUMNS:]
    return {j: is_changing[j] for j in sorted(chosen)}


def _is_stream(time: Floats) -> bool:
    """Whether nearly all rows have a time, and no few instants hold most of them."""
    sample = time[random_rows(len(time), MAX_ROWS)]
    if np.isfinite(sample).mean() < NEARLY_ALL:
        return False
    return len(np.unique(time_blocks(sample, N_PERIODS))) >= MIN_PERIODS


def _comes_back(codes: Indices, time: Floats) -> bool:
    is_known = (codes >= 0) & ~np.isnan(time)
    if not is_known.any():
        return False
    return patterns.returning_share(codes[is_known], time[is_known]) >= MIN_RETURNING


def _codes_of(numbers: Floats) -> Indices:
    """Number the values that occur twice or more, ascending; the others get -1."""
    _, codes, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    return np.where(np.isnan(numbers) | (sizes[codes] < 2), -1, codes)


def _may_be_ids(column: Column) -> bool:
    """Whether a column may hold IDs: a quick test that rules out most counts."""
    assert column.numbers is not None
    sample = column.numbers[random_rows(len(column.numbers), MAX_ROWS)]
    sizes = np.unique(sample[~np.isnan(sample)], return_counts=True)[1]
    return len(sizes) > MANY_VALUES and not patterns.has_histogram_shape(sizes)


def _acts_as_ids(
    column: Column, time: Column, is_rare: Bits, numbers: list[Column]
) -> bool:
    """Whether each value has its own effect, unlike its neighbours, as an ID does.

    The effect may be on the class, or on a measurement: each card has its usual amount.
    """
    rows = _sample(column, JUDGED_ROWS)
    distinct, codes = np.unique(column.cells(rows), return_inverse=True)
    # Rows of one instant are often one event, and alike whatever the value.
    instants = pd.factorize(time.cells(rows), use_na_sentinel=False)[0]
    by_class = class_resemblance(codes, is_rare[rows], instants)
    if by_class.slope > MIN_SLOPE:
        return False
    if by_class.has_own_effects:
        return True
    if by_class.is_alike or not patterns.is_even(distinct, UNEVEN_NUMBERING):
        return False
    by_others = [
        class_resemblance(codes, _is_high(other.cells(rows)), instants)
        for other in _witnesses(column, numbers)
    ]
    # A number that rises or falls with a measurement is one itself.
    has_slope = any(each.is_alike and each.slope > MIN_SLOPE for each in by_others)
    return any(each.has_own_effects for each in by_others) and not has_slope


def _witnesses(column: Column, numbers: list[Column]) -> list[Column]:
    """Return the measurements that seem to depend on a column the most.

    They are among the fractions, and the whole numbers that are finer than it is.
    """
    rows = _sample(column, SCREENED_ROWS)
    distinct, codes = np.unique(column.cells(rows), return_inverse=True)
    measured = [
        other
        for other in numbers
        if not other.is_whole or len(np.unique(other.cells(rows))) > len(distinct)
    ]

    def evidence(other: Column) -> float:
        return class_resemblance(codes, _is_high(other.cells(rows))).evidence

    return sorted(measured, key=evidence)[-MAX_WITNESSES:]


def _sample(column: Column, n_rows: int) -> Indices:
    rng = np.random.default_rng(0)
    return rows_by_value(column.codes, n_rows, JUDGED_ROWS_EACH, rng)


def _is_high(cells: Floats) -> Bits:
    return np.asarray(cells > pd.Series(cells).median())


def _evidence_of_change(codes: Indices, periods: Indices, residuals: Floats) -> float:
    """Return the evidence that a value's rate is autocorrelated from period to period.

    The result is in standard errors. A *cell* is the rows of one value in one period.
    """
    is_known = codes >= 0
    keys = codes[is_known] * N_PERIODS + periods[is_known]
    cells, keys = pd.factorize(keys, sort=True)
    cell_sizes = np.bincount(cells)
    means = np.bincount(cells, residuals[is_known]) / cell_sizes

    owners = keys // N_PERIODS
    n_cells = np.bincount(owners)[owners]
    gaps = means - np.bincount(owners, means)[owners] / n_cells
    # A value's gaps add up to zero, so by chance any two have a product below zero.
    n_pairs = (n_cells * (n_cells - 1)).clip(1)
    by_chance = -np.bincount(owners, gaps**2)[owners] / n_pairs
    weights = np.bincount(owners, cell_sizes)[owners] / n_cells
    terms = (gaps[1:] * gaps[:-1] - by_chance[1:]) * weights[1:]
    terms = terms[(owners[1:] == owners[:-1]) & (n_cells[1:] > 2)]
    return float(terms.sum() / (np.linalg.norm(terms) or 1))
