"""Untargeted uses of the same means: what a rule must beat, and what is left if it does not."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from grovr.core.estimate import Estimate
from grovr.policy.judging.judged import Contrast, Judged
from grovr.policy.judging.stretched import stretch_up
from grovr.policy.judging.validation import Validation
from grovr.policy.learning.ordering import Order
from grovr.policy.problem import Problem, column_means, row_sums
from grovr.rules.nodes import Leaf
from grovr.rules.tree import PolicyTree

type Verdict = Literal["target", "lottery", "treat_all", "treat_none", "inconclusive"]


@dataclass(frozen=True)
class Rival:
    """The same chances for everyone. `effect` is its own gain over no one, on all rows."""

    order: Order
    leaf: Leaf
    tree: PolicyTree
    effect: Estimate

    @classmethod
    def of(cls, problem: Problem, *arms: int) -> "Rival":
        """Each of the arms in turn, for as many as the budget covers."""
        order = Order(Leaf(0), tuple(((0, arm),) for arm in arms))
        leaf = order.printed(problem.matrix, problem.everyone.weights, problem.budget)
        assert isinstance(leaf, Leaf)
        scores = problem.scores
        tree = PolicyTree(leaf, problem.encoding, scores.arms, control_first=True)
        return cls(order, leaf, tree, scores.value(leaf.chances(problem.arms) - scores.chances(0)))

    def contrast(self, validation: Validation, judged: Judged) -> Contrast:
        """The judged rules less this, with a lottery also filled to the budget in each fold."""
        problem, budget = validation.problem, validation.problem.budget
        if budget is None or self.leaf.chance == 1:
            return judged.less(self.leaf.action)
        drawn = validation.judge([self.order] * len(validation.trials), budget)
        chances = judged.less(drawn).chances
        scored, enrolled = problem.sample.weights, problem.everyone.weights
        margin = np.eye(problem.arms)[self.leaf.action] - np.eye(problem.arms)[self.leaf.otherwise]
        margin /= row_sums(column_means(enrolled, budget.prices), margin)  # For a unit of money.
        excess = row_sums(chances, budget.prices)[..., None]
        overspent = judged.fold_means(excess, enrolled)
        # Moving places from rows without scores to rows with them is no gain, so the lottery
        # is given as many among the latter.
        chances = chances - (judged.fold_means(excess, scored) - overspent) * margin
        # Where both spend the whole budget, what any money would have gained is no source of noise.
        alike = np.abs(overspent[..., 0]) <= 1e-9 * budget.limit
        shadow = row_sums(column_means(scored * judged.rows, problem.scores.rewards), margin)
        bound = np.average(alike, weights=judged.steps * enrolled)
        return Contrast(chances, bound * shadow * budget.prices)


def untargeted(problem: Problem) -> list[Rival]:
    """Each arm for all or by lottery, and each lottery that moves some up from an arm for all.

    With no one treated, these are the corners of all that can be done without telling rows apart.
    """
    single = [Rival.of(problem, arm) for arm in range(1, problem.arms)]
    whole = [rival.leaf.action for rival in single if rival.leaf.chance == 1]
    partial = [rival.leaf.action for rival in single if rival.leaf.chance < 1]
    mixed = (Rival.of(problem, cheap, dear) for cheap in whole for dear in partial)
    return single + [rival for rival in mixed if rival.leaf.otherwise]


def choice_level(level: float, arms: int) -> float:
    """The level at which the best-looking arm's interval allows for its having been chosen."""
    return 1 - (1 - level) / (arms - 1)


def over_best_of(gain: Estimate, choices: int) -> Estimate:
    """A gain over the best-looking of several rivals, whose luck makes the gain look too small."""
    if choices == 1 or not gain.std_err > 0:
        return gain
    chosen = gain.critical_value(choice_level(0.95, choices + 1))
    return stretch_up(gain, chosen / gain.critical_value(0.95))


def without_targeting(
    problem: Problem, rivals: list[Rival], effects: list[Estimate], level: float
) -> tuple[Verdict, Rival | None]:
    """The verdict when no rule wins, from each arm's net effect on everyone."""
    chosen, scores = choice_level(level, problem.arms), problem.scores
    proven = [
        rival
        for rival, effect in zip(rivals, effects, strict=False)
        if effect.conf_int(chosen)[0] > 0 and rival.leaf.chance > 0
    ]
    if not proven:
        harmful = all(effect.conf_int(level)[1] < 0 for effect in effects)
        return ("treat_none", Rival.of(problem)) if harmful else ("inconclusive", None)
    best = max(proven, key=lambda rival: rival.effect.estimate)
    if mixed := rivals[len(effects) :]:  # Two programmes at once must be reliably better than one.
        mixture = max(mixed, key=lambda rival: rival.effect.estimate)
        change = mixture.leaf.chances(problem.arms) - best.leaf.chances(problem.arms)
        gain = scores.value(np.broadcast_to(change, scores.values.shape))
        if gain.conf_int(choice_level(level, len(rivals) + 1))[0] > 0:
            best = mixture
    return "treat_all" if best.leaf.chance == 1 else "lottery", best
