"""The `operating_point` parameter, and how a cut on one class's probability decides.

A *cut* is a decision threshold: a row is *flagged* if its probability reaches it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from umccm.core.arrays import Floats
from umccm.core.checks import checked_choice, checked_number

MEASURES = ("recall", "precision", "flag_rate", "cut")

# Probabilities are held within these, so that their log odds are finite.
MIN_PROBABILITY = 1e-30
MAX_PROBABILITY = 1 - 1e-15

# Probability × cost is raised to at least this, as zero cannot be scaled up or down.
MIN_WEIGHTED_PROBABILITY = 1e-200
# The class with the cut wins or loses by at least this relative margin, and never ties.
MIN_LEAD = 1e-9


class OperatingPoint(NamedTuple):
    """What the `operating_point` parameter asks for."""

    measure: str  # one of MEASURES
    value: float
    label: Any  # None for the rare class


def read_request(
    operating_point: Any, costs: Any, classes: Any
) -> OperatingPoint | None:
    """Check the `operating_point` parameter, and return what it asks for."""
    if operating_point is None:
        return None
    keys = list(operating_point) if isinstance(operating_point, Mapping) else []
    measures = [key for key in keys if key != "label"]
    if len(measures) != 1 or measures[0] not in MEASURES:
        raise ValueError(
            f"operating_point must have one of the keys {list(MEASURES)}, as in "
            f'{{"recall": 0.8}}, and perhaps a "label"; got {operating_point!r}'
        )
    has_default_costs = isinstance(costs, str) and costs == "balanced"
    if not has_default_costs:
        raise ValueError(
            "operating_point takes the place of costs; set operating_point=None, or "
            'costs="balanced"'
        )

    label = operating_point.get("label")
    if label is not None:
        checked_choice("the label of operating_point", label, classes.tolist())
    elif len(classes) > 2:
        raise ValueError(
            f"with {len(classes)} classes, operating_point needs a label: one of "
            f"{classes.tolist()}"
        )
    measure = measures[0]
    name = f"operating_point[{measure!r}]"
    value = checked_number(name, operating_point[measure], 0, 1)
    return OperatingPoint(measure, value, label)


def weighted_at_cut(probabilities: Floats, costs: Floats, k: int, cut: float) -> Floats:
    """Return scores (rows, classes) in which class `k` wins if it reaches the cut.

    The other classes score probability × cost. Class `k` scores the best of those times
    its odds ÷ the cut's odds, so that its lead also tells how clear the decision is.
    """
    probability = np.asarray(probabilities)[:, k]
    odds_ratio = np.exp(finite_logit(probability) - finite_logit(cut))
    # At the cut itself the ratio is 1, and rounding must not settle the tie.
    if_flagged = odds_ratio.clip(1 + MIN_LEAD, None)
    if_not_flagged = odds_ratio.clip(None, 1 - MIN_LEAD)
    odds_ratio = np.where(probability >= cut, if_flagged, if_not_flagged)

    weighted = np.maximum(probabilities * costs, MIN_WEIGHTED_PROBABILITY)
    weighted[:, k] = 0
    best_of_others = weighted.max(axis=1)
    weighted[:, k] = best_of_others * odds_ratio
    return weighted


def finite_logit(probabilities: Any) -> Floats:
    """Return log odds, which stay finite at 0 and at 1."""
    return np.asarray(logit(np.clip(probabilities, MIN_PROBABILITY, MAX_PROBABILITY)))
