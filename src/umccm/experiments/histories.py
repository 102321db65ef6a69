"""Read the progress of a fitted method's searches from its `history_`."""

from typing import Any, TypeAlias

import numpy as np
from sklearn.pipeline import Pipeline

Generation: TypeAlias = dict[str, float]  # some of `HISTORY_COLUMNS`

# A `history_` counts as a search's only if it has these keys: other estimators use that
# name for their training losses.
FITNESS_COLUMNS = ("best_fitness", "mean_fitness")
HISTORY_COLUMNS = ("generation", *FITNESS_COLUMNS, "g_mean", "n_kept", "n_evaluations")


def history_of(estimator: Any) -> list[Generation]:
    """Return each generation of its search; for an ensemble, of its first member's."""
    searches = _searches(estimator)
    if not searches:
        return []
    history = []
    for number, entry in enumerate(searches[0]):
        # The entry's own number of its generation, if it has one, replaces ours.
        generation: Generation = {"generation": number}
        generation |= {
            key: float(entry[key]) for key in HISTORY_COLUMNS if key in entry
        }
        history.append(generation)
    return history


def n_evaluations_of(estimator: Any) -> float:
    """Return how many subsets all its searches evaluated; NaN if they do not say."""
    if hasattr(estimator, "n_evaluations_"):
        return float(estimator.n_evaluations_)
    # A history counts from the start of its search, so its last entry has the total.
    last_entries = [search[-1] for search in _searches(estimator) if search]
    return float(sum(entry.get("n_evaluations", np.nan) for entry in last_entries))


def _searches(estimator: Any) -> list[list[dict[str, Any]]]:
    """Return a history for each search: its own, its members' or its steps'."""
    if isinstance(estimator, Pipeline):
        return [search for _, step in estimator.steps for search in _searches(step)]
    history = getattr(estimator, "history_", None)
    if not isinstance(history, list):
        return []
    is_ensemble = all(isinstance(entry, list) for entry in history)
    searches = history if is_ensemble else [history]
    return [list(filter(_is_generation, search)) for search in searches]


def _is_generation(entry: Any) -> bool:
    return isinstance(entry, dict) and all(key in entry for key in FITNESS_COLUMNS)
