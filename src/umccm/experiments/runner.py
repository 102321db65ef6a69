"""Run jobs through joblib, each on one thread, with failures kept as results."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from numba.core.event import install_timer
from sklearn import config_context, get_config

from umccm.core.threads import one_thread
from umccm.experiments.few_rows import for_few_rows
from umccm.experiments.fold_result import FoldResult
from umccm.experiments.split import Split
from umccm.experiments.steps import fit_and_predict, resample
from umccm.experiments.warning_relay import held_for

T = TypeVar("T")

# A fit shorter than this is timed again if it imported a module. In a longer one, the
# import's time is negligible.
SHORT_FIT_SECONDS = 5


@dataclass(frozen=True)
class Job:
    """One resampling of one fold, and the classifiers to fit on it.

    The data travels inside the job. As an argument of its own, joblib would scatter it
    to one Dask worker, and it would be lost with that worker.
    """

    split: Split | Exception  # the exception, if the fold could not be encoded
    encode_seconds: float
    sampler: Any  # or None
    classifiers: dict[str, Any]  # by the keys under which their results are saved
    shuffle: bool  # whether the classifiers get their rows in random order


def run_jobs(
    jobs: Iterable[Job], n_jobs: int | None
) -> Iterator[tuple[str, FoldResult]]:
    """Yield each key with its result, as soon as it is ready."""
    backend = None  # the user's
    if not get_active_backend()[0].supports_return_generator:
        # `multiprocessing` holds all results back until the end, too late to save each.
        backend, n_jobs = "loky", effective_n_jobs(n_jobs)
    parallel = Parallel(
        n_jobs,
        backend=backend,
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,  # Memory maps of every fold would stay until the run ends.
    )
    sklearn_config = get_config()  # It belongs to this thread, and workers lack it.
    calls = (delayed(_work)(job, sklearn_config, os.getpid()) for job in jobs)
    with one_thread():  # If this thread has set a limit, worker threads cannot.
        for results, held_warnings in parallel(calls):
            yield from results.items()
            for warning in held_warnings:
                warnings.warn(warning, stacklevel=1)


def _work(
    job: Job, sklearn_config: dict[str, Any], caller_pid: int
) -> tuple[dict[str, FoldResult], list[Warning]]:
    """Run a job on one thread, under the caller's settings.

    Return its results by key, and the warnings for the caller to raise again.
    """
    with (
        one_thread(None),
        parallel_config(backend="sequential"),
        config_context(**sklearn_config),
        held_for(caller_pid) as held_warnings,
    ):
        return _run(job), held_warnings


def _run(job: Job) -> dict[str, FoldResult]:
    """Resample once, and fit each classifier. An error fails all that depend on it."""
    if isinstance(job.split, Exception):
        return dict.fromkeys(job.classifiers, _failure(job.split))
    split, resampling = job.split, None
    if job.sampler is not None:
        try:
            split, resampling = _fairly_timed(
                resample, job.sampler, split, for_few_rows
            )
        except Exception as error:
            return dict.fromkeys(job.classifiers, _failure(error))
    results = {}
    for key, classifier in job.classifiers.items():
        try:
            result = _fairly_timed(
                fit_and_predict, classifier, split, resampling, job.shuffle
            )
        except Exception as error:
            results[key] = _failure(error)
        else:
            scores = result.scores | {"encode_seconds": job.encode_seconds}
            results[key] = replace(result, scores=scores)
    return results


def _fairly_timed(step: Callable[..., T], *arguments: Any) -> T:
    """Run the step, and run it again if compiling or importing spoilt its timing."""
    compile_times: list[float] = []
    n_modules = len(sys.modules)
    start = perf_counter()
    with install_timer("numba:compiler_lock", compile_times.append):
        result = step(*arguments)
    is_short = perf_counter() - start < SHORT_FIT_SECONDS
    has_imported = len(sys.modules) > n_modules
    if compile_times or (is_short and has_imported):
        with one_thread(None):  # An import may have brought a new thread pool.
            result = step(*arguments)
    return result


def _failure(error: Exception) -> FoldResult:
    """Keep an error as a result, on one line."""
    words = f"{type(error).__name__}: {error}".split()
    return FoldResult(error=" ".join(words))
