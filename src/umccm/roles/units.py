"""Find the *unit*, such as the patient or the school, of which a table has many rows.

If new rows will be of new units, a model must be tested on units that it never saw.
Few tables show whether they will. So where it may matter, a unit's rows are kept on one
side of every split, and the classifier gives both estimates.
"""

import numpy as np

from umccm.core.arrays import Indices
from umccm.roles import names, patterns
from umccm.roles.candidates import Candidate
from umccm.roles.columns import Column
from umccm.roles.patterns import FEW_VALUES, MANY_VALUES
from umccm.roles.resemblance import class_resemblance
from umccm.roles.sample import Sample

MAX_CANDIDATES = 8  # At most this many columns are examined as a `Candidate`.
MAX_FORESTS = 2  # Only this many of the likeliest get the slow forest test.
# Candidates with a lower likeness than this, and no `design`, are ranked last.
CLEAR_LIKENESS = 0.5
# The unit is dropped as a feature if at most this share of the late rows have a value
# that early rows had.
PASSING_SHARE = 0.1


def settle_unit(
    sample: Sample, labels: Indices, time: Column | None, needs_unit: bool
) -> Column | None:
    """Make categories of the identifiers that repeat, and return the unit's column.

    `needs_unit` is false if the user has given the groups.
    """
    candidates = [Candidate.of(c, sample, labels, time) for c in _repeating(sample)]
    may_be_new = [each for each in candidates if needs_unit and not each.recurs]
    unit, reason = _best(may_be_new)
    for candidate in candidates:
        # An ID's magnitude means nothing, and may leak the class.
        if candidate is unit or candidate.design or candidate.is_named:
            candidate.column.kind = "category"
            candidate.column.reason = "an identifier"  # So new values raise no alarm.
        elif candidate.may_number_by_class:
            candidate.column.doubt = (
                "it may only number units, and it foretells the class"
            )
    if unit is None:
        return None
    column = unit.column
    column.reason = reason
    if unit.has_one_rare_row_each and column.may_drop:
        # Its class rates would say that a unit without a rare row is due for one.
        column.kind, column.reason = "group", f"an identifier: {reason}"
    elif unit.returning_share <= PASSING_SHARE and column.may_drop:
        column.kind = "group"
        column.reason = f"an identifier: {reason}, and its values do not come back"
    return column


def _repeating(sample: Sample) -> list[Column]:
    """Return the columns that are worth a closer look, the likeliest first."""
    found = []
    for position, column in enumerate(sample.columns):
        if not column.may_be_unit:
            continue
        is_present = ~np.isnan(sample.cells[:, position])
        distinct, codes = np.unique(
            sample.cells[is_present, position], return_inverse=True
        )
        is_named = names.names_an_identifier(column.heading)
        if len(distinct) <= (FEW_VALUES - 1 if is_named else MANY_VALUES):
            continue
        is_rare = sample.is_rare[is_present]
        resemblance = class_resemblance(codes, is_rare)
        is_likely_id = is_named or patterns.one_rare_row_each(codes, is_rare)
        if is_likely_id or resemblance.is_alike:
            # Any measurement that bears on the class has evidence, so it comes last.
            has_no_order = column.numbers is None or resemblance.is_individual
            found.append(((is_likely_id or has_no_order, resemblance.evidence), column))
    found.sort(key=lambda pair: pair[0], reverse=True)
    columns = [column for _, column in found[:MAX_CANDIDATES]]
    return [column for column in columns if patterns.sizes_of(column.codes).max() > 1]


def _best(candidates: list[Candidate]) -> tuple[Candidate | None, str]:
    """Return the unit, and the reason. Of nested units, the finest wins."""

    def rank(candidate: Candidate) -> tuple[bool, int, bool]:
        is_clear = bool(candidate.design) or candidate.likeness >= CLEAR_LIKENESS
        return is_clear, len(candidate.sizes), candidate.is_named

    by_design = [each for each in candidates if each.design]
    # Weaker signs count against a design only for a finer unit. A patient's time of
    # survival has traits too, but patients share it by chance.
    likely = by_design + [
        each
        for each in candidates
        if not each.design and each.may_be_given_away
        if not by_design or any(map(each.lies_within, by_design))
    ]
    for turn, candidate in enumerate(sorted(likely, key=rank, reverse=True)):
        if candidate.design:
            return candidate, candidate.design
        if candidate.is_numeric_id:
            return candidate, "the rows of each of its values have traits in common"
        if turn < MAX_FORESTS and candidate.is_given_away():
            return candidate, "the other columns give its values away"
    for candidate in sorted(candidates, key=lambda each: -len(each.sizes)):
        if candidate.hint:
            return candidate, candidate.hint
    return None, ""
