from collections import defaultdict
from fractions import Fraction
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from umccm.core.formulas import as_text, canonical, evaluate, is_arithmetic

WITH_BACKTICK = [] if pd.__version__.startswith("2.") else ["a`b"]  # pandas 2 cannot.
NAMES = ["wear", "Torque [Nm]", "class", "größe", *WITH_BACKTICK]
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
def test_a_canonical_formula_is_the_same_up_to_sign_and_reciprocal(formula):
    with np.errstate(all="ignore"):
        before = evaluate(formula, COLUMNS)
        after = evaluate(canonical(formula), COLUMNS)
        if np.isfinite(before).all() and np.isfinite(after).all():
            alike = (before, -before, 1 / before, -1 / before)
            assert any(np.allclose(after, each) for each in alike)


def every_formula(operands):
    if len(operands) == 1:
        return list(operands)
    return [
        (symbol, left, right)
        for cut in range(1, len(operands))
        for left in every_formula(operands[:cut])
        for right in every_formula(operands[cut:])
        for symbol in "+-*/"
    ]


def test_formulas_that_differ_by_sign_or_reciprocal_share_one_spelling():
    exact = [Fraction(prime) for prime in (101, 1009, 10_007, 100_003)]
    spellings = defaultdict(set)
    for operands in permutations(range(4)):
        for formula in every_formula(operands):
            size = abs(evaluate(formula, exact))
            spellings[max(size, 1 / size)].add(canonical(formula))
    assert {len(each) for each in spellings.values()} == {1}
    assert len(set.union(*spellings.values())) == len(spellings)


def test_spellings_of_one_formula_are_merged():
    assert canonical(("-", 2, ("+", 1, 0))) == canonical(("+", ("-", 0, 2), 1))
    assert canonical(("/", 1, 0)) == ("/", 0, 1)
    assert canonical(("by", 2, ("by", 0, 1))) == ("by", ("by", 0, 1), 2)


@pytest.mark.parametrize(
    "stored", ["a + b", True, 1.0, ["**", 0, 1], ["+", 0], ["+", 0, "1"], [[], 0, 1]]
)
def test_only_trees_of_arithmetic_pass_the_check(stored):
    assert is_arithmetic(["+", 0, ["/", 1, 2]])
    assert not is_arithmetic(stored)
