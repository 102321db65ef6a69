"""What the classifiers need to fit, and not to score.

They import this module when they fit, so that a process that only scores never waits
for DEAP, imbalanced-learn, tqdm or scikit-learn's metrics.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from umccm.committee.defaults import ROW_GENERATIONS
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
    """Validate the `sampler` parameter, and return what picks each member's rows."""
    sampler = UMCCMSampler(max_iter=ROW_GENERATIONS) if sampler is None else sampler
    if not hasattr(sampler, "fit_resample") or isinstance(sampler, type):
        raise ValueError(
            "sampler must be an object with fit_resample, such as UMCCMSampler(); "
            f"got {sampler!r}"
        )
    # With settings, the picker runs our search directly. With None, it treats the
    # sampler as a black box and calls its `fit_resample`.
    settings = Settings.of(sampler) if _runs_our_search(sampler) else None
    return Picker(sampler, settings, rows)


def _runs_our_search(sampler: Any) -> bool:
    """Whether it is our sampler, and no subclass that picks rows in its own way."""
    sampler_type = type(sampler)
    return (
        issubclass(sampler_type, UMCCMSampler)
        and sampler_type.fit is UMCCMSampler.fit
        and sampler_type.fit_resample is UMCCMSampler.fit_resample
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
    # This sampler is never fitted. It supplies the defaults of the other parameters.
    settings = Settings.of(UMCCMSampler(**parameters))
    # The user asked for exact numbers of prototypes and columns, so crossover and
    # mutation must preserve them, even with `operators="paper"`.
    operators = replace(settings.operators, keep_size=True)
    # Turn early stopping off: improvements are rare, and often come late.
    limits = replace(settings.limits, tol=-np.inf)
    return replace(settings, operators=operators, limits=limits)
