"""Whether treated and untreated people are alike enough to compare."""

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.estimate import Sample
from grovr.core.files import Json

# Odds are extreme when this many times the sample's, or its inverse: 5% or 95% in an even trial.
EXTREME_ODDS = 19
MOST_EXTREME, MOST_VARIANCE_RATIO = 0.05, 2.0


def extreme_propensities(propensity: Floats, share: float) -> Bools:
    """Against the odds of the `share` treated, so that an uneven trial is not blamed."""
    odds = propensity * (1 - share), (1 - propensity) * share
    return np.maximum(*odds) > EXTREME_ODDS * np.minimum(*odds)


def assess_overlap(sample: Sample, treatment: Floats, propensity: Floats) -> Json:
    """Overlap is poor when many propensities are extreme, or a few carry the estimate.

    The variance ratio, E[1/(e(1 − e))]·E[e(1 − e)], is the ATE's variance over that of the
    overlap-weighted effect, for equal noise.
    """
    chance = propensity.clip(1e-12, 1 - 1e-12)
    extreme = sample.average(extreme_propensities(chance, sample.average(treatment)))
    spread = chance * (1 - chance)
    variance_ratio = sample.average(1 / spread) * sample.average(spread)
    edges = np.linspace(0, 1, 41)
    return {
        "min": propensity.min(),
        "max": propensity.max(),
        "share_extreme": extreme,
        "variance_ratio": variance_ratio,
        "poor": extreme > MOST_EXTREME or variance_ratio > MOST_VARIANCE_RATIO,
        "histogram": {
            "edges": edges,
            "control": np.histogram(propensity[treatment == 0], edges)[0],
            "treated": np.histogram(propensity[treatment == 1], edges)[0],
        },
    }
