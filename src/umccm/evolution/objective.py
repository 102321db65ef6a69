"""What the search maximises, and its budget."""

from abc import ABC, abstractmethod

import numpy as np

from umccm.core.arrays import Floats, Indices

ABSENT = -1  # A component with this gene takes nothing from that subpopulation.
UNSCORED = -np.inf  # This stands in for G once the budget is spent.


class Objective(ABC):
    """Measures G, the quality of a component. For rows, it is their G-means."""

    n_evaluations = 0

    @abstractmethod
    def __call__(self, components: Indices) -> Floats:
        """Return G for each component, and add to `n_evaluations` what that cost."""

    def within(self, budget: int, components: Indices) -> Floats:
        """Return G for components until `budget` is spent; the rest are `UNSCORED`."""
        if len(components) <= budget - self.n_evaluations:
            return self(components)
        g = np.full(len(components), UNSCORED)
        start = 0
        # A component that the objective has cached costs nothing, so more may fit.
        while start < len(components) and self.n_evaluations < budget:
            stop = start + budget - self.n_evaluations
            g[start:stop] = self(components[start:stop])
            start = stop
        return g
