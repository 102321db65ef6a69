"""Find the columns of free text, and tell them from names, IDs and addresses.

Prose is recognised by its form: length, vocabulary and capitals. A column that could as
well hold titles or addresses counts as free text only if its words predict the class.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse

from umccm.core.arrays import Indices
from umccm.core.labels import rare_mask
from umccm.parsing.cells import Texts
from umccm.parsing.free_text import is_unspaced, words_of
from umccm.roles.columns import Column
from umccm.roles.patterns import FEW_ROWS_EACH, MANY_VALUES, NEARLY_ALL
from umccm.roles.sample import random_rows

# A column whose median text occurs in more rows than this holds categories.
MAX_ROWS_EACH = 3
SAMPLED_TEXTS = 300  # A column's form is judged from this many distinct texts.
SAMPLED_CHARACTERS = 500  # Each is truncated to this many characters.

# Limits on the mean number of words per text. Words with digits are not counted.
MIN_WORDS = 3  # Shorter texts stay categories, whose class rates say as much.
MAX_IN_NAMES = 5  # Only shorter texts can be names of people, firms or places.
MIN_IN_PROSE = 6  # Shorter texts are never free text by their form alone.
MAX_IN_ADDRESSES = 15  # Longer texts are never taken for addresses.
# In a script without spaces, this many letters count as a word. Chinese has fewer, and
# Thai more.
LETTERS_PER_WORD = 2.5

# Texts may be names or addresses if more than this share of their words are
# capitalised. German prose stays under a half.
CAPITALISED_SHARE = 0.6
# Short capitalised texts are names if their lengths' standard deviation ÷ mean is below
# this. Titles vary more.
SPREAD_OF_TITLES = 0.55
# In free text, at least this share of the words occur in several texts. The pieces of
# IDs hardly ever do.
MIN_RECURRING = 0.1

# Words are tested on up to this many texts of the rare classes, and as many others.
TESTED_TEXTS = 2000
# Words predict the class from this many standard errors, which chance gives about once
# in a hundred times. The encoding tests them again, out of fold.
MIN_EVIDENCE = 3.0

# Rows that share a text of at least this many characters are one case, entered twice.
MIN_LINKING_LENGTH = 40


@dataclass(frozen=True)
class Form:
    """How a sample of a column's distinct texts is written."""

    texts: list[str]

    @classmethod
    def of(cls, column: Texts) -> Self | None:
        """Sample a column's texts; return None if they are few, or mostly repeat."""
        if len(column.distinct) <= MANY_VALUES:
            return None
        if np.median(np.bincount(column.codes)) > MAX_ROWS_EACH:
            return None
        some = random_rows(len(column.distinct), SAMPLED_TEXTS)
        return cls([text for text in _beginnings(column, some) if text])

    @cached_property
    def _words(self) -> list[list[str]]:
        return [words_of(text) for text in self.texts]

    @cached_property
    def length(self) -> float:
        """The mean number of words. A token without spaces, such as a URL, is one."""
        n_words = 0.0
        for text, words in zip(self.texts, self._words, strict=True):
            n_unspaced = 0 if text.isascii() else sum(map(is_unspaced, words))
            n_spaced = sum(not _has_digit(word) for word in words) - n_unspaced
            n_words += min(n_spaced, len(text.split())) + n_unspaced / LETTERS_PER_WORD
        return n_words / max(len(self.texts), 1)

    @cached_property
    def has_words(self) -> bool:
        """Whether there are several words to a text, and other texts use them too."""
        if self.length < MIN_WORDS:
            return False
        n_texts = Counter(chain.from_iterable(map(set, self._words)))
        counts = np.array([n for word, n in n_texts.items() if not _has_digit(word)])
        return bool(counts[counts > 1].sum() >= MIN_RECURRING * counts.sum())

    @property
    def is_capitalised(self) -> bool:
        """Whether most words begin with a capital, and go on in lower case."""
        words = " ".join(self.texts).split()
        is_title = [word.istitle() for word in words if not _has_digit(word)]
        return sum(is_title) > CAPITALISED_SHARE * len(is_title)

    @property
    def is_numbered(self) -> bool:
        """Whether nearly every text has a number, as of a house or a postcode."""
        return sum(map(_has_digit, self.texts)) >= NEARLY_ALL * len(self.texts)

    @cached_property
    def is_prose(self) -> bool:
        """Whether the form alone shows free text."""
        if self.length < MIN_IN_PROSE or not self.has_words:
            return False
        may_be_address = self.is_capitalised or self.is_numbered
        return self.length > MAX_IN_ADDRESSES or not may_be_address

    @property
    def may_be_words(self) -> bool:
        """Whether to test its words against the labels. Names are never tested."""
        return self.has_words and not self._are_names

    @property
    def _are_names(self) -> bool:
        if self.length >= MAX_IN_NAMES or not self.is_capitalised:
            return False
        lengths = [len(words) for words in self._words]
        return bool(np.std(lengths) < SPREAD_OF_TITLES * np.mean(lengths))


def holds_words(texts: Texts, labels: Indices | None) -> bool:
    """Whether a column is free text: by its form or, given `labels`, by its words."""
    form = Form.of(texts)
    if form is None:
        return False
    if form.is_prose or labels is None:
        return form.is_prose
    return form.may_be_words and _words_predict_class(texts, labels)


def settle_words(column: Column, labels: Indices) -> None:
    """Give an undeclared column the kind "words" if it holds free text."""
    is_undeclared = not column.is_declared or column.is_only_categorical
    if not is_undeclared or column.kind != "category":
        return
    if column.file_cells is not None:
        # The file's reader has asked `holds_words`, and left only free text as written.
        is_text = column.written is not None
    else:
        texts = column.written or column.texts
        is_text = holds_words(texts, None if column.is_declared else labels)
    if is_text:
        column.kind = "words"


def _words_predict_class(texts: Texts, labels: Indices) -> bool:
    """Whether texts that share a word share their class, more than chance explains.

    All words are weighed together, as in short titles each is too rare to show much.
    """
    # Use one row per text: duplicates would inflate the evidence for its words.
    codes, first_rows = np.unique(texts.codes.astype(np.intp), return_index=True)
    is_rare = rare_mask(labels)[first_rows]
    sides = np.flatnonzero(is_rare), np.flatnonzero(~is_rare)
    some = np.concatenate(
        [side[random_rows(len(side), TESTED_TEXTS)] for side in sides]
    )
    residuals = is_rare[some] - is_rare[some].mean()
    has_word = _words_by_text(_beginnings(texts, codes[some]))
    # Two texts are tied by each word that they share, the less the commoner it is.
    ties = has_word @ sparse.diags(has_word.sum(axis=0) ** -0.5)
    self_ties = ties.power(2).sum(axis=1)
    agreement = np.sum((residuals @ ties) ** 2) - self_ties @ residuals**2
    squared_ties = (ties.T @ ties).power(2).sum() - self_ties @ self_ties
    error = residuals.var() * np.sqrt(2 * max(squared_ties, 0))
    return bool(error and agreement > MIN_EVIDENCE * error)


def _words_by_text(texts: list[str]) -> Any:
    """Return a sparse array, (texts, words), with a 1 where a text has a word."""
    words = [{w for w in words_of(text) if not _has_digit(w)} for text in texts]
    columns, distinct = pd.factorize(np.array([*chain.from_iterable(words)], object))
    rows = np.repeat(np.arange(len(texts)), [len(each) for each in words])
    cells = np.ones(len(rows)), (rows, columns)
    return sparse.csr_array(cells, (len(texts), len(distinct)))


def _beginnings(texts: Texts, some: Indices) -> list[str]:
    chosen = texts.distinct.take(some).fill_null("")
    return list(pc.utf8_slice_codeunits(chosen, 0, SAMPLED_CHARACTERS).to_pylist())


def _has_digit(text: str) -> bool:
    return not text.isalpha() and any(map(str.isdigit, text))


def shared_texts(texts: Any) -> Indices:
    """Number the long texts that a few rows share; the other rows get -1."""
    codes, distinct = pd.factorize(texts)
    is_long = np.fromiter(map(len, distinct), np.intp) >= MIN_LINKING_LENGTH
    # What many rows share is a standard phrase, which new rows will have too.
    is_link = is_long & (np.bincount(codes) <= FEW_ROWS_EACH)
    return np.where(is_link[codes], codes, -1)
