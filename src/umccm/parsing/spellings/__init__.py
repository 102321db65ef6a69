"""The ways people write numbers, dates, times of day and missing values.

A text such as 1.234 or 01/02/2024 can be read under two conventions. The readers here
return one array for each, with NaN or NaT where a text makes no sense under it.

Regular expressions that are kept as plain text are for Arrow, which runs them on a
whole column at once.
"""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Readings = dict[str, NDArray[Any]]  # A column's values, under each convention's name.

SAMPLE = 200  # So many texts are tried before time is spent on a whole column.
# What is trimmed from a value: spaces, also unbreakable and invisible ones.
BLANKS = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"


def spread_sample(texts: pa.Array, size: int = SAMPLE) -> list[str]:
    """Return about `size` texts, taken at even steps, without nulls."""
    step = max(1, len(texts) // size)
    return list(texts[::step].drop_null().to_pylist())


def named_groups(texts: pa.Array, regex: str) -> dict[str, pa.Array]:
    """Return what each group of `regex` holds in each text; null without a match."""
    found = pc.extract_regex(texts, regex)
    names = [group.name for group in found.type]
    return dict(zip(names, found.flatten(), strict=True))
