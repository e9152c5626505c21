"""A learnt rule, what it is worth, and the verdict on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints, TableLike
from grovr.core.errors import InputError
from grovr.core.estimate import Estimate, estimates_frame
from grovr.core.files import Json
from grovr.core.result import Result
from grovr.core.scores import Scores
from grovr.core.seeds import generator
from grovr.data.inputs import Rows
from grovr.data.prices import Price, read_prices
from grovr.policy.decision import Decision
from grovr.policy.figures import frontier
from grovr.policy.figures.depth import DepthComparison
from grovr.policy.figures.disclosure import Shown, nearly_same, published
from grovr.policy.figures.leaves import describe_leaves
from grovr.policy.figures.money import MULTIPLES, by_price, money_figures, spend
from grovr.policy.groups import gap_groups
from grovr.policy.judging.rivals import choice_level, over_best_of
from grovr.rules.nodes import Leaf
from grovr.rules.tree import PolicyTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POWER = 0.8


class Smoothed(NamedTuple):
    """What the printed rule's search saw: its rows, their bands and their smoothed rewards."""

    rows: Ints
    matrix: Floats
    rewards: Floats
    weights: Floats


@dataclass(frozen=True, repr=False, eq=False)
class Policy(Decision, Result):
    """A rule, its gains on rows that did not choose it, and what to do.

    `tree` is the best rule found, and `recommended` the one that the verdict recommends. `gain`
    holds paired gains over each baseline. Verdicts use intervals at `level`.
    """

    @property
    def depth(self) -> int:
        """The depth that was chosen. The tree is shallower where a split changed nothing."""
        return self.choices[-1].depth

    @cached_property
    def depths(self) -> DepthComparison:
        return DepthComparison.of(self.validation, self.choices, self.rule)

    @cached_property
    def value(self) -> Estimate:
        return self.judged.value()

    @cached_property
    def gain(self) -> dict[str, Estimate]:
        names = ["treat_none", "treat_all", "random"]
        names += ["lottery"] * (self.problem.budget is not None)
        names += ["current"] * (self.problem.current is not None)
        choices = {"treat_all": self.problem.arms - 1, "lottery": len(self.untargeted)}
        return {
            name: over_best_of(self.judged.estimate(self.contrast(name)), choices.get(name, 1))
            for name in names
        }

    @property
    def baselines(self) -> tuple[str, ...]:
        """The entries of `gain` that a rule must beat. `rivals` lists them for every arm."""
        return ("treat_none", "treat_all" if self.problem.budget is None else "lottery")

    @property
    def share_treated(self) -> float:
        """The printed rule's, among the judged rows."""
        return self.problem.everyone.mean(1 - self.chances[:, 0], self.judged.rows).value

    @property
    def test_rows(self) -> Ints:
        """The positions of the judged rows: all of them, unless `test_share` was given."""
        return np.flatnonzero(self.judged.rows)

    @property
    def detectable_gain(self) -> float:
        """The smallest gain over the best rival that the test would show four times in five.

        The rule has to be found first, so this is the least that it could take.
        """
        margin, rivals = NormalDist().inv_cdf(POWER), [gain for _, gain in self.rivals]
        least = min(gain.estimate for gain in rivals)
        leads = [(gain, gain.estimate - least) for gain in rivals] + [(self._arbitrary_gain(), 0)]
        return max((g.critical_value(self.level) + margin) * g.std_err - lead for g, lead in leads)

    def _arbitrary_gain(self) -> Estimate:
        """That of picking people at random, which has noise even if the rule treats all alike."""
        scores, best = self.problem.scores, max(self.untargeted, key=lambda r: r.effect.estimate)
        leaf, rng = best.leaf, generator(self.problem.settings.seed, "arbitrary")
        picked = rng.random(len(scores)) < (leaf.chance if leaf.is_lottery else 0.5)
        chances = scores.chances(np.where(picked, leaf.action, leaf.otherwise))
        rival = leaf if best.effect.estimate > 0 else Leaf(0)
        return scores.value(chances - rival.chances(self.problem.arms), self.judged.rows)

    @cached_property
    def _leaves(self) -> list[Json]:
        return describe_leaves(self.problem, self.rule, in_sample=self.validation.rotated)

    @property
    def leaves(self) -> pd.DataFrame:
        """Each leaf's share and effect. Effects that are `in_sample` flatter the rule."""
        leaves = [{k: v for k, v in leaf.items() if k != "effects"} for leaf in self._leaves]
        return pd.json_normalize(self._leaves if self.problem.arms > 2 else leaves).set_index(
            "leaf"
        )

    def effect_on(self, scores: Scores) -> Estimate:
        """What the recommended rule, or else the tree, does to other scores on the same rows."""
        if (rival := self.fallback) is None:
            return self.judged.gain(scores)
        return scores.value(rival.leaf.chances(self.problem.arms) - scores.chances(0))

    def rule_for(self, X: TableLike, *, price: Price | None = None) -> PolicyTree:
        """The recommended rule with its lottery set anew, so that these rows keep to the budget.

        The printed chances spend the budget on the study's rows, and on others only on average.
        A budget in money needs the `price` for these rows.
        """
        problem, rule, rows = self.problem, self.recommended, Rows.of(X)
        if rule is None:
            raise InputError("The verdict is inconclusive, so no rule is recommended.")
        if (budget := problem.budget) is None:
            return rule
        if budget.kind == "money" and price is None:
            raise InputError("The budget is in money. Give price= for these rows.")
        given = 1.0 if budget.kind == "share" or price is None else price
        budget = replace(budget, prices=read_prices(rows, given, rule.actions))
        order = self.choices[-1].order if self.fallback is None else self.fallback.order
        whole = replace(rule, root=self.validation.bands.in_units(order.root))
        root = replace(order, root=whole.root).printed(whole.encode(X), np.ones(len(rows)), budget)
        return replace(rule, root=root)

    def smoothed(self) -> Smoothed:
        learner = self.validation.learner(self.validation.final)
        rows = np.flatnonzero(learner.lesson.train)
        return Smoothed(rows, learner.matrix, learner.benefits, self.problem.everyone.weights[rows])

    def budget_frontier(self, caps: Sequence[float] | None = None) -> frontier.Frontier:
        """The judged gain of the rule for each budget: in money with `budget`, else as a share."""
        shown = [self.rule, *self.depths.rules.values()]
        return frontier.budget_frontier(self.validation, shown, caps)

    def gap_frontier(
        self, protected: TableLike, caps: Sequence[float] | None = None
    ) -> frontier.Frontier:
        """The judged gain of the rule for each cap on the gap between these groups."""
        attributes = Rows(self.problem.index, labelled=True).align_frame(protected, "protected")
        name, groups = " × ".join(map(str, attributes.columns)), gap_groups(attributes)
        shown = [self.rule, *self.depths.rules.values()]
        return frontier.gap_frontier(self.validation, shown, groups, name, caps)

    def money(
        self, *, binary: bool = False, span: float = 1.0, population: float | None = None
    ) -> Json:
        """What a unit gained costs, the break-even price, and totals for a population."""
        return money_figures(self, binary=binary, span=span, population=population)

    def by_price(self, multiples: Sequence[float] = MULTIPLES) -> list[Json]:
        """The verdict and the recommended rule if every price were multiplied by each of these."""
        return by_price(self, multiples)

    def to_frame(self) -> pd.DataFrame:
        gains = {f"gain over {name}": gain for name, gain in self.gain.items()}
        return estimates_frame(
            ({"value": self.value} if self.problem.scores.levels else {}) | gains
        )

    def _heading(self) -> str:
        advice = "" if self.recommended is None else f" {self.recommended.instruction()}"
        found = f"The best rule found treats: {self.tree.describe()}. That"
        return (
            f"Verdict: {self.verdict}.{advice}\n"
            f"{'The rule' if self.verdict == 'target' else found} "
            f"{'treats' if self.verdict == 'target' else 'is'} {self.share_treated:.0%} of the "
            f"{len(self.test_rows):,} rows that were judged."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.rules.plots import plot_tree

        return plot_tree(self.tree, ax=ax, leaves=self._leaves)

    def to_dict(self) -> Json:
        problem, train, judged = self.problem, self.validation.final.train, self.judged
        everyone, scored, budget = problem.everyone, problem.sample.weights > 0, problem.budget
        shown, chosen = Shown(problem).admit(self.rule), choice_level(self.level, problem.arms)
        gains = {name: published(gain, shown, self.level) for name, gain in self.gain.items()}
        if problem.current is not None:
            hidden = nearly_same(judged.chances, problem.current, judged.rows & scored)
            gains["current"] = published(self.gain["current"], shown and not hidden, self.level)
        shares = zip(problem.scores.arms, self.chances.T, strict=True)
        return {
            "verdict": self.verdict,
            "level": self.level,
            "arm": self.arm,
            "recommended": self.recommended and self.recommended.to_dict(),
            "recommendation": self.recommended and self.recommended.instruction(),
            "protocol": "rotated" if self.validation.rotated else "split",
            "depth": self.depth,
            "tree": self.tree.to_dict(),
            "rule": self.tree.describe(),
            "n_train": int(np.count_nonzero(train & scored)),
            "n_test": int(np.count_nonzero(judged.rows & scored)),
            "min_node_size": problem.settings.leaf_size(int(np.count_nonzero(train & scored))),
            "share_treated": self.share_treated,
            "share_treated_train": everyone.mean(1 - self.chances[:, 0], train).value,
            "share_judged": float(1 - judged.shares[0]),
            "shares": {str(arm): everyone.average(chances) for arm, chances in shares},
            "spend": spend(problem, self.chances),
            "budget": budget and {"kind": budget.kind, "limit": budget.limit},
            "value": published(self.value, shown) if problem.scores.levels else None,
            "gain": gains,
            "baselines": list(self.baselines),
            "rivals": [
                {
                    "rule": rival.tree.instruction(),
                    "arm": problem.scores.arms[rival.leaf.action],
                    "gain": published(gain, shown, self.level),
                }
                for rival, gain in self.rivals
            ],
            "net_effect": self.net_effect.to_dict(adjusted=chosen),
            "net_effects": {
                str(a): e.to_dict(adjusted=chosen) for a, e in self.net_effects.items()
            },
            "detectable_gain": self.detectable_gain if shown else None,
            "leaves": self._leaves,
            "depths": self.depths.to_dict(),
            "stability": self.stability.to_dict(),
        }
