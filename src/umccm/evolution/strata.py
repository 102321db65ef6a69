"""Which rows the search decides on, dealt into strata."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.sampling import sampling_keys
from umccm.evolution.operators import weighted_draw
from umccm.evolution.scout import CandidatePool

NO_CLASS = -1  # labels a stratum whose `rows` are something else, such as columns
RARE_DENSITY, RARE_FLOOR = 0.9, 0.8  # shares of an edited class: at first, and at least
LEAST_DENSITY = 0.25  # of kept rows among the searched ones, if a class is only sampled


@dataclass(frozen=True)
class Stratum:
    """Rows of one class, over which one subpopulation's selectors range."""

    label: int
    rows: Indices
    target: int  # how many of them a new selector keeps
    is_rare: bool  # edited for quality, not cut to a size
    draw_weight: Floats  # each row's relative chance of being in a new selector

    def new_selectors(self, count: int, rng: Generator) -> Bits:
        """Return `count` random selectors at the target density."""
        draws = (
            weighted_draw(self.draw_weight, self.target, rng) for _ in range(count)
        )
        return np.array(list(draws))

    def sizes(self, keep_size: bool) -> tuple[int, int]:
        """Return the fewest and the most rows that a selector may keep."""
        if self.is_rare:
            return math.ceil(RARE_FLOOR * len(self.rows)), len(self.rows)
        return (self.target, self.target) if keep_size else (1, len(self.rows))


@dataclass(frozen=True)
class SearchSpace:
    """The strata, and the rows that every subset holds."""

    strata: list[Stratum]
    fixed: Indices
    context: Indices  # the fixed rows that the built-in fitness sees

    def picked(self, selectors: list[Bits]) -> list[Indices]:
        """Return what one selector a stratum keeps of each."""
        return [s.rows[bits] for s, bits in zip(self.strata, selectors, strict=True)]

    def subset(self, selectors: list[Bits]) -> Indices:
        """Return the sorted rows of the subset made of one selector a stratum."""
        parts = zip(self.strata, self.picked(selectors), strict=True)
        rows = [part for stratum, part in parts if stratum.label != NO_CLASS]
        return np.sort(np.concatenate([self.fixed, *rows]))


def make_strata(
    pool: CandidatePool,
    draw_weight: Floats,
    n_strata: int,
    edit_minority: bool,
    most_rows: int,
    most_classes: int,
    rng: Generator,
) -> SearchSpace:
    """Deal the classes above their targets into strata, one each at least."""
    counts, targets = pool.rows.counts, pool.targets
    reduced = targets < counts
    edited = edit_minority & ~reduced & (counts == counts.min())
    searched = reduced | edited
    by_excess = np.lexsort((targets - counts, ~searched))
    searched[by_excess[most_classes:]] = False
    room = min(most_rows // max(1, int(searched.sum())), len(pool.rows))

    strata, fixed = [], []
    for label, own in enumerate(pool.rows.by_class):
        drawn = own[sampling_keys(draw_weight[own], rng).argsort()]
        if not searched[label]:
            fixed.append(drawn[: targets[label]])
            continue
        target = math.ceil(RARE_DENSITY * len(own)) if edited[label] else targets[label]
        density = max(target / len(own), LEAST_DENSITY)
        n_fixed = max(0, target - int(room * density)) if len(own) > room else 0
        fixed.append(drawn[:n_fixed])
        count = n_strata if edited[label] else math.ceil(n_strata / reduced.sum())
        strata += [
            Stratum(label, part, share, edited[label], draw_weight[part])
            for part, share in deal(drawn[n_fixed:][:room], target - n_fixed, count)
        ]
    context = _sample_of_fixed(fixed, targets, reduced & searched)
    return SearchSpace(strata, np.concatenate(fixed), context)


def deal(rows: Indices, target: int, count: int) -> list[tuple[Indices, int]]:
    """Deal rows, and their target, into at most `count` strata."""
    count = min(count, target)
    return [(rows[s::count], len(range(s, target, count))) for s in range(count)]


def _sample_of_fixed(fixed: list[Indices], targets: Indices, evolved: Bits) -> Indices:
    """Return the fixed rows that make the evolved ones a like share of each class."""
    shares_fixed = np.array([len(own) for own in fixed]) / targets
    n_unseen = np.floor(targets * shares_fixed[evolved].max(initial=0) + 1e-6)
    return np.concatenate(
        [own[int(n) :] for own, n in zip(fixed, n_unseen, strict=True)]
    )
