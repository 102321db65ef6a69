"""Evidence on whether a column identifies *units*, such as patients or schools.

`units` weighs this evidence, and chooses among the candidates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats, Indices, Points
from umccm.roles import names, patterns, recognition
from umccm.roles.columns import Column
from umccm.roles.patterns import (
    FEW_ROWS_EACH,
    MANY_VALUES,
    NEARLY_ALL,
    UNEVEN_NUMBERING,
)
from umccm.roles.resemblance import Resemblance, class_resemblance
from umccm.roles.sample import Sample, rows_by_value, sample_size

# A column is not a unit if one value has more than this share of the rows. Such a value
# is a default, such as 0.
MAX_SHARE = 0.25
# An ordinal column with at most this many values may be a percentile or a factor of an
# experiment. Those have equally many rows per value too, without being units.
MAX_LEVELS = 100
# Evenly spread numbers are taken for group IDs only if they average at most this many
# rows each. Counts and scores repeat more often.
FEW_ROWS_FOR_A_NUMBER = 10
# Up to this many consecutive codes may be a fixed list, such as of states or trades.
# More are taken for things that were numbered as they came, so new ones will come.
MAX_LISTED_CODES = 75
# A sample keeps about this many rows of each value. More would leave room for fewer
# values, which are easier to tell apart, and so would overstate a leak. The second
# number applies if the values' traits identify each of them anyway.
SAMPLED_ROWS_EACH = 5
SAMPLED_ROWS_EACH_IF_TOLD_APART = 20
# Another column with at least this likeness is a *trait* of the unit: nearly constant
# within it, as a patient's sex is.
TRAIT_LIKENESS = 0.9
# Whether values recur is judged only if the time has at least this many distinct
# values. Fewer suggest a study's scheduled visits, at which every subject returns.
MIN_INSTANTS = 40
# Values *recur* if at least this share of the late rows have one that early rows had.
RETURNING_SHARE = 0.5


@dataclass
class Candidate:
    """A column whose values repeat, and a sample that has several rows of each."""

    column: Column
    sample: Sample
    time: Column | None

    @classmethod
    def of(
        cls, column: Column, table_sample: Sample, labels: Indices, time: Column | None
    ) -> Self:
        """Make a candidate, with a sample of rows in which the column's values repeat.

        `table_sample` is a random sample of the table, and `labels` are those of the
        whole table. A small table needs no new sample.
        """
        max_rows = sample_size(len(table_sample.columns))
        n_rows = len(labels)
        if n_rows <= max_rows:
            is_present = column.codes[table_sample.rows] >= 0  # -1 is a missing value.
            return cls(column, table_sample.where(is_present), time)
        rng = np.random.default_rng(0)  # Roles must not depend on `random_state`.
        rows = rows_by_value(column.codes, max_rows, SAMPLED_ROWS_EACH, rng)
        return cls(column, Sample.of(table_sample.columns, labels, rows), time)

    @cached_property
    def values(self) -> Floats:
        """Its cells in the sample."""
        return self.column.cells(self.sample.rows)

    @cached_property
    def codes(self) -> Indices:
        """The sampled rows' codes: in numeric order, or in random order for text."""
        if self.column.numbers is not None:
            return np.unique(self.values, return_inverse=True)[1]
        exact = self.column.codes[self.sample.rows]
        distinct, codes = np.unique(exact, return_inverse=True)
        return np.random.default_rng(0).permutation(len(distinct))[codes]

    @cached_property
    def sizes(self) -> Indices:
        """The number of rows with each value, in the whole table."""
        return patterns.sizes_of(self.column.codes)

    @cached_property
    def resemblance(self) -> Resemblance:
        return class_resemblance(self.codes, self.sample.is_rare)

    @cached_property
    def has_one_class_each(self) -> bool:
        return patterns.one_class_each(self.codes, self.sample.labels)

    @cached_property
    def has_one_rare_row_each(self) -> bool:
        """Whether it may hold many IDs, each with at most one rare event."""
        if len(self.sizes) <= MANY_VALUES:
            return False
        is_once = patterns.one_rare_row_each(self.codes, self.sample.is_rare)
        return is_once and (self._may_be_ids or self.is_named)

    @property
    def is_ordinal(self) -> bool:
        """Whether it is ordinal: nearby numbers have similar class rates."""
        return self.column.numbers is not None and not self.resemblance.is_individual

    @cached_property
    def is_measurement(self) -> bool:
        """Whether it is ordinal, and has a peak or a monotonic link to the class."""
        if not self.is_ordinal or self._numbers_small_groups:
            return False
        if patterns.has_histogram_shape(np.bincount(self.codes)):
            return True
        is_predictive = patterns.ranks_a_class(self.values, self.sample.labels)
        return is_predictive and self.resemblance.has_slope

    @cached_property
    def is_named(self) -> bool:
        """Whether it is named like an ID, and its values do not contradict that."""
        if not names.names_an_identifier(self.column.heading):
            return False
        if len(self.sizes) <= MANY_VALUES and not self.has_one_class_each:
            return False  # A `region_id` with a dozen values is an ordinary category.
        return not self.is_measurement

    @cached_property
    def may_matter(self) -> bool:
        """Whether it has many values, none common, whose rows share their class."""
        has_many_values = len(self.sizes) > MANY_VALUES
        has_no_common_value = self.sizes.max() <= MAX_SHARE * self.sizes.sum()
        return bool(
            has_many_values and has_no_common_value and self.resemblance.is_alike
        )

    @cached_property
    def design(self) -> str | None:
        """The sign that rows were collected unit by unit, for a message; or None."""
        if self.has_one_rare_row_each:
            return "hardly any of its many values has two rare rows"
        if not self.may_matter:
            return None
        if self.has_one_class_each and not self.is_ordinal:
            return "each of its many values has rows of one class only"
        if self.is_ordinal and names.names_a_measurement(self.column.heading):
            return None
        if patterns.are_equally_many(self.sizes) and not self._may_be_a_factor:
            return "each of its many values has equally many rows"
        if self.has_one_class_each and self._numbers_small_groups:
            return "it numbers groups of rows of one class"
        return None

    @cached_property
    def hint(self) -> str | None:
        """A weaker sign of a unit, which counts if none has a stronger; or None."""
        if self.may_matter and self._may_be_ids:
            if self._has_visits:
                return "another column tells apart the rows of each of its many values"
            if self._is_numbering:
                return "it numbers many things, whose rows share their class"
        return "its name is that of an identifier" if self.is_named else None

    @property
    def _may_be_ids(self) -> bool:
        """Whether it is text, or numbers that are spread as sequential IDs are."""
        return self.column.numbers is None or self._is_sequential

    @property
    def _has_visits(self) -> bool:
        """Whether another column, such as a year, tells each value's rows apart."""
        if self.is_ordinal and not self._numbers_small_groups:
            return False
        if patterns.are_equally_many(self.sizes):
            return False  # `design` has taken it for a factor of an experiment.
        return any(
            patterns.one_row_each_visit(self.codes, pd.factorize(ranks)[0])
            for ranks in self.others.T
        )

    @property
    def _is_numbering(self) -> bool:
        """Whether it is many numbers, each with an effect of its own."""
        is_number = self.column.numbers is not None and not self.is_ordinal
        return is_number and len(self.sizes) > MAX_LISTED_CODES

    @property
    def may_number_by_class(self) -> bool:
        """Whether it looks ordinal, but may be unit IDs assigned class by class."""
        if not self.is_ordinal or names.names_a_measurement(self.column.heading):
            return False
        return self._numbers_small_groups and self.likeness >= TRAIT_LIKENESS

    @property
    def _may_be_a_factor(self) -> bool:
        """Whether an experiment or a percentile could explain its equal row counts."""
        if self.sizes.mean() > FEW_ROWS_EACH:
            return self.is_ordinal or self.likeness < TRAIT_LIKENESS
        has_few_levels = self.is_ordinal and len(self.sizes) <= MAX_LEVELS
        return has_few_levels and not self.has_one_class_each

    @property
    def _numbers_small_groups(self) -> bool:
        """Whether it looks like sequential IDs, with a few rows each."""
        return bool(self.sizes.mean() <= FEW_ROWS_FOR_A_NUMBER) and self._is_sequential

    @cached_property
    def _is_sequential(self) -> bool:
        """Whether it looks like sequential IDs: evenly spread, and dense."""
        is_even = patterns.is_even(self.values, tolerated=UNEVEN_NUMBERING)
        return is_even and patterns.has_too_few_ties(
            self.column.values.dropna().unique()
        )

    @cached_property
    def others(self) -> Points:
        """The ranks of the other descriptive columns, (sampled rows, columns)."""
        return self.sample.describing_ranks([self.column, self.time])

    @cached_property
    def _likenesses(self) -> Floats:
        return recognition.likenesses(self.codes, self.others)

    @property
    def likeness(self) -> float:
        """The highest of `recognition.likenesses` over the other columns; 0 to 1."""
        return float(self._likenesses.max(initial=0))

    @property
    def _traits_identify_values(self) -> bool:
        """Whether its traits identify nearly every value, as a school's means do."""
        traits = self.others[:, self._likenesses >= TRAIT_LIKENESS]
        if not traits.size:
            return False
        n_combinations = len(np.unique(traits, axis=0))
        return bool(n_combinations >= NEARLY_ALL * (self.codes.max() + 1))

    @property
    def is_numeric_id(self) -> bool:
        """Whether it holds numeric IDs of things that have traits, such as schools.

        Such IDs would get class rates, which new things will lack.
        """
        is_nominal_number = (
            self.column.numbers is not None and self.resemblance.is_individual
        )
        return is_nominal_number and self.may_matter and self.likeness >= TRAIT_LIKENESS

    def lies_within(self, other: Self) -> bool:
        """Whether rows that share its value share `other`'s too, as pupils a school."""
        outer = other.column.codes[self.sample.rows] + 1  # -1 is a missing value.
        cells = pd.factorize(self.codes.astype(np.int64) * (outer.max() + 1) + outer)[0]
        return patterns.n_pairs(cells) >= NEARLY_ALL * patterns.n_pairs(self.codes)

    @property
    def may_be_given_away(self) -> bool:
        """Whether the forest test of `is_given_away` is worth its time."""
        if not self.may_matter or (self.is_ordinal and not self._is_sequential):
            return False
        return self.likeness >= recognition.MIN_LIKENESS

    def is_given_away(self) -> bool:
        """Test with a small forest whether the other columns leak its values."""
        rows_each = (
            SAMPLED_ROWS_EACH_IF_TOLD_APART
            if self._traits_identify_values
            else SAMPLED_ROWS_EACH
        )
        n_rows = len(self.column.codes)
        return recognition.is_given_away(
            self.codes, self.others, self.sample.is_rare, n_rows, rows_each
        )

    @cached_property
    def returning_share(self) -> float:
        """The share of late rows whose value early rows had; NaN if unknown."""
        if self.time is None or self.time.numbers is None:
            return np.nan
        if len(np.unique(self.time.cells(self.sample.rows))) < MIN_INSTANTS:
            return np.nan
        is_known = (self.column.codes >= 0) & ~np.isnan(self.time.numbers)
        codes, seconds = self.column.codes[is_known], self.time.numbers[is_known]
        return patterns.returning_share(codes, seconds)

    @property
    def recurs(self) -> bool:
        """Whether its values recur, so that no estimate for new units is needed.

        One is still needed if each value has one class: for a known value, the class is
        known without a model.
        """
        return self.returning_share >= RETURNING_SHARE and not self.has_one_class_each
