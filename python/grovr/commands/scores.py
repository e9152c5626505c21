"""Scores for a command that needs them for a further purpose, fitted as a study's are."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from grovr.commands.model import MULTI_ARM, Model, Prepared
from grovr.core.arrays import Floats
from grovr.core.checks import check_choice, check_number
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.scores import Scores
from grovr.data.arms import known_chances
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows
from grovr.display.progress import progress
from grovr.effects.censored import Censored
from grovr.effects.change import Change
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Design, Fit
from grovr.effects.measured import Measured

EFFECT_KINDS = ("causal", MULTI_ARM, "instrumental", "causal_survival")
# The options of a forest that mean the same to a study.
SHARED_SETTINGS = ("num_threads", "equalize_cluster_weights", "target", "w_hat", "progress")
TARGETS = {"RMST": "restricted_mean", "survival.probability": "survival_chance"}


@dataclass(frozen=True)
class Scored:
    """The rows that have an arm, with their scores, weights when `enrolled` and chances of arms.

    A row that the effects do not cover has no weight in `scores`.
    """

    data: Prepared
    scores: Scores
    enrolled: Floats
    propensities: Floats


def fit_scores(model: Model, frame: pd.DataFrame, *, lower_is_better: bool = False) -> Scored:
    """Doubly robust scores for two or more arms, from the columns of `frame` that `model` names."""
    return score(enrol(model, frame), lower_is_better=lower_is_better)


def enrol(model: Model, frame: pd.DataFrame) -> Prepared:
    """The rows to score. Those that lack only their outcome stay."""
    data = model.prepare(frame, enrolled=True)
    if data.kind not in EFFECT_KINDS:
        raise InputError(
            f"Scores are for the effects of a treatment: give --treatment. A {data.kind} forest "
            "has none."
        )
    if data.arms is None:
        raise InputError("Scores need arms to choose between, and not a dose.")
    if pd.DataFrame(data.columns["Y"]).shape[1] > 1:
        raise InputError("Scores are for one outcome at a time.")
    if model.before and model.event:
        raise InputError("A censored time has no earlier value. Leave out --before.")
    if by_own_forest(data) and (model.strata or model.before):
        raise InputError(
            "grf's own scores, for --instrument or --set, take neither --strata nor --before."
        )
    if by_own_forest(data) and model.event and len(data.arms.labels) > 2:
        raise InputError("grf has no survival forest for several arms. Leave out --set.")
    return data


def own_settings(data: Prepared) -> list[str]:
    """The settings that only one of grf's forests can take."""
    return [name for name in data.model.settings if name not in SHARED_SETTINGS]


def by_own_forest(data: Prepared) -> bool:
    """Whether the scores are those of one of grf's forests, and not those of a study's design."""
    return data.kind == "instrumental" or (
        data.model.nuisance == "grf" and bool(own_settings(data))
    )


def score(data: Prepared, *, lower_is_better: bool = False) -> Scored:
    cohort = cohort_of(data)
    if by_own_forest(data):
        scores, propensities = _from_forest(data, cohort)
    else:
        fit = fit_design(data, cohort)
        scores, propensities = fit.scores, fit.propensities
        for reason, count in fit.left_out.items():
            _warn(f"The scores leave out {count:,} of {len(cohort):,} rows: {reason}.")
        if lost := (fit.covered & ~fit.known).sum():
            _warn(
                f"{lost:,} of {len(cohort):,} rows lack the outcome, and rows like them stand in "
                "for them. --complete-cases leaves them out."
            )
        if fit.no_rule:
            _warn(f"{fit.no_rule} Do not act on this result.")
    scores = replace(scores, lower_is_better=lower_is_better)
    return Scored(data, scores, cohort.sample.weights, propensities)


def fit_design(data: Prepared, cohort: Cohort) -> Fit:
    model, settings = data.model, data.model.settings
    check_number("num_trees", trees := 2000 if model.num_trees is None else model.num_trees, 2)
    fitting = Fitting(
        num_trees=trees,
        seed=model.seed,
        engine=model.engine or "auto",
        threads=settings.get("num_threads"),
        nuisance=model.nuisance,
        complete_cases=model.complete_cases,
    )
    with progress("Fitting the scores"):
        return _design(data).fit(cohort, fitting)


def cohort_of(data: Prepared) -> Cohort:
    assert data.arms is not None
    rows, columns, model = Rows.of(data.frame), data.columns, data.model
    encoding, weights = Encoding.fit(columns["X"]), rows.weights(columns.get("sample_weights"))
    equalise = bool(model.settings.get("equalize_cluster_weights"))
    if equalise and (model.cluster is None or weights is not None):
        raise InputError("equalize_cluster_weights needs --cluster, and no --weight.")
    covariates = encoding.transform(columns["X"])
    if (infinite := np.isinf(covariates).any(axis=0)).any():
        name = encoding.features[infinite.argmax()].column.name
        rows.numbers(data.frame[name], "Covariate", allow_missing=True)
    return Cohort(
        encoding=encoding,
        covariates=covariates,
        treatment=data.arms.codes,
        arms=data.arms.names,
        weights=weights,
        clusters=rows.clusters(columns.get("clusters")),
        equalize_cluster_weights=equalise,
        propensities=_declared(data),
        strata=rows.clusters(data.known_before(model.strata), "Strata") if model.strata else None,
    )


def _declared(data: Prepared) -> Floats | None:
    assert data.arms is not None
    given = data.model.settings.get("w_hat", data.model.propensity)
    if isinstance(given, list):
        if len(given) != len(data.arms.labels):
            raise InputError(f"w_hat needs a chance for each of {listing(data.arms.labels)}.")
        given = dict(zip(data.arms.labels, given, strict=True))
    return None if given is None else known_chances(data.arms, given, data.frame)


def _design(data: Prepared) -> Design:
    rows, model = Rows.of(data.frame), data.model
    outcome = rows.numbers(data.columns["Y"], "Outcome", allow_missing=True)
    if model.horizon is not None:
        check_choice("target", target := model.settings.get("target", "RMST"), list(TARGETS))
        events = rows.numbers(data.columns["D"], "Event", allow_missing=True)
        return Censored(outcome, events, model.horizon, TARGETS[target])
    if model.before is not None:
        earlier = rows.numbers(data.known_before(model.before), "Earlier", allow_missing=True)
        return Change(outcome, earlier)
    return Measured(outcome)


def _from_forest(data: Prepared, cohort: Cohort) -> tuple[Scores, Floats]:
    rows = data.complete
    if not rows.all():
        _warn(f"The scores leave out {(~rows).sum():,} of {len(rows):,} rows: no outcome.")
    values = np.zeros((len(rows), len(cohort.arms)))
    chances, weights = values + 1 / len(cohort.arms), values[:, 0].copy()
    with data.take(rows).grow() as forest:
        native = {"engine": "native"} if data.kind == "causal" else {}
        found, w_hat = forest.double_robust_scores(**native), forest.w_hat.to_numpy()
        weights[rows] = forest.observation_weights
    if found.shape[1] < len(cohort.arms):
        raise InputError("An arm has no row with an outcome. Leave it out with --treated.")
    values[rows], chances[rows] = found, w_hat if w_hat.ndim > 1 else np.c_[1 - w_hat, w_hat]
    sample = replace(cohort.sample, weights=weights)
    return Scores(values, cohort.arms, sample, levels=data.kind in EFFECT_KINDS[:2]), chances


def _warn(message: str) -> None:
    warnings.warn(message, GrovrWarning, stacklevel=3)
