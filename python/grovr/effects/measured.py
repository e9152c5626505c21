"""The design for an outcome that is simply measured, on which the other designs build."""

import math
from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.errors import InputError
from grovr.core.estimate import Estimate
from grovr.core.leftover import leftover_bias, moves_estimate
from grovr.core.scores import Assignment, Scores
from grovr.effects import comparison, growing
from grovr.effects.calibration import calibration
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Comparison, Fit
from grovr.effects.followup import FollowUp, follow_up
from grovr.effects.means import Means, blended_means, plain_means


@dataclass(frozen=True)
class Measured:
    """`values` are NaN where unknown. `y_hat` are a user's out-of-sample estimates of E[Y | X]."""

    values: Floats
    y_hat: Floats | None = None

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit:
        y = self.values
        followed = follow_up(cohort, fitting, ~np.isnan(y))
        rows, chances = followed.covered & ~np.isnan(y), followed.chances
        _refuse_certain_assignment(cohort, fitting, followed, rows, y)
        intact = cohort.randomised and not np.isnan(y).any()
        shares = chances
        if (followed.observed < 1).any():
            shares = chances / chances.sum(axis=1, keepdims=True)
        simple_trial = intact and cohort.strata is None and len(cohort.arms) == 2
        if fitting.plain or self.y_hat is not None or (simple_trial and fitting.regressor is None):
            means = plain_means(cohort, fitting, rows, y, shares, self.y_hat)
        else:
            means = blended_means(cohort, fitting, rows, y, shares)
        expected = means.by_arm(means.forest_share)
        residuals = np.where(rows, y - expected[np.arange(len(y)), cohort.treatment], np.nan)
        scores = doubly_robust(cohort, followed, expected, residuals)
        biases: list[Estimate | None] = [None] * len(means.forests)
        if not intact:
            given = cohort.covariates, cohort.treatment, residuals, chances
            biases = [*leftover_bias(*given, scores.sample)]
        binary = len(np.unique(y[rows])) == 2
        return Fit(
            scores=scores,
            values=y,
            predicted=means.predicted,
            propensities=followed.propensities,
            comparisons=tuple(
                _compare(cohort, followed, means, scores, y, arm, bias)
                for arm, bias in enumerate(biases, 1)
            ),
            kind="binary" if binary else "continuous",
            ends=(y[rows].min(), y[rows].max()) if binary else None,
            sd=math.sqrt(np.cov(y[rows], aweights=scores.sample.weights[rows])),
            left_out=followed.left_out,
            method=means.method,
            nuisances={
                "propensities": followed.propensities,
                "observed": followed.observed,
                "centre": means.centre,
                "y_hat": means.y_hat,
                "w_hat": means.w_hat,
                "model_effects": means.model_effects,
                "forest_share": np.full(len(y), means.forest_share),
                "means": expected,
            },
            learners=followed.learners | ({"outcome": means.learners} if means.learners else {}),
            forests=tuple(forest.trees for forest in means.forests if forest.trees is not None),
        )


def doubly_robust(
    cohort: Cohort, followed: FollowUp, expected: Floats, residuals: Floats
) -> Scores:
    """Each arm's expected outcome, and in the row's own arm its residual over its chance."""
    known, residuals = ~np.isnan(residuals), np.nan_to_num(residuals)
    sample = cohort.among(followed.covered)
    second, third = (np.average(residuals**k, weights=sample.weights * known) for k in (2, 3))
    arm = np.where(known, cohort.treatment, -1)
    assignment = Assignment(arm, followed.chances, (second, third))
    values = expected + assignment.inverse * residuals[:, None]
    return Scores(values, cohort.arms, sample, assignment=assignment)


def _refuse_certain_assignment(
    cohort: Cohort, fitting: Fitting, followed: FollowUp, rows: Bools, y: Floats
) -> None:
    if followed.certain.any() and len(cohort.arms) > 2:
        closed = cohort.arms[followed.propensities[followed.certain].mean(axis=0).argmin()]
        raise InputError(
            f"The covariates rule out an arm in {followed.certain.sum():,} rows, most often "
            f"{closed!r}, so the arms cannot be compared for everyone. Choose the others with "
            "treated=, or use only the rows that could have had any arm."
        )
    if followed.certain.any():
        centred = y - growing.regression(cohort, fitting, rows, y).predictions
        treated = followed.propensities[:, 0] - cohort.in_arm[:, 0]
        weighted = comparison.overlap_weighted(
            cohort.among(rows).take(rows), centred[rows], treated[rows]
        )
        comparison.refuse_certain_assignment(followed.certain, weighted)


def _compare(
    cohort: Cohort,
    followed: FollowUp,
    means: Means,
    scores: Scores,
    y: Floats,
    arm: int,
    bias: Estimate | None,
) -> Comparison:
    rows = followed.covered & ~np.isnan(y) & comparison.pair(cohort, arm)
    sample, forest = cohort.among(rows).take(rows), means.forests[arm - 1]
    outcome = (y - means.y_hat[:, arm - 1])[rows]
    treatment = (cohort.in_arm[:, arm] - means.w_hat[:, arm - 1])[rows]
    overlap = comparison.overlap(cohort, followed.covered, followed.propensities, arm)
    return Comparison(
        overlap,
        comparison.overlap_weighted(sample, outcome, treatment) if overlap["poor"] else None,
        calibration(sample, outcome, treatment, forest.predictions[rows]),
        comparison.by_covariate(cohort, forest.importance),
        bias,
        bias is not None and moves_estimate(bias, scores.sample.estimate(scores.effect(arm))),
    )
