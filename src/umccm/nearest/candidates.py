"""Learn the scales from which the search picks."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.core.rows import Rows
from umccm.encoding.dates import DateParts
from umccm.encoding.numbers import Numbers
from umccm.encoding.sparse import Scaling
from umccm.encoding.step import Step
from umccm.evolution.scout import CandidatePool
from umccm.nearest.distance import mean_terms
from umccm.nearest.scales import APART, MISSING, Scale
from umccm.parsing.columns import UNUSED
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

N_MARKS = 5
TAIL = 0.005  # of the rows, with the classes weighed alike, lies beyond each end mark
BY_RANK = 0.5  # how far a number's place goes by its rank, and not by its size
MANY_CATEGORIES = 10  # A column with more is ranked, among several classes too.
LEAST_ROWS = 5  # for a category of a many-valued column to be listed
PRIOR_ROWS = 20  # of average rates, added to each such category
LEAST_IMPORTANCE = 0.02  # shared among all scales, so that none has a weight of zero
IMPORTANCE_POWER = 1.5  # A scale's share of a distance is its importance to this power.
N_PAIRS = 4000  # of rows, over which a typical difference is taken
LEAST_TYPICAL = 0.02  # so that a column of one value, nearly, is not blown up
_HUGE = 1e150


def leading_columns(schema: Schema, importances: Floats, count: int) -> list[int]:
    """Return the most important columns that may be shown, and any time column."""
    order = np.argsort(-importances, kind="stable").tolist()
    used = [j for j in order if schema.kinds[j] not in UNUSED]
    # An identifier that gave the groups would name the people in the table.
    allowed = [j for j in used if j != schema.grouped_by]
    if not allowed:
        raise ValueError(
            f"X has only the identifier {schema.titles[used[0]]!r}, which prototypes "
            "never show; add columns that describe the rows, or pass groups="
        )
    time = [j for j in allowed if schema.kinds[j] == "time"]
    return [j for j in allowed if j not in time][:count] + time


def learn_scales(
    schema: Schema,
    steps: list[Step],
    values: Values,
    rows: Rows,
    some: Indices,
    n_columns: int,
) -> list[Scale]:
    """Return a scale for each reading of each column; numbers go by `some` rows."""
    scales, weights = [], rows[some].balanced_weights()
    for column, reading in _readings(schema, steps, rows):
        if reading == "span" and n_columns == 1:  # It would need the time's too.
            continue
        scale = Scale(column, reading, np.empty(0))
        read, size = scale.read(schema, values), len(schema.categories[column])
        if reading == "category":
            marks = APART * np.arange(size, dtype=np.float64)
        elif reading == "ranked category":
            marks = _ranks(read, size, rows)
        else:
            marks = _marks(read[some], weights)
        scale = replace(scale, marks=marks)
        if np.ptp(scale.place(read[some])):  # Else it would show values to no end.
            scales.append(scale)
    return scales or [_constant_scale(schema)]


def _constant_scale(schema: Schema) -> Scale:
    """Return a scale that tells no values apart, for a table with nothing to tell."""
    if len(schema.measured):
        return Scale(int(schema.measured[0]), "number", np.zeros(1))
    marks = np.full(len(schema.known[0]), MISSING)
    return Scale(int(schema.categorical[0]), "ranked category", marks)


def _readings(schema: Schema, steps: list[Step], rows: Rows) -> list[tuple[int, str]]:
    """Numbers and dates are read as the classifier's `steps` read them."""
    found = []
    for step in steps:
        if isinstance(step, Numbers | Scaling):
            found += [
                (j, "days" if schema.is_date[j] else "number") for j in step.columns
            ]
        elif isinstance(step, DateParts):
            found += [
                (p.column, "days" if p.name == "era" else p.name) for p in step.parts
            ]
    found = [(j, reading) for j, reading in found if schema.kinds[j] not in UNUSED]
    for j, known in zip(schema.categorical.tolist(), schema.known, strict=True):
        # One line holds all that categories say of two classes, but not of more.
        is_ranked = rows.n_classes == 2 or len(known) > MANY_CATEGORIES
        found.append((j, "ranked category" if is_ranked else "category"))
    return sorted(found)


def _marks(numbers: Floats, weights: Floats) -> Floats:
    """Return a few round values that spread the numbers out, whatever their skew."""
    is_known = ~np.isnan(numbers)
    if not is_known.any():
        return np.zeros(1)
    known = numbers[is_known].clip(-_HUGE, _HUGE)
    values, copies = np.unique(known, return_inverse=True)
    mass = np.bincount(copies, weights[is_known]) / weights[is_known].sum()
    first, last = np.cumsum(mass).searchsorted([TAIL, 1 - TAIL])
    if first < last:
        values, mass = values[first : last + 1], mass[first : last + 1]
    if len(values) < 3:
        return _rounded(values)
    ranks = np.cumsum(mass) - mass / 2
    by_rank, by_size = ((x - x[0]) / (x[-1] - x[0]) for x in (ranks, values))
    places = BY_RANK * by_rank + (1 - BY_RANK) * by_size
    return _rounded(np.interp(np.linspace(0, 1, N_MARKS), places, values))


def _rounded(marks: Floats) -> Floats:
    """Keep two digits of the step from each mark to the one nearest to it."""
    marks = np.unique(marks)
    if len(marks) == 1:
        return marks
    steps = np.diff(marks)
    least = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])
    digits = (1 - np.floor(np.log10(least.clip(1 / _HUGE)))).astype(int).tolist()
    return np.unique([round(m, n) for m, n in zip(marks.tolist(), digits, strict=True)])


def _ranks(codes: Indices, size: int, rows: Rows) -> Floats:
    """Place categories by their class rates, along the axis on which those vary most.

    A few prototypes could not name many categories, but can stand for the like ones.
    """
    counts = np.bincount(codes + 1, minlength=size + 1)[1:]
    table = np.zeros((size + 1, rows.n_classes))
    np.add.at(table, (codes + 1, rows.labels), rows.balanced_weights())
    is_listed = counts >= (LEAST_ROWS if size > MANY_CATEGORIES else 1)
    prior = max(PRIOR_ROWS / len(rows), 1 / rows.counts.min())
    rates = table[1:][is_listed] + prior
    places = np.full(size, MISSING)
    if len(rates):
        mass = rates.sum(axis=1, keepdims=True)
        rates = rates / mass - rates.sum(axis=0) / mass.sum()
        axis = np.linalg.svd(rates * np.sqrt(mass), full_matrices=False)[2][0]
        scores = rates @ axis * np.copysign(1, axis[rows.counts.argmin()])
        spread = max(np.ptp(scores), 1e-9)
        places[is_listed] = ((scores - scores.min()) / spread).round(2)
    return places


def scale_importances(
    scales: list[Scale], of_columns: Floats, pool: CandidatePool
) -> Floats:
    """Add the classifier's and the scout's; the latter tell a date's readings apart."""
    scouted, sources = np.zeros(len(scales)), [scale.column for scale in scales]
    scouted[pool.columns] = pool.importances
    scouted += LEAST_IMPORTANCE / len(scales)
    given = of_columns[sources] * scouted / np.bincount(sources, scouted)[sources]
    return np.asarray(scouted + given / (given.sum() or 1))


def weighted_by_importance(
    scales: list[Scale], places: Floats, rows: Rows, importances: Floats, rng: Generator
) -> list[Scale]:
    """Weigh scales so that their shares of a typical distance follow `importances`."""
    shares = rows.balanced_weights() / rows.n_classes
    first, second = rng.choice(len(rows), (2, N_PAIRS), p=shares)
    typical = mean_terms(places.take(first, axis=1) - places.take(second, axis=1))
    weights = importances**IMPORTANCE_POWER / typical.clip(LEAST_TYPICAL)
    return with_weights(scales, weights)


def with_weights(scales: list[Scale], weights: Floats) -> list[Scale]:
    """Give scales weights in these proportions, with two digits and at most 1."""
    rounded = [float(f"{weight:.2g}") for weight in weights / weights.max()]
    return [replace(s, weight=w) for s, w in zip(scales, rounded, strict=True)]
