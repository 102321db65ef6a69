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


def simplified(formula: Formula, may_invert: bool = True) -> Formula | None:
    """Return a canonical form, the same for any order of the formula's terms.

    Terms that cancel are dropped, and None is returned if none is left. If
    `may_invert`, the result may be the negative or the reciprocal of the formula, since
    b − a and b ÷ a are as informative as a − b and a ÷ b.
    """
    if isinstance(formula, int):
        return formula
    join, join_inverse = _PAIR_OF[formula[0]]
    plain, inverse = _terms(formula, join, join_inverse)
    if None in plain + inverse:
        return None
    for term in list(plain):
        if term in inverse:
            plain.remove(term)
            inverse.remove(term)
    plain, inverse = sorted(plain, key=_order), sorted(inverse, key=_order)
    if may_invert:
        plain, inverse = sorted((plain, inverse), key=_side_order)
    if not plain:
        return None
    result, *others = plain
    for term in others:
        result = (join, result, term)
    for term in inverse:
        result = (join_inverse, result, term)
    return result


def _terms(
    formula: Formula, join: str, join_inverse: str | None
) -> tuple[list[Formula], list[Formula]]:
    """Flatten a sum or a product: a - b + c gives ([a, c], [b])."""
    if isinstance(formula, int) or formula[0] not in (join, join_inverse):
        return [simplified(formula, may_invert=False)], []
    symbol, left, right = formula
    plain, inverse = _terms(left, join, join_inverse)
    right_plain, right_inverse = _terms(right, join, join_inverse)
    if symbol == join_inverse:
        right_plain, right_inverse = right_inverse, right_plain
    return plain + right_plain, inverse + right_inverse


def _side_order(terms: list[Formula]) -> tuple[int, list[tuple[list[int], str]]]:
    """Sort key: the side with more terms goes first, then that with lower columns."""
    return -len(terms), [_order(term) for term in terms]


def _order(term: Formula) -> tuple[list[int], str]:
    """Sort key: a term's columns, and then its text."""
    return operands_of(term), str(term)
