"""What the held-out rows lead one to expect of each kind of new row."""

from collections.abc import Callable

import numpy as np

from umccm.committee.out_of_fold import HeldOut
from umccm.core.arrays import Floats
from umccm.core.labels import rarest
from umccm.core.rows import Rows
from umccm.metrics import g_mean_of_recalls, ranking_areas_of_rows

# A scenario scores differently from the first if their G-means are this far apart,
# and by this many standard errors.
MIN_DIFFERENCE = 0.02
MIN_ERRORS = 2
# ROC AUC and average precision need a sort, so they are measured on at most this many
# rows, shared among the classes.
RANKED_ROWS = 400_000

# Turns probabilities into scores, of which the highest gives the predicted class.
CostWeighted = Callable[[Floats], Floats]


def distinct_scenarios(held_out: list[HeldOut], rows: Rows) -> list[HeldOut]:
    """Return the first scenario and those that score differently, the worst first."""
    first, *others = held_out
    if not others:
        return held_out
    frequencies = rows.frequencies

    def balanced(probabilities: Floats) -> Floats:
        return probabilities / frequencies

    score, error = _g_mean(first, rows, balanced)
    kept = [(score, first)]
    for other in others:
        other_score, other_error = _g_mean(other, rows, balanced)
        min_difference = max(MIN_DIFFERENCE, MIN_ERRORS * np.hypot(error, other_error))
        if abs(other_score - score) >= min_difference:
            kept.append((other_score, other))
    return [each for _, each in sorted(kept, key=lambda pair: pair[0])]


def estimate(held_out: HeldOut, rows: Rows, weighted: CostWeighted) -> list[float]:
    """Return the G-means, the ROC AUC and the average precision.

    The last two are the rare class's or, of more than two, the mean of each against
    the rest. All are NaN unless two classes were scored.
    """
    g_mean, _ = _g_mean(held_out, rows, weighted)
    if np.isnan(g_mean):
        return [np.nan] * 3
    scored = rows[held_out.scored]
    drawn = scored.draw_scored(RANKED_ROWS, np.random.default_rng(0))
    sample = scored[drawn]
    probabilities = held_out.probabilities[held_out.scored[drawn]]
    weights = sample.balanced_weights() * rows.frequencies[sample.labels]
    ranked_classes = (
        [rarest(rows.frequencies)] if rows.n_classes == 2 else np.unique(sample.labels)
    )
    areas = [
        ranking_areas_of_rows(sample.labels == k, probabilities[:, k], weights)
        for k in ranked_classes
    ]
    return [g_mean, *np.mean(areas, axis=0).tolist()]


def _g_mean(
    held_out: HeldOut, rows: Rows, weighted: CostWeighted
) -> tuple[float, float]:
    """Return the G-means and its standard error; NaN unless two classes were scored."""
    scored = rows[held_out.scored]
    is_present = scored.counts > 0
    if is_present.sum() < 2:
        return np.nan, np.nan
    decided = weighted(held_out.probabilities[held_out.scored]).argmax(axis=1)
    hits = scored.balanced_weights() * (decided == scored.labels)
    recalls = np.bincount(scored.labels, hits, scored.n_classes)[is_present].clip(0, 1)
    # The error of the recalls' mean, which is near that of their geometric mean. A hit
    # and a miss are added, as a recall of 1 is not certain either.
    counts = scored.counts[is_present]
    smoothed = (recalls * counts + 1) / (counts + 2)
    error = np.sqrt(np.sum(smoothed * (1 - smoothed) / counts)) / len(counts)
    return float(g_mean_of_recalls(recalls)), float(error)
