"""The boosted regression forest."""

from collections.abc import Sequence
from concurrent.futures import Executor
from copy import copy

import numpy as np
import pandas as pd

from grovr.core.arrays import TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.forests.base import Forest
from grovr.forests.regression import RegressionForest
from grovr.forests.training import Training
from grovr_bridge import Handle, hold


class BoostedRegressionForest(Forest):
    """A fitted `boosted_regression_forest`: a sum of regression forests."""

    kind = "boosted_regression_forest"

    @property
    def steps(self) -> list[RegressionForest]:
        """The forest of each step, fitted to the residuals of those before it."""
        handles = [hold("forests.R::boosting_step", self.handle, i) for i in self.to_frame().index]
        return [
            RegressionForest(handle, self.encoding, self.index, {}, self.seed, copy(self.native))
            for handle in handles
        ]

    def predict(
        self,
        newdata: TableLike | None = None,
        *,
        boost_predict_steps: int | None = None,
        num_threads: int | None = None,
    ) -> pd.DataFrame:
        """The "predictions" for `newdata`, from the first steps or all, or out-of-bag from all."""
        if newdata is None and boost_predict_steps is not None:
            raise InputError("boost_predict_steps needs newdata: out-of-bag sums use every step.")
        return self._predict(locals())

    def to_frame(self) -> pd.DataFrame:
        """The mean debiased out-of-bag error after each step."""
        errors = np.ravel([] if self.handle.freed else self.field("error"))
        return pd.DataFrame({"error": errors}, pd.RangeIndex(1, len(errors) + 1, name="step"))

    def _single(self) -> Handle:
        raise InputError("A boosted forest is a sum of forests. Use one of its `.steps` for this.")


def boosted_regression_forest(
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
    tune_num_trees: int = 10,
    tune_num_reps: int = 100,
    tune_num_draws: int = 1000,
    boost_steps: int | None = None,
    boost_error_reduction: float = 0.97,
    boost_max_steps: int = 5,
    boost_trees_tune: int = 10,
    num_threads: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
    progress: bool = True,
) -> BoostedRegressionForest:
    """Estimate μ(x) = E[Y | X = x] by fitting forests to the residuals of earlier ones.

    Without `boost_steps`, steps are added, up to `boost_max_steps`, while a trial forest of
    `boost_trees_tune` trees cuts the error to `boost_error_reduction` of what it was. The other
    options are described in `causal_forest`.
    """
    data = Training(locals())
    return data.grow(BoostedRegressionForest, Y=data.numbers("Y"))
