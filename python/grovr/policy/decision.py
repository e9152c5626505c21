"""From a validation to the rule, its rivals and the verdict."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.checks import check_choice
from grovr.core.estimate import Estimate
from grovr.policy.judging.judged import Contrast, Judged
from grovr.policy.judging.rivals import Rival, Verdict, untargeted, without_targeting
from grovr.policy.judging.stability import Stability, assess_stability
from grovr.policy.judging.validation import Rule, Validation
from grovr.policy.learning.learner import Choice, Learner
from grovr.policy.problem import Problem
from grovr.rules.tree import PolicyTree


@dataclass(frozen=True, repr=False, eq=False)
class Decision:
    """What to do, at a confidence `level`. Each part is worked out when it is first needed.

    `refits` supplies the rules that stability is judged on.
    """

    validation: Validation
    refits: Validation
    level: float

    @property
    def problem(self) -> Problem:
        return self.validation.problem

    def _choose(self, learner: Learner) -> list[Choice]:
        return learner.choose([self.problem.budget], self.problem.settings.max_gap)

    @cached_property
    def choices(self) -> list[Choice]:
        validation = self.validation
        [choices] = validation.choices(self._choose)
        if validation.engine == "r":
            choices[-1:] = self._choose(validation.learner(validation.final, in_r=True))
        return choices

    @cached_property
    def rule(self) -> Rule:
        return self.validation.rule(self.choices, self.problem.budget, None, self.validation.engine)

    @property
    def tree(self) -> PolicyTree:
        """The best rule found, whether or not it is recommended."""
        return self.rule.tree

    @property
    def chances(self) -> Floats:
        """The tree's chance of each arm, for every row."""
        return self.rule.chances

    @property
    def judged(self) -> Judged:
        return self.rule.judged

    @cached_property
    def stability(self) -> Stability:
        choices = self.choices if self.validation.rotated else self.refits.choices(self._choose)[0]
        return assess_stability(self.refits, [choice.order for choice in choices[:-1]], self.rule)

    @cached_property
    def net_effects(self) -> dict[Hashable, Estimate]:
        """Each arm for everyone against no one, net of cost, on all rows."""
        scores = self.problem.scores
        return {
            name: scores.value(scores.chances(arm) - scores.chances(0))
            for arm, name in enumerate(scores.arms)
            if arm
        }

    @property
    def best_arm(self) -> int:
        return 1 + int(np.argmax([effect.estimate for effect in self.net_effects.values()]))

    @property
    def net_effect(self) -> Estimate:
        """That of the verdict's arm, or else of the arm that looks best."""
        best = self.problem.scores.arms[self.best_arm]
        return self.net_effects[best if self.arm is None else self.arm]

    @cached_property
    def untargeted(self) -> list[Rival]:
        return untargeted(self.problem)

    @cached_property
    def rivals(self) -> list[tuple[Rival, Estimate]]:
        """Each untargeted use of the same means, with the rule's gain over it."""
        return [
            (rival, self.judged.estimate(rival.contrast(self.validation, self.judged)))
            for rival in (Rival.of(self.problem), *self.untargeted)
        ]

    def contrast(self, baseline: str) -> Contrast:
        """The judged actions less a baseline's. Of several arms, it is the one that looks best."""
        if baseline == "current" and self.problem.current is not None:
            return self.judged.less(self.problem.current)
        check_choice("baseline", baseline, ("treat_none", "treat_all", "random", "lottery"))
        if baseline == "lottery":
            best = max(self.untargeted, key=lambda rival: rival.effect.estimate)
            return best.contrast(self.validation, self.judged)
        if baseline == "random":
            return self.judged.less_random()
        return self.judged.less(self.best_arm if baseline == "treat_all" else 0)

    @cached_property
    def _outcome(self) -> tuple[Verdict, Rival | None]:
        if (
            np.ptp(self.chances, axis=0).any()
            and all(gain.conf_int(self.level)[0] > 0 for _, gain in self.rivals)
            and self.stability.stable
        ):
            return "target", None
        effects = list(self.net_effects.values())
        return without_targeting(self.problem, self.untargeted, effects, self.level)

    @property
    def verdict(self) -> Verdict:
        return self._outcome[0]

    @property
    def fallback(self) -> Rival | None:
        """The untargeted allocation that is recommended, if one is."""
        return self._outcome[1]

    @property
    def recommended(self) -> PolicyTree | None:
        """The rule that the verdict recommends; None when it is inconclusive."""
        if self.verdict == "target":
            return self.tree
        return None if self.fallback is None else self.fallback.tree

    @property
    def arm(self) -> Hashable | None:
        """The arm of a `treat_all` or `lottery` verdict."""
        if self.fallback is None or not self.fallback.leaf.action:
            return None
        return self.problem.scores.arms[self.fallback.leaf.action]
