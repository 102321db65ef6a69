"""Read the target column."""

import re
from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.datasets.categories import categorical, spell_alike
from umccm.datasets.names import key, shown
from umccm.datasets.source import MAX_CLASSES
from umccm.datasets.spellings import GAPS, MAYBE_GAPS, SAMPLE, read_numbers
from umccm.datasets.values import Texts

_YES_AND_NO = {"yes", "no", "y", "n", "true", "false"}


def read_labels(
    cells: pa.Table, target: str, missing: Collection[str], exact: bool
) -> tuple[pd.Categorical, dict[str, str]]:
    """Return each row's label or a gap, and the spellings that were merged."""
    texts = Texts.of(cells[target]).without({*({"", "?"} if exact else GAPS), *missing})
    _check_classes(target, pc.count_distinct(texts.distinct).as_py(), len(cells), 10)
    if not exact:
        texts = texts.without(_words_for_gaps(cells, target, texts))
    names, merged = spell_alike(texts, exact)
    labels = categorical(names, texts)
    _check_classes(target, len(labels.categories), int(labels.notna().sum()))
    if len(labels.categories) < 2:
        found = f"only {shown(labels.categories[0])}" if any(names) else "no labels"
        raise ValueError(
            f"the target, {shown(target)}, has {found}; two classes are needed, so "
            "name the column of labels with --target"
        )
    return labels, merged


def as_series(labels: pd.Categorical, target: str) -> pd.Series:
    """Return labels without gaps as whole numbers if all are, or else as text."""
    names = labels.categories.tolist()
    if all(re.fullmatch(r"(0|-?[1-9]\d{0,17})(\.0+)?", name) for name in names):
        numbers = [int(name.partition(".")[0]) for name in names]
        names = numbers if len(set(numbers)) == len(names) else names
    return pd.Series(pd.Index(names).take(labels.codes), name=target)


def _check_classes(target: str, classes: int, rows: int, slack: int = 1) -> None:
    """Refuse too many classes; `slack` allows for spellings not yet merged."""
    if classes > slack * min(MAX_CLASSES, max(20, rows / 2)):
        raise ValueError(
            f"the target, {shown(target)}, has {classes:,} different values in "
            f"{rows:,} rows, too many for classes (the limit is {MAX_CLASSES:,}, or "
            "half the rows); name the column of labels with --target"
        )


def _words_for_gaps(cells: pa.Table, target: str, texts: Texts) -> set[str]:
    """Decide whether labels such as NA and None are classes, as they mostly are."""
    labels = set(texts.distinct.drop_null().to_pylist())
    words = {label for label in labels if label.lower() in MAYBE_GAPS}
    others = {key(label) for label in labels - words}
    if not words or len(others) < 2:
        return set()
    if others <= _YES_AND_NO or all(re.fullmatch(r"-?\d+", label) for label in others):
        return words
    for name in cells.column_names:
        column = Texts.of(cells[name])
        if name != target and (word := _gap_among_numbers(column, words)):
            raise ValueError(
                f"{shown(word)} is a label in {shown(target)} but a gap in "
                f"{shown(name)}; give --missing {word} if those rows have no label, "
                "or give the target to --text if it is a class"
            )
    return set()


def _gap_among_numbers(column: Texts, words: set[str]) -> str | None:
    used = [word for word in sorted(words) if column.distinct.index(word).as_py() >= 0]
    rest = column.without(GAPS | MAYBE_GAPS).distinct[:SAMPLE].drop_null()
    numeric = any(pd.notna(values).all() for values in read_numbers(rest).values())
    return used[0] if used and numeric else None
