"""The markers that stand for a missing value."""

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


def markers_to_nan(values: Floats, markers: Sequence[str]) -> Floats:
    """Turn the numbers that mark a missing value into NaN; -999 is also -999.0."""
    if not markers:
        return values
    return np.where(np.isin(values, numeric_markers(*markers)), np.nan, values)


@lru_cache  # Scoring one row at a time asks for the same markers repeatedly.
def numeric_markers(*markers: str) -> Floats:
    """Return the missing-value markers that are numbers, such as -999."""
    numbers = read_numbers(pa.array(markers, pa.string()), only="point")["point"]
    return numbers[~np.isnan(numbers)]
