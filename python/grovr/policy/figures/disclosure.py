"""Keeping a handful of people's figures out of what is published, directly or by subtraction."""

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.estimate import Estimate
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.policy.judging.validation import Rule
from grovr.policy.problem import Problem


def nearly_same(first: Floats, second: Floats, counted: Bools) -> bool:
    """Whether two allocations differ for so few that the difference in value would be theirs."""
    differ = (np.abs(first - second) > 1e-9).any(axis=1) & counted
    return 0 < int(differ.sum()) < FEWEST_PUBLISHED


class Shown:
    """The rules whose figures are published together, beside those of each arm for all."""

    def __init__(self, problem: Problem, *rules: Rule) -> None:
        self.problem = problem
        self.chances = [(problem.scores.chances(arm),) * 2 for arm in range(problem.arms)]
        for rule in rules:
            self.admit(rule)

    def admit(self, rule: Rule) -> bool:
        """Whether this rule's figures may join them. If so, later ones are checked against it."""
        enrolled = self.problem.everyone.weights > 0
        scored = rule.judged.rows & (self.problem.sample.weights > 0)
        for printed, judged in self.chances:
            if nearly_same(rule.chances, printed, enrolled):
                return False
            if nearly_same(rule.judged.chances, judged, scored):
                return False
        self.chances.append((rule.chances, rule.judged.chances))
        return True


def hidden_parts(sizes: Ints) -> Bools:
    """The parts of a published whole to withhold: the small ones, and enough more to hide them."""
    hidden = sizes < FEWEST_PUBLISHED
    for part in np.argsort(sizes, kind="stable"):
        hidden[part] |= 0 < sizes[hidden].sum() < FEWEST_PUBLISHED
    return hidden


def published(estimate: Estimate, shown: bool, adjusted: float | None = None) -> Json:
    figures = estimate.to_dict(adjusted=adjusted)
    return dict(figures) if shown else dict.fromkeys(figures)
