"""Find the columns that number the rows: nearly every row has a value of its own.

Numbers given out class by class predict the class perfectly, and say nothing about a
new case. But a measurement can be unique too, so we look for patterns that measuring
does not leave. Without labels, they are all zeros and show no pattern.
"""

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.roles import names, patterns
from umccm.roles.columns import Column
from umccm.roles.copies import find_copies
from umccm.roles.patterns import FEW_VALUES, MANY_VALUES, NEARLY_ALL
from umccm.roles.sample import Sample

STARTS_AGAIN = "it numbers the rows of each class"  # So its repeats mean nothing.
_NUMBERS_ROWS = "it numbers the rows"
_TOO_LONG = 1e15  # Nothing is measured to sixteen digits.
_PEEKED_ROWS = 2000
_LEAST_EVEN_ROWS = 200  # of one class; a few rows of anything look evenly spread


def settle_identifier(column: Column, labels: Indices) -> None:
    """If a column numbers the rows, leave it out. If it only may, say so."""
    is_text = column.numbers is None
    if not (is_text or (column.is_whole and _may_be_unique(column, len(labels)))):
        return
    is_filled = column.codes >= 0
    sizes = patterns.sizes_of(column.codes)
    if len(sizes) < FEW_VALUES:
        return
    if column.numbers is None:
        is_unique = patterns.is_near_unique(sizes)
        why = "nearly every row has a value of its own" if is_unique else None
    else:
        why = _why_number(column, column.numbers[is_filled], labels[is_filled], sizes)
    if why:
        # The few rows that share such a number are one case, entered twice.
        links_rows = sizes.max() > 1 and why != STARTS_AGAIN
        column.kind = "group" if links_rows else "ignored"
        column.reason = f"an identifier: {why}"


def settle_identifiers_of_copies(sample: Sample) -> None:
    """Find the columns that number the rows, once the table's copies are left out.

    So does a patient's number, if each of their visits repeats the same record.
    """
    for position, column in enumerate(sample.columns):
        if not (column.may_drop and column.kind == "number" and column.is_whole):
            continue
        is_filled = ~np.isnan(sample.cells[:, position])
        values = sample.cells[is_filled, position]
        sizes = np.unique(values, return_counts=True)[1]
        if len(sizes) < FEW_VALUES or not patterns.is_near_unique(sizes):
            continue
        # A count that alone tells the rows apart has each value once, too.
        others = np.delete(sample.cells, position, axis=1)
        if not others.size or not patterns.is_near_unique(
            patterns.sizes_of(find_copies([others]))
        ):
            continue
        if why := _why_number(column, values, sample.labels[is_filled], sizes):
            column.kind, column.reason = "group", f"an identifier: {why}"


def _may_be_unique(column: Column, n_rows: int) -> bool:
    """A look at some rows spares most columns a pass over all of them."""
    rng = np.random.default_rng(0)
    some = column.cells(rng.choice(n_rows, min(n_rows, _PEEKED_ROWS), replace=False))
    some = some[~np.isnan(some)]
    # Numbers may start again in each class, so up to half of them may be repeats.
    return len(np.unique(some)) >= len(some) / 2


def _why_number(
    column: Column, values: Floats, labels: Indices, sizes: Indices
) -> str | None:
    """Say why whole numbers are an identifier, if they are. None may be missing."""
    if patterns.is_near_unique(sizes) and values.min() >= _TOO_LONG:
        return "its numbers are too long to be measurements"
    why = _pattern_of_numbering(values, labels, sizes)
    if why is None:
        is_named = names.names_an_identifier(column.heading)
        is_unique = patterns.is_near_unique(sizes)
        return "its name says so" if is_named and is_unique else None
    # A rank, or a count of cycles, leaves the same pattern. So values cannot decide.
    if _is_measured_after_all(column, values, labels, why):
        if patterns.ranks_a_class(values, labels):
            column.doubt = "it may only number the rows, and it foretells the class"
        return None
    return why


def _pattern_of_numbering(
    values: Floats, labels: Indices, sizes: Indices
) -> str | None:
    """Say what shows that numbers were given out, whatever the order of the rows."""
    of_commonest = patterns.of_commonest_class(values, labels)
    if len(sizes) < NEARLY_ALL * len(of_commonest):
        return None
    if _starts_again(values, of_commonest):
        return STARTS_AGAIN
    if patterns.never_collide(values):
        return _NUMBERS_ROWS
    if len(sizes) <= MANY_VALUES or not patterns.is_near_unique(sizes):
        return None
    # Each class may have got a range of its own, far from the others.
    is_even = patterns.is_even(values) or (
        len(of_commonest) >= _LEAST_EVEN_ROWS and patterns.is_even(of_commonest)
    )
    is_given_out = is_even or patterns.never_collide(of_commonest)
    if is_given_out and patterns.in_class_blocks(values, labels):
        return "its numbers were given out class by class"
    return None


def _starts_again(values: Floats, of_commonest: Floats) -> bool:
    """Whether the rarer classes' rows repeat the numbers of the commonest."""
    n_rare = len(values) - len(of_commonest)
    n_ties_within = len(of_commonest) - len(np.unique(of_commonest))
    n_ties_across = len(values) - len(np.unique(values)) - n_ties_within
    are_repeats = n_ties_across > max(n_rare / 2, n_ties_within)
    return are_repeats and patterns.never_collide(of_commonest)


def _is_measured_after_all(
    column: Column, values: Floats, labels: Indices, why: str
) -> bool:
    """Settle the tie between a row's number and its rank: by name, then by order."""
    if names.names_a_measurement(column.heading):
        return True
    if names.names_an_identifier(column.heading) or why != _NUMBERS_ROWS:
        return False
    if patterns.follows_rows(values) or patterns.in_class_blocks(values, labels):
        return False
    # A rank bears on the class, without fixing it. Without labels, nothing tells.
    return not labels.any() or patterns.ranks_a_class(values, labels)
