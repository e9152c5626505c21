"""One outcome's average effect, with its sensitivity to confounding and its diagnostics."""

import math
import warnings
from collections import defaultdict
from typing import Literal

import numpy as np
import pandas as pd

from grovr import evalue
from grovr.core.arrays import Floats
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.estimate import Estimate, Sample, Statistic
from grovr.core.files import Json
from grovr.core.overlap import assess_overlap
from grovr.forests.causal import CausalForest
from grovr.study.design import FEW_CLUSTERS, Design
from grovr.study.forests import outcome_forest

type Engine = Literal["r", "native"]

ARMS = ("control", "treated")
# A standardised mean difference d is about a risk ratio of exp(0.91 d) (VanderWeele and Ding).
LOG_RATIO_PER_SD = 0.91


def estimate_effect(design: Design, outcome: str, threads: int) -> tuple[Json, pd.DataFrame]:
    """The figures, and each observed row's scores."""
    spec, observed = design.spec, design.observed(outcome)
    sample, level = design.sample(observed), spec.adjusted_level
    engine: Engine = "native" if spec.engine == "native" else "r"
    with outcome_forest(design, outcome, threads) as forest:
        propensity = forest.w_hat.to_numpy()
        overlap = assess_overlap(sample, design.treatment[observed], propensity)
        overlap |= {"known": design.propensity is not None, "ate": None}
        if overlap["poor"] or overlap["min"] <= 0 or overlap["max"] >= 1:
            weighted = forest.average_treatment_effect(target_sample="overlap")
            _refuse_certain_assignment(propensity, weighted)
            overlap["ate"] = weighted.to_dict(adjusted=level)
        ate, scores = forest.average_treatment_effect(), forest.double_robust_scores(engine=engine)
        effect = forest.predict()["predictions"]
        diagnostics = {
            "calibration": _calibration(forest),
            "importance": _importance(design, forest),
        }
    rows = pd.DataFrame(
        {"position": np.flatnonzero(observed), "test": design.test[observed]}
        | {"propensity": propensity, **{arm: scores[arm] for arm in ARMS}, "effect": effect}
    )
    values = design.outcomes[outcome][observed]
    _warn_of_few_clusters(design, sample)
    sd = _standard_deviation(sample, values)
    in_sds = Estimate(ate.estimate / sd, ate.std_err / sd)
    binary = len(np.unique(values)) == 2
    if binary:
        arms_with_events = len(np.unique(design.treatment[observed][values == values.max()]))
        risks = (scores.to_numpy() - values.min()) / np.ptp(values)
        log_ratio = _log_risk_ratio(sample, risks, arms_with_events)
    else:
        log_ratio = Estimate(LOG_RATIO_PER_SD * in_sds.estimate, LOG_RATIO_PER_SD * in_sds.std_err)
    ratio = None if log_ratio is None else _exponentiated(log_ratio, level)
    low, high = ate.conf_int(level)
    figures = {
        "n": len(values),
        "kind": "binary" if binary else "continuous",
        "lower_is_better": outcome in spec.lower_is_better,
        "sd": sd,
        "mean_cost": sample.average(design.costs[outcome][observed]),
        **_missingness(design, outcome),
        "ate": ate.to_dict(adjusted=level),
        "ate_sd": in_sds.to_dict(adjusted=level),
        "arm_means": {arm: sample.estimate_mean(scores[arm].to_numpy()).to_dict() for arm in ARMS},
        "risk_ratio": ratio if binary else None,
        "evalue": _evalue(ratio, engine),
        "overlap": overlap,
        **diagnostics,
        "passes_gate": low > 0 or high < 0,
    }
    return figures, rows


def _refuse_certain_assignment(propensity: Floats, weighted: Estimate) -> None:
    if certain := int(((propensity <= 0) | (propensity >= 1)).sum()):
        raise InputError(
            f"The covariates decide the treatment in {certain:,} rows (a propensity of 0 or 1), so "
            f"no average effect exists for them. Where both arms occur, the overlap-weighted "
            f"effect is {weighted}. Leave out those rows or a covariate that restates treatment; "
            "if the rows are few, more trees may be enough."
        )


def _warn_of_few_clusters(design: Design, sample: Sample) -> None:
    """Where the study has enough clusters, but this outcome does not."""
    count = len(np.unique(sample.clusters))
    if design.clusters is not None and count < FEW_CLUSTERS <= design.clusters.max() + 1:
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


def _evalue(ratio: Json | None, engine: Engine) -> Json:
    if ratio is None:
        return {"point": None, "limit": None}
    limits = ratio["adjusted_low"], ratio["adjusted_high"]
    return evalue.rr(ratio["estimate"], *limits, engine=engine).to_dict()


def _missingness(design: Design, outcome: str) -> Json:
    missing, everyone = ~design.observed(outcome), design.sample(np.full(len(design.test), True))
    in_arm = {arm: design.treatment == code for code, arm in enumerate(ARMS)}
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


def _calibration(forest: CausalForest) -> Json:
    kept = ["estimate", "std_err", "p_value"]
    try:
        terms = forest.test_calibration()[kept].to_dict("records")
    except InputError:  # The forest predicts one effect for everyone.
        terms = [dict.fromkeys(kept)] * 2
    return dict(zip(("mean", "differential"), terms, strict=True))


def _importance(design: Design, forest: CausalForest) -> dict[str, float]:
    """By covariate: a category's levels are added together."""
    shares: dict[str, float] = defaultdict(float)
    for feature, share in zip(design.encoding.features, forest.variable_importance(), strict=True):
        shares[feature.column.name] += share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
