import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from umccm.core.distances import squared_distances


@pytest.mark.parametrize("n_points", [1, 2, 5])
@pytest.mark.parametrize("n_columns", [1, 4, 11])
def test_squared_distances_are_scipys_and_zero_for_equal_rows(n_points, n_columns):
    others = np.random.default_rng(0).normal(size=(37, n_columns)).astype(np.float32)
    points = others[:n_points]
    found = squared_distances(points, np.ascontiguousarray(others.T))
    assert_allclose(found, cdist(points, others, "sqeuclidean"), rtol=1e-5)
