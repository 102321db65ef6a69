import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from umccm.core.hashing import hash_rows

DTYPES = [np.float32, np.float64, np.int64]


def numbered(hashes):
    return pd.factorize(hashes)[0]


@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_share_a_hash_only_if_they_are_equal(dtype):
    # Signs and round numbers differ in a few high bits, where weak hashes collide.
    distinct = np.array([*itertools.product([-2, -1, 0, 1, 2, 3], repeat=6)], dtype)
    drawn = np.random.default_rng(0).integers(len(distinct), size=60_000)
    assert_array_equal(numbered(hash_rows([distinct[drawn]])), numbered(drawn))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, np.asfortranarray]
)
def test_the_layout_and_the_blocks_leave_the_hashes_as_they_are(dtype, form):
    X = np.random.default_rng(0).integers(-1, 2, (5000, 9)).astype(dtype)
    blocks = [form(X[:, :4]), X[:, 4:4], X[:, 4:]]
    assert_array_equal(hash_rows(blocks), hash_rows([X]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_signs_of_zero_and_of_nan_do_not_count(dtype):
    X = np.array([[0.0, np.nan], [-0.0, -np.nan], [0.0, 0.0]], dtype)
    assert numbered(hash_rows([X])).tolist() == [0, 0, 1]
    assert np.signbit(X[1]).all()  # The input is left as it was.


def test_a_sparse_cell_that_is_stored_in_parts_counts_as_their_sum():
    in_parts = sparse.csr_matrix(([1.0, 2.0, 3.0], [0, 0, 0], [0, 2, 3]), (2, 1))
    assert numbered(hash_rows([in_parts])).tolist() == [0, 0]


def test_the_last_digit_of_a_large_number_counts():
    whole = np.array([[2**60], [2**60 + 1]])
    fractions = np.array([[0.3], [0.1 + 0.2]])
    assert len({*hash_rows([whole])}) == len({*hash_rows([fractions])}) == 2


def test_another_seed_gives_another_order():
    X = np.arange(1.0, 1001.0)[:, None]
    first, second = (hash_rows([X], seed).argsort() for seed in (0, 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
