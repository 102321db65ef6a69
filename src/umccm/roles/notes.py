"""Tell the user what was guessed, and how to overrule it."""

from umccm.core.messages import advised
from umccm.parsing.columns import UNUSED
from umccm.parsing.merging import merged_note
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema
from umccm.roles.columns import Column
from umccm.roles.identifiers import UNIQUE_PHRASES
from umccm.roles.kinds import NO_VALUES


def guesses_notes(columns: list[Column], schema: Schema) -> list[str]:
    """Return a note for everything that was inferred, and not declared."""
    guessed = [column for column in columns if not column.is_declared]
    notes = [
        _merged_note(column)
        for column in columns
        if column.kind != "words" and column.declared != "group"
        if column.merged_spellings
    ]
    notes += [
        left_out_note(column.name, column.reason, schema.from_file)
        for column in guessed
        if column.reason and column.kind in (*UNUSED, "time")
    ]
    notes += [
        _doubt_note(column, schema.from_file)
        for column in guessed
        if column.doubt and column.kind == "number"
    ]
    if schema.grouped_by >= 0 and columns[schema.grouped_by].declared != "group":
        notes.append(groups_note(schema))
    return notes


def groups_note(schema: Schema) -> str:
    """Say that a unit's rows are kept together, and what the estimate is then for."""
    unit = schema.grouped_by
    name = shown(schema.titles[unit])
    cause = f"rows that share a {name} stay on one side of every split"
    if schema.kinds[unit] == "group":
        off = "keep= or ignore=" if schema.from_file else '"ignored" in column_kinds'
        return advised(cause, f"groups= gives others, and {off} turns it off")
    sentences = [
        cause,
        f"It looks like an ID: {schema.reasons[unit]}",
        "The estimate is for new values of it",
    ]
    return advised(". ".join(sentences), unit_advice(schema))


def unit_advice(schema: Schema) -> str:
    """Name the ways to say whether a unit's values will be new."""
    if schema.from_file:
        return "give it to returning= if its values will come back, or else to groups="
    return (
        'in column_kinds, call it "returning" if its values will come back, or else '
        '"group"'
    )


def left_out_note(name: str, reason: str, from_file: bool) -> str:
    """Say why a column is not learnt from, and how to have it used."""
    advice = 'as a "number", "date" or "category" in column_kinds it is used anyway'
    if reason == NO_VALUES:
        cause = f"left out {shown(name)}, which has no values"
        return cause if from_file else advised(cause, advice)
    cause = f"left out {shown(name)} as {reason}"
    if reason.endswith(UNIQUE_PHRASES):
        way = "give it to words=" if from_file else 'call it "words" in column_kinds'
        other = "keep=" if from_file else '"category"'
        return advised(cause, f"if it is free text, {way}; {other} uses it as it is")
    return advised(cause, "keep= uses it anyway" if from_file else advice)


def _merged_note(column: Column) -> str:
    cause = merged_note(column.name, column.merged_spellings)
    return advised(cause, 'as a "category" in column_kinds it keeps them apart')


def _doubt_note(column: Column, from_file: bool) -> str:
    cause = f"{shown(column.name)} is learnt as a number, but {column.doubt}"
    if from_file:
        return advised(cause, "settle it with keep=, ignore= or time=")
    return advised(cause, "settle it by naming its kind in column_kinds")
