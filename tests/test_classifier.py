import copy
import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler, TomekLinks
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import (
    check_classifiers_train,
    parametrize_with_checks,
)

from umccm import UMCCMClassifier, UMCCMSampler, metrics


def quick(**parameters):
    defaults = {
        "n_estimators": 4,
        "sampler": UMCCMSampler(max_iter=2),
        "random_state": 0,
    }
    return UMCCMClassifier(**{**defaults, **parameters})


EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "subsets are drawn by row",
    "check_sample_weight_equivalence_on_sparse_data": "subsets are drawn by row",
    "check_classifiers_train": "under learnt costs, the likeliest class may lose",
}


@parametrize_with_checks(
    [quick(n_estimators=2)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("is_read_only", [False, True])
def test_scikit_learns_check_of_training_under_equal_costs(is_read_only):
    model = quick(n_estimators=2, costs="equal")
    check_classifiers_train("UMCCMClassifier", model, readonly_memmap=is_read_only)


def test_defaults_reach_the_target_on_vehicle(vehicle):
    model = UMCCMClassifier(random_state=0)
    scores = cross_validate(model, *vehicle, scoring=metrics.g_mean_scorer)
    assert scores["test_score"].mean() > 0.965


def test_it_works_in_a_pipeline_under_grid_search(make_data):
    grid = {"umccmclassifier__costs": [{1: 1e-9}, "balanced"]}
    pipeline = make_pipeline(StandardScaler(), quick())
    search = GridSearchCV(pipeline, grid, cv=2, scoring=metrics.g_mean_scorer)
    assert search.fit(*make_data()).best_params_ == {
        "umccmclassifier__costs": "balanced"
    }


def test_weights_and_groups_reach_it_by_metadata_routing(make_data):
    X, y = make_data()
    facts = {"groups": np.arange(300) // 3, "sample_weight": np.arange(300) % 4}
    with config_context(enable_metadata_routing=True):
        model = quick().set_fit_request(groups=True, sample_weight=True)
        model.set_score_request(sample_weight=False)
        options = {"return_estimator": True, "return_indices": True}
        found = cross_validate(model, X, y, cv=GroupKFold(2), params=facts, **options)
    rows = found["indices"]["train"][0]
    direct = quick().fit(X[rows], y[rows], **{k: v[rows] for k, v in facts.items()})
    assert_array_equal(found["estimator"][0].predict_proba(X), direct.predict_proba(X))


def test_mixed_columns_fit_as_they_are_and_stay_unchanged(mixed_frame):
    X, y = mixed_frame
    before = X.copy(deep=True)
    model = quick().fit(X, y)
    assert model.oob_score_ > 0.75
    assert set(model.predict(X.assign(town="unseen", grade=9))) == {"fraud", "ok"}
    pd.testing.assert_frame_equal(X, before)
    importances = pd.Series(model.feature_importances_, X.columns)
    assert importances.sum() == pytest.approx(1)
    assert importances[["empty", "constant"]].tolist() == [0, 0]
    assert importances.idxmax() in ("amount", "ratio", "count", "flag")


def test_one_row_gets_what_it_gets_in_a_batch(mixed_frame):
    X, y = mixed_frame
    model = quick().fit(X, y)
    singly = np.vstack([model.predict_proba(X.iloc[[i]]) for i in range(60)])
    assert_allclose(
        singly, model.predict_proba(pd.concat([X] * 20))[-300:-240], atol=1e-12
    )


def test_polars_gives_what_pandas_gives(mixed_frame):
    X, y = mixed_frame
    X = X.astype({"grade": "string"})  # Polars has no categories of numbers.
    polars = quick().fit(pl.from_pandas(X), pl.from_pandas(y))
    assert_allclose(
        polars.predict_proba(pl.from_pandas(X)), quick().fit(X, y).predict_proba(X)
    )


def test_one_polars_row_gets_what_it_gets_in_a_batch(mixed_frame):
    X, y = pl.from_pandas(mixed_frame[0].drop(columns="grade")), mixed_frame[1]
    model = quick().fit(X, y)
    singly = np.vstack([model.predict_proba(X[i]) for i in range(60)])
    assert_allclose(singly, model.predict_proba(X[:60]), atol=1e-12)


def test_columns_in_another_order_are_matched_by_name(mixed_frame):
    X, y = mixed_frame
    model = quick().fit(X, y)
    assert_array_equal(model.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X))


def test_wide_sparse_data_is_learnt_and_never_made_dense():
    rng, shape = np.random.default_rng(0), (3000, 100_000)
    y = rng.random(3000) < 0.1
    words = rng.integers(shape[1], size=(3000, 10))
    words[y, 0] = rng.integers(50_000, 50_005, y.sum())
    X = sparse.csr_matrix((np.ones(30_000), words.ravel(), np.arange(3001) * 10), shape)
    quick().fit(X[:300], y[:300])  # Compiling takes memory too.
    tracemalloc.start()
    model = quick().fit(X[:2000], y[:2000])
    predicted = model.predict(X[2000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert metrics.g_mean(y[2000:], predicted) > 0.95
    assert set(model.feature_importances_.argsort()[-5:]) == set(range(50_000, 50_005))
    assert peak < 80e6  # Dense, the matrix would take 800 MB.


def test_a_column_with_hundreds_of_categories_is_learnt():
    shops = np.random.default_rng(0).integers(700, size=8000)
    X, y = pd.DataFrame({"shop": [f"s{i}" for i in shops]}), shops % 25 == 0
    model = quick().fit(X[:6000], y[:6000])
    assert metrics.g_mean(y[6000:], model.predict(X[6000:])) > 0.95


@pytest.mark.parametrize(
    ("common", "rare", "dtype"),
    [
        ("ok", "bad", object),
        ("a", "b", "category"),
        (True, False, bool),
        (1, -1, int),
        (1, 2, "Int64"),
        (2**60, 2**60 + 1, "Int64"),
        (False, True, "boolean"),
        (1.0, 2.0, float),
        (3, 1, object),
    ],
)
def test_labels_come_back_as_given(make_data, common, rare, dtype):
    X, y = make_data()
    labels = pd.Series([rare if label else common for label in y], dtype=dtype)
    model = quick().fit(X, labels)
    assert model.classes_.tolist() == sorted([common, rare])
    assert type(model.predict(X).tolist()[0]) is type(rare)
    assert metrics.g_mean(y, (model.predict(X) == rare).astype(int)) > 0.85


@pytest.mark.parametrize(
    "counts", [(50, 1), (50, 2), (1, 1), (2, 2), (50, 1, 5), (3, 50, 2, 30)]
)
def test_tiny_classes_fit_and_no_member_lacks_one(make_data, counts):
    X, y = make_data(counts)
    model = UMCCMClassifier(sampler=UMCCMSampler(max_iter=1), random_state=0).fit(X, y)
    assert all(len(set(y[rows])) == len(counts) for rows in model.estimators_samples_)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    unscored = np.isnan(model.oob_decision_function_).all(axis=1)
    assert_array_equal(unscored, np.array(counts)[y] == 1)


def test_useless_columns_get_next_to_no_importance():
    X = np.random.default_rng(0).normal(size=(2000, 8))
    y = X[:, 2] + X[:, 5] + np.random.default_rng(1).normal(size=2000) > 2.5
    assert quick().fit(X, y).feature_importances_[[2, 5]].sum() > 0.9


def test_a_column_of_many_categories_cannot_crowd_out_an_interaction():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(9000, 6))).add_prefix("x")
    y = (X["x0"] * X["x1"] > 0) & (X[["x0", "x1"]].abs() > 1).all(axis=1)
    X["zip"] = rng.integers(1000, size=9000).astype(str)
    model = quick().fit(X[:6000], y[:6000])
    assert metrics.g_mean(y[6000:], model.predict(X[6000:])) > 0.97


def test_weights_may_span_any_range(vehicle):
    X, y = vehicle
    model = quick().fit(X, y, 0.5 ** np.arange(len(y)))
    assert (model.predict(X[:8]) == y[:8]).all()


def test_the_parameters_of_own_learners_are_checked(make_data):
    with pytest.raises(ValueError, match="'weights' parameter"):
        quick(estimator=KNeighborsClassifier(weights="distanc")).fit(*make_data())


def test_there_is_no_score_without_two_classes_to_score(make_data):
    with pytest.warns(UserWarning, match="oob_score_ is NaN: a class in a single row"):
        assert np.isnan(quick().fit(*make_data((50, 1))).oob_score_)


def test_constant_data_gives_the_class_frequencies():
    model = quick().fit(np.ones((100, 3)), np.arange(100) < 10)
    assert model.predict_proba(np.ones((1, 3)))[0, 1] == pytest.approx(0.1, abs=0.02)


def test_held_out_scores_are_honest_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 20)), np.arange(600) < 120
    model = quick().fit(X, y)
    assert roc_auc_score(y, model.oob_decision_function_[:, 1]) < 0.6
    assert model.oob_score_ == pytest.approx(
        metrics.g_mean(y, model.decide(model.oob_decision_function_))
    )


def test_groups_keep_one_persons_rows_from_vouching_for_each_other():
    rng, people = np.random.default_rng(0), np.arange(150).repeat(6)
    X, y = (
        rng.normal(size=(150, 6))[people] + 0.01 * rng.normal(size=(900, 6)),
        people < 40,
    )
    assert quick().fit(X, y).oob_score_ > 0.9
    assert quick().fit(X, y, groups=[f"p{p}" for p in people]).oob_score_ < 0.65


@pytest.mark.parametrize(("n_rows", "offset"), [(5000, -5), (200_000, -9)])
def test_probabilities_match_the_true_ones_also_at_the_top(n_rows, offset):
    ratios = []
    for seed in range(4):  # With 200 rare rows, one table's top is 15% off by chance.
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2 * n_rows, 4))
        truth = expit(offset + 1.5 * X[:, 0] + 1.5 * X[:, 1])
        y = rng.random(n_rows) < truth[:n_rows]
        model = UMCCMClassifier(random_state=0).fit(X[:n_rows], y)
        found, truth = model.predict_proba(X[n_rows:])[:, 1], truth[n_rows:]
        top = found.argsort()[-n_rows // 100 :]
        ratios.append([found.sum() / truth.sum(), found[top].sum() / truth[top].sum()])
    assert_allclose(np.mean(ratios, axis=0), 1, atol=0.15)


def test_costs_move_the_cut_without_a_refit(make_data):
    X, y = make_data((540, 60))
    X += np.random.default_rng(0).normal(size=X.shape)
    model = quick().fit(X[:300], y[:300])
    chance = model.predict_proba(X)[:, 1]
    cuts = [
        ("balanced", model.costs_[0] / model.costs_.sum()),
        ("equal", 0.5),
        ({1: 3}, 0.25),
        ({0: 3, 1: 1}, 0.75),
    ]
    for costs, cut in cuts:
        model.set_params(costs=costs)
        assert_array_equal(model.predict(X), chance > cut)
        assert_array_equal(model.decision_function(X) > 0, chance > cut)
    assert len({(chance > cut).sum() for _, cut in cuts}) == 4


def test_rows_of_weight_zero_are_as_good_as_absent(make_data):
    X, y = make_data((200, 30, 40))
    counts = (y != 1) & (np.arange(270) % 5 > 0)
    weighted, cut = quick().fit(X, y, counts), quick().fit(X[counts], y[counts])
    assert_array_equal(weighted.predict_proba(X), cut.predict_proba(X))
    assert weighted.classes_.tolist() == [0, 2]
    assert counts[np.concatenate(weighted.estimators_samples_)].all()
    assert_array_equal(np.isnan(weighted.oob_decision_function_[:, 0]), ~counts)


def test_weights_enter_the_learners_and_the_frequencies():
    X = np.random.default_rng(0).normal(size=(1200, 2))
    heavy = np.arange(1200) < 400
    y = np.where(heavy, X[:, 0] > 1, X[:, 0] < -1)
    weights = np.where(heavy, 100, 1)
    chance = quick().fit(X, y, weights).predict_proba(X)[:, 1]
    assert roc_auc_score(y[heavy], chance[heavy]) > 0.98
    tripled = quick().fit(X[:, 1:], y, 1 + 2 * y).predict_proba(X[:, 1:])[:, 1]
    assert tripled.mean() == pytest.approx(np.average(y, weights=1 + 2 * y), rel=0.1)


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_one_seed_gives_one_model_on_any_workers(make_data, backend):
    X, y = make_data((3000, 300), n_columns=12)
    alone = quick().fit(X, y)
    with joblib.parallel_config(backend):
        shared = pickle.loads(pickle.dumps(quick(n_jobs=2, verbose=1).fit(X, y)))
    assert_equal(shared.estimators_samples_, alone.estimators_samples_)
    assert_array_equal(shared.predict_proba(X), alone.predict_proba(X))
    assert len({rows.tobytes() for rows in alone.estimators_samples_}) == 4


@pytest.mark.parametrize("strategy", ["auto", 0.5, {"c0": 50}, {"c0": 270}])
def test_a_random_sampler_gets_the_same_class_targets(make_data, strategy):
    X, y = make_data()

    def sizes(sampler):
        model = quick(sampler=sampler).fit(X, [f"c{label}" for label in y])
        return [np.bincount(y[rows]).tolist() for rows in model.estimators_samples_]

    found = sizes(RandomUnderSampler(sampling_strategy=strategy))
    assert found == sizes(UMCCMSampler(strategy, max_iter=1))
    if strategy == 0.5:
        assert all(common == 2 * rare for common, rare in found)


@pytest.mark.parametrize(
    "parameters",
    [
        {"estimator": DecisionTreeClassifier()},
        {
            "estimator": [
                RidgeClassifier(),
                KNeighborsClassifier(),
                LogisticRegression(),
            ]
        },
        {"sampler": TomekLinks()},
        {"n_estimators": 1},
        {"n_estimators": 13},
    ],
)
@pytest.mark.parametrize("counts", [(300, 60), (300, 60, 90)])
def test_own_learners_and_samplers_serve(make_data, parameters, counts):
    X, y = make_data(counts)
    model = quick(**parameters).fit(X[120:], y[120:])
    assert metrics.g_mean(y[:120], model.predict(X[:120])) > 0.7


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("estimator", "forest"),
        ("estimator", []),
        ("estimator", StandardScaler()),
        ("n_estimators", 0),
        ("sampler", "random"),
        ("sampler", SMOTE()),
        ("costs", "high"),
        ("costs", {5: 1}),
        ("costs", {1: -1}),
        ("verbose", -1),
    ],
)
def test_a_bad_parameter_is_refused_by_name(make_data, parameter, value):
    with pytest.raises(ValueError, match=parameter):
        quick(**{parameter: value}).fit(*make_data())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["ok"] * 6}, r"one class \('ok'\)"),
        ({"y": [0.1, 0.2, 0.3, 1, 2, 3]}, "continuous"),
        ({"y": np.eye(6)[:, :2]}, "multi-label"),
        ({"y": ["a", "b", "a", "b", np.nan, "a"]}, "1 missing"),
        ({"y": ["a", "b", "a", "b", 1, "a"]}, r"\['int', 'str'\]"),
        ({"y": [0, 1]}, "6 rows"),
        ({"X": pd.DataFrame(np.ones((6, 2)), columns=["a", "a"])}, "named 'a'"),
        ({"X": pd.DataFrame(np.ones((6, 2)), columns=["a", 1])}, "column names"),
        ({"X": pl.LazyFrame({"a": range(6)})}, "collect"),
        ({"groups": [1, 2]}, "groups has shape"),
        ({"groups": [1, 2, 3, 4, 5, None]}, "groups has 1 missing"),
        ({"sample_weight": [1, 1, 1, 1, 1, -1]}, "below zero"),
        (
            {"X": pd.DataFrame({"a": [1] * 6, "dose": [1, 2, 3, 4, 5, np.inf]})},
            "'dose'",
        ),
        ({"X": sparse.csr_matrix(np.diag([1, 1, np.inf, 1, 1, 1]))}, "column 2"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    model = quick()
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": np.eye(6), "y": [0, 1] * 3, **arguments})
    with pytest.raises(NotFittedError):
        model.predict(np.eye(6))


def test_the_held_out_score_weighs_the_rows(make_data):
    (X, y), rng = make_data(), np.random.default_rng(0)
    weights = rng.exponential(size=len(y))
    model = quick().fit(X + rng.normal(size=X.shape), y, weights)
    hits = model.decide(model.oob_decision_function_) == y
    recalls = [np.average(hits[y == k], weights=weights[y == k]) for k in (0, 1)]
    assert model.oob_score_ == pytest.approx(np.sqrt(np.prod(recalls)))


def test_groups_stay_with_their_rows_when_others_have_weight_zero(make_data):
    (X, y), groups = make_data(), np.arange(300) // 3
    counts = np.arange(300) % 5 > 0
    weighted = quick().fit(X, y, counts, groups)
    cut = quick().fit(X[counts], y[counts], groups=groups[counts])
    assert_array_equal(weighted.predict_proba(X), cut.predict_proba(X))


@pytest.mark.parametrize("labels", [["a", "b"], [1, 2]])
@pytest.mark.parametrize("is_searched", [False, True])
def test_a_learners_parameters_name_the_users_labels(make_data, labels, is_searched):
    def chances(labels):
        weights = {labels[0]: 50, labels[1]: 1}
        learner = LogisticRegression(class_weight=weights)
        if is_searched:
            grid = {"class_weight": [weights]}
            learner = GridSearchCV(LogisticRegression(), grid, cv=2)
        return quick(estimator=learner).fit(X, np.array(labels)[y]).predict_proba(X)

    X, y = make_data()
    assert_array_equal(chances(labels), chances([0, 1]))


def test_a_learner_that_needs_class_numbers_gets_them(make_data):
    class Numbered(DecisionTreeClassifier):
        def fit(self, X, y):
            assert set(y) == {0, 1}
            return super().fit(X, y)

    X, y = make_data()
    assert set(quick(estimator=Numbered()).fit(X, y + 1).predict(X)) == {1, 2}


def test_a_learner_cannot_pick_columns_by_name(vehicle):
    columns = make_column_transformer((StandardScaler(), ["compactness"]))
    with pytest.raises(ValueError, match="learners get the encoded table"):
        quick(estimator=make_pipeline(columns, LogisticRegression())).fit(*vehicle)


def test_pairwise_margins_are_not_taken_for_class_scores(make_data):
    X, y = make_data((100, 40, 60))
    pairwise = quick(estimator=SVC(decision_function_shape="ovo")).fit(X, y)
    plain = quick(estimator=SVC()).fit(X, y)
    assert_array_equal(pairwise.predict_proba(X), plain.predict_proba(X))


def test_it_scores_arrays_once_shap_has_wiped_its_column_names(mixed_frame):
    X, y = mixed_frame
    wiped = copy.deepcopy(model := quick().fit(X, y))
    wiped.feature_names_in_ = None
    assert_allclose(wiped.predict_proba(X.to_numpy()), model.predict_proba(X))


def test_hundreds_of_small_classes_are_learnt_in_little_memory():
    rng, y = np.random.default_rng(0), np.arange(300).repeat(10)
    centres = 3 * rng.normal(size=(300, 10))
    X, new = centres[y] + rng.normal(size=(2, 3000, 10))
    quick().fit(X[:50], y[:50])  # Compiling takes memory too.
    tracemalloc.start()
    model = UMCCMClassifier(random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.score(new, y) > 0.95
    assert peak < 200e6


def test_rare_rows_between_many_clusters_are_found(scattered):
    X, y = scattered
    model = UMCCMClassifier(random_state=0).fit(X[:10_000], y[:10_000])
    # The distance to the true centres gives 0.99, and the other learners 0.78.
    risk = model.predict_proba(X[10_000:])[:, 1]
    assert average_precision_score(y[10_000:], risk) > 0.9
