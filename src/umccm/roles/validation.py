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
from umccm.roles.entities import find_entities
from umccm.roles.holding_out import Scenario
from umccm.roles.late_labels import find_late, late_note
from umccm.roles.leaks import leak_notes
from umccm.roles.sample import random_rows, sample_size
from umccm.roles.splits import (
    BY_TIME,
    Splits,
    burst_notes,
    find_splits,
    groups_of,
    joined,
)

SIMILAR, LATER = "similar", "later"


class Validation(NamedTuple):
    """The training rows' classes, and how they are held out."""

    rows: Rows  # with the groups of `splits`
    splits: Splits
    # The first is what the folds test. Each other one needs held-out rows of its own.
    scenarios: list[Scenario]
    effects: Effects
    notes: list[str]
    kept: Indices | slice  # the positions of `rows`: all but those with late labels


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
    time = values[schema.time_column] if schema.has_time else None
    return find_splits(rows, copies, groups, name, time)


def plan_validation(
    roles: Assignment, rows: Rows, with_history: bool = True
) -> Validation:
    """Find the splits, the effects and the scenarios of a training table.

    If `with_history` is set, entities get a history, and rows whose labels are late are
    left out.
    """
    kept: Indices | slice = slice(0, len(rows))
    schema, notes = roles.schema, []
    if with_history and schema.has_time:
        time = roles.values[schema.time_column]
        if (is_late := find_late(time, rows, schema.time_is_date)) is not None:
            notes.append(late_note(schema, time, rows, is_late))
            kept = np.flatnonzero(~is_late)
            roles, rows = _with_only(kept, roles, rows)

    splits = splits_of(roles, rows)
    is_grouped = rows.is_grouped or roles.groups is not None
    rows = replace(rows, groups=splits.groups)
    table_effects = _effects(roles, rows, with_history)
    if schema.names:
        notes += leak_notes(schema, roles.values, rows)
    if schema.has_time:
        notes += burst_notes(roles.values[schema.time_column], rows)
    scenarios = _scenarios(roles, splits, is_grouped, table_effects)
    return Validation(rows, splits, scenarios, table_effects, notes, kept)


def _with_only(kept: Indices, roles: Assignment, rows: Rows) -> tuple[Assignment, Rows]:
    """Take some rows, and number their groups anew."""
    roles = roles._replace(
        values=roles.values.take(kept),
        groups=None if roles.groups is None else groups_of(roles.groups[kept]),
        links=[groups_of(link[kept]) for link in roles.links],
    )
    return roles, replace(rows[kept], groups=groups_of(rows.groups[kept]))


def _effects(roles: Assignment, rows: Rows, with_history: bool) -> Effects:
    """Weigh the evidence for each column whose kind the user has left to us."""
    schema = roles.schema
    numbers = [j for j in roles.guessed if schema.kinds[j] == "number"]
    numbers = [j for j in numbers if j != schema.grouped_by]
    sampled: Indices = random_rows(len(rows), sample_size(len(numbers)))
    is_rare = rows.is_rare
    cells = roles.values.take(sampled).select(numbers) if numbers else np.empty((0, 0))
    coded_positions = effects.find_coded(cells, is_rare[sampled], rows.groups[sampled])
    coded = tuple(numbers[position] for position in coded_positions)
    if not schema.has_time:
        return Effects(coded)
    column = schema.time_column
    time = roles.values[column]
    # A declared time means that new rows will be later, where a trend is of no use.
    has_trend = column in roles.guessed and effects.has_trend(
        time, is_rare, rows.groups
    )
    entities = find_entities(schema, roles.values, rows, coded) if with_history else {}
    changing = tuple(j for j, is_changing in entities.items() if is_changing)
    return Effects(coded, has_trend, tuple(entities), changing)


def _scenarios(
    roles: Assignment, splits: Splits, is_grouped: bool, table_effects: Effects
) -> list[Scenario]:
    """Return the kinds of new row to estimate for, first the one that folds test."""
    schema = roles.schema
    unit = schema.titles[schema.grouped_by] if schema.grouped_by >= 0 else "groups"
    unit_may_return = schema.unit_may_return
    in_range = Scenario(f"new {unit}" if is_grouped else SIMILAR, is_new=is_grouped)
    known_unit = [Scenario(SIMILAR)] if unit_may_return else []
    # Within training's range, a row has the trend and a fresh history to go by.
    is_time_guessed = schema.has_time and schema.time_column in roles.guessed
    later_rows_differ = is_time_guessed and (
        table_effects.has_trend or bool(table_effects.changing)
    )
    if splits.by != BY_TIME and later_rows_differ:
        later = Scenario(
            LATER, is_new=is_grouped and not unit_may_return, is_later=True
        )
        return [in_range, *known_unit, later]
    if splits.by != BY_TIME:  # A history is tested as later rows will find it.
        is_later = bool(table_effects.entities)
        return [each._replace(is_later=is_later) for each in [in_range, *known_unit]]
    # Blocks of time hold whole groups, so their rows are both new and later.
    if later_rows_differ:
        return [Scenario(LATER, is_grouped, is_later=True), *(known_unit or [in_range])]
    name = in_range.name if is_grouped else LATER
    return [Scenario(name, is_grouped, is_later=True), *known_unit]
