"""Whether other parts of the same data lead to the same rule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.result import Result
from grovr.data.encoding import Encoding
from grovr.policy.judging.validation import Rule, Validation
from grovr.policy.learning.ordering import Order, chance_table
from grovr.policy.problem import column_means, row_sums
from grovr.rules.nodes import Node, Split, leaves_of, route, splits_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The median refit must agree with the rule at least halfway from chance to perfectly.
REQUIRED_AGREEMENT = 0.5
PERCENTILES = (5, 25, 50, 75, 95)


def agreement(own: Floats, leaf: Ints, table: Floats, stakes: Floats, weights: Floats) -> float:
    """Cohen's kappa between two rules: 0 is chance, and 1 is the same arm for every row.

    One gives the chances `own`, and the other those of each row's `leaf` in `table`. A disagreement
    counts by the `stakes`, each row's benefit from each arm, so that it is no fault to differ
    about rows for which it makes no difference.
    """
    apart = np.abs(row_sums(own, stakes)[:, None] - np.einsum("ia,la->il", stakes, table))
    found = np.average(apart[np.arange(len(leaf)), leaf], weights=weights)
    shares = np.bincount(leaf, weights, len(table)) / weights.sum()
    by_chance = row_sums(column_means(weights, apart), shares)
    return float(1 - found / by_chance) if found > 1e-12 * np.abs(stakes).max() else 1.0


def _spread(values: Floats | list[float]) -> Json | None:
    finite = np.asarray(values)[np.isfinite(values)]
    if not finite.size:
        return None
    found = np.percentile(finite, PERCENTILES, method="nearest")
    return {f"p{percent:02}": float(x) for percent, x in zip(PERCENTILES, found, strict=True)}


@dataclass(frozen=True, repr=False)
class Stability(Result):
    """The refitted trees, their agreement with the rule, and the gains on their own judged rows."""

    roots: tuple[Node, ...]
    agreements: Floats
    gains: Floats
    encoding: Encoding

    @property
    def agreement(self) -> float:
        return float(np.percentile(self.agreements, 50, method="nearest"))

    @property
    def stable(self) -> bool:
        return self.agreement >= REQUIRED_AGREEMENT

    def _variables(self) -> list[Json]:
        splits: dict[int, list[tuple[int, Split]]] = defaultdict(list)
        for refit, root in enumerate(self.roots):
            for split in splits_of(root):
                splits[split.feature].append((refit, split))
        variables: list[Json] = []
        for position, uses in sorted(splits.items()):
            feature = self.encoding.features[position]
            thresholds = [split.threshold for _, split in uses]
            variables.append(
                {
                    "feature": feature.name,
                    "used": len({refit for refit, _ in uses}) / len(self.roots),
                    "root": sum(split is self.roots[i] for i, split in uses) / len(self.roots),
                    "thresholds": _spread(thresholds) if feature.column.kind == "number" else None,
                }
            )
        return sorted(variables, key=lambda variable: -variable["used"])

    def to_dict(self) -> Json:
        return {
            "refits": len(self.roots),
            "stable": self.stable,
            "required": REQUIRED_AGREEMENT,
            "agreement": _spread(self.agreements),
            "gain": _spread(self.gains),
            "variables": self._variables(),
        }

    def to_frame(self) -> pd.DataFrame:
        rows = {v.pop("feature"): (v.pop("thresholds") or {}) | v for v in self._variables()}
        columns = ["used", "root", *(f"p{percent:02}" for percent in PERCENTILES)]
        return pd.DataFrame.from_dict(rows, "index").reindex(columns=columns)

    def _heading(self) -> str:
        judged = "Stable" if self.stable else "Unstable"
        return f"{judged}: median agreement {self.agreement:.2f} over {len(self.roots)} refits"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.policy.plots import plot_stability

        return plot_stability(self.to_dict(), ax=ax)


def assess_stability(refits: Validation, orders: Sequence[Order], rule: Rule) -> Stability:
    """Compare the printed rule with each refit, which counts as often as it does in the gains."""
    problem, codes, weights = refits.problem, refits.bands.codes, refits.problem.everyone.weights
    train, stakes = refits.final.train, _stakes(refits, rule)
    roots, agreements, gains = [], [], []
    for trial, order in zip(refits.trials, orders, strict=True):
        root = refits.bands.in_units(order.printed(codes, weights, problem.budget))
        leaf = route(root, problem.matrix)
        table = chance_table([end for end, _ in leaves_of(root)], problem.arms)
        kappa = agreement(rule.chances[train], leaf[train], table, stakes, weights[train])
        judged = trial.judged & (problem.sample.weights > 0)
        chances, gain = table[leaf[judged]], np.nan
        if judged.any() and not 0 < np.count_nonzero(chances[:, 0] < 1) < FEWEST_PUBLISHED:
            terms = row_sums(chances, problem.scores.benefits[judged])
            gain = problem.sample.take(judged).average(terms)
        roots.append(root)
        agreements += [kappa] * trial.step
        gains += [gain] * trial.step
    return Stability(tuple(roots), np.array(agreements), np.array(gains), problem.encoding)


def _stakes(validation: Validation, rule: Rule) -> Floats:
    """The smoothed benefits, less what the same money gains where the budget runs out."""
    problem, learner = validation.problem, validation.learner(validation.final)
    ends, train = rule.tree.ends, validation.final.train
    unfilled = [leaf for leaf, end in enumerate(ends) if end.chance < 1]
    if problem.budget is None or not unfilled:
        return learner.benefits
    last = min(unfilled, key=lambda leaf: (-ends[leaf].chance, ends[leaf].priority))
    weights = learner.weights * (route(rule.tree.root, problem.matrix)[train] == last)
    prices, arms = problem.budget.prices[train], [ends[last].otherwise, ends[last].action]
    gain, cost = (np.diff(column_means(weights, v)[arms])[0] for v in (learner.benefits, prices))
    return learner.benefits - (gain / cost if cost > 0 else 0) * prices
