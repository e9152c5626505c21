"""One outcome's average effects, with their sensitivity and their diagnostics."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats
from grovr.core.errors import GrovrWarning
from grovr.core.estimate import Estimate, estimates_frame
from grovr.core.files import Json
from grovr.core.result import Result
from grovr.effects import sensitivity
from grovr.effects.balance import lost_against_completers
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Fit
from grovr.effects.takeup import compliers

FEW_CLUSTERS = 30


@dataclass(frozen=True, repr=False)
class Effect(Result):
    """Each arm against the control. `level` is the confidence level adjusted for the family."""

    contrasts: dict[str, Estimate]
    sd: float
    level: float
    figures: Json

    @property
    def passes_gate(self) -> bool:
        return any(effect.excludes_zero(self.level) for effect in self.contrasts.values())

    def to_frame(self) -> pd.DataFrame:
        return estimates_frame(self.contrasts)

    def to_dict(self) -> Json:
        contrasts = {arm: each.to_dict(adjusted=self.level) for arm, each in self.contrasts.items()}
        found = {"sd": self.sd, "contrasts": contrasts, "passes_gate": self.passes_gate}
        return self.figures | found


def summarise(fit: Fit, cohort: Cohort, fitting: Fitting, level: float = 0.95) -> Effect:
    """With two arms, the one arm's figures also stand at the top. With more, those are None."""
    scores, sample, lost = fit.scores, fit.scores.sample, np.isnan(fit.values)
    _warn_of_few_clusters(cohort, fit)
    effects = {name: sample.paired(scores.effect(a)) for a, name in enumerate(cohort.arms) if a}
    shifts = None
    if not cohort.randomised and fit.method != "own_scores":
        shifts = sensitivity.shifts_without(fit, cohort)
    by_arm = {
        name: _of_arm(fit, cohort, fitting, arm, effect, shifts, level)
        for arm, (name, effect) in enumerate(effects.items(), 1)
    }
    first, *others = by_arm.values()
    overlaps = [figures["overlap"] for figures in by_arm.values()]
    means = {name: sample.estimate(scores.level(a)).to_dict() for a, name in enumerate(cohort.arms)}
    figures = (dict.fromkeys(first) if others else first) | {
        "n": int(fit.known.sum()),
        "kind": fit.kind,
        "values": fit.ends,
        "lower_is_better": scores.lower_is_better,
        "arms": {
            name: {"n": int((rows & ~lost).sum()), "missing": int((rows & lost).sum())}
            for name, rows in zip(cohort.arms, cohort.in_arm.T > 0, strict=True)
        },
        "covers": {
            "enrolled": len(cohort),
            "n": int(fit.covered.sum()),
            "left_out": fit.left_out,
            "complete_cases": fitting.complete_cases,
        },
        "arm_means": means if scores.levels else None,
        "mean_cost": None if others else _mean_cost(fit, 1),
        "overlap": max(overlaps, key=lambda each: (each["poor"], each["variance_ratio"])),
        "lost": lost_against_completers(cohort, lost),
        "nuisance": {"method": fit.method, "learners": fit.learners},
        "by_arm": by_arm,
    }
    return Effect(dict(effects), fit.sd, level, figures | fit.figures)


def _of_arm(
    fit: Fit,
    cohort: Cohort,
    fitting: Fitting,
    arm: int,
    effect: Estimate,
    shifts: dict[str, Floats] | None,
    level: float,
) -> Json:
    compared = fit.comparisons[arm - 1]
    ratio = sensitivity.risk_ratio(fit, cohort, arm, effect, level)
    confounder = sensitivity.strongest_confounder(fit, shifts, arm) if shifts else None
    context = {"needed": not cohort.randomised, "strongest_confounder": confounder}
    weighted, bias = compared.overlap_effect, compared.bias
    return {
        "ate": effect.to_dict(adjusted=level),
        "ate_sd": effect.scaled(1 / fit.sd).to_dict(adjusted=level),
        "p_value": effect.p_value,
        "mean_cost": _mean_cost(fit, arm),
        "risk_ratio": None if fit.ends is None else ratio,
        "evalue": sensitivity.evalue(ratio, fitting.engine) | context,
        "attrition": _attrition(cohort, np.isnan(fit.values), arm),
        "if_lost": sensitivity.if_lost(fit, cohort, arm, effect, level),
        "overlap": compared.overlap | {"ate": weighted and weighted.to_dict(adjusted=level)},
        "adjustment": {"failed": compared.failed, "bias": bias and bias.to_dict()},
        "calibration": compared.calibration,
        "importance": compared.importance,
        **compliers(fit, arm, level),
        "passes_gate": effect.excludes_zero(level),
    }


def _mean_cost(fit: Fit, arm: int) -> float:
    costs = fit.scores.costs
    return 0.0 if costs is None else fit.scores.sample.average(costs[:, arm] - costs[:, 0])


def _warn_of_few_clusters(cohort: Cohort, fit: Fit) -> None:
    """Where the study has enough clusters, but this outcome does not."""
    if cohort.clusters is None:
        return
    if (
        (count := len(np.unique(cohort.clusters[fit.known])))
        < FEW_CLUSTERS
        <= cohort.clusters.max() + 1
    ):
        message = f"The outcome is known in only {count} clusters, so intervals may be too narrow."
        warnings.warn(message, GrovrWarning, stacklevel=1)


def _attrition(cohort: Cohort, lost: Bools, arm: int) -> Json:
    control, treated = (cohort.sample.mean(lost, cohort.treatment == a) for a in (0, arm))
    difference = cohort.sample.estimate(treated - control)
    return difference.to_dict() | {"differs": difference.excludes_zero()}
