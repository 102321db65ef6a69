"""The baselines that no library gives us, each against a plain version of its rule."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.preprocessing import minmax_scale
from sklearn.tree import DecisionTreeClassifier

from umccm.encoding import TableEncoder
from umccm.experiments.baselines.diversity import q_statistic
from umccm.experiments.baselines.hardness import draw_by_hardness
from umccm.experiments.boosting import EUSBoostClassifier, RUSBoostClassifier
from umccm.experiments.chc import CHCSampler, EUSSampler
from umccm.experiments.self_paced import SelfPacedClassifier

ENSEMBLES = [
    RUSBoostClassifier(random_state=0),
    EUSBoostClassifier(n_estimators=3, max_evaluations=300, random_state=0),
    SelfPacedClassifier(n_estimators=5, random_state=0),
]


def test_eus_maximises_the_papers_fitness(make_data):
    X, y = make_data(n_rows=300, weights=(0.85, 0.15))
    sampler = EUSSampler(max_evaluations=3000, random_state=0).fit(X, y)
    kept, (first, *_, last) = sampler.sample_indices_, sampler.history_
    points = minmax_scale(TableEncoder().fit_transform(X))
    distances = cdist(points, points) + np.diag(np.full(len(y), np.inf))
    hits = y[kept[distances[:, kept].argmin(axis=1)]] == y
    g = np.sqrt(
        np.prod([(hits[y == k].sum() + 0.5) / (sum(y == k) + 1) for k in (0, 1)])
    )
    n_common, n_rare = np.bincount(y[kept])
    assert n_rare == y.sum() and abs(n_common - n_rare) <= 3
    penalty = 0.2 * abs(1 - n_rare / n_common)
    assert last["best_fitness"] == pytest.approx(g - penalty, abs=1e-5)
    assert last["best_fitness"] > first["best_fitness"] + 0.1


@pytest.mark.parametrize("kind", [CHCSampler, EUSSampler])
@pytest.mark.parametrize("budget", [1, 50, 777])
def test_a_tiny_table_spends_the_budget_and_keeps_every_class(kind, budget):
    X, y = np.arange(7.0)[:, None], np.array([0, 0, 0, 1, 2, 2, 0])
    sampler = kind(max_evaluations=budget, random_state=0).fit(X, y)
    assert sampler.n_evaluations_ == budget
    assert set(y[sampler.sample_indices_]) == {0, 1, 2}
    best = [step["best_fitness"] for step in sampler.history_]
    assert best == sorted(best)


def test_eus_crossover_lets_a_row_in_with_a_chance_of_a_quarter():
    y = np.arange(2040) < 40  # G is the same for all, so the smallest subset is best.
    X = (10 * y + np.random.default_rng(0).random(len(y)))[:, None]
    history = EUSSampler(max_evaluations=100, random_state=0).fit(X, y).history_
    # A quarter of the rows are in both parents, and a quarter in each alone.
    expected = 1 / 4 + 1 / 4 / 2 + 1 / 4 / 2 / 4
    assert (history[1]["n_kept"] - 40) / 2000 == pytest.approx(expected, abs=0.035)


def test_eusboost_weighs_fitness_against_likeness_by_round_and_imbalance(make_data):
    X, y = make_data(n_rows=300, weights=(0.8, 0.2))
    model = EUSBoostClassifier(n_estimators=4, max_evaluations=200, random_state=0)
    subsets = model.fit(X, y).estimators_samples_
    marks = np.array([np.isin(np.flatnonzero(y == 0), kept) for kept in subsets])
    for done in (1, 2, 3):
        last, beta = model.history_[done][-1], 1 - done / 4
        fitness = last["g_mean"] - 0.2 * abs(1 - y.sum() / marks[done].sum())
        q = q_statistic(marks[[done]], marks[:done]).max()
        expected = fitness / beta * 10 / (sum(y == 0) / y.sum()) - q * beta
        assert last["best_fitness"] == pytest.approx(expected, abs=1e-5)


def test_q_is_yules():
    first, second = np.random.default_rng(0).random((2, 3, 40)) < 0.4
    a, b = first[1], second[2]
    odds = sum(a & b) * sum(~a & ~b) / (sum(a & ~b) * sum(~a & b))
    assert q_statistic(first, second)[1, 2] == pytest.approx((odds - 1) / (odds + 1))


def test_eusboosts_subsets_are_less_alike_than_those_of_eus(make_data):
    X, y = make_data(n_rows=300, weights=(0.9, 0.1))
    model = EUSBoostClassifier(n_estimators=10, max_evaluations=1500, random_state=0)
    boosted = model.fit(X, y).estimators_samples_[:2]
    samplers = (EUSSampler(max_evaluations=1500, random_state=s) for s in (0, 1))
    alone = [sampler.fit(X, y).sample_indices_ for sampler in samplers]
    shared = [len(np.intersect1d(*pair)) - y.sum() for pair in (boosted, alone)]
    assert shared[0] <= 1 < shared[1]


def test_on_even_classes_boosting_hard_votes_is_adaboost(make_data):
    class Stump(DecisionTreeClassifier):
        def predict_proba(self, X):
            return np.eye(2)[self.predict(X)]

    X, y = make_data(weights=(0.5, 0.5))
    ours = RUSBoostClassifier(Stump(max_depth=1), random_state=0).fit(X, y)
    theirs = AdaBoostClassifier(n_estimators=10, random_state=0).fit(X, y)
    expected = theirs.estimator_weights_ / theirs.estimator_weights_.sum()
    np.testing.assert_allclose(ours.estimator_weights_, expected)


def test_boosting_goes_on_when_a_learner_is_worse_than_chance(make_data):
    always_rare = DummyClassifier(strategy="constant", constant="rare")
    X, y = make_data()
    model = RUSBoostClassifier(always_rare).fit(X, np.where(y, "rare", "usual"))
    assert set(model.predict(X)) == {"rare"}


@pytest.mark.parametrize("pace", [0.1, 100])
def test_self_paced_bins_are_drawn_by_their_hardness(pace):
    hardness = np.repeat([0.0, 0.5, 1.0], [200_000, 50_000, 20_000])
    drawn = draw_by_hardness(hardness, 3000, 5, pace, np.random.default_rng(0))
    expected = 1 / (np.array([0, 0.5, 1]) + pace)
    shares = np.unique(hardness[drawn], return_counts=True)[1] / 3000
    np.testing.assert_allclose(shares, expected / expected.sum(), atol=0.03)


def test_self_paced_begins_with_easy_rows_and_ends_with_as_many_hard_ones():
    class Sign(DummyClassifier):
        def predict_proba(self, X):
            return np.eye(2)[1 * (X[:, 0] > 0)]

    X = np.repeat([-1.0, 1, 1], [4000, 2000, 200])[:, None]
    y = np.arange(len(X)) >= 6000
    subsets = SelfPacedClassifier(Sign(), random_state=0).fit(X, y).estimators_samples_
    second, last = ((X[k[~y[k]]] > 0).mean() for k in (subsets[1], subsets[-1]))
    assert second < 0.1 and last == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("model", ENSEMBLES)
def test_ensembles_learn_several_classes_from_dense_or_sparse_rows(make_data, model):
    X, y = make_data(n_rows=400, weights=(0.7, 0.2, 0.1))
    y = np.array(["c", "b", "a"])[y]
    for table in (X, sparse.csr_matrix(X)):
        fitted = clone(model).fit(table[:300], y[:300])
        assert fitted.score(table[300:], y[300:]) > 0.5
        np.testing.assert_allclose(fitted.predict_proba(table).sum(axis=1), 1)
