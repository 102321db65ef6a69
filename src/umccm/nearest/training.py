"""From a fitted classifier to an objective, and from what is picked to a model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices, Table
from umccm.core.rows import Rows
from umccm.core.sampling import sampling_keys
from umccm.evolution.scout import CandidatePool, scout
from umccm.nearest import candidates, probes
from umccm.nearest.distance import nearest
from umccm.nearest.objective import PrototypeObjective
from umccm.nearest.predictor import Prototypes
from umccm.nearest.reading import Reader, narrowed
from umccm.nearest.scales import Scale
from umccm.nearest.table import cells_of_rows
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

COLUMNS_OFFERED = 2  # for each one that is kept
POOLED_ROWS = 1200  # in all, shared among the classes
POOLED_PER_PROTOTYPE = 4  # rows of each class, at least
DRAW_POWER = 2  # A column starts in a selector by its importance to this power.
PRIOR_ROWS = 100  # of each class, spread over the prototypes as the probes are
GENERATIONS, MANY_CLASSES = 200, 8
_SCOUTED_MISSING = -0.25  # nearer to the line, lest the scout's cuts all fall between


@dataclass(frozen=True)
class Candidates:
    """The rows and scales to pick from, and the objective that judges a pick."""

    table: Table
    rows: Rows
    schema: Schema
    scales: list[Scale]
    pooled: Indices  # the table's rows that are in the objective's pool
    objective: PrototypeObjective


def n_generations(n_classes: int) -> int:
    """A generation's work grows as the square of the classes, once they are many."""
    return int(GENERATIONS * min(1, MANY_CLASSES / n_classes) ** 2)


def prepare(
    table: Table,
    rows: Rows,
    classifier: Any,
    n_prototypes: int,
    n_columns: int,
    rng: Generator,
) -> Candidates:
    """Learn the scales, and have a fitted `classifier` judge the probes."""
    schema, of_columns = classifier.schema_, classifier.feature_importances_
    columns = candidates.leading_columns(
        schema, of_columns, COLUMNS_OFFERED * n_columns
    )
    reader = Reader(narrowed(schema, columns))
    values, pooled = reader(table), _draw_pool(rows, n_prototypes, rng)
    scales = candidates.learn_scales(
        reader.schema, classifier.encoding_.steps, values, rows, pooled, n_columns
    )
    if any(scale.reading == "span" for scale in scales):
        n_columns -= 1  # A span needs the time's column as well as its own.

    places = reader.places(_some(values, pooled), scales)
    pool = _scouted(places, rows[pooled], n_prototypes, rng)
    importances = candidates.scale_importances(scales, of_columns, pool)
    scales = candidates.weighted_by_importance(
        scales, places, pool.rows, importances, rng
    )

    made, probe_weight = _make_probes(table, rows, reader, values, scales, rng)
    mass = classifier.predict_proba(made) * probe_weight[:, None] + 1e-300
    objective = PrototypeObjective(
        pool,
        draw_weight=pool.rows.weights,
        points=places.T,
        probes=reader.places(reader(made), scales).T,
        shares=mass / mass.sum(axis=0),
        weights=np.array([scale.weight for scale in scales]),
        column_draw_weight=importances**DRAW_POWER,
        n_columns=min(n_columns, len(scales)),
    )
    return Candidates(table, rows, reader.schema, scales, pooled, objective)


def _some(values: Values, some: Indices) -> Values:
    return values.take(some)


def _draw_pool(rows: Rows, n_prototypes: int, rng: Generator) -> Indices:
    most = max(POOLED_ROWS // rows.n_classes, POOLED_PER_PROTOTYPE * n_prototypes)
    keys = sampling_keys(rows.weights, rng)
    return np.concatenate([own[keys[own].argsort()[:most]] for own in rows.by_class])


def _scouted(
    places: Floats, rows: Rows, n_prototypes: int, rng: Generator
) -> CandidatePool:
    points = np.ascontiguousarray(places.T.clip(_SCOUTED_MISSING), np.float32)
    pool = scout(points, np.arange(len(rows)), rows, rows.counts, rng)
    return replace(pool, targets=class_targets(rows.counts, n_prototypes))


def class_targets(counts: Indices, total: int) -> Indices:
    """Deal prototypes to the classes in turn, largest first, while they have rows."""
    labels = np.arange(len(counts)).repeat(counts)
    turns = np.concatenate([np.arange(count) for count in counts])
    order = np.lexsort((-counts[labels], turns))
    return np.bincount(labels[order[: max(total, len(counts))]])


def _make_probes(
    table: Table,
    rows: Rows,
    reader: Reader,
    values: Values,
    scales: list[Scale],
    rng: Generator,
) -> tuple[Table, Floats]:
    """Return the probes, as a table like the user's, and their weights."""
    bases, probe_weight = probes.draw_bases(rows, rng)
    distinct, copies = np.unique(bases, return_inverse=True)
    others = rng.choice(len(rows), min(len(rows), probes.N_SEARCHED), replace=False)
    own, theirs = (reader.places(_some(values, s), scales) for s in (distinct, others))
    weights = np.array([scale.weight for scale in scales])
    donors = others[probes.draw_neighbours(own, theirs, weights, copies, rng)]
    # Dates stay with their row: one of another row could come before its own cause.
    free = reader.columns[~np.array(reader.schema.is_date)[reader.columns]]
    return probes.mixed(table, bases, donors, free, rng), probe_weight


def finish(
    offered: Candidates, kept: Indices, picked: Indices, balanced_costs: Floats
) -> Prototypes:
    """Make the model of some rows of the pool, on the scales that are `picked`."""
    objective, rows, picked = offered.objective, offered.rows, np.sort(picked)
    tuned = objective.tuned_weights(kept, picked)
    scales = candidates.with_weights([offered.scales[j] for j in picked], tuned)
    weights = np.array([scale.weight for scale in scales])
    needed = {j for scale in scales for j in scale.columns(offered.schema)}
    reader = Reader(narrowed(offered.schema, needed))
    values, positions = reader(offered.table), offered.pooled[kept]
    places = reader.places(values, scales)
    positions = _without_copies(positions, rows.labels, places, weights)
    own = np.ascontiguousarray(places[:, positions])
    found = nearest(places, own, weights)

    seen, expected = np.zeros((2, len(positions), rows.n_classes))
    np.add.at(seen, (found, rows.labels), rows.balanced_weights())
    of_probes = nearest(objective.probes.T[picked], own, weights)
    np.add.at(expected, of_probes, objective.shares)
    return Prototypes(
        reader.schema,
        scales,
        own,
        cells_of_rows(offered.table, positions, reader),
        positions,
        rows.labels[positions],
        np.bincount(found, minlength=len(positions)),
        _smoothed_rates(seen, expected, rows),
        balanced_costs,
    )


def _without_copies(
    positions: Indices, labels: Indices, places: Floats, weights: Floats
) -> Indices:
    """Sort rows by class; drop one that an earlier one hides, unless it is its last."""
    positions = positions[np.lexsort((positions, labels[positions]))]
    own, its_class = places[:, positions], labels[positions]
    is_kept = nearest(own, own, weights) == np.arange(len(positions))
    lost = np.setdiff1d(its_class, its_class[is_kept])
    is_kept[its_class.searchsorted(lost)] = True
    return positions.compress(is_kept)


def _smoothed_rates(seen: Floats, expected: Floats, rows: Rows) -> Floats:
    """Turn each prototype's shares of the classes, in rows and probes, into rates.

    Its own rows would flatter a small class, whose rows the search could all but name.
    """
    shares = seen * rows.counts + PRIOR_ROWS * expected + 1e-6
    mass = shares / shares.sum(axis=0) * np.bincount(rows.labels, rows.weights)
    return np.asarray(mass / mass.sum(axis=1, keepdims=True))
