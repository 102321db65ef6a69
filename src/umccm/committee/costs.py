"""The cost of missing each class, which turns probabilities into decisions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats
from umccm.core.checks import checked_number
from umccm.core.rows import Rows

JUDGED_ROWS = 20_000
# Among several classes, a test often misses one this small, which makes G-means zero.
# Then recalls are evened out further than the greatest product would have them.
TINY_CLASS, EVENING_POWER = 50, 3
N_STEPS, STEP = 20, 0.3  # Each goes that share of the way, in logs.
SHARPNESS = 4  # A row is a hit for each class by its probability × cost to this power.


def balanced_costs(
    held_out: Floats, rows: Rows, frequencies: Floats, rng: Generator
) -> Floats:
    """Return the costs that serve G-means, given probabilities (classes, rows).

    1 ÷ frequency maximises the sum of the recalls. Their product is greatest at
    1 ÷ (frequency × recall), which we reach in damped steps, counting hits softly.
    """
    some = rows.draw_scored(JUDGED_ROWS, rng)
    some = some[~np.isnan(held_out[0, some])]
    seen, ratios = rows[some], held_out[:, some] / frequencies[:, None]
    sharp = (ratios / ratios.max(axis=0)) ** SHARPNESS
    of_own_class = sharp[seen.labels, np.arange(len(some))]
    counted = seen.balanced_weights() * seen.counts[seen.labels]
    factors = np.ones(rows.n_classes)
    is_at_risk = rows.n_classes > 2 and rows.counts.min() < TINY_CLASS
    power = EVENING_POWER if is_at_risk else 1
    for _ in range(N_STEPS):
        powers = factors**SHARPNESS
        hits = of_own_class * powers[seen.labels] / (powers @ sharp)
        found = np.bincount(seen.labels, hits * counted, rows.n_classes)
        recalls = (found + 1) / (seen.counts + 2)
        factors = factors ** (1 - STEP / power) / recalls**STEP
    return factors / frequencies


def cost_of_each(costs: Any, classes: Any, balanced: Floats) -> Floats:
    """Check the `costs` parameter, and return one cost a class."""
    if isinstance(costs, str) and costs in ("balanced", "equal"):
        return balanced if costs == "balanced" else np.ones(len(classes))
    if not isinstance(costs, Mapping):
        raise ValueError(
            f'costs must be "balanced", "equal" or {{label: cost}}; got {costs!r}'
        )
    labels = classes.tolist()
    for label, cost in costs.items():
        if label not in labels:
            raise ValueError(f"costs names {label!r}; the classes are {labels}")
        checked_number(f"costs[{label!r}]", cost, 0, 1e300)
    each = np.array([costs.get(label, 1) for label in labels], float)
    if not each.any():
        raise ValueError(
            "every cost is zero; give at least one class a cost above zero"
        )
    return each
