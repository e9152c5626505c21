"""What is known about each audited row, and the means that a group's figures are made of."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.estimate import Sample, Statistic
from grovr.core.overlap import assess_overlap
from grovr.core.scores import Scores

FEWEST_RELIABLE = 30
FEWEST_CLUSTERS = 10


@dataclass(frozen=True)
class Evidence:
    """Allocations are chances, by row and arm.

    Gains are those of `judged`, among the rows that have scores. Shares are those of `given`,
    among all `people`. The two allocations differ when a rule was learnt from these same rows,
    and `std_err_of_gain` then knows how much less sure that leaves a group's gain.
    """

    scores: Scores
    people: Sample
    judged: Floats
    given: Floats
    current: Floats | None = None
    propensities: Floats | None = None
    leaves: Ints | None = None
    missing_input: Bools | None = None
    std_err_of_gain: Callable[[Bools], float] | None = None

    @cached_property
    def usual(self) -> int:
        """The treatment that is given most often."""
        return 1 + int(np.argmax(self.people.weights @ self.given[:, 1:]))

    def shares(self, within: Bools) -> dict[str, Statistic]:
        counted = {"share_treated": 1 - self.given[:, 0]}
        if len(self.scores.arms) > 2:
            counted |= {f"arm {arm}": chance for arm, chance in enumerate(self.given.T)}
        if self.current is not None:
            counted["share_current"] = 1 - self.current[:, 0]
        if self.missing_input is not None:
            counted["share_missing_input"] = self.missing_input.astype(float)
        return {name: self.people.mean(values, within) for name, values in counted.items()}

    def means(self, within: Bools) -> dict[str, Statistic]:
        """Each is the value of an allocation, or of the difference between two."""
        net, judged = self.scores.take(within), self.judged[within]
        outcomes, nobody = replace(net, lower_is_better=False, costs=None), net.chances(0)
        everybody = net.chances(self.usual) - nobody
        contrasts = {
            "benefit": (net, everybody),
            "gain": (net, judged - nobody),
            "forgone": (net, everybody * judged[:, :1]),
            "outcome_none": (outcomes, nobody),
            "outcome_rule": (outcomes, judged),
            "change": (outcomes, judged - nobody),
        }
        if self.current is not None:
            current = self.current[within]
            contrasts |= {
                "gain_over_current": (net, judged - current),
                "outcome_current": (outcomes, current),
                "change_current": (outcomes, judged - current),
            }
        return {
            name: _among_all(scores.statistic(contrast), within)
            for name, (scores, contrast) in contrasts.items()
            if net.levels or not name.startswith("outcome")
        }

    def learning_variance(self, gain: Statistic, within: Bools) -> float:
        """What learning the rule from these rows adds to the variance of a group's figures."""
        if self.std_err_of_gain is None or not np.isfinite(gain.df):
            return 0.0
        added = self.std_err_of_gain(within) ** 2 - self.scores.sample.estimate(gain).std_err ** 2
        return added if added > 0 else 0.0

    def doubts(self, within: Bools) -> tuple[str, ...]:
        """The reasons to distrust the figures of these rows."""
        within = within & (self.scores.sample.weights > 0)
        if not within.any():
            return ("small",)
        group = self.scores.sample.take(within)
        in_clusters = np.bincount(group.clusters, group.weights)
        clustered = np.count_nonzero(in_clusters) < within.sum()
        doubts = {
            "small": _effective_count(group.weights) < FEWEST_RELIABLE,
            "few_clusters": clustered and _effective_count(in_clusters) < FEWEST_CLUSTERS,
            "poor_overlap": self._overlaps_poorly(group, within),
        }
        return tuple(name for name, holds in doubts.items() if holds)

    def _overlaps_poorly(self, group: Sample, within: Bools) -> bool:
        # A group's odds are extreme against the whole sample's, not against its own.
        return self.propensities is not None and any(
            assess_overlap(group, np.full(within.sum(), usual), chance[within])["poor"]
            for chance in self.propensities.T
            for usual in [self.scores.sample.average(chance)]
        )


def _among_all(statistic: Statistic, within: Bools) -> Statistic:
    """A group's statistic, in a form that another group's can be subtracted from."""
    influence = np.zeros(len(within))
    influence[within] = statistic.influence
    return replace(statistic, influence=influence)


def _effective_count(weights: Floats) -> float:
    return round(float(weights.sum() ** 2 / (weights**2).sum()), 6)
