"""Whom an outcome's effect can cover, and each row's chance of being seen in each arm."""

from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.errors import InputError
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.seeds import generator
from grovr.effects import growing
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.nuisance.blend import Task, blend
from grovr.effects.propensity import propensities

# Nobody can stand in for rows with a smaller chance of a known outcome, or a tenth of the usual.
LEAST_CHANCE, LEAST_PART_OF_USUAL = 0.05, 0.1
FEWEST_TO_MODEL = 20

UNKNOWN = "the outcome is unknown"
NO_COMPARISON = "their stratum lacks an arm"
BLANK = "they lack covariates that those with an outcome have"
UNSEEN = "almost nobody like them has an outcome"


@dataclass(frozen=True)
class FollowUp:
    """For the `covered` rows, by arm: the chance of that arm, and of a known outcome in it."""

    covered: Bools
    left_out: dict[str, int]
    propensities: Floats
    observed: Floats
    certain: Bools
    learners: dict[str, dict[str, float]]

    @property
    def chances(self) -> Floats:
        return self.propensities * self.observed


def follow_up(cohort: Cohort, fitting: Fitting, known: Bools) -> FollowUp:
    """Outcomes that are known in the same rows share this."""
    key = "follow-up", fitting.key, fitting.complete_cases, np.packbits(known).tobytes()
    return cohort.once(key, lambda: _follow_up(cohort, fitting, known))


def _follow_up(cohort: Cohort, fitting: Fitting, known: Bools) -> FollowUp:
    assigned = propensities(cohort, fitting, known if fitting.complete_cases else None)
    covered, values = assigned.comparable, assigned.values
    left_out, observed = {NO_COMPARISON: ~covered}, np.ones(values.shape)
    learners = {"propensity": assigned.learners}
    if not (known[covered].all() or (fitting.complete_cases and fitting.plain)):
        left_out[BLANK] = covered & _blank(cohort, known)
        if cohort.randomised and left_out[BLANK].any():
            # Those who remain are no longer in the declared shares, if the arms lost unequally.
            values = _normalised(values * _rates(cohort, ~left_out[BLANK], covered))
        covered = covered & ~left_out[BLANK]
        observed, learners["follow_up"] = _observed(cohort, fitting, known, covered)
        least = min(LEAST_CHANCE, LEAST_PART_OF_USUAL * _rates(cohort, known, covered).min())
        left_out[UNSEEN] = covered & (observed.min(axis=1) < least)
        covered, observed = covered & ~left_out[UNSEEN], np.maximum(observed, least)
        if fitting.complete_cases:
            values, observed = _normalised(values * observed), np.ones(values.shape)
    if fitting.complete_cases:
        covered = assigned.comparable & known
        left_out = {NO_COMPARISON: ~assigned.comparable, UNKNOWN: assigned.comparable & ~known}
    counts = {why: int(rows.sum()) for why, rows in left_out.items() if rows.any()}
    if (fewest := cohort.in_arm[covered & known].sum(axis=0).min()) < FEWEST_PUBLISHED:
        reasons = "".join(f" {n:,} rows are left out as {why}." for why, n in counts.items())
        raise InputError(
            f"An arm has an outcome in only {fewest:.0f} rows that can be compared, and needs "
            f"{FEWEST_PUBLISHED}.{reasons}"
        )
    # A forest can give a chance of zero to a row that it never saw, and that needs none.
    values = np.where(covered[:, None], values, 1 / len(cohort.arms))
    learners = {name: shares for name, shares in learners.items() if shares}
    return FollowUp(covered, counts, values, observed, assigned.certain & covered, learners)


def _normalised(values: Floats) -> Floats:
    normalised: Floats = values / values.sum(axis=1, keepdims=True)
    return normalised


def _rates(cohort: Cohort, which: Bools, among: Bools) -> Floats:
    """In each arm, the weighted share of the rows `among` that are `which`."""
    weights = cohort.sample.weights * among
    rates: Floats = (weights * which) @ cohort.in_arm / (weights @ cohort.in_arm)
    return rates


def _blank(cohort: Cohort, known: Bools) -> Bools:
    """Rows without a covariate that came, it seems, from the same interview as the outcome."""
    lacking = np.isnan(cohort.covariates)
    least = min(LEAST_CHANCE, LEAST_PART_OF_USUAL * known.mean())
    telling = lacking[known].sum(axis=0) < least * lacking.sum(axis=0)
    return np.asarray(lacking[:, telling].any(axis=1))


def _observed(
    cohort: Cohort, fitting: Fitting, known: Bools, rows: Bools
) -> tuple[Floats, dict[str, float]]:
    """Each row's chance of a known outcome in each arm, and the learners' shares in it."""
    found = np.tile(_rates(cohort, known, rows), (len(cohort), 1))
    if (rows & ~known).sum() < FEWEST_TO_MODEL:
        return found, {}
    target, whole = known.astype(np.float64), found == 1
    for arm in np.flatnonzero(~whole[0]):
        found[:, arm] = growing.regression(
            cohort, fitting, rows & (cohort.treatment == arm), target
        ).predictions
    if fitting.plain:
        return found, {}
    weights = cohort.sample.weights * rows
    task = Task(cohort.adjusters, cohort.treatment, target, weights, cohort.left_out_together)
    blended = blend(task, generator(fitting.seed, "follow-up"), found, fitting.regressor)
    return np.where(whole, 1, blended.predictions), blended.shares
