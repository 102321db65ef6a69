"""The baselines that no library gives us, each against a plain version of its rule."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from imblearn.ensemble import BalancedBaggingClassifier
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from umccm import UMCCMSampler
from umccm.encoding import TableEncoder
from umccm.experiments.bagging import SMOTEBaggingClassifier
from umccm.experiments.baselines import variants
from umccm.experiments.baselines.diversity import q_statistic
from umccm.experiments.baselines.hardness import draw_by_hardness
from umccm.experiments.boosting import (
    EUSBoostClassifier,
    RUSBoostClassifier,
    SMOTEBoostClassifier,
)
from umccm.experiments.chc import CHCSampler, EUSSampler
from umccm.experiments.controls import HillClimbingSampler, RandomSearchSampler
from umccm.experiments.self_paced import SelfPacedClassifier

SEARCHES = [CHCSampler, RandomSearchSampler, HillClimbingSampler]
ENSEMBLES = [
    SMOTEBoostClassifier(n_estimators=3, random_state=0),
    SMOTEBaggingClassifier(n_estimators=3, random_state=0),
    RUSBoostClassifier(random_state=0),
    EUSBoostClassifier(n_estimators=3, max_evaluations=300, random_state=0),
    SelfPacedClassifier(n_estimators=5, random_state=0),
]


def plain_g(X, y, kept):
    """Return the leave-one-out 1-NN G-means, with half a hit added to each recall."""
    distances = cdist(X, X) + np.diag(np.full(len(y), np.inf))
    hits = y[kept[distances[:, kept].argmin(axis=1)]] == y
    recalls = [(hits[y == k].sum() + 0.5) / (sum(y == k) + 1) for k in (0, 1)]
    return np.sqrt(np.prod(recalls))


def test_eus_maximises_the_papers_fitness(make_data):
    X, y = make_data(n_rows=300, weights=(0.85, 0.15))
    X *= [
        1,
        10,
        0.1,
        3,
        1,
    ]  # The learner sees these scales, and so must the search.
    sampler = EUSSampler(max_evaluations=3000, random_state=0).fit(X, y)
    kept, (first, *_, last) = sampler.sample_indices_, sampler.history_
    g = plain_g(X, y, kept)
    n_common, n_rare = np.bincount(y[kept])
    assert n_rare == y.sum() and abs(n_common - n_rare) <= 3
    penalty = 0.2 * abs(1 - n_rare / n_common)
    assert last["best_fitness"] == pytest.approx(g - penalty, abs=1e-5)
    assert last["best_fitness"] > first["best_fitness"] + 0.1


def test_eus_measures_a_table_with_text_as_the_encoder_gives_it(make_data):
    X, y = make_data()
    table = pd.DataFrame(X).add_prefix("x").assign(town=np.resize([*"abc"], len(y)))
    encoded = TableEncoder().fit_transform(table, y)
    sampler = EUSSampler(max_evaluations=200, random_state=0).fit(table, y)
    g = plain_g(encoded, y, sampler.sample_indices_)
    assert sampler.history_[-1]["g_mean"] == pytest.approx(g, abs=1e-5)


@pytest.mark.parametrize("kind", [*SEARCHES, EUSSampler])
@pytest.mark.parametrize("budget", [1, 777])
def test_a_search_of_a_tiny_table_ends_and_keeps_every_class(kind, budget):
    X, y = np.arange(7.0)[:, None], np.array([0, 0, 0, 1, 2, 2, 0])
    sampler = kind(max_evaluations=budget, population_size=4, random_state=0).fit(X, y)
    assert 1 <= sampler.n_evaluations_ <= min(budget, 15 * 3)  # all that there are
    assert set(y[sampler.sample_indices_]) == {0, 1, 2}
    best = [step["best_fitness"] for step in sampler.history_]
    assert best == sorted(best)


def test_eus_crossover_lets_a_row_in_with_a_chance_of_a_quarter():
    y = np.arange(2040) < 40  # G is the same for all, so the smallest subset is best.
    X = (10 * y + np.random.default_rng(0).random(len(y)))[:, None]
    history = EUSSampler(max_evaluations=100, random_state=0).fit(X, y).history_
    # A quarter of the rows are in both parents, and a quarter in each alone.
    expected = 1 / 4 + 1 / 4 / 2 + 1 / 4 / 2 / 4
    # The smallest of the children lies some standard deviations, of 0.011, below that.
    assert expected - 0.06 < (history[1]["n_kept"] - 40) / 2000 < expected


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


class Prepared:
    """A fitness that likes high values in the first column, and logs its use."""

    log: ClassVar = []

    def prepare(self, X, y):
        self.values = X[:, 0]
        self.log.append("prepared")

    def __call__(self, X, y, kept):
        self.log.append(tuple(kept))
        return self.values[kept].mean()


@pytest.mark.parametrize("kind", [UMCCMSampler, *SEARCHES])
def test_every_search_prepares_once_and_spends_a_budget_on_new_subsets(make_data, kind):
    fitness = Prepared()
    fitness.log.clear()
    sampler = kind(fitness=fitness, max_evaluations=600, random_state=0)
    sampler.fit(*make_data(n_rows=60))
    first, *subsets = fitness.log
    assert first == "prepared" and "prepared" not in subsets
    assert len(subsets) == len(set(subsets)) == sampler.n_evaluations_ == 600
    assert tuple(sampler.sample_indices_) in subsets
    assert not hasattr(fitness, "values")


@pytest.mark.parametrize("fitness", ["paper", None])
def test_with_one_seed_the_controls_and_chc_share_a_fitness(make_data, fitness):
    settings = {"fitness": fitness, "max_evaluations": 50, "random_state": 0}
    chc, *controls = (kind(**settings).fit(*make_data()).history_ for kind in SEARCHES)
    assert controls == [chc, chc]


def test_hill_climbing_reaches_an_optimum_that_random_search_misses(make_data):
    X, y = make_data(n_rows=60)
    common = np.flatnonzero(y == 0)
    best = {*common[X[common, 0].argsort()[-y.sum() :]], *np.flatnonzero(y)}
    climbed, drawn = (
        kind(fitness=Prepared(), max_evaluations=1500, random_state=0).fit(X, y)
        for kind in (HillClimbingSampler, RandomSearchSampler)
    )
    assert set(climbed.sample_indices_) == best != set(drawn.sample_indices_)


class Witness(DecisionTreeClassifier):
    """A tree that keeps what it was fitted on."""

    def fit(self, X, y, sample_weight=None):
        self.seen_ = X, y, sample_weight
        return super().fit(X, y, sample_weight)


def test_smoteboost_adds_rows_of_mean_weight_between_rare_ones():
    X, y = np.arange(40.0)[:, None], np.isin(np.arange(40), [20, 22, 23])
    model = SMOTEBoostClassifier(Witness(max_depth=1), n_estimators=2, random_state=0)
    seen, labels, weights = model.fit(X, y).estimators_[1].seen_
    assert np.bincount(labels).tolist() == [37, 37]
    assert ((seen[40:] > 20) & (seen[40:] < 23)).all()
    assert (weights[40:] == 1).all()
    assert weights[:40].mean() == pytest.approx(1) and weights[:40].std() > 0.1


def test_smote_bagging_draws_more_real_rows_from_bag_to_bag(make_data):
    X, y = make_data()
    model = SMOTEBaggingClassifier(Witness(), n_estimators=4, random_state=0).fit(X, y)
    size = sum(y == 0)
    for number, tree in enumerate(model.estimators_, start=1):
        seen, labels, _ = tree.seen_
        assert np.bincount(labels).tolist() == [size, size]
        is_real = np.isin(seen[:, 0], X[:, 0].astype(np.float32))
        assert is_real[labels == 1].sum() == size * number // 4


@pytest.mark.parametrize("kind", [SMOTEBoostClassifier, SMOTEBaggingClassifier])
def test_smotes_ensembles_take_a_class_of_one_row(kind):
    X, y = np.arange(20.0)[:, None], np.arange(20) == 19
    model = kind(n_estimators=2, random_state=0).fit(X, y)
    assert model.predict([[0], [19]]).tolist() == [False, True]


def test_under_bagging_gives_each_tree_all_rare_rows_and_as_many_others(make_data):
    X, y = make_data()
    for bag in variants.under_bagging().set_params(estimator=Witness()).fit(X, y):
        seen, labels, _ = bag[-1].seen_
        assert np.bincount(labels).tolist() == [y.sum()] * 2
        assert len(np.unique(seen[labels == 1], axis=0)) == y.sum()


def test_balanced_bagging_is_the_librarys_where_that_runs(make_data):
    X, y = make_data()
    ours = variants.balanced_bagging().set_params(random_state=0)
    theirs = BalancedBaggingClassifier(random_state=0)
    np.testing.assert_array_equal(
        ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X)
    )
    one_rare = np.arange(len(y)) == 0
    with pytest.raises(ValueError, match="1 class"):
        theirs.fit(X, one_rare)
    assert ours.fit(X, one_rare).predict_proba(X)[0, 1] > 0


def test_a_threshold_is_tuned_although_an_inner_fold_flags_no_row():
    X, y = np.arange(60.0)[:, None], np.arange(60) >= 56  # One fold has no rare row.
    with pytest.warns(UserWarning, match="least populated"):
        model = variants.tuned(DecisionTreeClassifier()).fit(X, y)
    assert (model.predict(X) == y).all()
