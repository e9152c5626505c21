"""The design for an offer that not everyone takes up, and the effect on those who comply."""

import math
from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.errors import InputError
from grovr.core.estimate import Sample, Statistic
from grovr.core.files import Json
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Design, Fit
from grovr.effects.followup import follow_up
from grovr.effects.measured import Measured, doubly_robust


@dataclass(frozen=True)
class TakeUp:
    """`received` is 1 for those who took the treatment, 0 for those who did not, or NaN.

    The scores stay those of the offer, which is what a rule can allocate.
    """

    offer: Design
    received: Floats

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit:
        self._check(cohort)
        fit = self.offer.fit(cohort, fitting)
        # Both parts of the ratio must be about the same people.
        values = np.where(fit.covered | (not fitting.complete_cases), self.received, np.nan)
        key = "received", fitting.key, fitting.complete_cases, values.tobytes()
        received = cohort.once(key, lambda: _fit_received(cohort, fitting, values))
        for arm, name in enumerate(cohort.arms[1:], 1):
            if received.scores.sample.estimate(received.scores.effect(arm)).conf_int(0.999)[1] < 0:
                raise InputError(
                    f"Fewer people received the treatment in arm {name!r} than in the control. "
                    "received= must be 1 for those who took the treatment, whatever their arm."
                )
        return replace(fit, received=received)

    def _check(self, cohort: Cohort) -> None:
        known = ~np.isnan(self.received)
        if set(np.unique(self.received[known])) != {0, 1}:
            raise InputError("received= must be 1 or 0, or yes or no, and some must be each.")
        if not cohort.in_arm[known].any(axis=0).all():
            raise InputError(
                "received= is missing in a whole arm. Give 0 where nobody could take it."
            )
        if len(cohort.arms) > 2 and (self.received[cohort.treatment == 0] == 1).any():
            raise InputError(
                "With several arms, received= must be 0 throughout the control: it does not say "
                "which treatment a control took. Compare one arm with the control instead."
            )


def _fit_received(cohort: Cohort, fitting: Fitting, values: Floats) -> Fit:
    """Where an arm leaves no choice, its take-up is known and needs no model."""
    fit = Measured(values).fit(cohort, replace(fitting, keep=False))
    means = fit.nuisances["means"].copy()
    for arm in range(len(cohort.arms)):
        if np.ptp(seen := values[fit.known & (cohort.treatment == arm)]) == 0:
            means[:, arm] = seen[0]
    residuals = np.where(fit.known, values - (means * cohort.in_arm).sum(axis=1), np.nan)
    scores = doubly_robust(cohort, follow_up(cohort, fitting, ~np.isnan(values)), means, residuals)
    return replace(fit, scores=scores, nuisances=fit.nuisances | {"means": means})


def compliers(fit: Fit, arm: int, level: float) -> Json:
    """The offer's effect over its effect on take-up. An unbounded interval has no limits."""
    if fit.received is None:
        return {"compliers": None, "complied": None}
    both, sample = fit.covered & fit.received.covered, fit.scores.sample
    offer, share = fit.scores.effect(arm, both), fit.received.scores.effect(arm, both)
    ratio = offer.value / share.value if share.value else math.nan
    influence = (offer.influence - ratio * share.influence) / (share.value or math.nan)
    found: Json = {"estimate": ratio}
    found["std_err"] = sample.estimate(Statistic(ratio, influence, offer.df)).std_err
    for name, at in (("ci", 0.95), ("adjusted", level)):
        found[f"{name}_low"], found[f"{name}_high"] = fieller(sample, offer, share, at)
    found["weak"] = not math.isfinite(found["adjusted_low"])
    return {"compliers": found, "complied": sample.estimate(share).to_dict()}


def fieller(sample: Sample, top: Statistic, bottom: Statistic, level: float) -> tuple[float, float]:
    """The ratios r for which top − r · bottom is not significant, if those are bounded.

    Each side takes its critical value from the top's own interval, so that zero is inside the one
    just when it is inside the other.
    """
    whole = sample.estimate(top)
    a, b = (np.bincount(sample.clusters, part.influence) for part in (top, bottom))
    aa, ab, bb, limits = float(a @ a), float(a @ b), float(b @ b), []
    for side, limit in zip((-1, 1), whole.conf_int(level), strict=True):
        critical = ((limit - whole.estimate) / whole.std_err) ** 2 if whole.std_err else 0
        curve = bottom.value**2 - critical * bb
        if curve <= 0 or bottom.value <= 0:
            return -math.inf, math.inf
        middle = top.value * bottom.value - critical * ab
        reach = math.sqrt(max(middle**2 - curve * (top.value**2 - critical * aa), 0))
        limits.append((middle + side * reach) / curve)
    return limits[0], limits[1]
