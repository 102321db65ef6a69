"""Turn a `sampling_strategy` into the number of rows to keep of each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from umccm.core.arrays import Bits, Indices
from umccm.core.checks import checked_choice, checked_count, checked_number
from umccm.core.rows import Rows

MIN_RATIO = 1e-9  # A ratio must be above zero, since the rare rows are divided by it.


def targets_of(strategy: Any, rows: Rows) -> tuple[Indices, Bits]:
    """Return the rows to keep of each class, and a mask of the resampled classes."""
    if callable(strategy):
        y = rows.classes[rows.labels]
        strategy = strategy(y)
    if isinstance(strategy, Mapping):
        return _by_label(strategy, rows)
    if isinstance(strategy, str):
        return _by_name(strategy, rows.counts)
    return _by_ratio(strategy, rows.counts)


def _by_label(sizes: Mapping[Any, Any], rows: Rows) -> tuple[Indices, Bits]:
    """Give the listed classes their sizes, and keep all rows of the others."""
    labels = rows.classes.tolist()
    targets = rows.counts.copy()
    for label, size in sizes.items():
        checked_choice("a key of sampling_strategy", label, labels)
        k = labels.index(label)
        name = f"sampling_strategy[{label!r}]"
        targets[k] = checked_count(name, size, low=0, high=rows.counts[k])
    return targets, np.array([label in sizes for label in labels])


def _by_name(name: str, counts: Indices) -> tuple[Indices, Bits]:
    """Reduce the classes that imbalanced-learn's name selects to the rarest's size."""
    class_numbers = np.arange(len(counts))
    is_rarest = class_numbers == counts.argmin()
    is_commonest = class_numbers == counts.argmax()
    masks_by_name = {
        "auto": ~is_rarest,
        "all": np.ones(len(counts), bool),
        "not minority": ~is_rarest,
        "majority": is_commonest,
        "not majority": ~is_commonest,
    }
    is_resampled = masks_by_name[
        checked_choice("sampling_strategy", name, masks_by_name)
    ]
    return np.where(is_resampled, counts.min(), counts), is_resampled


def _by_ratio(ratio: Any, counts: Indices) -> tuple[Indices, Bits]:
    """Limit each class to the size of the rarest ÷ `ratio`."""
    name = "sampling_strategy, as rare rows ÷ common rows,"
    ratio = checked_number(name, ratio, low=MIN_RATIO, high=1)
    max_rows = int(counts.min() / ratio)
    is_resampled = np.arange(len(counts)) != counts.argmin()
    return np.minimum(counts, max_rows), is_resampled
