"""The base against which invented columns are judged: a few tiny boosted trees.

It is weak on purpose. A close fit would absorb a law such as a × b ÷ c, which is a sum
of logs, and leave no residual for the search to find it by.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from umccm.committee.learners.boosting import from_lightgbm, trained
from umccm.core.arrays import Bits, Floats, Indices, Matrix
from umccm.core.matrices import block, dense
from umccm.core.sampling import inclusion_threshold

N_SPLITS = 22  # All the trees together have this many splits.
# With this many rare rows, the learners' own trees find a plain interaction. The base
# then gets two splits a tree, so that the search does not spend itself on those.
RARE_ROWS_FOR_TWO_SPLITS = 100
SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.5,
    "min_data_in_leaf": 5,
    "lambda_l2": 1,
    "max_bin": 31,
    "min_data_in_bin": 1,
    "bin_construct_sample_cnt": 400,
    "feature_pre_filter": False,  # That sample must not rule a column out.
    "num_threads": 1,
    "force_col_wise": True,  # Otherwise LightGBM times both layouts first.
    "verbose": -1,
}

# A sample has this many other rows for each rare one, but at least `MIN_OTHER_ROWS`.
OTHERS_PER_RARE_ROW = 4
MIN_OTHER_ROWS = 300
MAX_FITTED_ROWS = 1500  # The trees are fitted on at most this many rows.
MAX_POOLED_ROWS = 20_000  # The pool has at most this many rare rows, and other rows.
# Every row's draw weight is its error plus this share of the mean error, so that easy
# rows can be drawn too.
EVEN_SHARE = 0.1


@dataclass(frozen=True)
class BaseModel:
    """The log odds of one class against the rest, for a pool of rows."""

    positions: Indices  # of the pool's rows in the table
    is_rare: Bits
    weights: Floats  # averaging 1 on either side
    log_odds: Floats
    importances: Floats  # of the columns

    @classmethod
    def fit(
        cls,
        X: Matrix,
        columns: Indices,
        sides: tuple[Indices, Indices],
        weights: Floats,
        rng: Generator,
    ) -> Self:
        """Learn to tell the rare rows from the others; `sides` has both."""
        import lightgbm  # Imported late, as predicting does not need it.

        rare, others = (
            rng.choice(side, min(len(side), MAX_POOLED_ROWS), replace=False)
            for side in sides
        )
        positions = np.r_[rare, others]
        is_rare = np.arange(len(positions)) < len(rare)
        weights = np.concatenate(
            [weights[s] / weights[s].mean() for s in (rare, others)]
        )

        n_rare, n_others = _sample_sizes(len(rare), len(others), MAX_FITTED_ROWS)
        fitted_rows = np.r_[:n_rare, len(rare) : len(rare) + n_others]
        values = dense(X, positions[fitted_rows], columns)
        data = lightgbm.Dataset(
            values, is_rare[fitted_rows], weight=weights[fitted_rows], params=SETTINGS
        )
        n_splits = 1 if n_rare < RARE_ROWS_FOR_TWO_SPLITS else 2
        size = {"num_leaves": n_splits + 1, "num_iterations": N_SPLITS // n_splits}
        booster = trained(data, SETTINGS | size)

        logits = np.empty((2, len(positions)), np.float32)
        trees = from_lightgbm(booster.model_to_string(), n_classes=2)
        trees(block(X, positions, columns), logits)
        oversampling = (n_rare / len(rare)) / (n_others / len(others))
        log_odds = logits[1].astype(float) - np.log(oversampling)
        gains = booster.feature_importance("gain")
        return cls(positions, is_rare, weights, log_odds, gains / (gains.sum() or 1))

    def hard_rows(self, most: int, rng: Generator) -> tuple[Indices, Floats]:
        """Draw about `most` rows of the pool by their errors, in random order.

        Returns them with their probability of being rare, given that they were drawn.
        This is local case-control sampling (Fithian and Hastie, 2014).
        """
        n_rare = int(self.is_rare.sum())
        counts = _sample_sizes(n_rare, len(self.is_rare) - n_rare, most)
        probabilities = expit(self.log_odds)
        if_rare = _chances(1 - probabilities, self.is_rare, counts[0])
        if_not = _chances(probabilities, ~self.is_rare, counts[1])
        chances = np.where(self.is_rare, if_rare, if_not)
        drawn = rng.permutation(np.flatnonzero(rng.random(len(chances)) < chances))
        return drawn, expit(self.log_odds + np.log(if_rare / if_not))[drawn]


def _sample_sizes(n_rare: int, n_others: int, most: int) -> tuple[int, int]:
    """Return how many rare and other rows to draw; a third at most are rare."""
    n_rare = min(n_rare, most // 3)
    n_wanted = max(OTHERS_PER_RARE_ROW * n_rare, MIN_OTHER_ROWS)
    return n_rare, min(n_others, n_wanted, most - n_rare)


def _chances(errors: Floats, is_on_side: Bits, count: int) -> Floats:
    """Return the chance that each row would have of being drawn, were it on a side."""
    if count >= np.count_nonzero(is_on_side):
        return np.ones(len(errors))
    draw_weight = errors + EVEN_SHARE * errors[is_on_side].mean()
    threshold = inclusion_threshold(draw_weight[is_on_side], count)
    return np.asarray(-np.expm1(-threshold * draw_weight))
