"""The capped distance, against SciPy's and by hand."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from umccm.nearest.distance import distances, mean_terms, nearest


def test_within_the_cap_it_is_the_weighted_squared_distance():
    rng = np.random.default_rng(0)
    points, prototypes, weights = (
        rng.random((600, 5)),
        rng.random((7, 5)),
        rng.random(5),
    )
    expected = cdist(points, prototypes, "sqeuclidean", w=weights)
    assert_allclose(distances(points.T, prototypes.T, weights), expected, rtol=1e-5)
    assert_array_equal(nearest(points.T, prototypes.T, weights), expected.argmin(1))


def test_a_column_adds_its_weight_at_most():
    origin, weights = np.zeros((2, 1)), np.array([0.5, 1.0])
    prototypes = np.array([[0, 0.8], [-30, 0]]).T
    assert_allclose(distances(origin, prototypes, weights), [[0.64, 0.5]], rtol=1e-6)
    assert nearest(origin, prototypes, weights).tolist() == [1]
    assert_allclose(mean_terms(prototypes), [0.5, 0.32])


def test_rounding_does_not_break_a_tie():
    point, prototypes = np.array([[0.2]]), np.array([[0.1, 0.3]])
    assert 0.3 - 0.2 < 0.2 - 0.1
    assert nearest(point, prototypes, np.ones(1)).tolist() == [0]
