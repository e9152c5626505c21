"""Learn a rule on some rows, judge it on the others, and give a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Ints, TableLike
from grovr.core.estimate import Estimate, Sample, estimates_frame
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.result import Result
from grovr.core.seeds import generator
from grovr.core.splits import draw_test
from grovr.data.inputs import Rows
from grovr.policy import frontier
from grovr.policy.depth import DepthComparison, cross_validated_gain
from grovr.policy.fit import choose_engine
from grovr.policy.groups import gap_groups
from grovr.policy.policytree import search_in_r
from grovr.policy.problem import Problem
from grovr.policy.search import Solution
from grovr.policy.search.ranks import settle
from grovr.policy.settings import PolicySettings
from grovr.policy.stability import Stability, assess_stability
from grovr.policy.value import BASELINES, evaluate, leaf_effects
from grovr.rules.nodes import assign
from grovr.rules.tree import PolicyTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Verdict = Literal["target", "treat_all", "treat_none", "inconclusive"]

FEWEST_CLUSTERS = 10  # In each part; without clusters, each row is one.
POWER = 0.8


@dataclass(frozen=True, repr=False)
class Policy(Result):
    """A rule learnt on the training rows, with its held-out value and verdict.

    `gain` holds paired gains over treating no one, everyone, and the same share at random.
    `net_effect` is everyone against no one, on all rows. Verdicts use intervals at `level`.
    """

    depths: DepthComparison
    stability: Stability
    net_effect: Estimate
    level: float
    problem: Problem = field(compare=False)

    @property
    def depth(self) -> int:
        """The depth that was chosen. The tree is shallower where a split changed nothing."""
        return self.depths.chosen

    @property
    def tree(self) -> PolicyTree:
        return self.depths.trees[self.depth]

    @property
    def value(self) -> Estimate:
        return self.depths.values[self.depth].value

    @property
    def gain(self) -> dict[str, Estimate]:
        return dict(self.depths.values[self.depth].gain)

    @property
    def share_treated(self) -> float:
        """On the held-out rows, where a cap need not hold."""
        return self.depths.values[self.depth].share_treated

    @property
    def test_rows(self) -> Ints:
        """The positions of the held-out rows."""
        return np.flatnonzero(self.problem.test)

    @property
    def baselines(self) -> tuple[str, ...]:
        """The untargeted alternatives that the budget allows."""
        budget = self.problem.settings.max_share
        return BASELINES if budget is None or budget >= 1 else ("treat_none", "random")

    @property
    def verdict(self) -> Verdict:
        beaten = (self.gain[name].conf_int(self.level)[0] > 0 for name in self.baselines)
        if self.stability.stable and all(beaten):
            return "target"
        low, high = self.net_effect.conf_int(self.level)
        if low > 0 and "treat_all" in self.baselines:
            return "treat_all"
        return "treat_none" if high < 0 else "inconclusive"

    @property
    def detectable_gain(self) -> float:
        """The smallest gain over each baseline that the test would find four times in five."""
        margin, gains = NormalDist().inv_cdf(POWER), [self.gain[name] for name in self.baselines]
        return max((gain.critical_value(self.level) + margin) * gain.std_err for gain in gains)

    @property
    def leaves(self) -> pd.DataFrame:
        """Each leaf's share of the held-out rows and its effect among them."""
        return pd.json_normalize(leaf_effects(self.problem, self.tree)).set_index("leaf")

    def budget_frontier(self, caps: Sequence[float] = frontier.BUDGETS) -> frontier.Frontier:
        """The held-out value of the best rule of this depth under each budget."""
        return frontier.budget_frontier(self.problem, self.tree, self.depth, caps)

    def gap_frontier(
        self, protected: TableLike, caps: Sequence[float] | None = None
    ) -> frontier.Frontier:
        """The held-out value of the best rule of this depth under each cap on the gap."""
        attributes = Rows(self.problem.index, labelled=True).align_frame(protected, "protected")
        name, groups = " × ".join(map(str, attributes.columns)), gap_groups(attributes)
        return frontier.gap_frontier(self.problem, self.tree, self.depth, groups, name, caps)

    def to_frame(self) -> pd.DataFrame:
        gains = {f"gain over {name}": gain for name, gain in self.gain.items()}
        return estimates_frame({"value": self.value, **gains})

    def _heading(self) -> str:
        return (
            f"Verdict: {self.verdict}. The rule treats: {self.tree.describe()}.\n"
            f"On {len(self.test_rows):,} held-out rows it treats {self.share_treated:.0%}."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.rules.plots import plot_tree

        return plot_tree(self.tree, ax=ax, leaves=leaf_effects(self.problem, self.tree))

    def to_dict(self) -> Json:
        problem, train = self.problem, self.problem.train_rows
        treats = problem.treats(self.tree.root)[train]
        return {
            "verdict": self.verdict,
            "depth": self.depth,
            "tree": self.tree.to_dict(),
            "rule": self.tree.describe(),
            "n_train": len(train),
            "n_test": len(self.test_rows),
            "min_node_size": problem.min_node_size,
            "share_treated": self.share_treated,
            "share_treated_train": problem.sample.take(train).average(treats),
            "value": self.value.to_dict(),
            "gain": {name: gain.to_dict(adjusted=self.level) for name, gain in self.gain.items()},
            "baselines": list(self.baselines),
            "net_effect": self.net_effect.to_dict(adjusted=self.level),
            "detectable_gain": self.detectable_gain,
            "leaves": [_publishable(leaf) for leaf in leaf_effects(problem, self.tree)],
            "depths": self.depths.to_dict(),
            "stability": self.stability.to_dict(),
        }


def _publishable(leaf: Json) -> Json:
    """The effect among a handful of rows would give their own scores away."""
    return (
        leaf if leaf["n"] >= FEWEST_PUBLISHED else leaf | {"effect": dict.fromkeys(leaf["effect"])}
    )


def held_out_rows(clusters: Ints, settings: PolicySettings) -> Bools:
    return draw_test(clusters, settings.test_share or 0.5, generator(settings.seed, "split"))


def too_few(sample: Sample, test: Bools) -> str | None:
    """Why the two parts are too small to learn and judge a rule, if they are."""
    counts = [
        len(np.unique(sample.clusters[part & (sample.weights > 0)])) for part in (~test, test)
    ]
    if min(counts) >= FEWEST_CLUSTERS:
        return None
    units = "rows" if len(np.unique(sample.clusters)) == len(test) else "clusters"
    return (
        f"A rule needs {FEWEST_CLUSTERS} {units} to learn from and as many to be judged on; "
        f"there are {counts[0]} and {counts[1]}."
    )


def solve(problem: Problem, *, outcome_sd: float, level: float) -> Policy:
    settings = problem.settings
    depths = (1, 2) if settings.depth is None else (settings.depth,)
    trees = {depth: _reported_tree(problem, depth) for depth in depths}
    threshold, chosen, cv_gains = (settings.depth_threshold or 0) * outcome_sd, depths[0], {}
    if settings.depth is None:
        cv_gains = {depth: cross_validated_gain(problem, depth) for depth in depths}
        chosen = 2 if cv_gains[2] - cv_gains[1] > threshold else 1
    judged, matrix = problem.scores.take(problem.test), problem.matrix[problem.test]
    values = {
        depth: evaluate(judged, judged.chances(assign(tree.root, matrix)))
        for depth, tree in trees.items()
    }
    return Policy(
        DepthComparison(chosen, threshold, cv_gains, trees, values),
        assess_stability(problem, trees[chosen].root, chosen),
        problem.sample.estimate_mean(problem.effects),
        level,
        problem,
    )


def _reported_tree(problem: Problem, depth: int) -> PolicyTree:
    settings, weights = problem.settings, problem.sample.weights
    rows = problem.train_rows[weights[problem.train_rows] > 0]
    capped = settings.max_share is not None or settings.max_gap is not None
    matrix, rewards = problem.matrix[rows], problem.scores.rewards[rows] * weights[rows, None]
    if not matrix.size or choose_engine(settings.engine, matrix, depth, capped) == "native":
        return problem.tree(problem.search(depth, rows, threads=problem.threads))
    root = search_in_r(matrix, rewards, depth=depth, min_node_size=problem.min_node_size)
    reward = float(rewards[np.arange(len(rows)), assign(root, matrix)].sum() / weights[rows].sum())
    return problem.tree(Solution(settle(root, problem.matrix, rows), reward, reward, True), "r")
