"""The diagnostics of each arm against the control: overlap, calibration and what is left in."""

import math
from collections import defaultdict

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.errors import InputError
from grovr.core.estimate import Estimate, Sample, Statistic
from grovr.core.files import Json
from grovr.core.overlap import assess_overlap
from grovr.effects.cohort import Cohort


def pair(cohort: Cohort, arm: int) -> Bools:
    """The rows of this arm and the control."""
    return np.isin(cohort.treatment, (0, arm))


def within_pairs(chances: Floats) -> Floats:
    """For each arm but the control, its chance given that a row is in one of the two."""
    return chances[:, 1:] / (chances[:, :1] + chances[:, 1:])


def overlap(cohort: Cohort, covered: Bools, propensities: Floats, arm: int) -> Json:
    rows = covered & pair(cohort, arm)
    chance = within_pairs(propensities[rows])[:, arm - 1]
    found = assess_overlap(cohort.among(covered).take(rows), cohort.in_arm[rows, arm], chance)
    return found | {"known": cohort.randomised}


def overlap_weighted(sample: Sample, outcome: Floats, treatment: Floats) -> Estimate:
    """The slope of the centred outcome on the centred treatment, as in grf."""
    outcome, treatment = (values - sample.average(values) for values in (outcome, treatment))
    spread = sample.average(treatment**2)
    if spread == 0:
        return Estimate(math.nan, math.nan)
    slope = sample.average(outcome * treatment) / spread
    pull = sample.mean((outcome - slope * treatment) * treatment / spread)
    return sample.estimate(Statistic(slope, pull.influence, pull.df))


def refuse_certain_assignment(certain: Bools, weighted: Estimate) -> None:
    if certain.any():
        known = math.isfinite(weighted.std_err)
        instead = f"Where both arms occur, the overlap-weighted effect is {weighted}. " * known
        raise InputError(
            f"The covariates decide the treatment in {certain.sum():,} rows (a propensity of 0 or "
            f"1), so no average effect exists for them. {instead}Leave out those rows or a "
            "covariate that restates treatment; if the rows are few, more trees may be enough."
        )


def by_covariate(cohort: Cohort, importance: Floats) -> dict[str, float]:
    """A category's levels are added together."""
    shares: dict[str, float] = defaultdict(float)
    for feature, share in zip(cohort.encoding.features, importance, strict=True):
        shares[feature.column.name] += share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
