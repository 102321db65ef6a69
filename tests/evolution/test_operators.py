import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from umccm.evolution import operators

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
parents = st.integers(1, 60).flatmap(
    lambda n: st.tuples(*[st.lists(st.booleans(), min_size=n, max_size=n)] * 2)
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("select", "fitness", "expected"),
    [
        (operators.roulette, [1, 3, 4], [1, 3, 4]),
        (operators.scaled_roulette, [0.90, 0.91, 0.95], [0.005, 0.015, 0.055]),
        (operators.scaled_roulette, [0.5, 0.5], [1, 1]),
        (operators.roulette, [0, 0], [1, 1]),
        (operators.roulette, [-2, -1], [0.1, 1.1]),
    ],
)
def test_the_roulette_picks_in_proportion(select, fitness, expected, rng):
    picks = select(np.array(fitness, float), 20_000, rng)
    assert_allclose(
        np.bincount(picks) / 20_000, np.divide(expected, sum(expected)), atol=0.01
    )


@seeded
@given(parents)
def test_hux_exchanges_half_of_the_differing_bits(pair):
    a, b = map(np.array, pair)
    c, d = operators.hux(a.copy(), b.copy(), np.random.default_rng(0))
    assert (a != c).sum() == (a != b).sum() // 2
    assert_array_equal(a + 0 + b, c + 0 + d)


@seeded
@given(parents)
def test_balanced_hux_mixes_the_parents_and_keeps_their_sizes(pair):
    a, b = map(np.array, pair)
    c, d = operators.balanced_hux(a.copy(), b.copy(), np.random.default_rng(0))
    assert (c.sum(), d.sum()) == (a.sum(), b.sum())
    assert (a != c).sum() == min((a & ~b).sum(), (b & ~a).sum()) // 2 * 2
    assert_array_equal(a + 0 + b, c + 0 + d)


@pytest.mark.parametrize(("rate", "swaps"), [(0, 1), (0.25, 5), (1, 10)])
def test_swapping_keeps_the_size_and_moves_at_least_one_row(rate, swaps, rng):
    parent = np.arange(30) < 20
    child = operators.swap_rows(parent.copy(), rate, rng)
    assert (child.sum(), (parent & ~child).sum()) == (20, swaps)


def test_bit_flips_follow_the_rate(rng):
    parent = np.arange(1000) < 200
    flips = [
        (operators.flip_bits(parent, 0.1, rng) != parent).sum() for _ in range(100)
    ]
    assert np.mean(flips) == pytest.approx(20, abs=1.5)


@pytest.mark.parametrize("n_genes", [1, 2, 5])
def test_two_point_crossover_can_exchange_every_gene_in_one_run(n_genes, rng):
    cross = operators.two_point
    pairs = np.array([cross([0] * n_genes, [1] * n_genes, rng) for _ in range(200)])
    assert (pairs.sum(axis=1) == 1).all()
    assert pairs[:, 0].any(axis=0).all()
    assert (np.abs(np.diff(pairs[:, 0], prepend=0, append=0)).sum(axis=1) == 2).all()


def test_each_gene_is_redrawn_by_the_rate_and_apart_from_the_others(rng):
    genes, rates = np.tile([0, 2], (20_000, 1)), np.full(20_000, 0.3)
    shares = np.zeros((3, 3))
    np.add.at(shares, (*operators.redraw_genes(genes, rates, 3, rng).T,), 1 / 20_000)
    assert_allclose(shares, np.outer([0.8, 0.1, 0.1], [0.1, 0.1, 0.8]), atol=0.01)


def test_every_row_is_as_likely_to_move(rng):
    first = np.tile(np.arange(14) < 4, (20_000, 1))
    second = np.roll(first, 6, axis=1)
    is_row = np.tile(np.arange(14) < 12, (20_000, 1))
    swapped = operators.swap_rows(first, np.full(20_000, 0.5), rng, is_row=is_row)
    assert_allclose(swapped.mean(axis=0), [0.5] * 4 + [0.25] * 8 + [0, 0], atol=0.015)
    expected = (first[0] | second[0]) / 2
    for children in operators.balanced_hux(first, second, rng):
        assert_allclose(children.mean(axis=0), expected, atol=0.015)


def test_the_first_draw_follows_the_weights(rng):
    weights = np.array([1.0, 3, 4])
    draws = [operators.weighted_draw(weights, 1, rng) for _ in range(4000)]
    assert_allclose(np.mean(draws, axis=0), weights / 8, atol=0.025)
    assert operators.weighted_draw(weights, 3, rng).all()


def test_deap_never_draws_from_the_global_generator(rng):
    before = random.getstate()
    operators.roulette(np.ones(3), 2, rng)
    operators.two_point([1, 2], [3, 4], rng)
    operators.flip_bits(np.ones(4, bool), 0.5, rng)
    assert random.getstate() == before


def test_one_component_comes_back_as_a_list(rng):
    first, second = operators.two_point([1, 2], [3, 4], rng)
    mutated = operators.redraw_genes([1, 2], 0.5, 3, rng)
    assert type(first) is type(second) is type(mutated) is list
