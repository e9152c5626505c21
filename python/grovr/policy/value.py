"""What a frozen rule is worth on rows that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.estimate import Estimate, Sample, Statistic
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.policy.problem import Problem
from grovr.rules.nodes import route
from grovr.rules.tree import PolicyTree

BASELINES = ("treat_none", "treat_all", "random")


@dataclass(frozen=True)
class HeldOutValue:
    value: Estimate
    share_treated: float
    gain: dict[str, Estimate]


def gain_over_random(sample: Sample, treats: Floats, effects: Floats) -> Statistic:
    """The gain over treating the same share at random: the covariance of action and effect."""
    return sample.mean((treats - sample.average(treats)) * (effects - sample.average(effects)))


def evaluate(scores: Scores, chances: Floats) -> HeldOutValue:
    """The mean reward of these chances of each arm, and paired gains over the three baselines."""
    sample, treats = scores.sample, chances[:, 1]
    return HeldOutValue(
        value=scores.value(chances),
        share_treated=sample.average(treats),
        gain={
            "treat_none": scores.value(chances - scores.chances(0)),
            "treat_all": scores.value(chances - scores.chances(1)),
            "random": sample.estimate(gain_over_random(sample, treats, scores.benefits[:, 1])),
        },
    )


def leaf_effects(problem: Problem, tree: PolicyTree) -> list[Json]:
    """Each leaf's share of the held-out rows, and the effect of treatment among them."""
    sample, effects = problem.held_out, problem.effects[problem.test]
    leaf_of_row = route(tree.root, problem.matrix)[problem.test] + 1
    return [
        {
            "leaf": leaf,
            "condition": row["condition"],
            "action": row["action"],
            "share": sample.average(leaf_of_row == leaf),
            "n": int(np.count_nonzero(leaf_of_row == leaf)),
            "effect": sample.estimate_mean(effects, leaf_of_row == leaf).to_dict(),
        }
        for leaf, row in tree.to_frame().iterrows()
    ]
