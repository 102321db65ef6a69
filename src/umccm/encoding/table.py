"""The encoding of a dense table, once it is learnt."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse

from umccm.core.arrays import Bits, Floats, Indices, Matrix, Points, Table
from umccm.core.compiling import kernel
from umccm.core.graph import Tensor, hstack, interpolated, where
from umccm.core.matrices import batches
from umccm.core.parts import Part, require, require_array
from umccm.encoding.curves import interpolate
from umccm.encoding.dates import DateFeatures
from umccm.encoding.rates import ClassRates
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values


@dataclass(frozen=True)
class Encoding(Part):
    """How the columns of a dense table become numbers.

    Each number, given or derived from a date, follows a curve that is straight between
    `knots`; a missing one counts as the middle knot. Then come the flags for missing
    values, the categories' indicators, and their class rates.
    """

    tag = "encoding"
    knots: Floats  # (numbers, knots), in the user's units
    levels: Floats  # the value that each knot is given
    has_missing: Bits
    schema: Schema
    dates: DateFeatures
    indicated: list[list[int]]  # each category column's codes that have indicators
    rates: list[ClassRates]
    makes_sparse: bool
    indicator: float = 2**0.5  # puts two categories two standard deviations apart

    @cached_property
    def _numbers(self) -> Indices:
        """The table's column that each number comes from."""
        return self.schema.measured[self.dates.sources(len(self.schema.measured))]

    @cached_property
    def sources(self) -> Indices:
        """The table's column that each encoded column comes from."""
        numbers, categorical = self._numbers, self.schema.categorical
        indicators = categorical.repeat([len(codes) for codes in self.indicated])
        rates = [categorical[r.column] for r in self.rates for _ in r.table.T]
        # Where nothing comes before the rates, one column of zeros does.
        first = [*numbers, *numbers[self.has_missing], *indicators] or [0]
        return np.array(first + rates, np.intp)

    @cached_property
    def _indicators(self) -> range:
        """The encoded columns that are indicators."""
        start = len(self.has_missing) + int(self.has_missing.sum())
        return range(start, start + sum(map(len, self.indicated)))

    @cached_property
    def _places(self) -> tuple[Indices, Indices]:
        """Each column's offset; and at offset + code, its indicator's place or -1."""
        sizes = np.array([len(known) + 2 for known in self.schema.known], np.intp)
        offsets, places = np.cumsum(sizes) - sizes + 1, np.full(sizes.sum(), -1)
        pairs = zip(offsets.tolist(), self.indicated, strict=True)
        places[[at + code for at, codes in pairs for code in codes]] = self._indicators
        return offsets, places

    def names(self, given: Any) -> list[str]:
        """Name the encoded columns after those of the table."""
        schema, parts, numbers = self.schema, self.dates.parts, [*given[self._numbers]]
        flags = [f"{name}_missing" for name in given[self._numbers[self.has_missing]]]
        for place, part in enumerate(parts, len(numbers) - len(parts)):
            numbers[place] += f"_{part}"
        names = numbers + flags
        for j, codes in zip(schema.categorical, self.indicated, strict=True):
            names += [f"{given[j]}={schema.categories[j][code]}" for code in codes]
        names = names or ["constant"]
        for rates in self.rates:
            name = given[schema.categorical[rates.column]]
            name += f"_by_{names[rates.other]}" if len(rates.borders) else ""
            names += [f"{name}_rate{k}" for k in range(rates.table.shape[1] - 1)]
            names.append(f"{name}_frequency")
        return names

    def __call__(self, table: Table) -> Matrix:
        return self.encode(self.schema.read(table))

    def encode(self, values: Values) -> Matrix:
        """Encode what the schema has read of a table."""
        X = self.without_rates(values)
        return joined(X, [rates(values.codes, X) for rates in self.rates])

    def without_rates(self, values: Values, n_jobs: int | None = 1) -> Matrix:
        """The same, but for the class rates."""
        numbers, codes = values.numbers, values.codes
        offsets, places = self._places
        start, end = self._indicators.start, self._indicators.stop
        width = start if self.makes_sparse else max(end, 1)
        out = np.zeros((len(codes), width), np.float32)
        curves = self.knots, self.levels, self.has_missing, float(self.indicator)

        def fill(rows: slice) -> None:
            floats = np.require(self.dates(numbers[rows]), float, ("C", "W"))
            if (bad := interpolate(floats, *curves, out[rows])) >= 0:
                raise infinity(self.schema, self._numbers[bad])
            if end > start and not self.makes_sparse:
                marked = np.ascontiguousarray(places[codes[rows] + offsets])
                _mark(marked, self.indicator, out[rows])

        parts = list(batches(len(codes), len(self.schema.kinds)))
        if len(parts) == 1:
            fill(parts[0])
        else:
            Parallel(n_jobs, require="sharedmem")(map(delayed(fill), parts))
        if not self.makes_sparse:
            return out
        found = places[codes + offsets]
        cells = (found >= 0).nonzero()[0], found[found >= 0] - start
        marks = np.full(len(cells[0]), self.indicator, np.float32)
        return sparse.hstack(
            [out, sparse.csr_matrix((marks, cells), (len(out), end - start))], "csr"
        )

    def export(self, read: dict[int, Tensor], columns: Indices) -> Tensor:
        """Return some of the encoded columns in an ONNX graph, from the table's."""
        parts, marks = [], []
        codes = [read[j] for j in self.schema.categorical.tolist()]
        if given := self.dates.export([read[j] for j in self.schema.measured.tolist()]):
            numbers, middles = hstack(given), self.knots[:, self.knots.shape[1] // 2]
            is_missing = numbers.is_nan()
            filled = where(is_missing, middles, numbers)
            parts.append(interpolated(filled, self.knots, self.levels).astype("f4"))
            if self.has_missing.any():
                marks.append(is_missing.take(np.flatnonzero(self.has_missing)))
        pairs = zip(codes, self.indicated, strict=True)
        marks += [own.equals(indicated) for own, indicated in pairs if indicated]
        if marks:
            parts.append(hstack(marks).astype("f4") * self.indicator)
        X = hstack(parts or [next(iter(read.values())).zeros_like("f4")])
        X = hstack([X, *(rates.export(codes, X) for rates in self.rates)])
        return X.take(columns).astype(float)

    def check(self) -> None:
        Schema.check(self.schema)
        DateFeatures.check(self.dates, len(self.schema.measured))
        n_numbers, n_knots = len(self._numbers), self.knots.shape[1]
        for array in (self.knots, self.levels):
            require_array(array, float, n_numbers, n_knots)
        require_array(self.has_missing, bool, n_numbers)
        require(n_knots > 1 and 0 < self.indicator < 10, "encoding")
        require(isinstance(self.makes_sparse, bool), "encoding")
        sizes = [len(known) for known in self.schema.known]
        for size, codes in zip(sizes, self.indicated, strict=True):
            require(all(type(c) is int and 0 <= c <= size for c in codes), "indicator")
        for rates in self.rates:
            ClassRates.check(
                rates, sizes, 0 if self.makes_sparse else self._indicators.stop
            )


@kernel
def _mark(places: Indices, value: float, out: Points) -> None:
    for i in range(len(places)):
        for place in places[i]:
            if place >= 0:
                out[i, place] = value


def joined(X: Matrix, more: list[Points]) -> Matrix:
    """Return a matrix with more columns after its own."""
    if not more:
        return X
    if sparse.issparse(X):
        return sparse.hstack([X, *more], "csr")
    return np.hstack([X, *more])


def infinity(schema: Schema, position: Any) -> ValueError:
    """Return the error for a column that holds an infinite value."""
    name = schema.names[position] if schema.names else int(position)
    return ValueError(
        f"column {name!r} holds infinity; replace it with a number, or with NaN"
    )
