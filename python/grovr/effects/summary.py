"""One outcome's average effect, with its sensitivity to confounding and its diagnostics."""

import math
import warnings
from typing import Literal

import numpy as np

from grovr.core.arms import TWO_ARMS
from grovr.core.arrays import Bools, Floats
from grovr.core.errors import GrovrWarning
from grovr.core.estimate import Estimate, Sample, Statistic
from grovr.core.files import Json
from grovr.effects.cohort import Cohort, Fit, Fitting
from grovr.evalue import rr

FEW_CLUSTERS = 30
# A standardised mean difference d is about a risk ratio of exp(0.91 d) (VanderWeele and Ding).
LOG_RATIO_PER_SD = 0.91


def summarise(fit: Fit, values: Floats, cohort: Cohort, fitting: Fitting, level: float) -> Json:
    """The figures for an outcome with these `values`, and intervals adjusted to `level`."""
    observed, scores, ate, overlap = fit.rows, fit.scores, fit.ate, fit.diagnostics["overlap"]
    sample, values = scores.sample, values[observed]
    _warn_of_few_clusters(cohort, sample)
    sd = _standard_deviation(sample, values)
    in_sds = Estimate(ate.estimate / sd, ate.std_err / sd)
    binary = len(np.unique(values)) == 2
    if binary:
        arms_with_events = len(np.unique(cohort.treatment[observed][values == values.max()]))
        risks = (scores.values - values.min()) / np.ptp(values)
        log_ratio = _log_risk_ratio(sample, risks, arms_with_events)
    else:
        log_ratio = Estimate(LOG_RATIO_PER_SD * in_sds.estimate, LOG_RATIO_PER_SD * in_sds.std_err)
    ratio = None if log_ratio is None else _exponentiated(log_ratio, level)
    low, high = ate.conf_int(level)
    return {
        "n": len(values),
        "kind": "binary" if binary else "continuous",
        "lower_is_better": scores.lower_is_better,
        "sd": sd,
        "mean_cost": 0.0 if scores.costs is None else sample.average(scores.costs[:, 1]),
        **_missingness(cohort, ~observed),
        "ate": ate.to_dict(adjusted=level),
        "ate_sd": in_sds.to_dict(adjusted=level),
        "arm_means": {
            arm: sample.estimate_mean(scores.values[:, i]).to_dict()
            for i, arm in enumerate(TWO_ARMS)
        },
        "risk_ratio": ratio if binary else None,
        "evalue": _evalue(ratio, fitting.engine),
        **fit.diagnostics,
        "overlap": overlap | {"ate": overlap["ate"] and overlap["ate"].to_dict(adjusted=level)},
        "passes_gate": low > 0 or high < 0,
    }


def _warn_of_few_clusters(cohort: Cohort, sample: Sample) -> None:
    """Where the study has enough clusters, but this outcome does not."""
    count = len(np.unique(sample.clusters))
    if cohort.clusters is not None and count < FEW_CLUSTERS <= cohort.clusters.max() + 1:
        message = f"The outcome is known in only {count} clusters, so intervals may be too narrow."
        warnings.warn(message, GrovrWarning, stacklevel=1)


def _standard_deviation(sample: Sample, values: Floats) -> float:
    """Weighted, and R's `sd` when the weights are equal."""
    return math.sqrt(np.cov(values, aweights=sample.weights))


def _log_risk_ratio(sample: Sample, risks: Floats, arms_with_events: int) -> Estimate | None:
    """From the two doubly robust arm means. The outcome's higher value is the event."""
    control, treated = (sample.mean(column) for column in risks.T)
    # With no events, an arm's mean is the forest's noise, on either side of zero.
    if arms_with_events < 2 or min(control.value, treated.value) <= 0:
        message = "An arm's estimated risk is not above zero, so there is no risk ratio or E-value."
        warnings.warn(message, GrovrWarning, stacklevel=1)
        return None
    influence = treated.influence / treated.value - control.influence / control.value
    return sample.estimate(Statistic(math.log(treated.value / control.value), influence, math.inf))


def _exponentiated(log_ratio: Estimate, level: float) -> Json:
    figures = log_ratio.to_dict(adjusted=level)
    # Past e^300 a ratio means nothing, and its E-value would overflow.
    return {k: math.exp(min(max(x, -300), 300)) for k, x in figures.items() if k != "std_err"}


def _evalue(ratio: Json | None, engine: Literal["r", "native"]) -> Json:
    if ratio is None:
        return {"point": None, "limit": None}
    limits = ratio["adjusted_low"], ratio["adjusted_high"]
    return rr(ratio["estimate"], *limits, engine=engine).to_dict()


def _missingness(cohort: Cohort, missing: Bools) -> Json:
    everyone = cohort.sample()
    in_arm = {arm: cohort.treatment == code for code, arm in enumerate(TWO_ARMS)}
    control, treated = (everyone.mean(missing, rows) for rows in in_arm.values())
    difference = everyone.estimate(treated - control)
    low, high = difference.conf_int()
    return {
        "arms": {
            arm: {"n": (rows & ~missing).sum(), "missing": (rows & missing).sum()}
            for arm, rows in in_arm.items()
        },
        "attrition": difference.to_dict() | {"differs": low > 0 or high < 0},
    }
