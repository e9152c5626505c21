"""Forests for conditional distributions: class probabilities and quantiles."""

from collections.abc import Sequence
from concurrent.futures import Executor

import pandas as pd

from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.forests.base import Forest, VarianceForest
from grovr.forests.options import number_list
from grovr.forests.training import Training


class ProbabilityForest(VarianceForest):
    """A fitted `probability_forest`, which predicts each class's probability."""

    kind = "probability_forest"

    def _outputs(self) -> pd.Index:
        return pd.Index(self.labels["classes"], name="class")


def probability_forest(
    X: TableLike,
    Y: VectorLike,
    *,
    num_trees: int = 2000,
    sample_weights: VectorLike | None = None,
    clusters: VectorLike | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    ci_group_size: int = 2,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
    progress: bool = True,
) -> ProbabilityForest:
    """Estimate P[Y = k | X = x] for each class k. The options are described in `causal_forest`."""
    data = Training(locals())
    return data.grow(ProbabilityForest, Y=data.factor("Y", "classes"))


class QuantileForest(Forest):
    """A fitted `quantile_forest`."""

    kind = "quantile_forest"

    def predict(
        self,
        newdata: TableLike | None = None,
        *,
        quantiles: Sequence[float] | float | None = None,
        num_threads: int | None = None,
    ) -> pd.DataFrame:
        """Each quantile (by default the fit's) under "predictions", for `newdata` or out-of-bag."""
        levels = self.field("quantiles.orig") if quantiles is None else _levels(quantiles)
        return self._predict(locals(), pd.Index(levels, name="quantile"), quantiles=levels)


def quantile_forest(
    X: TableLike,
    Y: VectorLike,
    *,
    num_trees: int = 2000,
    quantiles: Sequence[float] | float = (0.1, 0.5, 0.9),
    regression_splitting: bool = False,
    clusters: VectorLike | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    compute_oob_predictions: bool = False,
    num_threads: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> QuantileForest:
    """Estimate quantiles of Y given X = x.

    Trees split to separate `quantiles`, or the mean with `regression_splitting`. The other options
    are described in `causal_forest`.
    """
    data = Training(locals())
    return data.grow(QuantileForest, Y=data.numbers("Y"), quantiles=_levels(quantiles))


def _levels(quantiles: Sequence[float] | float) -> Floats:
    levels = number_list("quantiles", quantiles)
    # grf walks through the quantiles once, and is wrong for any that come out of order.
    if levels[0] <= 0 or levels[-1] >= 1 or (levels[1:] <= levels[:-1]).any():
        raise InputError(f"quantiles must increase, and lie between 0 and 1; got {quantiles}.")
    return levels
