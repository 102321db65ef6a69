"""The `costs` parameter: what it costs to miss a row of each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from umccm.core.arrays import Floats
from umccm.core.checks import checked_number

MAX_COST = 1e300  # A larger cost is refused, as sums of costs could overflow.


def cost_of_each(costs: Any, classes: Any, balanced: Floats) -> Floats:
    """Check the `costs` parameter, and return one cost for each class.

    `balanced` is what the model has learnt for ``costs="balanced"``.
    """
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
        checked_number(f"costs[{label!r}]", cost, 0, MAX_COST)
    class_costs = np.array([costs.get(label, 1) for label in labels], float)
    if not class_costs.any():
        raise ValueError(
            "every cost is zero; give at least one class a cost above zero"
        )
    return class_costs
