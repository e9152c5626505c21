"""How much unmeasured confounding, or a worse fate for those lost, would change an effect."""

import math
import warnings

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.errors import GrovrWarning
from grovr.core.estimate import Estimate, Statistic
from grovr.core.files import Json
from grovr.core.ridge import standardised
from grovr.effects.cohort import Cohort
from grovr.effects.fit import Fit
from grovr.evalue import rr

# A standardised mean difference d is about a risk ratio of exp(0.91 d) (VanderWeele and Ding).
LOG_RATIO_PER_SD = 0.91
SHIFTS_IN_SDS = (-0.5, -0.25, -0.1, 0.1, 0.25, 0.5)


def risk_ratio(fit: Fit, cohort: Cohort, arm: int, effect: Estimate, level: float) -> Json | None:
    """From the doubly robust arm means of a chance, and for other outcomes from the SDs."""
    if fit.ends is None:
        log_ratio = effect.scaled(LOG_RATIO_PER_SD / fit.sd)
    else:
        scores, (none, event) = fit.scores, fit.ends
        control, treated = (scores.sample.mean(scores.values[:, a] - none) for a in (0, arm))
        with_events = cohort.treatment[fit.known & (fit.values > (none + event) / 2)]
        # With no events, an arm's mean is the forest's noise, on either side of zero.
        if not np.isin((0, arm), with_events).all() or min(control.value, treated.value) <= 0:
            message = (
                "An arm's estimated risk is not above zero, so there is no risk ratio or E-value."
            )
            warnings.warn(message, GrovrWarning, stacklevel=1)
            return None
        influence = treated.influence / treated.value - control.influence / control.value
        ratio = Statistic(math.log(treated.value / control.value), influence, effect.df)
        log_ratio = scores.sample.estimate(ratio)
    logs = log_ratio.to_dict(adjusted=level)
    # The ratio may not claim an effect that the difference's own interval does not show.
    for name, at in (("ci", 0.95), ("adjusted", level)):
        if not effect.excludes_zero(at):
            logs[f"{name}_low"] = min(logs[f"{name}_low"], 0)
            logs[f"{name}_high"] = max(logs[f"{name}_high"], 0)
    # Past e^300 a ratio means nothing, and its E-value would overflow.
    return {k: math.exp(min(max(x, -300), 300)) for k, x in logs.items() if k != "std_err"}


def evalue(ratio: Json | None, engine: str) -> Json:
    if ratio is None:
        return {"point": None, "limit": None}
    limits = ratio["adjusted_low"], ratio["adjusted_high"]
    return rr(ratio["estimate"], *limits, engine="r" if engine == "r" else "native").to_dict()


def shifts_without(fit: Fit, cohort: Cohort) -> dict[str, Floats]:
    """By how much each arm's effect moves when one covariate is left out of a linear adjustment."""
    rows, arms = fit.known, len(cohort.arms)
    owners = np.array([feature.column.name for feature in cohort.encoding.features])
    names = list(dict.fromkeys(owners.tolist()))
    blocks = [standardised(cohort.covariates[np.ix_(rows, owners == name)]) for name in names]
    design = np.column_stack([cohort.in_arm[rows], *blocks])
    weighted = design * fit.scores.sample.weights[rows, None]
    gram = weighted.T @ design
    # A category's indicators add to one, which the slight penalty allows.
    inverse = np.linalg.inv(gram + np.diag(1e-6 * gram.diagonal() * (np.arange(len(gram)) >= arms)))
    slopes, found, start = inverse @ (weighted.T @ fit.values[rows]), {}, arms
    for name, block in zip(names, blocks, strict=True):
        own = slice(start, start := start + block.shape[1])
        moved = -inverse[:arms, own] @ np.linalg.solve(inverse[own, own], slopes[own])
        found[name] = moved - moved[0]
    return found


def strongest_confounder(fit: Fit, shifts: dict[str, Floats], arm: int) -> Json | None:
    """The covariate whose omission moves the effect most, with the E-value of that move."""
    name = max(shifts, key=lambda name: abs(shifts[name][arm]))
    shift = float(shifts[name][arm])
    if fit.ends is None:
        ratio = math.exp(min(LOG_RATIO_PER_SD * abs(shift) / fit.sd, 300))
    else:
        # The move is shared between the two arms, as their sizes were in the adjustment.
        control, treated = (fit.scores.level(a).value - fit.ends[0] for a in (0, arm))
        shares = np.average(fit.propensities, axis=0, weights=fit.scores.sample.weights)
        part = shares[0] / (shares[0] + shares[arm])
        moved = treated + part * shift, control - (1 - part) * shift
        if min(control, treated, *moved) <= 0:
            return None
        ratio = moved[0] / moved[1] * control / treated
    return {
        "covariate": name,
        "shift": shift,
        "evalue": rr(ratio, engine="native").to_dict()["point"],
    }


def if_lost(fit: Fit, cohort: Cohort, arm: int, effect: Estimate, level: float) -> Json | None:
    """The effect if those without an outcome fared otherwise than people like them who have one."""
    lost = np.isnan(fit.values)
    if not lost.any():
        return None
    # Weighted to everyone enrolled, which a row without a propensity of its own cannot be.
    own = fit.propensities[np.arange(len(lost)), cohort.treatment]
    weights = cohort.sample.weights * (1 if fit.left_out else 1 / own)
    control, treated = (np.average(lost, weights=weights * cohort.in_arm[:, a]) for a in (0, arm))
    scenarios = [
        {
            "shift_sd": shift,
            "fared": "worse" if (shift > 0) == fit.scores.lower_is_better else "better",
        }
        | {
            name: effect.shifted(shift * fit.sd * part).to_dict(adjusted=level)
            for name, part in (("arm", treated), ("control", -control), ("both", treated - control))
        }
        for shift in SHIFTS_IN_SDS
    ]
    low, high = effect.conf_int(level)
    margin = low if low > 0 else high if high < 0 else math.nan
    tipping = {
        name: -margin / (part * fit.sd) if part else None
        for name, part in (("arm", treated), ("control", -control))
    }
    shares = {"arm": treated, "control": control}
    return {"share_lost": shares, "scenarios": scenarios, "tipping_sd": tipping}
