import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from umccm.committee.balancing import balanced_costs
from umccm.committee.stack import fit_stack
from umccm.core.rows import Rows, read_rows
from umccm.metrics import g_mean


def stack_of(logits, rows, frequencies, slow=()):
    is_slow = np.isin(np.arange(len(logits)), slow)
    return fit_stack(logits, rows, frequencies, is_slow, np.random.default_rng(0))


def fitted(margins, y, slow=()):
    logits = np.stack([np.zeros_like(margins), margins], axis=1).astype(np.float32)
    rows = read_rows(len(y), y, None, None)[0]
    stack = stack_of(logits, rows, rows.counts / len(y), slow)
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


@pytest.mark.parametrize(
    ("n_rows", "effect", "is_kept"),
    [(40_000, 0.5, True), (40_000, 0.1, False), (100, 0.5, False)],
    ids=["clear", "certain but small", "uncertain"],
)
def test_a_slow_learner_stays_only_if_it_clearly_helps(n_rows, effect, is_kept):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 5 == 0
    effects = np.array([[1], [effect]])
    # Each learner gives the true log odds by an independent measurement.
    margins = effects * (rng.normal(size=(2, n_rows)) + effects * (y - 0.5))
    assert fitted(margins, y)[0].weights[1] > 0.1
    assert (fitted(margins, y, slow=[1])[0].weights[1] > 0) == is_kept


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
    rows = read_rows(len(y), y, None, None)[0]
    costs = balanced_costs(
        np.array([1 - chance, chance]), rows, np.array([0.9, 0.1]), rng
    )
    best = max(g_mean(y, chance > cut) for cut in np.linspace(0.05, 0.12, 30))
    found = g_mean(y, chance > costs[0] / costs.sum())
    assert found > best - 0.005
    assert found > g_mean(y, chance > 0.1) + 0.005


def test_copies_within_a_group_are_no_more_evidence_than_one_row():
    y = np.arange(200) < 3
    logits = np.zeros((2, 2, 200), np.float32)
    logits[0, 1] = 4.0 * y - 2

    def weights(each):
        rows = read_rows(len(each), y[each], None, each)[0]
        return stack_of(logits[..., each], rows, rows.counts / len(each)).weights

    once = np.arange(200)
    assert_allclose(weights(once.repeat(20)), weights(once), atol=0.01)


def test_a_very_rare_class_is_ranked_among_its_least_likely_rows_too():
    rng = np.random.default_rng(0)
    y = np.arange(20_000) < 20
    margins = 3 * (rng.normal(size=len(y)) + 3 * y) - 4.5  # the true log odds, balanced
    stack, _ = fitted(margins[None], y)
    low, lower = stack(np.array([[[0, 0], [-5, -7]]], np.float32))[1]
    # The truth is e² = 7.4. A floor of 0.04 would hide all but 1.3 of it.
    assert low / lower > 2


def test_a_class_without_held_out_rows_leaves_the_others_their_intercepts():
    # The learner knows nothing, and always leans to the last class.
    labels = np.repeat([1, 2], 200)
    logits = np.zeros((1, 3, 400), np.float32)
    logits[0, 2] = 2
    rows = Rows(labels, np.ones(400), np.arange(400), np.arange(3))
    stack = stack_of(logits, rows, np.array([0.1, 0.45, 0.45]))
    assert_allclose(stack(logits)[1], stack(logits)[2], rtol=0.02)


def test_balanced_costs_count_a_weight_as_that_many_rows():
    rng = np.random.default_rng(0)
    y, is_hidden = np.arange(3000) < 1000, np.arange(3000) < 500
    chance = expit(rng.normal(size=3000) + 4 * (y & ~is_hidden) - 2)
    weights = np.where(is_hidden, 5, 1)

    def ratio(each, weights):
        rows = read_rows(len(each), y[each], weights, None)[0]
        held_out = np.array([1 - chance, chance])[:, each]
        common, rare = balanced_costs(held_out, rows, np.array([0.4, 0.6]), rng)
        return rare / common

    each = np.arange(3000)
    assert ratio(each, weights) == pytest.approx(
        ratio(each.repeat(weights), None), rel=0.02
    )


def test_recalls_are_evened_out_further_where_a_class_is_tiny():
    def worst_recall(n_copies):
        rows = read_rows(len(y) * n_copies, np.tile(y, n_copies))[0]
        costs = balanced_costs(np.tile(chances, n_copies), rows, np.ones(3) / 3, rng)
        return ((chances.T * costs).argmax(axis=1)[y == 1] == 1).mean()

    rng, y = np.random.default_rng(0), np.arange(147) % 3
    x = 0.6 * y + rng.normal(size=147)  # The middle class is seldom the likeliest.
    chances = np.exp(-((x - 0.6 * np.arange(3)[:, None]) ** 2) / 2)
    chances /= chances.sum(axis=0)
    assert worst_recall(1) > worst_recall(2)
