"""The monotone stack is the plain one, without its rounding errors' wrong moves."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from umccm.committee.monotone_stack import MonotoneStack
from umccm.committee.stack import Stack


@pytest.fixture(params=[(0.9, 0.1), (0.001, 0.999), (0.5, 0.5)])
def plain(request):
    return Stack(
        floor=0.01,
        weights=np.array([0.7, 0.4]),
        intercepts=np.array([0.2, -0.1]),
        slopes=np.array([1.3, 0.1, 2.0]),
        frequencies=np.array(request.param),
    )


def test_it_gives_the_plain_stacks_probabilities(plain):
    logits = np.random.default_rng(0).normal(0, 6, (3, 2, 2, 500)).astype(np.float32)
    assert_allclose(MonotoneStack.of(plain)(logits), plain(logits), rtol=1e-4)


def test_it_never_falls_between_neighbouring_floats(plain):
    starts = np.geomspace(1e-3, 40, 100, dtype=np.float32)
    neighbours = starts.view(np.int32)[:, None] + np.arange(200, dtype=np.int32)
    positive = neighbours.view(np.float32).ravel()
    logits = np.zeros((2, 2, 2 * len(positive)), np.float32)
    logits[0, 1] = np.r_[-positive[::-1], positive]

    assert np.diff(plain(logits)[1]).min() < 0
    of_first, of_second = MonotoneStack.of(plain)(logits)
    assert np.diff(of_second).min() >= 0
    assert np.diff(of_first).max() <= 0


def test_a_saved_one_that_would_fall_is_refused(plain):
    falling = replace(plain, weights=-plain.weights)
    with pytest.raises(ValueError, match="bad stack"):
        MonotoneStack.of(falling).check(2)
