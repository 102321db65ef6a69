from types import SimpleNamespace

import numpy as np
import pytest

from umccm import UMCCMSampler
from umccm.core.rows import read_rows
from umccm.evolution.neighbours import NeighbourObjective
from umccm.evolution.populations import Populations
from umccm.evolution.scout import scout
from umccm.evolution.settings import Settings


@pytest.fixture
def start():
    """Return a function that sets a search up, and gives its parts."""

    def start(
        X, y, weights=None, groups=None, regularized=False, edit=False, **settings
    ):
        rng = np.random.default_rng(0)
        rows, positions = read_rows(len(y), y, weights, groups)
        targets, alike = np.full(rows.n_classes, rows.counts.min()), np.ones(len(y))
        pool = scout(X.astype(np.float32), positions, rows, targets, rng)
        objective = NeighbourObjective(pool, alike, alike, regularized)
        space = objective.make_space(3, edit, rng)
        sampler = UMCCMSampler(subpopulation_size=4, population_size=6, alpha=0.75)
        settings = Settings.of(sampler.set_params(**settings))
        populations = Populations(space, objective, settings, rng)
        return SimpleNamespace(
            pool=pool, space=space, objective=objective, populations=populations
        )

    return start
