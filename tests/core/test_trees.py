import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import ExtraTreeRegressor

from umccm.committee.learners.boosting import from_lightgbm
from umccm.core import trees


def sums(forest, X, n_classes):
    out = np.empty((n_classes, len(X)), np.float32)
    forest(np.ascontiguousarray(X.T), out)
    return out.T


def test_the_columns_credits_add_up_to_the_move_from_the_roots(make_data):
    X, y = make_data((100, 50, 50))
    X, rng = X.astype(np.float32), np.random.default_rng(0)
    X[:, 3] = 0
    forest, _ = trees.extra_trees(X, y, np.ones(200), 4, 0.5, 1, rng)
    wanted = rng.normal(size=(200, 3))
    credits = forest.credit(X.T, wanted)
    moves = sums(forest, X, 3) - [0.5, 0.25, 0.25]
    assert credits.sum() == pytest.approx((moves * wanted).sum(), abs=1e-4)
    assert (credits == 0).tolist() == [False, False, False, True, False]


@pytest.mark.parametrize("n_rows", [3, 200])  # Few rows take another path.
@pytest.mark.parametrize("counts", [(150, 50), (100, 50, 50)])
class TestAgainstTheLibraries:
    def test_extra_trees(self, make_data, counts, n_rows):
        X, y = make_data(counts)
        X, rng = X.astype(np.float32), np.random.default_rng(0)
        forest, _ = trees.extra_trees(X, y, np.ones(200), 4, 0.5, 1, rng)
        seed = np.random.default_rng(0).integers(2**63)
        state = np.random.RandomState(np.random.PCG64(seed))
        grower = ExtraTreeRegressor(max_features=2, random_state=state)
        targets = np.eye(len(counts))[y][:, int(len(counts) == 2) :]
        grown = [grower.fit(X, targets).tree_ for _ in range(4)]
        new = rng.normal(size=(n_rows, 5)).astype(np.float32)
        new[0] = grown[0].threshold[0]  # Rounding may put it on either side.
        expected = np.mean(
            [tree.predict(new).reshape(n_rows, -1) for tree in grown], axis=0
        )
        assert_allclose(
            sums(forest, new, len(counts))[:, -expected.shape[1] :], expected
        )

    @pytest.mark.parametrize("least", [5, 500])  # With 500, each tree is one leaf.
    def test_lightgbm(self, make_data, counts, n_rows, least):
        X, y = make_data(counts)
        X = X.round(1).astype(np.float32)
        model = lightgbm.LGBMClassifier(
            n_estimators=6, min_child_samples=least, verbose=-1, n_jobs=1
        )
        booster = model.fit(X, y).booster_
        forest = from_lightgbm(booster.model_to_string(), len(counts))
        new = X[:n_rows] + np.float32(0.05)  # close to the thresholds
        expected = booster.predict(new, raw_score=True, num_threads=1).reshape(
            n_rows, -1
        )
        found = sums(forest, new, len(counts))[:, -expected.shape[1] :]
        assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("value", [0.0, -0.0, 3e-45, -1.0])  # 3e-45 has the bits of 2.
def test_no_value_of_a_leaf_is_mistaken_for_a_split(value):
    leaf = [trees.NO_CHILD] * 2
    tree = trees.joined(
        sizes=np.array([5]),
        outputs=[0],
        features=np.zeros(5),
        thresholds=np.array([10.5, 0, 20.5, 0, 0]),
        children=np.array([[1, 2], leaf, [3, 4], leaf, leaf]),
        values=np.array([[0], [value], [0], [5], [7]]),
    )
    X = np.arange(30, dtype=np.float32)[:, None]
    expected = np.select([X <= 10, X <= 20], [value, 5], 7)
    assert_allclose(sums(tree, X, 1), expected, atol=1e-30)
