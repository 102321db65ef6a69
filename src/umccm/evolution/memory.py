"""A cache of scores, so that a solution is evaluated, and counted, only once."""

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.hashing import Hashes
from umccm.evolution.objective import Objective

# The cache is emptied once it holds more solutions than this, which take about 100 MB.
MAX_REMEMBERED = 10**6


class Memory:
    """Hands an objective only the components that it has not yet scored."""

    def __init__(self, objective: Objective, budget: int) -> None:
        self._objective = objective
        self._budget = budget
        self._g: dict[int, float] = {}

    def scores(self, components: Indices, keys: Hashes) -> Floats:
        """Return each component's G. Those with equal `keys` are one solution."""
        cache, key_list = self._g, keys.tolist()
        if len(cache) > MAX_REMEMBERED:
            cache.clear()
        new_positions = {key: i for i, key in enumerate(key_list) if key not in cache}
        if new_positions:
            unscored = components.take(list(new_positions.values()), axis=0)
            g = self._objective.within(self._budget, unscored)
            cache.update(zip(new_positions, g.tolist(), strict=True))
        return np.array([cache[key] for key in key_list], float)


class ComponentMemory:
    """A `Memory` for components. Their key is the sum of their selectors' keys."""

    def __init__(
        self, objective: Objective, budget: int, count: int, size: int
    ) -> None:
        self._memory = Memory(objective, budget)
        self._subpopulations = np.arange(count)
        self._keys = np.zeros((count, size + 1), np.uint64)  # The last is for ABSENT.
        self._key_source = np.random.default_rng(0)

    def update(self, newest: Indices, keys: Hashes | None) -> None:
        """Store all selectors' `keys`. If None, the `newest` get random keys."""
        if keys is not None:
            self._keys[:, :-1] = keys
        else:
            fresh = self._key_source.integers(2**64, size=newest.shape, dtype=np.uint64)
            self._keys[self._subpopulations[:, None], newest] = fresh

    def scores(self, components: Indices) -> Floats:
        """Return each component's G."""
        keys = self._keys[self._subpopulations, components].sum(axis=1)
        return self._memory.scores(components, keys)
