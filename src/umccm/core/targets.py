"""Turn a `sampling_strategy` into the number of rows to keep of each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from umccm.core.arrays import Bits, Indices
from umccm.core.checks import checked_choice, checked_count, checked_number
from umccm.core.rows import Rows

LEAST_RATIO = 1e-9  # A ratio must be above zero, since the rare rows are divided by it.


def targets_of(strategy: Any, rows: Rows) -> tuple[Indices, Bits]:
    """Return each class's target, and which classes the strategy is about."""
    if callable(strategy):
        y = rows.classes[rows.labels]
        strategy = strategy(y)
    if isinstance(strategy, Mapping):
        return _by_label(strategy, rows)
    if isinstance(strategy, str):
        return _by_name(strategy, rows.counts)
    return _by_ratio(strategy, rows.counts)


def _by_label(sizes: Mapping[Any, Any], rows: Rows) -> tuple[Indices, Bits]:
    """The classes that are listed get their sizes; the others are kept whole."""
    labels = rows.classes.tolist()
    targets = rows.counts.copy()
    for label, size in sizes.items():
        checked_choice("a key of sampling_strategy", label, labels)
        k = labels.index(label)
        name = f"sampling_strategy[{label!r}]"
        targets[k] = checked_count(name, size, low=0, high=rows.counts[k])
    return targets, np.array([label in sizes for label in labels])


def _by_name(name: str, counts: Indices) -> tuple[Indices, Bits]:
    """The classes that imbalanced-learn means by a name get the rarest's size."""
    each = np.arange(len(counts))
    is_rarest = each == counts.argmin()
    is_commonest = each == counts.argmax()
    named = {
        "auto": ~is_rarest,
        "all": np.ones(len(counts), bool),
        "not minority": ~is_rarest,
        "majority": is_commonest,
        "not majority": ~is_commonest,
    }
    is_meant = named[checked_choice("sampling_strategy", name, named)]
    return np.where(is_meant, counts.min(), counts), is_meant


def _by_ratio(ratio: Any, counts: Indices) -> tuple[Indices, Bits]:
    """No class keeps more than the rarest's rows ÷ `ratio`."""
    name = "sampling_strategy, as rare rows ÷ common rows,"
    ratio = checked_number(name, ratio, low=LEAST_RATIO, high=1)
    most_rows = int(counts.min() / ratio)
    is_meant = np.arange(len(counts)) != counts.argmin()
    return np.minimum(counts, most_rows), is_meant
