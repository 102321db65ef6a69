"""How each column was distributed in training, in a few bins, to measure drift from.

Every column has the same number of bins, and its last is for missing values.

- A number's bin 0 has training's least value and all below it. Bins 1 to 9 end at the
  deciles, and bin 10 has all above the ninth.
- A category's bins 0 to 9 have its commonest values, and bin 10 all the others.
- A free text's bin is the share of its words that were not common in training, in
  tenths. Another language, or another kind of message, has more of those.

Where most rows have one number, often 0, the deciles tell nothing of the other numbers.
Those are the column's *remainder*, and have bins of their own.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import numpy as np
from scipy import sparse

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.parts import Part, require, require_array, require_positions
from umccm.encoding.dates import DatePart
from umccm.parsing.categories import UNKNOWN
from umccm.parsing.dates import DAY
from umccm.parsing.free_text import words_of
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

N_EDGES = 11  # the minimum, the nine deciles and the maximum
N_COMMON = 10  # At most this many categories have bins of their own.
OTHER = 10  # the bin of the other categories
MISSING = 11  # the bin of missing values
N_BINS = 12

# A category gets a bin only if it has this share of the rows, and this many rows. The
# share of a rarer one is mostly noise.
MIN_COMMON_SHARE = 0.02
MIN_COMMON_ROWS = 10

WATCHED_CHARACTERS = 300  # Only this many characters at the start of a text are binned.

MEDIAN = N_EDGES // 2  # its position among the edges
# A column gets a remainder if more than this share of its values are one number. That
# number is then the median, which makes it quick to find.
MIN_DOMINANT_SHARE = 0.5

# A number is on an edge if they differ by less than both of these shares: of the edge,
# which allows for rounding to float32; and of the narrowest bin.
EDGE_TOLERANCE = float(np.finfo(np.float32).eps)
MAX_TOLERANCE_OF_A_BIN = 0.01

_NO_CODE = -2  # fills the bins that no category has; unlike -1, no row has this code
_MAX_STORED_ROWS = 1e15  # A file that claims more rows is refused as damaged.


def watched_columns(schema: Schema) -> Indices:
    """Return the columns checked for drift: not time and groups, which must change."""
    is_watched = np.isin(schema.kinds, ["number", "date", "category"])
    columns = np.flatnonzero(is_watched)
    return np.asarray(columns[columns != schema.grouped_by])


def is_span(schema: Schema, column: int) -> bool:
    """Whether a column is a date that is compared as days from the row's time."""
    has_calendar_time = schema.has_time and schema.time_is_date
    return schema.kinds[column] == "date" and has_calendar_time


def watched_numbers(schema: Schema, values: Values, columns: Indices) -> Floats:
    """Return number and date columns as (columns, rows), with spans in days."""
    cells = values.select(columns)
    numbers = (cells.toarray() if sparse.issparse(cells) else cells).T.astype(float)
    for position, column in enumerate(columns.tolist()):
        if is_span(schema, column):
            numbers[position] = DatePart.span(schema, column)(values) / DAY
    return np.asarray(numbers)


def snapped(numbers: Floats, edges: Floats) -> Floats:
    """Put the numbers that differ from an edge only by rounding on that edge.

    In a column of few values, whole bins would otherwise move with the column's type.
    """
    distinct = np.unique(edges)
    narrowest = np.diff(distinct).min(initial=np.inf)
    tolerances = np.minimum(
        EDGE_TOLERANCE * np.abs(distinct), MAX_TOLERANCE_OF_A_BIN * narrowest
    )
    midpoints = distinct[:-1] / 2 + distinct[1:] / 2
    nearest = midpoints.searchsorted(numbers)
    is_on_edge = np.abs(numbers - distinct[nearest]) <= tolerances[nearest]
    return np.where(is_on_edge, distinct[nearest], numbers)


def number_bins(numbers: Floats, edges: Floats) -> Indices:
    """Return each number's bin. A bin includes its upper edge, and the top has none."""
    return np.where(np.isnan(numbers), MISSING, edges[:-1].searchsorted(numbers))


def category_bins(codes: Indices, common: Indices, is_missing: Bits) -> Indices:
    """Return each code's bin, given the codes that have bins of their own."""
    bins = np.full(len(codes), OTHER)
    for number, code in enumerate(common):
        bins[codes == code] = number
    bins[is_missing] = MISSING
    return bins


def shares_of_present(shares: Floats) -> Floats:
    """Return the bins' shares among the values that are not missing; or all zeros."""
    present = shares[:MISSING]
    return np.asarray(present / (present.sum() or 1))


@dataclass(frozen=True)
class Remainders(Part):
    """The bins of columns that are mostly one number, which is binned as missing."""

    tag = "remainders"
    positions: Indices  # among the measured columns of `Distributions`
    edges: Floats  # (positions, N_EDGES)
    shares: Floats  # (positions, N_BINS)

    @classmethod
    def learn(cls, numbers: Floats, medians: Floats) -> Self:
        """Find such columns among `numbers`, which is (columns, rows), and bin them."""
        is_median = numbers == medians[:, None]
        n_at_median = is_median.sum(axis=1)
        n_present = np.count_nonzero(~np.isnan(numbers), axis=1)
        is_dominated = n_at_median > MIN_DOMINANT_SHARE * n_present
        positions = np.flatnonzero(is_dominated & (n_at_median < n_present))
        remainders = np.where(is_median[positions], np.nan, numbers[positions])
        edges, counts = _count_numbers(remainders)
        return cls(positions, edges, counts / numbers.shape[1])

    def check(self, n_measured: int) -> None:
        n_columns = require_positions(self.positions, n_measured)
        require_array(self.edges, float, n_columns, N_EDGES)
        require_array(self.shares, float, n_columns, N_BINS)
        require(((self.shares >= 0) & (self.shares <= 1)).all(), "remainders")


@dataclass(frozen=True)
class Wording(Part):
    """The bins of a column of free text."""

    tag = "wording"
    column: int
    common: list[str]  # the words that many of the texts have
    shares: Floats  # (N_BINS,)

    @classmethod
    def learn(cls, column: int, texts: Iterable[str]) -> Self:
        """Find the common words of a sample, and bin its texts."""
        tokenised = _watched_words(texts)
        n_texts = Counter(chain.from_iterable(map(set, tokenised)))
        min_texts = max(MIN_COMMON_ROWS, MIN_COMMON_SHARE * sum(map(bool, tokenised)))
        common = sorted(word for word, n in n_texts.items() if n >= min_texts)
        counts = np.bincount(_text_bins(tokenised, common), minlength=N_BINS)
        return cls(column, common, counts / len(tokenised))

    def bins(self, texts: Iterable[str]) -> Indices:
        """Return each text's bin."""
        return _text_bins(_watched_words(texts), self.common)

    def check(self, schema: Schema) -> None:
        require(type(self.column) is int and self.column in schema.worded, "wording")
        require(all(type(word) is str for word in self.common), "wording")
        require_array(self.shares, float, N_BINS)
        require(((self.shares >= 0) & (self.shares <= 1)).all(), "wording")


def _watched_words(texts: Iterable[str]) -> list[list[str]]:
    return [words_of(text[:WATCHED_CHARACTERS]) if text else [] for text in texts]


def _text_bins(texts: list[list[str]], common: list[str]) -> Indices:
    """Bin texts by their share of uncommon words. One without words is missing."""
    is_common = set(common).__contains__
    bins = np.full(len(texts), MISSING)
    for row, words in enumerate(texts):
        if words:
            bins[row] = round(OTHER * (1 - sum(map(is_common, words)) / len(words)))
    return bins


@dataclass(frozen=True)
class Distributions(Part):
    """The share of a sample of the training rows in each bin of each watched column."""

    tag = "distributions"
    measured: Indices  # the numbers' and dates' positions among the user's columns
    edges: Floats  # (measured, N_EDGES)
    categorical: Indices  # the categories' positions
    common: Indices  # (categorical, N_COMMON): the codes that have bins
    shares: Floats  # (measured and then categorical, N_BINS)
    n_sampled: float  # effective rows
    n_rows: int  # in training
    remainders: Remainders | None = None  # A file of format 2 has none.
    wordings: list[Wording] = field(default_factory=list)  # of the free texts

    @classmethod
    def learn(
        cls, schema: Schema, sample: Values, n_sampled: float, n_rows: int
    ) -> Self:
        """Bin the watched columns of a sample."""
        columns = watched_columns(schema)
        is_category = np.isin(columns, schema.categorical)
        measured = columns[~is_category]
        categorical = columns[is_category]
        numbers = watched_numbers(schema, sample, measured)
        edges, number_counts = _count_numbers(numbers)
        common, category_counts = _count_categories(schema, sample, categorical)
        shares = np.concatenate([number_counts, category_counts]) / len(sample)
        remainders = Remainders.learn(numbers, edges[:, MEDIAN])
        wordings = [Wording.learn(j, sample[j]) for j in schema.worded.tolist()]
        return cls(
            measured,
            edges,
            categorical,
            common,
            shares,
            n_sampled,
            n_rows,
            remainders,
            wordings,
        )

    def remainder(self, i: int) -> tuple[Floats, Floats] | None:
        """Return the edges and the shares of the `i`th measured column's remainder."""
        if self.remainders is None or i not in self.remainders.positions:
            return None
        position = self.remainders.positions.tolist().index(i)
        return self.remainders.edges[position], self.remainders.shares[position]

    def most_of_any_other(self, i: int) -> float:
        """Return the largest share that a value without a bin can have had.

        `i` is a position in `categorical`.
        """
        shares = self.shares[len(self.measured) + i]
        if (self.common[i] != _NO_CODE).all():  # It was no commoner than the last.
            return float(min(shares[N_COMMON - 1], shares[OTHER]))
        enough_for_a_bin = max(MIN_COMMON_SHARE, MIN_COMMON_ROWS / self.n_sampled)
        return float(min(enough_for_a_bin, shares[OTHER]))

    def check(self, schema: Schema) -> None:
        n_measured = require_positions(self.measured, len(schema.kinds))
        n_categorical = require_positions(self.categorical, len(schema.kinds))
        require(np.isin(self.measured, schema.measured).all(), "distributions")
        require_array(self.edges, float, n_measured, N_EDGES)
        require_array(self.common, np.intp, n_categorical, N_COMMON)
        require_array(self.shares, float, n_measured + n_categorical, N_BINS)
        for column, codes in zip(self.categorical, self.common, strict=True):
            require(schema.kinds[column] == "category", "distributions")
            require(codes.max() < len(schema.categories[column]), "distributions")
        require(((self.shares >= 0) & (self.shares <= 1)).all(), "distributions")
        require(0 < self.n_sampled < _MAX_STORED_ROWS, "distributions")
        require(0 < self.n_rows < _MAX_STORED_ROWS, "distributions")
        if self.remainders is not None:
            Remainders.check(self.remainders, n_measured)
        for wording in self.wordings:
            Wording.check(wording, schema)


def _count_categories(
    schema: Schema, sample: Values, columns: Indices
) -> tuple[Indices, Floats]:
    """Return each column's common codes, and the rows in each of its bins."""
    common = np.full((len(columns), N_COMMON), _NO_CODE, np.intp)
    counts = np.zeros((len(columns), N_BINS))
    min_rows = max(MIN_COMMON_ROWS, MIN_COMMON_SHARE * len(sample))
    for i, column in enumerate(columns.tolist()):
        codes = sample[column]
        rows_of_code = np.bincount(codes[codes != UNKNOWN], minlength=1)
        missing_code = schema.known[
            schema.categorical.searchsorted(column)
        ].missing_code
        if missing_code != UNKNOWN:  # It has its own bin, and must not get another.
            counts[i, MISSING] = rows_of_code[missing_code]
            rows_of_code[missing_code] = 0

        frequent = np.flatnonzero(rows_of_code >= min_rows)
        chosen = frequent[np.argsort(-rows_of_code[frequent], kind="stable")[:N_COMMON]]
        common[i, : len(chosen)] = chosen
        counts[i, : len(chosen)] = rows_of_code[chosen]
    counts[:, OTHER] = len(sample) - counts.sum(axis=1)
    return common, counts


def _count_numbers(numbers: Floats) -> tuple[Floats, Floats]:
    """Return each column's edges, and the rows in each of its bins.

    It sorts once for both, which is quicker than taking quantiles and then binning.
    """
    n_columns, n_rows = numbers.shape
    ascending = np.sort(numbers, axis=1)  # NaN comes last.
    n_present = np.count_nonzero(~np.isnan(ascending), axis=1, keepdims=True)
    last_present = (n_present - 1).clip(0)
    ranks = np.arange(N_EDGES) * last_present // (N_EDGES - 1)
    edges = np.nan_to_num(np.take_along_axis(ascending, ranks, axis=1))  # 0 if empty

    # The rows in each bin and in all those before it.
    totals = np.empty((n_columns, N_BINS))
    for i in range(n_columns):
        totals[i, : N_EDGES - 1] = ascending[i].searchsorted(edges[i, :-1], "right")
    totals[:, N_EDGES - 1] = n_present[:, 0]
    totals[:, MISSING] = n_rows
    return edges, np.diff(totals, prepend=0)
