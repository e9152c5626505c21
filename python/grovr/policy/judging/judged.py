"""What rules are worth on rows that they never saw."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.estimate import Estimate, Sample
from grovr.core.scores import Scores
from grovr.policy.judging.folds import trials_of
from grovr.policy.judging.stretched import stretch_up
from grovr.policy.problem import column_means, row_sums, totals_by


class Contrast(NamedTuple):
    """One allocation less another, as orders × rows × arms.

    `offsets`, by row and arm, are a part of the rewards that the two are bound to collect alike.
    It adds no noise, and so is left out of the variance. `between_learners` says that both sides
    were learnt from the scores.
    """

    chances: Floats
    offsets: Floats | None = None
    between_learners: bool = False


@dataclass(frozen=True)
class Judged:
    """The chances of each arm that each row got from rules learnt without it.

    `steps` is orders × rows: a row's weight in that order, and 0 where it was not judged.
    `by_order` is orders × rows × arms. `enrolled` are the weights that shares are taken with.
    """

    scores: Scores
    enrolled: Floats
    steps: Ints
    by_order: Floats

    @cached_property
    def rows(self) -> Bools:
        return np.asarray(self.steps.any(axis=0))

    @cached_property
    def chances(self) -> Floats:
        """Each row's weighted mean over the rules that judged it; zeros if none did."""
        return self._pooled(self.by_order)

    @property
    def shares(self) -> Floats:
        """The share that the judged rules gave each arm."""
        return column_means(self.enrolled * self.rows, self.chances)

    def value(self, scores: Scores | None = None, within: Bools | None = None) -> Estimate:
        """The mean reward, by these scores or any others on the same rows."""
        return self.estimate(Contrast(self.by_order), scores, within)

    def gain(
        self,
        scores: Scores | None = None,
        *,
        over: "int | Floats | Judged" = 0,
        within: Bools | None = None,
    ) -> Estimate:
        """The paired gain over one arm for all, fixed chances, or other rules on the same folds."""
        return self.estimate(self.less(over), scores, within)

    def gain_over_random(
        self, scores: Scores | None = None, *, less: "Judged | None" = None
    ) -> Estimate:
        """The gain over giving the same shares at random, or how far it exceeds another's."""
        scores = self.scores if scores is None else scores
        chances = self.by_order if less is None else self.less(less).chances
        contrast = replace(self, scores=scores, by_order=chances).less_random()
        return self.estimate(contrast._replace(between_learners=less is not None), scores)

    def first(self, orders: int) -> "Judged":
        return replace(self, steps=self.steps[:orders], by_order=self.by_order[:orders])

    def rival(self, learner: Callable[[Ints, Ints], Floats]) -> "Judged":
        """Another learner on these folds. Given training and judged rows, it gives chances."""
        chances = np.zeros(self.by_order.shape)
        for order, _, train, judged in trials_of(self.steps):
            chances[order, judged] = learner(np.flatnonzero(train), np.flatnonzero(judged))
        return replace(self, by_order=chances)

    def less(self, other: "int | Floats | Judged") -> Contrast:
        if isinstance(other, Judged):
            return Contrast(self.by_order - other.by_order, between_learners=True)
        fixed = other if isinstance(other, np.ndarray) else self.scores.chances(other)
        return Contrast(self.by_order - fixed)

    def less_random(self) -> Contrast:
        weights, rewards = self.scores.sample.weights, self.scores.rewards
        shares = self.fold_means(self.by_order, weights)
        means = column_means(weights * self.rows, rewards)
        return Contrast(self.by_order - shares, np.broadcast_to(means, rewards.shape))

    def fold_means(self, values: Floats, weights: Floats) -> Floats:
        """For values by order, row and column, the mean over each row's own fold."""
        means = np.empty(values.shape)
        for order, steps in enumerate(self.steps):
            mass = np.bincount(steps, weights)
            totals = totals_by(steps, len(mass), weights, values[order])
            means[order] = (totals / np.where(mass > 0, mass, 1)[:, None])[steps]
        return means

    def estimate(
        self, contrast: Contrast, scores: Scores | None = None, within: Bools | None = None
    ) -> Estimate:
        """The mean of the orders, each weighted by the rows that it judged.

        One order's errors form a martingale, so its usual standard error holds. However the orders
        depend on one another, the variance of their mean is their mean variance less the variance
        between them. The sandwich of the pooled chances is a floor: alone it is too small, since
        it leaves out that each fold both trains and judges.

        Rules that chase their own folds' noise meet the opposite noise in the rest, so where the
        rules disagree the estimate is skewed, and often a little too low. The upper limit then
        goes halfway, in ratio, to the error that it would have if the orders' noise never averaged
        out. In simulations, going the whole way made intervals needlessly wide.
        """
        scores = self.scores if scores is None else scores
        chances = np.where(np.abs(contrast.chances) < 1e-12, 0, contrast.chances)
        pooled, sample = self._pooled(chances), scores.sample
        weights = sample.weights if within is None else sample.weights * within
        if not (weights * self.rows).any():
            return Estimate(math.nan, math.nan)
        overall = Sample(weights * self.steps.mean(axis=0), sample.clusters)
        point = overall.average(row_sums(pooled, scores.rewards))
        if contrast.offsets is not None:
            costs = contrast.offsets + (0 if scores.costs is None else scores.costs)
            scores = replace(scores, costs=costs)
        floor = replace(scores, sample=overall).value(pooled)
        masses, variances, apart = [], [], []
        for steps, in_order in zip(self.steps, chances, strict=True) if len(chances) > 1 else ():
            part = Sample(weights * steps, sample.clusters)
            found = part.estimate_mean(row_sums(in_order, scores.rewards))
            if math.isfinite(found.std_err):  # A small group may have one cluster in an order.
                masses.append(part.weights.sum())
                variances.append(found.std_err**2)
                apart.append((found.estimate - floor.estimate) ** 2)
        own, between = np.average([variances, apart], axis=1, weights=masses) if masses else (0, 0)
        error = float(np.maximum(math.sqrt(max(own - between, 0)), floor.std_err))
        found = replace(floor, estimate=point, std_err=error)
        if contrast.between_learners or not error > 0:
            return found
        uneven = np.mean(self.steps.astype(np.float64) ** 2) / np.mean(self.steps) ** 2
        return stretch_up(found, math.sqrt(math.sqrt(own / uneven) / error))

    def _pooled(self, chances: Floats) -> Floats:
        totals = np.einsum("oi,oia->ia", self.steps.astype(np.float64), chances)
        pooled: Floats = totals / np.maximum(self.steps.sum(axis=0), 1)[:, None]
        return pooled
