"""The penalty on a subset for being unlike the class that it is drawn from.

Each row gets random cosine features (Rahimi and Recht's random Fourier features), less
their mean in its class. Over a subset that is spread as its class is, they add up to
about zero. The penalty is the squared length of that sum.
"""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Points
from umccm.core.sampling import inclusion_probabilities
from umccm.evolution.subsets.strata import Stratum

N_FEATURES = 128
RESEMBLANCE_WEIGHT = 0.02  # the mean penalty of a random subset
_NO_VARIANCE = 1e-6  # Below it, all subsets are alike, and none is penalised.


def centred_features(
    strata: list[Stratum], points: list[Points], row_weights: Floats, rng: Generator
) -> list[Points]:
    """Return the features of each stratum's rows, given their `points`."""
    features: dict[int, Points] = {}  # by stratum
    random_penalty = 0.0
    for label in sorted({stratum.label for stratum in strata}):
        own = {s: stratum for s, stratum in enumerate(strata) if stratum.label == label}
        draw_weight = np.concatenate([s.draw_weight for s in own.values()])
        target = sum(s.target for s in own.values())
        chances = inclusion_probabilities(draw_weight, target)  # in a random subset
        weights = np.concatenate([row_weights[s.rows] for s in own.values()])
        weights /= weights.mean()
        mean_shares = chances * weights / (chances @ weights)

        of_class = _cosine_features(np.concatenate([points[s] for s in own]), rng)
        of_class -= mean_shares.astype(np.float32) @ of_class
        of_class *= weights[:, None].astype(np.float32)
        # The variance of the sum, were each row kept independently by its chance.
        squared_lengths = np.einsum("ij,ij->i", of_class, of_class)
        random_penalty += (chances * (1 - chances)) @ squared_lengths

        ends = np.cumsum([len(stratum.rows) for stratum in own.values()])
        features.update(zip(own, np.split(of_class, ends[:-1]), strict=True))

    varies = random_penalty > _NO_VARIANCE
    factor = np.sqrt(RESEMBLANCE_WEIGHT / random_penalty) if varies else 0
    for of_stratum in features.values():
        of_stratum *= np.float32(factor)
    return [features[s] for s in range(len(strata))]


def _cosine_features(points: Points, rng: Generator) -> Points:
    """Return cosines along random directions, of about the cloud's own wavelength."""
    centred = points - points.mean(axis=0)
    spread = np.sqrt(np.vdot(centred, centred) / len(points)) or 1
    shape = (points.shape[1], N_FEATURES)
    frequencies = rng.standard_normal(shape, np.float32) / spread
    phases = rng.random(N_FEATURES, np.float32) * 2 * np.pi
    angles: Points = centred @ frequencies
    angles += phases
    return np.cos(angles, out=angles)
