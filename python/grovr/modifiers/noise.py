"""The noise of a trial, pooled over each arm: its variance, clustering and shape."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from grovr.core.arrays import Floats
from grovr.modifiers.regression import Contrast
from grovr.modifiers.trial import Matrix, Trial


@dataclass(frozen=True, eq=False)
class Noise:
    """A variance for each arm's rows, and a covariance (arms × arms) shared within a cluster."""

    trial: Trial
    own: Floats
    shared: Floats

    @classmethod
    def of(cls, trial: Trial, residuals: Floats, leverage: Floats) -> "Noise":
        """Moment estimates from residuals in rows multiplied by √weight."""
        arms = len(trial.arms)
        remaining = np.maximum(trial.arms @ (trial.weights * (1 - leverage)), 1e-12)
        total = trial.arms @ residuals**2 / remaining
        if trial.cells is None:
            return cls(trial, total, np.zeros((arms, arms)))

        members = trial.cells.T

        def over_pairs(values: Floats) -> Floats:
            """Σ √weight × value × the same of another row, within clusters, by their arms."""
            sums = (members @ values).reshape(-1, arms)
            return np.asarray(sums.T @ sums - np.diag(trial.arms @ (trial.weights * values**2)))

        pairs = over_pairs(trial.root)
        shared = over_pairs(residuals) / np.where(pairs > 1e-9, pairs, np.inf)
        between = np.clip(shared.diagonal(), 0, total)
        bound = np.outer(np.sqrt(between), np.sqrt(between))
        shared = np.clip(shared, -bound, bound)
        return cls(trial, total - between, shared)

    def times(self, columns: Matrix) -> Matrix:
        """The covariance matrix of the rows multiplied by √weight, times `columns`."""
        trial = self.trial
        product = columns * (trial.weights * self.own[trial.arm])[:, None]
        if trial.cells is None:
            return product
        clusters = sparse.eye_array(trial.cells.shape[1] // len(self.own))
        return product + trial.cells @ (
            sparse.kron(clusters, self.shared) @ (trial.cells.T @ columns)
        )

    def variances(self, contrast: Contrast) -> tuple[float, float]:
        """The contrast's variance, and what it would be if rows were independent."""
        trial = self.trial
        squares = trial.arms @ (trial.weights * contrast.loadings**2)
        variance = float(self.own @ squares)
        independent = variance + float(self.shared.diagonal() @ squares)
        if trial.cells is not None:
            sums = (trial.cells.T @ contrast.loadings).reshape(-1, len(self.own))
            variance += np.sum(sums @ self.shared * sums)
        return contrast.at_least_rounding(variance), contrast.at_least_rounding(independent)


def skewness(contrast: Contrast) -> float:
    """The contrast's skewness towards its estimate, where positive.

    Noise is taken as drawn from each arm's residuals: by row, or by cluster if that is worse.
    """
    trial = contrast.regression.trial
    loadings = np.sign(contrast.estimate) * contrast.loadings * trial.root
    residuals = contrast.residuals / trial.root
    found = [0.0, _skewness(loadings, residuals, trial.arms)]
    if trial.cell is not None:
        weights = np.bincount(trial.cell, trial.weights)
        cells = np.flatnonzero(weights)
        means = np.bincount(trial.cell, residuals * trial.weights)[cells] / weights[cells]
        arms = cells % len(trial.arms) == np.arange(len(trial.arms))[:, None]
        found.append(_skewness(np.bincount(trial.cell, loadings)[cells], means, arms * 1.0))
    return max(found)


def _skewness(loadings: Floats, residuals: Floats, arms: Floats) -> float:
    """Of Σ loading × a residual drawn from the same arm."""

    def power_sums(values: Floats) -> Floats:
        values = values / max(np.abs(values).max(), 1e-300)
        squares = values * values
        return np.array([arms @ squares, arms @ (squares * values)])

    moments = power_sums(residuals) / arms.sum(axis=1)
    second, third = np.sum(power_sums(loadings) * moments, axis=1)
    return float(third / second**1.5) if second > 1e-150 else 0.0
