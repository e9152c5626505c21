"""The designs for scores or predicted effects that the user made elsewhere."""

import math
from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.errors import InputError
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.scores import Scores
from grovr.effects import growing
from grovr.effects.calibration import calibration_of_scores
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.comparison import by_covariate, overlap
from grovr.effects.fit import Comparison, Design, Fit
from grovr.effects.propensity import propensities

NO_SCORE = "they have no score"


@dataclass(frozen=True)
class OwnScores:
    """Doubly robust `scores` for each arm, control first, or each other arm's difference from it.

    The outcome's `values`, if given, supply its SD. Rows with a missing score are not covered.
    """

    scores: Floats
    values: Floats | None = None
    predicted: Floats | None = None

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit:
        if self.predicted is not None:
            return OwnEffects(replace(self, predicted=None), self.predicted).fit(cohort, fitting)
        given, arms = self.scores.reshape(len(cohort), -1), len(cohort.arms)
        if given.shape[1] not in (arms, arms - 1):
            raise InputError(
                f"There are {given.shape[1]} columns of scores for {arms} arms. Give one for each "
                "arm, the control first, or one for each other arm's difference from the control."
            )
        levels, rows = given.shape[1] == arms, np.isfinite(given).all(axis=1)
        if cohort.in_arm[rows].sum(axis=0).min() < FEWEST_PUBLISHED:
            raise InputError(f"Each arm needs scores in at least {FEWEST_PUBLISHED} rows.")
        values = np.where(rows[:, None], given, 0)
        values = values if levels else np.column_stack([np.zeros(len(cohort)), values])
        scores = Scores(values, cohort.arms, cohort.among(rows), levels=levels)
        chances = propensities(cohort, fitting).values
        differences = (values[:, 1:] - values[:, :1]).T
        forests = [growing.regression(cohort, fitting, rows, each) for each in differences]
        _refuse_predictions(differences, [forest.predictions for forest in forests], rows)
        comparisons = [
            Comparison(
                overlap(cohort, rows, chances, arm),
                None,
                calibration_of_scores(scores, arm, forest.predictions),
                by_covariate(cohort, forest.importance),
            )
            for arm, forest in enumerate(forests, 1)
        ]
        return Fit(
            scores=scores,
            values=np.where(rows, (values * cohort.in_arm).sum(axis=1), np.nan),
            predicted=np.column_stack([forest.predictions for forest in forests]),
            propensities=chances,
            comparisons=tuple(comparisons),
            kind="own_scores",
            sd=self._standard_deviation(scores, differences[0], chances),
            left_out={} if rows.all() else {NO_SCORE: int((~rows).sum())},
            method="own_scores",
            nuisances={},
        )

    def _standard_deviation(self, scores: Scores, difference: Floats, chances: Floats) -> float:
        """Without the outcome, that of the noise which would spread the scores as they are."""
        sample = scores.sample
        if self.values is not None and (known := ~np.isnan(self.values)).sum() > 1:
            return math.sqrt(np.cov(self.values[known], aweights=sample.weights[known]))
        inflation = sample.average((1 / chances[:, :2].clip(1e-3)).sum(axis=1))
        return math.sqrt(np.cov(difference, aweights=sample.weights) / inflation)


def _refuse_predictions(differences: Floats, predicted: list[Floats], rows: Bools) -> None:
    """A model's predictions have no noise, so their mean would seem known all but exactly."""
    for given, fitted in zip(differences[:, rows], np.array(predicted)[:, rows], strict=True):
        if np.var(given - fitted) <= 0.1 * np.var(given):
            raise InputError(
                "The covariates all but decide these scores, so they look like predicted effects, "
                "whose intervals would be far too narrow. Doubly robust scores carry each row's "
                "noise. Give predictions as predicted effects, with the outcome itself."
            )


@dataclass(frozen=True)
class OwnEffects:
    """Out-of-sample `predicted` effects of each arm but the control, in place of the forest's.

    They are tested against the design's scores, and never enter those.
    """

    design: Design
    predicted: Floats

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit:
        predicted = self.predicted.reshape(len(cohort), -1)
        if predicted.shape[1] != len(cohort.arms) - 1:
            raise InputError(
                f"There are {predicted.shape[1]} columns of predicted effects. Give one for each "
                f"arm but the control: {len(cohort.arms) - 1}."
            )
        fit = self.design.fit(cohort, fitting)
        if lacking := (~np.isfinite(predicted[fit.covered]).all(axis=1)).sum():
            raise InputError(
                f"The predicted effect is missing in {lacking:,} rows that the effect covers. "
                "Predict for every row, from a model that did not see its outcome."
            )
        predicted = np.where(fit.covered[:, None], predicted, 0)
        comparisons = tuple(
            replace(each, calibration=calibration_of_scores(fit.scores, arm, predicted[:, arm - 1]))
            for arm, each in enumerate(fit.comparisons, 1)
        )
        figures = fit.figures | {"own_predictions": True}
        return replace(
            fit, predicted=predicted, comparisons=comparisons, figures=figures, forests=()
        )
