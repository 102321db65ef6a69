"""Plan how a model is tested: on which folds, and for which kinds of new row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from umccm.core.arrays import Indices
from umccm.core.rows import Rows
from umccm.roles import effects
from umccm.roles.assignment import Assignment
from umccm.roles.copies import find_copies
from umccm.roles.effects import Effects
from umccm.roles.holding_out import Scenario
from umccm.roles.leaks import leak_notes
from umccm.roles.sample import most_rows, random_rows
from umccm.roles.splits import BY_TIME, Splits, burst_notes, find_splits, joined

SIMILAR, LATER = "similar", "later"


class Validation(NamedTuple):
    """The training rows' classes, and how they are held out."""

    rows: Rows  # with the groups of `splits`
    splits: Splits
    # The first is what the folds test. Each other one needs held-out rows of its own.
    scenarios: list[Scenario]
    effects: Effects
    notes: list[str]


def splits_of(roles: Assignment, rows: Rows) -> Splits:
    """Return what holds rows together, by the user's groups or by the roles."""
    schema, values = roles.schema, roles.values
    copies = find_copies([block.cells for block in values.numeric_blocks()])
    groups = rows.groups if rows.is_grouped else roles.groups
    if groups is None:
        for link in roles.links:
            copies = joined(copies, link)
    is_found = not rows.is_grouped and groups is not None
    name = repr(schema.titles[schema.grouped_by]) if is_found else "the groups"
    time = values[schema.kinds.index("time")] if "time" in schema.kinds else None
    return find_splits(rows, copies, groups, name, time)


def plan_validation(roles: Assignment, rows: Rows) -> Validation:
    """Find the splits, the effects and the scenarios of a training table."""
    schema, values = roles.schema, roles.values
    splits = splits_of(roles, rows)
    is_grouped = rows.is_grouped or roles.groups is not None
    rows = replace(rows, groups=splits.groups)
    found = _effects(roles, rows)
    notes = leak_notes(schema, values, rows) if schema.names else []
    if "time" in schema.kinds:
        notes += burst_notes(values[schema.kinds.index("time")], rows)
    scenarios = _scenarios(roles, splits, is_grouped, found.has_trend)
    return Validation(rows, splits, scenarios, found, notes)


def _has_doubtful_unit(roles: Assignment) -> bool:
    """Whether groups come from a column whose values may be new, or may come back."""
    unit = roles.schema.grouped_by
    return unit >= 0 and roles.schema.kinds[unit] != "group"


def _effects(roles: Assignment, rows: Rows) -> Effects:
    """Weigh the evidence for each column whose kind the user has left to us."""
    schema = roles.schema
    numbers = [j for j in roles.guessed if schema.kinds[j] == "number"]
    numbers = [j for j in numbers if j != schema.grouped_by]
    some: Indices = random_rows(len(rows), most_rows(len(numbers)))
    is_rare = rows.labels != rows.counts.argmax()
    cells = roles.values.take(some).select(numbers) if numbers else np.empty((0, 0))
    found = effects.find_coded(cells, is_rare[some], rows.groups[some])
    coded = tuple(numbers[position] for position in found)
    if "time" not in schema.kinds:
        return Effects(coded)
    column = schema.kinds.index("time")
    time = roles.values[column]
    # Who declares the time says that new rows will be later. A trend is then of no use.
    has_trend = column in roles.guessed and effects.has_trend(
        time, is_rare, rows.groups
    )
    return Effects(coded, has_trend)


def _scenarios(
    roles: Assignment, splits: Splits, is_grouped: bool, has_trend: bool
) -> list[Scenario]:
    schema = roles.schema
    unit = schema.titles[schema.grouped_by] if schema.grouped_by >= 0 else "groups"
    has_doubt = _has_doubtful_unit(roles)
    in_range = Scenario(f"new {unit}" if is_grouped else SIMILAR, is_new=is_grouped)
    known = [Scenario(SIMILAR)] if has_doubt else []
    if splits.by != BY_TIME:
        later = Scenario(LATER, is_new=is_grouped and not has_doubt, is_later=True)
        return [in_range, *known, later] if has_trend else [in_range, *known]
    # Blocks of time hold whole groups, so their rows are both new and later.
    if has_trend:
        return [Scenario(LATER, is_grouped, is_later=True), *(known or [in_range])]
    name = in_range.name if is_grouped else LATER
    return [Scenario(name, is_grouped, is_later=True), *known]
