"""What an allocation does for each group, and how each compares with a reference group."""

from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.estimate import Sample, Statistic
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.overlap import assess_overlap
from grovr.core.scores import Scores
from grovr.data.groups import Grouping
from grovr.fairness.intervals import (
    Interval,
    compare_shares,
    mean_of_part,
    share_interval,
    simultaneous,
    t_interval,
)

FEWEST_RELIABLE = 30
FEWEST_CLUSTERS = 10

SHARES = ("share_treated", "share_current", "share_missing_input")
# The figure whose difference from the reference group is each gap.
GAPS = {
    "gain_gap": "gain",
    "gap_none": "outcome_none",
    "gap_current": "outcome_current",
    "gap_rule": "outcome_rule",
    "gap_change": "change",
    "gap_change_current": "change_current",
}


@dataclass(frozen=True)
class Evidence:
    """Everything known about each audited row."""

    scores: Scores
    action: Floats
    current: Floats | None
    propensity: Floats | None
    missing_input: Bools | None

    @property
    def sample(self) -> Sample:
        return self.scores.sample

    def means(self, within: Bools) -> dict[str, Statistic]:
        sample, action = self.sample, self.action
        control, benefit = self.scores.values[:, 0], self.scores.benefits[:, 1]
        effect = self.scores.values[:, 1] - control
        means = {
            "share_treated": sample.mean(action, within),
            "benefit": sample.mean(benefit, within),
            "gain": mean_of_part(sample, action, benefit, within),
            "forgone": mean_of_part(sample, 1 - action, benefit, within),
            "outcome_none": sample.mean(control, within),
            "outcome_rule": sample.mean(control + action * effect, within),
            "change": mean_of_part(sample, action, effect, within),
        }
        if (current := self.current) is not None:
            means |= {
                "share_current": sample.mean(current, within),
                "gain_over_current": mean_of_part(sample, action - current, benefit, within),
                "outcome_current": sample.mean(control + current * effect, within),
                "change_current": mean_of_part(sample, action - current, effect, within),
            }
        if self.missing_input is not None:
            means["share_missing_input"] = sample.mean(self.missing_input, within)
        return means

    def intervals(self, means: dict[str, Statistic], level: float) -> dict[str, Interval]:
        return {
            name: (share_interval if name in SHARES else t_interval)(self.sample, mean, level)
            for name, mean in means.items()
        }

    def _overlaps_poorly(self, within: Bools) -> bool:
        if self.propensity is None:
            return False
        # A group's odds are extreme against the whole sample's, not against its own.
        usual = np.full(within.sum(), self.sample.average(self.propensity))
        overlap = assess_overlap(self.sample.take(within), usual, self.propensity[within])
        return bool(overlap["poor"])

    def doubts(self, within: Bools) -> tuple[str, ...]:
        """The reasons to distrust the figures of these rows."""
        group = self.sample.take(within)
        in_clusters = np.bincount(group.clusters, group.weights)
        clustered = np.count_nonzero(in_clusters) < within.sum()
        doubts = {
            "small": _effective_count(group.weights) < FEWEST_RELIABLE,
            "few_clusters": clustered and _effective_count(in_clusters) < FEWEST_CLUSTERS,
            "poor_overlap": self._overlaps_poorly(within),
        }
        return tuple(name for name, holds in doubts.items() if holds)


def _effective_count(weights: Floats) -> float:
    return round(float(weights.sum() ** 2 / (weights**2).sum()), 6)


@dataclass(frozen=True)
class Group:
    """One group's figures. `share` is its weighted share of all rows."""

    label: str
    n: int
    share: float
    flags: tuple[str, ...]
    figures: dict[str, Interval]

    def to_dict(self) -> Json:
        about = {"group": self.label, "n": self.n, "share": self.share, "flags": self.flags}
        return about | {name: figure.to_dict() for name, figure in self.figures.items()}


def audit_groups(
    evidence: Evidence, grouping: Grouping, reference: int, level: float
) -> tuple[Group, ...]:
    """Each figure's intervals hold together, at `level`, over the groups that have intervals."""
    sample, sizes = evidence.sample, np.bincount(grouping.codes)
    family = int((sizes >= FEWEST_PUBLISHED).sum())
    each, each_gap = simultaneous(level, family), simultaneous(level, family - 1)
    base = evidence.means(grouping.codes == reference)
    groups = []
    for code, label in enumerate(grouping.labels):
        within = grouping.codes == code
        means = base if code == reference else evidence.means(within)
        figures = evidence.intervals(means, each)
        if code != reference:
            figures["share_gap"], figures["share_ratio"] = compare_shares(
                sample, means["share_treated"], base["share_treated"], each_gap
            )
            figures |= {
                gap: t_interval(sample, means[name] - base[name], each_gap)
                for gap, name in GAPS.items()
                if name in means
            }
        if sizes[code] < FEWEST_PUBLISHED:
            figures = {name: Interval(figure.estimate) for name, figure in figures.items()}
        share, flags = sample.average(within), evidence.doubts(within)
        groups.append(Group(label, int(sizes[code]), share, flags, figures))
    return tuple(groups)
