"""New records from a finished run, without a refit: a part of it, or one more score."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from umccm.core.checks import checked_choice
from umccm.experiments.fold_result import FoldResult
from umccm.experiments.names import HIGHER_IS_BETTER
from umccm.experiments.records import OwnScoreRecord, Run
from umccm.experiments.scores import Score

T = TypeVar("T")


def selection(
    run: Run,
    methods: Iterable[str] | None,
    datasets: Iterable[str] | None,
    control: str | None,
) -> Run:
    """Keep the named methods and data sets, in that order. None keeps all."""
    kept_methods = _select_entries("methods", methods, run.methods)
    kept_datasets = _select_entries("datasets", datasets, run.datasets)
    if control is not None:
        checked_choice("control", control, kept_methods)
    elif run.settings.control in kept_methods:
        control = run.settings.control
    else:
        control = next(iter(kept_methods))
    fits = [
        fit
        for dataset in kept_datasets
        for method in kept_methods
        for fit in run.fits_by_pair[dataset, method]
    ]
    return replace(
        run,
        settings=replace(run.settings, control=control),
        datasets=kept_datasets,
        methods=kept_methods,
        fits=fits,
    )


def with_own_score(
    run: Run, by_key: dict[str, FoldResult], name: str, score: Score
) -> Run:
    """Compute a score of the user's for each fit that did not fail."""
    fits, last_error = [], ""
    for fit in run.fits:
        if fit.error:
            fits.append(fit)
            continue
        data = run.datasets[fit.dataset]
        try:
            value = score(by_key[fit.key], data.classes, data.positive)
        except Exception as error:  # A bug in the user's code must not lose the fits.
            value, last_error = np.nan, repr(error)
        fits.append(replace(fit, scores=fit.scores | {name: value}))
    record = OwnScoreRecord(_sign(score, run), last_error)
    return replace(run, own_scores=run.own_scores | {name: record}, fits=fits)


def _select_entries(
    argument: str, requested: Iterable[str] | None, known: dict[str, T]
) -> dict[str, T]:
    """Return the entries named in `requested`, and refuse an unknown name."""
    if requested is None:
        return known
    names = [requested] if isinstance(requested, str) else list(requested)
    if not names:
        raise ValueError(f"{argument} is empty; name at least one")
    return {checked_choice(argument, name, known): known[name] for name in names}


def _sign(score: Score, run: Run) -> int:
    """Find out if higher is better, on the first data set that the score accepts."""
    for data in run.datasets.values():
        with suppress(Exception):
            return score.sign(data.classes, data.positive)
    return HIGHER_IS_BETTER
