"""Which columns bear on the class in ways that the encoding must provide for."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from umccm.core.arrays import Bits, Floats, Indices
from umccm.parsing.columns import is_whole
from umccm.roles.patterns import MANY_VALUES, reach
from umccm.roles.resemblance import class_resemblance
from umccm.roles.splits import time_blocks

MOST_CODED = 20  # columns; those with the strongest evidence
# A measurement's values can have a little effect of their own, as round sums do. That
# of codes is nearly all their own.
CODES_OWN_SHARE = 0.75

N_PERIODS = 12  # of the time, whose rates are compared
MOST_CHANCE = 1e-4  # that rates differ so much by chance
# The periods' rates must vary by this share of their mean, beyond chance. A long table
# shows even a slight trend, which is not worth a second estimate.
LEAST_VARIATION = 0.25
# The correlation of the periods' rates in two turns of a cycle. Chance gives so much
# once in fifty times. Towards two full turns, which need none, less and less will do.
LEAST_AGREEMENT = 0.6


class Effects(NamedTuple):
    """What held-out evidence says is worth its own class rates."""

    coded: tuple[int, ...] = ()  # the columns whose whole numbers are codes
    has_trend: bool = False  # Class rates change over the rows' time.
    entities: tuple[int, ...] = ()  # the columns that get a history
    changing: tuple[int, ...] = ()  # those among them whose values' rates change


def find_coded(numbers: Floats, is_rare: Bits, groups: Indices) -> list[int]:
    """Return the columns of whole numbers whose values each have their own effect.

    Postcodes do. A curve through a postcode's neighbours says little of it.
    """
    found = []
    for position, values in enumerate(numbers.T):
        if not is_whole(values):
            continue
        is_filled = ~np.isnan(values)
        distinct, codes = np.unique(values[is_filled], return_inverse=True)
        if len(distinct) <= MANY_VALUES:
            continue  # Trees can tell so few apart by themselves.
        resemblance = class_resemblance(codes, is_rare[is_filled], groups[is_filled])
        if resemblance.is_individual and resemblance.own_share >= CODES_OWN_SHARE:
            found.append((resemblance.evidence, position))
    return sorted(position for _, position in sorted(found)[-MOST_CODED:])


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
    is_large = spread >= LEAST_VARIATION * min(is_rare.mean(), 1 - is_rare.mean())
    return bool(is_large and chdtrc(len(sizes) - 1, chi_squared) < MOST_CHANCE)


def recurs(seconds: Floats, cycle: float, is_rare: Bits | None) -> bool:
    """Whether dates support a cycle, such as the year. None may be missing.

    Until it has come round again, a part of a cycle only names an instant. Two full
    turns are enough. With fewer, the stretch that was seen twice must look alike.
    """
    n_turns = reach(seconds) / cycle
    if n_turns >= 2 or n_turns <= 1 or is_rare is None:
        return n_turns >= 2
    turns, phases = divmod((seconds - seconds.min()) / cycle, 1)
    is_twice = phases < n_turns - 1
    periods = (phases[is_twice] / (n_turns - 1) * N_PERIODS).astype(np.intp)
    cells = turns[is_twice].astype(np.intp) * N_PERIODS + periods
    sizes = np.bincount(cells, minlength=2 * N_PERIODS).reshape(2, -1)
    rare = np.bincount(cells, is_rare[is_twice], 2 * N_PERIODS).reshape(2, -1)
    in_both = sizes.all(axis=0)
    if in_both.sum() < N_PERIODS / 2:
        return False
    # Square roots give a high rate as much noise as a low one, and no more weight.
    first, second = np.sqrt(rare[:, in_both] / sizes[:, in_both])
    if not (np.ptp(first) and np.ptp(second)):
        return False
    least = np.interp(n_turns, [1.5, 2], [LEAST_AGREEMENT, 0])
    return bool(np.corrcoef(first, second)[0, 1] >= least)


def _excess_rare_rows(
    periods: Indices, is_rare: Bits, groups: Indices
) -> tuple[Floats, Floats, Indices]:
    """Return each period's rare rows less those expected, its variance, and its rows.

    The variance allows for a group's rows in one period being alike.
    """
    periods = np.unique(periods, return_inverse=True)[1]
    residuals, sizes = is_rare - is_rare.mean(), np.bincount(periods)
    cells = np.unique(groups * len(sizes) + periods, return_inverse=True)[1]
    of_cells = np.bincount(cells, residuals)
    variance_per_row = of_cells @ of_cells / len(periods)
    excess = np.bincount(periods, residuals).astype(float)
    return excess, variance_per_row * sizes, sizes
