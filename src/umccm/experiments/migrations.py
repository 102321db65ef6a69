"""Bring results that an earlier release saved up to today's format.

`run` is here the plain content of `run.json`, and `by_key` has each fit's result.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from umccm.experiments.fold_result import FoldResult
from umccm.experiments.names import ROPE

# Two counts of rows are equal within this relative tolerance, far less than one row.
ROUNDING = 1e-12


def from_format_1(
    run: dict[str, Any], by_key: dict[str, FoldResult]
) -> tuple[dict[str, Any], dict[str, FoldResult]]:
    """Format 1 had one seed per fold, and no grid, budget, kept rows or own scores."""
    datasets = run["datasets"]
    uses_all_rows = {name: _trains_on_the_rest(name, run, by_key) for name in datasets}
    new_by_key = {}
    for fit in run["results"]:
        data, fold = datasets[fit["dataset"]], by_key[fit["key"]]
        fit["seed"] = 0
        fit["random_state"] = data["seeds"][fit["fold"]]
        if not fold.error:
            n_rows = sum(data["counts"]) if uses_all_rows[fit["dataset"]] else np.nan
            fold = _fold_from_format_1(fold, n_rows)
        new_by_key[fit["key"]] = fold
    for method in run["methods"].values():
        method["fitness"] = ""
        method["point"] = None
    run.update(rope=ROPE, seeds=1, max_evaluations=None, grid=[], scores={})
    return run, new_by_key


def from_format_2(run: dict[str, Any]) -> dict[str, Any]:
    """Format 2 gave our encoding to every method that needs numbers."""
    return run | {"preprocessing": "umccm"}


def _fold_from_format_1(fold: FoldResult, n_rows: float) -> FoldResult:
    """Add the counts that it lacks. `n_rows` is training plus test rows, or NaN."""
    scores = fold.scores | {
        "rows_given": n_rows - len(fold.arrays["row"]),
        # A search's count was not saved, and other methods evaluate nothing.
        "n_evaluations": np.nan if fold.history else 0.0,
    }
    # Its histories began after the first population, which is generation 0.
    history = [
        {"generation": number, **entry}
        for number, entry in enumerate(fold.history, start=1)
    ]
    return replace(fold, scores=scores, history=history)


def _trains_on_the_rest(
    name: str, run: dict[str, Any], by_key: dict[str, FoldResult]
) -> bool:
    """Tell whether each fold of a data set trained on all rows that it did not test.

    The training rows were not saved, but their total follows from `test_to_train`. No
    fold can train on more than its other rows, so if the totals agree, each used all.
    """
    data = run["datasets"][name]
    tested_by_fold = {
        fit["fold"]: len(by_key[fit["key"]].arrays["row"])
        for fit in run["results"]
        if fit["dataset"] == name and not fit["error"]
    }
    n_folds, n_rows = len(data["seeds"]), sum(data["counts"])
    n_tested = sum(tested_by_fold.values())
    n_untested = n_folds * n_rows - n_tested
    return bool(np.isclose(n_tested, data["test_to_train"] * n_untested, rtol=ROUNDING))
