"""The generalised covariance measure of Shah and Peters (2020), on a pseudo-outcome."""

import math
from dataclasses import replace

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.seeds import generator
from grovr.modifiers.evidence import UNTESTABLE, Evidence
from grovr.modifiers.noise import Noise
from grovr.modifiers.regression import Regression
from grovr.modifiers.trial import Trial

FOLDS = 5


class GcmConditional:
    """A test that the effect's residual and the candidate's are uncorrelated.

    The effect's residual comes from cross-fitted boosted trees, so the effect may depend on the
    given columns in any smooth way. The candidate's residual is linear.
    """

    def __init__(self, trial: Trial, given: Floats, *, seed: int) -> None:
        self.trial = trial
        # The trees work in single precision and take close values as equal.
        self.given = (given - given.mean(axis=0)) / given.std(axis=0)
        self.units = np.arange(len(trial)) if trial.clusters is None else trial.clusters
        self.folds = generator(seed, "gcm").permutation(self.units.max() + 1)[self.units] % FOLDS
        effect = self._unexplained(trial.outcome)
        if trial.treatment is not None:
            strata = np.zeros(len(trial), int) if trial.strata is None else trial.strata
            totals = np.bincount(strata, trial.weights)

            def stratum_mean(values: Floats) -> Floats:
                return np.asarray((np.bincount(strata, values * trial.weights) / totals)[strata])

            share = stratum_mean(trial.treatment)
            spread = np.maximum(share * (1 - share), 1e-12)
            pseudo = (effect - stratum_mean(effect)) * (trial.treatment - share) / spread
            effect = self._unexplained(pseudo)
        scores = replace(trial, outcome=effect, treatment=None, strata=None)
        self.regression = Regression.given(scores, self.given)

    def _unexplained(self, values: Floats) -> Floats:
        weights = self.trial.weights
        values = values - np.average(values, weights=weights)
        if self.given.shape[1] == 0 or not values.any():
            return values
        from sklearn.ensemble import GradientBoostingRegressor

        values = values / values.std()
        learner = GradientBoostingRegressor(
            n_estimators=30, learning_rate=0.2, max_depth=2, min_samples_leaf=10, random_state=0
        )
        residuals = values.copy()
        for fold in np.unique(self.folds):
            held = self.folds == fold
            learner.fit(self.given[~held], values[~held], sample_weight=weights[~held])
            residuals[held] -= learner.predict(self.given[held])
        return residuals

    def __call__(self, candidate: Floats) -> Evidence:
        contrast = self.regression.coefficient(candidate)
        if contrast is None:
            return UNTESTABLE
        # A rare candidate's rows can all miss a skewed outcome's tail, and then seem noiseless.
        noise = Noise.of(self.regression.trial, contrast.residuals, contrast.leverage)
        scores = np.bincount(self.units, contrast.loadings * self.regression.residuals)
        variance = max(len(scores) * scores.var(ddof=1), min(noise.variances(contrast)))
        return Evidence.from_t(contrast.estimate / math.sqrt(variance), len(scores) - 1)
