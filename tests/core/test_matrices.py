import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from umccm.core.matrices import Widened, block, columns_of, dense, empty_block


def widened(X):
    return Widened(X[:, :3].copy(), X[:, 3:].copy())


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, widened])
@pytest.mark.parametrize("columns", [[1, 4], [0, 2], [3], range(5)])
def test_a_block_is_the_transposed_selection(form, columns):
    X = np.arange(200, dtype=np.float32).reshape(40, 5)
    rows, columns = np.arange(39, 2, -1), np.array(columns)
    assert_array_equal(block(form(X), rows, columns), X[rows][:, columns].T)
    assert_array_equal(dense(form(X), rows, columns), X[rows][:, columns])


@pytest.mark.parametrize("n_rows", [3, 32, 37])
@pytest.mark.parametrize("columns", [[1, 4], range(5)])
def test_columns_of_a_block_are_its_selection(n_rows, columns):
    values = np.arange(5 * n_rows, dtype=np.float32).reshape(5, n_rows)
    columns = np.array(columns)
    assert_array_equal(columns_of(values, columns), values[columns])


def test_an_empty_block_starts_at_a_cache_line():
    made = [empty_block(n_columns, 32) for n_columns in range(1, 9)]
    assert [each.shape for each in made] == [(n, 32) for n in range(1, 9)]
    assert {each.ctypes.data % 64 for each in made} == {0}
