"""Each member invents its own columns, without its held-out rows' labels."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from umccm.committee.base_model import BaseModel
from umccm.committee.predictor import Member
from umccm.core.arrays import Floats, Indices, Matrix, Points
from umccm.core.formulas import Formula
from umccm.core.labels import rarest
from umccm.core.matrices import Widened, blocks, leading
from umccm.encoding.inventions import Inventions, Listed
from umccm.encoding.operands import Operands
from umccm.encoding.step import Learnt, Step, TrainingTable
from umccm.encoding.table import Encoding, side_by_side
from umccm.evolution.columns.arithmetic import Arithmetic
from umccm.evolution.columns.crossing import Crossing
from umccm.evolution.columns.language import Language
from umccm.evolution.columns.residuals import Residuals
from umccm.evolution.columns.search import Find, search
from umccm.evolution.subsets.scout import CandidatePool
from umccm.roles.holding_out import HoldOut
from umccm.roles.splits import BY_TIME, Splits, time_blocks

MIN_RARE_ROWS = 10  # With fewer rare rows there is no search: evidence is too weak.
# Only this many of the most important columns take part:
BASE_COLUMNS = 24  # in the base model,
MAX_NUMBERS = 64  # in formulas,
MAX_FACTORS = 16  # and in crosses.
# Mutation draws operands by their importance to this power, since many useless columns
# together would otherwise get half of the draws. Yet it can draw any.
IMPORTANCE_POWER = 1.5
MIN_IMPORTANCE = 1e-4
# Formulas and crosses are judged on about this many rows. A formula has a few bins,
# whereas a cross may have thousands of cells to fill.
FORMULA_ROWS = 1200
CROSS_ROWS = 8000


@dataclass(frozen=True)
class Inventor:
    """Finds a member's formulas and crosses, and at the end merges all members'."""

    encoding: Encoding  # before any invention
    table: TrainingTable
    max_formulas: int  # of one member

    @cached_property
    def operands(self) -> Operands:
        """What the inventions may be made of."""
        return Operands.of(self.table, self.encoding.steps)

    @cached_property
    def periods(self) -> Indices | None:
        """Each row's block of time, if the table has a time."""
        schema = self.table.schema
        if not schema.has_time:
            return None
        return time_blocks(self.table.values[schema.time_column])

    def find(
        self, pool: CandidatePool, train: Indices, number: int, rng: Generator
    ) -> list[Find]:
        """Search on the rows `train`, for the member of this number; best first."""
        if not self.max_formulas or self.encoding.takes_sparse:
            return []
        finds = []
        for language in self.languages(pool, train, number, rng):
            finds += search(language, self.max_formulas, rng)
        return sorted(finds, key=lambda find: -find.gain)[: self.max_formulas]

    def languages(
        self, pool: CandidatePool, train: Indices, number: int, rng: Generator
    ) -> list[Language]:
        """Fit the base, and return each kind of column that the table can give."""
        assert self.table.validation is not None
        rows = self.table.validation.rows
        # Members take the classes in turn, all but the commonest, against the rest.
        by_size = np.argsort(np.bincount(rows.labels[train], minlength=rows.n_classes))
        rarer = by_size[-2::-1]
        is_rare = rows.labels[train] == rarer[number % len(rarer)]
        if np.count_nonzero(is_rare) < MIN_RARE_ROWS:
            return []
        columns = pool.columns[leading(pool.scale, BASE_COLUMNS)]
        sides = train[is_rare], train[~is_rare]
        base = BaseModel.fit(pool.X, columns, sides, rows.weights, rng)

        credits = np.zeros(self.encoding.width)
        credits[pool.columns] = pool.importances  # The scout sees interactions too.
        credits[columns] += base.importances
        importances = self.encoding.by_source(credits) ** IMPORTANCE_POWER
        importances += MIN_IMPORTANCE

        languages: list[Language] = []
        splits = self.table.validation.splits
        if len(self.operands.numbers) > 1:
            languages.append(self._arithmetic(base, splits, importances, rng))
        if self.operands.categories:
            languages.append(self._crossing(base, splits, importances, rng))
        return languages

    def _arithmetic(
        self, base: BaseModel, splits: Splits, importances: Floats, rng: Generator
    ) -> Arithmetic:
        keyings = [splits.keys, splits.groups]
        drawn, residuals = self._residuals(base, FORMULA_ROWS, keyings, rng)
        numbers = np.array(self.operands.numbers)
        numbers = numbers[leading(importances[numbers], MAX_NUMBERS)]
        cells = self.table.values.take(drawn).select(numbers)
        columns = np.asarray(cells.T, float, order="C")
        return Arithmetic(
            residuals,
            importances={j: importances[j] for j in numbers.tolist()},
            columns=dict(zip(numbers.tolist(), columns, strict=True)),
            periods=None if self.periods is None else self.periods[drawn],
        )

    def _crossing(
        self, base: BaseModel, splits: Splits, importances: Floats, rng: Generator
    ) -> Crossing:
        keyings = [splits.keys, splits.groups]
        categories = [each.column for each in self.operands.categories]
        factor_importances = importances[self.operands.factor_columns]
        if (unit := self.table.schema.grouped_by) in categories:
            # The unit may come back, and then its own cells are worth knowing. What it
            # tells alone is no evidence for a cross, as with any operand.
            keyings = [splits.keys if splits.by == BY_TIME else splits.copies]
            # It must take part, however little it tells of new units.
            factor_importances[categories.index(unit)] = factor_importances.max()
        drawn, residuals = self._residuals(base, CROSS_ROWS, keyings, rng)
        factors = leading(factor_importances, MAX_FACTORS).tolist()
        values = self.table.values.take(drawn)
        return Crossing(
            residuals,
            importances={k: factor_importances[k] for k in factors},
            codes={k: self.operands.factor(k)(values) for k in factors},
            numbers={k for k in factors if k >= len(categories)},
            rng=rng,
        )

    def _residuals(
        self, base: BaseModel, n_rows: int, keyings: list[Indices], rng: Generator
    ) -> tuple[Indices, Residuals]:
        """Draw rows that the base finds hard; return them with their errors."""
        in_pool, probabilities = base.hard_rows(n_rows, rng)
        drawn, weights = base.positions[in_pool], base.weights[in_pool]
        if self.periods is not None:
            keyings = [*keyings, self.periods]
        # The keys are often the groups.
        distinct = {id(keys): keys for keys in keyings}
        return drawn, Residuals(
            errors=weights * (base.is_rare[in_pool] - probabilities),
            variances=weights**2 * probabilities * (1 - probabilities),
            keyings=[keys[drawn] for keys in distinct.values()],
        )

    def learnt(self, finds: list[Find]) -> list[Learnt]:
        """Fit the steps that compute a member's finds."""
        return self._inventions([find.formula for find in finds]).learnt

    def extended(
        self, X: Matrix, invented: list[Learnt], hold_out: HoldOut, rng: Generator
    ) -> Matrix:
        """Return a member's matrix, with its inventions after the other columns."""
        outputs = [
            each.out_of_fold(hold_out, rng)
            if each.out_of_fold
            else self._outputs(each.step)
            for each in invented
        ]
        if isinstance(X, np.ndarray):
            return Widened(X, side_by_side(outputs))
        return side_by_side([X, *outputs])

    def _outputs(self, step: Step) -> Points:
        """Transform the table in blocks, whose operands stay in the cache."""
        values = self.table.values
        parts = map(values.take, blocks(len(values)))
        return np.concatenate([step.transform(part) for part in parts])

    def directions(self, invented: list[Learnt]) -> Floats | None:
        """Return `TrainingSet.directions` for a member's matrix, as extended."""
        if self.table.monotone is None:
            return None
        assert self.table.validation is not None
        is_second_rare = rarest(self.table.validation.rows.frequencies) == 1
        towards_second = self.table.monotone * (1 if is_second_rare else -1)
        steps = self.encoding.steps + [each.step for each in invented]
        return np.concatenate([step.directions(towards_second) for step in steps])

    def merged(
        self, members: list[Member], finds: list[list[Find]]
    ) -> tuple[Encoding, list[Member], list[Listed]]:
        """Return one encoding for all, the members on it, and the best finds."""
        gains: dict[Formula, float] = defaultdict(float)
        for member_finds in finds:
            for formula, gain in member_finds:
                gains[formula] += gain / len(members)
        if not gains:
            return self.encoding, members, []
        inventions = self._inventions([*gains])
        schema, width = self.encoding.schema, self.encoding.width
        steps = self.encoding.steps + [each.step for each in inventions.learnt]

        remapped_members = []
        for member, member_finds in zip(members, finds, strict=True):
            outputs = inventions.outputs_of([find.formula for find in member_finds])
            columns = np.r_[:width, width + outputs][member.columns]
            remapped_members.append(Member(columns, member.learners))
        best = sorted(gains, key=lambda each: -gains[each])[: self.max_formulas]
        listed = [inventions.listed(each, gains[each], schema) for each in best]
        return Encoding(schema, steps), remapped_members, listed

    def _inventions(self, formulas: list[Formula]) -> Inventions:
        return Inventions.of(formulas, self.operands, self.table)
