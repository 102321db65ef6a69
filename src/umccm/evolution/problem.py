"""Which rows the search decides on, dealt into strata."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from umccm.base.compiled import Bits, Floats, Indices
from umccm.base.rows import lottery
from umccm.base.scout import Offer

MOST_CANDIDATES = 2048  # bounds the built-in fitness's table of distances
RARE_DENSITY, RARE_FLOOR = 0.9, 0.8  # shares of an edited class: at first, and at least


@dataclass(frozen=True)
class Stratum:
    """Rows of one class, over which one subpopulation's selectors range."""

    label: int
    rows: Indices
    target: int  # how many of them a new selector keeps
    is_rare: bool  # edited for quality, not thinned to a size
    appeal: Floats  # each row's relative chance of being in a new selector

    def new_selectors(self, count: int, rng: Generator) -> Bits:
        """Return `count` random selectors at the target density."""
        keys = lottery(np.tile(self.appeal, (count, 1)), rng)
        chosen = np.argpartition(keys, self.target - 1)[:, : self.target]
        selectors = np.zeros(keys.shape, bool)
        np.put_along_axis(selectors, chosen, True, axis=1)
        return selectors

    def sizes(self, keep_size: bool) -> tuple[int, int]:
        """Return the fewest and the most rows that a selector may keep."""
        if self.is_rare:
            return int(np.ceil(RARE_FLOOR * len(self.rows))), len(self.rows)
        return (self.target, self.target) if keep_size else (1, len(self.rows))


@dataclass(frozen=True)
class Problem:
    """The strata, and the rows that every subset holds."""

    strata: list[Stratum]
    fixed: Indices
    context: Indices  # the fixed rows that the built-in fitness sees

    def subset(self, selectors: list[Bits]) -> Indices:
        """Return the sorted rows of the subset made of one selector a stratum."""
        picked = [s.rows[bits] for s, bits in zip(self.strata, selectors, strict=True)]
        return np.sort(np.concatenate([self.fixed, *picked]))


def pose(
    offer: Offer,
    appeal: Floats,
    rng: Generator,
    *,
    n_strata: int,
    edit_minority: bool,
    bounded: bool,
) -> Problem:
    """Deal the classes above their targets into `n_strata` strata, one each at least.

    If `bounded`, the search gets at most `MOST_CANDIDATES` rows and a fitting part of
    each target; the rest of the target is drawn by `appeal`, and fixed. The search then
    works on a scale model of the subset, with the same share of every class.
    """
    rows, targets = offer.rows, offer.targets
    thinned = targets < rows.counts
    edited = edit_minority & ~thinned & (rows.counts == rows.counts.min())
    room = max(16, MOST_CANDIDATES // max(1, int((thinned | edited).sum())))
    strata, fixed = [], []
    for label, (own, target) in enumerate(zip(rows.by_class, targets, strict=True)):
        own = own[lottery(appeal[own], rng).argsort()]
        if not (thinned[label] or edited[label]):
            fixed.append(own)
            continue
        if edited[label]:
            target = int(np.ceil(RARE_DENSITY * len(own)))
        n_fixed, end = 0, len(own)
        if bounded and len(own) > room:
            n_fixed = max(0, target - int(room * max(target / len(own), 0.25)))
            end = n_fixed + room
        fixed.append(own[:n_fixed])
        count = n_strata if edited[label] else -(-n_strata // thinned.sum())
        count = min(count, target - n_fixed)
        for number in range(n_fixed, n_fixed + count):
            part, share = own[number:end:count], len(range(number, target, count))
            strata.append(Stratum(label, part, share, edited[label], appeal[part]))

    searched = 1 - np.array([len(own) for own in fixed]) / targets
    unseen = targets * (1 - searched[thinned].min(initial=1))
    context = [own[int(cut + 1e-6) :] for own, cut in zip(fixed, unseen, strict=True)]
    return Problem(strata, np.concatenate(fixed), np.concatenate(context))
