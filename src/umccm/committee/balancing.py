"""Learn the class costs under which the held-out rows' G-means is best."""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats
from umccm.core.rows import Rows

MAX_JUDGED_ROWS = 20_000  # For speed, recalls are measured on at most this many rows.

# The costs are found in `N_STEPS` damped steps. The recalls depend on the costs, so a
# full step would overshoot: each goes `STEP_SIZE` of the way, on a log scale.
N_STEPS = 20
STEP_SIZE = 0.3

# A row's vote is shared among the classes by probability × cost to this power. Unlike
# a count of hard decisions, that changes smoothly with the costs.
VOTE_POWER = 4

# With more than two classes, a test set often misses every row of a class with fewer
# than this many rows, which makes G-means zero. If there is such a class, the costs
# follow 1 ÷ recall to this power, to even the recalls out.
TINY_CLASS_ROWS = 50
TINY_CLASS_POWER = 3


def balanced_costs(
    held_out: Floats, rows: Rows, frequencies: Floats, rng: Generator
) -> Floats:
    """Return the costs that serve G-means, given probabilities (classes, rows).

    Costs of 1 ÷ frequency maximise the sum of the recalls. Their product is greatest
    at 1 ÷ (frequency × recall). As the recalls depend on the costs, we iterate.
    """
    drawn = rows.draw_scored(MAX_JUDGED_ROWS, rng)
    drawn = drawn[~np.isnan(held_out[0, drawn])]  # Some rows were never held out.
    sample = rows[drawn]
    # Each class's weights add up to its number of rows.
    weights = sample.balanced_weights() * sample.counts[sample.labels]

    # The votes under costs of 1 ÷ frequency. A row's largest is 1, so none overflows.
    lifts = held_out[:, drawn] / frequencies[:, None]
    votes = (lifts / lifts.max(axis=0)) ** VOTE_POWER
    votes_for_truth = votes[sample.labels, np.arange(len(sample))]

    has_tiny_class = rows.n_classes > 2 and rows.counts.min() < TINY_CLASS_ROWS
    power = TINY_CLASS_POWER if has_tiny_class else 1
    factors = np.ones(rows.n_classes)  # on 1 ÷ frequency
    for _ in range(N_STEPS):
        vote_factors = factors**VOTE_POWER
        hits = votes_for_truth * vote_factors[sample.labels] / (vote_factors @ votes)
        class_hits = np.bincount(sample.labels, hits * weights, rows.n_classes)
        recalls = (class_hits + 1) / (sample.counts + 2)  # Laplace's rule: never 0.
        # The fixed point is factors = 1 ÷ recalls ** power.
        factors = factors ** (1 - STEP_SIZE / power) / recalls**STEP_SIZE
    return factors / frequencies
