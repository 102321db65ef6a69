"""The terms of a column of free text: its words, and its pairs of adjacent words.

The counts are those of scikit-learn's ``CountVectorizer``. But a pair is found by the
numbers of its words, and never spelt out, which is several times as quick.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from umccm.core.arrays import Indices
from umccm.core.parts import Part, require, require_positions
from umccm.parsing.free_text import is_unspaced, spaced

# Past these limits, the terms that are in the most texts are kept.
MAX_WORDS = 50_000
MAX_PAIRS = 50_000
MIN_TEXTS = 2  # A term of one text teaches nothing, and may be somebody's name.
SAMPLED_WORDS = 1_500_000  # Pairs are chosen from texts with this many words in all.
BATCH_CHARACTERS = 1_000_000  # This many are tokenised at a time, to bound the memory.
UNKNOWN = -1  # the number of a word that is not in the vocabulary


class NumberedTexts(NamedTuple):
    """A batch of texts, end to end, with a number in place of each word."""

    numbers: Any
    lengths: Indices  # of each text, in words

    @property
    def rows(self) -> Indices:
        """The text that each word is in."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def pairs(self, n_words: int) -> tuple[Indices, Indices]:
        """Return the row and the code of each two known words that are adjacent."""
        rows, first, second = self.rows, self.numbers[:-1], self.numbers[1:]
        is_pair = (rows[:-1] == rows[1:]) & (first != UNKNOWN) & (second != UNKNOWN)
        codes = first[is_pair].astype(np.intp) * n_words + second[is_pair]
        return rows[1:][is_pair], codes


@dataclass(frozen=True)
class Vocabulary(Part):
    """The known terms. They are numbered through the words, and then the pairs."""

    tag = "vocabulary"
    words: list[str]  # sorted
    pairs: Indices  # ascending; first word's number × number of words + second's

    @classmethod
    def learn(cls, texts: Iterable[str]) -> tuple[Self, Any]:
        """Choose the terms, without labels. Also return their counts in each text."""
        number_of: dict[str, int] = defaultdict(count().__next__)
        batches = list(_numbered(texts, number_of.__getitem__))
        words = _commonest_words(batches, list(number_of))
        new_numbers = np.full(len(number_of), UNKNOWN, np.int32)
        new_numbers[[number_of[word] for word in words]] = np.arange(len(words))
        for batch in batches:
            batch.numbers[:] = new_numbers[batch.numbers]
        vocabulary = cls(words, _commonest_pairs(batches, len(words)))
        counts = [vocabulary._counted(batch) for batch in batches]
        return vocabulary, sparse.vstack(counts, "csr")

    def __len__(self) -> int:
        return len(self.words) + len(self.pairs)

    def counts_in_batches(self, texts: Iterable[str]) -> Iterator[Any]:
        """Yield sparse matrices of (texts, terms), for a run of the texts each."""
        for batch in _numbered(texts, lambda word: self._number_of.get(word, UNKNOWN)):
            yield self._counted(batch)

    def _counted(self, batch: NumberedTexts) -> Any:
        pair_rows, codes = batch.pairs(len(self.words))
        pair_numbers = self._pair_index.get_indexer(codes)
        pair_terms = np.where(pair_numbers < 0, UNKNOWN, pair_numbers + len(self.words))
        rows = np.concatenate([batch.rows, pair_rows])
        terms = np.concatenate([batch.numbers, pair_terms])
        is_known = terms != UNKNOWN
        return _counts(rows[is_known], terms[is_known], (len(batch.lengths), len(self)))

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    @cached_property
    def _pair_index(self) -> pd.Index:
        index = pd.Index(self.pairs)
        index.get_indexer(self.pairs[:1])  # Threads must not share it half built.
        return index

    def spelt(self, term: int) -> str:
        """Return a term as a reader would write it."""
        if term < len(self.words):
            return self.words[term] or "(no text)"
        numbers = divmod(self.pairs[term - len(self.words)], len(self.words))
        pair = [self.words[number] for number in numbers]
        return ("" if all(map(is_unspaced, pair)) else " ").join(pair)

    def check(self) -> None:
        require(isinstance(self.words, list) and self.words, "words")
        require(all(type(word) is str for word in self.words), "words")
        require_positions(self.pairs, len(self.words) ** 2)
        require((np.diff(self.pairs) > 0).all(), "order of pairs")


def _numbered(
    texts: Iterable[str], number_of: Callable[[str], int]
) -> Iterator[NumberedTexts]:
    """Yield the words of `words_of` as numbers, for some texts at a time.

    Arrow does the splitting, so that Python sees only each batch's distinct words.
    """
    for batch in _batches(texts):
        # Arrow splits "" into one empty word, which stands for a missing text. A text
        # that is not missing, but has no words, must get none: it becomes a null.
        lines = [(spaced(text) or None) if text else "" for text in batch]
        split = pc.ascii_split_whitespace(pa.array(lines, pa.string()))
        words = split.values.dictionary_encode()
        distinct = words.dictionary.to_numpy(zero_copy_only=False)
        numbers = np.fromiter(map(number_of, distinct), np.int32)
        lengths = np.diff(split.offsets.to_numpy())
        yield NumberedTexts(numbers[words.indices.to_numpy()], lengths)


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    n_characters = 0
    for text in texts:
        if n_characters >= BATCH_CHARACTERS:
            yield batch
            batch, n_characters = [], 0
        batch.append(text)
        n_characters += len(text)
    yield batch


def _counts(rows: Indices, terms: Indices, shape: tuple[int, int]) -> Any:
    """Return how often each row has each term, as a CSR matrix."""
    n_rows, n_terms = shape
    cells, counts = np.unique(rows * n_terms + terms, return_counts=True)
    starts = cells.searchsorted(np.arange(n_rows + 1) * n_terms)
    stored = counts.astype(np.float32), cells % n_terms, starts
    return sparse.csr_matrix(stored, shape)


def _commonest_words(batches: Sequence[NumberedTexts], words: list[str]) -> list[str]:
    n_texts = np.zeros(len(words), np.intp)
    for batch in batches:
        counts = _counts(batch.rows, batch.numbers, (len(batch.lengths), len(words)))
        np.add.at(n_texts, counts.indices, 1)
    # Ties go by the alphabet, so that the order of the rows plays no part.
    repeated = sorted(np.flatnonzero(n_texts >= MIN_TEXTS), key=words.__getitem__)
    return [words[repeated[i]] for i in _commonest(n_texts[repeated], MAX_WORDS)]


def _commonest_pairs(batches: Sequence[NumberedTexts], n_words: int) -> Indices:
    stride = 1 + sum(len(batch.numbers) for batch in batches) // SAMPLED_WORDS
    pair_codes, first_row = [], 0
    for batch in batches:
        rows, codes = batch.pairs(n_words)
        is_sampled = (first_row + rows) % stride == 0
        shape = len(batch.lengths), n_words**2
        pair_codes.append(_counts(rows[is_sampled], codes[is_sampled], shape).indices)
        first_row += len(batch.lengths)
    codes, n_texts = np.unique(np.concatenate(pair_codes), return_counts=True)
    return codes[_commonest(n_texts, MAX_PAIRS)].astype(np.intp)


def _commonest(n_texts: Indices, max_terms: int) -> Indices:
    """Return the ascending positions of the terms that are in the most texts."""
    repeated = np.flatnonzero(n_texts >= MIN_TEXTS)
    return np.sort(repeated[np.argsort(-n_texts[repeated], kind="stable")[:max_terms]])
