"""Least squares for one more coefficient, with the other columns projected out once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from grovr.core.arrays import Floats
from grovr.modifiers.trial import Trial

# A column that keeps less than this share of its sum of squares is collinear with the others.
COLLINEAR = 1e-10


@dataclass(frozen=True, eq=False)
class Contrast:
    """A coefficient, `estimate` = Σ `loadings` × outcome, in rows multiplied by √weight.

    `added` holds the orthonormal columns that the candidate adds to the regression's basis.
    """

    regression: "Regression"
    estimate: float
    loadings: Floats
    residuals: Floats
    added: list[Floats]

    @cached_property
    def leverage(self) -> Floats:
        return self.regression.leverage + sum(column**2 for column in self.added)

    @property
    def residual_df(self) -> int:
        return self.regression.residual_df - len(self.added)

    def at_least_rounding(self, variance: float) -> float:
        """Keeps a perfect fit from turning rounding error into evidence."""
        return max(variance, self.regression.trial.rounding * float(self.loadings @ self.loadings))


class Regression:
    """The weighted regression of a trial's outcome on its strata and some `columns`."""

    def __init__(self, trial: Trial, columns: list[Floats]) -> None:
        self.trial = trial
        scaled = (np.array(columns) * trial.root).T
        norms = np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
        scaled = self._within_strata(scaled / np.where(norms > 0, norms, 1))
        basis, triangle, _ = linalg.qr(scaled, mode="economic", pivoting=True, check_finite=False)
        self.basis: Floats = basis[:, : np.count_nonzero(triangle.diagonal() ** 2 > COLLINEAR)]
        self.residuals = self.residualise(trial.outcome * trial.root)
        self.leverage: Floats = np.einsum("ij,ij->i", self.basis, self.basis)
        self.residual_df: int = len(trial) - self.basis.shape[1]
        if trial.fixed_effects is not None:
            self.leverage += trial.fixed_effects.data**2
            self.residual_df -= trial.fixed_effects.shape[1]

    @classmethod
    def given(cls, trial: Trial, given: Floats) -> "Regression":
        """An intercept and a slope on each `given` column, in each arm."""
        return cls(trial, [arm * column for arm in trial.arms for column in (1.0, *given.T)])

    def _within_strata(self, values: Floats) -> Floats:
        effects = self.trial.fixed_effects
        return values if effects is None else values - effects @ (effects.T @ values)

    def residualise(self, values: Floats) -> Floats:
        values = self._within_strata(values)
        return values - self.basis @ (values @ self.basis)

    def direction(self, column: Floats, others: list[Floats]) -> tuple[Floats, float] | None:
        """The unit vector and the length of what `column` adds, unless it is collinear."""
        scaled = column * self.trial.root
        rest = self.residualise(scaled)
        for other in others:
            rest -= other * (other @ rest)
        squares = float(rest @ rest)
        if squares <= COLLINEAR * (scaled @ scaled):
            return None
        return rest / squares**0.5, squares**0.5

    def coefficient(self, tested: Floats, nuisance: Floats | None = None) -> Contrast | None:
        """The coefficient of `tested`, added with `nuisance`; None if it is not identified."""
        # A site's own value is absorbed by site strata, while its interaction is not.
        main = None if nuisance is None else self.direction(nuisance, [])
        added = [] if main is None else [main[0]]
        found = self.direction(tested, added)
        if found is None or self.residual_df <= len(added) + 1:
            return None
        direction, length = found
        added.append(direction)
        residuals = self.residuals - sum(column * (column @ self.residuals) for column in added)
        loadings = direction / length
        return Contrast(self, float(loadings @ self.residuals), loadings, residuals, added)

    def modification(self, candidate: Floats) -> Contrast | None:
        """The slope of the effect on a candidate."""
        if self.trial.treatment is None:
            return self.coefficient(candidate)
        return self.coefficient(candidate * self.trial.treatment, candidate)
