"""Patterns that numbering, sorting and exporting leave in a column."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from umccm.core.arrays import Floats
from umccm.core.labels import MAX_CLASSES

FEW = 8  # Values; no pattern shows in fewer.
_FOLLOWING = 0.9  # The correlation from which values merely follow the time.

Codes = NDArray[np.integer[Any]]


def steps_between(values: Floats) -> NDArray[np.int64]:
    """Return the steps between neighbouring values, in their largest common unit."""
    steps = np.diff(np.unique(values.clip(-1e18, 1e18))).astype(np.int64)
    return np.asarray(steps // max(np.gcd.reduce(steps), 1))


def never_collide(values: Floats) -> bool:
    """Measurements as crowded as these would often tie, as birthdays do."""
    steps = steps_between(values)
    ties = len(values) - 1 - len(steps)
    if len(steps) < FEW - 1 or ties > len(values) / 10:
        return False
    if steps.max() == 1:
        return True
    # Where chance puts neighbours 1 to k apart, it makes them tie 1/2k as often.
    k = np.quantile(steps, 0.25, method="lower")
    expected = np.count_nonzero(steps <= k) / (2 * k)
    return bool(expected >= 8 and ties <= expected / 10)


def of_commonest_class(values: Floats, y: Codes) -> Floats:
    """Return the values in the rows of the commonest class."""
    return values[np.flatnonzero(y == np.bincount(y).argmax())]


def one_class_each(codes: Codes, y: Codes) -> bool:
    """Whether the rarer classes' rows share their values with their own class only."""
    rare = np.flatnonzero(y != np.bincount(y).argmax())
    pairs = pd.factorize(codes[rare].astype(np.int64) * MAX_CLASSES + y[rare])[0]
    mates = np.bincount(codes)[codes[rare]] - 1
    alike = np.bincount(pairs)[pairs] - 1
    shares = alike[mates > 0] / mates[mates > 0]
    return len(shares) >= max(4, len(rare) / 2) and bool(shares.mean() >= 0.9)


def in_class_blocks(values: Floats, y: Codes) -> bool:
    """Whether each class has a range of the values to itself."""
    changes = class_changes(values, y)
    counts = np.bincount(y)
    by_chance = len(y) - (counts @ counts) / len(y)
    # Allow for a few labels that were corrected after the numbering.
    few = changes < len(counts) or (
        changes <= 4 * len(counts) and by_chance > 10 * changes
    )
    return bool(few and by_chance > 3 * changes > 0)


def class_changes(values: Floats, y: Codes) -> int:
    """Count the changes of class along rising values."""
    return int(np.count_nonzero(np.diff(y[np.argsort(values)])))


def sorted_by_class(y: Codes) -> bool:
    """Whether the rows come class by class."""
    few_changes = np.count_nonzero(np.diff(y)) <= 4 * (y.max() + 1)
    return bool(few_changes) and in_class_blocks(np.arange(len(y), dtype=float), y)


def bears_on_class(values: Floats, y: Codes) -> bool:
    """Whether some class's mean lies further from that of all than chance allows."""
    counts = np.maximum(np.bincount(y), 1)
    sums = np.bincount(y, values - values.mean())
    return bool((abs(sums) > 3 * values.std() * np.sqrt(counts)).any())


def is_sorted(values: Floats) -> bool:
    """Whether values only rise, or only fall."""
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def follows_rows(values: Floats) -> bool:
    """Whether values rise or fall with the rows, but for some that came in late."""
    values = values[~np.isnan(values)]
    lag = max(1, len(values) // 20)
    steps = values[lag:] - values[:-lag]
    rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(rising, falling) > 19 * min(rising, falling))


def reach(values: Floats) -> float:
    """Return how far it is from the least value to the greatest."""
    values = values[np.isfinite(values)]
    return float(np.ptp(values)) if len(values) else 0.0


def follows(values: Floats, time: Floats) -> bool:
    """Whether some values are little more than the time over again."""
    known = np.isfinite(values) & np.isfinite(time)
    values, time = values[known], time[known]
    if not (reach(values) and reach(time)):
        return False
    return bool(abs(np.corrcoef(values, time)[0, 1]) >= _FOLLOWING)


def evenness(values: Floats) -> float:
    """Return how far values are from filling their range evenly (Kolmogorov)."""
    strays = len(values) // 100
    values = np.sort(values)[strays : len(values) - strays]
    spread = (values - values[0]) / max(np.ptp(values), 1)
    return float(abs(spread - np.linspace(0, 1, len(values))).max())


def is_even(values: Floats) -> bool:
    """Whether values fill their range with no peak or tail."""
    return bool(evenness(values) < max(1.6 / len(values) ** 0.5, 0.03))


def returning_share(codes: Codes, time: Floats) -> float:
    """Return the share of the last quarter's rows whose value the first half had."""
    middle, late = np.quantile(time, [0.5, 0.75])
    seen = np.zeros(codes.max() + 1, bool)
    seen[codes[time <= middle]] = True
    return float(seen[codes[time >= late]].mean()) if late > middle else np.nan
