"""Plan a comparison: a key for each fit, and jobs for the fits that are not yet saved.

A key is a digest of all that can change a fit's result: the data, the fold, the seed,
the preprocessing, the method's parameters and the code.
"""

import platform
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
from sklearn import get_config

from umccm.core.estimators import is_imblearn
from umccm.experiments import steps
from umccm.experiments.dataset import Dataset
from umccm.experiments.digests import digest, digest_data
from umccm.experiments.few_rows import for_few_rows
from umccm.experiments.fingerprint import Fingerprinter
from umccm.experiments.folds import Fold, to_split, with_seeds
from umccm.experiments.methods import Batch, Method
from umccm.experiments.records import DatasetRecord
from umccm.experiments.runner import Job
from umccm.experiments.split import Split


@dataclass(frozen=True)
class Plan:
    """The fits on one data set."""

    dataset: Dataset
    record: DatasetRecord
    preprocessing: str
    folds: list[Fold]  # each fold once for each of its seeds
    keys: list[dict[str, str]]  # for each of those, the key of each method's fit


class Planner:
    """Plans the same methods on any number of data sets."""

    def __init__(self, methods: list[Method], n_seeds: int, preprocessing: str) -> None:
        self._preprocessing = preprocessing
        self._n_seeds = n_seeds
        self._fingerprint = fingerprint = Fingerprinter()
        environment = (
            platform.python_version(),
            fingerprint((steps.encode, steps.resample, steps.fit_and_predict)),
            get_config()["transform_output"],  # The steps of a pipeline follow it.
        )
        self._method_digests = {
            method.name: digest(
                environment,
                # A method that reads the table does not depend on the preprocessing.
                "as given" if method.reads_tables else preprocessing,
                method.shuffles,
                fingerprint(method.steps),
                fingerprint(for_few_rows) if is_imblearn(method.sampler) else "",
            )
            for method in methods
        }

    @property
    def versions(self) -> dict[str, str]:
        """The versions of Python, umccm, and the libraries that the keys cover."""
        return {
            "python": platform.python_version(),
            "umccm": version("umccm"),
            **dict(sorted(self._fingerprint.versions.items())),
        }

    def plan(self, dataset: Dataset, folds: list[Fold], notes: list[str]) -> Plan:
        """Give each method's fit a key, on each fold and with each seed."""
        # In `attrs`, `read_table` says which columns to keep and how values are spelt.
        attrs = getattr(dataset.X, "attrs", {})
        table_digest = digest(digest_data(dataset.X), self._fingerprint(attrs))
        label_arrays = dataset.codes, dataset.classes, dataset.groups
        data = digest(table_digest, *map(digest_data, label_arrays), dataset.positive)

        seeded_folds = with_seeds(folds, self._n_seeds)
        keys = [self._keys(data, fold) for fold in seeded_folds]
        record = _record(dataset, table_digest, folds, notes)
        return Plan(dataset, record, self._preprocessing, seeded_folds, keys)

    def _keys(self, data_digest: str, fold: Fold) -> dict[str, str]:
        row_arrays = fold.train, fold.test, fold.train_codes
        fold_digest = digest(data_digest, fold.seed, *map(digest_data, row_arrays))
        return {
            name: digest(fold_digest, method_digest)
            for name, method_digest in self._method_digests.items()
        }


def _record(
    dataset: Dataset, table_digest: str, folds: list[Fold], notes: list[str]
) -> DatasetRecord:
    # Ready-made partitions hold each row several times, so count within one fold.
    largest = max(folds, key=lambda fold: len(fold.train) + len(fold.test))
    codes = dataset.codes[np.concatenate([largest.train, largest.test])]
    # JSON has no other types for a label.
    labels = [c if isinstance(c, int | float) else str(c) for c in dataset.labels]
    n_tested = sum(len(fold.test) for fold in folds)
    n_trained = sum(len(fold.train) for fold in folds)
    return DatasetRecord(
        digest=table_digest,
        columns=int(np.prod(dataset.X.shape[1:])),  # A list of texts has one.
        classes=labels,
        counts=np.bincount(codes, minlength=len(labels)).tolist(),
        positive=dataset.positive,
        grouped=dataset.groups is not None,
        seeds=[fold.seed for fold in folds],
        test_to_train=n_tested / n_trained,
        notes=notes,
    )


def jobs_for(plans: list[Plan], batches: list[Batch], keys: set[str]) -> Iterator[Job]:
    """Yield jobs for these keys as they are needed, so that few folds are in memory."""
    pending = set(keys)
    # The data sets take turns, or the time left would be estimated from only one.
    for number in range(max(len(plan.folds) for plan in plans)):
        for plan in plans:
            if number < len(plan.folds):
                yield from _jobs_on_fold(plan, number, batches, pending)


def _jobs_on_fold(
    plan: Plan, number: int, batches: list[Batch], pending: set[str]
) -> Iterator[Job]:
    """Yield a job for each batch that has keys in `pending`, and remove those keys.

    Equal methods under two names have one key, and so run once.
    """
    fold, key_of = plan.folds[number], plan.keys[number]
    # The fold is encoded once for all batches, and only if one of them needs that.
    splits: dict[bool, tuple[Split | Exception, float]] = {}
    for batch in batches:
        classifiers = {
            key_of[method.name]: method.classifier
            for method in batch
            if key_of[method.name] in pending
        }
        if not classifiers:
            continue
        pending.difference_update(classifiers)
        first = batch[0]  # The others differ from it only in their classifier.
        if first.reads_tables not in splits:
            splits[first.reads_tables] = _prepare(plan, fold, first)
        split, encode_seconds = splits[first.reads_tables]
        yield Job(split, encode_seconds, first.sampler, classifiers, first.shuffles)


def _prepare(plan: Plan, fold: Fold, method: Method) -> tuple[Split | Exception, float]:
    """Return the fold as the method takes it, and the seconds spent on encoding.

    An error is returned, not raised: methods that read the table themselves go on.
    """
    split = to_split(plan.dataset, fold)
    if method.reads_tables:
        return split, 0.0
    try:
        return steps.encode(split, plan.preprocessing)
    except (ValueError, TypeError) as error:
        return error, 0.0
