"""Whether treated and untreated people are alike enough to compare."""

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.estimate import Sample
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED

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
    overlap-weighted effect, for equal noise. The lowest and highest propensity are single people's,
    so `min` and `max` are the means of the ten at each end.
    """
    chance = propensity.clip(1e-12, 1 - 1e-12)
    extreme = sample.average(extreme_propensities(chance, sample.average(treatment)))
    spread = chance * (1 - chance)
    variance_ratio = sample.average(1 / spread) * sample.average(spread)
    edges, ordered = np.linspace(0, 1, 41), np.sort(propensity)
    return {
        "min": _mean(ordered[:FEWEST_PUBLISHED]),
        "max": _mean(ordered[-FEWEST_PUBLISHED:]),
        "share_extreme": extreme,
        "variance_ratio": variance_ratio,
        "poor": extreme > MOST_EXTREME or variance_ratio > MOST_VARIANCE_RATIO,
        "histogram": {
            "edges": edges,
            "control": _histogram(propensity[treatment == 0], edges),
            "treated": _histogram(propensity[treatment == 1], edges),
        },
    }


def _mean(values: Floats) -> float:
    """Exact where all are equal."""
    return float(values[0] + (values - values[0]).mean())


def _histogram(values: Floats, edges: Floats) -> Ints:
    """Neighbouring bins are gathered, at their mean, until they hold ten.

    They are gathered from each end inwards, since the tails are what the reader looks for.
    """
    counts = np.histogram(values, edges)[0]
    gathered, peak = np.zeros_like(counts), int(counts.argmax())
    for side in (range(peak), range(len(counts) - 1, peak, -1)):
        run: list[int] = []
        for position in side:
            run.append(position)
            if counts[run].sum() >= FEWEST_PUBLISHED:
                gathered[round(np.average(run, weights=counts[run]))], run = counts[run].sum(), []
    rest = counts.sum() - gathered.sum()
    gathered[peak if rest >= FEWEST_PUBLISHED else gathered.argmax()] += rest
    return gathered * (len(values) >= FEWEST_PUBLISHED)
