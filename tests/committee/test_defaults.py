"""The size policy is that of the manual."""

import numpy as np
import pytest

from umccm.committee import defaults


@pytest.mark.parametrize(
    ("counts", "targets"),
    [
        pytest.param([1000, 20], [60, 20], id="three for each rare row"),
        pytest.param([200, 5000], [200, 450], id="at most 450 on small data"),
        pytest.param([5000, 600], [600, 600], id="or as many as are rare"),
        pytest.param([10_000, 600], [1800, 600], id="no such limit from 10,000 rows"),
        pytest.param([10**6, 50_000], [3000, 3000], id="half of 6,000 at most"),
        pytest.param([20, 1000, 80], [20, 150, 80], id="rare is the others' mean"),
        pytest.param([1000, 5, 15], [100, 5, 15], id="100 with several classes"),
    ],
)
def test_rows_kept(counts, targets):
    assert defaults.class_targets(np.array(counts)).tolist() == targets


@pytest.mark.parametrize(
    ("counts", "targets"),
    [
        ([1000, 20], [600, 20]),
        ([5000, 200], [1000, 200]),
        ([5000, 500], [2000, 500]),
        ([20_000, 100], [2000, 100]),
        ([10**6, 1000], [5000, 1000]),
        ([10**6, 50_000], [20_000, 20_000]),
    ],
)
def test_rows_kept_in_the_second_round(counts, targets):
    assert defaults.second_targets(np.array(counts)).tolist() == targets


@pytest.mark.parametrize(
    ("counts", "n_members", "n_learners"),
    [
        ([9899, 100], 6, [3, 2]),
        ([5000, 400], 6, [3, 1]),
        ([5000, 1000], 6, [3, 2]),
        ([9900, 100], 4, [2, 2]),
        ([5000] * 21, 4, [3, 1]),
        ([10] * 61, 4, [3, 0]),
    ],
)
def test_members_and_learners(counts, n_members, n_learners):
    assert defaults.n_members(np.array(counts)) == n_members
    assert [*map(len, defaults.learners(np.array(counts)))] == n_learners


def test_a_wider_table_gets_a_larger_scout():
    assert [*map(defaults.n_scout_trees, [1, 60, 5000])] == [6, 10, 16]
