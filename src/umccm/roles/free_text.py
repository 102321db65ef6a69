"""Find the columns of free text, and tell them from names, codes and addresses.

Prose shows in its form. A column that may as well hold titles or addresses is taken
for words only if they bear on the class.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy.stats import hypergeom

from umccm.core.arrays import Bits, Indices
from umccm.parsing.cells import Texts
from umccm.parsing.free_text import is_unspaced, words_of
from umccm.roles.columns import Column
from umccm.roles.patterns import FEW_ROWS_EACH, MANY_VALUES, NEARLY_ALL
from umccm.roles.sample import random_rows

MOST_ROWS_EACH = (
    3  # of the median text. Texts that come back more often are categories.
)
SAMPLED_TEXTS = 300  # enough for the means that tell a column's form
SAMPLED_CHARACTERS = 500  # of each text

# The mean number of words in a text. Numbers, and codes with digits, are not counted.
LEAST_WORDS = 3  # With fewer, a category's class rates say as much.
MOST_IN_NAMES = 5  # Those of people, firms and places have fewer.
LEAST_IN_PROSE = 6
MOST_IN_ADDRESSES = 15
LETTERS_PER_WORD = 2.5  # where there are no spaces: Chinese has fewer, and Thai more

CAPITALISED_SHARE = 0.6  # of the words in names. German prose stays under a half.
# The spread of the texts' lengths ÷ their mean. Titles have more, and names have less.
SPREAD_OF_TITLES = 0.55
LEAST_RECURRING = 0.1  # of the words; the parts of codes hardly ever come back

TESTED_TEXTS = 2000  # of the rare classes, and as many of the commonest
MOST_CHANCE = 1e-4  # that any word goes with the class so closely by chance

# Two rows do not share so many characters by chance: they are one case, entered twice.
LEAST_LINKING_LENGTH = 40


@dataclass(frozen=True)
class Form:
    """How a sample of a column's distinct texts is written."""

    texts: list[str]

    @classmethod
    def of(cls, column: Texts) -> Self | None:
        """Return None if the texts are few, or mostly come back."""
        if len(column.distinct) <= MANY_VALUES:
            return None
        if np.median(np.bincount(column.codes)) > MOST_ROWS_EACH:
            return None
        some = random_rows(len(column.distinct), SAMPLED_TEXTS)
        return cls([text for text in _beginnings(column, some) if text])

    @cached_property
    def _words(self) -> list[list[str]]:
        return [words_of(text) for text in self.texts]

    @cached_property
    def length(self) -> float:
        """The mean number of words. What spaces do not part, such as a URL, is one."""
        n_words = 0.0
        for text, words in zip(self.texts, self._words, strict=True):
            n_unspaced = 0 if text.isascii() else sum(map(is_unspaced, words))
            n_spaced = sum(not _has_digit(word) for word in words) - n_unspaced
            n_words += min(n_spaced, len(text.split())) + n_unspaced / LETTERS_PER_WORD
        return n_words / max(len(self.texts), 1)

    @property
    def has_words(self) -> bool:
        """Whether there are several words to a text, and other texts use them too."""
        if self.length < LEAST_WORDS:
            return False
        n_texts = Counter(chain.from_iterable(map(set, self._words)))
        counts = np.array([n for word, n in n_texts.items() if not _has_digit(word)])
        return bool(counts[counts > 1].sum() >= LEAST_RECURRING * counts.sum())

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

    @property
    def is_prose(self) -> bool:
        """Whether the form alone shows free text."""
        if self.length < LEAST_IN_PROSE or not self.has_words:
            return False
        may_be_address = self.is_capitalised or self.is_numbered
        return self.length > MOST_IN_ADDRESSES or not may_be_address

    @property
    def may_be_words(self) -> bool:
        """Whether the labels are worth asking. Names are never learnt from unasked."""
        return self.has_words and not self._are_names

    @property
    def _are_names(self) -> bool:
        if self.length >= MOST_IN_NAMES or not self.is_capitalised:
            return False
        lengths = [len(words) for words in self._words]
        return bool(np.std(lengths) < SPREAD_OF_TITLES * np.mean(lengths))


def is_prose(texts: Texts) -> bool:
    """Whether a column is free text by its form alone."""
    form = Form.of(texts)
    return form is not None and form.is_prose


def settle_words(column: Column, labels: Indices) -> None:
    """If a column that the user has left to us holds free text, give it that kind."""
    is_open = not column.is_declared or column.is_only_categorical
    if not is_open or column.kind != "category":
        return
    texts = column.written or column.texts
    form = Form.of(texts)
    if form is None:
        return
    asks_labels = not (form.is_prose or column.is_declared) and form.may_be_words
    if form.is_prose or (asks_labels and _words_tell(texts, labels)):
        column.kind = "words"


def _words_tell(texts: Texts, labels: Indices) -> bool:
    """Whether some word goes with the rare classes, or against them, beyond chance."""
    # One row stands for each text. Its repeats would vouch for each of its words.
    codes, first_rows = np.unique(texts.codes.astype(np.intp), return_index=True)
    is_rare = labels[first_rows] != np.bincount(labels).argmax()
    (n_rare, in_rare), (n_common, in_common) = (
        _texts_by_word(texts, codes, side) for side in (is_rare, ~is_rare)
    )
    in_all = in_rare + in_common
    words = [word for word, n in in_all.items() if n > 1 and not _has_digit(word)]
    if not (words and n_rare and n_common):
        return False
    # Fisher's exact test. Many words share their counts, which are tested once.
    found, n_with = np.array(list({(in_rare[word], in_all[word]) for word in words})).T
    by_chance = hypergeom(n_rare + n_common, n_rare, n_with)
    chances = np.minimum(by_chance.cdf(found), by_chance.sf(found - 1))
    return bool(chances.min() * len(words) < MOST_CHANCE)


def _texts_by_word(
    texts: Texts, codes: Indices, is_wanted: Bits
) -> tuple[int, Counter[str]]:
    """Sample some texts; return their number, and how many of them have each word."""
    some = codes[is_wanted][random_rows(int(is_wanted.sum()), TESTED_TEXTS)]
    words = (set(words_of(text)) for text in _beginnings(texts, some))
    return len(some), Counter(chain.from_iterable(words))


def _beginnings(texts: Texts, some: Indices) -> list[str]:
    chosen = texts.distinct.take(some).fill_null("")
    return list(pc.utf8_slice_codeunits(chosen, 0, SAMPLED_CHARACTERS).to_pylist())


def _has_digit(text: str) -> bool:
    return not text.isalpha() and any(map(str.isdigit, text))


def shared_texts(texts: Any) -> Indices:
    """Number the long texts that a few rows share; the other rows get -1."""
    codes, distinct = pd.factorize(texts)
    is_long = np.fromiter(map(len, distinct), np.intp) >= LEAST_LINKING_LENGTH
    # What many rows share is a standard phrase, which new rows will have too.
    is_link = is_long & (np.bincount(codes) <= FEW_ROWS_EACH)
    return np.where(is_link[codes], codes, -1)
