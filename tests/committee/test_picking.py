"""How a member's rows are picked and weighted."""

import numpy as np
import pytest
from imblearn.under_sampling import (
    InstanceHardnessThreshold,
    NeighbourhoodCleaningRule,
    RandomUnderSampler,
)
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from umccm import UMCCMClassifier, UMCCMSampler
from umccm.committee.picking import Picker
from umccm.core.rows import read_rows
from umccm.evolution.subsets.scout import scout
from umccm.evolution.subsets.settings import Settings

SAMPLER = UMCCMSampler(max_iter=1)


@pytest.fixture(scope="module")
def pool():
    """Common rows 0 to 199 lie among the rare ones; the other 1,800 lie far off."""
    rng, y = np.random.default_rng(0), np.arange(2100) >= 2000
    X = rng.normal(size=(2100, 2)).astype(np.float32)
    X[200:2000] += 20
    rows, positions = read_rows(len(y), y)
    return scout(X, positions, rows, np.array([300, 100]), rng)


def pick(pool, seed=0, sampler=SAMPLER):
    search = Settings.of(sampler) if isinstance(sampler, UMCCMSampler) else None
    return Picker(sampler, search, pool.rows)(
        pool, pool.error_rate, np.random.default_rng(seed)
    )


def subsets(sampler, X, y):
    model = UMCCMClassifier(n_estimators=2, sampler=sampler, random_state=0)
    return [rows.tolist() for rows in model.fit(X, y).estimators_samples_]


def test_common_rows_among_the_rare_ones_are_kept_far_more_often(pool):
    kept = pick(pool).kept
    assert (kept < 2000).sum() == 300
    assert (kept < 200).sum() > 90  # A uniform draw keeps 30.


def test_a_kept_rows_factor_is_its_chance_to_the_power_of_minus_a_half(pool):
    # The fitness is flat, so rows are kept as often as they are drawn.
    sampler = UMCCMSampler(fitness=lambda X, y, kept: 1.0, max_iter=1)
    picks = [pick(pool, seed, sampler) for seed in range(5)]
    kept = np.concatenate([each.kept for each in picks])
    factors = np.concatenate([each.factors for each in picks])
    assert_allclose(factors[kept >= 2000], 1)
    # Weighted by 1 ÷ chance, a sample estimates the size of what it is drawn from.
    assert (factors[(kept >= 200) & (kept < 2000)] ** 2).sum() / 5 == pytest.approx(
        1800, rel=0.15
    )
    assert np.median(factors[kept < 200]) < 1.2


def test_the_fitness_cares_most_about_the_hard_rows(pool):
    # Nine in ten common rows are easy, so if all counted alike G would be over 0.8.
    assert pick(pool).history[-1]["g_mean"] < 0.7


def test_learners_get_each_rows_weight_times_its_factor():
    # Weighted by chance^-1/2, far rows count for more than their share of the subset.
    class Mean(DummyClassifier):
        def fit(self, X, y, sample_weight):
            is_far = X[y == 0, 0] > X[y == 1, 0].max() + 0.5
            weights = sample_weight[y == 0]
            found.append(weights[is_far].mean() / weights[~is_far].mean())
            return super().fit(X, y)

    rng, y, found = np.random.default_rng(0), np.arange(2100) >= 2000, []
    X = rng.normal(size=(2100, 1)) + 20 * (np.arange(2100) // 200 % 10 > 0)[:, None]
    model = UMCCMClassifier(Mean(), n_estimators=1, sampler=SAMPLER, random_state=0)
    model.fit(X, y).fit(X, y, sample_weight=np.where(X[:, 0] > 10, 3, 1))
    assert found[0] > 1.5
    assert found[1] == pytest.approx(3 * found[0], rel=0.3)


def test_an_empty_subclass_picks_as_its_parent_does(make_data):
    class Mine(UMCCMSampler):
        pass

    assert subsets(Mine(max_iter=1), *make_data()) == subsets(SAMPLER, *make_data())


def test_a_subclass_that_picks_its_own_way_is_followed(make_data):
    class Everything(UMCCMSampler):
        def fit(self, X, y, **_):
            self.sample_indices_ = np.arange(len(y))
            return self

    assert len(subsets(Everything(), *make_data())[0]) == 225


@pytest.mark.parametrize("labels", [[-1, 1], ["a", "b"], [1, 2]])
@pytest.mark.parametrize(
    "make",
    [
        lambda labels: InstanceHardnessThreshold(estimator=LogisticRegression()),
        lambda labels: NeighbourhoodCleaningRule(),
        lambda labels: NeighbourhoodCleaningRule(sampling_strategy=labels[:1]),
        lambda labels: RandomUnderSampler(sampling_strategy=lambda y: {labels[0]: 40}),
    ],
)
def test_other_samplers_pick_the_same_rows_under_any_labels(make_data, make, labels):
    X, y = make_data()
    assert subsets(make(labels), X, np.array(labels)[y]) == subsets(make([0, 1]), X, y)


def test_a_class_that_another_sampler_removes_is_put_back(make_data):
    class Forgetful(RandomUnderSampler):
        def fit_resample(self, X, y):
            self.sample_indices_ = np.flatnonzero(y != 1)
            return X[self.sample_indices_], y[self.sample_indices_]

    X, y = make_data((80, 20, 40))
    model = UMCCMClassifier(
        DummyClassifier(), n_estimators=4, sampler=Forgetful(), random_state=0
    ).fit(X, y)
    for rows in model.estimators_samples_:
        assert np.bincount(y[rows]).tolist() == [60, 15, 30]


def test_another_librarys_sampler_takes_its_seed_from_the_member(pool):
    first, again, other = (
        pick(pool, seed, RandomUnderSampler(random_state=0)).kept.tolist()
        for seed in (0, 0, 1)
    )
    assert first == again != other


def test_the_second_round_takes_hard_rows_from_the_whole_table():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    order = X[:, 0].argsort()[::-1]
    y, next_best = np.isin(np.arange(100_000), order[:50]), order[50:250]

    def mean_share(sampler):
        """One member's share varies by 0.04 with the seed, so take that of many."""
        model = UMCCMClassifier(n_estimators=16, sampler=sampler, random_state=0)
        samples = model.fit(X, y).estimators_samples_
        return np.mean([np.isin(next_best, rows) for rows in samples])

    assert mean_share(None) > 0.25
    assert mean_share(RandomUnderSampler()) < 0.05
