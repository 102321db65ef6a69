import pickle
import random

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from imblearn.utils.estimator_checks import estimator_checks_generator
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from umccm import Operators, UMCCMSampler, metrics
from umccm.encoding import TableEncoder
from umccm.experiments.chc import CHCSampler

TINY = {
    "n_subpopulations": 2,
    "subpopulation_size": 3,
    "population_size": 4,
    "max_iter": 2,
}


def kept(X, y, fit=None, **parameters):
    sampler = UMCCMSampler(**{"random_state": 0, **parameters})
    return sampler.fit(X, y, **(fit or {})).sample_indices_


def test_a_frame_comes_back_with_its_own_index_order_and_dtypes(mixed_frame):
    X, y = mixed_frame
    before = X.copy(deep=True)
    sampler = UMCCMSampler(random_state=0)
    X_kept, y_kept = sampler.fit_resample(X, y)
    assert (np.diff(sampler.sample_indices_) > 0).all()
    pd.testing.assert_frame_equal(
        X_kept, X.iloc[sampler.sample_indices_], check_exact=True
    )
    pd.testing.assert_series_equal(y_kept, y.iloc[sampler.sample_indices_])
    pd.testing.assert_frame_equal(X, before)
    assert set(X_kept["identifier"].tolist()) < set(X["identifier"].tolist())
    assert y_kept.value_counts().tolist() == [30, 30]


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.ndarray.tolist,
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        pl.DataFrame,
    ],
)
def test_every_kind_of_table_comes_back_as_it_was(make_data, form):
    X, y = make_data()
    sampler = UMCCMSampler(random_state=0)
    X_kept, y_kept = sampler.fit_resample(form(X), pl.Series(y))
    assert (type(X_kept), type(y_kept)) == (type(form(X)), pl.Series)
    values = X_kept.toarray() if sparse.issparse(X_kept) else np.asarray(X_kept)
    assert_array_equal(values, X[sampler.sample_indices_])


@pytest.mark.parametrize(
    ("counts", "strategy"),
    [
        ((200, 20), "auto"),
        ((200, 20), 0.3),
        ((200, 1), "auto"),
        ((200, 3, 50), "auto"),
        ((200, 20, 50), "majority"),
        ((200, 20, 50), "not majority"),
        ((200, 20, 50), {0: 33, 1: 2}),
        ((200, 20, 50), {0: 33, 1: 0}),
        ((200, 20), {1: 0, 0: 50}),
        ((200, 20, 50), "all"),
        ((200, 20, 50), lambda y: {0: int((y == 2).sum())}),
    ],
)
def test_class_sizes_are_those_of_imbalanced_learn(make_data, counts, strategy):
    X, y = make_data(counts)
    theirs = RandomUnderSampler(sampling_strategy=strategy)
    ours = UMCCMSampler(strategy)
    sizes = (np.bincount(each.fit_resample(X, y)[1]) for each in (ours, theirs))
    assert_array_equal(*sizes)
    assert ours.sampling_strategy_ == theirs.sampling_strategy_


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize(
    ("estimator", "check"),
    [*estimator_checks_generator(UMCCMSampler(max_iter=1, random_state=0))],
    ids=lambda each: getattr(each, "func", type(each)).__name__,
)
def test_imbalanced_learns_checks(estimator, check):
    check(estimator)


def test_balanced_data_is_kept_whole(make_data):
    sampler = UMCCMSampler().fit(*make_data((20, 20)))
    assert (len(sampler.sample_indices_), sampler.stop_reason_) == (40, "balanced")


def test_evolved_subsets_beat_random_ones_on_unseen_rows(vehicle):
    X, y = vehicle

    def score(sampler):
        model = make_pipeline(TableEncoder(), sampler, KNeighborsClassifier(1))
        return cross_val_score(model, X, y, scoring=metrics.g_mean_scorer).mean()

    ours = np.mean([score(UMCCMSampler(0.9, random_state=seed)) for seed in range(4)])
    theirs = np.mean(
        [
            score(RandomUnderSampler(sampling_strategy=0.9, random_state=s))
            for s in range(4)
        ]
    )
    assert ours > theirs


def test_it_works_in_balanced_bagging(make_data):
    X, y = make_data((400, 60))
    bagging = BalancedBaggingClassifier(
        sampler=UMCCMSampler(), n_estimators=4, random_state=0
    )
    assert metrics.g_mean(y[300:], bagging.fit(X[:300], y[:300]).predict(X[300:])) > 0.8


def test_history_tells_the_story_of_the_search(make_data, capsys):
    X, y = make_data()
    sampler = UMCCMSampler(max_iter=7, random_state=0, verbose=1).fit(X, y)
    last = sampler.history_[-1]
    assert [record["generation"] for record in sampler.history_] == [*range(8)]
    assert (sampler.n_iter_, sampler.stop_reason_) == (7, "max_iter")
    assert (last["n_kept"], last["n_evaluations"]) == (60, sampler.n_evaluations_)
    assert last["best_fitness"] == pytest.approx(2 / 3 * last["g_mean"] + 1 / 3)
    assert "7/7" in capsys.readouterr().err


def test_max_time_ends_the_search_with_a_valid_subset(make_data):
    sampler = UMCCMSampler(max_time=0).fit(*make_data())
    assert (sampler.stop_reason_, len(sampler.sample_indices_)) == ("max_time", 60)


def test_editing_drops_mislabelled_rare_rows_first_and_at_most_a_fifth():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [400, 100])
    X = rng.normal(size=(500, 2)) + 6 * (np.arange(500) >= 410)[:, None]
    options = {"edit_minority": True, "max_iter": 100, "n_iter_no_change": 100}
    is_kept = np.array(
        [np.isin(range(500), kept(X, y, **options, random_state=s)) for s in range(4)]
    )
    assert is_kept[:, 400:].sum(axis=1).min() >= 80
    assert is_kept[:, 400:410].mean() < is_kept[:, 410:].mean() - 0.25


def test_under_the_papers_operators_alpha_holds_the_size(vehicle):
    def drift(alpha):
        options = {"operators": "paper", "alpha": alpha, "tol": 0}
        return sum(
            abs(len(kept(*vehicle, **options, random_state=s)) - 398) for s in range(4)
        )

    assert drift(0.05) < drift(1)


def test_a_fitness_function_sees_the_callers_data_and_steers(mixed_frame):
    X, y = mixed_frame
    weights = np.arange(len(y)) > 9

    def late_rows(X_seen, y_seen, rows):
        assert X_seen is X
        assert y_seen is y
        assert rows.min() > 9
        return rows.mean() / len(y)

    steered = kept(X, y, {"sample_weight": weights}, fitness=late_rows)
    assert steered.mean() > kept(X, y, {"sample_weight": weights}).mean() + 15


def test_a_classifier_as_fitness_never_predicts_rows_that_it_learnt(make_data):
    class Wary(DecisionTreeClassifier):
        def fit(self, X, y):
            self.seen_ = set(map(bytes, X))
            return super().fit(X, y)

        def predict(self, X):
            assert not self.seen_ & set(map(bytes, X))
            return super().predict(X)

    sampler = UMCCMSampler(fitness=Wary(), random_state=0, **TINY).fit(*make_data())
    assert 0.7 < sampler.history_[-1]["g_mean"] < 1


def test_own_operators_are_used_and_their_children_repaired(make_data):
    calls = []

    def keep_all(selector, rate, rng):
        calls.append(rng)
        return np.ones_like(selector)

    assert len(kept(*make_data(), operators=Operators(mutation=keep_all))) == 60
    assert isinstance(calls[0], np.random.Generator)


def test_rows_of_weight_zero_are_dropped_first(make_data):
    X, y = make_data()
    weights = np.arange(300) >= 100
    X[:100] *= 1000
    found = kept(X, y, {"sample_weight": weights})
    assert_array_equal(found, 100 + kept(X[100:], y[100:]))


def test_weights_and_groups_reach_it_by_metadata_routing(make_data):
    X, y = make_data()
    facts = {"sample_weight": np.arange(300) % 3, "groups": np.arange(300) // 5}
    with config_context(enable_metadata_routing=True):
        sampler = UMCCMSampler(random_state=0)
        sampler.set_fit_resample_request(sample_weight=True, groups=True)
        learner = LogisticRegression().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(sampler, learner).fit(X, y, **facts)
    assert_array_equal(pipeline[0].sample_indices_, kept(X, y, facts))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_one_seed_gives_one_result_on_any_workers(make_data, backend):
    X, y = make_data()
    options = {"fitness": DecisionTreeClassifier(max_features=1), **TINY}
    with joblib.parallel_config(backend):
        assert_array_equal(
            kept(X, y, n_jobs=2, **options), kept(X, y, n_jobs=1, **options)
        )
        samplers = [
            pickle.loads(pickle.dumps(UMCCMSampler(random_state=0))) for _ in "ab"
        ]
        fits = joblib.Parallel(2)(joblib.delayed(each.fit)(X, y) for each in samplers)
    for sampler in fits:
        assert_array_equal(sampler.sample_indices_, kept(X, y))
    assert not np.array_equal(kept(X, y), kept(X, y, random_state=1))


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("alpha", 1.5),
        ("alpha", np.nan),
        ("tol", -1),
        ("max_iter", 2.5),
        ("max_time", "soon"),
        ("max_evaluations", 0),
        ("n_subpopulations", 0),
        ("subpopulation_size", 1),
        ("population_size", True),
        ("n_iter_no_change", 0),
        ("edit_minority", "yes"),
        ("n_jobs", 0),
        ("random_state", -1),
        ("fitness", "knn"),
        ("fitness", LogisticRegression),
        ("fitness", lambda X, y, kept: np.nan),
        ("operators", "plain"),
        ("operators", Operators(selection=lambda fitness, count, rng: [0])),
        ("operators", Operators(mutation=lambda selector, rate, rng: selector[1:])),
        (
            "operators",
            Operators(component_mutation=lambda genes, *_: [99] * len(genes)),
        ),
        ("sampling_strategy", "minority"),
        ("sampling_strategy", 2.0),
        ("sampling_strategy", {7: 3}),
        ("sampling_strategy", {1: 31}),
    ],
)
def test_a_bad_parameter_is_refused_by_name(make_data, parameter, value):
    with pytest.raises(ValueError, match=parameter):
        kept(*make_data(), **{parameter: value})


def test_the_global_random_state_is_left_alone(make_data):
    def states():
        return random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002

    before = states()
    kept(*make_data(), random_state=None, operators="paper", edit_minority=True)
    assert states() == before


def test_chc_climbs_keeps_the_rare_class_and_stays_near_balance(make_data):
    X, y = make_data((300, 40, 200))
    sampler = CHCSampler(max_evaluations=3000, random_state=0).fit(X, y)
    best = [record["best_fitness"] for record in sampler.history_]
    counts = np.bincount(y[sampler.sample_indices_])
    assert best == sorted(best)
    assert best[-1] > best[0] + 0.02
    assert counts[1] == 40
    assert counts[0] + counts[2] == pytest.approx(80, abs=4)


def test_numpy_integers_serve_as_parameters(make_data):
    plain = {"n_subpopulations": 5, "max_iter": 100, "subpopulation_size": 5}
    small = {name: np.uint8(value) for name, value in plain.items()}
    assert_array_equal(kept(*make_data(), **small), kept(*make_data(), **plain))


def test_many_classes_all_end_at_their_target():
    y = np.repeat(np.arange(60), np.arange(60) + 3)
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    assert np.bincount(y[kept(X, y, max_iter=1)]).tolist() == [3] * 60
