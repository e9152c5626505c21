"""The forest for a linear model whose coefficients vary."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from grovr.core.arrays import TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.forests.base import VarianceForest
from grovr.forests.options import number_list
from grovr.forests.training import Training


class LmForest(VarianceForest):
    """A fitted `lm_forest`, which predicts each regressor's coefficient."""

    kind = "lm_forest"

    @property
    def y_hat(self) -> pd.DataFrame:
        """The estimates of E[Y | X] that the forest was centred on."""
        return self._table("Y.hat", "outcomes")

    @property
    def w_hat(self) -> pd.DataFrame:
        """The estimates of E[W | X] that the forest was centred on."""
        return self._table("W.hat", "regressors")

    def _outputs(self) -> pd.Index:
        return self._per_outcome(self.labels["regressors"], "regressor")


def lm_forest(
    X: TableLike,
    Y: TableLike,
    W: TableLike,
    y_hat: TableLike | None = None,
    w_hat: TableLike | None = None,
    *,
    num_trees: int = 2000,
    sample_weights: VectorLike | None = None,
    gradient_weights: Sequence[float] | None = None,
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
    stabilize_splits: bool = False,
    ci_group_size: int = 2,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> LmForest:
    """Estimate the coefficients h(x) in Y = c(x) + h₁(x)W₁ + … + hₖ(x)Wₖ + ε.

    `gradient_weights` says how much each coefficient counts in a split. The other options are
    described in `causal_forest`.
    """
    data = Training(locals())
    outcomes, regressors = data.matrix("Y", "outcomes"), data.matrix("W", "regressors")
    count = regressors.shape[1]
    centred = regressors - regressors.mean(axis=0)
    if (
        not np.ptp(regressors, axis=0).all()
        or np.linalg.matrix_rank(centred / centred.std(0)) < count
    ):
        raise InputError(
            "A column of W is constant or a combination of the others. Drop it: the model "
            "already has an intercept."
        )
    weights = (
        None if gradient_weights is None else number_list("gradient_weights", gradient_weights)
    )
    if weights is not None and (len(weights) != count or weights.min() < 0 or not weights.any()):
        raise InputError(
            f"gradient_weights must be {count} numbers, one for each column of W, none negative "
            "and not all zero."
        )
    return data.grow(
        LmForest,
        Y=outcomes,
        W=regressors,
        y_hat=data.expectations("y_hat", "outcomes"),
        w_hat=data.expectations("w_hat", "regressors"),
        gradient_weights=weights,
    )
