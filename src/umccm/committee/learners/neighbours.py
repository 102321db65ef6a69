"""Distance-weighted neighbours. No fit makes them, but files of format 1 hold them."""

from dataclasses import dataclass

import numpy as np

from umccm.committee.learners.landmarks import KernelLearner
from umccm.core.arrays import Block, Points
from umccm.core.graph import Tensor
from umccm.core.parts import require


@dataclass(frozen=True)
class Neighbours(KernelLearner):
    """Each stored row votes for its class, with (d² + offset) to the power −2.5."""

    tag = "neighbours"
    offset: float  # keeps the vote of a row at distance 0 finite

    def __call__(self, X: Block, out: Points) -> None:
        squared = self.distances(X) + np.float32(self.offset)
        votes = 1 / (squared * squared * np.sqrt(squared))  # quicker than a power
        self.output(votes, out)  # It adds up each class's votes.
        np.log(out, out=out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        votes = (self.export_distances(X) + self.offset).apply("Pow", -2.5)
        return self.output.export(votes, n_classes).apply("Log")

    def check(self, n_columns: int, n_classes: int) -> None:
        super().check(n_columns, n_classes)
        require(0 < self.offset < 1, "offset")
