"""The built-in fitness: leave-one-out nearest-neighbour G-means, from cached distances.

For each selector we keep the distance from every probe row to its nearest kept row, so
a component costs an element-wise minimum of a few vectors.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.compiling import kernel, summing_kernel
from umccm.core.distances import squared_distances
from umccm.core.matrices import batches
from umccm.core.rows import Rows
from umccm.core.sampling import inclusion_probabilities
from umccm.evolution.objective import ABSENT, Objective
from umccm.evolution.strata import SearchSpace

N_WAVES = 128  # random cosine features
RESEMBLANCE_WEIGHT = 0.02
IN_PLACE_WORK = 2 * 10**8  # distances read; a smaller batch is cheaper than a dispatch
_FAR = np.float32(1e30)  # no neighbour; finite, so that ratios stay defined


@dataclass
class NeighbourObjective(Objective):
    """G of the nearest-neighbour rule on the pool's points.

    If `regularized`, hits are soft and a subset loses for being unlike its class: both
    keep the search from fitting the noise of its probes.
    """

    probe_weight: Floats  # how much each row's being right matters, beyond its weight
    regularized: bool
    n_jobs: int | None = None

    most_rows = 2048  # With the probes, it bounds the table of distances.
    most_probes = 1024
    most_classes = 20  # a generation's cost grows as the square of the strata

    def start(self, space: SearchSpace, size: int, rng: Generator) -> None:
        pool, rows = self.pool, self.pool.rows
        self.labels = np.array([stratum.label for stratum in space.strata])
        drawn = rows.draw_in_all(self.most_probes, rng)
        probes = rows[drawn].reweighted(self.probe_weight[drawn])
        self.starts = np.r_[0, np.cumsum(probes.counts)]
        self.shares = probes.balanced_weights().astype(np.float32)
        across = np.ascontiguousarray(pool.points(drawn).T)

        def distances(points: Points, some: Indices, label: int) -> Points:
            table = squared_distances(points, across)
            start, stop = self.starts[label : label + 2]
            _hide_own_group(table, rows.groups[some], probes.groups, start, stop)
            return table

        # fixed[0] is the distance to a probe's own class, fixed[1] to another.
        self.fixed = np.full((2, len(probes)), _FAR)
        for label, own in enumerate(rows[space.context].by_class):
            for part in batches(len(own), len(probes)):
                some = space.context[own[part]]
                table = distances(pool.points(some), some, label)
                _merge(self.fixed, table.min(axis=0), *self.starts[label : label + 2])

        points = [pool.points(s.rows) for s in space.strata]
        self.tables = [
            distances(own, stratum.rows, stratum.label)
            for own, stratum in zip(points, space.strata, strict=True)
        ]
        self.waves = _wave_residuals(
            points, rows, space, rng if self.regularized else None
        )
        # A row for each selector, and for ABSENT a last one that keeps nothing.
        n_rows, self.size = len(points) * size + 1, size
        self.nearest = np.full((n_rows, len(probes)), _FAR)
        self.sums = np.zeros((n_rows, self.waves[0].shape[1]), np.float32)

    def update(self, stratum: int, changed: Indices, selectors: Bits) -> None:
        table, waves = self.tables[stratum], self.waves[stratum]
        first = stratum * self.size
        _summarize(selectors, changed, table, waves, self.nearest, self.sums, first)

    def __call__(self, components: Indices) -> Floats:
        self.n_evaluations += len(components)
        of_probes = self.fixed, self.shares, self.starts
        cached = self.nearest, self.sums, self.labels, *of_probes
        n_batches = -(-components.size * self.fixed.size // IN_PLACE_WORK)
        if n_batches <= 1:
            return _score(components, *cached, self.regularized)
        scores = Parallel(self.n_jobs, prefer="threads")(
            delayed(_score)(batch, *cached, self.regularized)
            for batch in np.array_split(components, n_batches)
        )
        return np.concatenate(scores)


class MemberObjective(NeighbourObjective):
    """The same on a smaller sample, as a committee averages its members' errors out."""

    most_rows = 1024
    most_probes = 256


def _wave_residuals(
    points: list[Points], rows: Rows, space: SearchSpace, rng: Generator | None
) -> list[Points]:
    """Return each candidate's random cosine features, less its class's mean.

    They are scaled so that a random subset's squared sum averages `RESEMBLANCE_WEIGHT`.
    """
    if rng is None:
        return [np.empty((len(own), 0), np.float32) for own in points]
    residuals, variance = [], 0.0
    for label in dict.fromkeys(stratum.label for stratum in space.strata):
        mine = [s for s, stratum in enumerate(space.strata) if stratum.label == label]
        strata = [space.strata[s] for s in mine]
        own = np.concatenate([points[s] for s in mine])
        own -= own.mean(axis=0)
        spread = np.sqrt(own.var(axis=0).sum()) or 1
        frequencies = rng.standard_normal((own.shape[1], N_WAVES), np.float32) / spread
        waves = np.cos(own @ frequencies + rng.random(N_WAVES, np.float32) * 2 * np.pi)
        kept = np.concatenate(
            [inclusion_probabilities(s.draw_weight, s.target) for s in strata]
        )
        weights = np.concatenate([rows.weights[stratum.rows] for stratum in strata])
        weights /= weights.mean()
        waves -= (kept * weights / (kept @ weights)).astype(np.float32) @ waves
        waves *= weights[:, None].astype(np.float32)
        variance += (kept * (1 - kept)) @ np.einsum("ij,ij->i", waves, waves)
        residuals += np.split(waves, np.cumsum([len(s.rows) for s in strata])[:-1])
    unit = np.float32(np.sqrt(RESEMBLANCE_WEIGHT / variance) if variance > 1e-6 else 0)
    return [waves * unit for waves in residuals]


@kernel
def _hide_own_group(
    table: Points, groups: Indices, probe_groups: Indices, start: int, stop: int
) -> None:
    """No row is a neighbour of its own group, or of its copies in its own class."""
    for i in range(len(table)):
        group = groups[i]
        for p in range(table.shape[1]):
            is_copy = (table[i, p] == 0) & (start <= p) & (p < stop)
            table[i, p] = _FAR if is_copy | (probe_groups[p] == group) else table[i, p]


@kernel
def _merge(nearest: Points, distances: Points, start: int, stop: int) -> None:
    """Lower `nearest` by distances to rows of the class of probes `start:stop`."""
    for p in range(len(distances)):
        side = 0 if start <= p < stop else 1
        nearest[side, p] = min(nearest[side, p], distances[p])


@kernel
def _summarize(
    selectors: Bits,
    changed: Indices,
    table: Points,
    waves: Points,
    nearest: Points,
    sums: Points,
    first: int,
) -> None:
    """Cache the nearest kept row of each probe, and the kept rows' feature sum."""
    kept = np.empty(len(table), np.intp)
    for number in changed:
        low, total, count = nearest[first + number], sums[first + number], 0
        for i in range(len(table)):
            kept[count] = i
            count += selectors[number, i]
        low[:], total[:] = _FAR, 0
        for k in range(0, count - 3, 4):  # Four at a time saves loads and stores.
            a, b, c, d = kept[k], kept[k + 1], kept[k + 2], kept[k + 3]
            for p in range(len(low)):
                ab = _less(table[a, p], table[b, p])
                cd = _less(table[c, p], table[d, p])
                low[p] = _less(_less(ab, cd), low[p])
            for w in range(len(total)):
                total[w] += (waves[a, w] + waves[b, w]) + (waves[c, w] + waves[d, w])
        for i in kept[count - count % 4 : count]:
            for p in range(len(low)):
                low[p] = _less(table[i, p], low[p])
            for w in range(len(total)):
                total[w] += waves[i, w]


@kernel
def _less(a: Any, b: Any) -> Any:
    """Unlike `min`, which minds NaN, this is one SIMD instruction."""
    return a if a < b else b


@summing_kernel
def _score(
    components: Indices,
    nearest: Points,
    sums: Points,
    labels: Indices,
    fixed: Points,
    shares: Points,
    starts: Indices,
    regularized: bool,
) -> Floats:
    """Return each component's G: the geometric mean of the recalls, less a penalty."""
    scores, size = np.empty(len(components)), (len(nearest) - 1) // len(labels)
    own, other = np.empty(len(shares), np.float32), np.empty(len(shares), np.float32)
    gap, at = np.empty(sums.shape[1], np.float32), np.empty(5, np.uintp)
    for t in range(len(components)):
        for p in range(len(own)):
            own[p], other[p] = fixed[0, p], fixed[1, p]
        gap[:], s = 0, 0
        while s < len(labels):  # Five strata of a class at a time halve the cost.
            label = labels[s]
            for k in range(5):
                at[k] = len(nearest) - 1
                if s < len(labels) and labels[s] == label:
                    if components[t, s] != ABSENT:
                        at[k] = s * size + components[t, s]
                    s += 1
            a, b, c, d, e = at[0], at[1], at[2], at[3], at[4]
            start, stop = np.int32(starts[label]), np.int32(starts[label + 1])
            for p in range(len(own)):
                low = _less(_less(nearest[a, p], nearest[b, p]), nearest[c, p])
                low = _less(_less(nearest[d, p], nearest[e, p]), low)
                is_own = (start <= np.int32(p)) & (np.int32(p) < stop)
                own[p] = _less(low if is_own else _FAR, own[p])
                other[p] = _less(_FAR if is_own else low, other[p])
            for w in range(len(gap)):
                gap[w] += sums[a, w] + sums[b, w] + sums[c, w] + sums[d, w] + sums[e, w]
        penalty = np.float32(0)
        for w in range(len(gap)):
            penalty += gap[w] * gap[w]
        scores[t] = _g_mean(own, other, shares, starts, regularized) - penalty
    return scores


@summing_kernel
def _g_mean(
    own: Points, other: Points, shares: Points, starts: Indices, is_soft: bool
) -> float:
    """Return G from each probe's distances to its own class and to another."""
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    for p in range(len(own)):  # The hits take the place of `own`.
        lead = (other[p] - own[p]) / (other[p] + own[p])
        soft = _less(half + lead if lead > -half else zero, one)
        own[p] = shares[p] * (soft if is_soft else np.float32(lead > 0))
    log_recalls, n_classes = 0.0, 0
    for label in range(len(starts) - 1):
        start, count, recall = starts[label], starts[label + 1] - starts[label], zero
        for p in range(count):
            recall += own[np.uintp(start + p)]
        if count:  # Half a hit more keeps one zero from flattening the product.
            log_recalls += np.log((recall * count + 0.5) / (count + 1))
            n_classes += 1
    return float(np.exp(log_recalls / n_classes))
