"""Which rows the search decides on, split into strata."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.sampling import sampling_keys
from umccm.evolution.operators import weighted_draw
from umccm.evolution.subsets.scout import CandidatePool

NO_CLASS = -1  # A stratum has this label if its `rows` are not rows, but columns, say.

# Under `edit_minority`, a selector starts with the first share of the rare rows,
# and never keeps less than the second.
RARE_SHARE_AT_FIRST = 0.9
RARE_SHARE_AT_LEAST = 0.8
# Where only a sample of a class is searched, this share of the sample may be kept even
# if the class keeps less, so that the search decides on more of the subset.
SAMPLE_KEPT_SHARE = 0.25
_ROUNDING = 1e-6  # It is added before rounding down, so that 2.9999999 rows become 3.


@dataclass(frozen=True)
class Stratum:
    """Rows of one class, over which one subpopulation's selectors range."""

    label: int
    rows: Indices
    target: int  # how many of them a new selector keeps
    draw_weight: Floats  # each row's relative chance of being in a new selector
    is_rare: bool = False  # The rare class is cleaned of noise, not under-sampled.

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
        picks = zip(self.strata, self.picked(selectors), strict=True)
        rows = [kept for stratum, kept in picks if stratum.label != NO_CLASS]
        return np.sort(np.concatenate([self.fixed, *rows]))


def make_strata(
    pool: CandidatePool,
    draw_weight: Floats,
    *,
    n_strata: int,
    edit_minority: bool,
    max_rows: int,
    max_classes: int,
    rng: Generator,
) -> SearchSpace:
    """Split each class that has more rows than its target into one or more strata.

    At most `max_rows` rows and `max_classes` classes are searched. Any further rows
    that a target needs are drawn by weight, and are *fixed*: every subset holds them.
    """
    counts, targets = pool.rows.counts, pool.targets
    is_undersampled = targets < counts
    is_edited = edit_minority & ~is_undersampled & (counts == counts.min())
    is_candidate = is_undersampled | is_edited
    is_searched = _classes_to_search(is_candidate, counts - targets, max_classes)
    max_rows_per_class = max_rows // max(1, int(is_searched.sum()))

    strata, fixed = [], []
    for label, class_rows in enumerate(pool.rows.by_class):
        # In this order, the first k rows are a weighted draw of k.
        keys = sampling_keys(draw_weight[class_rows], rng)
        draw_order = class_rows[_lowest(keys, int(targets[label]) + max_rows_per_class)]
        if not is_searched[label]:
            fixed.append(draw_order[: targets[label]])
            continue
        is_rare = bool(is_edited[label])
        if is_rare:
            target = math.ceil(RARE_SHARE_AT_FIRST * len(class_rows))
            n_class_strata = n_strata
        else:
            target = targets[label]
            n_class_strata = math.ceil(n_strata / is_undersampled.sum())
        n_fixed = _n_fixed(len(class_rows), target, max_rows_per_class)
        fixed.append(draw_order[:n_fixed])
        searched_rows = draw_order[n_fixed:][:max_rows_per_class]
        for rows, quota in deal(searched_rows, target - n_fixed, n_class_strata):
            weight = draw_weight[rows]
            strata.append(Stratum(label, rows, quota, weight, is_rare=is_rare))
    context = _context(fixed, targets, is_evolved=is_undersampled & is_searched)
    return SearchSpace(strata, np.concatenate(fixed), context)


def _lowest(keys: Floats, count: int) -> Indices:
    """Return `keys.argsort()[:count]`, without sorting the rest."""
    count = min(count, len(keys))
    lowest = keys.argpartition(count - 1)[:count]
    return lowest[keys[lowest].argsort()]


def _classes_to_search(is_candidate: Bits, excess: Indices, max_classes: int) -> Bits:
    """Return a mask of up to `max_classes` candidates, with the largest `excess`."""
    candidates = np.flatnonzero(is_candidate)
    by_excess = candidates[np.argsort(-excess[candidates], kind="stable")]
    is_searched = np.zeros_like(is_candidate)
    is_searched[by_excess[:max_classes]] = True
    return is_searched


def _n_fixed(n_rows: int, target: int, max_searched: int) -> int:
    """Return how many rows of a class to fix, if only a sample of it is searched."""
    if n_rows <= max_searched:
        return 0
    kept_share = max(target / n_rows, SAMPLE_KEPT_SHARE)
    return max(0, target - int(max_searched * kept_share))


def deal(rows: Indices, target: int, count: int) -> list[tuple[Indices, int]]:
    """Split rows round-robin into at most `count` strata, each with its own target."""
    count = min(count, target)  # Each must keep a row.
    return [(rows[s::count], len(range(s, target, count))) for s in range(count)]


def _context(fixed: list[Indices], targets: Indices, is_evolved: Bits) -> Indices:
    """Return the fixed rows for the fitness to see beside the evolved ones.

    If 80% of an evolved class's target is fixed, 80% of every class's target is hidden.
    The fitness then sees a scaled-down subset, with the classes in proportion.
    """
    fixed_shares = np.array([len(rows) for rows in fixed]) / targets
    hidden_share = fixed_shares[is_evolved].max(initial=0)
    n_hidden = (targets * hidden_share + _ROUNDING).astype(int)
    return np.concatenate([rows[n:] for rows, n in zip(fixed, n_hidden, strict=True)])
