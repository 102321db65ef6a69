"""Learn the candidate scales from which the search picks.

`nearest.scales` defines a scale, its reading and its marks, with an example.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.core.rows import Rows
from umccm.encoding.dates import DateParts
from umccm.encoding.numbers import Numbers
from umccm.encoding.sparse import Scaling
from umccm.encoding.step import Step
from umccm.encoding.trend import Trend
from umccm.evolution.subsets.scout import CandidatePool
from umccm.nearest.distance import mean_terms
from umccm.nearest.scales import APART, MANY_CATEGORIES, MISSING, Scale
from umccm.parsing.categories import UNKNOWN
from umccm.parsing.columns import UNUSED
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

# A number's scale has at most this many marks, so that a reader can apply it by hand.
N_MARKS = 5
# A mark is rounded to this many significant digits of the gap to the nearest mark.
N_MARK_DIGITS = 2
# This share of the class-balanced weight is left beyond each end mark, as outliers.
TAIL_SHARE = 0.005
# A coordinate blends the number's rank, with this weight, and its value.
RANK_SHARE = 0.5
# Numbers are clipped to this magnitude, so that differences and slopes stay finite.
MAX_MAGNITUDE = 1e150

# In a column of over `MANY_CATEGORIES`, a category needs this many rows to get a
# coordinate. Any other is *unlisted*, and counts as missing.
MIN_LISTED_ROWS = 5
# Each category's class rates are smoothed with this many rows of average rates.
CATEGORY_PRIOR_ROWS = 20
N_COORDINATE_DECIMALS = 2
MIN_SCORE_SPREAD = 1e-9  # Categories that differ by less differ by rounding alone.

# This much importance is shared among all scales, so that no weight is zero.
IMPORTANCE_FLOOR = 0.02
IMPORTANCE_POWER = 1.5  # A scale's share of a distance is its importance to this power.
# A scale's typical squared difference is the mean over this many random pairs of rows.
N_ROW_PAIRS = 4000
# That mean is raised to at least this, or a nearly constant column would get a huge
# weight.
MIN_TYPICAL_TERM = 0.02


def leading_columns(schema: Schema, importances: Floats, count: int) -> list[int]:
    """Return the most important columns that may be shown, and any time column."""
    order = np.argsort(-importances, kind="stable").tolist()
    usable = [j for j in order if schema.kinds[j] not in (*UNUSED, "words")]
    # An identifier that gave the groups would name the people in the table.
    allowed = [j for j in usable if j != schema.grouped_by]
    if not allowed:
        raise ValueError(
            f"X has only the identifier {schema.titles[usable[0]]!r}, which prototypes "
            "never show; add columns that describe the rows, or pass groups="
        )
    time = [j for j in allowed if schema.kinds[j] == "time"]
    # The time is extra, since other dates are measured from it.
    return [j for j in allowed if j not in time][:count] + time


def learn_scales(
    schema: Schema,
    steps: list[Step],
    values: Values,
    rows: Rows,
    pool_rows: Indices,
    n_columns: int,
) -> list[Scale]:
    """Return a scale for each feature of each column that tells any rows apart.

    Numbers' marks come from `pool_rows`, and categories' from all the rows.
    `n_columns` is the most columns that the model may use.
    """
    weights = rows[pool_rows].balanced_weights()
    scales = []
    for column, reading in _features(schema, steps, rows.n_classes):
        if reading == "span" and n_columns == 1:  # It would need the time's too.
            continue
        unmarked = Scale(column, reading, marks=np.empty(0))
        feature = unmarked.read(schema, values)
        n_categories = len(schema.categories[column])
        if reading == "category":
            marks = APART * np.arange(n_categories, dtype=np.float64)
        elif reading == "ranked category":
            marks = category_coordinates(feature, n_categories, rows)
        else:
            marks = _number_marks(feature[pool_rows], weights)
        if reading == "trend":  # A prototype beyond the ends would draw all later rows.
            marks = np.union1d(marks[1:-1], [np.nanmin(feature), np.nanmax(feature)])
        scale = replace(unmarked, marks=marks)
        # A constant would put the column's values into the table for nothing.
        if np.ptp(scale.coordinates(feature[pool_rows])) > 0:
            scales.append(scale)
    return scales or [_constant_scale(schema)]


def _constant_scale(schema: Schema) -> Scale:
    """Return a scale that tells no values apart, for a table with nothing to tell."""
    if len(schema.measured):
        return Scale(int(schema.measured[0]), "number", np.zeros(1))
    marks = np.full(len(schema.known[0]), MISSING)
    return Scale(int(schema.categorical[0]), "ranked category", marks)


def _features(
    schema: Schema, steps: list[Step], n_classes: int
) -> list[tuple[int, str]]:
    """Return (column, reading) for each candidate scale, such as (3, "hour").

    Numbers and dates get the features that the classifier's encoding `steps` use.
    """
    features = []
    for step in steps:
        if isinstance(step, Numbers | Scaling):
            for j in step.columns:
                features.append((j, "days" if schema.is_date[j] else "number"))
        elif isinstance(step, DateParts):
            features += [(part.column, part.name) for part in step.parts]
        elif isinstance(step, Trend):
            features.append((step.codes.column, "trend"))
    # `steps` cover all the classifier's columns. `schema` was narrowed to the most
    # important ones, and has the rest as "ignored".
    features = [
        (j, reading) for j, reading in features if schema.kinds[j] not in UNUSED
    ]

    for j, known in zip(schema.categorical.tolist(), schema.known, strict=True):
        # "Ranked" means ordered by class rates. With two classes that loses nothing, as
        # one rate says it all. With more, a few categories are better left unordered.
        is_ranked = n_classes == 2 or len(known) > MANY_CATEGORIES
        features.append((j, "ranked category" if is_ranked else "category"))
    return sorted(features)


def _number_marks(numbers: Floats, weights: Floats) -> Floats:
    """Return a few round values that spread the numbers out, whatever their skew."""
    is_known = ~np.isnan(numbers)
    if not is_known.any():
        return np.zeros(1)
    known = numbers[is_known].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    values, value_of_row = np.unique(known, return_inverse=True)
    shares = np.bincount(value_of_row, weights[is_known]) / weights[is_known].sum()

    # Outliers are left beyond the ends, unless that would leave a single value.
    first, last = np.cumsum(shares).searchsorted([TAIL_SHARE, 1 - TAIL_SHARE])
    if first < last:
        values = values[first : last + 1]
        shares = shares[first : last + 1]
    if len(values) <= 2:
        return _rounded(values)

    by_rank = _from_0_to_1(np.cumsum(shares) - shares / 2)
    by_value = _from_0_to_1(values)
    coordinates = RANK_SHARE * by_rank + (1 - RANK_SHARE) * by_value
    return _rounded(np.interp(np.linspace(0, 1, N_MARKS), coordinates, values))


def _from_0_to_1(ascending: Floats) -> Floats:
    return np.asarray((ascending - ascending[0]) / (ascending[-1] - ascending[0]))


def _rounded(marks: Floats) -> Floats:
    """Round each mark, keeping two digits of its step to the nearest other one."""
    marks = np.unique(marks)
    if len(marks) == 1:
        return marks
    steps = np.diff(marks)
    step_before = np.concatenate([[np.inf], steps])
    step_after = np.concatenate([steps, [np.inf]])
    nearest_step = np.minimum(step_before, step_after).clip(1 / MAX_MAGNITUDE)
    decimals = (N_MARK_DIGITS - 1 - np.floor(np.log10(nearest_step))).astype(int)
    pairs = zip(marks.tolist(), decimals.tolist(), strict=True)
    return np.unique([round(mark, n_decimals) for mark, n_decimals in pairs])


def category_coordinates(codes: Indices, n_categories: int, rows: Rows) -> Floats:
    """Order categories from 0 to 1 by their class rates; one with few rows is unlisted.

    A few prototypes could not name many categories, but each can stand for those with
    similar rates.
    """
    is_known = codes != UNKNOWN
    counts = np.bincount(codes[is_known], minlength=n_categories)
    is_listed = counts >= (MIN_LISTED_ROWS if n_categories > MANY_CATEGORIES else 1)
    coordinates = np.full(n_categories, MISSING)
    if not is_listed.any():
        return coordinates

    # (categories, classes): the share of the class that is in the category
    shares = np.zeros((n_categories, rows.n_classes))
    cells = (codes[is_known], rows.labels[is_known])
    np.add.at(shares, cells, rows.balanced_weights()[is_known])
    # The prior weighs at least as much as one row of the rarest class.
    prior = max(CATEGORY_PRIOR_ROWS / len(rows), 1 / rows.counts.min())
    scores = _principal_scores(shares[is_listed] + prior, int(rows.counts.argmin()))
    spread = max(np.ptp(scores), MIN_SCORE_SPREAD)
    scaled = (scores - scores.min()) / spread
    coordinates[is_listed] = scaled.round(N_COORDINATE_DECIMALS)
    return coordinates


def _principal_scores(class_shares: Floats, rare: int) -> Floats:
    """Score categories along the axis on which their class rates vary the most.

    `class_shares` is (categories, classes). Scores rise with the rate of the class
    `rare`.
    """
    sizes = class_shares.sum(axis=1, keepdims=True)
    centred_rates = class_shares / sizes - class_shares.sum(axis=0) / sizes.sum()
    _, _, axes = np.linalg.svd(centred_rates * np.sqrt(sizes), full_matrices=False)
    first_axis = axes[0]
    return np.asarray(centred_rates @ first_axis * np.copysign(1, first_axis[rare]))


def scale_importances(
    scales: list[Scale], column_importances: Floats, pool: CandidatePool
) -> Floats:
    """Return each scale's importance: the scout's plus the classifier's.

    The classifier's `column_importances` are for whole columns. A date's is shared
    among its scales in proportion to the scout's.
    """
    by_scout = np.zeros(len(scales))
    by_scout[pool.columns] = pool.importances
    by_scout += IMPORTANCE_FLOOR / len(scales)

    columns = [scale.column for scale in scales]
    column_totals = np.bincount(columns, by_scout)[columns]
    by_classifier = column_importances[columns] * by_scout / column_totals
    return np.asarray(by_scout + by_classifier / (by_classifier.sum() or 1))


def weighted_by_importance(
    scales: list[Scale],
    coordinates: Floats,
    rows: Rows,
    importances: Floats,
    rng: Generator,
) -> list[Scale]:
    """Weigh scales so that their shares of a typical distance follow `importances`."""
    chances = rows.balanced_weights() / rows.n_classes
    first, second = rng.choice(len(rows), (2, N_ROW_PAIRS), p=chances)
    gaps = coordinates.take(first, axis=1) - coordinates.take(second, axis=1)
    typical_terms = mean_terms(gaps).clip(MIN_TYPICAL_TERM)
    return with_weights(scales, importances**IMPORTANCE_POWER / typical_terms)


def with_weights(scales: list[Scale], weights: Floats) -> list[Scale]:
    """Give scales weights in these proportions, with two digits and at most 1."""
    return [
        replace(scale, weight=float(f"{weight:.2g}"))
        for scale, weight in zip(scales, weights / weights.max(), strict=True)
    ]
