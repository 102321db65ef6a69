"""The steps that compute all of a model's formulas, or crosses, at once."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from umccm.core.formulas import evaluate
from umccm.encoding.codes import CategoryCodes, positions_among
from umccm.encoding.crosses import Cross, Crosses
from umccm.encoding.formulas import ROWS_AT_ONCE, Formulas
from umccm.parsing.values import ColumnBlock, Values

SIZES = [3, 50, 4]
SCHEMA = SimpleNamespace(
    categories=[range(size) for size in SIZES], categorical=np.arange(3), grouped_by=1
)


def values_of(cells):
    return Values((ColumnBlock(np.arange(cells.shape[1]), cells),))


@pytest.mark.parametrize("n_known", [1, 2, 3, 8, 37])
def test_positions_are_those_in_a_list(n_known):
    known = (2.0 * np.arange(n_known)).tolist()
    numbers = np.r_[np.arange(-2, 80), -0.0, np.nan, np.inf, -np.inf]
    expected = [known.index(x) if x in known else -1 for x in numbers]
    assert_array_equal(positions_among(np.array(known), numbers), expected)


@pytest.mark.parametrize("n_rows", [0, 1, 2 * ROWS_AT_ONCE + 1])
def test_formulas_are_computed_as_by_numpy(n_rows):
    shared = ("-", 3, 0)
    formulas = [shared, ("/", 1, shared), ("*", ("+", 1, 3), shared), ("-", 0, 3)]
    rng = np.random.default_rng(0)
    step = Formulas.of(formulas, values_of(rng.normal(size=(200, 4))))
    cells = rng.choice([0, 0.3, -1.7, 1e308, np.nan], (n_rows, 4))
    with np.errstate(all="ignore"):
        expected = np.column_stack([evaluate(each, cells.T) for each in formulas])
    assert_array_equal(step.transform(values_of(cells)), step.curves(expected))


@pytest.fixture
def step():
    """Crosses that share factors, and know every other one of their cells."""
    rng, crosses = np.random.default_rng(0), []
    for digits in [0, 1], [2, 0], [0, 1, 2]:
        known = np.arange(0.0, np.prod(np.take(SIZES, digits)), 2)
        table = rng.random((len(known) + 1, 2), np.float32)
        crosses.append(Cross(digits, known, table))
    return Crosses([CategoryCodes(j) for j in range(3)], SIZES, crosses)


def test_each_cross_gets_the_rates_of_its_own_cell(step):
    codes = np.random.default_rng(0).integers(-1, SIZES, (300, 3))
    expected = []
    for cross in step.crosses:
        digits = codes[:, cross.digits].T
        cells = np.ravel_multi_index(digits, np.take(SIZES, cross.digits), "clip")
        is_known = (digits >= 0).all(axis=0) & (cells % 2 == 0)
        expected.append(cross.table[np.where(is_known, cells // 2, -1)])
    assert_array_equal(step.transform(values_of(codes)), np.hstack(expected))


@pytest.mark.parametrize("outputs", [[2], [1, 4, 5], range(6)])
def test_narrowed_crosses_give_the_same_outputs(step, outputs):
    values = values_of(np.random.default_rng(0).integers(-1, SIZES, (300, 3)))
    narrowed, positions = step.narrowed(np.array(outputs))
    assert len(narrowed.crosses) == len({output // 2 for output in outputs})
    found = narrowed.transform(values)[:, positions]
    assert_array_equal(found, step.transform(values)[:, outputs])


def test_a_new_unit_blanks_only_its_own_crosses(step):
    values = values_of(np.zeros((1, 3), int))
    outputs = step.transform_as(values, SimpleNamespace(is_new=True), SCHEMA)
    assert_array_equal(outputs, step.transform(values) * [0, 0, 1, 1, 0, 0])


@pytest.mark.parametrize(
    "damage",
    [
        {"digits": [0, 3]},
        {"digits": [0, -1]},
        {"digits": [0]},
        {"digits": [1] * 10},
        {"known": np.empty(0), "table": np.zeros((1, 2), np.float32)},
        {"known": np.zeros(1), "table": np.zeros((2, 3), np.float32)},
    ],
)
def test_a_stored_cross_is_checked(step, damage):
    step.check(SCHEMA)
    step.crosses[1] = replace(step.crosses[1], **damage)
    with pytest.raises(ValueError, match="bad"):
        step.check(SCHEMA)
