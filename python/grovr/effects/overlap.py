"""Whether treated and untreated people are alike enough to compare."""

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.estimate import Sample
from grovr.core.files import Json

# Odds are extreme when this many times the sample's, or its inverse: 5% or 95% in an even trial.
EXTREME_ODDS = 19
MOST_EXTREME, MOST_VARIANCE_RATIO = 0.05, 2.0


def assess_overlap(sample: Sample, treatment: Floats, propensity: Floats) -> Json:
    """Overlap is poor when many propensities are extreme, or a few carry the estimate.

    The variance ratio, E[1/(e(1 − e))]·E[e(1 − e)], is the ATE's variance over that of the
    overlap-weighted effect, for equal noise. Neither measure blames a trial for an uneven split.
    """
    chance, share = propensity.clip(1e-12, 1 - 1e-12), sample.average(treatment)
    odds_ratio = chance / (1 - chance) * (1 - share) / share
    extreme = sample.average(np.maximum(odds_ratio, 1 / odds_ratio) > EXTREME_ODDS)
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
