"""The default test, which keeps its level with skewed outcomes, rare candidates and clusters.

A slope's variance can be estimated in two ways. The *pooled* variance takes the candidate's rows
to be as noisy as the rest of their arm. Its *own* variance, HC2 or CR2, assumes nothing of the
kind, but may rest on a handful of rows and then has few degrees of freedom. The p-value is

    max(floor, min(own, moderated))

where the floor is the pooled test, with no charge for clustering, and the moderated test averages
over what the true ratio of the two variances could be, given this candidate's ratio and those of
the others. docs/nexis.md gives the reasons.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grovr.core.arrays import Floats
from grovr.modifiers.evidence import UNTESTABLE, Evidence, log_tail
from grovr.modifiers.noise import Noise, skewness
from grovr.modifiers.pool import Pool
from grovr.modifiers.regression import Contrast, Regression
from grovr.modifiers.sandwich import Sandwich
from grovr.modifiers.scan import Scan
from grovr.modifiers.trial import Trial

# A few rows of a discrete outcome can agree exactly, which does not show that they have no noise.
LEAST_RATIO = 0.5
# With this many degrees of freedom of its own, a candidate has little to gain from the others.
AMPLE_DF = 100
# The true ratios considered, and how many candidates their distribution is learnt from.
RATIOS = 2 ** np.arange(0, 24, 0.25)
PANEL = 100
# Imagined candidates with widely spread ratios, so that no ratio is ever ruled out.
IMAGINED = 3 * RATIOS**-0.5 / np.sum(RATIOS**-0.5)


@dataclass(frozen=True)
class Slope:
    """A contrast with its pooled t statistic.

    Its own variance is `ratio` times the pooled one, on `df` degrees of freedom. `floor` is 1, or
    less where the pooled variance would be smaller if rows were independent.
    """

    contrast: Contrast
    statistic: float
    ratio: float
    df: float
    floor: float

    def likelihood(self) -> Floats:
        """The log likelihood of each true ratio, the observed one being that times χ²/df."""
        return -self.df / 2 * (np.log(RATIOS) + self.ratio / RATIOS)


class RobustTest:
    """The robust test for one trial and its candidates. Call it with the columns given."""

    def __init__(self, trial: Trial, pool: Pool) -> None:
        self.trial, self.pool = trial, pool
        self.sandwich = Sandwich(trial)
        self.scans = [Scan(trial, block.matrix) for block in pool.blocks]

    def __call__(self, given: Floats) -> "RobustConditional":
        return RobustConditional(self, given)

    @cached_property
    def log_prior(self) -> Floats:
        """The distribution of true ratios among the candidates, by penalised maximum likelihood."""
        marginal = self(np.empty((len(self.trial), 0)))
        slopes = (marginal.slope(self.pool.column(j)) for j in self.pool.sample(PANEL))
        fits = np.reshape([slope.likelihood() for slope in slopes if slope], (-1, len(RATIOS)))
        fits = np.exp(fits - fits.max(axis=1, keepdims=True))
        counts = IMAGINED
        for _ in range(100):
            counts = IMAGINED + counts * (1 / (fits @ counts) @ fits)
        return np.asarray(np.log(counts / counts.sum()))


class RobustConditional:
    def __init__(self, test: RobustTest, given: Floats) -> None:
        self.test, self.regression = test, Regression.given(test.trial, given)
        self.pooled_df = test.trial.smallest_arm - given.shape[1] - 2

    def screen(self) -> Floats:
        regression = self.regression
        noise = Noise.of(regression.trial, regression.residuals, regression.leverage)
        scores = np.concatenate([scan.statistics(regression, noise) for scan in self.test.scans])
        return scores if regression.trial.clusters is None else scores / math.sqrt(LEAST_RATIO)

    def slope(self, candidate: Floats) -> Slope | None:
        contrast = self.regression.modification(candidate)
        if contrast is None or (own := self.test.sandwich.variance(contrast)) is None:
            return None
        noise = Noise.of(self.test.trial, contrast.residuals, contrast.leverage)
        pooled, independent = noise.variances(contrast)
        statistic = contrast.estimate / math.sqrt(pooled)
        return Slope(contrast, statistic, own.value / pooled, own.df, min(independent / pooled, 1))

    def __call__(self, candidate: Floats, level: float = 1.0) -> Evidence:
        if self.pooled_df < 1 or (slope := self.slope(candidate)) is None:
            return UNTESTABLE
        floor = float(log_tail(slope.statistic / math.sqrt(slope.floor), self.pooled_df))
        ratio = max(slope.ratio, LEAST_RATIO)
        log_p = float(log_tail(slope.statistic / math.sqrt(ratio), slope.df))
        # The moderated p-value is costly, and never below the pooled one.
        pooled = log_tail(slope.statistic, self.pooled_df)
        if slope.df < AMPLE_DF and pooled < min(log_p, math.log(level)):
            log_p = min(log_p, self._moderated(slope))
        statistic = slope.statistic / math.sqrt(max(ratio, slope.floor))
        return Evidence(max(floor, log_p), statistic, slope.df)

    def _moderated(self, slope: Slope) -> float:
        posterior = self.test.log_prior + slope.likelihood()
        scores = abs(slope.statistic) / np.sqrt(RATIOS)
        # Cramér's correction of a normal tail, in a form that rises with the score.
        # Kurtosis needs no term: a lone outlier already shows in the candidate's own ratio.
        scores /= np.sqrt(1 + skewness(slope.contrast) * scores / 3)
        tails = log_tail(scores, self.pooled_df)
        return float(np.logaddexp.reduce(posterior + tails) - np.logaddexp.reduce(posterior))
