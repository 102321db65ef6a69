"""The compiled objective for prototypes, against plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from umccm.core.rows import read_rows
from umccm.evolution.objective import ABSENT
from umccm.evolution.subsets.scout import scout
from umccm.nearest.objective import MIN_RECALL, SHARPNESS, PrototypeObjective


def expected_g_mean(objective, rows, columns):
    gaps = objective.probes[:, None, columns] - objective.points[rows][:, columns]
    distances = np.minimum(gaps**2, 1) @ objective.weights[columns]
    labels, recalls = objective.pool.rows.labels[rows], []
    for label, shares in enumerate(objective.shares.T):
        own = distances[:, labels == label].min(axis=1)
        other = distances[:, labels != label].min(axis=1)
        hits = 0.5 + SHARPNESS * (other - own) / (other + own + 1e-12)
        recalls.append(shares @ hits.clip(0, 1) + MIN_RECALL)
    return np.prod(recalls) ** (1 / len(recalls))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_agrees_with_numpy_as_selectors_change(n_classes):
    rng, size = np.random.default_rng(0), 3
    places = np.where(rng.random((391, 6)) < 0.1, -2, rng.random((391, 6)))
    rows, _ = read_rows(90, np.arange(90) % n_classes)
    pool = scout(places[:90].astype("f4"), np.arange(90), rows, rows.counts, rng)
    pool = replace(pool, targets=np.full(n_classes, 5))
    shares, weights = rng.dirichlet(np.ones(301), n_classes).T, rng.random(6)
    objective = PrototypeObjective(
        pool, np.ones(90), places[:90], places[90:], shares, weights, np.ones(6), 3
    )
    space = objective.make_space(6, False, rng)
    objective.start(space, size, rng)
    selectors = [stratum.new_selectors(size, rng) for stratum in space.strata]
    for s, bits in enumerate(selectors):
        objective.update(s, np.arange(size), bits)

    for s in [*range(len(selectors))] * 2:
        components = rng.integers(size, size=(20, len(selectors)))
        components[::4, 0] = ABSENT
        for genes, g in zip(components, objective(components), strict=True):
            *kept, columns = space.picked(
                [*map(np.ndarray.__getitem__, selectors, genes)]
            )
            kept = np.concatenate(kept[int(genes[0] == ABSENT) :])
            assert g == pytest.approx(expected_g_mean(objective, kept, columns), 1e-4)
        selectors[s][1] = space.strata[s].new_selectors(1, rng)[0]
        objective.update(s, np.array([1]), selectors[s])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_tuning_lowers_the_weight_of_noise_and_raises_g(n_classes):
    rng = np.random.default_rng(0)
    places = rng.random((512, 2))
    labels = (places[:, 0] * n_classes).astype(int)
    rows, _ = read_rows(12, labels[:12])
    pool = scout(places[:12].astype("f4"), np.arange(12), rows, rows.counts, rng)
    shares = np.eye(n_classes)[labels[12:]] / np.bincount(labels[12:])
    ones, every = np.ones(2), (np.arange(12), np.arange(2))
    objective = PrototypeObjective(
        pool, np.ones(12), places[:12], places[12:], shares, ones, ones, 2
    )
    tuned = replace(objective, weights=objective.tuned_weights(*every))
    assert tuned.weights[0] > 2 * tuned.weights[1]
    assert expected_g_mean(tuned, *every) > expected_g_mean(objective, *every)
