"""Which rows the search decides on, dealt into strata."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.sampling import sampling_keys
from umccm.evolution.operators import weighted_draw
from umccm.evolution.subsets.scout import CandidatePool

NO_CLASS = -1  # labels a stratum whose `rows` are something else, such as columns

# Under `edit_minority`, the share of the rare class that a selector keeps:
RARE_SHARE_AT_FIRST = 0.9
RARE_SHARE_AT_LEAST = 0.8
# Where only a sample of a class is searched, this share of the sample may be kept even
# if the class keeps less, so that the search decides on more of the subset.
SAMPLE_KEPT_SHARE = 0.25
_ROUNDING = 1e-6  # added before rounding down, lest 2.9999999 rows become 2


@dataclass(frozen=True)
class Stratum:
    """Rows of one class, over which one subpopulation's selectors range."""

    label: int
    rows: Indices
    target: int  # how many of them a new selector keeps
    draw_weight: Floats  # each row's relative chance of being in a new selector
    is_rare: bool = False  # edited for quality, not cut to a size

    def new_selectors(self, count: int, rng: Generator) -> Bits:
        """Return `count` random selectors that keep `target` rows."""
        weights = np.tile(self.draw_weight, (count, 1))
        return weighted_draw(weights, np.full(count, self.target), rng)

    def size_bounds(self, keep_size: bool) -> tuple[int, int]:
        """Return the fewest and the most rows that a selector may keep."""
        if self.is_rare:
            return math.ceil(RARE_SHARE_AT_LEAST * len(self.rows)), len(self.rows)
        if keep_size:
            return self.target, self.target
        return 1, len(self.rows)


@dataclass(frozen=True)
class SearchSpace:
    """The strata, and the rows that every subset holds."""

    strata: list[Stratum]
    fixed: Indices
    context: Indices  # the fixed rows that the built-in fitness sees

    def is_row(self) -> Bits:
        """Return which bits are rows, once all strata are padded to the longest."""
        lengths = np.array([len(stratum.rows) for stratum in self.strata])
        return np.asarray(np.arange(lengths.max()) < lengths[:, None])

    def picked(self, selectors: list[Bits]) -> list[Indices]:
        """Return what is kept of each stratum, given a selector for each."""
        return [s.rows[bits] for s, bits in zip(self.strata, selectors, strict=True)]

    def subset(self, selectors: list[Bits]) -> Indices:
        """Return the sorted rows of the subset, given a selector for each stratum."""
        parts = zip(self.strata, self.picked(selectors), strict=True)
        rows = [part for stratum, part in parts if stratum.label != NO_CLASS]
        return np.sort(np.concatenate([self.fixed, *rows]))


def make_strata(
    pool: CandidatePool,
    draw_weight: Floats,
    *,
    n_strata: int,
    edit_minority: bool,
    most_rows: int,
    most_classes: int,
    rng: Generator,
) -> SearchSpace:
    """Deal the classes above their targets into strata, one each at least.

    What lies beyond `most_rows` and `most_classes` is drawn by weight, and fixed.
    """
    counts, targets = pool.rows.counts, pool.targets
    is_cut = targets < counts
    is_edited = edit_minority & ~is_cut & (counts == counts.min())
    is_searched = _limited(is_cut | is_edited, counts - targets, most_classes)
    most_of_a_class = most_rows // max(1, int(is_searched.sum()))

    strata, fixed = [], []
    for label, own in enumerate(pool.rows.by_class):
        # In this order, the first k rows are a weighted draw of k.
        drawn = own[sampling_keys(draw_weight[own], rng).argsort()]
        if not is_searched[label]:
            fixed.append(drawn[: targets[label]])
            continue
        is_rare = bool(is_edited[label])
        if is_rare:
            target = math.ceil(RARE_SHARE_AT_FIRST * len(own))
            n_parts = n_strata
        else:
            target = targets[label]
            n_parts = math.ceil(n_strata / is_cut.sum())
        n_fixed = _n_fixed(len(own), target, most_of_a_class)
        fixed.append(drawn[:n_fixed])
        searched = drawn[n_fixed:][:most_of_a_class]
        for rows, share in deal(searched, target - n_fixed, n_parts):
            weight = draw_weight[rows]
            strata.append(Stratum(label, rows, share, weight, is_rare=is_rare))
    context = _context(fixed, targets, is_evolved=is_cut & is_searched)
    return SearchSpace(strata, np.concatenate(fixed), context)


def _limited(is_wanted: Bits, excess: Indices, most_classes: int) -> Bits:
    """Keep only so many of the wanted classes: those furthest above their targets."""
    wanted = np.flatnonzero(is_wanted)
    by_excess = wanted[np.argsort(-excess[wanted], kind="stable")]
    is_searched = np.zeros_like(is_wanted)
    is_searched[by_excess[:most_classes]] = True
    return is_searched


def _n_fixed(n_rows: int, target: int, most_searched: int) -> int:
    """Return how much of a class's target is left over by a search of only a sample."""
    if n_rows <= most_searched:
        return 0
    kept_share = max(target / n_rows, SAMPLE_KEPT_SHARE)
    return max(0, target - int(most_searched * kept_share))


def deal(rows: Indices, target: int, count: int) -> list[tuple[Indices, int]]:
    """Deal rows, and their target, like cards into at most `count` strata."""
    count = min(count, target)  # Each must keep a row.
    return [(rows[s::count], len(range(s, target, count))) for s in range(count)]


def _context(fixed: list[Indices], targets: Indices, is_evolved: Bits) -> Indices:
    """Return the fixed rows for the fitness to see beside the evolved ones.

    If 80% of an evolved class's target is fixed, 80% of every class's target is hidden.
    The fitness then sees a small copy of the subset, with the classes in proportion.
    """
    fixed_shares = np.array([len(own) for own in fixed]) / targets
    hidden_share = fixed_shares[is_evolved].max(initial=0)
    n_hidden = (targets * hidden_share + _ROUNDING).astype(int)
    return np.concatenate([own[n:] for own, n in zip(fixed, n_hidden, strict=True)])
