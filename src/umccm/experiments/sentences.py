"""Say in words what a comparison found, and what its reader should know."""

from collections import defaultdict

import numpy as np
import pandas as pd

from umccm.experiments.fold_result import FoldResult
from umccm.experiments.names import Metric
from umccm.experiments.records import FitRecord, Run
from umccm.experiments.statistics import SIGNIFICANCE_LEVEL, round_off

VERDICT_WORDS = {
    "better": "better than",
    "worse": "worse than",
    "undecided": "not shown to differ from",
}


def unranked(failures: pd.DataFrame, n_datasets: int) -> str:
    """Name the methods that failed on some of the data sets that are compared."""
    clauses = []
    for method, datasets in failures.groupby("method", sort=False)["dataset"]:
        is_one = len(datasets) == 1
        where = datasets.iloc[0] if is_one else f"{len(datasets)} of {n_datasets} sets"
        clauses.append(f"{method} (on {where})")
    return f"Failed, and not ranked: {', '.join(clauses)}."


def best(table: pd.DataFrame, metric: Metric) -> str:
    """Name the methods with the best mean."""
    means = round_off(metric.sign * table.mean())
    leaders = list(means.index[means == means.max()])
    where = (
        f"on {table.index[0]}" if len(table) == 1 else f"over {len(table)} data sets"
    )
    verb = "has" if len(leaders) == 1 else "tie for"
    score = f"{table[leaders[0]].mean():.{metric.decimals}f}"
    return f"{', '.join(leaders)} {verb} the best mean {metric.title} {where}: {score}."


def ranks_differ(friedman_p: float, iman_davenport_p: float) -> list[str]:
    """Say whether the methods differ at all, if that could be tested."""
    if np.isnan(friedman_p):
        return []
    found = "differ" if friedman_p < SIGNIFICANCE_LEVEL else "are not shown to differ"
    return [
        f"The methods' ranks {found} (Friedman test, p = {friedman_p:.2g}; Iman and "
        f"Davenport's test gives p = {iman_davenport_p:.2g})."
    ]


def against_control(tests: pd.DataFrame, control: str, n_datasets: int) -> list[str]:
    """Sum up `Comparison.significance`, and say if the data sets are too few for it."""
    if tests["p_holm"].isna().all():
        needs = "two methods, and two folds on which their gap differs"
        return [f"{control} is not tested: that takes {needs}."]
    clauses = []
    for verdict, words in VERDICT_WORDS.items():
        rivals = tests.index[tests["verdict"] == verdict]
        if len(rivals):
            clauses.append(f"{words} {', '.join(rivals)}")
    sentences = [
        f"By the {tests['test'].iloc[0]} test at {SIGNIFICANCE_LEVEL:.0%}, with Holm's "
        f"correction, {control} is {'; '.join(clauses)}."
    ]
    # Winning all of n sets gives p = 2 / 2**n, which Holm multiplies by len(tests).
    n_needed = int(np.log2(2 * len(tests) / SIGNIFICANCE_LEVEL)) + 1
    if 1 < n_datasets < n_needed and (tests["verdict"] == "undecided").all():
        sentences.append(
            f"That test needs about {n_needed} data sets to show a difference "
            f"among {len(tests) + 1} methods."
        )
    return sentences


def notes(run: Run, by_key: dict[str, FoldResult]) -> list[str]:
    """Say where the folds differ from those asked for, and what failed or stalled."""
    fold_notes = [
        f"{name}: {note}" for name, data in run.datasets.items() for note in data.notes
    ]
    score_notes = [
        f"the score {name} failed, and is empty where it did: {score.error}"
        for name, score in run.own_scores.items()
        if score.error
    ]
    fit_notes = _failures(run) + _changes(run, by_key) + _stalled_searches(run, by_key)
    return fold_notes + fit_notes + score_notes


def _failures(run: Run) -> list[str]:
    """Give a note for each method and error. Each data set's first error counts."""
    by_method_and_error: dict[tuple[str, str], list[FitRecord]] = defaultdict(list)
    for (_, method), fits in run.fits_by_pair.items():
        failed = [fit for fit in fits if fit.error]
        if failed:
            by_method_and_error[method, failed[0].error] += failed
    return [
        f"{method} failed on {_where(fits, run)}, and is not ranked: {error}"
        for (method, error), fits in sorted(by_method_and_error.items())
    ]


def _changes(run: Run, by_key: dict[str, FoldResult]) -> list[str]:
    """Give a note for each method, and each change that it needed to run."""
    by_method_and_note = defaultdict(list)
    for fit in run.fits:
        for note in by_key[fit.key].notes:
            by_method_and_note[fit.method, note].append(fit)
    return [
        f"{method} {note}, on {_where(fits, run)}"
        for (method, note), fits in sorted(by_method_and_note.items())
    ]


def _stalled_searches(run: Run, by_key: dict[str, FoldResult]) -> list[str]:
    """Give a note for each method whose search bred no more than once."""
    by_method = defaultdict(list)
    for fit in run.fits:
        history = by_key[fit.key].history
        if history and history[-1]["generation"] <= 1:  # 0 is the first population.
            by_method[fit.method].append(fit)
    return [
        f"{method} stopped in its first generation on {_where(fits, run)}, so its "
        "search had little effect there"
        for method, fits in sorted(by_method.items())
    ]


def _where(fits: list[FitRecord], run: Run) -> str:
    """List the data sets of some fits, and on how many of its folds each has one."""
    folds_by_dataset = defaultdict(set)
    for fit in fits:
        folds_by_dataset[fit.dataset].add(fit.fold)
    return ", ".join(
        f"{name} ({len(folds)} of {run.datasets[name].n_folds} folds)"
        for name, folds in folds_by_dataset.items()
    )
