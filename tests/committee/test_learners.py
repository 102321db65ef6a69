"""Each learner's plain arrays against the library that trained it, or its formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge

from umccm.committee.learners.boosting import Boosting
from umccm.committee.learners.discriminant import Discriminant
from umccm.committee.learners.forest import Forest
from umccm.committee.learners.interface import TrainingSet
from umccm.committee.learners.landmarks import KernelLearner
from umccm.committee.learners.linear import Linear, affine
from umccm.committee.learners.neighbours import Neighbours
from umccm.core.rows import read_rows


@pytest.fixture(params=[(90, 30), (60, 30, 40)], ids=["two", "three"])
def data(request, make_data):
    X, y = make_data(request.param)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    scale = np.array([0.2, 0.3, 0.4, 0.1, 0.5], np.float32)
    rows = read_rows(len(y), y, weights, None)[0]
    return TrainingSet(X.astype(np.float32), rows, scale)


NEW = np.random.default_rng(1).normal(size=(40, 5)).astype(np.float32)


def logits(learner, data, X=NEW):
    out = np.empty((data.rows.n_classes, len(X)), np.float32)
    learner.fit(data, np.random.default_rng(0))(np.ascontiguousarray(X.T), out)
    return out.T


def test_the_classes_weigh_alike_and_rows_keep_their_ratios(data):
    totals = np.bincount(data.rows.labels, data.weights)
    assert_allclose(totals, totals[0])
    own = data.rows.labels == 0
    ratios = data.weights[own] / data.rows.weights[own]
    assert_allclose(ratios, ratios[0])


def ridge(inputs, new, data, least):
    """Return the probabilities of scikit-learn's ridge, at the best penalty by GCV."""
    weights, n_classes = data.weights, data.rows.n_classes
    targets = 2 * n_classes * np.eye(n_classes)[data.rows.labels]

    def gcv(penalty):
        model = Ridge(penalty).fit(inputs.astype(float), targets, weights)
        errors = weights @ ((model.predict(inputs) - targets) ** 2).sum(axis=1)
        # What it makes of each row's own indicator counts its degrees of freedom.
        own = Ridge(penalty).fit(inputs.astype(float), np.eye(len(inputs)), weights)
        n_rows = weights.sum() ** 2 / (weights @ weights)
        return errors / (n_rows - np.trace(own.predict(inputs))) ** 2

    best = min(least * 4.0 ** np.arange(6), key=gcv)
    return softmax(Ridge(best).fit(inputs, targets, weights).predict(new), 1)


@pytest.mark.parametrize("n_outputs", [1, 2, 5])
@pytest.mark.parametrize("zeros", [np.s_[:0], np.s_[0], np.s_[:, 2], np.s_[1:2, 6]])
def test_affine_is_a_matrix_product_wherever_the_zeros_are(n_outputs, zeros):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(11, 37)).astype(np.float32)
    weights = rng.normal(size=(n_outputs, 11)).astype(np.float32)
    weights[zeros] = 0
    biases = np.arange(n_outputs, dtype=np.float32)
    out = np.empty((n_outputs, 37), np.float32)
    affine(X, weights, biases, out)
    assert_allclose(out, weights @ X + biases[:, None], atol=1e-5)


def test_the_linear_learner(data):
    factors = data.scale * 5**0.5
    expected = ridge(data.X * factors, NEW * factors, data, 0.3)
    assert_allclose(softmax(logits(Linear, data), axis=1), expected, atol=1e-4)


@pytest.mark.parametrize("signs", [(1, 1, 1, 1, 1), (-1, 0, -1, 1, 0)])
def test_ridge_with_signs_is_bounded_least_squares(signs):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 5)) + rng.normal(size=(200, 1))).astype(np.float32)
    y = X @ [1, -1, 0.5, -0.5, 0.1] + rng.normal(size=200) > 1
    data = TrainingSet(X, read_rows(200, y)[0], np.ones(5, np.float32))
    signs, penalty = np.array(signs, float), 30
    fitted = Linear.ridge(X, data, penalty, signs).weights[1]  # GCV takes the least.

    roots = np.sqrt(data.weights)
    centred = X - np.average(X, axis=0, weights=data.weights)
    design = np.vstack([centred * roots[:, None], penalty**0.5 * np.eye(5)])
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    expected = lsq_linear(design, np.r_[8 * y * roots, np.zeros(5)], bounds).x
    assert_allclose(fitted, expected, atol=1e-4)
    assert (fitted * signs >= 0).all()


def test_the_landmarks_are_rows_of_each_class_under_a_ridge_regression(data):
    learner = KernelLearner.fit(data, np.random.default_rng(0))
    old, new = (
        np.exp(-cdist(X * learner.scale, learner.vectors, "sqeuclidean"))
        for X in (data.X, NEW)
    )
    assert_allclose(old.max(axis=0), 1)
    assert set(np.bincount(data.rows.labels[old.argmax(axis=0)])) == {
        24 // data.rows.n_classes
    }
    found = softmax(logits(KernelLearner, data), axis=1)
    assert_allclose(found, ridge(old, new, data, 0.03), atol=1e-3)


def log_votes(data, X):
    """Return what all the rows vote, with no index."""
    squared = cdist(X * data.scale, data.X * data.scale, "sqeuclidean")
    weights = np.eye(data.rows.n_classes)[data.rows.labels] * data.weights[:, None]
    return np.log((squared + 0.005) ** -4 @ weights)


def test_neighbours_on_one_list_all_vote(data):
    few = data.at_most(100, np.random.default_rng(0))
    assert_allclose(logits(Neighbours, few), log_votes(few, NEW), atol=1e-4)


def test_the_index_loses_few_of_the_neighbours_votes():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3500, 4)).astype("f4"), np.arange(3000) % 4 == 0
    data = TrainingSet(X[:3000], read_rows(3000, y)[0], np.full(4, 0.5, "f4"))
    found = softmax(logits(Neighbours, data, X[3000:]), axis=1)
    exact = softmax(log_votes(data, X[3000:]), axis=1)
    assert np.corrcoef(found[:, 1], exact[:, 1])[0, 1] > 0.95


def test_boosting_gives_balanced_logits(data):
    blind = TrainingSet(0 * data.X, data.rows, data.scale)
    found = softmax(logits(Boosting, blind), axis=1)
    assert_allclose(found, 1 / data.rows.n_classes, atol=1e-3)
    assert (
        logits(Boosting, data, data.X).argmax(axis=1) == data.rows.labels
    ).mean() > 0.9


def test_a_small_class_gets_one_gaussian(data):
    densities = []
    for own in data.rows.by_class:
        X, weights = data.X[own], data.rows.weights[own]
        spread = 0.9 * np.cov(X.T, aweights=weights, bias=True) + 0.1 * np.eye(5)
        densities.append(
            multivariate_normal(np.average(X, 0, weights), spread).logpdf(NEW)
        )
    found = logits(Discriminant, data) - 2.5 * np.log(2 * np.pi)
    assert_allclose(found, np.transpose(densities), atol=1e-3)


def test_a_large_class_gets_a_gaussian_for_each_of_its_clusters():
    rng = np.random.default_rng(0)
    corners = rng.choice([-2, 2], (3000, 2))
    X, y = (
        (corners + 0.5 * rng.normal(size=(3000, 2))).astype("f4"),
        corners.prod(1) > 0,
    )
    X[:, 1] = np.abs(X[:, 1]) + 3 * (X[:, 1] > 0)  # No one quadric parts the classes.
    X[:, 0] += 8 * rng.integers(2, size=3000)
    data = TrainingSet(X[:2000], read_rows(2000, y[:2000])[0], np.ones(2, "f4"))
    assert (logits(Discriminant, data, X[2000:]).argmax(1) == y[2000:]).mean() > 0.85


def test_the_forest_returns_shares_that_favour_its_own_rows_labels(data):
    shares = np.exp(logits(Forest, data, data.X))
    assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    assert (shares.argmax(axis=1) == data.rows.labels).mean() > 0.95


def test_mixtures_let_the_forest_follow_a_thin_slanted_class():
    rng = np.random.default_rng(0)
    y = np.arange(1100) % 2
    X = rng.normal(size=(1100, 1)) + rng.normal(size=(1100, 2)) * 0.01
    X = (X + np.outer(y, [0.06, -0.06])).astype(np.float32)
    rows = read_rows(100, y[:100], None, None)[0]
    data = TrainingSet(X[:100], rows, np.ones(2, np.float32))
    assert (logits(Forest, data, X[100:]).argmax(1) == y[100:]).mean() > 0.97


def test_the_forest_does_not_turn_on_rounding_errors():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(3)[rng.integers(3, size=600)] for _ in range(4)]).astype("f4")
    rows = read_rows(300, rng.random(300) < 0.3)[0]
    data = TrainingSet(X[:300], rows, rng.uniform(0.1, 0.5, 12).astype("f4"))
    nudged = np.nextafter(X[300:], np.float32(2))
    assert_allclose(logits(Forest, data, nudged), logits(Forest, data, X[300:]))
