import warnings
from functools import partial

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.metrics import geometric_mean_score
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import (
    EditedNearestNeighbours,
    InstanceHardnessThreshold,
    RandomUnderSampler,
)
from joblib import effective_n_jobs, parallel_config
from scipy import sparse
from sklearn import config_context
from sklearn import metrics as sk
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

import umccm
from umccm.encoding import TableEncoder
from umccm.experiments import names

compare = partial(umccm.compare, learner="tree", verbose=False)
SEEN = []


@pytest.fixture
def seen():
    SEEN.clear()
    return SEEN


class Spy(DummyClassifier):
    """Records what it is fitted on and asked about."""

    def fit(self, X, y, groups=None):
        self.record_ = {"X": X, "y": y, "groups": groups, "seed": self.random_state}
        self.record_["threads"] = {pool["num_threads"] for pool in threadpool_info()}
        self.record_["jobs"] = effective_n_jobs(-1)
        return super().fit(X, y)

    def predict(self, X):
        SEEN.append({**self.record_, "test": X})
        return super().predict(X)


class TableSpy(Spy):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


class SamplerSpy(BaseEstimator):
    def fit_resample(self, X, y):
        SEEN.append({"resampled": X})
        return X[::2], y[::2]


class Vandal(DummyClassifier):
    def fit(self, X, y):
        super().fit(X, y)
        X[:], y[:] = 0, 0
        return self


def by_fold(records):
    """A fit may be run twice to time it; keep one record for each fold."""
    return list({record["seed"]: record for record in records}.values())


def numbered(y):
    return pd.DataFrame({"row": np.arange(len(y))}), y


def stable(result):
    return result.scores.drop(columns=result.scores.filter(like="seconds"))


@pytest.mark.parametrize("weights", [(0.8, 0.2), (0.6, 0.3, 0.1)])
def test_scores_equal_those_of_a_pipeline_in_cross_validate(make_data, weights):
    X, y = make_data(weights=weights)
    cv, rare, two = StratifiedKFold(3), len(weights) - 1, len(weights) == 2
    sampler, learner = EditedNearestNeighbours(), KNeighborsClassifier()

    def by_class(score):
        def scorer(model, X, y):
            p, classes = model.predict_proba(X), [1] if two else range(3)
            return np.mean([score(y == k, p[:, k]) for k in classes])

        return scorer

    def of_rare(score):
        return lambda model, X, y: score(y == rare, model.predict(X) == rare)

    scoring = {
        "g_mean": sk.make_scorer(geometric_mean_score),
        "tp_rate": of_rare(sk.recall_score),
        "tn_rate": of_rare(partial(sk.recall_score, pos_label=False)),
        "precision": of_rare(sk.precision_score),
        "f1": of_rare(sk.f1_score),
        "balanced_accuracy": "balanced_accuracy",
        "mcc": "matthews_corrcoef",
        "kappa": sk.make_scorer(sk.cohen_kappa_score),
        "macro_f1": "f1_macro",
        "micro_f1": "f1_micro",
        "roc_auc": by_class(sk.roc_auc_score),
        "average_precision": by_class(sk.average_precision_score),
        "brier": by_class(lambda y, p: sk.brier_score_loss(y, p) * (1 if two else 3)),
    }
    pipeline = make_pipeline(TableEncoder(), sampler, learner)
    expected = cross_validate(pipeline, X, y, cv=cv, scoring=scoring)
    scores = compare({"d": (X, y)}, [sampler], learner=learner, cv=cv).scores
    for name in scoring:
        np.testing.assert_allclose(scores[name], expected[f"test_{name}"], rtol=1e-5)
    np.testing.assert_allclose(scores["fp_rate"], 1 - scores["tn_rate"])
    for (train, _), found in zip(cv.split(X, y), scores.itertuples(), strict=True):
        n_kept = len(pipeline[:2].fit_resample(X[train], y[train])[1])
        assert found.rows_kept == n_kept
        assert found.reduction_rate == pytest.approx(1 - n_kept / len(train))


def test_nothing_of_the_test_rows_reaches_encoder_sampler_or_learner(make_data, seen):
    X, y = make_data()
    train, test = np.arange(100), np.arange(100, 150)
    other_X, other_y = X.copy(), y.copy()
    other_X[test], other_y[test] = X[test] * 1000 + 7, 1 - y[test]
    encoded = TableEncoder().fit_transform(X[train])
    for data in [(X, y), (other_X, other_y)]:
        compare({"d": data}, [SamplerSpy()], learner=Spy(), cv=[(train, test)])
        label_of = dict(zip(map(bytes, encoded), y[train], strict=True))
        assert sorted(map(bytes, seen[0]["resampled"])) == sorted(label_of)
        learnt = dict(zip(map(bytes, seen[-1]["X"]), seen[-1]["y"], strict=True))
        assert learnt == {k: label_of[k] for k in map(bytes, seen[0]["resampled"][::2])}
        assert len(seen[-1]["test"]) == len(test)
        seen.clear()


def test_all_methods_see_the_same_folds_and_each_row_is_tested_once_a_repeat(make_data):
    result = compare({"d": make_data()}, ["none", "rus"], cv=3, repeats=2)
    first, second = (
        result.predictions("d", m)[["fold", "row"]] for m in ("none", "rus")
    )
    pd.testing.assert_frame_equal(first, second)
    one, two = first["row"][:150].tolist(), first["row"][150:].tolist()
    assert sorted(one) == sorted(two) == list(range(150))
    assert one != two


def test_noise_swaps_training_labels_only(make_data, seen):
    _, y = make_data()
    result = compare({"d": numbered(y)}, [TableSpy()], cv=3, noise=0.25)
    for record in by_fold(seen):
        true = y[record["X"]["row"]]
        assert sk.confusion_matrix(true, record["y"]).tolist() == [[75, 5], [5, 15]]
    tested = result.predictions("d", "TableSpy")
    assert (tested["true"] == y[tested["row"]]).all()


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_on_one_side_and_reach_the_method(make_data, seen, cv):
    _, y = make_data()
    groups = np.array([f"patient {row // 5}" for row in range(150)])
    compare({"d": numbered(y)}, [TableSpy()], cv=cv, groups=groups)
    assert len(by_fold(seen)) == 3
    for record in seen:
        train, test = groups[record["X"]["row"]], groups[record["test"]["row"]]
        assert not set(train) & set(test)
        assert sk.adjusted_rand_score(train, record["groups"]) == 1


def test_a_groups_own_labels_are_not_in_its_class_rates(seen):
    rng, groups = np.random.default_rng(0), np.arange(1600) // 4
    ward = rng.integers(80, size=400)
    y = (rng.random(400) < ward / 120)[groups]
    X = pd.DataFrame({"ward": pd.Categorical(ward[groups]), "age": rng.random(1600)})
    train, test = np.arange(1200), np.arange(1200, 1600)
    compare({"d": (X, y)}, [Spy()], groups=groups, cv=[(train, test)])
    expected = TableEncoder().fit_transform(X[:1200], y[train], groups[train])
    np.testing.assert_array_equal(np.sort(seen[0]["X"], 0), np.sort(expected, 0))


def test_a_class_that_the_test_rows_lack_counts_for_no_recall(make_data):
    X, y = make_data(n_rows=300, weights=(0.45, 0.35, 0.2))
    test = np.flatnonzero(y != 1)[::2]
    train = np.setdiff1d(np.arange(len(y)), test)
    result = compare({"d": (X, y)}, ["none"], cv=[(train, test)])
    true, predicted = result.predictions("d", "none")[["true", "predicted"]].T.values
    assert 1 in predicted
    recalls = sk.recall_score(true, predicted, labels=[0, 2], average=None)
    f1 = sk.f1_score(true, predicted, average="macro")
    found = result.scores.loc[0, ["g_mean", "balanced_accuracy", "macro_f1"]].tolist()
    assert found == pytest.approx([np.sqrt(recalls.prod()), recalls.mean(), f1])


def test_time_order_is_kept_and_folds_without_rare_rows_are_left_out(seen):
    y = np.zeros(100, dtype=int)
    y[[5, 30, 70, 90]] = 1
    with pytest.warns(UserWarning, match="3 folds of 4 are used"):
        result = compare({"d": numbered(y)}, [TableSpy()], cv=TimeSeriesSplit(4))
    assert all(r["X"]["row"].max() < r["test"]["row"].min() for r in seen)
    assert result.scores["roc_auc"].notna().all()


def test_fewer_rare_rows_than_folds_gives_fewer_folds_and_says_so():
    y = np.array(["ok"] * 40 + ["bad"] * 3)
    with pytest.warns(UserWarning, match="d: 3 folds, not 5: class 'bad' has 3 rows"):
        result = compare({"d": numbered(y)}, ["none"])
    assert result.scores["g_mean"].notna().tolist() == [True] * 3


def test_options_may_differ_by_data_set(make_data):
    data = {"a": make_data(), "b": make_data()}
    cv = {"a": 2, "b": KFold(3, shuffle=True)}
    result = compare(data, [DummyClassifier()], cv=cv, pos_label={"b": 0})
    assert result.scores["tp_rate"].tolist() == [0, 0, 1, 1, 1]


def test_one_seed_gives_one_result_on_any_backend(make_data):
    run = partial(
        compare, {"d": make_data()}, ["rus", "smote"], cv=KFold(3, shuffle=True)
    )
    expected = stable(run())
    for backend in ("threading", "loky", "multiprocessing", "sequential"):
        with parallel_config(backend=backend):
            pd.testing.assert_frame_equal(stable(run(n_jobs=2)), expected)
    assert not stable(run(random_state=1)).equals(expected)


def test_methods_get_one_thread_and_a_seed_unless_they_have_one(make_data, seen):
    unseeded = Spy()
    compare({"d": make_data()}, {"free": unseeded, "set": Spy(random_state=7)}, cv=2)
    seeds = {record["seed"] for record in seen}
    assert len(seeds - {7, None}) == 2 and seeds > {7}
    assert all(record["threads"] == {1} and record["jobs"] == 1 for record in seen)
    assert unseeded.random_state is None


def test_a_fit_that_compiles_is_timed_again(make_data, seen):
    class Compiling(Spy):
        def fit(self, X, y):
            if not SEEN:
                numba.njit(lambda: 1)()
            return super().fit(X, y)

    compare({"d": make_data()}, [Compiling()], cv=2)
    assert len(seen) == 3
    assert seen[0]["seed"] == seen[1]["seed"]


def test_a_method_that_writes_to_its_input_harms_no_other(make_data):
    X, y = make_data()
    alone = compare({"d": (X, y)}, ["none"]).table()["none"]
    assert compare({"d": (X, y)}, [Vandal(), "none"]).table()["none"].equals(alone)
    np.testing.assert_array_equal(X, make_data()[0])


def test_several_learners_share_each_resampling(make_data, seen):
    run = partial(compare, {"d": make_data()}, {"half": SamplerSpy()}, cv=2)
    alone = run(learner="5nn").table()["half"]
    seen.clear()
    result = run(learner=["tree", "5nn"])
    assert len(seen) == 2
    assert result.table()["half + 5nn"].equals(alone)
    assert result.scores["learner"].tolist() == ["tree", "tree", "5nn", "5nn"]


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.DataFrame, sparse.coo_array, np.ndarray.tolist]
)
def test_data_may_come_in_any_container(make_data, container):
    X, y = make_data()
    labels = pd.Series(np.where(y, "rare", "common"), index=range(150, 0, -1))
    found = compare(
        {"d": (container(X), labels.astype("category"))}, ["rus"], learner="5nn"
    )
    assert found.table().loc["d", "rus"] > 0.7
    assert "probability_rare" in found.predictions("d", "rus")


def test_a_pipeline_that_picks_columns_gets_the_table_as_given(make_data):
    X, y = make_data()
    frame = pd.DataFrame({"leak": y, "noise": X[:, 0], "town": "Bern"})
    picker = make_column_transformer(("passthrough", ["leak"]))
    model = make_pipeline(picker, DecisionTreeClassifier())
    assert compare({"d": (frame, y)}, {"m": model}).table().loc["d", "m"] == 1


def test_a_method_without_probabilities_has_auc_but_no_brier_score(make_data):
    X, y = make_data()
    result = compare({"d": (X, 1 - y)}, ["none"], learner="svm")
    assert result.summary().loc["none", "roc_auc"] > 0.8
    assert result.scores["brier"].isna().all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:umccm-paper stopped")
def test_every_named_method_runs():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 5 == 0
    X = rng.normal(size=(200, 2)) + 1.8 * y[:, None]
    methods = [*names.METHODS, *names.LEARNER_METHODS]
    cv = [(np.arange(140), np.arange(140, 200))]
    result = compare(
        {"d": (X, np.where(y, "bad", "ok"))}, methods, cv=cv, max_evaluations=300
    )
    assert result.failures.empty
    assert (result.summary()["g_mean"] > 0.5).all()
    searches = {m for m in methods if len(result.history("d", m))}
    assert searches == {
        "umccm",
        "umccm-plain",
        "umccm-prototypes",
        "umccm-sampler",
        "umccm-paper",
        "chc",
        "eus-ms",
        "eusboost",
        "random-search",
        "hill-climbing",
    }


def test_a_sampler_may_name_the_users_classes(make_data):
    X, y = make_data()
    sampler = RandomUnderSampler(sampling_strategy={"ok": 9, "bad": 4})
    result = compare({"d": (X, np.where(y, "bad", "ok"))}, [sampler], cv=2)
    assert result.scores["rows_kept"].tolist() == [13, 13]


def test_a_samplers_own_learner_may_name_the_users_classes(make_data):
    X, y = make_data()

    def scores(y, rare):
        learner = LogisticRegression(class_weight={rare: 9})
        sampler = InstanceHardnessThreshold(estimator=learner)
        return stable(compare({"d": (X, y)}, [sampler], cv=2))

    pd.testing.assert_frame_equal(scores(np.where(y, "b", "a"), "b"), scores(y, 1))


def test_pairwise_margins_are_not_read_as_class_scores(make_data):
    methods = {shape: SVC(decision_function_shape=shape) for shape in ("ovo", "ovr")}
    result = compare({"d": make_data(weights=(0.5, 0.3, 0.2))}, methods, cv=2)
    pd.testing.assert_frame_equal(*(result.predictions("d", m) for m in methods))
    assert result.summary().loc["ovo", "roc_auc"] > 0.75


def test_jobs_on_threads_are_limited_and_leave_the_limits_as_they_were(make_data, seen):
    with threadpool_limits(2), parallel_config(backend="threading"):
        before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        compare({"d": make_data()}, [Spy()], n_jobs=2)
        compare({"d": make_data()}, [Spy()], n_jobs=1)
        after = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    assert after.items() >= before.items()
    assert all(record["threads"] == {1} for record in seen)


def test_a_plain_method_is_seeded_even_by_a_class_attribute(make_data):
    class Half:
        random_state = None

        def fit_resample(self, X, y):
            kept = np.random.default_rng(self.random_state).random(len(y)) < 0.5
            return X[kept], y[kept]

    first, second = (stable(compare({"d": make_data()}, [Half()])) for _ in range(2))
    pd.testing.assert_frame_equal(first, second)


def test_grouped_folds_do_not_depend_on_the_order_of_the_rows(make_data):
    X, y = make_data()
    groups, tested = np.arange(150) // 5, []
    for rows in (slice(None), slice(None, None, -1)):
        result = compare({"d": (X[rows], y[rows])}, ["none"], groups=groups[rows])
        found = result.predictions("d", "none")
        tested.append(dict(zip(groups[rows][found["row"]], found["fold"], strict=True)))
    assert tested[0] == tested[1]


class Resort(BaseEstimator):
    """Keeps every row, but hands them back class by class."""

    def __init__(self, sign=1):
        self.sign = sign

    def fit_resample(self, X, y):
        order = np.argsort(self.sign * y, kind="stable")
        return X[order], y[order]


def test_the_order_of_the_rows_favours_no_method():
    rng = np.random.default_rng(0)  # Few distinct rows, so that neighbours tie.
    X, y = rng.integers(2, size=(300, 3)), 1 * (rng.random(300) < 0.3)
    methods = {"up": Resort(1), "down": Resort(-1), "none": "none", "enn": "enn"}
    methods["alone"] = KNeighborsClassifier()
    by_class, test = np.argsort(y[:200]), np.arange(200, 300)
    first, second = (
        compare({"d": (X, y)}, methods, learner="5nn", cv=[(train, test)]).table(
            "brier"
        )
        for train in (by_class, by_class[::-1])
    )
    pd.testing.assert_frame_equal(first, second)
    assert first.drop(columns="enn").loc["d"].nunique() == 1


def test_a_classifier_with_its_own_splitter_gets_the_rows_in_order(seen):
    class Tuner(Spy):
        def __init__(self, cv=None, random_state=None):
            super().__init__(random_state=random_state)
            self.cv = cv

    compare({"d": numbered(np.arange(60) % 3 == 0)}, [Tuner(TimeSeriesSplit())], cv=2)
    assert seen and all((np.diff(record["X"][:, 0]) > 0).all() for record in seen)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_the_rows_that_a_sampler_kept_are_saved(make_data, container):
    class Rare:
        def fit_resample(self, X, y):
            kept = (y == 1) | (X[:, [0]].sum(axis=1) > 0).ravel().view(np.ndarray)
            return X[np.flatnonzero(kept)], y[kept.ravel()]

    X, y = make_data()
    X[:, 0] = np.where(np.arange(150) % 3, -1, 1)
    train, test = np.arange(50, 150), np.arange(50)
    methods = [Rare(), "rus", "smote", "none"]
    result = compare({"d": (container(X), y)}, methods, cv=[(train, test)])
    kept = {name: result.kept("d", name)["row"].tolist() for name in result.table()}
    assert kept["Rare"] == [row for row in train if y[row] or row % 3 == 0]
    assert np.bincount(y[kept["rus"]]).tolist() == [y[train].sum()] * 2
    assert set(kept["rus"]) < set(train)
    assert (kept["smote"], kept["none"]) == (train.tolist(), [])


def test_a_classifier_may_say_which_rows_it_kept(make_data):
    class Picky(DummyClassifier):
        def fit(self, X, y):
            self.sample_indices_ = np.flatnonzero(y)
            return super().fit(X, y)

    X, y = make_data()
    result = compare({"d": (X, y)}, [Picky()], cv=2)
    assert sorted(result.kept("d", "Picky")["row"]) == np.flatnonzero(y).tolist()
    assert result.scores["reduction_rate"].tolist() == [0.8, 0.8]


def test_a_tuned_threshold_is_chosen_on_other_groups(seen):
    class Learner(Spy):
        def predict_proba(self, X):
            self.predict(X)
            return np.column_stack([X[:, 0] < 0, X[:, 0] >= 0]) * 1.0

    groups = np.arange(120) // 4
    data = {"d": (np.c_[groups, np.arange(120) % 4], groups % 3 == 0)}
    compare(data, ["tuned-threshold"], learner=Learner(), groups=groups, cv=2)
    inner = [r for r in seen if len(r["X"]) + len(r["test"]) < len(groups)]
    assert len(inner) >= 10
    assert not any(set(r["X"][:, 0]) & set(r["test"][:, 0]) for r in inner)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_get_scikit_learns_settings(make_data, backend):
    by_name = make_column_transformer(("passthrough", ["x0"]))
    model = make_pipeline(TableEncoder(), by_name, DecisionTreeClassifier())
    with config_context(transform_output="pandas"), parallel_config(backend=backend):
        one, two = (
            compare({"d": make_data()}, [model, "rus"], cv=2, n_jobs=n) for n in (1, 2)
        )
    assert two.failures.empty
    pd.testing.assert_frame_equal(stable(one), stable(two))


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_matrix])
def test_a_global_transform_output_changes_no_score(make_data, seen, output, container):
    X, y = make_data()
    methods = ["none", "smote", "rusboost", "balanced-bagging", "umccm-sampler", Spy()]
    run = partial(compare, {"d": (container(X), y)}, methods, cv=2, max_evaluations=300)
    with config_context(transform_output=output):
        result = run()
    assert result.failures.empty
    assert all(isinstance(r["X"], np.ndarray) or sparse.issparse(r["X"]) for r in seen)
    pd.testing.assert_frame_equal(stable(result), stable(run()))


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
@pytest.mark.parametrize("encodes_itself", [False, True])
def test_the_encoders_warning_is_given_once(make_data, backend, encodes_itself):
    X, y = make_data()
    table = pd.DataFrame({"x": X[:, 0], "case_id": [f"c{row}" for row in range(150)]})
    own = make_pipeline(TableEncoder(), DecisionTreeClassifier())
    with warnings.catch_warnings(record=True) as given, parallel_config(backend):
        warnings.simplefilter("always")
        compare({"d": (table, y)}, [own if encodes_itself else "rus"], n_jobs=2)
    assert sum("case_id" in str(warning.message) for warning in given) == 1


def test_more_seeds_refit_on_the_same_folds_and_are_not_more_folds(make_data):
    run = partial(compare, {"d": make_data()}, ["rus", "none"], learner="5nn", cv=3)
    once, result = run(), run(seeds=3)
    first = stable(result).query("seed == 0").reset_index(drop=True)
    pd.testing.assert_frame_equal(first, stable(once))
    tested = result.predictions("d", "rus").groupby(["fold", "seed"])["row"].agg(tuple)
    assert tested.groupby("fold").nunique().tolist() == [1, 1, 1]
    kept = result.kept("d", "rus").groupby(["fold", "seed"])["row"].agg(tuple)
    assert kept.nunique() == 9
    assert result.significance()[["wins", "ties", "losses"]].to_numpy().sum() == 3
    scores = result.scores.query("method == 'rus'")["g_mean"].to_numpy().reshape(3, 3)
    assert result.std().loc["d", "rus"] == pytest.approx(scores.std(ddof=1))
    by_seed = result.std(over="seeds").loc["d"].tolist()
    assert by_seed == pytest.approx([scores.mean(axis=0).std(ddof=1), 0])
    cell = f"{scores.mean():.3f} ± {scores.std(ddof=1):.3f}"
    assert cell in result.to_markdown(std=True)
    assert cell.replace("±", r"$\pm$") in result.to_latex(std=True)


class TestFailures:
    @pytest.fixture
    def result(self, make_data):
        few = make_data()[0], np.arange(150) < 2  # SMOTE needs two to train on.
        data = {"few": few, "a": make_data(1), "b": make_data(2)}
        with pytest.warns(UserWarning, match="smote failed on few.*n_neighbors"):
            return compare(data, ["rus", "smote", "none"], cv=2)

    def test_are_reported_and_the_others_go_on(self, result):
        assert result.failures.iloc[:, :3].to_numpy().tolist() == [["few", "smote", 2]]
        assert result.table().isna().sum().tolist() == [0, 1, 0]
        assert "failed" in result.to_latex()

    def test_are_never_averaged_ranked_or_tested(self, result):
        assert result.summary().loc["smote"].isna().all()
        assert list(result.ranks()) == ["rus", "none"]
        assert result.significance().index.tolist() == ["none"]
        assert result.significance(control="smote").empty

    def test_on_one_fold_void_the_data_set(self):
        y = np.array([0, 1] + [0] * 38 + [1] * 10)
        cv = [(np.arange(4, 50), np.arange(4)), (np.arange(39), np.arange(39, 50))]
        with pytest.warns(UserWarning, match="1 of 2 folds"):
            result = compare({"d": numbered(y)}, ["smote"], cv=cv)
        assert result.table().isna().all(axis=None)

    def test_of_every_method_leave_the_data_set_out_instead(self, make_data):
        X, y = make_data()
        data = {"broken": (X * np.inf, y), "fine": (X, y)}
        with pytest.warns(UserWarning, match="failed on broken"):
            result = compare(data, ["none", "rus"], cv=2)
        assert (
            result.summary()["g_mean"].tolist() == result.table().loc["fine"].tolist()
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["smoot"]}, "no method is called 'smoot'.*smote"),
        ({"methods": ["nowhere:Thing"]}, "cannot load 'nowhere:Thing'"),
        ({"methods": ["rus", "rus"]}, "'rus' twice"),
        ({"methods": [TableEncoder()]}, "give a classifier"),
        ({"methods": []}, "name at least one"),
        ({"methods": ["class-weights"], "learner": "5nn"}, "lacks; choose another"),
        ({"learner": RandomUnderSampler()}, "has no predict"),
        ({"learner": "bush"}, "no learner is called 'bush'"),
        ({"control": "smote"}, "control must be one of .'none'.; got 'smote'"),
        ({"metric": "accuracy"}, "metric must be one of .* got 'accuracy'"),
        ({"pos_label": 5}, "d: pos_label must be one of .0, 1.; got 5"),
        ({"noise": 10}, "noise must be a number from 0 to 1"),
        ({"seeds": 0}, "seeds must be a whole number of at least 1"),
        ({"rope": -1}, "rope must be a number of at least 0"),
        ({"max_evaluations": 0}, "max_evaluations must be a whole number"),
        ({"grid": {"c": [1]}}, "no method has 'c' for grid to set; choose from C, "),
        ({"grid": {"C": 1}}, "give a list of values"),
        ({"grid": {"C": [1, 1]}}, "distinct values for C"),
        ({"grid": {}}, "give grid as"),
        ({"scores": {"mcc": sk.f1_score}}, "cannot be called 'mcc'"),
        ({"scores": {"../up": sk.f1_score}}, "cannot be called '../up'"),
        ({"scores": {"mine": "f2"}}, "'mine' must be a function"),
        ({"scores": {"mine": lambda y: 0}}, "'mine' must be a function"),
        ({"repeats": 0}, "repeats must be a whole number of at least 1"),
        ({"repeats": 2, "cv": KFold()}, "repeats needs a number of folds"),
        ({"cv": 1}, "cv must be a whole number of at least 2"),
        ({"cv": {"typo": 3}}, "'typo', which is not a data set"),
        ({"cv": [(range(100), range(90, 150))]}, "a row in both"),
        ({"cv": [(range(100), range(100, 151))]}, "row numbers of this data"),
        (
            {"cv": [(range(75), range(75, 150))], "groups": np.arange(150) % 9},
            "a group in both",
        ),
        ({"groups": [1, 2]}, "one value for each of the 150 rows"),
    ],
)
def test_bad_options_are_refused_with_their_cause(make_data, options, message):
    with pytest.raises(ValueError, match=message):
        compare(
            {"d": make_data()}, **{"methods": {"none": LogisticRegression()}, **options}
        )


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1] * 6, "at least two"),
        ([0] * 5 + [1], "class 1 has one row"),
        (np.linspace(0, 1, 6), "regression"),
        ([0, 0, 0, 1, 1, None], "missing"),
        (np.eye(6), r"shape \(6, 6\)"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(y, message):
    with pytest.raises(ValueError, match=message):
        compare({"d": (np.eye(6), y)}, ["none"])


@pytest.mark.parametrize("counts", [(40, 10, 30), (10, 40, 30), (30, 40, 10)])
def test_of_several_classes_the_rarest_is_the_positive_one(counts):
    y = np.repeat(["a", "b", "c"], counts)
    always_rare = DummyClassifier(strategy="constant", constant="abc"[counts.index(10)])
    scores = compare({"d": numbered(y)}, [always_rare], cv=2).scores
    assert scores["tp_rate"].tolist() == [1, 1]
