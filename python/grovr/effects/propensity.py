"""Each row's chance of each arm: declared, given by its stratum, or estimated once."""

from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.errors import InputError
from grovr.core.leftover import varies_within
from grovr.core.seeds import generator
from grovr.effects import growing
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.nuisance.blend import Task, blend
from grovr.effects.refutation import refuse_if_refuted
from grovr.forests.distribution import probability_forest

# An estimate is at least this much of its arm's share, so that no row has a boundless weight.
LEAST_PART_OF_SHARE = 0.02


@dataclass(frozen=True)
class Propensities:
    """`values` are by row and arm. Rows are not `comparable` if their stratum lacks an arm."""

    values: Floats
    comparable: Bools
    certain: Bools
    learners: dict[str, float] = field(default_factory=dict)


def propensities(cohort: Cohort, fitting: Fitting, rows: Bools | None = None) -> Propensities:
    """The chances at enrolment. Plain grf estimates them from `rows` alone, if those are given."""
    if rows is None or cohort.randomised or not fitting.plain:
        rows = np.full(len(cohort), True)
    key = "propensities", fitting.key, np.packbits(rows).tobytes()
    return cohort.once(key, lambda: _find(cohort, fitting, rows))


def _find(cohort: Cohort, fitting: Fitting, rows: Bools) -> Propensities:
    everyone = np.full(len(cohort), True)
    if cohort.propensities is not None:
        refuse_if_refuted(cohort, cohort.propensities)
        return Propensities(cohort.propensities, everyone, ~everyone)
    if cohort.strata is not None:
        return _of_strata(cohort, cohort.strata)
    if cohort.w_hat is None and not fitting.plain:
        return _blended(cohort, fitting)
    values = _of_forest(cohort, fitting, rows) if cohort.w_hat is None else cohort.w_hat
    return Propensities(values, everyone, (values <= 0).any(axis=1))


def _of_strata(cohort: Cohort, strata: Ints) -> Propensities:
    """Each arm's share of the stratum's rows, or of its clusters if whole ones were assigned."""
    counts = np.ones(len(cohort))
    if cohort.clusters is not None and not varies_within(cohort.treatment, cohort.clusters):
        counts /= np.bincount(cohort.clusters)[cohort.clusters]
    table = np.column_stack([np.bincount(strata, counts * column) for column in cohort.in_arm.T])
    comparable = (table > 0).all(axis=1)[strata]
    if comparable.mean() < 0.5:
        raise InputError(
            f"{(~comparable).sum():,} of {len(cohort):,} rows are in strata that lack an arm. "
            "strata= names blocks within which treatment was randomised; for groups that were "
            "assigned whole, use cluster=."
        )
    table = np.where(comparable[:, None], table[strata], table.sum(axis=0))
    values = table / table.sum(axis=1, keepdims=True)
    return Propensities(values, comparable, np.zeros_like(comparable))


def _of_forest(cohort: Cohort, fitting: Fitting, rows: Bools) -> Floats:
    if len(cohort.arms) == 2:
        treated = growing.regression(cohort, fitting, rows, cohort.in_arm[:, 1]).predictions
        return np.column_stack([1 - treated, treated])
    given = growing.options(cohort, fitting, rows) | growing.for_nuisance(fitting)
    X = growing.covariates(cohort, rows)
    with probability_forest(X[rows], cohort.treatment[rows], **given) as forest:
        return growing.predictions(forest, X, rows)


def _blended(cohort: Cohort, fitting: Fitting) -> Propensities:
    """Each arm against the rest. Assignment is certain where blend and forest agree that it is."""
    sample, everyone, in_arm = cohort.sample, np.full(len(cohort), True), cohort.in_arm
    fitted = range(len(cohort.arms)) if len(cohort.arms) > 2 else [1]
    forests, blends = [], []
    for arm in fitted:
        target, one_arm = in_arm[:, arm], np.zeros(len(cohort), np.intp)
        forests.append(growing.regression(cohort, fitting, everyone, target).predictions[:, None])
        task = Task(cohort.covariates, one_arm, target, sample.weights, cohort.left_out_together)
        rng = generator(fitting.seed, f"propensity {arm}")
        blends.append(blend(task, rng, forests[-1], fitting.regressor))
    forest, values = np.hstack(forests), np.hstack([each.predictions for each in blends])
    if len(fitted) == 1:
        forest, values = np.hstack([1 - forest, forest]), np.hstack([1 - values, values])
    least = LEAST_PART_OF_SHARE * np.average(in_arm, axis=0, weights=sample.weights)
    certain = ((forest <= 0) & (values < least)).any(axis=1)
    values = np.maximum(values, least)
    shares = {name: fmean(b.shares[name] for b in blends) for name in blends[0].shares}
    return Propensities(values / values.sum(axis=1, keepdims=True), everyone, certain, shares)
