"""Measure what has changed since training, in each column and in the model's scores.

An alarm needs a change that is large, and that chance would hardly give anywhere in
the report. `before` has training's shares of the rows, and `now` those of the new rows.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd

from umccm.core.arrays import Bits, Floats, Indices, Table
from umccm.decisions.changes import (
    Change,
    InRemainder,
    MissingShare,
    NewCategories,
    NowCommon,
    OtherUnit,
    OtherWords,
    OutOfRange,
    ShareAtCut,
    category_shift,
    number_shift,
    roundest_factor,
)
from umccm.decisions.cut_table import shares_reaching
from umccm.decisions.distributions import (
    MEDIAN,
    MISSING,
    N_BINS,
    OTHER,
    Distributions,
    category_bins,
    is_span,
    number_bins,
    shares_of_present,
    snapped,
    watched_numbers,
)
from umccm.decisions.operating_points import finite_logit
from umccm.decisions.reference import Reference
from umccm.decisions.significance import LARGE_PSI, ShareTest, psi
from umccm.parsing import frames
from umccm.parsing.categories import UNKNOWN, Categories
from umccm.parsing.cells import Texts
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

# A report on unchanged data raises any alarm with at most this probability.
FALSE_ALARM_RATE = 0.04
# A column is tested for its missing values, its bins, values that training never had,
# and rare values that have become common.
TESTS_PER_COLUMN = 4

# Scores are binned at the cuts that flagged these shares of the held-out rows. The bins
# are finer at the top, where the decisions are made.
SCORE_BIN_FLAG_RATES = np.array(
    [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
)
# A shift of the scores by less than this, in log odds, raises no alarm, because
# held-out scores only approximate the model's own.
SCORE_SLACK = 0.25
# New rows may mix two scenarios, so this many evenly spaced proportions are tried.
N_SCENARIO_MIXES = 11


@dataclass(frozen=True)
class Drift:
    """What was found in a column, or in the scores. NaN means not applicable."""

    psi: float
    changes: list[Change]  # Any of them raises an alarm.
    missing: float = np.nan
    missing_in_training: float = np.nan
    unseen: float = np.nan
    out_of_range: float = np.nan


class _NewRows(NamedTuple):
    """What every column's tests need to know of the rows that are checked."""

    groups: Indices
    level: float  # the significance level of each test

    def test(self, bins: Indices, n_before: float) -> ShareTest:
        return ShareTest.of_rows(bins, self.groups, n_before, self.level)


def column_drift(
    schema: Schema,
    training: Distributions,
    table: Table,
    values: Values,
    groups: Indices,
) -> dict[int, Drift]:
    """Return the drift of each watched column, by its position in the table.

    `values` is what has been read of `table`.
    """
    n_watched = len(training.shares) + len(training.wordings)
    new_rows = _NewRows(groups, _test_level(n_watched))
    drift_by_column = {}
    numbers = watched_numbers(schema, values, training.measured)
    for i, column in enumerate(training.measured.tolist()):
        span = is_span(schema, column)
        drift_by_column[column] = _number_drift(numbers[i], training, i, new_rows, span)
    for i, column in enumerate(training.categorical.tolist()):
        cells = frames.column_of(table, column)
        categories = _read_categories(schema, column, cells, values[column])
        drift_by_column[column] = _category_drift(categories, training, i, new_rows)
    for wording in training.wordings:
        bins = wording.bins(values[wording.column])
        test = new_rows.test(bins, training.n_sampled)
        drift_by_column[wording.column] = _text_drift(
            wording.shares, _shares(bins), test
        )
    return dict(sorted(drift_by_column.items()))


def _test_level(n_columns: int) -> float:
    """Return the Bonferroni-corrected level of a test. The scores count as a column."""
    return FALSE_ALARM_RATE / (TESTS_PER_COLUMN * (n_columns + 1))


def _number_drift(
    numbers: Floats, training: Distributions, i: int, new_rows: _NewRows, span: bool
) -> Drift:
    """Compare numbers with those of the `i`th measured column of training."""
    edges = training.edges[i]
    before = training.shares[i]
    numbers = snapped(numbers, edges)
    bins = number_bins(numbers, edges)
    now = _shares(bins)
    test = new_rows.test(bins, training.n_sampled)

    share_outside = float(np.mean((numbers < edges[0]) | (numbers > edges[-1])))
    # A new number is beyond each end of n others about one time in n.
    expected_outside = min(1, 2 / max(test.n_before, 1))
    had_range = before[MISSING] < 1

    psi_value = psi(before, now)
    changes = _missing_changes(before, now, test)
    if _has_shifted(before, now, test):
        changes.append(_shift_of(numbers, edges, before, test, span))
    elif remainder_drift := _remainder_drift(numbers, training, i, new_rows, span):
        psi_value = max(psi_value, remainder_drift.psi)
        changes += remainder_drift.changes
    elif had_range and test.rose_far(expected_outside, share_outside):
        changes.append(OutOfRange(share_outside))
    return Drift(
        psi_value,
        changes,
        missing=now[MISSING],
        missing_in_training=before[MISSING],
        out_of_range=share_outside,
    )


def _remainder_drift(
    numbers: Floats, training: Distributions, i: int, new_rows: _NewRows, span: bool
) -> Drift | None:
    """If a column was mostly one number, return any change in its other numbers."""
    remainder = training.remainder(i)
    if remainder is None:
        return None
    edges, before = remainder
    dominant = training.edges[i, MEDIAN]
    others = snapped(np.where(numbers == dominant, np.nan, numbers), edges)
    bins = number_bins(others, edges)
    now = _shares(bins)
    test = new_rows.test(bins, training.n_sampled)
    if not _has_shifted(before, now, test):
        return None
    change = _shift_of(others, edges, before, test, span)
    psi_value = psi(shares_of_present(before), shares_of_present(now))
    return Drift(psi_value, [InRemainder(dominant, change)])


def _shift_of(
    numbers: Floats, edges: Floats, before: Floats, test: ShareTest, span: bool
) -> Change:
    """Describe numbers that have shifted. A factor gets only the digits it needs."""
    change = number_shift(numbers[~np.isnan(numbers)], edges, before, span)
    if not isinstance(change, OtherUnit):
        return change

    def undoes_the_shift(factor: float) -> bool:
        bins = number_bins(snapped(numbers / factor, edges), edges)
        return not _has_shifted(before, _shares(bins), test)

    return OtherUnit(roundest_factor(change.factor, undoes_the_shift))


class _CategoryColumn(NamedTuple):
    """A column of categories in the new rows."""

    known: Categories
    texts: Texts
    codes: Indices
    is_missing: Bits
    is_new: Bits  # whether training never had the value, not even once
    new_names: list[str]  # the commonest first


def _read_categories(
    schema: Schema, column: int, cells: pd.Series, codes: Indices
) -> _CategoryColumn:
    """Tell apart what shares the unknown code: new, once seen and missing values."""
    known = schema.known[schema.categorical.searchsorted(column)]
    texts = Texts.of_series(cells)
    _, is_new_text = known.find(texts.distinct, schema.settings.missing)
    is_new = is_new_text[texts.codes] & (codes == UNKNOWN)
    commonest_first = pd.Series(texts.codes[is_new]).value_counts().index
    new_names = texts.distinct.take(np.array(commonest_first)).to_pylist()

    if known.missing_code != UNKNOWN:
        is_missing = codes == known.missing_code
    else:  # Training had no code for missing values, so only the text shows them.
        is_missing = np.asarray(texts.trimmed().distinct, object)[texts.codes] == ""
    return _CategoryColumn(known, texts, codes, is_missing, is_new, new_names)


def _category_drift(
    column: _CategoryColumn, training: Distributions, i: int, new_rows: _NewRows
) -> Drift:
    """Compare categories with those of the `i`th category column of training."""
    common = training.common[i]
    before = training.shares[len(training.measured) + i]
    bins = category_bins(column.codes, common, column.is_missing)
    now = _shares(bins)
    test = new_rows.test(bins, training.n_sampled)

    unseen = float(column.is_new.mean())
    # Good and Turing's estimate: the share of training's values that came just once.
    expected_unseen = min(1, len(column.known.lone) / training.n_rows)
    test_of_unseen = new_rows.test(column.is_new.astype(np.intp), training.n_rows)

    psi_value = psi(before, now)
    changes = _missing_changes(before, now, test)
    if test_of_unseen.rose_far(expected_unseen, unseen):
        changes.append(NewCategories(unseen, column.new_names))
    elif _has_shifted(before, now, test):
        names = [column.known[code] for code in common if code >= 0]
        changes.append(category_shift(names, before, now))
    elif rarer_drift := _rarer_drift(column, bins == OTHER, training, i, new_rows):
        psi_value = max(psi_value, rarer_drift.psi)
        changes += rarer_drift.changes
    return Drift(
        psi_value,
        changes,
        missing=now[MISSING],
        missing_in_training=before[MISSING],
        unseen=unseen,
    )


def _rarer_drift(
    column: _CategoryColumn,
    is_other: Bits,
    training: Distributions,
    i: int,
    new_rows: _NewRows,
) -> Drift | None:
    """Return the change, if one of the values that share a bin has become common."""
    most_before = training.most_of_any_other(i)
    candidates = column.texts.codes[is_other & ~column.is_new]
    if not len(candidates) or not most_before:
        return None
    commonest = int(np.bincount(candidates).argmax())
    is_commonest = column.texts.codes == commonest
    now = float(is_commonest.mean())

    test = new_rows.test(is_commonest.astype(np.intp), training.n_sampled)
    # It was picked from as many as 1 / `most_before` values of that share.
    test = replace(test, level=test.level * most_before)
    if not test.rose_far(most_before, now):
        return None
    name = column.texts.distinct[commonest].as_py()
    psi_value = psi([most_before, 1 - most_before], [now, 1 - now])
    return Drift(psi_value, [NowCommon(name, most_before, now)])


def _text_drift(before: Floats, now: Floats, test: ShareTest) -> Drift:
    """Compare the bins of a column of free text."""
    changes = _missing_changes(before, now, test)
    if _has_shifted(before, now, test):
        common_in_bin = np.linspace(1, 0, MISSING)
        common_before = float(shares_of_present(before) @ common_in_bin)
        common_now = float(shares_of_present(now) @ common_in_bin)
        changes.append(OtherWords(common_before, common_now))
    return Drift(
        psi(before, now),
        changes,
        missing=now[MISSING],
        missing_in_training=before[MISSING],
    )


def _shares(bins: Indices) -> Floats:
    """Return the share of the rows in each bin."""
    return np.bincount(bins, minlength=N_BINS) / len(bins)


def _missing_changes(before: Floats, now: Floats, test: ShareTest) -> list[Change]:
    """Return the change in the share of missing values, if there is one."""
    if test.moved_far(before[MISSING], now[MISSING]):
        return [MissingShare(before[MISSING], now[MISSING])]
    return []


def _has_shifted(before: Floats, now: Floats, test: ShareTest) -> bool:
    """Whether the values that are not missing fall into other bins."""
    test = test.among(1 - before[MISSING], 1 - now[MISSING])
    before = shares_of_present(before)
    now = shares_of_present(now)
    have_values = before.any() and now.any()
    if not have_values or psi(before, now) < LARGE_PSI:
        return False
    return test.moved(_with_running_totals(before), _with_running_totals(now))


def _with_running_totals(shares: Floats) -> Floats:
    """Add the shares below each edge, which show a shift that is slight in each bin.

    The first total and the last two say no more than single bins do, and are left out.
    """
    totals = shares.cumsum()[1:-2]
    return np.concatenate([shares, totals]).clip(0, 1)


def score_drift(
    reference: Reference, k: int, scores: Floats, groups: Indices, n_columns: int
) -> Drift:
    """Compare the probabilities of class `k` with those of the held-out rows.

    Here `before` and `now` are flag rates: the shares that reach some descending cuts.
    `n_columns` is the number of watched columns, which share the false alarms.
    """
    worst, *others = reference.curves
    # The last knot is left out of the search, so that no position lies beyond it.
    knots = np.unique(worst.flag_rates[k, :-1].searchsorted(SCORE_BIN_FLAG_RATES))
    cuts = worst.cuts[k, knots]
    log_odds = finite_logit(scores)
    now = shares_reaching(log_odds, cuts)

    # No mix of two scenarios counts as drift, so we compare with the nearest mix.
    scenario_rates = [worst.flag_rates[k, knots]]
    scenario_rates += [each.flag_rates_at(cuts, k) for each in others]
    if reference.aged_flag_rates is not None:  # Nor does the ageing of a history.
        scenario_rates += list(reference.aged_flag_rates[:, k, knots])
    pairs = combinations_with_replacement(scenario_rates, 2)
    mixes = np.concatenate([np.linspace(*pair, N_SCENARIO_MIXES) for pair in pairs])
    before = min(mixes, key=lambda mix: _psi_of_flag_rates(mix, now))
    psi_value = _psi_of_flag_rates(before, now)
    if psi_value < LARGE_PSI:
        return Drift(psi_value, [])

    bins = (-cuts).searchsorted(-log_odds)  # negated, as the cuts descend
    _, n_held_out = worst.sizes[k]
    test = ShareTest.of_rows(bins, groups, n_held_out, _test_level(n_columns))
    # A change counts only if it would remain, were the cuts off by the slack.
    has_risen = test.rose(before, shares_reaching(log_odds, cuts + SCORE_SLACK))
    has_fallen = test.rose(
        1 - before, 1 - shares_reaching(log_odds, cuts - SCORE_SLACK)
    )
    if not (has_risen or has_fallen):
        return Drift(psi_value, [])
    cut_number = int(np.abs(now - before).argmax())
    return Drift(psi_value, [ShareAtCut(before[cut_number], now[cut_number])])


def _psi_of_flag_rates(before: Floats, now: Floats) -> float:
    """Return the PSI over the bins between the cuts, given the rates at the cuts."""
    return psi(np.diff(before, prepend=0, append=1), np.diff(now, prepend=0, append=1))
