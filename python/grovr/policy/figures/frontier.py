"""What a cap costs: the judged value of the rule that is learnt under each of several caps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.checks import check_number
from grovr.core.files import Json
from grovr.core.result import Result
from grovr.policy.figures.disclosure import Shown, nearly_same, published
from grovr.policy.judging.validation import Rule, Validation
from grovr.policy.problem import Budget, Problem, column_means, row_sums
from grovr.rules.tree import PolicyTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BUDGETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
GAPS = (0.02, 0.05, 0.1, 0.2, 0.4)


@dataclass(frozen=True, repr=False)
class Frontier(Result):
    """A rule for each cap, and last the reference rule, whose cap is None.

    `share_treated`, `spend` and `gap` are those of the judged actions, and the figures ending in
    `_train` are the printed rule's. `withheld` counts the caps left out because their rule differs
    from another for under ten people. A rule picked from here for its gain needs new data.
    """

    kind: Literal["budget", "gap"]
    attribute: str | None
    trees: tuple[PolicyTree, ...]
    points: tuple[Json, ...]
    unit: Literal["share", "money"] = "share"
    withheld: int = 0

    def to_dict(self) -> Json:
        about = {name: getattr(self, name) for name in ("kind", "attribute", "unit", "withheld")}
        return about | {"points": list(self.points)}

    def to_frame(self) -> pd.DataFrame:
        frame = pd.json_normalize(list(self.points)).set_index("cap")
        return frame.drop(columns="instruction").dropna(axis=1, how="all")

    def _heading(self) -> str:
        return f"Judged gain over no treatment, by {self.kind}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.policy.plots import plot_frontier

        return plot_frontier(self.to_dict(), ax=ax)


def budget_frontier(
    validation: Validation, shown: Sequence[Rule], caps: Sequence[float] | None
) -> Frontier:
    """In money when the problem's budget is, and otherwise in shares treated.

    The first of `shown` is the reference, and the others are published beside it.
    """
    problem, own = validation.problem, validation.problem.budget
    if own is None or own.kind == "share":
        own = Budget.of_share(problem.scores, 1)
    if caps is None:
        dearest = column_means(problem.everyone.weights, own.prices).max()
        caps = [float(f"{share * dearest:.3g}") for share in BUDGETS]
    for cap in caps:
        check_number("Each cap", cap, 0, 1 if own.kind == "share" else np.inf)
    budgets = [Budget(own.kind, own.prices, cap) for cap in caps]
    choices = validation.choices(lambda learner: learner.choose(budgets, problem.settings.max_gap))
    rules = map(validation.rule, choices, budgets)
    return _trace("budget", None, own.kind, validation, shown, zip(caps, rules, strict=True))


def gap_frontier(
    validation: Validation,
    shown: Sequence[Rule],
    groups: Ints,
    attribute: str | None,
    caps: Sequence[float] | None,
) -> Frontier:
    validation = validation.under(groups=groups)
    budget = validation.problem.budget
    if caps is None:
        own_gap = _gap(validation.problem, shown[0].chances, validation.final.train, public=False)
        caps = [cap for cap in GAPS if cap < (own_gap or 0)]
    for cap in caps:
        check_number("Each cap", cap, 0, 1)
    choices = validation.choices(lambda learner: [learner.choose([budget], c)[0] for c in caps])
    rules = (validation.rule(of_cap, budget) for of_cap in choices)
    return _trace("gap", attribute, "share", validation, shown, zip(caps, rules, strict=True))


def gap_frontier_of(
    problem: Problem,
    tree: PolicyTree,
    groups: Ints,
    attribute: str | None,
    caps: Sequence[float] | None,
) -> Frontier:
    """Capped rules against a tree that was fixed beforehand, over the problem's encoding."""
    validation = Validation.of(problem)
    return gap_frontier(validation, [validation.given(tree)], groups, attribute, caps)


def _gap(problem: Problem, chances: Floats, rows: Bools, *, public: bool = True) -> float | None:
    """The largest less the smallest share treated among the groups."""
    if problem.groups is None:
        return None
    rows = rows & (problem.groups >= 0) & (problem.everyone.weights > 0)
    groups, weights = problem.groups[rows], problem.everyone.weights[rows]
    present, groups = np.unique(groups, return_inverse=True)
    if not len(present):
        return None
    shares = np.bincount(groups, weights * (1 - chances[rows, 0])) / np.bincount(groups, weights)
    # With the overall share, a gap gives away how many of each end group are treated.
    for end in (shares.argmin(), shares.argmax()) if public else ():
        untreated = chances[rows, 0][groups == end]
        if any(nearly_same(untreated[:, None], np.array(side), untreated >= 0) for side in (0, 1)):
            return None
    return float(np.ptp(shares))


def _trace(
    kind: Literal["budget", "gap"],
    attribute: str | None,
    unit: Literal["share", "money"],
    validation: Validation,
    shown: Sequence[Rule],
    capped: Iterable[tuple[float, Rule]],
) -> Frontier:
    problem, train, reference = validation.problem, validation.final.train, shown[0]
    everyone, register = problem.everyone, Shown(problem)
    reference_shown = [register.admit(rule) for rule in shown][0]  # noqa: RUF015

    def point(cap: float | None, rule: Rule) -> Json:
        judged, spend = rule.judged, None
        if problem.prices is not None:
            spend = everyone.mean(row_sums(judged.chances, problem.prices), judged.rows).value
        return {
            "cap": cap,
            "rule": rule.tree.describe(),
            "instruction": rule.tree.instruction(),
            "exact": rule.tree.exact,
            "share_treated": float(1 - judged.shares[0]),
            "share_treated_train": everyone.mean(1 - rule.chances[:, 0], train).value,
            "spend": spend,
            "gap": _gap(problem, judged.chances, judged.rows),
            "gap_train": _gap(problem, rule.chances, train),
            "gain": published(judged.gain(), cap is not None or reference_shown),
            "change": published(judged.gain(over=reference.judged), reference_shown),
        }

    found = [
        (rule.tree, point(cap, rule)) if register.admit(rule) else None for cap, rule in capped
    ]
    trees, points = zip(*filter(None, found), (reference.tree, point(None, reference)), strict=True)
    return Frontier(kind, attribute, trees, points, unit, found.count(None))
