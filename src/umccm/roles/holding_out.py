"""Which rows a model is not trained on, and as what kind of new row each one counts."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Indices
from umccm.roles.splits import BY_TIME, Splits

TRAINED = -1  # in place of a scenario's number


class Scenario(NamedTuple):
    """A kind of new row, for which there is an estimate."""

    name: str  # "similar", "new <column>" or "later"
    is_new: bool = False  # Training had no row of its group.
    is_later: bool = False  # Its time is beyond training's.


class HoldOut(NamedTuple):
    """For each row of a training table, how one model uses it."""

    scenario: Indices  # the one for which it is held out, by its number; or `TRAINED`
    is_new: Bits  # It is to be encoded as if its group were new.
    is_later: Bits  # It is to be encoded as if its time were beyond training's.

    @classmethod
    def of(
        cls, scenario: Indices, scenarios: list[Scenario], rng: Generator
    ) -> "HoldOut":
        """Train for every scenario: where they differ, half of the rows go each way."""
        is_trained = scenario == TRAINED

        def row_flags(scenario_flags: list[bool]) -> Bits:
            if len(set(scenario_flags)) == 1:
                return np.full(len(scenario), scenario_flags[0])
            tosses = rng.random(len(scenario)) < 0.5
            return np.where(is_trained, tosses, np.array(scenario_flags)[scenario])

        is_new = row_flags([each.is_new for each in scenarios])
        is_later = row_flags([each.is_later for each in scenarios])
        return cls(scenario, is_new, is_later)

    @property
    def is_held_out(self) -> Bits:
        """Whether each row is held out, for any scenario."""
        return np.asarray(self.scenario != TRAINED)

    def keyings(self, splits: Splits) -> list[tuple[Indices, Bits]]:
        """Return pairs: a group key for each row, and a mask of the rows that use it.

        A row must learn nothing from the labels of the rows that share its key.
        """
        # Training rows always keep to the blocks: most new rows will be later ones.
        by_block = (self.is_later | ~self.is_held_out) & (splits.by == BY_TIME)
        keyings = [
            (splits.keys, by_block),
            (splits.groups, ~by_block & self.is_new),
            (splits.copies, ~by_block & ~self.is_new),
        ]
        return [(keys, applies) for keys, applies in keyings if applies.any()]
