"""Forests for conditional means: plain, local linear and with several outcomes."""

from collections.abc import Sequence
from concurrent.futures import Executor

import pandas as pd

from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.data.encoding import Encoding
from grovr.forests import coefficients
from grovr.forests.base import Forest
from grovr.forests.local_linear import (
    Variables,
    predict_with_correction,
    r_columns,
    require_complete,
)
from grovr.forests.training import Training


class RegressionForest(Forest):
    """A fitted `regression_forest`."""

    kind = "regression_forest"
    predict = predict_with_correction
    test_calibration = coefficients.test_calibration


def regression_forest(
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
    tune_parameters: str | Sequence[str] = "none",
    tune_num_trees: int = 50,
    tune_num_reps: int = 100,
    tune_num_draws: int = 1000,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
    progress: bool = True,
) -> RegressionForest:
    """Estimate μ(x) = E[Y | X = x]. The options are described in `causal_forest`."""
    data = Training(locals())
    return data.grow(RegressionForest, Y=data.numbers("Y"))


class LlRegressionForest(Forest):
    """A fitted `ll_regression_forest`. By default its predictions correct for every column."""

    kind = "ll_regression_forest"
    grown_by = "forests.R"
    predict = predict_with_correction

    @classmethod
    def check_covariates(cls, matrix: Floats, encoding: Encoding) -> None:
        require_complete(matrix, encoding)


def ll_regression_forest(
    X: TableLike,
    Y: VectorLike,
    *,
    enable_ll_split: bool = False,
    ll_split_weight_penalty: bool = False,
    ll_split_lambda: float = 0.1,
    ll_split_variables: Variables = None,
    ll_split_cutoff: int | None = None,
    num_trees: int = 2000,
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
    tune_parameters: str | Sequence[str] = "none",
    tune_num_trees: int = 50,
    tune_num_reps: int = 100,
    tune_num_draws: int = 1000,
    num_threads: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> LlRegressionForest:
    """Estimate a smooth μ(x) = E[Y | X = x] by local linear regression with a forest's weights.

    With `enable_ll_split`, trees split on the residuals of a ridge regression on
    `ll_split_variables`, with penalty `ll_split_lambda`; nodes smaller than `ll_split_cutoff`
    use the overall coefficients. The other options are described in `causal_forest`.
    """
    data = Training(locals())
    if enable_ll_split and data.options["tune_parameters"] != "none":
        raise InputError("grf cannot tune a forest with enable_ll_split.")
    if ll_split_cutoff is not None:
        check_number("ll_split_cutoff", ll_split_cutoff, 0, len(data.rows))
    columns = r_columns(ll_split_variables, data.encoding, "ll_split_variables")
    return data.grow(LlRegressionForest, Y=data.numbers("Y"), ll_split_variables=columns)


class MultiRegressionForest(Forest):
    """A fitted `multi_regression_forest`."""

    kind = "multi_regression_forest"

    def predict(
        self, newdata: TableLike | None = None, *, num_threads: int | None = None
    ) -> pd.DataFrame:
        """Each outcome's mean under "predictions", for `newdata` or out-of-bag."""
        return self._predict(locals(), pd.Index(self.labels["outcomes"], name="outcome"))


def multi_regression_forest(
    X: TableLike,
    Y: TableLike,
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
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> MultiRegressionForest:
    """Estimate E[Y | X = x] for every column of Y at once. The columns should share a scale.

    The options are described in `causal_forest`.
    """
    data = Training(locals())
    return data.grow(MultiRegressionForest, Y=data.matrix("Y", "outcomes"))
