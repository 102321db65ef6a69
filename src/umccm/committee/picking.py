"""Pick each member's rows, by our search or by another library's sampler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.committee import defaults
from umccm.core.arrays import Floats, Indices
from umccm.core.estimators import (
    for_class_numbers,
    is_imblearn,
    seeded_clone,
    seeds_from,
)
from umccm.core.rows import Rows
from umccm.core.sampling import inclusion_probabilities
from umccm.core.targets import targets_of
from umccm.evolution.subsets.scout import CandidatePool
from umccm.evolution.subsets.search import search
from umccm.evolution.subsets.settings import Settings

MIN_DRAW_WEIGHT = 1e-4  # so that rows can be drawn even if all errors are zero
# A kept row is weighted by its chance of being drawn, to this power. -1 would undo the
# favour for hard rows in full. Halfway ranks better, and the stack corrects the rest.
CHANCE_POWER = -0.5

ErrorRate = Callable[[Indices], Floats]  # of some of a pool's rows, from 0 to 1


@dataclass(frozen=True)
class Subset:
    """Rows picked from a pool."""

    kept: Indices
    factors: Floats | float  # on the kept rows' weights
    history: list[Any]


@dataclass(frozen=True)
class Picker:
    """Runs `sampler` for each member, and never changes it."""

    sampler: Any
    search: Settings | None  # if given, our search runs in the sampler's place
    rows: Rows  # all the training rows

    @property
    def _takes_targets(self) -> bool:
        """Whether the sampler can be told how many rows of each class to keep."""
        return getattr(self.sampler, "_sampling_type", None) == "under-sampling"

    def targets(self, rows: Rows) -> Indices:
        """Return how many rows of each class to keep of these."""
        strategy = self.sampler.sampling_strategy if self._takes_targets else "auto"
        if strategy == "auto":
            return defaults.class_targets(rows.counts)
        # Numbers of rows refer to all of them, whereas a member lacks one fold's.
        reference_rows = self.rows if isinstance(strategy, Mapping) else rows
        targets, _ = targets_of(strategy, reference_rows)
        return np.minimum(rows.counts, targets).clip(min=1)  # Learners need each class.

    @property
    def picks_twice(self) -> bool:
        """Whether the classifier may ask for a second subset, of its own size."""
        return self._takes_targets and self.sampler.sampling_strategy == "auto"

    @property
    def is_built_in(self) -> bool:
        """Whether our search runs with our fitness, and so is known to be quick."""
        return self.search is not None and self.search.is_built_in

    def __call__(
        self, pool: CandidatePool, error_rate: ErrorRate, rng: Generator
    ) -> Subset:
        """Pick a subset of the pool; our search favours the rows with high errors."""
        if self.search is None:
            return self._by_fit_resample(pool, rng)
        draw_weight, factors = _favour_hard_rows(pool, error_rate)
        objective = self.search.member_objective(pool, draw_weight)
        result = search(objective, self.search, rng)
        return Subset(result.kept, factors[result.kept], result.history)

    def _by_fit_resample(self, pool: CandidatePool, rng: Generator) -> Subset:
        """Have a seeded copy of the sampler pick from the pool's points."""
        sampler = seeded_clone(self.sampler, seeds_from(rng))
        labels, classes = pool.rows.labels, pool.rows.classes
        if self._takes_targets:
            targets = zip(classes.tolist(), pool.targets.tolist(), strict=True)
            sampler.set_params(sampling_strategy=dict(targets))
        if is_imblearn(sampler):
            # Some of its samplers take the labels to be class numbers.
            sampler = for_class_numbers(sampler, classes)
            classes = np.unique(labels)
        sampler.fit_resample(pool.points(np.arange(len(labels))), classes[labels])
        if not hasattr(sampler, "sample_indices_"):
            raise ValueError(
                f"{type(sampler).__name__} sets no sample_indices_; sampler must be "
                "one that picks rows, such as RandomUnderSampler"
            )
        kept = np.asarray(sampler.sample_indices_, np.intp)
        # A class that the sampler removed altogether is put back: learners need it.
        restored_rows = np.flatnonzero(~np.isin(labels, labels[kept]))
        kept = np.concatenate([kept, restored_rows])
        return Subset(kept, factors=1.0, history=getattr(sampler, "history_", []))


def _favour_hard_rows(
    pool: CandidatePool, error_rate: ErrorRate
) -> tuple[Floats, Floats]:
    """Return each row's draw weight, and the factor on its weight if it is kept.

    Misclassified rows are the most informative, so they are drawn more often.
    """
    draw_weight = np.ones(len(pool.rows))
    factors = np.ones(len(pool.rows))
    for class_rows, target in zip(pool.rows.by_class, pool.targets, strict=True):
        if target < len(class_rows):
            errors = error_rate(class_rows)
            # Half of the weight goes by the errors, and half to all rows alike.
            draw_weight[class_rows] = errors + errors.mean() + MIN_DRAW_WEIGHT
            chances = inclusion_probabilities(draw_weight[class_rows], target)
            factors[class_rows] = chances**CHANCE_POWER
    return draw_weight, factors
