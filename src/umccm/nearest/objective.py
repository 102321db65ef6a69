"""The objective for prototypes: the expected G-means of the nearest-prototype rule.

G is short for G-means. A *gene* is one entry of a component: the number of the selector
that it uses from one stratum.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.compiling import kernel, summing_kernel
from umccm.evolution.objective import ABSENT
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.strata import NO_CLASS, SearchSpace, Stratum, deal
from umccm.nearest.distance import distances

# The slope of `_hit`: a hit rises by this much per unit of relative margin.
SHARPNESS = 4.0
# This is added to each recall, so that G still varies while one class is never found.
MIN_RECALL = 1e-3
# `tuned_weights` makes one pass with each factor, trying each weight × and ÷ it.
WEIGHT_FACTORS = (2, 1.5, 1.25)
_FAR = 1e9  # beyond any distance
_TINY = 1e-12  # keeps the margin between two distances of zero defined


@dataclass
class PrototypeObjective(SubsetObjective):
    """Judges a few rows and columns by how they would classify the probes.

    A probe counts for each class by its probability under a stronger model. A
    component's last gene is its selector of columns; the others select rows.
    """

    points: Floats  # (pool's rows, columns)
    probes: Floats  # (probes, columns)
    shares: Floats  # (probes, classes); each class's add up to 1
    weights: Floats  # of the columns
    column_draw_weight: Floats
    n_columns: int  # to keep

    def __post_init__(self) -> None:
        # The compiled loops run along the last axis, in single precision.
        self._points = np.ascontiguousarray(self.points.T, np.float32)
        self._probes = np.ascontiguousarray(self.probes.T, np.float32)
        self._shares = np.ascontiguousarray(self.shares.T, np.float32)
        self._weights = self.weights.astype(np.float32)

    def make_space(
        self, n_strata: int, edit_minority: bool, rng: Generator
    ) -> SearchSpace:
        """Split every class into strata; the last stratum holds the columns."""
        rows = self.pool.rows
        strata_per_class = max(1, n_strata // rows.n_classes)
        strata = []
        for label, class_rows in enumerate(rows.by_class):
            pieces = deal(
                rng.permutation(class_rows), self.pool.targets[label], strata_per_class
            )
            for stratum_rows, target in pieces:
                strata.append(
                    Stratum(label, stratum_rows, target, self.draw_weight[stratum_rows])
                )
        columns = np.arange(len(self.weights))
        weight = self.column_draw_weight
        strata.append(Stratum(NO_CLASS, columns, self.n_columns, weight))
        no_rows = np.empty(0, np.intp)
        return SearchSpace(strata, fixed=no_rows, context=no_rows)

    def start(self, space: SearchSpace, size: int, rng: Generator) -> None:
        self._strata = space.strata
        self._labels = np.array([s.label for s in space.strata[:-1]], np.intp)
        # By (stratum, selector): the rows, or the columns, that the selector keeps.
        self._kept: dict[tuple[int, int], Indices] = {}
        # By (selector of columns, stratum, selector of rows): each probe's distance
        # to the nearest of those rows. It is measured when a component first needs it.
        shape = (size, len(self._labels), size)
        self._nearest = np.empty((*shape, len(self.probes)), np.float32)
        self._is_measured = np.zeros(shape, bool)

    def update(self, stratum: int, changed: Indices, selectors: Bits) -> None:
        stratum_rows = self._strata[stratum].rows
        for number in changed.tolist():
            self._kept[stratum, number] = stratum_rows[
                selectors[number, : len(stratum_rows)]
            ]
        if self._strata[stratum].label == NO_CLASS:
            self._is_measured[changed] = False
        else:
            self._is_measured[:, stratum, changed] = False

    def __call__(self, components: Indices) -> Floats:
        self.n_evaluations += len(components)
        self._measure(components)
        return _g_means(components, self._nearest, self._labels, self._shares)

    def _measure(self, components: Indices) -> None:
        """Fill in the distances that the components need, and that are not known."""
        row_genes, column_genes = components[:, :-1], components[:, -1]
        component, stratum = np.nonzero(row_genes != ABSENT)
        entries = column_genes[component], stratum, row_genes[component, stratum]
        is_needed = np.zeros_like(self._is_measured)
        is_needed[entries] = True
        is_needed &= ~self._is_measured
        self._is_measured |= is_needed

        column_stratum = len(self._labels)
        for column_gene in np.flatnonzero(is_needed.any(axis=(1, 2))).tolist():
            columns = self._kept[column_stratum, column_gene]
            points = self._points.take(columns, axis=0)
            probes = self._probes.take(columns, axis=0)
            weights = self._weights.take(columns)
            for s, row_gene in np.argwhere(is_needed[column_gene]).tolist():
                rows = self._kept[s, row_gene]
                matrix = distances(points.take(rows, axis=1), probes, weights)
                matrix.min(axis=0, out=self._nearest[column_gene, s, row_gene])

    def tuned_weights(self, rows: Indices, columns: Indices) -> Floats:
        """Return the columns' weights after a coordinate search that maximises G."""
        labels = self.pool.rows.labels[rows]
        points = self._points[np.ix_(columns, rows)]
        probes = self._probes[columns]
        classes = range(self.pool.rows.n_classes)

        def g_mean_with(weights: Floats) -> float:
            matrix = distances(points, probes, weights)
            by_class = [matrix[labels == k].min(axis=0, initial=_FAR) for k in classes]
            return _g_mean(np.array(by_class), self._shares)

        weights = self.weights[columns]
        best = g_mean_with(weights)
        for factor, column in product(WEIGHT_FACTORS, range(len(weights))):
            for step in (factor, 1 / factor):
                trial = weights.copy()
                trial[column] *= step
                g = g_mean_with(trial)
                if g > best:
                    best, weights = g, trial
                    break
        return weights


@summing_kernel
def _g_means(
    components: Indices, nearest: Points, labels: Indices, shares: Points
) -> Floats:
    """Return each component's G, from the distances that its selectors have cached."""
    g = np.empty(len(components))
    by_class = np.empty_like(shares)  # each probe's distance to each class
    for t, genes in enumerate(components):
        by_class[:] = _FAR
        for s in range(len(labels)):
            if genes[s] == ABSENT:
                continue
            to_class = by_class[labels[s]]
            to_selector = nearest[genes[-1], s, genes[s]]
            for p in range(len(to_class)):
                to_class[p] = min(to_class[p], to_selector[p])
        g[t] = _g_mean(by_class, shares)
    return g


@kernel
def _g_mean(by_class: Points, shares: Points) -> float:
    """Return G, given each probe's distance to each class, as (classes, probes)."""
    if len(shares) == 2:
        return _g_mean_of_two(by_class, shares)
    return _g_mean_of_several(by_class, shares)


@summing_kernel
def _g_mean_of_two(by_class: Points, shares: Points) -> float:
    """Return G for two classes: one's hit is the other's miss, which saves work."""
    first_recall = np.float32(0)
    second_missed = np.float32(0)
    for p in range(shares.shape[1]):
        goes_to_first = _hit(by_class[0, p], by_class[1, p])
        first_recall += goes_to_first * shares[0, p]
        second_missed += goes_to_first * shares[1, p]
    second_recall = 1 - second_missed
    return math.sqrt((first_recall + MIN_RECALL) * (second_recall + MIN_RECALL))


@summing_kernel
def _g_mean_of_several(by_class: Points, shares: Points) -> float:
    """Return G. A class's rival is the nearest of the other classes."""
    n_classes, n_probes = shares.shape
    nearest = np.full(n_probes, _FAR, np.float32)
    runner_up = nearest.copy()
    for to_class in by_class:
        for p in range(n_probes):
            runner_up[p] = min(runner_up[p], max(nearest[p], to_class[p]))
            nearest[p] = min(nearest[p], to_class[p])
    log_recalls = 0.0
    for k in range(n_classes):
        recall = np.float32(0)
        for p in range(n_probes):
            # Reading all three first leaves the loop without a branch, for SIMD.
            to_own_class, first, second = by_class[k, p], nearest[p], runner_up[p]
            to_rival = second if to_own_class == first else first
            recall += shares[k, p] * _hit(to_own_class, to_rival)
        log_recalls += math.log(recall + MIN_RECALL)
    return math.exp(log_recalls / n_classes)


@kernel
def _hit(to_own_class: np.float32, to_rival: np.float32) -> np.float32:
    """Return a soft 0/1 for "nearer to its own class than to the rival"; ties: 0.5."""
    margin = (to_rival - to_own_class) / (to_rival + to_own_class + np.float32(_TINY))
    hit = np.float32(0.5) + np.float32(SHARPNESS) * margin
    return min(max(hit, np.float32(0)), np.float32(1))
