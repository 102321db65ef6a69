"""What the values say of a column that may name units, such as patients or schools."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from umccm.core.arrays import Floats, Indices, Points
from umccm.roles import names, patterns, recognition
from umccm.roles.columns import Column
from umccm.roles.patterns import FEW_ROWS_EACH, MANY_VALUES, NEARLY_ALL
from umccm.roles.resemblance import Resemblance, class_resemblance
from umccm.roles.sample import Sample, most_rows, rows_by_value

# A value with more of the rows than this is a default, such as 0, and no unit.
MOST_SHARE = 0.25
MOST_LEVELS = 100  # No experiment has more of one factor; nor has a percentile.
FEW_ROWS_FOR_A_NUMBER = 10  # With so few each, numbers are hardly counts or scores.
# A sample leaves each value so many rows. More would mean fewer values, and among a few
# any is easily told from the rest; but that does no harm where each is told anyway.
SAMPLED_ROWS_EACH = 5
SAMPLED_ROWS_EACH_IF_TOLD_APART = 20
UNEVEN_NUMBERING = 0.15  # Early subjects may have more rows; a peak is more uneven yet.
TRAIT_LIKENESS = 0.9  # A column that is as constant within a unit is one of its traits.
LEAST_INSTANTS = 40  # A time with so many is a stream of events, not a study's waves.
RETURNING_SHARE = 0.5  # of late rows have a value that early rows had, if values return


@dataclass
class Candidate:
    """A column whose values repeat, and a sample that has several rows of each."""

    column: Column
    sample: Sample
    time: Column | None

    @classmethod
    def of(
        cls, column: Column, table: Sample, labels: Indices, time: Column | None
    ) -> Self:
        """Draw its rows, unless the sample `table` has all of them already."""
        most = most_rows(len(table.columns))
        if len(labels) <= most:
            return cls(column, table.where(column.codes[table.rows] >= 0), time)
        rows = rows_by_value(
            column.codes, most, SAMPLED_ROWS_EACH, np.random.default_rng(0)
        )
        return cls(column, Sample.of(table.columns, labels, rows), time)

    @cached_property
    def values(self) -> Floats:
        """Its cells in the sample."""
        return self.column.cells(self.sample.rows)

    @cached_property
    def codes(self) -> Indices:
        """Of the sample's rows. They rise with a number, and are random for a text."""
        if self.column.numbers is not None:
            return np.unique(self.values, return_inverse=True)[1]
        exact = self.column.codes[self.sample.rows]
        distinct, codes = np.unique(exact, return_inverse=True)
        return np.random.default_rng(0).permutation(len(distinct))[codes]

    @cached_property
    def sizes(self) -> Indices:
        """The rows of each value, in the whole table."""
        return patterns.sizes_of(self.column.codes)

    @cached_property
    def resemblance(self) -> Resemblance:
        return class_resemblance(self.codes, self.sample.is_rare)

    @cached_property
    def has_one_class_each(self) -> bool:
        return patterns.one_class_each(self.codes, self.sample.labels)

    @property
    def has_order(self) -> bool:
        """Whether it may be a measurement: its values act as their neighbours do."""
        return self.column.numbers is not None and not self.resemblance.is_individual

    @cached_property
    def is_measurement(self) -> bool:
        """Whether it is one: its values have a peak, or their size tells the class."""
        if not self.has_order or self._numbers_small_groups:
            return False
        if patterns.has_histogram_shape(np.bincount(self.codes)):
            return True
        is_telling = patterns.ranks_a_class(self.values, self.sample.labels)
        return is_telling and self.resemblance.has_slope

    @cached_property
    def is_named(self) -> bool:
        """Whether its name marks an identifier, and its values leave room for that."""
        if not names.names_an_identifier(self.column.heading):
            return False
        if len(self.sizes) <= MANY_VALUES and not self.has_one_class_each:
            return False  # A `region_id` with a dozen values is a kind of thing.
        return not self.is_measurement

    @cached_property
    def may_matter(self) -> bool:
        """Whether it has many values, none common, whose rows share their class."""
        is_many = len(self.sizes) > MANY_VALUES
        is_scattered = self.sizes.max() <= MOST_SHARE * self.sizes.sum()
        return bool(is_many and is_scattered and self.resemblance.is_alike)

    @cached_property
    def design(self) -> str | None:
        """Say what shows that rows were collected unit by unit, if anything does."""
        if not self.may_matter:
            return None
        if self.has_one_class_each and not self.has_order:
            return "each of its many values has rows of one class only"
        if self.has_order and names.names_a_measurement(self.column.heading):
            return None
        if patterns.are_equally_many(self.sizes) and not self._may_be_a_factor:
            return "each of its many values has equally many rows"
        if self.has_one_class_each and self._numbers_small_groups:
            return "it numbers groups of rows of one class"
        return None

    @property
    def may_number_by_class(self) -> bool:
        """Whether it may be a measurement, or number units in the order of class."""
        if not self.has_order or names.names_a_measurement(self.column.heading):
            return False
        return self._numbers_small_groups and self.likeness >= TRAIT_LIKENESS

    @property
    def _may_be_a_factor(self) -> bool:
        """Whether its equally many rows may be an experiment's, or a percentile's."""
        if self.sizes.mean() > FEW_ROWS_EACH:
            return self.has_order or self.likeness < TRAIT_LIKENESS
        is_short_scale = self.has_order and len(self.sizes) <= MOST_LEVELS
        return is_short_scale and not self.has_one_class_each

    @property
    def _numbers_small_groups(self) -> bool:
        return bool(self.sizes.mean() <= FEW_ROWS_FOR_A_NUMBER) and self._is_numbering

    @cached_property
    def _is_numbering(self) -> bool:
        """Whether its numbers are evenly spread, and taken in turn."""
        is_even = patterns.is_even(self.values, tolerated=UNEVEN_NUMBERING)
        return is_even and patterns.never_collide(self.column.values.dropna().unique())

    @cached_property
    def others(self) -> Points:
        """The ranks of the columns that describe a row, without this one."""
        return self.sample.describing_ranks([self.column, self.time])

    @cached_property
    def _likenesses(self) -> Floats:
        return recognition.likenesses(self.codes, self.others)

    @property
    def likeness(self) -> float:
        """How alike a value's rows are in the best other column, from 0 to 1."""
        return float(self._likenesses.max(initial=0))

    @property
    def _is_told_apart(self) -> bool:
        """Whether its values differ in their traits, as schools do in their means."""
        traits = self.others[:, self._likenesses >= TRAIT_LIKENESS]
        if not traits.size:
            return False
        n_combinations = len(np.unique(traits, axis=0))
        return bool(n_combinations >= NEARLY_ALL * (self.codes.max() + 1))

    @property
    def codes_things(self) -> bool:
        """Whether it holds numbers that stand for things with traits, such as schools.

        Such numbers would get class rates, which new things will lack.
        """
        is_code = self.column.numbers is not None and self.resemblance.is_individual
        return is_code and self.may_matter and self.likeness >= TRAIT_LIKENESS

    @property
    def may_be_given_away(self) -> bool:
        """Whether it is worth asking the quick forest."""
        if not self.may_matter or (self.has_order and not self._is_numbering):
            return False
        return self.likeness >= recognition.LEAST_LIKENESS

    def is_given_away(self) -> bool:
        """Ask the quick forest whether the other columns give its values away."""
        rows_each = (
            SAMPLED_ROWS_EACH_IF_TOLD_APART
            if self._is_told_apart
            else SAMPLED_ROWS_EACH
        )
        n_rows = len(self.column.codes)
        return recognition.is_given_away(
            self.codes, self.others, self.sample.is_rare, n_rows, rows_each
        )

    @cached_property
    def returning_share(self) -> float:
        """How often its values come back later; NaN if the table does not tell."""
        if self.time is None or self.time.numbers is None:
            return np.nan
        if len(np.unique(self.time.cells(self.sample.rows))) < LEAST_INSTANTS:
            return np.nan
        is_known = (self.column.codes >= 0) & ~np.isnan(self.time.numbers)
        codes, seconds = self.column.codes[is_known], self.time.numbers[is_known]
        return patterns.returning_share(codes, seconds)

    @property
    def comes_back(self) -> bool:
        """Whether later rows show that there is no doubt about its values.

        With one class each there still is: nobody needs a model for a known value.
        """
        return self.returning_share >= RETURNING_SHARE and not self.has_one_class_each
