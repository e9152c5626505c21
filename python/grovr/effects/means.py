"""Each row's expected outcome in each arm, out of sample, with the causal forests behind it."""

from dataclasses import dataclass, field

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.seeds import generator
from grovr.effects import growing
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.comparison import pair, within_pairs
from grovr.effects.growing import Forest
from grovr.effects.nuisance.blend import Task, blend
from grovr.forests.multi_arm import multi_arm_causal_forest


@dataclass(frozen=True)
class Means:
    """`shares` are the chances of each arm among rows with an outcome, and `centre` their mean.

    All else is by row and by arm but for the control. Each forest grew on `y_hat` and `w_hat`. An
    effect is `forest_share` of the forest's, and for the rest the blend's `model_effects`.
    """

    method: str
    shares: Floats
    centre: Floats
    y_hat: Floats
    w_hat: Floats
    forests: list[Forest]
    model_effects: Floats
    forest_share: float = 1.0
    learners: dict[str, float] = field(default_factory=dict)

    @property
    def predicted(self) -> Floats:
        return np.column_stack([forest.predictions for forest in self.forests])

    def by_arm(self, forest_share: float) -> Floats:
        effects = forest_share * self.predicted + (1 - forest_share) * self.model_effects
        control = self.centre - (self.shares[:, 1:] * effects).sum(axis=1)
        return np.column_stack([control, control[:, None] + effects])


def plain_means(
    cohort: Cohort, fitting: Fitting, rows: Bools, y: Floats, shares: Floats, y_hat: Floats | None
) -> Means:
    """By the very forest that grf grows from these rows and this seed."""
    none = np.zeros((len(cohort), len(cohort.arms) - 1))
    if len(cohort.arms) == 2:
        centre = (
            growing.regression(cohort, fitting, rows, y).predictions if y_hat is None else y_hat
        )
        forests = [growing.effects(cohort, fitting, rows, y, centre, shares[:, 1])]
        return Means("causal_forest", shares, centre, centre[:, None], shares[:, 1:], forests, none)
    X, arm = growing.covariates(cohort, rows), cohort.treatment[rows]
    given = None if y_hat is None else y_hat[rows]
    options = growing.options(cohort, fitting, rows)
    with multi_arm_causal_forest(X[rows], y[rows], arm, given, shares[rows], **options) as forest:
        predicted = growing.predictions(forest, X, rows)
        importance = forest.variable_importance().to_numpy()
        centre = np.zeros(len(cohort)) if y_hat is None else y_hat.copy()
        if y_hat is None and not rows.all():
            centre = growing.regression(cohort, fitting, rows, y).predictions
        centre[rows] = forest.y_hat.to_numpy()[:, 0]
    w_hat, forests = within_pairs(shares), [Forest(each, importance) for each in predicted.T]
    control = centre - (shares[:, 1:] * predicted).sum(axis=1)
    pairs = control[:, None] + w_hat * predicted
    return Means("multi_arm_causal_forest", shares, centre, pairs, w_hat, forests, none)


def blended_means(
    cohort: Cohort, fitting: Fitting, rows: Bools, y: Floats, shares: Floats
) -> Means:
    """The blend's predictions by arm, and a causal forest for each arm that is centred on them."""
    arm, weights = cohort.treatment, cohort.sample.weights * rows
    known = np.where(rows, y, 0)
    # Rough levels for the arms spare the regression forest from learning who is treated.
    inverse = cohort.in_arm / shares * weights[:, None]
    levels = known @ inverse / inverse.sum(axis=0)
    forest = (
        growing.regression(cohort, fitting, rows, y - levels[arm]).predictions[:, None] + levels
    )
    task = Task(cohort.adjusters, arm, known, weights, cohort.left_out_together)
    blended = blend(task, generator(fitting.seed, "outcome"), forest, fitting.regressor)
    model, w_hat = blended.predictions, within_pairs(shares)
    effects = model[:, 1:] - model[:, :1]
    y_hat = model[:, :1] + w_hat * effects
    forests = [
        growing.effects(cohort, fitting, rows & pair(cohort, a + 1), y, y_hat[:, a], w_hat[:, a])
        for a in range(effects.shape[1])
    ]
    parts = "causal_forest", shares, (shares * model).sum(axis=1), y_hat, w_hat, forests, effects
    own = np.arange(len(arm)), arm
    change = Means(*parts).by_arm(1)[own] - model[own]
    spread = weights @ change**2
    share = weights @ (change * (known - model[own])) / spread if spread > 0 else 0
    return Means(*parts, float(np.clip(share, 0, 1)), blended.shares)
