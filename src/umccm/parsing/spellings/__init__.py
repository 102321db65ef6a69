"""The ways people write numbers, dates, times of day and missing values.

A text such as 1.234 or 01/02/2024 can be read under two conventions. The parsers here
return one array for each, with NaN or NaT where a text makes no sense under it.

Regular expressions that are kept as plain text are for Arrow, which runs them on a
whole column at once.
"""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# A column's values, under each convention's name.
ByConvention = dict[str, NDArray[Any]]

SAMPLE = 200  # This many texts are tried first, before the whole column is parsed.
# Up to this many texts are matched in Python, as Arrow is slow to compile a regex.
_FEW_TEXTS = 8
# What is trimmed from a value: spaces, also unbreakable and invisible ones.
BLANKS = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"


def spread_sample(texts: pa.Array, size: int = SAMPLE) -> list[str]:
    """Return about `size` texts, taken at even steps, without nulls."""
    step = max(1, len(texts) // size)
    return list(texts[::step].drop_null().to_pylist())


def named_groups(texts: pa.Array, regex: str) -> dict[str, pa.Array]:
    """Return what each group of `regex` holds in each text; null without a match."""
    if len(texts) <= _FEW_TEXTS:
        return _named_groups_of_few(texts, regex)
    found = pc.extract_regex(texts, regex)
    names = [group.name for group in found.type]
    return dict(zip(names, found.flatten(), strict=True))


def _named_groups_of_few(texts: pa.Array, regex: str) -> dict[str, pa.Array]:
    """The fast path for a few rows: Python caches compiled regexes; Arrow does not."""
    compiled = re.compile(regex, re.ASCII)  # As in Arrow, a digit is 0 to 9.
    groups: dict[str, list[str | None]] = {name: [] for name in compiled.groupindex}
    for text in texts.to_pylist():
        found = None if text is None else compiled.search(text)
        for name, values in groups.items():
            values.append((found[name] or "") if found else None)
    return {name: pa.array(values, texts.type) for name, values in groups.items()}
