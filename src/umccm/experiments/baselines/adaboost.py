"""Freund and Schapire's AdaBoost.M2, which weighs pairs of a row and a wrong class."""

from collections.abc import Callable

import numpy as np

from umccm.core.arrays import Floats
from umccm.core.rows import Rows

# A learner's pseudo-loss is clipped to this range. The floor keeps a perfect learner's
# weight finite, and the ceiling is the loss of random guessing.
MIN_LOSS = 1e-10
CHANCE_LOSS = 0.5


def boost(rows: Rows, n_rounds: int, add_learner: Callable[[Floats], Floats]) -> Floats:
    """Return each learner's weight in the vote.

    `add_learner` fits one, given the rows' weights, and returns its probabilities for
    all the rows. The weights have a mean of 1, as a learner may take them for counts.
    """
    is_true_class = rows.labels[:, None] == np.arange(rows.n_classes)
    mistake_weights = 1.0 - is_true_class
    vote_weights = np.zeros(n_rounds)
    for number in range(n_rounds):
        mistake_weights /= mistake_weights.sum()
        probabilities = add_learner(mistake_weights.sum(axis=1) * len(rows))

        # 0 if the learner is sure of the true class, and 1 if of this wrong one.
        true_probability = probabilities[is_true_class][:, None]
        losses = (1 - true_probability + probabilities) / 2
        # A learner no better than chance gets no vote, and changes no weight.
        loss = np.clip((mistake_weights * losses).sum(), MIN_LOSS, CHANCE_LOSS)
        vote_weights[number] = np.log((1 - loss) / loss)
        # The mistakes that this learner avoids count less from now on.
        mistake_weights *= np.exp(-vote_weights[number] * (1 - losses))
    if not vote_weights.any():  # None beat chance, but there must be a vote.
        return np.ones(n_rounds)
    return vote_weights
