"""Scores: what every design gives, and all that a rule, an audit or a ranking needs."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.estimate import Estimate, Sample, Statistic

# The correlation within clusters comes out too low just when the standard error does.
LEAST_CORRELATION = 0.1


@dataclass(frozen=True)
class Assignment:
    """How the outcome's noise enters the scores: in the row's own arm, over the chance of that.

    `chances` are of being in each arm with a known outcome, and `arm` is −1 where it is unknown.
    `moments` are the residuals' second and third over all arms, since a small arm's own can miss a
    rare outcome altogether.
    """

    arm: Ints
    chances: Floats
    moments: tuple[float, float]

    @cached_property
    def inverse(self) -> Floats:
        """What multiplies the row's residual in each of its scores."""
        inverse: Floats = (self.arm[:, None] == np.arange(self.chances.shape[1])) / self.chances
        return inverse

    def take(self, rows: Ints | Bools) -> "Assignment":
        return replace(self, arm=self.arm[rows], chances=self.chances[rows])


@dataclass(frozen=True)
class Scores:
    """Each row's doubly robust score under each arm, the control first.

    `values` are in the outcome's own units and sign. Without `levels`, only their differences from
    the control mean anything. `costs` are in the same units, for each row and arm. A row of weight
    zero has no score and takes part in no mean.
    """

    values: Floats
    arms: tuple[Hashable, ...]
    sample: Sample
    lower_is_better: bool = False
    costs: Floats | None = None
    levels: bool = True
    assignment: Assignment | None = None

    def __len__(self) -> int:
        return len(self.values)

    def as_rewards(self, values: Floats) -> Floats:
        """Anything in the outcome's units, by row and arm, turned so that more is better."""
        signed = -values if self.lower_is_better else values
        return signed if self.costs is None else signed - self.costs

    @cached_property
    def rewards(self) -> Floats:
        return self.as_rewards(self.values)

    @cached_property
    def benefits(self) -> Floats:
        """Each arm's reward less the control's."""
        return self.rewards - self.rewards[:, :1]

    def take(self, rows: Ints | Bools) -> "Scores":
        return replace(
            self,
            values=self.values[rows],
            sample=self.sample.take(rows),
            costs=None if self.costs is None else self.costs[rows],
            assignment=self.assignment and self.assignment.take(rows),
        )

    def chances(self, actions: Ints | int) -> Floats:
        """Each row's arm, or one arm for all, as a chance of each arm."""
        return np.broadcast_to(np.eye(len(self.arms))[actions], self.values.shape)

    def value(self, chances: Floats, within: Bools | None = None) -> Estimate:
        """The mean reward when rows get the arms with these chances.

        The difference of two allocations gives their paired difference in value.
        """
        return self.sample.estimate(self.statistic(chances, within))

    def statistic(self, chances: Floats, within: Bools | None = None) -> Statistic:
        """The `value`, in a form that can be subtracted from another."""
        signed = -chances if self.lower_is_better else chances
        return self._mean((chances * self.rewards).sum(axis=1), signed, within)

    def level(self, arm: int, within: Bools | None = None) -> Statistic:
        """The mean outcome if everyone had this arm, in the outcome's own sign and before costs."""
        return self._mean(self.values[:, arm], self.chances(arm), within)

    def effect(self, arm: int, within: Bools | None = None) -> Statistic:
        """The arm's `level` less the control's."""
        contrast = self.chances(arm) - self.chances(0)
        return self._mean(self.values[:, arm] - self.values[:, 0], contrast, within)

    @cached_property
    def _noise(self) -> tuple[Floats, Floats]:
        """The second and third moments of each score's noise."""
        if self.assignment is not None:
            (second, third), chances = self.assignment.moments, self.assignment.chances
            return second / chances, third / chances**2
        shares = self.sample.weights[:, None] / self.sample.weights.sum()
        centred = self.values - (shares * self.values).sum(axis=0)
        squares = shares * centred**2
        return squares.sum(axis=0), (squares * centred).sum(axis=0)

    def _mean(self, values: Floats, parts: Floats, within: Bools | None) -> Statistic:
        """The mean of `values`, which hold these `parts` of each row's scores."""
        mean = self.sample.mean(values, within)
        if np.isnan(mean.df):
            return mean
        weights = self.sample.weights if within is None else self.sample.weights * within
        parts = parts * (weights / weights.sum())[:, None]
        squares = parts**2
        second, third = (squares * self._noise[0]).sum(), (squares * parts * self._noise[1]).sum()
        # Even arms cancel, but for rounding.
        moments = float(second), float(third) if abs(third) > 1e-12 * second**1.5 else 0.0
        reach = parts if self.assignment is None else parts * self.assignment.inverse
        df = _degrees_of_freedom(np.abs(reach).sum(axis=1), mean.influence, self.sample.clusters)
        return replace(mean, df=min(mean.df, df), moments=moments)


def _degrees_of_freedom(reach: Floats, influence: Floats, clusters: Ints) -> float:
    """Satterthwaite's, where each row's noise enters with its `reach` (Imbens and Kolesár).

    A few large clusters, or the few of a small arm, can hold most of the variance. How much
    depends on the correlation within clusters, which is estimated.
    """
    apart, together = np.bincount(clusters, reach**2), np.bincount(clusters, reach) ** 2
    scatter, room = (influence**2).sum(), together.sum() - apart.sum()
    if not (scatter > 0 and apart.any()):
        return np.inf
    excess = (np.bincount(clusters, influence) ** 2).sum() / scatter - 1
    correlation = np.clip(excess * apart.sum() / room, LEAST_CORRELATION, 1) if room > 0 else 0
    variances = apart + correlation * (together - apart)
    return max(float(variances.sum() ** 2 / (variances**2).sum()) - 1, 1.0)
