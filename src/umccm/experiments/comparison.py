"""`compare`: the project's one cross-validation loop."""

import os
import secrets
import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from umccm.core.checks import checked_choice, checked_count, checked_number
from umccm.core.output import for_terminal
from umccm.experiments import store
from umccm.experiments.dataset import check_dataset
from umccm.experiments.fold_result import FoldResult
from umccm.experiments.folds import make_folds
from umccm.experiments.methods import Batch, resolve_methods
from umccm.experiments.names import METRICS, PREPROCESSING, ROPE
from umccm.experiments.plan import Plan, Planner, jobs_for
from umccm.experiments.records import FitRecord, Run, Settings
from umccm.experiments.results import Comparison
from umccm.experiments.runner import run_jobs
from umccm.experiments.scores import checked_scores
from umccm.experiments.warning_relay import each_warning_once

SEED_BITS = 31  # A seed that we draw has this many bits, which every library accepts.


def compare(
    datasets: Mapping[str, Any],
    methods: Any = None,
    *,
    cv: Any = None,
    repeats: int = 1,
    seeds: int = 1,
    groups: Any = None,
    learner: Any = None,
    preprocessing: str = "umccm",
    grid: Mapping[str, Any] | None = None,
    max_evaluations: int | None = None,
    control: str | None = None,
    metric: str = "g_mean",
    scores: Mapping[str, Any] | None = None,
    rope: float = ROPE,
    pos_label: Any = None,
    noise: float = 0.0,
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
    n_jobs: int | None = None,
    random_state: int | None = 0,
    verbose: bool = True,
) -> Comparison:
    """Cross-validate methods on data sets, all on the same folds.

    Encoding and resampling are fitted inside each training fold. Each method runs on
    one thread, and its `random_state` parameters left at None are seeded by the fold.
    A method that fails is reported, with a warning, and the others go on.

    Parameters
    ----------
    datasets : dict
        `{name: (X, y)}`. `X` is an array, a sparse matrix, or a pandas or Polars frame.
    methods : list or dict, optional
        Names (listed in the manual's "Comparing methods"), `"module:name"`,
        classifiers or samplers; in a list, or as `{name: method}`. By default `umccm`,
        `none`, `rus`, `smote` and `balanced-forest`.
    cv : int, splitter or (train, test) pairs, default=5
        A number gives shuffled, stratified folds; fewer if a class has too few rows.
        Like `groups` and `pos_label`, give one value or `{data set: value}`.
    repeats : int, default=1
        How often to repeat the cross-validation on new folds, if `cv` is a number.
    seeds : int, default=1
        How often each method is fitted on each fold, each time with another seed.
    groups : array-like, optional
        Rows of one group stay in one fold. Methods that take `groups` get them.
    learner : str, classifier, list or dict, default="forest"
        What follows a sampler. With several, each fold is resampled once for them
        all, and the methods are called `"sampler + learner"`.
    preprocessing : {"umccm", "minmax", "none"}, default="umccm"
        What samplers, and classifiers that need numbers, are given: our encoding, or
        the plain columns with indicators for categories. "minmax" scales those from 0
        to 1 by the training rows. Our classifiers always read the table themselves.
    grid : dict, optional
        `{parameter: values}`, with the values in a list or as `{label: value}`. Each
        method that has these parameters runs at every combination, and the report
        draws the curve along the first.
    max_evaluations : int, optional
        One budget for every search: it sets each parameter of that name.
    control : str, optional
        The method that the others are tested against; by default the first.
    metric : str, default="g_mean"
        The score that ranks and tests use.
    scores : dict, optional
        Scores of your own: `{name: function}`, or `{name: Score(...)}`.
    rope : float, default=0.01
        Differences of `metric` up to this do not matter, for the Bayesian test.
    pos_label : label, optional
        The positive class; by default the rarest.
    noise : float, default=0
        This share of the positive training rows swap labels with as many others.
    out : path, optional
        A folder for the results. Each fold is saved as it ends, and is reused by any
        later call with the same data, split, parameters, code and versions.
    report : bool, default=True
        Whether `out` gets tables, figures and `report.html` as well as the scores.
    n_jobs : int, optional
        How many fits run at once, through joblib. It does not change the scores.
    random_state : int or None, default=0
        Seeds the folds, the noise and the methods. None draws a seed and records it.
    verbose : bool, default=True
        Whether to show progress and the time left.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from umccm import datasets
    >>> data = {"vehicle": datasets.load_vehicle()}
    >>> result = compare(data, ["none", "smote"], learner="5nn", verbose=False)
    >>> result.scores.groupby("method").size().to_dict()
    {'none': 5, 'smote': 5}
    """
    seed = secrets.randbits(SEED_BITS) if random_state is None else random_state
    repeats = checked_count("repeats", repeats, 1)
    if max_evaluations is not None:
        max_evaluations = checked_count("max_evaluations", max_evaluations, 1)
    own_scores = checked_scores({} if scores is None else scores)
    dataset_options = {"cv": cv, "groups": groups, "pos_label": pos_label}
    _check_names(datasets, dataset_options)
    batches = resolve_methods(methods, learner, grid, max_evaluations)
    all_methods = [method for batch in batches for method in batch]
    names = [method.name for method in all_methods]
    control = names[0] if control is None else control
    settings = Settings(
        control=checked_choice("control", control, names),
        metric=checked_choice("metric", metric, [*METRICS, *own_scores]),
        rope=checked_number("rope", rope, 0),
        random_state=checked_count("random_state", seed, 0),
        noise=checked_number("noise", noise, 0, 1),
        preprocessing=checked_choice("preprocessing", preprocessing, PREPROCESSING),
        seeds=checked_count("seeds", seeds, 1),
        max_evaluations=max_evaluations,
        grid=list(grid or ()),
    )
    planner = Planner(all_methods, settings.seeds, settings.preprocessing)
    plans = _plan_each(datasets, planner, settings, repeats, **dataset_options)

    folder = None if out is None else Path(out)
    with nullcontext() if folder is None else store.claim(folder):
        by_key = _load_or_run(list(plans.values()), batches, folder, n_jobs, verbose)
        run = Run(
            settings=settings,
            own_scores={},
            versions=planner.versions,
            datasets={name: plan.record for name, plan in plans.items()},
            methods={method.name: method.record() for method in all_methods},
            fits=list(_fit_records(plans, names, by_key, settings.seeds)),
        )
        result = Comparison(run, by_key).with_scores(own_scores)
        for note in result.notes:
            warnings.warn(for_terminal(note), stacklevel=2)
        if folder is not None:
            _save(result, folder, report)
    return result


def _check_names(datasets: Any, options: dict[str, Any]) -> None:
    """Refuse unnamed data, and an option that names an unknown data set.

    `options` is keyed by `compare`'s argument. Each value is either one for all data
    sets, or a dict by their names.
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError('give the data as {"name": (X, y)}, with at least one set')
    for argument, value in options.items():
        if not isinstance(value, Mapping):
            continue
        for name in value:
            if name not in datasets:
                raise ValueError(f"{argument} names {name!r}, which is not a data set")


def _plan_each(
    datasets: Mapping[str, Any],
    planner: Planner,
    settings: Settings,
    repeats: int,
    *,
    cv: Any,
    groups: Any,
    pos_label: Any,
) -> dict[str, Plan]:
    """Check and split each data set before any fit, so that a mistake shows at once."""
    if isinstance(cv, Iterator):
        cv = list(cv)  # The first data set would exhaust the iterator.
    plans = {}
    for name, data in datasets.items():
        try:
            row_groups = _value_for(name, groups)
            dataset = check_dataset(data, row_groups, _value_for(name, pos_label))
            folds, notes = make_folds(
                dataset,
                _value_for(name, cv),
                repeats,
                settings.noise,
                settings.random_state,
            )
            plans[str(name)] = planner.plan(dataset, folds, notes)
        except ValueError as error:
            raise ValueError(f"{name}{_labelled_by(data)}: {error}") from error
    return plans


def _value_for(dataset: str, option: Any) -> Any:
    """Return a data set's value of an option, which may be a dict by data set."""
    return option.get(dataset) if isinstance(option, Mapping) else option


def _labelled_by(data: Any) -> str:
    """Name the label column for an error: a file's last column may be the wrong one."""
    match data:
        case (_, pd.Series(name=str(column))):
            return f", labelled by {column!r}"
    return ""


def _load_or_run(
    plans: list[Plan],
    batches: list[Batch],
    folder: Path | None,
    n_jobs: int | None,
    verbose: bool,
) -> dict[str, FoldResult]:
    """Return each fit's result by key: load those saved, run and save the others."""
    keys_by_fold = [fold_keys for plan in plans for fold_keys in plan.keys]
    keys = {key for fold_keys in keys_by_fold for key in fold_keys.values()}
    by_key = {}
    if folder is not None:
        saved = {key: store.load_fold(folder, key) for key in keys}
        by_key = {key: result for key, result in saved.items() if result is not None}
    jobs = jobs_for(plans, batches, keys - set(by_key))
    progress = tqdm(
        total=len(keys),
        initial=len(by_key),
        unit="fit",
        smoothing=0,  # Fits differ widely, so judge the time left from all so far.
        mininterval=1,
        disable=not verbose,
    )
    n_failed = 0
    with progress, each_warning_once():
        for key, result in run_jobs(jobs, n_jobs):
            by_key[key] = result
            if result.error:
                n_failed += 1
                progress.set_postfix(failed=n_failed, refresh=False)
            elif folder is not None:
                store.save_fold(folder, key, result)
            progress.update()
    return by_key


def _fit_records(
    plans: dict[str, Plan],
    methods: list[str],
    by_key: dict[str, FoldResult],
    n_seeds: int,
) -> Iterator[FitRecord]:
    """Yield the record of each fit, in the order of the rows of `Comparison.scores`."""
    for dataset, plan in plans.items():
        for method in methods:
            for position, fold in enumerate(plan.folds):
                fold_number, seed_number = divmod(position, n_seeds)
                key = plan.keys[position][method]
                yield FitRecord(
                    dataset=dataset,
                    method=method,
                    fold=fold_number,
                    seed=seed_number,
                    random_state=fold.seed,
                    key=key,
                    error=by_key[key].error,
                )


def _save(result: Comparison, folder: Path, report: bool) -> None:
    store.save_run(folder, result.record, result.scores)
    if report:
        # Imported here, so that a run without a report does not wait for matplotlib.
        from umccm.experiments.report import publish_report

        publish_report(result, folder)
