import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from umccm.core.matrices import block


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_a_block_is_the_transposed_selection(form):
    X = np.arange(200, dtype=np.float32).reshape(40, 5)
    rows, columns = np.arange(39, 2, -1), np.array([1, 4])
    assert_array_equal(block(form(X), rows, columns), X[rows][:, columns].T)
