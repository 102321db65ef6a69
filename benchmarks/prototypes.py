"""Prototypes beside rows that are picked otherwise, as methods for `umccm.compare`.

Every arm is the same estimator but for how it picks: on a fold they have one guiding
classifier, and with it the same scales, probes, tuning of weights, smoothed rates and
decision rule. That classifier is fitted once for all, so fit times here mean nothing.
"""

import joblib
import numpy as np
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from umccm import UMCCMClassifier, UMCCMPrototypeClassifier
from umccm.core.matrices import leading
from umccm.evolution.subsets.search import SearchResult
from umccm.evolution.subsets.strata import NO_CLASS, SearchSpace, Stratum
from umccm.nearest import distance

OURS = "Prototypes"
SIZES = (8, 12, 24, 64, 128)  # rows kept, along the curve
LEAVES = (4, 6, 8, 12, 24)
MIN_LEAF = 0.02  # of the weight; small trees score better with this than without
# Our own first population is small, so the best of it would be too easy to beat.
WIDE_START = {"population_size": 24, "subpopulation_size": 12}
SWAPS, RESTARTS = 8000, 5
FOLDS_REMEMBERED = 20
_fitted = {}


class SharedGuide(UMCCMClassifier):
    """The default classifier, seeded by its training rows and remembered by them."""

    def fit(self, X, y, sample_weight=None, groups=None):
        key = joblib.hash((X, y, sample_weight, groups))
        if key not in _fitted:
            if len(_fitted) == FOLDS_REMEMBERED:
                del _fitted[next(iter(_fitted))]
            guide = UMCCMClassifier(random_state=int(key[:8], 16))
            _fitted[key] = guide.fit(X, y, sample_weight, groups)
        return _fitted[key]


def _result(rows, columns):
    return SearchResult(np.sort(rows), [rows, columns], [], "control")


def _leading_columns(objective):
    return leading(objective.column_draw_weight, objective.n_columns)


def _random_rows(pool, rng):
    return pool.rows.draw(pool.targets, rng)


class RandomRows(UMCCMPrototypeClassifier):
    """Random rows of each class, in the most important columns."""

    def _pick(self, objective, settings, rng, positions):
        return _result(_random_rows(objective.pool, rng), _leading_columns(objective))


class Medoids(UMCCMPrototypeClassifier):
    """Each class's k-medoids, by the model's own distance."""

    def _pick(self, objective, settings, rng, positions):
        pool, columns, kept = objective.pool, _leading_columns(objective), []
        for own, count in zip(pool.rows.by_class, pool.targets, strict=True):
            points = objective.points[own].T[columns]
            squares = distance.distances(points, points, objective.weights[columns])
            distances = np.sqrt(squares, dtype=float)
            runs = [_medoids(distances, count, rng) for _ in range(RESTARTS)]
            kept.append(own[min(runs, key=lambda m: distances[m].min(axis=0).sum())])
        return _result(np.concatenate(kept), columns)


def _medoids(distances, count, rng):
    """Seed as k-means++ does, then move each medoid to the middle of its cluster."""
    medoids = [rng.integers(len(distances))]
    while len(medoids) < count:
        chances = distances[medoids].min(axis=0) ** 2 + 1e-12
        chances[medoids] = 0
        medoids.append(rng.choice(len(distances), p=chances / chances.sum()))
    for _ in range(30):
        clusters, before = distances[medoids].argmin(axis=0), list(medoids)
        clusters[medoids] = range(count)
        for k in range(count):
            own = np.flatnonzero(clusters == k)
            medoids[k] = own[distances[np.ix_(own, own)].sum(axis=0).argmin()]
        if medoids == before:
            break
    return medoids


class SwapSearch(UMCCMPrototypeClassifier):
    """Swap a row or a column for a random other, and keep the swap if it is no worse.

    It has our objective, and starts from random rows in the most important columns.
    """

    def _pick(self, objective, settings, rng, positions):
        strata, first = _one_stratum_each(objective, rng)
        objective.start(SearchSpace(strata, first[0][:0], first[0][:0]), 2, rng)
        # Of a stratum's two selectors, `genes` names the one that holds for now.
        bits = [
            np.tile(np.isin(stratum.rows, kept), (2, 1))
            for stratum, kept in zip(strata, first, strict=True)
        ]
        genes, both = np.zeros((1, len(strata)), np.intp), np.arange(2)
        for s, selectors in enumerate(bits):
            objective.update(s, both, selectors)
        best = objective(genes)[0]
        for s, old, new in _moves(strata, rng):
            held, spare = genes[0, s], 1 - genes[0, s]
            trial = bits[s][spare]
            trial[:] = bits[s][held]
            kept, dropped = trial.nonzero()[0], (~trial).nonzero()[0]
            trial[kept[int(old * len(kept))]] = False
            trial[dropped[int(new * len(dropped))]] = True
            objective.update(s, both[spare : spare + 1], bits[s])
            genes[0, s] = spare
            if (g := objective(genes)[0]) >= best:
                best = g
            else:
                genes[0, s] = held
        *rows, columns = (
            s.rows[b[i]] for s, b, i in zip(strata, bits, genes[0], strict=True)
        )
        return _result(np.unique(rows), columns)


def _one_stratum_each(objective, rng):
    """Return a stratum for each prototype, one of columns, and their first picks."""
    rows, columns = objective.pool.rows, np.arange(len(objective.weights))
    drawn = _random_rows(objective.pool, rng)
    strata = [Stratum(k, rows.by_class[k], 1, None) for k in rows.labels[drawn]]
    strata.append(Stratum(NO_CLASS, columns, objective.n_columns, None))
    return strata, [*drawn[:, None], _leading_columns(objective)]


def _moves(strata, rng):
    """Yield a stratum with something to swap, and two uniform numbers for the swap."""
    if free := [s for s, each in enumerate(strata) if len(each.rows) > each.target]:
        numbers = rng.random((2, SWAPS - 1)).tolist()
        yield from zip(rng.choice(free, SWAPS - 1).tolist(), *numbers, strict=True)


def methods():
    """Return ours and its controls, by name. The best of the trees is the control."""
    shared = {"estimator": SharedGuide()}
    trees = {
        f"Tree, {n} leaves": DecisionTreeClassifier(
            max_leaf_nodes=n,
            min_weight_fraction_leaf=MIN_LEAF,
            class_weight="balanced",
        )
        for n in LEAVES
    }
    return {
        OURS: UMCCMPrototypeClassifier(**shared),
        "Random rows": RandomRows(**shared),
        "k-medoids": Medoids(**shared),
        "No generations": UMCCMPrototypeClassifier(max_iter=0, **WIDE_START, **shared),
        "Swap search": SwapSearch(**shared),
        **trees,
        "BalancedRandomForest": BalancedRandomForestClassifier(),
    }


def curve():
    """Return the methods "evolved, N" and "random, N", which keep at most N rows."""
    arms = {"evolved": UMCCMPrototypeClassifier, "random": RandomRows}
    return {
        f"{name}, {size}": arm(size, estimator=SharedGuide())
        for name, arm in arms.items()
        for size in SIZES
    }
