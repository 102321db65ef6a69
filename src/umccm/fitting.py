"""What the classifiers need to fit, and not to score.

They import this module when they fit, so that a process that only scores never waits
for DEAP, imbalanced-learn, tqdm or scikit-learn's metrics.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from umccm.committee.picking import Picker
from umccm.core.arrays import Floats
from umccm.core.rows import Rows
from umccm.evolution.settings import Settings
from umccm.metrics import g_mean
from umccm.nearest.training import n_generations
from umccm.sampler import UMCCMSampler

_OF_THE_SEARCH = (
    *("operators", "n_subpopulations", "subpopulation_size", "population_size"),
    *("max_iter", "max_evaluations", "max_time", "n_jobs", "verbose"),
)


def picker(sampler: Any, rows: Rows) -> Picker:
    """Check the `sampler` parameter, and return what picks each member's rows."""
    sampler = UMCCMSampler() if sampler is None else sampler
    if not hasattr(sampler, "fit_resample") or isinstance(sampler, type):
        raise ValueError(
            "sampler must be an object with fit_resample, such as UMCCMSampler(); "
            f"got {sampler!r}"
        )
    # A subclass that picks rows in a way of its own is asked as any sampler is.
    searches = isinstance(sampler, UMCCMSampler) and all(
        getattr(type(sampler), name) is getattr(UMCCMSampler, name)
        for name in ("fit", "fit_resample")
    )
    return Picker(sampler, Settings.of(sampler) if searches else None, rows)


def held_out_g_mean(
    held_out: Floats, rows: Rows, cost_weighted: Callable[[Floats], Floats]
) -> float:
    """Return the G-means of the rows that were held out; NaN without two classes."""
    scored = ~np.isnan(held_out[:, 0])
    labels, weights = rows.labels[scored], rows.weights[scored]
    if np.count_nonzero(np.bincount(labels)) < 2:
        warnings.warn(
            "oob_score_ is NaN: a class in a single row or group cannot be both learnt "
            "and held out, and fewer than two other classes are left to score",
            stacklevel=3,
        )
        return np.nan
    decided = cost_weighted(held_out).argmax(axis=1)[scored]
    return g_mean(labels, decided, sample_weight=weights)


def prototype_settings(model: Any, n_classes: int) -> Settings:
    """Check the parameters of the search for prototypes, and return its settings."""
    sampler = UMCCMSampler(**{name: getattr(model, name) for name in _OF_THE_SEARCH})
    if model.max_iter == "auto" and model.max_evaluations is None:
        sampler.set_params(max_iter=n_generations(n_classes))
    settings = Settings.of(sampler)
    # Gains come seldom and late, so a generation without one is no reason to stop.
    operators = replace(settings.operators, keep_size=True)
    return replace(settings, operators=operators, tol=-np.inf)
