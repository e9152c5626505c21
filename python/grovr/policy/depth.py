"""The choice between depths 1 and 2, made inside the training rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from grovr.core.files import Json
from grovr.core.result import Result
from grovr.core.seeds import generator
from grovr.core.splits import draw_folds
from grovr.policy.problem import Problem
from grovr.policy.value import HeldOutValue
from grovr.rules.tree import PolicyTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FOLDS, REPEATS = 5, 10


def cross_validated_gain(problem: Problem, depth: int) -> float:
    """A depth's gain over no treatment, by repeated cross-validation. Depths share their folds."""
    train, rng = problem.train_rows, generator(problem.settings.seed, "folds")
    deals = [draw_folds(problem.sample.clusters[train], FOLDS, rng) for _ in range(REPEATS)]
    at_stake = problem.sample.weights * problem.effects

    def gain_in_fold(task: int) -> float:
        left_out = deals[task // FOLDS] == task % FOLDS
        treats = problem.treats(problem.search(depth, train[~left_out], threads=1).root)
        return float((treats * at_stake)[train[left_out]].sum())

    total = sum(problem.each(gain_in_fold, range(FOLDS * REPEATS)))
    return float(total / REPEATS / problem.sample.weights[train].sum())


@dataclass(frozen=True, repr=False)
class DepthComparison(Result):
    """Each depth's rule. `cv_gains` chose among them; the held-out values played no part."""

    chosen: int
    threshold: float
    cv_gains: dict[int, float]
    trees: dict[int, PolicyTree]
    values: dict[int, HeldOutValue]

    def to_dict(self) -> Json:
        return {
            "chosen": self.chosen,
            "threshold": self.threshold,
            "folds": FOLDS,
            "repeats": REPEATS,
            "cv_gain": self.cv_gains[2] - self.cv_gains[1] if self.cv_gains else None,
            "trees": [
                {
                    "depth": depth,
                    "rule": tree.describe(),
                    "cv_gain": self.cv_gains.get(depth),
                    "share_treated": self.values[depth].share_treated,
                    "value": self.values[depth].value.to_dict(),
                    "gain": self.values[depth].gain["treat_none"].to_dict(),
                }
                for depth, tree in self.trees.items()
            ],
        }

    def to_frame(self) -> pd.DataFrame:
        return pd.json_normalize(self.to_dict()["trees"]).set_index("depth")

    def _heading(self) -> str:
        return f"Depth {self.chosen} chosen"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.policy.plots import plot_depths

        return plot_depths(self.to_dict(), ax=ax)
