import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from umccm.core.matrices import Widened, block, dense


def widened(X):
    return Widened(X[:, :3].copy(), X[:, 3:].copy())


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, widened])
@pytest.mark.parametrize("columns", [[1, 4], [0, 2], [3], range(5)])
def test_a_block_is_the_transposed_selection(form, columns):
    X = np.arange(200, dtype=np.float32).reshape(40, 5)
    rows, columns = np.arange(39, 2, -1), np.array(columns)
    assert_array_equal(block(form(X), rows, columns), X[rows][:, columns].T)
    assert_array_equal(dense(form(X), rows, columns), X[rows][:, columns])
