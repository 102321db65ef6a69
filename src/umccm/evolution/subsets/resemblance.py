"""The penalty on a subset for being unlike the class that it is drawn from.

Each row gets random cosine features (Rahimi and Recht's random Fourier features), minus
their mean in its class. Over a subset that is distributed like its class, they add up
to about zero. The penalty is the squared norm of that sum: a maximum mean discrepancy.
"""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Points
from umccm.core.sampling import inclusion_probabilities
from umccm.evolution.subsets.strata import Stratum

N_FEATURES = 128  # Each row gets this many random Fourier features.
# The features are scaled so that a random subset's expected penalty is this.
RESEMBLANCE_WEIGHT = 0.02
# If that expectation is below this before scaling, all subsets are alike: no penalty.
_NO_VARIANCE = 1e-6


def centred_features(
    strata: list[Stratum], points: list[Points], row_weights: Floats, rng: Generator
) -> list[Points]:
    """Return the features of each stratum's rows, given their `points`."""
    features: dict[int, Points] = {}  # by stratum
    random_penalty = 0.0
    for label in sorted({stratum.label for stratum in strata}):
        class_strata = {
            s: stratum for s, stratum in enumerate(strata) if stratum.label == label
        }
        draw_weight = np.concatenate([s.draw_weight for s in class_strata.values()])
        target = sum(s.target for s in class_strata.values())
        chances = inclusion_probabilities(draw_weight, target)  # in a random subset
        weights = np.concatenate([row_weights[s.rows] for s in class_strata.values()])
        weights /= weights.mean()
        mean_shares = chances * weights / (chances @ weights)

        class_points = np.concatenate([points[s] for s in class_strata])
        class_features = _cosine_features(class_points, rng)
        class_features -= mean_shares.astype(np.float32) @ class_features
        class_features *= weights[:, None].astype(np.float32)
        # The variance of the sum, were each row kept independently by its chance.
        squared_lengths = np.einsum("ij,ij->i", class_features, class_features)
        random_penalty += (chances * (1 - chances)) @ squared_lengths

        ends = np.cumsum([len(stratum.rows) for stratum in class_strata.values()])
        by_stratum = np.split(class_features, ends[:-1])
        features.update(zip(class_strata, by_stratum, strict=True))

    has_variance = random_penalty > _NO_VARIANCE
    factor = np.sqrt(RESEMBLANCE_WEIGHT / random_penalty) if has_variance else 0
    for stratum_features in features.values():
        stratum_features *= np.float32(factor)
    return [features[s] for s in range(len(strata))]


def _cosine_features(points: Points, rng: Generator) -> Points:
    """Return random Fourier features, with the points' spread as the bandwidth."""
    centred = points - points.mean(axis=0)
    spread = np.sqrt(np.vdot(centred, centred) / len(points)) or 1
    shape = (points.shape[1], N_FEATURES)
    frequencies = rng.standard_normal(shape, np.float32) / spread
    phases = rng.random(N_FEATURES, np.float32) * 2 * np.pi
    angles: Points = centred @ frequencies
    angles += phases
    return np.cos(angles, out=angles)
