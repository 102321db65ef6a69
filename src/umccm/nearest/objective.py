"""The objective for prototypes: the expected G-means of the nearest-prototype rule."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Block, Floats, Indices, Points
from umccm.core.compiling import kernel, summing_kernel
from umccm.evolution.objective import ABSENT, Objective
from umccm.evolution.strata import NO_CLASS, SearchSpace, Stratum, deal

SHARPNESS = 4.0  # of a hit, against the relative margin between two distances
LEAST_RECALL = 1e-3  # Added to each, so that one lost class does not hide all the rest.
WEIGHT_FACTORS = (2, 1.5, 1.25)  # by which weights are moved, in a round for each
_FAR = 1e9  # beyond any distance


@dataclass
class PrototypeObjective(Objective):
    """Judges a few rows and columns by how they would classify the probes.

    A probe counts for each class by its probability under a stronger model. The
    distance is Σ weight × min(1, difference)², over the columns that are kept.
    """

    places: Floats  # (pool's rows, columns)
    probes: Floats  # (probes, columns)
    shares: Floats  # (probes, classes); each class's add up to 1
    weights: Floats  # of the columns
    column_draw_weight: Floats
    n_columns: int  # to keep

    def make_space(
        self, n_strata: int, edit_minority: bool, rng: Generator
    ) -> SearchSpace:
        """Deal every class into strata; the last stratum holds the columns."""
        strata, rows = [], self.pool.rows
        count = max(1, n_strata // rows.n_classes)
        for label, own in enumerate(rows.by_class):
            parts = deal(rng.permutation(own), self.pool.targets[label], count)
            strata += [
                Stratum(label, p, n, False, self.draw_weight[p]) for p, n in parts
            ]
        columns, weight = np.arange(len(self.weights)), self.column_draw_weight
        strata.append(Stratum(NO_CLASS, columns, self.n_columns, False, weight))
        return SearchSpace(strata, columns[:0], columns[:0])

    def start(self, space: SearchSpace, size: int, rng: Generator) -> None:
        strata, roots = space.strata, np.sqrt(self.weights)
        # With the weights' roots in the places, a weight is only a column's limit.
        scaled = self.places * roots, (self.probes * roots).T, self.weights
        self._points = [np.ascontiguousarray(each, np.float32) for each in scaled]
        self._shares = np.ascontiguousarray(self.shares.T, np.float32)
        self._labels = np.array([s.label for s in strata[:-1]], np.intp)
        # The row or column that each bit stands for, and what each selector keeps.
        width = max(len(s.rows) for s in strata)
        self._members = np.array([np.resize(s.rows, width) for s in strata], np.intp)
        self._kept = np.zeros((len(strata), size, width), np.intp)
        self._n_kept = np.zeros((len(strata), size), np.intp)
        # For a selector of columns and one of rows: each probe's least distance.
        pairs = size, len(strata) - 1, size
        self._nearest = np.empty((*pairs, len(self.probes)), np.float32)
        self._is_known = np.zeros(pairs, bool)

    def update(self, stratum: int, changed: Indices, selectors: Bits) -> None:
        self._update_from(stratum, changed[None], selectors[None])

    def update_all(self, changed: Indices, selectors: Bits) -> None:
        self._update_from(0, changed, selectors)

    def _update_from(self, first: int, changed: Indices, selectors: Bits) -> None:
        lists = self._members, self._kept, self._n_kept
        _note(first, changed, selectors, *lists, self._is_known)

    def __call__(self, components: Indices) -> Floats:
        self.n_evaluations += len(components)
        points, probes, weights = self._points
        state = self._kept, self._n_kept, self._nearest, self._is_known
        _measure(components, points, probes, weights, *state)
        return _g_means(components, self._nearest, self._labels, self._shares)

    def tuned_weights(self, rows: Indices, columns: Indices) -> Floats:
        """Return the columns' weights, each raised or lowered while that serves G."""
        labels = self.pool.rows.labels[rows]
        own, probes = self.places[rows].T[columns], self.probes.T[columns]
        gaps = own.astype(np.float32)[:, :, None] - probes.astype(np.float32)[:, None]
        squares = np.ascontiguousarray(np.minimum(gaps * gaps, 1))
        shares = np.ascontiguousarray(self.shares.T, np.float32)
        weights = self.weights[columns]
        best = _weighted_g_mean(weights, squares, labels, shares)
        for factor, j in product(WEIGHT_FACTORS, range(len(weights))):
            for step in (factor, 1 / factor):
                trial = weights.copy()
                trial[j] *= step
                if (g := _weighted_g_mean(trial, squares, labels, shares)) > best:
                    best, weights = g, trial
                    break
        return weights


@kernel
def _note(
    first: int,
    changed: Indices,
    selectors: Bits,
    members: Indices,
    kept: Indices,
    n_kept: Indices,
    is_known: Bits,
) -> None:
    """List what the new selectors keep, in the strata from `first` on."""
    for k in range(len(changed)):
        s = first + k
        for i in changed[k]:
            count = 0
            for bit in range(selectors.shape[2]):
                if selectors[k, i, bit]:
                    kept[s, i, count] = members[s, bit]
                    count += 1
            n_kept[s, i] = count
            if s == len(members) - 1:
                is_known[i] = False
            else:
                is_known[:, s, i] = False


@summing_kernel
def _measure(
    components: Indices,
    points: Points,
    probes: Block,
    weights: Points,
    kept: Indices,
    n_kept: Indices,
    nearest: Points,
    is_known: Bits,
) -> None:
    """Find each probe's distance to the nearest row of the selectors that are used."""
    distances = np.empty(probes.shape[1], np.float32)
    for genes in components:
        c = genes[-1]
        for s in range(len(genes) - 1):
            i = genes[s]
            if i == ABSENT or is_known[c, s, i]:
                continue
            is_known[c, s, i], least = True, nearest[c, s, i]
            least[:] = _FAR
            for row in kept[s, i, : n_kept[s, i]]:
                distances[:] = 0
                for j in kept[-1, c, : n_kept[-1, c]]:
                    column, own, most = probes[j], points[row, j], weights[j]
                    for p in range(len(distances)):
                        gap = column[p] - own
                        distances[p] += min(gap * gap, most)
                for p in range(len(distances)):
                    least[p] = min(least[p], distances[p])


@summing_kernel
def _g_means(
    components: Indices, nearest: Points, labels: Indices, shares: Points
) -> Floats:
    g, by_class = np.empty(len(components)), np.empty_like(shares)
    for t, genes in enumerate(components):
        by_class[:] = _FAR
        for s in range(len(labels)):
            if genes[s] != ABSENT:
                own, least = by_class[labels[s]], nearest[genes[-1], s, genes[s]]
                for p in range(len(own)):
                    own[p] = min(own[p], least[p])
        g[t] = _g_mean(by_class, shares)
    return g


@summing_kernel
def _weighted_g_mean(
    weights: Floats, squares: Points, labels: Indices, shares: Points
) -> float:
    """Return G, given the squared differences as (columns, rows, probes)."""
    by_class, distances = np.full_like(shares, _FAR), np.empty_like(shares[0])
    for row in range(squares.shape[1]):
        distances[:] = 0
        for j in range(len(weights)):
            weight, column = np.float32(weights[j]), squares[j, row]
            for p in range(len(distances)):
                distances[p] += weight * column[p]
        own = by_class[labels[row]]
        for p in range(len(distances)):
            own[p] = min(own[p], distances[p])
    return _g_mean(by_class, shares)


@kernel
def _g_mean(distances: Points, shares: Points) -> float:
    """Return G, given each probe's distance to each class."""
    if len(shares) == 2:
        return _of_two(distances, shares)
    return _of_several(distances, shares)


@summing_kernel
def _of_two(distances: Points, shares: Points) -> float:
    """One class's hit is the other's miss, which saves most of the work."""
    hits, misses = np.float32(0), np.float32(0)
    for p in range(shares.shape[1]):
        hit = _hit(distances[0, p], distances[1, p])
        hits, misses = hits + hit * shares[0, p], misses + hit * shares[1, p]
    return math.sqrt((hits + LEAST_RECALL) * (1 - misses + LEAST_RECALL))


@summing_kernel
def _of_several(distances: Points, shares: Points) -> float:
    n_classes, n_probes = shares.shape
    first = np.full(n_probes, _FAR, np.float32)
    second = first.copy()
    for own in distances:
        for p in range(n_probes):
            second[p] = min(second[p], max(first[p], own[p]))
            first[p] = min(first[p], own[p])
    total = 0.0
    for k in range(n_classes):
        hits = np.float32(0)
        for p in range(n_probes):
            mine, best, next_best = distances[k, p], first[p], second[p]
            hits += shares[k, p] * _hit(mine, next_best if mine == best else best)
        total += math.log(hits + LEAST_RECALL)
    return math.exp(total / n_classes)


@kernel
def _hit(own: np.float32, other: np.float32) -> np.float32:
    """A half on the border, 1 well within a class's side, and 0 well beyond it."""
    margin = (other - own) / (other + own + np.float32(1e-12))
    hit = np.float32(0.5) + np.float32(SHARPNESS) * margin
    return min(max(hit, np.float32(0)), np.float32(1))
