"""Have a sampler, ours or another library's, pick each member's rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.base.compiled import Floats, Indices
from umccm.base.inputs import seeded_clone
from umccm.base.rows import chances
from umccm.base.scout import Offer
from umccm.committee.members import Pick, class_targets
from umccm.evolution.search import search
from umccm.sampler import UMCCMSampler, checked_settings, resolve_targets


@dataclass(frozen=True)
class SamplerPicker:
    """A `committee.members.Picker` that runs `sampler` and never changes it."""

    sampler: Any
    classes: Any
    counts: Indices  # of all the training rows

    @property
    def _takes_targets(self) -> bool:
        thins = getattr(self.sampler, "_sampling_type", None) == "under-sampling"
        is_ours = isinstance(self.sampler, UMCCMSampler)
        return is_ours or (thins and not callable(self.sampler.sampling_strategy))

    @property
    def is_quick(self) -> bool:
        return type(self.sampler) is UMCCMSampler and self.sampler.fitness is None

    def targets(self, counts: Indices) -> Indices:
        strategy = self.sampler.sampling_strategy if self._takes_targets else "auto"
        if strategy == "auto":
            return class_targets(counts)
        if isinstance(strategy, Mapping):  # A member lacks one fold's rows.
            return np.minimum(
                counts, resolve_targets(strategy, self.classes, self.counts)
            )
        return resolve_targets(strategy, self.classes, counts)

    def __call__(self, offer: Offer, rng: Generator) -> Pick:
        if type(self.sampler) is not UMCCMSampler:
            return self._by_fit_resample(offer, rng)
        settings = checked_settings(self.sampler)
        appeal, factors = _favour_hard_rows(offer)
        outcome = search(offer, settings, rng, appeal=appeal, emphasis=appeal)
        return Pick(outcome.kept, factors[outcome.kept], outcome.history)

    def _by_fit_resample(self, offer: Offer, rng: Generator) -> Pick:
        sampler, labels = seeded_clone(self.sampler, rng), offer.rows.labels
        if self._takes_targets:
            targets = zip(self.classes.tolist(), offer.targets.tolist(), strict=True)
            sampler.set_params(sampling_strategy=dict(targets))
        sampler.fit_resample(offer.points(np.arange(len(labels))), self.classes[labels])
        if not hasattr(sampler, "sample_indices_"):
            raise ValueError(
                f"{type(sampler).__name__} sets no sample_indices_; sampler must be "
                "one that picks rows, such as RandomUnderSampler"
            )
        kept = np.asarray(sampler.sample_indices_, np.intp)
        # A class that the sampler removed altogether is put back: learners need it.
        lost = ~np.isin(labels, labels[kept])
        kept = np.r_[kept, np.flatnonzero(lost)]
        return Pick(kept, 1.0, getattr(sampler, "history_", []))


def _favour_hard_rows(offer: Offer) -> tuple[Floats, Floats]:
    """Return each row's appeal to the search, and the factor on its weight if kept.

    Rows that the scout gets wrong teach most. The factor makes up for their favour only
    halfway, which ranks better than in full; the stack corrects the rest.
    """
    appeal, factors = np.ones((2, len(offer.pool)))
    for own, target in zip(offer.rows.by_class, offer.targets, strict=True):
        if target < len(own):
            doubts = offer.doubts(own)
            appeal[own] = doubts + doubts.mean() / 2 + 0.005
            factors[own] = chances(appeal[own], target) ** -0.5
    return appeal, factors
