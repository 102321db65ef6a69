"""`compare`: the project's one cross-validation loop."""

import itertools
import os
import platform
import secrets
import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from tqdm.auto import tqdm

from umccm.core.checks import checked_choice, checked_count, checked_number
from umccm.core.output import for_terminal
from umccm.experiments import scoring, store
from umccm.experiments.fingerprint import Fingerprinter, digest, digest_data
from umccm.experiments.folds import (
    Dataset,
    Fold,
    check_dataset,
    make_folds,
    to_split,
    with_seeds,
)
from umccm.experiments.methods import Method, resolve_methods
from umccm.experiments.names import METRICS, ROPE
from umccm.experiments.parameters import describe, fitness_of
from umccm.experiments.results import Comparison
from umccm.experiments.runner import Job, run_jobs
from umccm.experiments.scores import checked_scores
from umccm.experiments.scoring import FoldResult, Split


@dataclass(frozen=True)
class _Plan:
    """A data set, its folds once a seed, and for each the key of each method's fit."""

    dataset: Dataset
    folds: list[Fold]
    notes: list[str]
    keys: list[dict[str, str]]


def compare(
    datasets: Mapping[str, Any],
    methods: Any = None,
    *,
    cv: Any = None,
    repeats: int = 1,
    seeds: int = 1,
    groups: Any = None,
    learner: Any = None,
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
        Like `groups` and `pos_label`, it is one for all or `{data set: value}`.
    repeats : int, default=1
        How often to deal a number of folds anew.
    seeds : int, default=1
        How often each method is fitted on each fold, each time with another seed.
    groups : array-like, optional
        Rows of one group stay in one fold. Methods that take `groups` get them.
    learner : str, classifier, list or dict, default="forest"
        What follows a sampler. With several, each fold is resampled once for them
        all, and the methods are called `"sampler + learner"`.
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
    seed = secrets.randbits(31) if random_state is None else random_state
    seed = checked_count("random_state", seed, 0)
    repeats = checked_count("repeats", repeats, 1)
    seeds = checked_count("seeds", seeds, 1)
    if max_evaluations is not None:
        max_evaluations = checked_count("max_evaluations", max_evaluations, 1)
    own = checked_scores({} if scores is None else scores)
    noise = checked_number("noise", noise, 0, 1)
    _check_names(datasets, cv=cv, groups=groups, pos_label=pos_label)
    batches = resolve_methods(methods, learner, grid, max_evaluations)
    named = {method.name: method for batch in batches for method in batch}
    control = next(iter(named)) if control is None else control
    settings = {
        "control": checked_choice("control", control, named),
        "metric": checked_choice("metric", metric, [*METRICS, *own]),
        "rope": checked_number("rope", rope, 0),
        "random_state": seed,
        "noise": noise,
        "seeds": seeds,
        "max_evaluations": max_evaluations,
        "grid": [*(grid or ())],
        "scores": {},
    }
    codes, versions = _fingerprint(named)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    plans = {}
    for name, data in datasets.items():
        try:
            dataset = check_dataset(data, _pick(groups, name), _pick(pos_label, name))
            folds, notes = make_folds(dataset, _pick(cv, name), repeats, noise, seed)
        except ValueError as error:
            raise ValueError(f"{name}{_labelled_by(data)}: {error}") from error
        folds = with_seeds(folds, seeds)
        plans[str(name)] = _Plan(dataset, folds, notes, _keys(dataset, folds, codes))
    folder = None if out is None else Path(out)
    with nullcontext() if folder is None else store.claim(folder):
        done = _gather(list(plans.values()), batches, folder, n_jobs, verbose)
        run = {**settings, "versions": versions, **_describe(plans, named, done, seeds)}
        result = Comparison(run, done).with_scores(own)
        for note in result.notes:
            warnings.warn(for_terminal(note), stacklevel=2)
        if folder is not None:
            _save(result, folder, report)
    return result


def _save(result: Comparison, folder: Path, report: bool) -> None:
    store.save_run(folder, result.run, result.scores)
    if report:
        from umccm.experiments.report import publish_report  # matplotlib is slow.

        publish_report(result, folder)


def _check_names(datasets: Any, **per_set: Any) -> None:
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError('give the data as {"name": (X, y)}, with at least one set')
    for argument, value in per_set.items():
        for name in value if isinstance(value, Mapping) else ():
            if name not in datasets:
                raise ValueError(f"{argument} names {name!r}, which is not a data set")


def _labelled_by(data: Any) -> str:
    """Name the column of labels: a file's last is taken, and may be the wrong one."""
    match data:
        case (_, pd.Series(name=str(column))):
            return f", labelled by {column!r}"
    return ""


def _pick(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else value


def _fingerprint(methods: dict[str, Method]) -> tuple[dict[str, str], dict[str, str]]:
    """Return a digest of each method with the code that scores it, and the versions."""
    fingerprint = Fingerprinter()
    python = platform.python_version()
    scorer = fingerprint((scoring.encode, scoring.resample, scoring.evaluate))
    shared = python, scorer, get_config()["transform_output"]
    codes = {
        name: digest(shared, m.reads_tables, m.shuffles, fingerprint(m.steps))
        for name, m in methods.items()
    }
    libraries = dict(sorted(fingerprint.versions.items()))
    return codes, {"python": python, "umccm": version("umccm"), **libraries}


def _keys(
    dataset: Dataset, folds: list[Fold], codes: dict[str, str]
) -> list[dict[str, str]]:
    whole = dataset.X, dataset.codes, dataset.classes, dataset.groups
    data, keys = digest(*map(digest_data, whole), dataset.positive), []
    for fold in folds:
        rows = map(digest_data, [fold.train, fold.test, fold.train_codes])
        split = digest(data, fold.seed, *rows)
        keys.append({name: digest(split, code) for name, code in codes.items()})
    return keys


def _gather(
    plans: list[_Plan],
    batches: list[list[Method]],
    folder: Path | None,
    n_jobs: int | None,
    verbose: bool,
) -> dict[str, FoldResult]:
    """Load the results that are saved, and run and save the others."""
    keys = {key for plan in plans for fold in plan.keys for key in fold.values()}
    done = {}
    if folder is not None:
        done = {key: found for key in keys if (found := store.load_fold(folder, key))}
    jobs = _jobs(plans, batches, pending=keys - set(done))
    failures = itertools.count(1)
    with tqdm(
        total=len(keys),
        initial=len(done),
        unit="fit",
        smoothing=0,
        mininterval=1,
        disable=not verbose,
    ) as progress:
        for key, fold_result in run_jobs(jobs, n_jobs):
            done[key] = fold_result
            if fold_result.error:
                progress.set_postfix(failed=next(failures), refresh=False)
            elif folder is not None:
                store.save_fold(folder, key, fold_result)
            progress.update()
    return done


def _jobs(
    plans: list[_Plan], batches: list[list[Method]], pending: set[str]
) -> Iterator[Job]:
    """Make jobs as they are needed, so that few folds are in memory at a time."""
    # The data sets take turns, or the time left would be judged from the first alone.
    for number in range(max(len(plan.folds) for plan in plans)):
        for plan in (plan for plan in plans if number < len(plan.folds)):
            keys, splits = plan.keys[number], {}
            for batch in batches:
                todo = {
                    keys[m.name]: m.classifier for m in batch if keys[m.name] in pending
                }
                if not todo:
                    continue
                pending -= set(todo)
                raw = batch[0].reads_tables
                if raw not in splits:
                    splits[raw] = _prepare(plan.dataset, plan.folds[number], raw)
                yield Job(splits[raw], batch[0].sampler, todo, batch[0].shuffles)


def _prepare(dataset: Dataset, fold: Fold, raw: bool) -> Split | Exception:
    split = to_split(dataset, fold)
    try:
        return split if raw else scoring.encode(split)
    except (ValueError, TypeError) as error:
        return error


def _describe(
    plans: dict[str, _Plan],
    methods: dict[str, Method],
    done: dict[str, FoldResult],
    seeds: int,
) -> dict[str, Any]:
    """The data sets, methods and results, as plain values for `run.json`."""
    return {
        "datasets": {name: _describe_data(plan, seeds) for name, plan in plans.items()},
        "methods": {
            name: {
                "learner": method.learner,
                "steps": [describe(step) for step in method.steps],
                "fitness": fitness_of(method.steps[0]),
                "point": method.point and asdict(method.point),
                "encoded": not method.reads_tables,
            }
            for name, method in methods.items()
        },
        "results": [
            {
                "dataset": name,
                "method": method,
                "fold": number // seeds,
                "seed": number % seeds,
                "random_state": plan.folds[number].seed,
                "key": keys[method],
                "error": done[keys[method]].error,
            }
            for name, plan in plans.items()
            for method in methods
            for number, keys in enumerate(plan.keys)
        ],
    }


def _describe_data(plan: _Plan, seeds: int) -> dict[str, Any]:
    dataset, folds = plan.dataset, plan.folds[::seeds]
    labels = dataset.classes.tolist()
    # Ready-made partitions hold each row several times, so count within one fold.
    largest = max(folds, key=lambda fold: len(fold.train) + len(fold.test))
    codes = dataset.codes[np.concatenate([largest.train, largest.test])]
    return {
        "digest": digest_data(dataset.X),
        "columns": int(np.prod(dataset.X.shape[1:])),
        "classes": [c if isinstance(c, int | float) else str(c) for c in labels],
        "counts": np.bincount(codes, minlength=len(labels)).tolist(),
        "positive": dataset.positive,
        "grouped": dataset.groups is not None,
        "seeds": [fold.seed for fold in folds],
        "test_to_train": sum(len(f.test) for f in folds)
        / sum(len(f.train) for f in folds),
        "notes": plan.notes,
    }
