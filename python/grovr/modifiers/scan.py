"""The regression of every candidate at once, from cross-products that keep sparse data sparse."""

from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from grovr.core.arrays import Floats
from grovr.modifiers.noise import Noise
from grovr.modifiers.regression import COLLINEAR, Regression
from grovr.modifiers.trial import Matrix, Trial


def _row_products(left: Matrix, right: Matrix) -> Floats:
    if sparse.issparse(left) or sparse.issparse(right):
        return np.asarray((left * right).sum(axis=1))
    return np.asarray(np.einsum("ij,ij->i", left, right))


def _mixed(by_arm: list[Matrix], mix: Floats) -> Matrix:
    return sum(part * k[:, None] for part, k in zip(by_arm, mix, strict=True))


class Scan:
    """Statistics for each column of `matrix`, as the slope of the effect on that column.

    With z_a a column in arm a and zero elsewhere, the slope's numerator is the product of the
    outcome with the residual of x = Σ k_a z_a. Residuals are never formed: their squares and
    products follow from the products of z_a with the regression's orthonormal basis.
    """

    def __init__(self, trial: Trial, matrix: Matrix) -> None:
        self.trial, self.matrix = trial, matrix
        self.squares = self._squares(trial.weights)
        self.unweighted = bool((trial.weights == 1).all())

    def _squares(self, weights: Floats) -> Floats:
        arms = self.trial.arms * weights
        if sparse.issparse(self.matrix):
            return np.asarray(arms @ self.matrix**2)
        # A few rows at a time stay in the cache, and make no second copy of the matrix.
        step = max(2**16 // self.matrix.shape[1], 16)
        pieces = (slice(start, start + step) for start in range(0, len(self.trial), step))
        return np.asarray(sum(arms[:, rows] @ self.matrix[rows] ** 2 for rows in pieces))

    def _by_arm(self, columns: Matrix) -> list[Matrix]:
        """For each arm, candidates × `columns`."""
        arms = self.trial.arms * self.trial.root
        if sparse.issparse(self.matrix) or sparse.issparse(columns):
            return [self.matrix.T @ (columns * arm[:, None]) for arm in arms]
        # Reading a dense matrix is the cost, so one pass serves both arms.
        stacked = (arms[:, None] * columns.T).reshape(-1, len(self.trial))
        return [part.T for part in np.split(stacked @ self.matrix, len(arms))]

    @cached_property
    def _own_squares(self) -> Floats:
        return self.squares if self.unweighted else self._squares(self.trial.weights**2)

    @cached_property
    def _cluster_products(self) -> Floats:
        """Arms × arms × candidates: Σ over clusters of the product of two arms' totals."""
        arms = len(self.trial.arms)
        if self.trial.cells is None:
            return np.zeros((arms, arms, 1))
        cells = (self.trial.cells * self.trial.root[:, None]).tocsc()
        totals = [self.matrix.T @ cells[:, arm::arms] for arm in range(arms)]
        return np.array([[_row_products(left, right) for right in totals] for left in totals])

    def statistics(self, regression: Regression, noise: Noise | None = None) -> Floats:
        """Each slope's absolute t statistic: the classical one, or that under `noise`.

        `noise` is estimated without the candidate, so it is reduced by as much as the candidate
        could explain. That errs towards a large statistic.
        """
        trial = self.trial
        bases = [basis for basis in (trial.fixed_effects, regression.basis) if basis is not None]
        loads = [self._by_arm(basis) for basis in bases]
        scores = np.array(self._by_arm(regression.residuals[:, None]))[:, :, 0]

        def gram(a: int, b: int) -> Floats:
            fitted = sum(_row_products(by_arm[a], by_arm[b]) for by_arm in loads)
            return np.asarray((a == b) * self.squares[a] - fitted)

        total = max(float(np.sum(regression.residuals**2)), len(trial) * trial.rounding)
        mix, length = np.ones_like(scores), gram(-1, -1)
        unexplained = np.full(len(length), total)
        df = np.full(len(length), regression.residual_df - 1)
        if len(scores) == 2:
            across = gram(0, 1)
            main = gram(0, 0) + 2 * across + length
            present = main > COLLINEAR * self.squares.sum(axis=0)
            main = np.where(present, main, np.inf)
            slope = (across + length) / main
            mix, length = np.array([-slope, 1 - slope]), length - slope * (across + length)
            unexplained, df = total - scores.sum(axis=0) ** 2 / main, df - present
        testable = length > COLLINEAR * self.squares[-1]
        numerator = np.sum(mix * scores, axis=0) ** 2 * testable
        length = np.where(testable, length, 1.0)
        if noise is None:
            variance = (length * unexplained - numerator) / np.maximum(df, 1)
        else:
            variance = self._variance(noise, bases, loads, mix) * (unexplained / total)
            variance -= numerator / trial.smallest_arm
        return np.asarray(np.sqrt(numerator / np.maximum(variance, length * trial.rounding)))

    def _variance(
        self, noise: Noise, bases: list[Matrix], loads: list[list[Matrix]], mix: Floats
    ) -> Floats:
        """(x − PP'x)' Ω (x − PP'x), for the noise's covariance Ω and the basis P."""
        variance = noise.own @ (mix**2 * self._own_squares)
        shared = noise.shared[:, :, None] * self._cluster_products
        variance += np.sum(shared * mix * mix[:, None], axis=(0, 1))
        fitted = [_mixed(by_arm, mix) for by_arm in loads]
        spread = [noise.times(basis) for basis in bases]
        for part, columns, by_arm in zip(fitted, spread, loads, strict=True):
            if self.unweighted and self.trial.clusters is None:  # Ω is constant in each arm.
                variance -= 2 * _row_products(part, _mixed(by_arm, mix * noise.own[:, None]))
            else:
                variance -= 2 * _row_products(part, _mixed(self._by_arm(columns), mix))
        for i, j in combinations_with_replacement(range(len(bases)), 2):
            product = _row_products(fitted[i] @ (bases[i].T @ spread[j]), fitted[j])
            variance += product if i == j else 2 * product
        return np.asarray(variance)
