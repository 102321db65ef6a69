"""Read the target column."""

import re
from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.labels import MAX_CLASSES
from umccm.core.messages import advised
from umccm.parsing.categories import categorical, spell_alike
from umccm.parsing.cells import Texts
from umccm.parsing.names import key, shown
from umccm.parsing.spellings import SAMPLE
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING
from umccm.parsing.spellings.numbers import read_numbers

_YES_AND_NO = {"yes", "no", "y", "n", "true", "false"}
_OTHER_TARGET = "name the column of labels with target="


def parse_labels(
    cells: pa.Table, target: str, missing: Collection[str], exact: bool
) -> tuple[pd.Categorical, dict[str, str]]:
    """Return each row's label, if it has one, and the spellings that were merged."""
    texts = Texts.of(cells[target]).without(
        {*({"", "?"} if exact else MISSING), *missing}
    )
    _check_classes(target, pc.count_distinct(texts.distinct).as_py(), len(cells), 10)
    if not exact:
        texts = texts.without(_missing_words(cells, target, texts))
    texts, merged = spell_alike(texts, exact)
    labels = categorical(texts)
    _check_classes(target, len(labels.categories), int(labels.notna().sum()))
    if len(labels.categories) < 2:
        found = (
            f"only {shown(labels.categories[0])}"
            if labels.notna().any()
            else "no labels"
        )
        cause = f"the target, {shown(target)}, has {found}"
        raise ValueError(advised(cause, f"two classes are needed, so {_OTHER_TARGET}"))
    return labels, merged


def as_series(labels: pd.Categorical, target: str) -> pd.Series:
    """Return complete labels as whole numbers if all are, or else as text."""
    names = labels.categories.tolist()
    if all(re.fullmatch(r"(0|-?[1-9]\d{0,17})(\.0+)?", name) for name in names):
        numbers = [int(name.partition(".")[0]) for name in names]
        names = numbers if len(set(numbers)) == len(names) else names
    return pd.Series(pd.Index(names).take(labels.codes), name=target)


def _check_classes(target: str, classes: int, rows: int, slack: int = 1) -> None:
    """Refuse too many classes; `slack` allows for spellings not yet merged."""
    if classes > slack * min(MAX_CLASSES, max(20, rows / 2)):
        cause = (
            f"the target, {shown(target)}, has {classes:,} different values in "
            f"{rows:,} rows, too many for classes (the limit is {MAX_CLASSES:,}, or "
            "half the rows)"
        )
        raise ValueError(advised(cause, _OTHER_TARGET))


def _missing_words(cells: pa.Table, target: str, texts: Texts) -> set[str]:
    """Decide whether labels such as NA and None are classes, as they mostly are."""
    labels = set(texts.distinct.drop_null().to_pylist())
    words = {label for label in labels if label.lower() in MAYBE_MISSING}
    others = {key(label) for label in labels - words}
    if not words or len(others) < 2:
        return set()
    if others <= _YES_AND_NO or all(re.fullmatch(r"-?\d+", label) for label in others):
        return words
    for name in cells.column_names:
        column = Texts.of(cells[name])
        if name != target and (word := _missing_among_numbers(column, words)):
            cause = f"{shown(word)} is a label in {shown(target)} but a missing value"
            advice = (
                f'give missing="{word}" if those rows have no label, or give the '
                "target to text= if it is a class"
            )
            raise ValueError(advised(f"{cause} in {shown(name)}", advice))
    return set()


def _missing_among_numbers(column: Texts, words: set[str]) -> str | None:
    used = [word for word in sorted(words) if column.distinct.index(word).as_py() >= 0]
    rest = column.without(MISSING | MAYBE_MISSING).distinct[:SAMPLE].drop_null()
    numeric = any(pd.notna(values).all() for values in read_numbers(rest).values())
    return used[0] if used and numeric else None
