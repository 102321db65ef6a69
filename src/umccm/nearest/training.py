"""Build the search's objective from a classifier, and the model from its result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices, Table
from umccm.core.rows import Rows
from umccm.core.sampling import sampling_keys
from umccm.evolution.subsets.scout import CandidatePool, scout
from umccm.nearest import candidates, probes
from umccm.nearest.distance import nearest
from umccm.nearest.held_out import deal, out_of_fold_coordinates
from umccm.nearest.objective import PrototypeObjective
from umccm.nearest.predictor import Prototypes
from umccm.nearest.reading import Reader, narrowed
from umccm.nearest.scales import Scale, coordinates_of, weights_of
from umccm.nearest.table import cells_of_rows
from umccm.parsing.names import listed, shown
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

# The search picks among this many times as many columns as it may keep.
COLUMNS_OFFERED_PER_KEPT = 2
POOL_ROWS = 1200  # It picks among this many rows, shared evenly among the classes.
# But each class offers at least this many rows per prototype, if it has them.
MIN_POOL_ROWS_PER_PROTOTYPE = 4
# The first selectors draw columns in proportion to their importance to this power.
COLUMN_DRAW_POWER = 2

N_GENERATIONS = 200
MAX_CLASSES_FOR_ALL_GENERATIONS = 8  # With more classes, fewer generations are run.

# The scout sees this coordinate for a missing value. Its trees split at random within a
# column's range, so with `MISSING` most splits would fall into the empty gap.
SCOUTED_MISSING = -0.25

MIN_PROBE_WEIGHT = 1e-300  # So a class without any probability still has shares.

# The prototypes' rates are smoothed with this many pseudo-rows of each class, spread
# over the prototypes as the probes are.
RATE_PRIOR_ROWS = 100
# This is added to each class's count at a prototype, so that no rate is zero.
MIN_CLASS_ROWS = 1e-6


@dataclass(frozen=True)
class Candidates:
    """The rows and scales to pick from, and the objective that judges a pick."""

    table: Table
    rows: Rows
    schema: Schema
    scales: list[Scale]
    time: Floats | None  # of each row, if the table has a time
    pooled: Indices  # the table's rows that are in the objective's pool
    objective: PrototypeObjective


def n_generations(n_classes: int) -> int:
    """Return the default number of generations, whose cost grows as classes²."""
    affordable_share = min(1, MAX_CLASSES_FOR_ALL_GENERATIONS / n_classes) ** 2
    return int(N_GENERATIONS * affordable_share)


def free_text_notes(schema: Schema) -> list[str]:
    """Say that free text is left out, and refuse a table that has nothing else."""
    if not len(schema.worded):
        return []
    names = listed([shown(schema.titles[j]) for j in schema.worded])
    if len(schema.worded) == len(schema.used):
        raise ValueError(
            f"X has only free text ({names}), which prototypes do not read; "
            "use the classifier, or add other columns"
        )
    return [
        f"left out {names}: prototypes do not read free text, as the classifier does"
    ]


def history_notes(schema: Schema, entities: list[int]) -> list[str]:
    """Name the classifier's `entities` that the prototypes' `schema` uses."""
    used = [j for j in entities if j in schema.used]
    if not used:
        return []
    names = listed([shown(schema.titles[j]) for j in used])
    return [
        f"prototypes keep no history of {names}, as the classifier does: they judge "
        "each value by all of its training rows, however old"
    ]


def prepare(
    table: Table,
    rows: Rows,
    classifier: Any,
    n_prototypes: int,
    n_columns: int,
    rng: Generator,
) -> Candidates:
    """Learn the scales, and have a fitted `classifier` judge the probes."""
    column_importances = classifier.feature_importances_
    n_offered = COLUMNS_OFFERED_PER_KEPT * n_columns
    columns = candidates.leading_columns(
        classifier.schema_, column_importances, n_offered
    )
    schema = narrowed(classifier.schema_, columns)
    reader = Reader(schema)
    values = reader(table)
    pooled = _draw_pool(rows, n_prototypes, rng)
    scales = candidates.learn_scales(
        schema, classifier.encoding_.steps, values, rows, pooled, n_columns
    )
    if any(scale.reading == "span" for scale in scales):
        n_columns -= 1  # A span needs the time's column as well as its own.

    coordinates = coordinates_of(scales, schema, values.take(pooled))
    pool = _scouted(coordinates, rows[pooled], n_prototypes, rng)
    importances = candidates.scale_importances(scales, column_importances, pool)
    scales = candidates.weighted_by_importance(
        scales, coordinates, pool.rows, importances, rng
    )

    probe_table, probe_weights = _make_probes(table, rows, reader, values, scales, rng)
    # A probe counts for each class by its probability.
    probabilities = classifier.predict_proba(probe_table)
    class_weights = probabilities * probe_weights[:, None] + MIN_PROBE_WEIGHT
    objective = PrototypeObjective(
        pool,
        draw_weight=pool.rows.weights,
        points=coordinates.T,
        probes=coordinates_of(scales, schema, reader(probe_table)).T,
        shares=class_weights / class_weights.sum(axis=0),
        weights=weights_of(scales),
        column_draw_weight=importances**COLUMN_DRAW_POWER,
        n_columns=min(n_columns, len(scales)),
    )
    time = values[schema.time_column] if schema.has_time else None
    return Candidates(table, rows, schema, scales, time, pooled, objective)


def _draw_pool(rows: Rows, n_prototypes: int, rng: Generator) -> Indices:
    """Draw, by their weights, the rows of each class that may become prototypes."""
    even_share = POOL_ROWS // rows.n_classes
    per_class = max(even_share, MIN_POOL_ROWS_PER_PROTOTYPE * n_prototypes)
    keys = sampling_keys(rows.weights, rng)
    drawn = [
        class_rows[keys[class_rows].argsort()[:per_class]]
        for class_rows in rows.by_class
    ]
    return np.concatenate(drawn)


def _scouted(
    coordinates: Floats, rows: Rows, n_prototypes: int, rng: Generator
) -> CandidatePool:
    """Fit the scout on all the pooled rows, and give each class its prototypes."""
    points = np.ascontiguousarray(coordinates.T.clip(SCOUTED_MISSING), np.float32)
    pool = scout(points, np.arange(len(rows)), rows, rows.counts, rng)
    return replace(pool, targets=class_targets(rows.counts, n_prototypes))


def class_targets(counts: Indices, total: int) -> Indices:
    """Allot prototypes to the classes round-robin, largest first, while rows last.

    Every class gets one, even if that makes more than `total`.
    """
    # A class can take a prototype in turn i only if it has more than i rows.
    labels = np.arange(len(counts)).repeat(counts)
    turns = np.concatenate([np.arange(count) for count in counts])
    order = np.lexsort((-counts[labels], turns))  # by turn, and then by class size
    n_dealt = max(total, len(counts))
    return np.bincount(labels[order[:n_dealt]])


def _make_probes(
    table: Table,
    rows: Rows,
    reader: Reader,
    values: Values,
    scales: list[Scale],
    rng: Generator,
) -> tuple[Table, Floats]:
    """Return the probes, as a table like the user's, and their weights."""
    schema = reader.schema
    bases, probe_weights = probes.draw_bases(rows, rng)
    # A rare row is the base of many probes, but its neighbours are found once.
    distinct_bases, base_of_probe = np.unique(bases, return_inverse=True)
    n_searched = min(len(rows), probes.N_SEARCHED_ROWS)
    searched = rng.choice(len(rows), n_searched, replace=False)
    neighbours = probes.draw_neighbours(
        coordinates_of(scales, schema, values.take(distinct_bases)),
        coordinates_of(scales, schema, values.take(searched)),
        weights_of(scales),
        base_of_probe,
        rng,
    )
    # Dates stay with their row. Mixed, an account could be used before it was opened.
    is_date = np.array(schema.is_date)[reader.columns]
    mixable = reader.columns[~is_date]
    return probes.mixed(table, bases, searched[neighbours], mixable, rng), probe_weights


def finish(
    offered: Candidates,
    kept: Indices,
    picked: Indices,
    balanced_costs: Floats,
    rng: Generator,
) -> tuple[Prototypes, Indices]:
    """Make the model of the pool's rows `kept`, on the scales that are `picked`.

    Also return each training row's nearest prototype, as if that row were new.
    """
    objective = offered.objective
    rows = offered.rows
    picked = np.sort(picked)
    tuned_weights = objective.tuned_weights(kept, picked)
    scales = candidates.with_weights([offered.scales[j] for j in picked], tuned_weights)
    weights = weights_of(scales)
    needed_columns = {j for scale in scales for j in scale.columns(offered.schema)}
    reader = Reader(narrowed(offered.schema, needed_columns))

    values = reader(offered.table)
    coordinates = coordinates_of(scales, reader.schema, values)
    positions = _without_duplicates(
        offered.pooled[kept], rows.labels, coordinates, weights
    )
    prototypes = np.ascontiguousarray(coordinates[:, positions])
    nearest_to_rows = nearest(coordinates, prototypes, weights)
    folds = deal(rows, offered.time, rng)
    held_out = out_of_fold_coordinates(scales, values, coordinates, rows, folds)

    # (prototypes, classes): the share of each class that is nearest to each prototype
    probe_shares = np.zeros((len(positions), rows.n_classes))
    nearest_to_probes = nearest(objective.probes.T[picked], prototypes, weights)
    np.add.at(probe_shares, nearest_to_probes, objective.shares)
    nearest_if_new = nearest(held_out, prototypes, weights)
    shares = _smoothed_shares(nearest_if_new, probe_shares, rows)
    model = Prototypes(
        schema=reader.schema,
        scales=scales,
        places=prototypes,
        cells=cells_of_rows(offered.table, positions, reader),
        rows=positions,
        labels=rows.labels[positions],
        counts=np.bincount(nearest_to_rows, minlength=len(positions)),
        rates=_class_rates(shares, rows),
        balanced_costs=balanced_costs,
    )
    return model, nearest_if_new


def _without_duplicates(
    positions: Indices, labels: Indices, coordinates: Floats, weights: Floats
) -> Indices:
    """Sort the prototypes by class, and drop those that coincide with an earlier one.

    Such a duplicate would never be the nearest. But every class keeps at least one.
    """
    positions = positions[np.lexsort((positions, labels[positions]))]
    points = coordinates[:, positions]
    prototype_labels = labels[positions]
    is_kept = nearest(points, points, weights) == np.arange(len(positions))
    lost_classes = np.setdiff1d(prototype_labels, prototype_labels[is_kept])
    is_kept[prototype_labels.searchsorted(lost_classes)] = True  # the first of each
    return positions.compress(is_kept)


def _smoothed_shares(
    nearest_to_rows: Indices, probe_shares: Floats, rows: Rows
) -> Floats:
    """Return the share of each class at each prototype, from the rows and the probes.

    The rows alone would be optimistic for a small class, whose rows the search can
    overfit. So the smaller a class is, the more its probes count.
    """
    row_shares = np.zeros(probe_shares.shape)
    np.add.at(row_shares, (nearest_to_rows, rows.labels), rows.balanced_weights())
    counts = row_shares * rows.counts + RATE_PRIOR_ROWS * probe_shares + MIN_CLASS_ROWS
    return np.asarray(counts / counts.sum(axis=0))


def _class_rates(shares: Floats, rows: Rows) -> Floats:
    """Return each prototype's class rates, given each class's shares at them."""
    weights = shares * np.bincount(rows.labels, rows.weights)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
