"""Read the target column."""

import re
from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.labels import MAX_CLASSES
from umccm.core.messages import advised
from umccm.parsing.categories import categorical
from umccm.parsing.cells import Texts
from umccm.parsing.merging import YES_AND_NO, Merged, spell_alike, without_missing
from umccm.parsing.names import key, shown
from umccm.parsing.spellings import SAMPLE
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING
from umccm.parsing.spellings.numbers import read_numbers

_OTHER_TARGET = "name the column of labels with target="
_FEW_CLASSES = 20  # Up to this many classes are allowed, however few the rows are.
# Before spellings are merged, a target may have this many for each allowed class.
_MAX_SPELLINGS = 10
_INTEGER = re.compile(r"(0|-?[1-9]\d{0,17})(\.0+)?")  # Unpadded, and within 64 bits.


def parse_labels(
    cells: pa.Table, target: str, missing: Collection[str], exact: bool
) -> tuple[pd.Categorical, Merged]:
    """Return each row's label, if it has one, and the spellings that were merged.

    `missing` has the user's own markers. With `exact`, no spellings are merged.
    """
    texts = without_missing(Texts.of(cells[target]), missing, exact)
    # Merging is slow, so a column that is plainly no target is refused before it.
    n_spellings = pc.count_distinct(texts.distinct).as_py()
    if n_spellings > _MAX_SPELLINGS * _most_classes(len(cells)):
        raise _too_many_classes(target, n_spellings, len(cells))
    merged: Merged = {}
    if not exact:
        texts = texts.without(_words_for_no_label(cells, target, texts))
        texts, merged = spell_alike(texts)
    labels = categorical(texts)
    n_classes, n_labelled = len(labels.categories), int(labels.notna().sum())
    if n_classes > _most_classes(n_labelled):
        raise _too_many_classes(target, n_classes, n_labelled)
    if n_classes < 2:
        found = f"only {shown(labels.categories[0])}" if n_labelled else "no labels"
        cause = f"the target, {shown(target)}, has {found}"
        raise ValueError(advised(cause, f"two classes are needed, so {_OTHER_TARGET}"))
    return labels, merged


def as_series(labels: pd.Categorical, target: str) -> pd.Series:
    """Return complete labels as whole numbers if all are, or else as text."""
    classes = labels.categories.tolist()
    if all(map(_INTEGER.fullmatch, classes)):
        numbers = [int(name.partition(".")[0]) for name in classes]
        if len(set(numbers)) == len(classes):  # The user may keep 1 and 1.0 apart.
            classes = numbers
    return pd.Series(pd.Index(classes).take(labels.codes), name=target)


def _most_classes(n_rows: int) -> float:
    """Return the limit on classes. Under two rows each suggests a quantity or ID."""
    return min(MAX_CLASSES, max(_FEW_CLASSES, n_rows / 2))


def _too_many_classes(target: str, n_classes: int, n_rows: int) -> ValueError:
    cause = (
        f"the target, {shown(target)}, has {n_classes:,} different values in "
        f"{n_rows:,} rows, too many for classes (the limit is {MAX_CLASSES:,}, or "
        "half the rows)"
    )
    return ValueError(advised(cause, _OTHER_TARGET))


def _words_for_no_label(cells: pa.Table, target: str, texts: Texts) -> set[str]:
    """Return the labels, such as NA or None, that mean "missing" and not a class.

    They are classes unless the other labels are numbers, or yes and no. If the same
    word is a missing value in a numeric column, the user is asked.
    """
    labels = set(texts.distinct.drop_null().to_pylist())
    possible_markers = {label for label in labels if label.lower() in MAYBE_MISSING}
    others = {key(label) for label in labels - possible_markers}
    # Without them there would be just one class.
    if not possible_markers or len(others) < 2:
        return set()
    are_numbers = all(re.fullmatch(r"-?\d+", label) for label in others)
    if are_numbers or others <= YES_AND_NO:
        return possible_markers
    for name in cells.column_names:
        if name == target:
            continue
        if word := _marker_among_numbers(Texts.of(cells[name]), possible_markers):
            cause = f"{shown(word)} is a label in {shown(target)} but a missing value"
            advice = (
                f'give missing="{word}" if those rows have no label, or give the '
                "target to text= if it is a class"
            )
            raise ValueError(advised(f"{cause} in {shown(name)}", advice))
    return set()


def _marker_among_numbers(column: Texts, words: set[str]) -> str | None:
    """Return one of the words, if it stands in a column that otherwise has numbers."""
    present_words = [
        word for word in sorted(words) if column.distinct.index(word).as_py() >= 0
    ]
    if not present_words:
        return None
    sample = column.without(MISSING | MAYBE_MISSING).distinct[:SAMPLE].drop_null()
    by_convention = read_numbers(sample).values()
    are_numbers = any(pd.notna(numbers).all() for numbers in by_convention)
    return present_words[0] if are_numbers else None
