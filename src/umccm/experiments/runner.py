"""Run jobs through joblib, each on one thread, with failures kept as results."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from time import perf_counter
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from numba.core.event import install_timer
from threadpoolctl import ThreadpoolController

from umccm.experiments.scoring import Outcome, Split, evaluate, resample

T = TypeVar("T")

# In a longer fit an import is lost in the noise, and not worth a second run.
_SHORT_FIT_SECONDS = 5


@dataclass(frozen=True)
class Job:
    """One resampling of one fold, and the classifiers to fit on it, by their keys.

    The data travels inside the job. As an argument of its own, joblib would scatter it
    to one Dask worker, and it would be lost with that worker.
    """

    split: Split | Exception  # The exception, if the fold could not be encoded.
    sampler: Any
    classifiers: dict[str, Any]


def run_jobs(jobs: Iterable[Job], n_jobs: int | None) -> Iterator[tuple[str, Outcome]]:
    """Yield each key with its outcome, as soon as it is there."""
    parallel = Parallel(
        n_jobs,
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,  # Memory maps of every fold would stay until the run ends.
    )
    # Jobs on threads restore the limit in any order; this restores it last.
    with _one_thread():
        for outcomes in parallel(delayed(_run)(job) for job in jobs):
            yield from outcomes.items()


def _run(job: Job) -> dict[str, Outcome]:
    with _one_thread(), parallel_config(backend="sequential"):
        split = job.split
        if job.sampler is not None and isinstance(split, Split):
            split = _attempt(resample, job.sampler, split)
        results = {
            key: _attempt(evaluate, each, split) if isinstance(split, Split) else split
            for key, each in job.classifiers.items()
        }
    return {
        key: each if isinstance(each, Outcome) else Outcome(error=_describe(each))
        for key, each in results.items()
    }


def _attempt(
    step: Callable[[Any, Split], T], method: Any, split: Split
) -> T | Exception:
    """Run the step, and run it again if compiling or importing spoilt its timing."""
    compiling: list[float] = []
    n_modules, start = len(sys.modules), perf_counter()
    try:
        with install_timer("numba:compiler_lock", compiling.append):
            result = step(method, split)
        short = perf_counter() - start < _SHORT_FIT_SECONDS
        if compiling or (short and len(sys.modules) > n_modules):
            with _one_thread():  # An import may have brought a new thread pool.
                result = step(method, split)
    except Exception as error:
        return error
    return result


def _one_thread() -> Any:
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """Finding the pools takes milliseconds, so look again only after an import."""
    return ThreadpoolController()


def _describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
