import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from umccm.core.rows import read_rows
from umccm.core.sampling import (
    cross_fitting_folds,
    inclusion_probabilities,
    sampling_keys,
)


def rows_of(y, groups=None):
    return read_rows(len(y), y, None, groups)[0]


def test_each_fold_gets_its_share_of_each_class():
    y = np.repeat([0, 1, 2], [103, 11, 1])
    folds = cross_fitting_folds(rows_of(y), 5, np.random.default_rng(0))
    assert np.ptp(np.bincount(folds[y == 0])) == np.ptp(np.bincount(folds[y == 1])) == 1
    assert folds[-1] == -1


def test_groups_stay_whole_and_rare_ones_are_spread():
    groups = np.arange(40).repeat(5)
    y = (groups < 4) & (np.arange(200) % 5 == 0)
    folds = cross_fitting_folds(rows_of(y, groups), 4, np.random.default_rng(0))
    assert not np.ptp(folds.reshape(40, 5), axis=1).any()
    assert sorted(folds[y]) == [0, 1, 2, 3]


def test_rows_are_drawn_as_often_as_their_chances_say():
    rng, draw_weight = np.random.default_rng(0), np.tile([0.05, 1], 50)
    drawn = np.concatenate(
        [sampling_keys(draw_weight, rng).argsort()[:30] for _ in range(400)]
    )
    shares = np.bincount(drawn, minlength=100).reshape(50, 2).mean(axis=0) / 400
    assert_allclose(shares, inclusion_probabilities(draw_weight, 30)[:2], atol=0.01)


def test_the_chances_of_many_rows_add_up_to_the_number_drawn():
    draw_weight = np.random.default_rng(0).exponential(size=100_000)
    chances = inclusion_probabilities(draw_weight, 20_000)
    assert_allclose(chances.sum(), 20_000, rtol=0.01)


def test_a_group_with_a_class_that_cannot_be_split_is_never_scored():
    groups, y = np.arange(20).repeat(3), np.r_[2, np.arange(59) % 2]
    folds = cross_fitting_folds(rows_of(y, groups), 4, np.random.default_rng(0))
    assert_array_equal(folds == -1, groups == 0)


def test_a_class_in_two_mixed_groups_is_split():
    groups, y = np.arange(8).repeat(12), np.zeros((8, 12), int)
    y[:, 0], y[:2, 1:7] = 1, 2
    for seed in range(30):
        rng = np.random.default_rng(seed)
        assert cross_fitting_folds(rows_of(y.ravel(), groups), 4, rng).min() == 0
