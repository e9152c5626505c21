"""What a cap costs: the held-out value of the best rule under each of several caps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.files import Json
from grovr.core.result import Result
from grovr.policy.problem import Problem
from grovr.rules.tree import PolicyTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BUDGETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
GAPS = (0.02, 0.05, 0.1, 0.2, 0.4)


@dataclass(frozen=True, repr=False)
class Frontier(Result):
    """A rule for each cap, and last the reference rule, whose cap is None.

    A cap binds on the training rows only, so each point gives the held-out share and gap too.
    A rule picked from here for its held-out value needs new data to be judged on.
    """

    kind: Literal["budget", "gap"]
    attribute: str | None
    trees: tuple[PolicyTree, ...]
    points: tuple[Json, ...]

    def to_dict(self) -> Json:
        return {"kind": self.kind, "attribute": self.attribute, "points": list(self.points)}

    def to_frame(self) -> pd.DataFrame:
        return pd.json_normalize(list(self.points)).set_index("cap").dropna(axis=1, how="all")

    def _heading(self) -> str:
        return f"Held-out gain over no treatment, by {self.kind}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.policy.plots import plot_frontier

        return plot_frontier(self.to_dict(), ax=ax)


def budget_frontier(
    problem: Problem, tree: PolicyTree, depth: int, caps: Sequence[float]
) -> Frontier:
    return _trace("budget", None, problem, tree, depth, caps)


def gap_frontier(
    problem: Problem,
    tree: PolicyTree,
    depth: int,
    groups: Ints,
    attribute: str | None,
    caps: Sequence[float] | None,
) -> Frontier:
    problem = replace(problem, groups=groups)
    if caps is None:
        own_gap = _gap(problem, problem.treats(tree.root), ~problem.test) or 0.0
        caps = [cap for cap in GAPS if cap < own_gap]
    return _trace("gap", attribute, problem, tree, depth, caps)


def _gap(problem: Problem, treats: Floats, rows: Bools) -> float | None:
    """The largest less the smallest share treated among the groups."""
    if problem.groups is None:
        return None
    rows = rows & (problem.groups >= 0)
    groups, weights = problem.groups[rows], problem.sample.weights[rows]
    totals, treated = np.bincount(groups, weights), np.bincount(groups, weights * treats[rows])
    return float(np.ptp(treated[totals > 0] / totals[totals > 0])) if totals.any() else None


def _trace(
    kind: Literal["budget", "gap"],
    attribute: str | None,
    problem: Problem,
    reference: PolicyTree,
    depth: int,
    caps: Sequence[float],
) -> Frontier:
    def capped_tree(cap: float) -> PolicyTree:
        caps = {"max_share" if kind == "budget" else "max_gap": cap}
        return problem.tree(problem.search(depth, problem.train_rows, threads=1, **caps))

    test, held_out = problem.test, problem.held_out
    effects, reference_treats = problem.effects[test], problem.treats(reference.root)[test]

    def point(cap: float | None, tree: PolicyTree) -> Json:
        treats = problem.treats(tree.root)
        return {
            "cap": cap,
            "rule": tree.describe(),
            "exact": tree.exact,
            "share_treated": held_out.average(treats[test]),
            "share_treated_train": problem.sample.take(~test).average(treats[~test]),
            "gap": _gap(problem, treats, test),
            "gap_train": _gap(problem, treats, ~test),
            "gain": held_out.estimate_mean(treats[test] * effects).to_dict(),
            "change": held_out.estimate_mean((treats[test] - reference_treats) * effects).to_dict(),
        }

    trees = (*problem.each(capped_tree, caps), reference)
    return Frontier(kind, attribute, trees, tuple(map(point, (*caps, None), trees)))
