"""The marks that stand for a missing value."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from umccm.core.arrays import Floats
from umccm.parsing.spellings.numbers import read_numbers

# In lower case. These mark a missing value in any column.
MISSING = frozenset({
    "", "?", "nan", "nat", "null", "<null>", "(null)", "<na>", "\\n", "n/a", "n.a.",
    "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!",
})  # fmt: skip
# These do so among numbers and dates. Among words they may be categories.
MAYBE_MISSING = frozenset({"na", "none", "nil", "missing", ".", "-", "--", "–", "—"})


def without_marks(values: Floats, marks: Sequence[str]) -> Floats:
    """Turn the numbers that mark a missing value into NaN; -999 is also -999.0."""
    if not marks:
        return values
    return np.where(np.isin(values, marked_numbers(*marks)), np.nan, values)


@lru_cache  # Scoring one row at a time asks for the same marks again and again.
def marked_numbers(*marks: str) -> Floats:
    """Return the numbers among the marks for a missing value."""
    numbers = read_numbers(pa.array(marks, pa.string()), only="point")["point"]
    return numbers[~np.isnan(numbers)]
