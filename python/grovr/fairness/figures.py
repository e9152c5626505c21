"""What an allocation does for each group, and how each compares with a reference group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Bools
from grovr.core.estimate import Statistic
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.data.groups import Grouping
from grovr.fairness.evidence import Evidence
from grovr.fairness.intervals import (
    Interval,
    compare_shares,
    share_interval,
    simultaneous,
    t_interval,
)

type Figures = dict[str, Interval]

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
SAME_UNDER_ANY_RULE = ("benefit", "outcome_none", "outcome_current")


@dataclass(frozen=True)
class Means:
    """One group's statistics, before they are given intervals."""

    evidence: Evidence
    shares: dict[str, Statistic]
    means: dict[str, Statistic]
    learning_variance: float

    @classmethod
    def of(cls, evidence: Evidence, within: Bools) -> "Means":
        means = evidence.means(within)
        added = evidence.learning_variance(means["gain"], within)
        return cls(evidence, evidence.shares(within), means, added)

    def _added(self, name: str) -> float:
        return 0.0 if name in SAME_UNDER_ANY_RULE else self.learning_variance

    def figures(self, level: float) -> Figures:
        people, sample = self.evidence.people, self.evidence.scores.sample
        shares = {name: share_interval(people, share, level) for name, share in self.shares.items()}
        return shares | {
            name: t_interval(sample, mean, level, self._added(name))
            for name, mean in self.means.items()
        }

    def gaps(self, base: "Means", level: float) -> Figures:
        people, sample = self.evidence.people, self.evidence.scores.sample
        treated = self.shares["share_treated"], base.shares["share_treated"]
        gap, ratio = compare_shares(people, *treated, level)
        return {"share_gap": gap, "share_ratio": ratio} | {
            gap: t_interval(
                sample,
                self.means[name] - base.means[name],
                level,
                self._added(name) + base._added(name),
            )
            for gap, name in GAPS.items()
            if name in self.means
        }


def named(figures: Figures, arms: Sequence[str]) -> Figures:
    """The figures with each arm's share under the arm's own name."""
    names = {f"arm {position}": f"share_arm {arm}" for position, arm in enumerate(arms)}
    return {names.get(name, name): figure for name, figure in figures.items()}


def figures_to_dict(figures: Figures, arms: Sequence[str]) -> Json:
    content: Json = {name: figure.to_dict() for name, figure in figures.items()}
    if "arm 0" in content:
        content["share_arms"] = {arm: content.pop(f"arm {i}") for i, arm in enumerate(arms)}
    return content


@dataclass(frozen=True)
class Group:
    """One group's figures. `share` is its weighted share of all rows.

    `few` is "treated" or "untreated" when the share treated is withheld because so few are.
    """

    label: str
    n: int
    share: float
    flags: tuple[str, ...]
    figures: Figures
    few: str | None = None

    def to_dict(self, arms: Sequence[str]) -> Json:
        about = {"group": self.label, "n": self.n, "share": self.share, "flags": self.flags}
        return about | {"few": self.few} | figures_to_dict(self.figures, arms)


def audit_groups(
    evidence: Evidence, grouping: Grouping, reference: int, level: float
) -> tuple[Group, ...]:
    """Each figure's intervals hold together, at `level`, over the groups that have intervals."""
    sizes = np.bincount(grouping.codes)
    family = int((sizes >= FEWEST_PUBLISHED).sum())
    each, each_gap = simultaneous(level, family), simultaneous(level, family - 1)
    base = Means.of(evidence, grouping.codes == reference)
    groups = []
    for code, label in enumerate(grouping.labels):
        within = grouping.codes == code
        if code == reference:
            figures = base.figures(each)
        else:
            means = Means.of(evidence, within)
            figures = means.figures(each) | means.gaps(base, each_gap)
        if sizes[code] < FEWEST_PUBLISHED:
            figures = {name: Interval(figure.estimate) for name, figure in figures.items()}
        share, flags = evidence.people.average(within), evidence.doubts(within)
        groups.append(Group(label, int(sizes[code]), share, flags, figures))
    return tuple(groups)
