import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from umccm.base.inputs import read_rows
from umccm.committee.costs import balanced_costs
from umccm.committee.stack import fit_stack
from umccm.metrics import g_mean


def fitted(margins, y):
    logits = np.stack([np.zeros_like(margins), margins], axis=1).astype(np.float32)
    rows = read_rows(len(y), y, None, None)[1]
    stack = fit_stack(logits, rows, rows.counts / len(y), np.random.default_rng(0))
    return stack, stack(logits)[1]


def test_the_stack_trusts_the_informed_learner_and_recovers_the_truth():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000)
    truth = expit(x - 3.5)
    margins = np.array([x / 2 + 0.5, rng.normal(size=len(x)), -x])
    stack, found = fitted(margins, rng.random(len(x)) < truth)
    assert stack.weights[0] > 1.8
    assert_allclose(stack.weights[1:], 0, atol=0.05)
    assert np.abs(found - truth).mean() < 0.003


def test_the_curve_mends_probabilities_that_level_off_and_keeps_their_order():
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=100_000))
    truth = expit(np.minimum(2 * x - 6, 0.5 * x - 3.5))
    _, found = fitted(x[None], rng.random(len(x)) < truth)
    assert found[-1000:].mean() == pytest.approx(truth[-1000:].mean(), rel=0.15)
    assert (np.diff(found) > -1e-7).all()


def test_with_few_rare_rows_the_weights_stay_near_equal():
    y = np.arange(200) < 2
    stack, _ = fitted(np.array([4.0 * y - 2, np.zeros(200)]), y)
    assert_allclose(stack.weights, 0.5, atol=0.4)


def test_balanced_costs_find_the_best_cut_for_g_means():
    # Half of the rare rows look just like common ones, so the recalls differ widely.
    rng = np.random.default_rng(0)
    y = np.arange(60_000) < 6000
    x = rng.normal(size=len(y)) + 2 * (np.arange(len(y)) < 3000)
    chance = 1 / (1 + 9 / (0.5 + 0.5 * np.exp(2 * x - 2)))
    rows = read_rows(len(y), y, None, None)[1]
    costs = balanced_costs(
        np.array([1 - chance, chance]), rows, np.array([0.9, 0.1]), rng
    )
    best = max(g_mean(y, chance > cut) for cut in np.linspace(0.05, 0.12, 30))
    found = g_mean(y, chance > costs[0] / costs.sum())
    assert found > best - 0.005
    assert found > g_mean(y, chance > 0.1) + 0.005
