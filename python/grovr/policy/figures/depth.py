"""Depths 1 and 2 side by side, judged on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grovr.core.files import Json
from grovr.core.result import Result
from grovr.policy.figures.disclosure import Shown, published
from grovr.policy.judging.validation import Rule, Validation
from grovr.policy.learning.learner import Choice
from grovr.rules.tree import PolicyTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class DepthComparison(Result):
    """The rule at each fixed depth. Each learner chose its own; these values played no part."""

    validation: Validation
    choices: Sequence[Choice]
    own: Rule
    rules: dict[int, Rule]

    @classmethod
    def of(cls, validation: Validation, choices: Sequence[Choice], own: Rule) -> "DepthComparison":
        fixed, budget = validation.problem.settings.depth, validation.problem.budget
        if fixed:
            return cls(validation, choices, own, {fixed: own})
        rules = {d: validation.rule(choices, budget, d, validation.engine) for d in (1, 2)}
        return cls(validation, choices, own, rules)

    @property
    def chosen(self) -> int:
        return self.choices[-1].depth

    @property
    def threshold(self) -> float:
        """What each level had to gain on the smoothed scores, in the outcome's units."""
        return self.choices[-1].threshold

    @property
    def trees(self) -> dict[int, PolicyTree]:
        return {depth: rule.tree for depth, rule in self.rules.items()}

    def to_dict(self) -> Json:
        problem, steps = self.validation.problem, self.validation.steps
        register = Shown(problem, self.own)
        shown = {depth: register.admit(rule) for depth, rule in self.rules.items()}
        difference = None
        if len(shown) == 2 and all(shown.values()):
            difference = self.rules[2].judged.gain(over=self.rules[1].judged).to_dict()

        def figures(depth: int, rule: Rule) -> Json:
            share = problem.everyone.mean(1 - rule.chances[:, 0], rule.judged.rows).value
            value = published(rule.judged.value(), shown[depth])
            return {
                "depth": depth,
                "rule": rule.tree.describe(),
                "instruction": rule.tree.instruction(),
                "chosen_by": float(np.mean([c.depth == depth for c in self.choices[:-1]])),
                "share_treated": share if shown[depth] else None,
                "value": value if problem.scores.levels else None,
                "gain": published(rule.judged.gain(), shown[depth]),
            }

        return {
            "chosen": self.chosen,
            "threshold": self.threshold,
            "folds": int(steps.max()) + 1,
            "repeats": len(steps),
            "cv_gain": difference and difference["estimate"],
            "difference": difference,
            "trees": [figures(depth, rule) for depth, rule in self.rules.items()],
        }

    def to_frame(self) -> pd.DataFrame:
        return pd.json_normalize(self.to_dict()["trees"]).set_index("depth")

    def _heading(self) -> str:
        return f"Depth {self.chosen} chosen"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.policy.plots import plot_depths

        return plot_depths(self.to_dict(), ax=ax)
