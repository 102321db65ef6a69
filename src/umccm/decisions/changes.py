"""The ways in which a column may have changed, and which one describes a shift best.

`before` is always of training, and `now` of the new rows. Unless a field says
otherwise, they are shares of the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from umccm.core.arrays import Floats
from umccm.decisions.distributions import OTHER, shares_of_present

# A column may have changed its unit of measurement, as from kg to lb, only if its
# deciles have grown or shrunk by at least this factor.
MIN_UNIT_FACTOR = 1.5
# Dividing by that factor must leave at most this share of the deciles' change.
MAX_GAP_LEFT_BY_UNIT = 0.3
# A factor may be rounded to a power of ten that is at most this many times off.
MAX_RATIO_TO_POWER_OF_TEN = 1.5

# Positions among a column's edges, which are its minimum, deciles and maximum.
_DECILES = slice(1, -1)
_OUTER_DECILES = [1, -2]


@dataclass(frozen=True)
class MissingShare:
    """Values are missing more often, or less."""

    before: float
    now: float


@dataclass(frozen=True)
class OtherUnit:
    """The numbers are training's times a factor, as in another unit of measurement."""

    factor: float


@dataclass(frozen=True)
class ShareAbove:
    """The share of the non-missing numbers that is above some value has changed."""

    value: float
    before: float
    now: float


@dataclass(frozen=True)
class OtherRange:
    """The range from the first decile to the ninth has moved."""

    before: tuple[float, float]
    now: tuple[float, float]
    is_span: bool  # whether they are a date's days from the rows' time


@dataclass(frozen=True)
class OutOfRange:
    """Many numbers lie beyond the least and the greatest of training."""

    now: float


@dataclass(frozen=True)
class NewCategories:
    """Many rows have categories that training never had."""

    now: float
    names: list[str]  # the commonest first


@dataclass(frozen=True)
class OtherMix:
    """The known categories have other shares; this one's has moved the most."""

    name: str | None  # None for all the rarer categories together
    before: float
    now: float


@dataclass(frozen=True)
class OtherWords:
    """Training's common words make up another share of the average text."""

    before: float
    now: float


@dataclass(frozen=True)
class NowCommon:
    """A category that was one of the rarer ones has a large share."""

    name: str
    most_before: float  # Its own share in training is not kept.
    now: float


@dataclass(frozen=True)
class InRemainder:
    """Most rows had one number, and the other numbers have changed."""

    dominant: float
    change: "Change"


@dataclass(frozen=True)
class ShareAtCut:
    """The share of the model's scores that reaches some cut has changed."""

    before: float
    now: float


Change: TypeAlias = (
    MissingShare
    | OtherUnit
    | ShareAbove
    | OtherRange
    | OutOfRange
    | NewCategories
    | OtherMix
    | OtherWords
    | NowCommon
    | InRemainder
    | ShareAtCut
)


def number_shift(
    numbers: Floats, edges: Floats, before: Floats, is_span: bool
) -> Change:
    """Describe how numbers, none of them missing, differ from training's.

    `edges` (N_EDGES,) are training's minimum, deciles and maximum, and `before`
    (N_BINS,) has training's share of the rows in each bin.
    """
    edges_now = np.quantile(numbers, np.linspace(0, 1, len(edges)), method="lower")
    if not is_span:  # Days between dates have no other unit.
        factor = _unit_factor(edges[_DECILES], edges_now[_DECILES])
        if factor is not None:
            return OtherUnit(factor)

    low_before, high_before = edges[_OUTER_DECILES]
    low_now, high_now = edges_now[_OUTER_DECILES]
    # For a binary column or a small count, a share tells more than a range.
    if low_before == high_before or (low_before, high_before) == (low_now, high_now):
        return _most_changed_share_above(numbers, edges, before)
    return OtherRange((low_before, high_before), (low_now, high_now), is_span)


def _unit_factor(before: Floats, now: Floats) -> float | None:
    """Return the factor between training's deciles and the new, if a large one fits."""
    have_one_sign = now * before > 0
    if not have_one_sign.any():
        return None
    factor = float(np.median(now[have_one_sign] / before[have_one_sign]))
    if max(factor, 1 / factor) < MIN_UNIT_FACTOR:
        return None

    # In another unit, the values go back to where they were when divided. A huge factor
    # would close most of any gap, so what is left must be small beside the values too.
    gap = np.abs(now - before).sum()
    gap_left = np.abs(now / factor - before).sum()
    factor_explains_gap = gap_left < MAX_GAP_LEFT_BY_UNIT * min(
        gap, np.abs(before).sum()
    )
    return factor if factor_explains_gap else None


def roundest_factor(estimate: float, fits: Callable[[float], bool]) -> float:
    """Round a unit's factor to as few digits as still fit the numbers.

    If none fits, the column has changed in other ways too, and one digit is all that is
    known. A factor below 1 is rounded as its reciprocal.

    >>> roundest_factor(110, lambda factor: 90 < factor < 130)
    100.0
    >>> roundest_factor(2.204, lambda factor: 2.1 < factor < 2.3)
    2.2
    """
    size = max(estimate, 1 / estimate)
    sizes = [float(f"{size:.{n_digits}g}") for n_digits in (1, 2)]
    power_of_ten = 10.0 ** round(np.log10(size))
    if max(power_of_ten / size, size / power_of_ten) < MAX_RATIO_TO_POWER_OF_TEN:
        sizes.insert(0, power_of_ten)
    factors = [each if estimate > 1 else 1 / each for each in sizes]
    with_one_digit = factors[-2]
    return next(filter(fits, factors), with_one_digit)


def _most_changed_share_above(
    numbers: Floats, edges: Floats, before: Floats
) -> ShareAbove:
    """Find the edge above which the share of the numbers has changed the most."""
    # No bin starts at the maximum: the top bin has all above the ninth decile.
    bin_starts = np.concatenate([[-np.inf], edges[:-1]])
    is_bin_above = bin_starts >= edges[:, None]  # (edges, bins of non-missing values)
    above_before = is_bin_above @ shares_of_present(before)  # (edges,)
    above_now = (numbers > edges[:, None]).mean(axis=1)
    edge = np.abs(above_now - above_before).argmax()
    return ShareAbove(edges[edge], above_before[edge], above_now[edge])


def category_shift(names: list[str], before: Floats, now: Floats) -> OtherMix:
    """Find the bin whose share has moved the most. `names` are the bins' categories."""
    moves = np.abs(shares_of_present(now) - shares_of_present(before))
    top_bin = int(moves.argmax())
    return OtherMix(
        None if top_bin == OTHER else names[top_bin], before[top_bin], now[top_bin]
    )
