"""Find the row IDs: columns in which nearly every row has a unique value.

IDs that were assigned class by class leak the label, and say nothing about a new case.
But a measurement can be unique too, so we look for patterns that only IDs have. Without
labels, `labels` is all zeros, and the tests by class find nothing.
"""

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.roles import names, patterns
from umccm.roles.columns import Column
from umccm.roles.copies import find_copies
from umccm.roles.free_text import Form
from umccm.roles.patterns import FEW_VALUES, MANY_VALUES, NEARLY_ALL
from umccm.roles.sample import Sample

UNIQUE_PHRASES = "nearly every row has a phrase of its own"  # It may be free text.
STARTS_AGAIN = "it numbers the rows of each class"  # So its repeats mean nothing.
_NUMBERS_ROWS = "it numbers the rows"
# Unique numbers of at least this size are IDs: nothing is measured to sixteen digits.
_TOO_LONG = 1e15
_PEEKED_ROWS = 2000  # A first test for uniqueness looks at this many rows.
# One class's values are tested for an even spread only if it has this many rows. A few
# rows of anything look evenly spread.
_MIN_EVEN_ROWS = 200


def settle_identifier(column: Column, labels: Indices) -> None:
    """Leave a column out if it is a row ID; set its `doubt` if it may be one."""
    is_text = column.numbers is None
    if not (is_text or (column.is_whole and _may_be_unique(column, len(labels)))):
        return
    is_present = column.codes >= 0
    sizes = patterns.sizes_of(column.codes)
    if len(sizes) < FEW_VALUES:
        return
    if column.numbers is None:
        reason = _reason_for_text(column) if patterns.is_near_unique(sizes) else None
    else:
        reason = _reason_for_id(
            column, column.numbers[is_present], labels[is_present], sizes
        )
    if reason:
        # The few rows that share such a number are one case, entered twice.
        links_rows = sizes.max() > 1 and reason != STARTS_AGAIN
        column.kind = "group" if links_rows else "ignored"
        column.reason = f"an identifier: {reason}"


def _reason_for_text(column: Column) -> str:
    form = Form.of(column.texts)
    if form is not None and form.has_words:
        return UNIQUE_PHRASES
    return "nearly every row has a value of its own"


def settle_identifiers_of_copies(sample: Sample) -> None:
    """Give the kind "group" to the columns that are row IDs in `sample`.

    A sample has no copies. So a patient's number is a row ID there, if each visit
    repeats the same record. As a group it is not learnt from, but links those visits.
    """
    for position, column in enumerate(sample.columns):
        if not (column.may_drop and column.kind == "number" and column.is_whole):
            continue
        is_present = ~np.isnan(sample.cells[:, position])
        values = sample.cells[is_present, position]
        sizes = np.unique(values, return_counts=True)[1]
        if len(sizes) < FEW_VALUES or not patterns.is_near_unique(sizes):
            continue
        # In a table of nothing but ages, each age is left once too, and is no ID.
        if not _tell_rows_apart(np.delete(sample.cells, position, axis=1)):
            continue
        if reason := _reason_for_id(column, values, sample.labels[is_present], sizes):
            column.kind, column.reason = "group", f"an identifier: {reason}"


def _tell_rows_apart(cells: Floats) -> bool:
    """Whether nearly every row differs from all the others in these columns."""
    if not cells.size:
        return False
    return patterns.is_near_unique(patterns.sizes_of(find_copies([cells])))


def _may_be_unique(column: Column, n_rows: int) -> bool:
    """A quick test on a sample, which saves most columns a pass over all rows."""
    rng = np.random.default_rng(0)
    some = column.cells(rng.choice(n_rows, min(n_rows, _PEEKED_ROWS), replace=False))
    some = some[~np.isnan(some)]
    # Numbers may start again in each class, so up to half of them may be repeats.
    return len(np.unique(some)) >= len(some) / 2


def _reason_for_id(
    column: Column, values: Floats, labels: Indices, sizes: Indices
) -> str | None:
    """Return why whole numbers, with no NaN among them, are IDs; or None."""
    if patterns.is_near_unique(sizes) and values.min() >= _TOO_LONG:
        return "its numbers are too long to be measurements"
    reason = _id_pattern(values, labels, sizes)
    if reason is None:
        is_named = names.names_an_identifier(column.heading)
        is_unique = patterns.is_near_unique(sizes)
        return "its name says so" if is_named and is_unique else None
    # A rank, or a count of cycles, leaves the same pattern. So values cannot decide.
    if _is_measured_after_all(column, values, labels, reason):
        if patterns.ranks_a_class(values, labels):
            column.doubt = "it may only number the rows, and it foretells the class"
        return None
    return reason


def _id_pattern(values: Floats, labels: Indices, sizes: Indices) -> str | None:
    """Describe a pattern of IDs that holds in any order of the rows; or None."""
    commonest_values = patterns.of_commonest_class(values, labels)
    if len(sizes) < NEARLY_ALL * len(commonest_values):
        return None
    if _starts_again(values, commonest_values):
        return STARTS_AGAIN
    if patterns.has_too_few_ties(values):
        return _NUMBERS_ROWS
    if len(sizes) <= MANY_VALUES or not patterns.is_near_unique(sizes):
        return None
    # Each class may have got a range of its own, far from the others.
    is_even = patterns.is_even(values) or (
        len(commonest_values) >= _MIN_EVEN_ROWS and patterns.is_even(commonest_values)
    )
    is_sequential = is_even or patterns.has_too_few_ties(commonest_values)
    if is_sequential and patterns.in_class_blocks(values, labels):
        return "its numbers were given out class by class"
    return None


def _starts_again(values: Floats, commonest_values: Floats) -> bool:
    """Whether the rarer classes' rows repeat the numbers of the commonest."""
    n_rare = len(values) - len(commonest_values)
    n_ties_within = len(commonest_values) - len(np.unique(commonest_values))
    n_ties_across = len(values) - len(np.unique(values)) - n_ties_within
    are_repeats = n_ties_across > max(n_rare / 2, n_ties_within)
    return are_repeats and patterns.has_too_few_ties(commonest_values)


def _is_measured_after_all(
    column: Column, values: Floats, labels: Indices, reason: str
) -> bool:
    """Whether ID-like numbers are a measurement, such as a rank: by name or order."""
    if names.names_a_measurement(column.heading):
        return True
    if names.names_an_identifier(column.heading) or reason != _NUMBERS_ROWS:
        return False
    if patterns.follows_rows(values) or patterns.in_class_blocks(values, labels):
        return False
    # A rank correlates with the class. Without labels we cannot tell, and keep it.
    return not labels.any() or patterns.ranks_a_class(values, labels)
