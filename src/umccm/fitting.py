"""What the classifiers need to fit, and not to score.

They import this module when they fit, so that a process that only scores never waits
for DEAP, imbalanced-learn, tqdm or scikit-learn's metrics.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from umccm.committee.estimates import CostWeighted, estimate
from umccm.committee.out_of_fold import HeldOut, estimates_table
from umccm.committee.picking import Picker
from umccm.core.rows import Rows
from umccm.evolution.subsets.settings import Settings
from umccm.nearest.training import n_generations
from umccm.sampler import UMCCMSampler

# The parameters that the prototype classifier has in common with the sampler.
_SEARCH_PARAMETERS = (
    "operators",
    "n_subpopulations",
    "subpopulation_size",
    "population_size",
    "max_iter",
    "max_evaluations",
    "max_time",
    "n_jobs",
    "verbose",
)


def picker(sampler: Any, rows: Rows) -> Picker:
    """Check the `sampler` parameter, and return what picks each member's rows."""
    sampler = UMCCMSampler() if sampler is None else sampler
    if not hasattr(sampler, "fit_resample") or isinstance(sampler, type):
        raise ValueError(
            "sampler must be an object with fit_resample, such as UMCCMSampler(); "
            f"got {sampler!r}"
        )
    settings = Settings.of(sampler) if _runs_our_search(sampler) else None
    return Picker(sampler, settings, rows)


def _runs_our_search(sampler: Any) -> bool:
    """Whether it is our sampler, and no subclass that picks rows in its own way."""
    kind = type(sampler)
    return (
        issubclass(kind, UMCCMSampler)
        and kind.fit is UMCCMSampler.fit
        and kind.fit_resample is UMCCMSampler.fit_resample
    )


def estimates(
    held_out: list[HeldOut], rows: Rows, weighted: CostWeighted
) -> tuple[pd.DataFrame, HeldOut]:
    """Return the table for `estimates_`, and the scenario of the lowest G-means."""
    scores = {each.scenario.name: estimate(each, rows, weighted) for each in held_out}
    table = estimates_table(scores)
    if table["g_mean"].isna().all():
        warnings.warn(
            "oob_score_ is NaN: a class in a single row or group cannot be both learnt "
            "and held out, and fewer than two other classes are left to score",
            stacklevel=3,  # the caller of `fit`
        )
        return table, held_out[0]
    return table, held_out[table["g_mean"].argmin()]


def prototype_settings(model: Any, n_classes: int) -> Settings:
    """Check the parameters of the search for prototypes, and return its settings."""
    parameters = {name: getattr(model, name) for name in _SEARCH_PARAMETERS}
    if model.max_iter == "auto" and model.max_evaluations is None:
        parameters["max_iter"] = n_generations(n_classes)
    settings = Settings.of(UMCCMSampler(**parameters))
    # The numbers of prototypes and columns hold under any operators.
    operators = replace(settings.operators, keep_size=True)
    # Gains come seldom and late, so a generation without one is no reason to stop.
    limits = replace(settings.limits, tol=-np.inf)
    return replace(settings, operators=operators, limits=limits)
