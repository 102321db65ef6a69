"""Formulas as data: a tree of arithmetic on columns, which is never run as code.

A formula is a column's position, or `(operator, left, right)` of two formulas.
"""

import keyword
import operator
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

Formula: TypeAlias = Any  # A model file gives lists in place of the tuples.

# These functions work on arrays, and on the tensors of an ONNX graph too.
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
CROSS = "by"  # the operator of a cross, whose operands are categories

# Each operator is paired with its inverse. A cross has none.
_SUM, _PRODUCT = ("+", "-"), ("*", "/")
_PAIR_OF = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, CROSS: (CROSS, None)}


def operands_of(formula: Formula) -> list[int]:
    """Return the leaves from left to right, with any repeats."""
    if isinstance(formula, int):
        return [formula]
    _, left, right = formula
    return operands_of(left) + operands_of(right)


def with_inverse(symbol: str) -> list[str]:
    """Return an operator and its inverse, if any: ["+", "-"] for either of those."""
    return [each for each in _PAIR_OF[symbol] if each is not None]


def evaluate(formula: Formula, columns: Mapping[int, Any]) -> Any:
    """Compute a formula of numbers."""
    if isinstance(formula, int):
        return columns[formula]
    symbol, left, right = formula
    return ARITHMETIC[symbol](evaluate(left, columns), evaluate(right, columns))


def is_arithmetic(formula: Any) -> bool:
    """Whether something from a model file is a formula of numbers."""
    match formula:
        case [str(symbol), left, right]:
            return symbol in ARITHMETIC and is_arithmetic(left) and is_arithmetic(right)
    return type(formula) is int


def as_text(formula: Formula, names: Sequence[str]) -> str:
    """Write a formula of numbers as `DataFrame.eval` reads it."""
    if isinstance(formula, int):
        return _quoted(names[formula])
    symbol, left, right = formula
    left_text, right_text = as_text(left, names), as_text(right, names)
    if _precedence(left) < _precedence(formula):
        left_text = f"({left_text})"
    if _precedence(right) <= _precedence(formula):
        right_text = f"({right_text})"
    return f"{left_text} {symbol} {right_text}"


def _precedence(formula: Formula) -> int:
    """Return how tightly it binds: a column most, then a product, then a sum."""
    if isinstance(formula, int):
        return 2
    return 1 if formula[0] in _PRODUCT else 0


def _quoted(name: str) -> str:
    if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
        return name
    return "`" + name.replace("`", "``") + "`"


def canonical(formula: Formula) -> Formula:
    """Return one spelling for all the formulas that tell the same.

    Those differ in the order of their terms, or are each other's negative or
    reciprocal: a ÷ (b − c), a ÷ (c − b) and (b − c) ÷ a all give one result.
    """
    _, result = _signed(formula, may_invert=True)
    return result


def _signed(formula: Formula, may_invert: bool = False) -> tuple[int, Formula]:
    """Return 1 or −1, and the canonical formula that gives this one when times that.

    If `may_invert`, it may give the reciprocal of a product instead.
    """
    if isinstance(formula, int):
        return 1, formula
    pair = _PAIR_OF[formula[0]]
    sign = 1
    sides: dict[int, list[Formula]] = {1: [], -1: []}
    for side, raw_term in _terms(formula, pair):
        term_sign, term = _signed(raw_term)
        if pair == _SUM:  # A negative term is subtracted,
            sides[side * term_sign].append(term)
        else:  # and a negative factor makes the product negative.
            sides[side].append(term)
            sign *= term_sign

    plain, inverse = sorted(sides[1], key=_order), sorted(sides[-1], key=_order)
    if _side_order(inverse) < _side_order(plain):
        if pair == _SUM:
            plain, inverse, sign = inverse, plain, -1
        elif may_invert:
            plain, inverse = inverse, plain

    join, join_inverse = pair
    result, *others = plain
    for term in others:
        result = (join, result, term)
    for term in inverse:
        result = (join_inverse, result, term)
    return sign, result


def _terms(formula: Formula, pair: tuple[str, str | None]) -> list[tuple[int, Formula]]:
    """Flatten a sum or a product: a − b + c gives [(1, a), (−1, b), (1, c)]."""
    if isinstance(formula, int) or formula[0] not in pair:
        return [(1, formula)]
    symbol, left, right = formula
    right_side = 1 if symbol == pair[0] else -1
    right_terms = [(right_side * side, term) for side, term in _terms(right, pair)]
    return _terms(left, pair) + right_terms


def _side_order(terms: list[Formula]) -> tuple[int, list[tuple[list[int], str]]]:
    """Sort key: the side with more terms goes first, then that with lower columns."""
    return -len(terms), [_order(term) for term in terms]


def _order(term: Formula) -> tuple[list[int], str]:
    """Sort key: a term's columns, and then its text."""
    return operands_of(term), str(term)
