"""The evidence for invented columns, against textbook answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

from umccm.evolution.columns import objective
from umccm.evolution.columns.arithmetic import Arithmetic
from umccm.evolution.columns.crossing import Crossing
from umccm.evolution.columns.residuals import Residuals
from umccm.evolution.columns.search import first_population


def residuals_of(y, keys=None):
    """Return the errors of a base that knows only the share of rare rows."""
    share = y.mean()
    keys = np.arange(len(y)) if keys is None else keys
    return Residuals(y - share, np.full(len(y), share * (1 - share)), [keys])


def test_the_evidence_for_an_indicator_is_pearsons_chi_squared():
    rng = np.random.default_rng(0)
    side = np.arange(1000) % 2
    y = rng.random(1000) < 0.2 + 0.1 * side
    _, (z,) = residuals_of(y).tested(side[None].astype(np.float32))
    wanted = chi2_contingency(pd.crosstab(side, y), correction=False).statistic
    assert z**2 == pytest.approx(wanted, rel=1e-3)

    # Ten copies of each row are no more evidence, if they are known to be copies.
    keys = np.arange(1000).repeat(10)
    _, (z,) = residuals_of(y[keys], keys).tested(side[None, keys].astype(np.float32))
    assert z**2 == pytest.approx(wanted, rel=0.01)


def test_forward_selection_of_all_gives_the_joint_score_test(monkeypatch):
    monkeypatch.setattr(objective, "RIDGE", 1e-9)
    z = np.array([9.0, 6.0, 7.0])
    correlations = np.array([[1, 0.3, 0.1], [0.3, 1, 0.2], [0.1, 0.2, 1]])
    charges = np.array([[1.0, 1.0, 1.0], [1.0, 100.0, 100.0]])
    found = objective.forward_selection(
        np.array([z, z]), np.array([correlations] * 2), charges
    )
    assert_allclose(found, [z @ np.linalg.solve(correlations, z) - 3, 80], rtol=1e-6)


def arithmetic(columns, y, periods=None):
    columns = dict(enumerate(columns))
    return Arithmetic(residuals_of(y), dict.fromkeys(columns, 1.0), columns, periods)


def test_nothing_is_bred_where_no_pair_is_promising():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(3, 600))
    assert first_population(arithmetic(columns, rng.random(600) < 0.2), 8) is None
    assert first_population(arithmetic(columns, columns[0] * columns[1] > 0.5), 8)


def test_a_formula_that_follows_the_time_has_no_effect():
    rng = np.random.default_rng(0)
    day, tenure = rng.uniform(0, 240, 600), rng.uniform(0, 2000, 600)
    columns, y, formulas = [day - tenure, tenure], day > 200, [("+", 0, 1)]
    assert arithmetic(columns, y).effects(formulas)[0].any()
    assert (
        not arithmetic(columns, y, (day // 10).astype(int)).effects(formulas)[0].any()
    )


def test_the_effect_of_a_cross_is_its_cells_mean_error_in_the_other_folds():
    rng = np.random.default_rng(0)
    a, b = rng.integers(6, size=(2, 300))
    residuals = residuals_of(rng.random(300) < 0.3, keys=np.arange(300) // 3)
    crossing = Crossing(residuals, {0: 1.0, 1: 1.0}, {0: a, 1: b}, set(), rng)
    (effects,), _ = crossing.effects([("by", 0, 1)])
    folds = crossing.folds
    assert not np.ptp(folds.reshape(-1, 3), axis=1).any()
    is_used = (a == a[:, None]) & (b == b[:, None]) & (folds != folds[:, None])
    expected = is_used @ residuals.errors / (is_used @ residuals.variances + 0.5)
    assert_allclose(effects, expected, atol=1e-6)
