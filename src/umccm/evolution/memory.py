"""The one rule of every budget: a solution is scored, and counted, only once."""

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.hashing import Hashes
from umccm.evolution.objective import Objective

MOST_REMEMBERED = 10**6  # solutions, which take about 100 MB


class Memory:
    """Hands an objective only the components that it has not yet scored."""

    def __init__(self, objective: Objective, budget: int) -> None:
        self._objective = objective
        self._budget = budget
        self._g: dict[int, float] = {}

    def scores(self, components: Indices, keys: Hashes) -> Floats:
        """Return each component's G. Those with equal `keys` are one solution."""
        known, each = self._g, keys.tolist()
        if len(known) > MOST_REMEMBERED:
            known.clear()
        new = {key: position for position, key in enumerate(each) if key not in known}
        if new:
            unscored = components.take(list(new.values()), axis=0)
            g = self._objective.within(self._budget, unscored)
            known.update(zip(new, g.tolist(), strict=True))
        return np.array([known[key] for key in each], float)


class ComponentMemory:
    """A `Memory` for components. Their key is the sum of their selectors' keys."""

    def __init__(
        self, objective: Objective, budget: int, count: int, size: int
    ) -> None:
        self._memory = Memory(objective, budget)
        self._each = np.arange(count)
        self._keys = np.zeros((count, size + 1), np.uint64)  # The last is for ABSENT.
        self._key_source = np.random.default_rng(0)

    def update(self, newest: Indices, keys: Hashes | None) -> None:
        """Note the `newest` selectors. Without `keys`, each is unlike any other."""
        if keys is not None:
            self._keys[:, :-1] = keys
        else:
            new = self._key_source.integers(2**64, size=newest.shape, dtype=np.uint64)
            self._keys[self._each[:, None], newest] = new

    def scores(self, components: Indices) -> Floats:
        """Return each component's G."""
        keys = self._keys[self._each, components].sum(axis=1)
        return self._memory.scores(components, keys)
