"""What has changed since training, in figures and in words.

An alarm needs a change that is large, and that chance would hardly give anywhere in
the report.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import hypergeom

from umccm.core.arrays import Bits, Floats, Indices, Table
from umccm.decisions.distributions import (
    MISSING,
    N_BINS,
    OTHER,
    Distributions,
    category_bins,
    is_span,
    number_bins,
    watched_numbers,
)
from umccm.decisions.operating_points import finite_logit
from umccm.decisions.rate_curves import Curves
from umccm.parsing.cells import Texts
from umccm.parsing.names import listed, shown
from umccm.parsing.schema import Schema

CHANCE = 0.04  # at most, that a report on unchanged data raises any alarm
LARGE_PSI, LARGE_PSI_OF_A_SHARE = 0.1, 0.04
LEAST_SHARE = 1e-4  # of a bin, in the index
UNIT_FACTOR = 1.5  # The least that is called another unit.
SCORE_SLACK = 0.25  # of log odds: held-out scores only approximate the model's own
SCORES = "(scores)"
COLUMNS = ["psi", "missing", "missing_in_training", "unseen", "out_of_range", "finding"]
_TOP_SHARES = np.array([0.01, 0.05, *np.arange(1, 10) / 10])


def psi(before: Any, now: Any) -> float:
    """Return the population stability index of two sets of shares.

    >>> round(psi([0.5, 0.5], [0.25, 0.75]), 3)
    0.275
    """
    before, now = np.maximum([before, now], LEAST_SHARE)
    return float((now - before) @ np.log(now / before))


@dataclass(frozen=True)
class _Test:
    """Tells real changes of share from chance, by Fisher's exact test."""

    n_before: float
    n_now: float
    chance: float

    def among(self, before: float, now: float) -> "_Test":
        """Return the test for these shares of the rows."""
        return _Test(self.n_before * before, self.n_now * now, self.chance)

    def rose(self, before: Any, now: Any) -> bool:
        """Whether any of these shares has risen."""
        n_before, n_now = round(self.n_before), round(self.n_now)
        old = np.rint(np.multiply(before, n_before))
        new = np.rint(np.multiply(now, n_now))
        tails = hypergeom.sf(new - 1, n_before + n_now, old + new, n_now)
        return bool(np.min(tails) * np.size(tails) < self.chance / 2)

    def moved(self, before: Any, now: Any) -> bool:
        """Whether any has risen or fallen."""
        return self.rose(before, now) or self.rose(1 - before, 1 - now)

    def moved_far(self, before: float, now: float) -> bool:
        """Whether a single share has changed, and by much."""
        is_large = psi([before, 1 - before], [now, 1 - now]) >= LARGE_PSI_OF_A_SHARE
        return is_large and self.moved(before, now)


def _test(bins: Indices, groups: Indices, n_before: float, chance: float) -> _Test:
    """Count rows for less as far as those of a group fall into the same bins."""
    n_groups, counts = groups.max() + 1, np.bincount(bins, minlength=N_BINS)
    effect, spread = 1.0, counts @ (1 - counts / len(bins))
    if 1 < n_groups < len(groups) and spread > 0:
        table = np.bincount(groups * N_BINS + bins, minlength=n_groups * N_BINS)
        table = table.reshape(n_groups, N_BINS)
        gaps = table - np.outer(table.sum(axis=1), counts / len(bins))
        effect = max(1.0, np.vdot(gaps, gaps) / spread * n_groups / (n_groups - 1))
    return _Test(n_before / effect, len(bins) / effect, chance)


def _shares(bins: Indices) -> Floats:
    return np.bincount(bins, minlength=N_BINS) / len(bins)


def _of_present(shares: Floats) -> Floats:
    return np.asarray(shares[:MISSING] / (shares[:MISSING].sum() or 1))


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def _from_to(before: float, now: float) -> str:
    return f"{percent(now)} of rows, against {percent(before)} in training"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def _missing(before: Floats, now: Floats, test: _Test) -> list[str]:
    if not test.moved_far(before[MISSING], now[MISSING]):
        return []
    if now[MISSING] == 1:
        return ["has gone empty"]
    return [f"is missing in {_from_to(before[MISSING], now[MISSING])}"]


def _has_shifted(before: Floats, now: Floats, test: _Test) -> bool:
    """Whether the values that are there fall into other bins."""
    test = test.among(1 - before[MISSING], 1 - now[MISSING])
    before, now = _of_present(before), _of_present(now)
    if not (before.any() and now.any() and psi(before, now) >= LARGE_PSI):
        return False
    return test.moved(*(np.r_[s, s.cumsum()[1:-2]].clip(0, 1) for s in (before, now)))


def _shift_in_words(numbers: Floats, edges: Floats, before: Floats, span: bool) -> str:
    now = np.quantile(numbers, np.linspace(0, 1, len(edges)), method="lower")
    usable = np.flatnonzero(now[1:-1] * edges[1:-1] > 0) + 1
    factor = np.median(now[usable] / edges[usable]) if len(usable) else 1.0
    if not span and max(factor, 1 / factor) >= UNIT_FACTOR:
        # In another unit, the values go back to where they were when divided.
        gaps = [abs(now / by - edges)[1:-1].sum() for by in (factor, 1)]
        if gaps[0] < 0.3 * min(gaps[1], abs(edges[1:-1]).sum()):
            rounded = _number(float(f"{max(factor, 1 / factor):.2g}"))
            size = f"{rounded} times" if factor > 1 else f"1/{rounded} of"
            return f"is about {size} what it was in training: is it in another unit?"
    # Of a flag or a small count, a share tells more than a range.
    if edges[1] == edges[-2] or (now[[1, -2]] == edges[[1, -2]]).all():
        is_above = np.r_[-np.inf, edges[:-1]] >= edges[:, None]  # (edges, bins)
        old, new = (
            is_above @ _of_present(before),
            (numbers > edges[:, None]).mean(axis=1),
        )
        most = abs(new - old).argmax()
        return f"is above {_number(edges[most])} in {_from_to(old[most], new[most])}"
    ranges = [f"{_number(each[1])} to {_number(each[-2])}" for each in (now, edges)]
    unit = " days from the rows' time" * span
    return f"mostly runs from {ranges[0]}{unit}, against {ranges[1]} in training"


def _number_drift(
    numbers: Floats, edges: Floats, before: Floats, now: Floats, test: _Test, span: bool
) -> dict[str, Any]:
    present = numbers[~np.isnan(numbers)]
    outside = np.mean((numbers < edges[0]) | (numbers > edges[-1]))
    expected = min(1, 2 / max(test.n_before, 1))
    findings = _missing(before, now, test)
    if _has_shifted(before, now, test):
        findings.append(_shift_in_words(present, edges, before, span))
    elif (
        before[MISSING] < 1 and outside > expected and test.moved_far(expected, outside)
    ):
        findings.append(f"is outside training's range in {percent(outside)} of rows")
    return {**_figures(before, now, findings), "out_of_range": outside}


def _figures(before: Floats, now: Floats, findings: list[str]) -> dict[str, Any]:
    return {
        "psi": psi(before, now),
        "missing": now[MISSING],
        "missing_in_training": before[MISSING],
        "finding": ", and ".join(findings),
    }


def _new_and_missing(
    schema: Schema, k: int, column: pd.Series, codes: Indices
) -> tuple[Bits, Bits, list[str]]:
    """Mark a category column's new and missing values; name the commonest new ones."""
    known, texts = schema.known[k], Texts.of_series(column)
    is_new = known.find(texts.distinct, schema.settings.missing)[1][texts.codes]
    is_new &= codes < 0
    is_blank = np.asarray(texts.trimmed().distinct, object)[texts.codes] == ""
    is_missing = codes == 0 if known.missing_code == 0 else is_blank
    commonest = pd.Series(texts.codes[is_new]).value_counts().index
    return is_new, is_missing, texts.distinct.take(np.array(commonest)).to_pylist()


def _category_shift(names: list[str], before: Floats, now: Floats) -> str:
    most = int(abs(_of_present(now) - _of_present(before)).argmax())
    subject = "rarer values make up" if most == OTHER else f"{shown(names[most])} is"
    return f"has another mix: {subject} {_from_to(before[most], now[most])}"


def column_drift(
    schema: Schema, known: Distributions, table: Table, groups: Indices
) -> dict[int, dict[str, Any]]:
    """Return the figures and the finding of each watched column, by its position."""
    values, found = schema.read(table), {}
    chance = _chance(len(known.shares))
    watched = watched_numbers(schema, values, known.measured)
    for i, (j, numbers) in enumerate(
        zip(known.measured.tolist(), watched, strict=True)
    ):
        edges, before = known.edges[i], known.shares[i]
        bins = number_bins(numbers, edges)
        now, test = _shares(bins), _test(bins, groups, known.n_sampled, chance)
        found[j] = _number_drift(numbers, edges, before, now, test, is_span(schema, j))
    for i, j in enumerate(known.categorical.tolist()):
        k, before = (
            int(schema.categorical.searchsorted(j)),
            known.shares[len(watched) + i],
        )
        codes, column = values.codes[:, k], pd.DataFrame(table, copy=False).iloc[:, j]
        is_new, is_missing, new = _new_and_missing(schema, k, column, codes)
        bins = category_bins(codes, known.common[i], is_missing)
        now, test = _shares(bins), _test(bins, groups, known.n_sampled, chance)
        findings, unseen = _missing(before, now, test), float(is_new.mean())
        # As many rows should be new as were alone of their kind in training (Turing).
        expected = min(1, len(schema.known[k].lone) / known.n_rows)
        of_new = _test(is_new.astype(np.intp), groups, known.n_rows, chance)
        if unseen > expected and of_new.moved_far(expected, unseen):
            examples = listed([shown(name) for name in new], 3)
            findings.append(
                f"has new categories in {percent(unseen)} of rows: {examples}"
            )
        elif _has_shifted(before, now, test):
            names = [schema.known[k][code] for code in known.common[i] if code >= 0]
            findings.append(_category_shift(names, before, now))
        found[j] = {**_figures(before, now, findings), "unseen": unseen}
    return dict(sorted(found.items()))


def _chance(n_columns: int) -> float:
    """Share `CHANCE` among three tests of each column, and those of the scores."""
    return CHANCE / (3 * (n_columns + 1))


def score_drift(
    curves: list[Curves], k: int, scores: Floats, groups: Indices, n_columns: int
) -> dict[str, Any]:
    """Compare the probabilities of class `k` with those of the held-out rows.

    Any mix of new and returning values is in order, so the likest one is taken.
    """
    first, last = curves[0], curves[-1]
    knots = np.unique(first.flag_rates[k, :-1].searchsorted(_TOP_SHARES))
    cuts, odds = first.cuts[k, knots], finite_logit(scores)
    now, surely, perhaps = (
        (odds >= cuts[:, None] + slack).mean(axis=1)
        for slack in (0, SCORE_SLACK, -SCORE_SLACK)
    )

    def index_from(shares: Floats) -> float:
        return psi(*(np.diff(each, prepend=0, append=1) for each in (shares, now)))

    ends = first.flag_rates[k, knots], last.flag_rates_at(cuts, k)
    before = min(np.linspace(*ends, 11), key=index_from)
    index = index_from(before)
    bins = (-cuts).searchsorted(-odds)
    test = _test(bins, groups, first.sizes[k, 1], _chance(n_columns))
    finding = ""
    if index >= LARGE_PSI and (
        test.rose(before, surely) or test.rose(1 - before, 1 - perhaps)
    ):
        most = int(abs(now - before).argmax())
        cut = expit(cuts[most])
        finding = f"reach {cut:.2g} in {_from_to(before[most], now[most])}"
    return {"psi": index, "finding": finding}
