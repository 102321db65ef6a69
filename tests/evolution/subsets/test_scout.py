"""Which columns of a wide table the scout gets to see."""

import numpy as np
import pytest
from scipy import sparse

from umccm.core.rows import read_rows
from umccm.evolution.subsets.scout import MAX_COLUMNS, scout

Y = np.arange(400) < 100


def columns_seen(X):
    rows, pool = read_rows(len(Y), Y, None, None)
    offer = scout(
        X.astype(np.float32), pool, rows, rows.counts, np.random.default_rng(0)
    )
    assert len(offer.columns) == MAX_COLUMNS
    return set(offer.columns.tolist())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_measurement_among_indicators_is_kept_though_alike_in_each_class(form):
    rng = np.random.default_rng(0)
    indicators = rng.random((400, 700)) < np.where(Y, 0.2, 0.05)[:, None]
    assert 700 in columns_seen(form(np.c_[indicators, np.resize([-1, 1], 400)]))


def test_measurements_are_screened_by_mean_and_spread_whatever_their_unit():
    X = np.random.default_rng(0).normal(size=(400, 1500))
    X[:, -1] = 0.1 * (X[:, -1] + Y)
    X[:, -2] = np.resize([-1, 1], 400) * np.where(Y, 3, 1)
    X[:, :-2] *= 100
    assert {1498, 1499} <= columns_seen(X)
