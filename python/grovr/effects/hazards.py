"""Each row's out-of-sample hazard of an event or of censoring, on a fine grid of times."""

from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.effects.cohort import Cohort
from grovr.effects.nuisance.blend import Task, blend

MOST_PERIODS, ENDINGS_IN_PERIOD, FEWEST_TO_MODEL = 4, 60, 20


@dataclass(frozen=True)
class Hazards:
    """A `baseline` for each cell of the grid and arm, and each row's power of it in each period."""

    baseline: Floats
    period: Ints
    powers: Floats

    def at(self, cell: int) -> Floats:
        """By row and arm, the chance of ending in this cell, having reached it."""
        return np.asarray(1 - (1 - self.baseline[cell]) ** self.powers[self.period[cell]])


def hazards(
    cohort: Cohort,
    weights: Floats,
    last: Ints,
    ended: Bools,
    cells: int,
    rng: np.random.Generator,
) -> Hazards:
    """Rows are at risk up to their `last` cell, in which some have `ended`.

    The blend learns the chance of ending in each of a few periods, so hazards need not be
    proportional. Within a period they follow the arm's own Kaplan–Meier curve.
    """
    by_arm, ended = cohort.in_arm.T * weights, ended & (weights > 0)
    leaving = np.column_stack([np.bincount(last + 1, w, cells + 1)[1:] for w in by_arm])
    ending = np.column_stack([np.bincount(last + 1, w * ended, cells + 1)[1:] for w in by_arm])
    at_risk = leaving[::-1].cumsum(axis=0)[::-1]
    baseline = np.divide(ending, at_risk, out=np.zeros(ending.shape), where=at_risk > 0).clip(0, 1)
    if ended.sum() < FEWEST_TO_MODEL:
        return Hazards(baseline, np.zeros(cells, np.intp), np.ones((1, *cohort.in_arm.shape)))
    count = int(np.clip(ended.sum() // ENDINGS_IN_PERIOD, 1, MOST_PERIODS))
    cuts = np.quantile(last[ended], np.arange(1, count) / count, method="lower")
    period = np.searchsorted(np.unique(cuts[cuts < last[ended].max()]), np.arange(cells))
    periods, rows, arm = np.arange(period[-1] + 1), len(last), cohort.treatment
    rate = -np.log1p(-baseline.clip(0, 1 - 1e-9))
    totals = np.array([rate[period == each].sum(axis=0) for each in periods])
    accrued = np.vstack([np.zeros(len(by_arm)), rate.cumsum(axis=0)])[last + 1, arm]
    # A row that leaves otherwise counts for the part of the period that it was at risk in.
    exposure = (accrued - (totals.cumsum(axis=0) - totals)[:, arm]) / (totals[:, arm] + 1e-12)
    target = ended & (period[last] == periods[:, None])
    task = Task(
        np.column_stack(
            [np.tile(cohort.adjusters, (len(periods), 1)), np.eye(len(periods)).repeat(rows, 0)]
        ),
        np.tile(arm, len(periods)),
        target.ravel().astype(np.float64),
        (weights * np.where(target, 1, exposure.clip(0, 1).round(9))).ravel(),
        np.tile(cohort.left_out_together, len(periods)),
    )
    chances = blend(task, rng).predictions.reshape(len(periods), rows, -1).clip(1e-6, 1 - 1e-6)
    powers = -np.log1p(-chances)
    # Scaled so that each arm's rows at risk have, on average, the arm's own hazard.
    mass = task.weights.reshape(len(periods), rows, 1) * cohort.in_arm + 1e-12
    usual = -np.log1p(-(mass * chances).sum(axis=1) / mass.sum(axis=1))
    return Hazards(baseline, period, powers / usual[:, None, :])
