"""The stack of a model with monotone constraints, which rounding cannot breach.

Any stack of two classes rises with each learner's log odds, but only in exact
arithmetic: in floats it may fall back by 10⁻⁷, and take a row back across a cut. This
one computes the same function so that no step can fall:

- Adding, clipping and multiplying by a positive constant are monotone in floats too.
- `exp` and `log` need not be, in their last digit. So their inputs are first rounded to
  a grid, on which one step moves the result by far more than that digit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from umccm.committee.stack import Stack
from umccm.core.arrays import Floats, Points
from umccm.core.graph import Tensor, hstack, total
from umccm.core.parts import require

GRID = 2.0**-22  # It is about the precision of the learners' float32.
# Up to these log odds, a step of the grid moves a learner's floored log odds by 10⁻¹²
# or more. Beyond them, the floor leaves next to nothing to tell apart.
MAX_LEARNER_LOG_ODDS = 16
MAX_LOG_ODDS = 700  # `exp` of it is still finite.


@dataclass(frozen=True)
class MonotoneStack(Stack):
    """A stack of two classes that never falls as a learner's log odds rise."""

    tag = "monotone-stack"

    @classmethod
    def of(cls, stack: Stack) -> Self:
        """Take over the parameters of a fitted stack."""
        return cls(**vars(stack))

    def __call__(self, logits: Points) -> Floats:
        learner_log_odds = (logits[..., 1, :] - logits[..., 0, :]).astype(float)
        odds = np.exp(_on_grid(learner_log_odds, MAX_LEARNER_LOG_ODDS))
        floor = self.floor / 2  # of either class
        floored = np.log((odds * (1 + floor) + floor) / (odds * floor + (1 + floor)))
        balanced = np.full(floored[..., 0, :].shape, self._intercept)
        for learner, weight in enumerate(self.weights):
            balanced += weight * floored[..., learner, :]

        low, middle, high = self.slopes
        rare_log_odds = balanced * self._rare_sign
        calibrated = low * rare_log_odds.clip(None, 0) + middle * rare_log_odds.clip(
            0, self.bend
        )
        calibrated += high * (rare_log_odds - self.bend).clip(0)
        log_odds = calibrated * self._rare_sign + self._prior_log_odds
        against_each = np.stack([log_odds, -log_odds], axis=-2)
        odds_against: Floats = np.exp(_on_grid(against_each, MAX_LOG_ODDS))
        return 1 / (1 + odds_against)

    def export(self, logits: list[Tensor]) -> Tensor:
        learner_log_odds = hstack([each.take([1]) - each.take([0]) for each in logits])
        odds = _export_on_grid(learner_log_odds, MAX_LEARNER_LOG_ODDS).apply("Exp")
        floor = self.floor / 2
        ratio = (odds * (1 + floor) + floor) / (odds * floor + (1 + floor))
        weighted = ratio.apply("Log") * self.weights
        each_learner = [weighted.take([learner]) for learner in range(len(logits))]
        balanced = total(each_learner) + self._intercept

        low, middle, high = self.slopes
        rare_log_odds = balanced * self._rare_sign
        calibrated = (
            rare_log_odds.apply("Min", 0) * low
            + rare_log_odds.clip(0, self.bend) * middle
        )
        calibrated += (rare_log_odds - self.bend).apply("Max", 0) * high
        log_odds = calibrated * self._rare_sign + self._prior_log_odds
        against_each = _export_on_grid(log_odds * [1, -1], MAX_LOG_ODDS)
        return (against_each.apply("Exp") + 1).apply("Reciprocal")

    @property
    def _intercept(self) -> float:
        """Like all log odds here, it is of the second class against the first."""
        return float(self.intercepts[1] - self.intercepts[0])

    @property
    def _prior_log_odds(self) -> float:
        return float(np.log(self.frequencies[1] / self.frequencies[0]))

    @property
    def _rare_sign(self) -> int:
        """The calibration curve takes log odds against the commoner class."""
        return 1 if self.frequencies.argmax() == 0 else -1

    def check(self, n_classes: int) -> None:
        super().check(n_classes)
        require(n_classes == 2, "stack")
        require(min(*self.weights, *self.slopes) >= 0, "stack")


def _on_grid(log_odds: Floats, limit: float) -> Floats:
    n_steps: Floats = np.rint(log_odds.clip(-limit, limit) / GRID)
    return n_steps * GRID


def _export_on_grid(log_odds: Tensor, limit: float) -> Tensor:
    return (log_odds.clip(-limit, limit) / GRID).apply("Round") * GRID
