"""Format 2, of release 0.2: its encoding was one part, with a fixed layout.

The layout was: the curves of numbers and then of dates' parts, the flags of both, the
indicators, and the class rates. Its columns counted among the measured or the
categorical ones. The steps made here give the same encoded columns in the same order.
"""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from umccm.committee.learners.neighbours import Neighbours
from umccm.core.arrays import Bits, Floats, Points
from umccm.decisions.promise import Promise, ScoredRows
from umccm.decisions.reference import Reference
from umccm.encoding.class_rates import ClassRates
from umccm.encoding.codes import CategoryCodes
from umccm.encoding.constant import Constant
from umccm.encoding.crosses import BinCodes, Cross, Crosses, Factor
from umccm.encoding.curves import QuantileCurves
from umccm.encoding.dates import DatePart, DateParts
from umccm.encoding.indicators import Indicators
from umccm.encoding.numbers import MissingFlags, Numbers
from umccm.encoding.sparse import Scaling
from umccm.encoding.step import SeparableStep, Step
from umccm.encoding.table import Encoding
from umccm.nearest.predictor import Prototypes
from umccm.parsing.schema import Schema

_PARAMETERS = ("n_estimators", "n_prototypes", "n_columns")
_DECLARED = "as you asked"  # the reason given for a column that the user left out


def todays_facts(facts: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Gather the parameters. Of `column_kinds`, only unused columns left a trace."""
    declared = [
        [schema.names[column] if schema.names else column, schema.kinds[column]]
        for column, reason in enumerate(schema.reasons)
        if reason == _DECLARED
    ]
    parameters = {name: facts[name] for name in _PARAMETERS if name in facts}
    new: dict[str, Any] = {"parameters": parameters, "column_kinds": declared or None}
    if "oob_score" in facts:
        new["formulas"] = []  # Its pairs of columns have no gain to list.
        new["monotone"] = []
        new["estimates"] = {_scenario(schema): [facts["oob_score"], None, None]}
    return facts | new


def _scenario(schema: Schema) -> str:
    """Name the kind of new row that the one estimate was for."""
    if schema.grouped_by >= 0:
        return f"new {schema.titles[schema.grouped_by]}"
    return "later" if schema.has_time else "similar"


def with_promises(parts: list[Any]) -> list[Any]:
    """Say in the last part, the reference, which rows its curves were for."""
    model, reference = parts[0], parts[-1]
    if reference is None:
        return parts
    if isinstance(model, Prototypes):
        promises = [_promise_of_table(model, reference.curves[0].sizes[:, 0])]
    else:
        is_later = model.schema.has_time
        first = Promise(is_new=model.schema.grouped_by >= 0, is_later=is_later)
        # A second set of curves was for the values of a group column that return.
        promises = [first, Promise(is_later=is_later)][: len(reference.curves)]
    return [*parts[:-1], replace(reference, promises=promises)]


def _promise_of_table(model: Prototypes, sizes: Floats) -> Promise:
    """Take the prototypes' class rates at their word, unless a scale flatters them."""
    if any(scale.learns_labels for scale in model.scales):
        sizes = np.zeros_like(sizes)  # No row was held out, so nothing is promised.
    weights = model.rates * model.counts[:, None]
    return Promise(scored=ScoredRows.of_rule(model.rates, weights, sizes))


def _of_sparse_input(peaks: Floats, schema: Schema, height: float) -> Encoding:
    return Encoding(schema, [Scaling(schema.measured.tolist(), peaks, height)])


def _of_dense_input(**fields: Any) -> Encoding:
    """Turn the fields of format 2's one "encoding" part into steps, in its order."""
    old = SimpleNamespace(**fields)
    schema = old.schema
    steps = _number_steps(old) + _indicator_steps(old)
    # A table that yielded no other output had a column of zeros.
    steps = steps or [Constant(int(schema.used[0]))]
    # A pair's rates name their second column by its position among these outputs.
    before_rates = Encoding(schema, steps)
    return Encoding(schema, steps + [_rates(each, before_rates) for each in old.rates])


def _number_steps(old: SimpleNamespace) -> list[Step]:
    measured, dates = old.schema.measured.tolist(), old.dates
    columns = np.delete(old.schema.measured, dates.replaced).tolist()
    parts = [
        DatePart(measured[position], name, measured[dates.time], dates.era)
        for position, name in zip(dates.columns, dates.parts, strict=True)
    ]
    # A missing number counted as the middle knot.
    middle_levels = old.levels[:, old.levels.shape[1] // 2].copy()
    curves = QuantileCurves(old.knots, old.levels, middle_levels)
    of_columns, of_parts = np.split(np.arange(len(old.knots)), [len(columns)])
    flagged_columns = _chosen(columns, old.has_missing[of_columns])
    flagged_parts = _chosen(parts, old.has_missing[of_parts])
    steps: list[Step] = [
        Numbers(columns, curves.only(of_columns)),
        DateParts(parts, curves.only(of_parts)),
        MissingFlags(flagged_columns, old.indicator),
        DateParts(flagged_parts, _flag_curves(len(flagged_parts), old.indicator)),
    ]
    return [step for step in steps if step.inputs]


def _chosen(items: list[Any], is_chosen: Bits) -> list[Any]:
    return [item for item, chosen in zip(items, is_chosen, strict=True) if chosen]


def _flag_curves(count: int, height: float) -> QuantileCurves:
    """Return curves that are 0 for any number, and `height` for a missing one."""
    flat = np.zeros((count, 2))
    return QuantileCurves(flat, flat, np.full(count, float(height)))


def _indicator_steps(old: SimpleNamespace) -> list[Step]:
    pairs = zip(old.schema.categorical.tolist(), old.indicated, strict=True)
    chosen = {column: codes for column, codes in pairs if codes}
    columns, codes = list(chosen), list(chosen.values())
    return (
        [Indicators(columns, codes, old.makes_sparse, old.indicator)] if chosen else []
    )


def _rates(old: SimpleNamespace, before_rates: Encoding) -> Step:
    codes = CategoryCodes(int(before_rates.schema.categorical[old.column]))
    if not len(old.borders):
        return ClassRates(codes, old.table)
    ((step, output),) = before_rates.steps_behind(np.array([old.other]))
    if not isinstance(step, SeparableStep):
        raise ValueError("bad position")
    factors: list[Factor] = [codes, BinCodes(step.only(output), old.borders)]
    sizes = [factor.count(before_rates.schema) for factor in factors]
    every_cell = np.arange(len(old.table) - 1, dtype=float)
    return Crosses(factors, sizes, [Cross([0, 1], every_cell, old.table)])


def _neighbours(vectors: Points, **fields: Any) -> Neighbours:
    """All the stored rows voted, which is an index of one cell."""
    centres = np.zeros((1, vectors.shape[1]), np.float32)
    lists = np.arange(len(vectors))[None]
    return Neighbours(vectors=vectors, centres=centres, lists=lists, power=5, **fields)


# What stands for the parts that format 3 has changed, by their tags in format 2.
BUILDERS: dict[str, Any] = {
    "encoding": _of_dense_input,
    "scaling": _of_sparse_input,
    "neighbours": _neighbours,
    "date-features": SimpleNamespace,
    "class-rates": SimpleNamespace,
    "reference": partial(Reference, promises=[]),
}
