"""The compiled fitness and both equations, against a brute-force twin."""

from dataclasses import replace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.tree import DecisionTreeClassifier

from umccm.core.rows import read_rows
from umccm.evolution.objective import ABSENT
from umccm.evolution.operators import PAPER
from umccm.evolution.subsets import neighbours, resemblance
from umccm.evolution.subsets.user_fitness import CrossValidation, FunctionObjective


def subset(search, component):
    parts = zip(search.space.strata, search.selectors, component, strict=True)
    picked = [stratum.rows[bits[i]] for stratum, bits, i in parts if i != ABSENT]
    return np.concatenate([search.space.fixed, *picked])


def brute_force(search, component, soft=False):
    rows, kept = search.pool.rows, subset(search, component)
    points = search.pool.points(np.arange(len(rows)))
    distances = cdist(points, points[kept], "sqeuclidean")
    same = rows.labels[:, None] == rows.labels[kept]
    kin = (rows.groups[:, None] == rows.groups[kept]) | (same & (distances == 0))
    own = np.where(same & ~kin, distances, 1e30).min(axis=1)
    other = np.where(~same & ~kin, distances, 1e30).min(axis=1)
    hits = np.clip(0.5 + (other - own) / (other + own), 0, 1) if soft else own < other
    recalls = [
        (np.average(hits[r], weights=rows.weights[r]) * len(r) + 0.5) / (len(r) + 1)
        for r in (np.flatnonzero(rows.labels == k) for k in range(rows.n_classes))
    ]
    return gmean(recalls)


@pytest.mark.parametrize("counts", [(90, 20), (60, 12, 40)])
@pytest.mark.parametrize("extras", ["plain", "weights", "groups", "copies", "edit"])
@pytest.mark.parametrize("soft", [False, True])
def test_compiled_fitness_equals_brute_force(
    start, make_data, monkeypatch, counts, extras, soft
):
    monkeypatch.setattr(resemblance, "RESEMBLANCE_WEIGHT", 0)
    (X, y), rng = make_data(counts), np.random.default_rng(1)
    if extras == "copies":
        X, y = np.r_[X, X[:50]], np.r_[y, y[:50]]
    search = start(
        X,
        y,
        weights=rng.uniform(0.1, 3, len(y)) if extras == "weights" else None,
        groups=rng.integers(15, size=len(y)) if extras == "groups" else None,
        regularized=soft,
        edit=extras == "edit",
    )
    search.populations.breed_selectors(search.populations.evaluate_selectors())
    components = rng.integers(ABSENT, 4, (20, len(search.space.strata)))
    expected = [brute_force(search, component, soft) for component in components]
    assert_allclose(search.objective(components), expected, rtol=1e-5)


def test_random_subsets_lose_the_resemblance_weight_and_lopsided_ones_more(
    start, make_data
):
    search, rng = (
        start(*make_data((600, 90)), regularized=True),
        np.random.default_rng(0),
    )
    component = np.zeros(3, np.intp)

    def penalty(choose):
        for s, stratum in enumerate(search.space.strata):
            search.selectors[s][0] = choose(stratum)
            search.objective.update(s, component[:1], search.selectors[s])
        return (
            brute_force(search, component, soft=True)
            - search.objective(component[None])[0]
        )

    def lopsided(stratum):
        return (
            search.pool.points(stratum.rows)[:, 0].argsort().argsort() < stratum.target
        )

    random = np.mean(
        [penalty(lambda s: s.new_selectors(1, rng)[0]) for _ in range(150)]
    )
    assert random == pytest.approx(resemblance.RESEMBLANCE_WEIGHT, rel=0.15)
    assert penalty(lopsided) > 3 * random


def test_fitness_follows_equations_1_and_3(start, make_data):
    search = start(*make_data((90, 21)), operators=PAPER)
    populations = search.populations
    for _ in range(5):  # Under the paper's operators the sizes drift.
        populations.evaluate_components(populations.breed_components())
        touched = populations.breed_selectors(populations.evaluate_selectors())
        populations.evaluate_components(touched)

    def size(kept, target):
        return min(kept, target) / max(kept, target)

    def swapped(component, s, i):
        return brute_force(
            search, [i if t == s else g for t, g in enumerate(component)]
        )

    components = populations.components.copy()
    assert len({bits.sum() for each in search.selectors for bits in each}) > 1
    fitness = [
        0.75 * brute_force(search, t) + 0.25 * size(len(subset(search, t)) - 21, 21)
        for t in components
    ]
    assert_allclose(populations.fitness, fitness, rtol=1e-5)

    selectors, best = np.empty((3, 4)), components[np.argmax(fitness)]
    for s, i in np.ndindex(3, 4):
        users = [t for t in components if t[s] == i]
        losses = [brute_force(search, t) - swapped(t, s, ABSENT) for t in users]
        near = size(search.selectors[s][i].sum(), 7)
        selectors[s, i] = (swapped(best, s, i) + near + np.mean(losses or [0])) / 3
    assert_allclose(populations.evaluate_selectors(), selectors, rtol=1e-5)


def test_a_big_batch_goes_through_joblib_with_the_same_scores(start, make_data):
    class Counting(joblib.parallel.ThreadingBackend):
        batches = 0

        def submit(self, *arguments, **options):
            Counting.batches += 1
            return super().submit(*arguments, **options)

    objective = start(*make_data((500, 100)), regularized=True).objective
    n_probes = 600
    few = np.random.default_rng(0).integers(4, size=(100, 3))
    repeats = neighbours.WORK_PER_JOB // (few.size * n_probes) + 1
    with joblib.parallel_config(Counting(), n_jobs=2):
        expected = objective(few)
        assert Counting.batches == 0
        scores = objective(np.tile(few, (repeats, 1)))
    assert Counting.batches > 1
    assert_array_equal(scores, np.tile(expected, repeats))


def test_a_function_gets_the_rows_of_each_components_subset(start, make_data):
    search = start(*make_data((90, 21)))
    objective = FunctionObjective(search.pool, None, lambda X, y, k: sum(k), None, None)
    objective.start(search.space, 4, None)
    for s, selectors in enumerate(search.selectors):
        objective.update(s, np.arange(4), selectors)
    components = np.array([[0, 1, 2], [0, ABSENT, 2]])
    expected = [subset(search, component).sum() for component in components]
    assert objective(components).tolist() == expected


def test_a_probe_weight_counts_in_the_fitness_as_a_weight_does(start, make_data):
    (X, y), rng = make_data((90, 20)), np.random.default_rng(1)
    search, probe_weight = start(X, y), rng.uniform(0.1, 3, len(y))
    objective = neighbours.NeighbourObjective(search.pool, None, probe_weight, False)
    objective.start(search.space, 4, rng)
    for s, selectors in enumerate(search.selectors):
        objective.update(s, np.arange(4), selectors)
    search.pool = replace(search.pool, rows=search.pool.rows.reweighted(probe_weight))
    components = search.populations.components
    assert_allclose(
        objective(components), [brute_force(search, t) for t in components], rtol=1e-5
    )


def test_a_classifier_as_fitness_is_scored_with_the_rows_weights():
    # Half of the rare rows look common, and they carry 3/4 of their class's weight.
    each = np.arange(120)
    y, X = (each < 24).astype(int), (each < 12)[:, None].astype(np.float32)
    rows = read_rows(120, y, np.where(each < 12, 1, 3), None)[0]
    fitness = CrossValidation(DecisionTreeClassifier(), rows, np.random.default_rng(0))
    assert fitness(X, y, each) == pytest.approx(np.sqrt(1 / 4))
