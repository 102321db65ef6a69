"""The ways in which a column may have changed, and which one describes a shift best.

`before` is always of training, and `now` of the new rows. Unless a field says
otherwise, they are shares of the rows.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from umccm.core.arrays import Floats
from umccm.decisions.distributions import OTHER, shares_of_present

MIN_UNIT_FACTOR = 1.5  # The least that is called another unit.
# Dividing by that factor must leave at most this share of the deciles' change.
MAX_GAP_LEFT_BY_UNIT = 0.3

# Among a column's edges, which also have its least and its greatest value.
_DECILES = slice(1, -1)
_OUTER_DECILES = [1, -2]


@dataclass(frozen=True)
class MissingShare:
    """Values are missing more often, or less."""

    before: float
    now: float


@dataclass(frozen=True)
class OtherUnit:
    """The numbers are training's times a factor."""

    factor: float


@dataclass(frozen=True)
class ShareAbove:
    """Another share of the numbers that are there is above some value."""

    value: float
    before: float
    now: float


@dataclass(frozen=True)
class OtherRange:
    """The numbers from the first decile to the last lie elsewhere."""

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
    """Another share of the model's scores reaches some probability."""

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

    `edges` and `before` are training's edges of the bins, and its shares in them.
    """
    new_edges = np.quantile(numbers, np.linspace(0, 1, len(edges)), method="lower")
    if not is_span:  # Days between dates have no other unit.
        factor = _unit_factor(edges[_DECILES], new_edges[_DECILES])
        if factor is not None:
            return OtherUnit(factor)

    old_low, old_high = edges[_OUTER_DECILES]
    new_low, new_high = new_edges[_OUTER_DECILES]
    # Of a flag or a small count, a share tells more than a range.
    if old_low == old_high or (old_low, old_high) == (new_low, new_high):
        return _most_changed_share_above(numbers, edges, before)
    return OtherRange((old_low, old_high), (new_low, new_high), is_span)


def _unit_factor(old: Floats, new: Floats) -> float | None:
    """Return the factor that takes the old deciles to the new, if a large one does."""
    have_one_sign = new * old > 0
    if not have_one_sign.any():
        return None
    factor = float(np.median(new[have_one_sign] / old[have_one_sign]))
    if max(factor, 1 / factor) < MIN_UNIT_FACTOR:
        return None

    # In another unit, the values go back to where they were when divided. A huge factor
    # would close most of any gap, so what is left must be small beside the values too.
    gap = np.abs(new - old).sum()
    gap_left = np.abs(new / factor - old).sum()
    goes_back = gap_left < MAX_GAP_LEFT_BY_UNIT * min(gap, np.abs(old).sum())
    return factor if goes_back else None


def _most_changed_share_above(
    numbers: Floats, edges: Floats, before: Floats
) -> ShareAbove:
    """Find the edge above which the share of the numbers has changed the most."""
    lower_ends = np.concatenate([[-np.inf], edges[:-1]])  # of the bins
    is_bin_above = lower_ends >= edges[:, None]  # (edges, bins)
    old = is_bin_above @ shares_of_present(before)
    new = (numbers > edges[:, None]).mean(axis=1)
    most = np.abs(new - old).argmax()
    return ShareAbove(edges[most], old[most], new[most])


def category_shift(names: list[str], before: Floats, now: Floats) -> OtherMix:
    """Find the bin whose share has moved the most. `names` are the bins' categories."""
    moves = np.abs(shares_of_present(now) - shares_of_present(before))
    most = int(moves.argmax())
    return OtherMix(None if most == OTHER else names[most], before[most], now[most])
