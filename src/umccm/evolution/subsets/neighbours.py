"""The built-in fitness: leave-one-out nearest-neighbour G-means, from cached distances.

Subsets are judged on *probes*, a sample of the rows. For each selector we keep the
distance from every probe to its nearest kept row, so a component costs an element-wise
minimum of a few vectors.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.compiling import kernel, summing_kernel
from umccm.core.distances import squared_distances
from umccm.core.matrices import batches
from umccm.evolution.objective import ABSENT
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.resemblance import centred_features
from umccm.evolution.subsets.strata import SearchSpace

# A parallel job reads up to this many distances. Less work is not worth joblib's cost.
WORK_PER_JOB = 10**8
# This distance means "no neighbour". It is finite, so that ratios stay defined.
_FAR = np.float32(1e30)
# These index a probe's two distances: to its own class, and to any other.
_OWN, _OTHER = 0, 1
# Labels have 32 bits, as distances do, so that a SIMD register holds as many of each.
_LABEL = np.int32
# `_score` is unrolled over this many strata, which makes it twice as fast. The two
# must be changed together.
_STRATA_AT_ONCE = 5


@dataclass
class NeighbourObjective(SubsetObjective):
    """G of the nearest-neighbour rule on the pool's points.

    If `regularized`, a probe counts as correct by degree (see `_g_mean`), and a subset
    is penalised for being unlike its class. Both keep the search from overfitting.
    """

    probe_weight: Floats  # a factor on each row's sample weight, when it is a probe
    regularized: bool
    n_jobs: int | None = None

    # The distance matrices hold at most `max_rows` × `max_probes` values in all.
    max_rows = 2048
    max_probes = 1024
    max_classes = 20  # A generation's cost grows as the square of the strata.

    def start(self, space: SearchSpace, size: int, rng: Generator) -> None:
        strata = space.strata
        self._size = size
        self._draw_probes(rng)

        points = [self.pool.points(stratum.rows) for stratum in strata]
        # For each stratum, (rows, probes) and (rows, features):
        self._distances = [
            self._to_probes(stratum_points, stratum.rows, stratum.label)
            for stratum_points, stratum in zip(points, strata, strict=True)
        ]
        if self.regularized:
            weights = self.pool.rows.weights
            self._features = centred_features(strata, points, weights, rng)
        else:
            self._features = [
                np.empty((len(stratum_points), 0), np.float32)
                for stratum_points in points
            ]

        # The caches have a line for each selector, stratum after stratum, and for
        # ABSENT a last one that keeps nothing.
        n_lines = len(strata) * size + 1
        self._nearest = np.full((n_lines, len(self._probe_shares)), _FAR)
        self._sums = np.zeros((n_lines, self._features[0].shape[1]), np.float32)
        # Not a method, or a worker in another process would be sent the whole pool.
        self._score = partial(
            _score,
            nearest=self._nearest,
            sums=self._sums,
            labels=np.array([stratum.label for stratum in strata], _LABEL),
            probe_labels=self._probe_labels,
            to_fixed=self._nearest_fixed(space.context),
            shares=self._probe_shares,
            class_starts=self._class_starts,
            is_soft=self.regularized,
        )

    def _draw_probes(self, rng: Generator) -> None:
        """Draw the probes, sorted by class. Class k starts at `_class_starts[k]`."""
        rows = self.pool.rows
        drawn = rows.draw_in_all(self.max_probes, rng)
        probes = rows[drawn].reweighted(self.probe_weight[drawn])
        self._class_starts = np.concatenate([[0], np.cumsum(probes.counts)])
        self._probe_shares = probes.balanced_weights().astype(np.float32)
        self._probe_labels = probes.labels.astype(_LABEL)
        self._probe_groups = probes.groups
        self._probe_columns = np.ascontiguousarray(self.pool.points(drawn).T)

    def _to_probes(self, points: Points, rows: Indices, label: int) -> Points:
        """Return the distances from some rows of one class to the probes."""
        distances = squared_distances(points, self._probe_columns)
        _exclude_related(
            distances,
            groups=self.pool.rows.groups[rows],
            probe_groups=self._probe_groups,
            is_own_class=self._probe_labels == label,
        )
        return distances

    def _nearest_fixed(self, fixed: Indices) -> Points:
        """Return each probe's least distance to fixed rows: `_OWN`, and `_OTHER`."""
        n_probes = len(self._probe_shares)
        nearest = np.full((2, n_probes), _FAR)
        for label, class_rows in enumerate(self.pool.rows[fixed].by_class):
            side = np.where(self._probe_labels == label, _OWN, _OTHER)
            cells = side, np.arange(n_probes)
            for batch in batches(len(class_rows), n_probes):
                rows = fixed[class_rows[batch]]
                distances = self._to_probes(self.pool.points(rows), rows, label)
                nearest[cells] = np.minimum(nearest[cells], distances.min(axis=0))
        return nearest

    def update(self, stratum: int, changed: Indices, selectors: Bits) -> None:
        first_line = stratum * self._size
        _cache_selectors(
            selectors,
            changed,
            distances=self._distances[stratum],
            features=self._features[stratum],
            nearest=self._nearest[first_line:],
            sums=self._sums[first_line:],
        )

    def __call__(self, components: Indices) -> Floats:
        self.n_evaluations += len(components)
        work = components.size * len(self._probe_shares)
        if work <= WORK_PER_JOB:
            return self._score(components)
        chunks = np.array_split(components, math.ceil(work / WORK_PER_JOB))
        scores = Parallel(self.n_jobs, prefer="threads")(
            delayed(self._score)(chunk) for chunk in chunks
        )
        return np.concatenate(scores)


class MemberObjective(NeighbourObjective):
    """The same on a smaller sample, as a committee averages its members' errors out."""

    max_rows = 512
    max_probes = 128


@kernel
def _exclude_related(
    distances: Points, groups: Indices, probe_groups: Indices, is_own_class: Bits
) -> None:
    """Set to `_FAR` each row's distance to its group, and to its same-class duplicates.

    That makes the score leave-one-out, since an ungrouped row is a group of its own.
    """
    for i in range(len(distances)):
        group = groups[i]
        for p in range(distances.shape[1]):
            is_copy = is_own_class[p] & (distances[i, p] == 0)
            is_related = is_copy | (probe_groups[p] == group)
            distances[i, p] = _FAR if is_related else distances[i, p]


@kernel
def _cache_selectors(
    selectors: Bits,
    changed: Indices,
    distances: Points,
    features: Points,
    nearest: Points,
    sums: Points,
) -> None:
    """Fill in `nearest` and `sums` for the changed selectors of one stratum.

    They are each probe's distance to the nearest kept row, and the sum of the kept
    rows' features.
    """
    kept = np.empty(len(distances), np.intp)
    for number in changed:
        n_kept = 0
        for i in range(len(distances)):
            # Always writing, and advancing only if kept, avoids a mispredicted branch.
            kept[n_kept] = i
            n_kept += selectors[number, i]

        minima, totals = nearest[number], sums[number]
        minima.fill(_FAR)
        totals.fill(0)
        n_in_fours = n_kept - n_kept % 4  # Four rows at a time save loads and stores.
        for k in range(0, n_in_fours, 4):
            a, b, c, d = kept[k], kept[k + 1], kept[k + 2], kept[k + 3]
            for p in range(len(minima)):
                min_a_b = _minimum(distances[a, p], distances[b, p])
                min_c_d = _minimum(distances[c, p], distances[d, p])
                minima[p] = _minimum(_minimum(min_a_b, min_c_d), minima[p])
            for f in range(len(totals)):
                sum_a_b = features[a, f] + features[b, f]
                sum_c_d = features[c, f] + features[d, f]
                totals[f] += sum_a_b + sum_c_d
        for k in range(n_in_fours, n_kept):
            i = kept[k]
            for p in range(len(minima)):
                minima[p] = _minimum(distances[i, p], minima[p])
            for f in range(len(totals)):
                totals[f] += features[i, f]


@kernel
def _minimum(a: Any, b: Any) -> Any:
    """Return the minimum in one SIMD instruction; `min` is slowed by handling NaN."""
    return a if a < b else b


@summing_kernel
def _score(
    components: Indices,
    nearest: Points,
    sums: Points,
    labels: Any,
    probe_labels: Any,
    to_fixed: Points,
    shares: Points,
    class_starts: Indices,
    is_soft: bool,
) -> Floats:
    """Return each component's G: its G-means, less the resemblance penalty.

    `nearest` and `sums` are the caches, and `labels` has the class of each stratum.
    `to_fixed` has the distances to the fixed rows, and `shares` the probes' weights.
    """
    n_strata, n_probes = len(labels), len(shares)
    absent_line = len(nearest) - 1
    size = absent_line // n_strata
    scores = np.empty(len(components))
    to_own = np.empty(n_probes, np.float32)
    to_other = np.empty(n_probes, np.float32)
    feature_sum = np.empty(sums.shape[1], np.float32)
    lines = np.empty(_STRATA_AT_ONCE, np.uintp)  # Unsigned indices need no wrapping.
    for t in range(len(components)):
        for p in range(n_probes):
            to_own[p] = to_fixed[_OWN, p]
            to_other[p] = to_fixed[_OTHER, p]
        feature_sum.fill(0)
        s = 0
        while s < n_strata:
            # Find the caches' lines for the next few strata of one class.
            label = labels[s]
            for k in range(_STRATA_AT_ONCE):
                lines[k] = absent_line
                if s < n_strata and labels[s] == label:
                    if components[t, s] != ABSENT:
                        lines[k] = s * size + components[t, s]
                    s += 1
            a, b, c, d, e = lines[0], lines[1], lines[2], lines[3], lines[4]

            # Add their kept rows to the running minima and sums.
            for p in range(n_probes):
                least = _minimum(_minimum(nearest[a, p], nearest[b, p]), nearest[c, p])
                least = _minimum(_minimum(nearest[d, p], nearest[e, p]), least)
                # Reading both before writing either leaves the loop without a branch.
                own, other = to_own[p], to_other[p]
                is_own_class = probe_labels[p] == label
                to_own[p] = _minimum(least if is_own_class else _FAR, own)
                to_other[p] = _minimum(_FAR if is_own_class else least, other)
            for f in range(len(feature_sum)):
                feature_sum[f] += (
                    sums[a, f] + sums[b, f] + sums[c, f] + sums[d, f] + sums[e, f]
                )
        penalty = np.float32(0)
        for f in range(len(feature_sum)):
            penalty += feature_sum[f] * feature_sum[f]
        scores[t] = _g_mean(to_own, to_other, shares, class_starts, is_soft) - penalty
    return scores


@summing_kernel
def _g_mean(
    to_own: Points,
    to_other: Points,
    shares: Points,
    class_starts: Indices,
    is_soft: bool,
) -> float:
    """Return G from each probe's distances to its own class and to another.

    A probe is a *hit* if its own class is the nearer. A soft hit is 0.5 plus the
    relative margin, clipped to [0, 1]. `to_own` is overwritten, to save an allocation.
    """
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    weighted_hits = to_own
    for p in range(len(shares)):
        margin = (to_other[p] - to_own[p]) / (to_other[p] + to_own[p])
        soft_hit = _minimum(half + margin if margin > -half else zero, one)
        hard_hit = np.float32(margin > 0)
        weighted_hits[p] = shares[p] * (soft_hit if is_soft else hard_hit)

    log_recalls = 0.0
    n_classes = 0
    for label in range(len(class_starts) - 1):
        start = class_starts[label]
        n_probes = class_starts[label + 1] - start
        recall = zero
        for p in range(n_probes):
            recall += weighted_hits[np.uintp(start + p)]
        if n_probes:
            # Smooth by one more probe, half hit, or a recall of 0 would make every G 0.
            log_recalls += np.log((recall * n_probes + 0.5) / (n_probes + 1))
            n_classes += 1
    return float(np.exp(log_recalls / n_classes))
