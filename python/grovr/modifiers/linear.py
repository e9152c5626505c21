"""The paper's test: classical least squares, or CR1 with clusters."""

import math

import numpy as np

from grovr.core.arrays import Floats
from grovr.modifiers.evidence import UNTESTABLE, Evidence
from grovr.modifiers.pool import Pool
from grovr.modifiers.regression import Regression
from grovr.modifiers.scan import Scan
from grovr.modifiers.trial import Trial


class LinearTest:
    """The linear test for one trial and its candidates. Call it with the columns given."""

    def __init__(self, trial: Trial, pool: Pool) -> None:
        self.trial = trial
        self.scans = [Scan(trial, block.matrix) for block in pool.blocks]

    def __call__(self, given: Floats) -> "LinearConditional":
        return LinearConditional(Regression.given(self.trial, given), self.scans)


class LinearConditional:
    def __init__(self, regression: Regression, scans: list[Scan]) -> None:
        self.regression, self.scans = regression, scans

    def screen(self) -> Floats | None:
        if self.regression.trial.clusters is not None:
            return None  # A CR1 variance can be any amount smaller than the classical one.
        return np.concatenate([scan.statistics(self.regression) for scan in self.scans])

    def __call__(self, candidate: Floats, level: float = 1.0) -> Evidence:
        contrast = self.regression.modification(candidate)
        if contrast is None:
            return UNTESTABLE
        loadings, residuals, df = contrast.loadings, contrast.residuals, contrast.residual_df
        clusters = self.regression.trial.clusters
        if clusters is None:
            variance = (residuals @ residuals) / df * (loadings @ loadings)
        else:
            scores = np.bincount(clusters, loadings * residuals)
            variance = (
                (scores @ scores) * len(scores) / (len(scores) - 1) * (len(clusters) - 1) / df
            )
            df = len(scores) - 1
        error = math.sqrt(contrast.at_least_rounding(float(variance)))
        return Evidence.from_t(contrast.estimate / error, df)
