"""Find effects that need their own encoding: numbers as categories, trends, cycles."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from umccm.core.arrays import Bits, Floats, Indices
from umccm.parsing.columns import is_whole
from umccm.roles.patterns import MANY_VALUES, reach
from umccm.roles.resemblance import class_resemblance
from umccm.roles.splits import time_blocks

# At most this many columns of numbers are also encoded as categories: those with the
# strongest evidence.
MAX_CODED = 20

# To find a trend or a cycle, the rare rate is compared among this many periods.
N_PERIODS = 12
MAX_P_VALUE = 1e-4  # A trend needs a p-value below this.
# The periods' rates must vary by this share of their mean, beyond chance. A long table
# shows even a slight trend, which is not worth a second estimate.
MIN_VARIATION = 0.25
# A cycle that was seen less than twice counts only if the periods' rates in its two
# turns have at least this correlation, which chance gives once in fifty times.
MIN_AGREEMENT = 0.6
# From this many turns to two, the required correlation falls linearly to zero.
FULL_AGREEMENT_TURNS = 1.5


class Effects(NamedTuple):
    """What held-out evidence says is worth its own class rates."""

    coded: tuple[int, ...] = ()  # the columns whose integers act as categories
    has_trend: bool = False  # Class rates change over the rows' time.
    entities: tuple[int, ...] = ()  # the columns that get a history
    changing: tuple[int, ...] = ()  # those among them whose values' rates change


def find_coded(numbers: Floats, is_rare: Bits, groups: Indices) -> list[int]:
    """Return the columns of whole numbers whose values each have their own effect.

    Postcodes do. A curve through a postcode's neighbours says little of it.
    """
    candidates = []
    for position, values in enumerate(numbers.T):
        if not is_whole(values):
            continue
        is_present = ~np.isnan(values)
        distinct, codes = np.unique(values[is_present], return_inverse=True)
        if len(distinct) <= MANY_VALUES:
            continue  # Trees can tell this few apart by themselves.
        resemblance = class_resemblance(codes, is_rare[is_present], groups[is_present])
        if resemblance.has_own_effects:
            candidates.append((resemblance.evidence, position))
    return sorted(position for _, position in sorted(candidates)[-MAX_CODED:])


def has_trend(time: Floats, is_rare: Bits, groups: Indices) -> bool:
    """Whether the rare rate differs between periods, clearly and by much."""
    is_known = ~np.isnan(time)
    time, is_rare, groups = time[is_known], is_rare[is_known], groups[is_known]
    if not reach(time) or not np.ptp(is_rare.astype(int)):
        return False
    periods = time_blocks(time, N_PERIODS)
    excess, variances, sizes = _excess_rare_rows(periods, is_rare, groups)
    chi_squared = np.sum(excess**2 / variances)
    spread = np.sqrt(np.sum((excess**2 - variances) / sizes).clip(0) / len(time))
    is_large = spread >= MIN_VARIATION * min(is_rare.mean(), 1 - is_rare.mean())
    return bool(is_large and chdtrc(len(sizes) - 1, chi_squared) < MAX_P_VALUE)


def recurs(seconds: Floats, cycle: float, is_rare: Bits | None) -> bool:
    """Whether dates support a cycle, such as the year. None may be missing.

    Until a cycle repeats, a position in it only identifies a moment of training. Two
    full turns are enough. With fewer, the stretch that was seen twice must look alike.
    """
    n_turns = reach(seconds) / cycle
    if n_turns >= 2 or n_turns <= 1 or is_rare is None:
        return n_turns >= 2
    turns, phases = divmod((seconds - seconds.min()) / cycle, 1)
    is_twice = phases < n_turns - 1
    periods = (phases[is_twice] / (n_turns - 1) * N_PERIODS).astype(np.intp)
    cells = turns[is_twice].astype(np.intp) * N_PERIODS + periods
    sizes = np.bincount(cells, minlength=2 * N_PERIODS).reshape(2, -1)
    n_rare = np.bincount(cells, is_rare[is_twice], 2 * N_PERIODS).reshape(2, -1)
    in_both = sizes.all(axis=0)
    if in_both.sum() < N_PERIODS / 2:
        return False
    # The square root stabilises the variance, so that high rates do not dominate.
    first, second = np.sqrt(n_rare[:, in_both] / sizes[:, in_both])
    if not (np.ptp(first) and np.ptp(second)):
        return False
    min_correlation = np.interp(n_turns, [FULL_AGREEMENT_TURNS, 2], [MIN_AGREEMENT, 0])
    return bool(np.corrcoef(first, second)[0, 1] >= min_correlation)


def _excess_rare_rows(
    periods: Indices, is_rare: Bits, groups: Indices
) -> tuple[Floats, Floats, Indices]:
    """Return each period's rare rows less those expected, its variance, and its rows.

    The variance allows for a group's rows in one period being alike.
    """
    periods = np.unique(periods, return_inverse=True)[1]
    residuals, sizes = is_rare - is_rare.mean(), np.bincount(periods)
    cells = np.unique(groups * len(sizes) + periods, return_inverse=True)[1]
    cell_residuals = np.bincount(cells, residuals)
    variance_per_row = cell_residuals @ cell_residuals / len(periods)
    excess = np.bincount(periods, residuals).astype(float)
    return excess, variance_per_row * sizes, sizes
