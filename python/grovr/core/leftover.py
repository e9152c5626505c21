"""The confounding that adjustment has left in, as far as a linear fit can see it."""

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.estimate import Estimate, Sample
from grovr.core.ridge import ridge, standardised

FOLDS, SURE = 10, 0.997


def varies_within(arm: Ints, clusters: Ints) -> bool:
    """Whether some cluster has rows in two arms."""
    last = np.zeros(clusters.max() + 1, arm.dtype)
    last[clusters] = arm
    return bool((last[clusters] != arm).any())


def leftover_bias(
    X: Floats, arm: Ints, residuals: Floats, chances: Floats, sample: Sample
) -> list[Estimate]:
    """For each arm against the control, by how much the doubly robust effect is too high.

    It is the imbalance, after weighting, in what the covariates still predict of the `residuals`
    (the outcome less its prediction in the row's arm, NaN where unknown). `chances` are of being
    in each arm with a known outcome.
    """
    known = ~np.isnan(residuals) & (sample.weights > 0)
    # A site that confounds shows only to a fit that sees the site's other rows.
    apart = not varies_within(arm, sample.clusters) and np.bincount(sample.clusters).max() > 1
    folds = sample.clusters % FOLDS if apart else None
    target, weights = np.where(known, residuals, 0), sample.weights * known
    left = ridge(standardised(X), arm, target, weights, folds)
    excess = left * (np.eye(chances.shape[1])[arm] * known[:, None] / chances - 1)
    return [sample.estimate_mean(column - excess[:, 0]) for column in excess.T[1:]]


def moves_estimate(bias: Estimate, effect: Estimate) -> bool:
    """Whether the bias is beyond chance, and larger than the effect's standard error."""
    return bias.excludes_zero(SURE) and abs(bias.estimate) > effect.std_err
