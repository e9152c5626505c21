"""Whether other train/test splits of the same data lead to the same rule."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats
from grovr.core.estimate import Sample
from grovr.core.files import Json
from grovr.core.result import Result
from grovr.core.seeds import generator
from grovr.core.splits import draw_test
from grovr.data.encoding import Encoding
from grovr.policy.problem import Problem
from grovr.rules.nodes import Node, Split, splits_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The median refit must agree with the rule at least halfway from chance to perfectly.
REQUIRED_AGREEMENT = 0.5
PERCENTILES = (5, 25, 50, 75, 95)


def agreement(sample: Sample, first: Floats, second: Floats) -> float:
    """Cohen's kappa between two allocations: 0 is chance, and 1 is the same rows treated."""
    disagreement = sample.average(first != second)
    share, other = sample.average(first), sample.average(second)
    return 1 - disagreement / (share + other - 2 * share * other) if disagreement else 1.0


def _spread(values: Floats | list[float]) -> Json | None:
    finite = np.asarray(values)[np.isfinite(values)]
    if not finite.size:
        return None
    found = np.percentile(finite, PERCENTILES)
    return {f"p{percent:02}": float(x) for percent, x in zip(PERCENTILES, found, strict=True)}


@dataclass(frozen=True, repr=False)
class Stability(Result):
    """The refitted trees, their agreement with the rule, and their own held-out gains."""

    roots: tuple[Node, ...]
    agreements: Floats
    gains: Floats
    encoding: Encoding

    @property
    def agreement(self) -> float:
        return float(np.median(self.agreements))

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


def assess_stability(problem: Problem, root: Node, depth: int) -> Stability:
    sample, settings, reported = problem.sample, problem.settings, problem.treats(root)

    def refit(number: int) -> tuple[Node, float, float]:
        rng = generator(settings.seed, f"stability {number}")
        test = draw_test(sample.clusters, settings.test_share or 0.5, rng)
        found = problem.search(depth, np.flatnonzero(~test), threads=1).root
        treats = problem.treats(found)
        gain = sample.mean(treats * problem.effects, test).value
        return found, agreement(sample, reported, treats), gain

    roots, agreements, gains = zip(*problem.each(refit, range(settings.refits)), strict=True)
    return Stability(roots, np.array(agreements), np.array(gains), problem.encoding)
