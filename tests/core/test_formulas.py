import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from umccm.core.formulas import as_text, evaluate, is_arithmetic, simplified

NAMES = ["wear", "Torque [Nm]", "class", "a`b", "größe"]
COLUMNS = np.random.default_rng(0).uniform(1, 2, (len(NAMES), 8))
formulas = st.recursive(
    st.integers(0, len(NAMES) - 1),
    lambda inner: st.tuples(st.sampled_from("+-*/"), inner, inner),
    max_leaves=5,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(formulas)
def test_pandas_computes_the_text_as_we_compute_the_tree(formula):
    frame = pd.DataFrame(COLUMNS.T, columns=NAMES)
    with np.errstate(all="ignore"):
        assert_allclose(frame.eval(as_text(formula, NAMES)), evaluate(formula, COLUMNS))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(formulas)
def test_a_simplified_formula_is_the_same_or_its_inverse(formula):
    if (simple := simplified(formula)) is None:
        return
    with np.errstate(all="ignore"):
        before, after = evaluate(formula, COLUMNS), evaluate(simple, COLUMNS)
        assert any(np.allclose(after, each) for each in (before, -before, 1 / before))


def test_spellings_of_one_formula_are_merged():
    assert simplified(("-", 2, ("+", 1, 0))) == simplified(("+", ("-", 0, 2), 1))
    assert simplified(("/", 1, 0)) == ("/", 0, 1)
    assert simplified(("by", 2, ("by", 0, 1))) == ("by", ("by", 0, 1), 2)


@pytest.mark.parametrize(
    "stored", ["a + b", True, 1.0, ["**", 0, 1], ["+", 0], ["+", 0, "1"], [[], 0, 1]]
)
def test_only_trees_of_arithmetic_pass_the_check(stored):
    assert is_arithmetic(["+", 0, ["/", 1, 2]])
    assert not is_arithmetic(stored)
