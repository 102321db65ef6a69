from types import SimpleNamespace

import numpy as np
import pytest

from umccm import UMCCMSampler
from umccm.core.rows import read_rows
from umccm.evolution.progress import Progress
from umccm.evolution.subsets.adapter import OperatorData
from umccm.evolution.subsets.neighbours import NeighbourObjective
from umccm.evolution.subsets.scout import scout
from umccm.evolution.subsets.search import first_populations
from umccm.evolution.subsets.settings import Settings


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
        data = OperatorData(objective, space, Progress(settings.limits), None)
        selectors, populations = first_populations(data, settings, rng)
        return SimpleNamespace(
            pool=pool,
            space=space,
            objective=objective,
            populations=populations,
            # By stratum, a view of its selectors without their padding.
            selectors=[
                bits[:, : len(stratum.rows)]
                for bits, stratum in zip(selectors.bits, space.strata, strict=True)
            ],
        )

    return start
